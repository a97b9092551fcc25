package sink

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"tocsin/server/connector"
	"tocsin/storage/column"
)

const recordsPerDelivery = 4096

type kafkaSink struct {
	*connector.Kafka
	stream string
	key    []int
	client *kgo.Client
}

func newKafkaSink(d *connector.Definition) connector.Work {
	s := &kafkaSink{Kafka: d.Kafka(), stream: d.Table.Name, key: d.Places("key", connector.List(d.Text("key")))}
	return func(ctx context.Context, j *connector.Job) error {
		defer s.close()
		return drain(ctx, j, s)
	}
}

func (s *kafkaSink) deliver(ctx context.Context, rows backlog) (n int, err error) {
	if s.client == nil {
		s.client, err = s.Connect(ctx, kgo.DefaultProduceTopic(s.Topic), kgo.AllowAutoTopicCreation(), kgo.AllowIdempotentProduceCancellation())
		if err != nil {
			return 0, err
		}
	}
	records := make([]*kgo.Record, rows.probe(recordsPerDelivery))
	for i := range records {
		offset := strconv.AppendInt(nil, rows.offset+int64(i), 10)
		records[i] = &kgo.Record{Key: s.keyOf(rows, i), Value: rows.json(nil, i), Headers: []kgo.RecordHeader{{Key: column.OffsetName, Value: offset}}}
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
