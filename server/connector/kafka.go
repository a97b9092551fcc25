package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"tocsin/storage/column"
)

var (
	kafkaTopic  = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	kafkaBroker = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?$`)
)

// kafka holds what a source and a sink both need to reach a topic.
type kafka struct {
	topic   string
	timeout time.Duration
	options []kgo.Opt
	// unreachable is why the last connection failed. The client retries and says only that time ran out.
	unreachable atomic.Pointer[error]
}

func (d *definition) kafka() *kafka {
	brokers := list(d.required("brokers", "localhost:9092"))
	valid := len(brokers) > 0
	for _, broker := range brokers {
		valid = valid && kafkaBroker.MatchString(broker)
	}
	if !valid {
		d.refuse("brokers", "is not a list of host:port", "For example: brokers = 'one:9092, two:9092'.")
	}
	k := &kafka{topic: d.required("topic", "readings"), timeout: d.timeout()}
	if !kafkaTopic.MatchString(k.topic) {
		d.refuse("topic", "is not the name of a Kafka topic", "That has up to 249 letters, digits, dots, hyphens and underscores, and no wildcard.")
	}
	k.options = []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("tocsin"), kgo.DialTimeout(k.timeout), kgo.WithHooks(k),
		kgo.MetadataMinAge(time.Second), kgo.DisableClientMetrics(),
	}
	if mechanism := d.sasl(); mechanism != nil {
		k.options = append(k.options, kgo.SASL(mechanism))
	}
	if config := d.tls(d.choice("tls", "false", "true") == "true", "Add tls = true."); config != nil {
		k.options = append(k.options, kgo.DialTLSConfig(config))
	}
	return k
}

func (d *definition) sasl() sasl.Mechanism {
	name := d.choice("sasl", "", "plain", "scram-sha-256", "scram-sha-512")
	username, password := d.login(nil)
	if (name == "") != (username == "") || (name == "") != (password == "") {
		d.refuse("sasl", "goes with a username and a password", "Give all three, such as sasl = 'scram-sha-256', or none.")
	}
	switch name {
	case "plain":
		return plain.Auth{User: username, Pass: password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: username, Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: username, Pass: password}.AsSha512Mechanism()
	}
	return nil
}

func (k *kafka) connect(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(append(options, kgo.WithContext(ctx)), k.options...)...)
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (k *kafka) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, io.EOF) {
		err = errors.New("the broker hung up; check the options tls, sasl, username and password")
	}
	k.unreachable.Store(&err)
}

// explain adds the topic to an error, and why the brokers cannot be reached.
func (k *kafka) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := k.unreachable.Load(); cause != nil && *cause != nil && !strings.Contains(err.Error(), (*cause).Error()) {
		return fmt.Errorf("topic %s: %w: %w", k.topic, err, *cause)
	}
	return fmt.Errorf("topic %s: %w", k.topic, err)
}

const recordsPerDelivery = 4096

type kafkaSink struct {
	*kafka
	stream string
	key    []int
	client *kgo.Client
}

func newKafkaSink(d *definition) func(context.Context, *job) error {
	s := &kafkaSink{kafka: d.kafka(), stream: d.table.Name, key: d.places("key", list(d.text("key")))}
	return func(ctx context.Context, j *job) error {
		defer s.close()
		return j.drain(ctx, s)
	}
}

func (s *kafkaSink) deliver(ctx context.Context, rows backlog) (n int, err error) {
	if s.client == nil {
		s.client, err = s.connect(ctx, kgo.DefaultProduceTopic(s.topic), kgo.AllowAutoTopicCreation(), kgo.AllowIdempotentProduceCancellation())
		if err != nil {
			return 0, err
		}
	}
	records := make([]*kgo.Record, rows.probe(recordsPerDelivery))
	for i := range records {
		offset := strconv.AppendInt(nil, rows.offset+int64(i), 10)
		records[i] = &kgo.Record{Key: s.keyOf(rows, i), Value: rows.json(nil, i), Headers: []kgo.RecordHeader{{Key: column.OffsetName, Value: offset}}}
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	failed := map[*kgo.Record]error{}
	for _, result := range s.client.ProduceSync(ctx, records...) {
		if result.Err != nil {
			failed[result.Record] = result.Err
		}
	}
	for n, record := range records {
		if err := s.explain(failed[record]); err != nil {
			s.close() // its sequence numbers are in doubt
			return n, err
		}
	}
	return len(records), nil
}

// keyOf gives every row one key, and so one partition and one order, unless the user chose columns.
func (s *kafkaSink) keyOf(rows backlog, row int) []byte {
	if s.key == nil {
		return []byte(s.stream)
	}
	key := []byte{}
	for i, place := range s.key {
		if i > 0 {
			key = append(key, ',')
		}
		key = rows.text(key, row, place)
	}
	return key
}

func (s *kafkaSink) close() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}
