package sink

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/storage/column"
)

const (
	recordsPerDelivery = 4096
	// These bound a batch of records. The usual size is the most that Kafka takes by default.
	minBatchBytes, usualBatchBytes, maxBatchBytes = 512, 1_000_012, 64 << 20
)

var compressions = map[string]kgo.CompressionCodec{
	"snappy": kgo.SnappyCompression(), "none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

type kafkaSink struct {
	*connector.Kafka
	// sharedKey is every record's, unless key has the places of columns.
	sharedKey   []byte
	key         []int
	compression kgo.CompressionCodec
	// batchBytes is 0 if the topic is to be asked.
	batchBytes int64
	client     *kgo.Client
}

func newKafka(d *connector.Definition) destination {
	s := &kafkaSink{Kafka: d.Kafka(), sharedKey: []byte(d.Job.Name)}
	if !servesRoutes(d) {
		s.sharedKey, s.key = []byte(d.Table.Name), d.Places("key", connector.List(d.Text("key")))
	}
	s.compression = compressions[d.Choice("compression", "snappy", "none", "gzip", "lz4", "zstd")]
	s.batchBytes = d.Quantity("max_message_bytes", connector.ParseCount, 0, minBatchBytes, maxBatchBytes, "512 to 67108864")
	return s
}

func (s *kafkaSink) connect(ctx context.Context) (err error) {
	limit := s.batchBytes
	if limit == 0 {
		if limit, err = s.topicLimit(ctx); err != nil {
			return s.Explain(err)
		}
	}
	s.client, err = s.Connect(ctx, kgo.DefaultProduceTopic(s.Topic), kgo.AllowAutoTopicCreation(), kgo.AllowIdempotentProduceCancellation(),
		kgo.ProducerBatchCompression(s.compression), kgo.ProducerBatchMaxBytes(int32(limit)))
	return err
}

// topicLimit returns the topic's max.message.bytes, or the usual one if the topic is not there yet or we may not ask.
func (s *kafkaSink) topicLimit(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	client, err := s.Connect(ctx)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	const name = "max.message.bytes"
	question := kmsg.NewPtrDescribeConfigsRequest()
	question.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.Topic, ConfigNames: []string{name}}}
	answer, err := question.RequestWith(ctx, client)
	if err != nil {
		return usualBatchBytes, nil // producing will say what is wrong, if anything is
	}
	for _, resource := range answer.Resources {
		for _, config := range resource.Configs {
			if config.Name == name && config.Value != nil {
				limit, err := strconv.ParseInt(*config.Value, 10, 64)
				return min(max(limit, minBatchBytes), maxBatchBytes), err
			}
		}
	}
	return usualBatchBytes, nil
}

func (s *kafkaSink) deliver(ctx context.Context, rows backlog) (int, error) {
	records := make([]*kgo.Record, rows.separately(recordsPerDelivery))
	for i := range records {
		offset := strconv.AppendInt(nil, rows.offset(i), 10)
		records[i] = &kgo.Record{Key: s.keyOf(rows, i), Value: rows.json(nil, i), Headers: []kgo.RecordHeader{{Key: column.OffsetName, Value: offset}}}
	}
	return s.produce(ctx, records...)
}

func (s *kafkaSink) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	record := &kgo.Record{Key: s.sharedKey, Value: notification(n, nil).object, Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(n.ID)}}}
	_, err := s.produce(ctx, record)
	return fmt.Sprintf("topic %s has it in partition %d at offset %d", s.Topic, record.Partition, record.Offset), err
}

// produce returns how many records from the first on the brokers took.
func (s *kafkaSink) produce(ctx context.Context, records ...*kgo.Record) (int, error) {
	if s.client == nil {
		if err := s.connect(ctx); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	failed := map[*kgo.Record]error{}
	for _, result := range s.client.ProduceSync(ctx, records...) {
		if result.Err != nil {
			failed[result.Record] = result.Err
		}
	}
	for n, record := range records {
		if err := s.Explain(failed[record]); err != nil {
			s.close() // its sequence numbers are in doubt
			if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord) {
				return n, refusal{error: err, content: true}
			}
			return n, err
		}
	}
	return len(records), nil
}

// keyOf gives every row one key, and so one partition and one order, unless the user chose columns.
func (s *kafkaSink) keyOf(rows backlog, row int) []byte {
	if s.key == nil {
		return s.sharedKey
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
