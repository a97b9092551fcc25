package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tocsin/server/connector"
)

const (
	// surveyPeriod is how often a source looks for new partitions and measures its lag.
	surveyPeriod = 3 * time.Second
	// A fetch, which becomes one transaction, takes about this much from each broker.
	fetchBytes        = 4 << 20
	maxRecordBatch    = 256 << 20
	recordsPerCommit  = 1 << 17
	fetchPatience     = time.Second
	concurrentFetches = 4
)

// kafkaSource reads partitions directly, in no consumer group: the only record
// of its progress is the position that commits with the rows.
type kafkaSource struct {
	*connector.Kafka
	intake
	share  partitionSet
	latest bool
	client *kgo.Client

	// mu guards what the survey and the reader share.
	mu sync.Mutex
	at kafkaPosition
	// ends holds the offset after each partition's last record.
	ends map[int32]int64
	// trouble is the last survey's error.
	trouble error
}

func newKafkaSource(d *connector.Definition) connector.Work {
	s := &kafkaSource{Kafka: d.Kafka(), share: readPartitions(d), ends: map[int32]int64{}}
	s.latest, s.messageFormat = d.Choice("start", "earliest", "latest") == "latest", readMessageFormat(d)
	return s.read
}

func (s *kafkaSource) read(ctx context.Context, j *connector.Job) (err error) {
	s.Job = j
	if s.at, err = decodePosition(j.Run.Position()); err != nil {
		return err
	}
	s.client, err = s.Connect(ctx, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(fetchPatience),
		kgo.MaxConcurrentFetches(concurrentFetches), kgo.MaxDecompressBatchBytes(maxRecordBatch))
	if err != nil {
		return err
	}
	defer s.client.Close()
	if err := s.resume(ctx); err != nil {
		return err
	}
	var surveying sync.WaitGroup
	defer surveying.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	surveying.Go(func() { stop(s.watch(ctx)) })
	for {
		fetches := s.client.PollRecords(ctx, recordsPerCommit)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := s.store(ctx, fetches); err != nil {
			return err
		}
		if failures := fetches.Errors(); len(failures) > 0 {
			return s.Explain(fmt.Errorf("partition %d: %w", failures[0].Partition, failures[0].Err))
		}
	}
}

// resume checks the position against what the brokers hold, and commits it, so
// that "latest" is decided once.
func (s *kafkaSource) resume(ctx context.Context) error {
	found, err := s.survey(ctx, s.client, s.share)
	if err != nil {
		return err
	}
	first := s.Run.Position() == nil
	if !first && s.at.replacedBy(found) {
		s.Report(s.Explain(errReplaced))
		clear(s.at.next)
	}
	s.at.topic = found.topic
	for partition, held := range found.partitions {
		next, known := s.at.next[partition]
		switch {
		case first && s.latest:
			next = held.end
		case !known:
			next = held.start
		case next < held.start:
			s.Report(s.Explain(fmt.Errorf("partition %d: offsets %d to %d were deleted before they were read", partition, next, held.start-1)))
			next = held.start
		case next > held.end:
			s.Report(s.Explain(fmt.Errorf("partition %d: it ends at offset %d, though it was read up to %d", partition, held.end, next)))
			// Without topic ids, a topic that was made anew is likelier than a log that lost its end.
			if next = held.end; found.topic == noTopicID {
				next = held.start
			}
		}
		s.at.next[partition] = next
	}
	if err := s.store(ctx, nil); err != nil {
		return err
	}
	s.adopt(found)
	return nil
}

var errReplaced = errors.New("it was deleted and created again; reading the new one from its start")

// watch surveys the topic until ctx ends, or until the source must start again.
func (s *kafkaSource) watch(ctx context.Context) error {
	for connector.Sleep(ctx, surveyPeriod) == nil {
		found, err := s.survey(ctx, s.client, s.share)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			s.mu.Lock()
			s.trouble = err
			s.Report(err)
			s.mu.Unlock()
		case s.at.replacedBy(found):
			return s.Explain(errReplaced)
		default:
			s.adopt(found)
		}
	}
	return ctx.Err()
}

// adopt starts on the partitions that are not being read yet.
func (s *kafkaSource) adopt(found topicSurvey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := map[int32]kgo.Offset{}
	for partition, held := range found.partitions {
		if _, known := s.at.next[partition]; !known {
			s.at.next[partition] = held.start
		}
		if _, reading := s.ends[partition]; !reading {
			added[partition] = kgo.NoResetOffset().At(s.at.next[partition])
		}
		s.ends[partition] = max(s.ends[partition], held.end)
	}
	if len(added) > 0 {
		s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.Topic: added})
	}
	s.trouble = nil
	s.show()
}

// show publishes the lag and the health. The caller holds mu.
func (s *kafkaSource) show() {
	var lag int64
	for partition, end := range s.ends {
		lag += max(0, end-s.at.next[partition])
	}
	if s.Run.SetLag(lag); s.trouble == nil {
		s.Report(nil)
	}
}

func (s *kafkaSource) store(ctx context.Context, fetches kgo.Fetches) error {
	if err := s.begin(); err != nil {
		return err
	}
	read, ends := map[int32]int64{}, map[int32]int64{}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for _, r := range p.Records {
			// A transaction's marker and a tombstone only move the position.
			if r.Attrs.IsControl() || r.Value == nil {
				continue
			}
			if reason := s.add(ctx, r.Value, len(r.Value), nil); reason != nil {
				s.reject(r.Value, reason, fmt.Sprintf("partition %d, offset %d", p.Partition, r.Offset))
			}
		}
		if n := len(p.Records); n > 0 {
			read[p.Partition], ends[p.Partition] = p.Records[n-1].Offset+1, p.HighWatermark
		}
	})
	s.mu.Lock()
	reached := kafkaPosition{s.at.topic, maps.Clone(s.at.next)}
	s.mu.Unlock()
	maps.Copy(reached.next, read)
	if err := s.commit(ctx, reached.encode()); err != nil || len(read) == 0 {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.at.next, read)
	for partition, end := range ends {
		s.ends[partition] = max(s.ends[partition], end)
	}
	s.show()
	return nil
}
