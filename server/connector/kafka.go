package connector

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

var (
	kafkaTopic  = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	kafkaBroker = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?$`)
)

// Kafka holds what a source and a sink both need to reach a topic.
type Kafka struct {
	Topic   string
	Timeout time.Duration
	options []kgo.Opt
	// unreachable is why the last connection failed. The client retries and says only that time ran out.
	unreachable atomic.Pointer[error]
}

// Kafka reads the options that name the brokers and the topic, and that log in.
func (d *Definition) Kafka() *Kafka {
	brokers := List(d.Required("brokers", "localhost:9092"))
	valid := len(brokers) > 0
	for _, broker := range brokers {
		valid = valid && kafkaBroker.MatchString(broker)
	}
	if !valid {
		d.Refuse("brokers", "is not a list of host:port", "For example: brokers = 'one:9092, two:9092'.")
	}
	k := &Kafka{Topic: d.Required("topic", "readings"), Timeout: d.Timeout()}
	if !kafkaTopic.MatchString(k.Topic) {
		d.Refuse("topic", "is not the name of a Kafka topic", "That has up to 249 letters, digits, dots, hyphens and underscores, and no wildcard.")
	}
	k.options = []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("tocsin"), kgo.DialTimeout(k.Timeout), kgo.WithHooks(k),
		kgo.MetadataMinAge(time.Second), kgo.DisableClientMetrics(),
	}
	if mechanism := d.sasl(k.Timeout); mechanism != nil {
		k.options = append(k.options, kgo.SASL(mechanism))
	}
	if config := d.TLS(d.Choice("tls", "false", "true") == "true", "Add tls = true."); config != nil {
		k.options = append(k.options, kgo.DialTLSConfig(config))
	}
	return k
}

func (d *Definition) sasl(timeout time.Duration) sasl.Mechanism {
	name := d.Choice("sasl", "", "plain", "scram-sha-256", "scram-sha-512", "oauthbearer")
	username, password := d.Login(nil)
	if name == "oauthbearer" {
		return d.oauth(username, password, timeout)
	}
	if (name == "") != (username == "") || (name == "") != (password == "") {
		d.Refuse("sasl", "goes with a username and a password", "Give all three, such as sasl = 'scram-sha-256', or none.")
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

// Connect returns a client that lasts until ctx ends.
func (k *Kafka) Connect(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(append(options, kgo.WithContext(ctx)), k.options...)...)
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (k *Kafka) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, io.EOF) {
		err = errors.New("the broker hung up; check the options tls, sasl, username and password")
	}
	k.unreachable.Store(&err)
}

// Explain adds the topic to an error, and why the brokers cannot be reached.
func (k *Kafka) Explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := k.unreachable.Load(); cause != nil && *cause != nil && !strings.Contains(err.Error(), (*cause).Error()) {
		return fmt.Errorf("topic %s: %w: %w", k.Topic, err, *cause)
	}
	return fmt.Errorf("topic %s: %w", k.Topic, err)
}
