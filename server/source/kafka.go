package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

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
	job       *connector.Job
	share     partitionSet
	latest    bool
	client    *kgo.Client
	hasEpochs bool

	// mu guards what the survey and the reader share.
	mu sync.Mutex
	at kafkaPosition
	// ends holds the offset after the last record of each partition that is being read.
	ends map[int32]int64
	// trouble is the last survey's error.
	trouble error
}

func newKafkaSource(d *connector.Definition) connector.Work {
	s := &kafkaSource{Kafka: d.Kafka(), share: readPartitions(d), ends: map[int32]int64{}}
	s.latest = d.Choice("start", "earliest", "latest") == "latest"
	s.reader = newReader(d, nil, nil)
	return s.work
}

func (s *kafkaSource) work(ctx context.Context, j *connector.Job) (err error) {
	s.job, s.db, s.run = j, j.DB, j.Run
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
		// Also when the client finds that a log was truncated: resume then says from where to go on.
		if failures := fetches.Errors(); len(failures) > 0 {
			return s.Explain(fmt.Errorf("partition %d: %w", failures[0].Partition, failures[0].Err))
		}
	}
}

// resume checks the position against what the brokers hold, and commits it, so
// that "latest" is decided once.
func (s *kafkaSource) resume(ctx context.Context) error {
	if err := s.checkEpochs(ctx); err != nil {
		return s.Explain(err)
	}
	found, err := s.survey(ctx, s.at.next)
	if err != nil {
		return err
	}
	if s.at.replacedBy(found) {
		s.job.Warn(s.Explain(errReplaced))
		clear(s.at.next)
	}
	s.at.topic = found.topic
	if s.latest && s.run.Position() == nil {
		for partition := range found.partitions {
			s.at.next[partition] = place{atEnd, noEpoch}
		}
	}
	s.adopt(found)
	return s.store(ctx, nil)
}

// checkEpochs finds out whether the brokers can say where a leader epoch ends, as Kafka can from 2.1 on.
func (s *kafkaSource) checkEpochs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, s.client)
	if err == nil {
		version, _ := kversion.FromApiVersionsResponse(response).LookupMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16())
		s.hasEpochs = version >= 2
	}
	return err
}

// startingPlace returns where to go on in a partition that is not being read yet, and reports what was lost.
func (s *kafkaSource) startingPlace(partition int32, found topicSurvey) place {
	held := found.partitions[partition]
	warn := func(format string, args ...any) {
		s.job.Warn(s.Explain(fmt.Errorf("partition %d: %s", partition, fmt.Sprintf(format, args...))))
	}
	at, known := s.at.next[partition]
	switch {
	case !known:
		return place{held.start, noEpoch}
	case at.offset == atEnd:
		return held.end
	case held.epochEnd.offset >= 0 && held.epochEnd.offset < at.offset:
		warn("a new leader has dropped offsets %d to %d, which were read; reading those written in their place", held.epochEnd.offset, at.offset-1)
		at = held.epochEnd
	}
	switch {
	case at.offset < held.start:
		warn("offsets %d to %d were deleted before they were read", at.offset, held.start-1)
		return place{held.start, noEpoch}
	case at.offset > held.end.offset && at.offset > held.epochEnd.offset:
		warn("it ends at offset %d, though it was read up to %d", held.end.offset, at.offset)
		// Without topic ids, a topic that was made anew is likelier than a log that lost its end.
		if found.topic == noTopicID {
			return place{held.start, noEpoch}
		}
		return held.end
	}
	return at
}

var errReplaced = errors.New("it was deleted and created again; reading the new one from its start")

// watch surveys the topic until ctx ends, or until the source must start again.
func (s *kafkaSource) watch(ctx context.Context) error {
	for connector.Sleep(ctx, surveyPeriod) == nil {
		found, err := s.survey(ctx, s.unread())
		switch {
		case ctx.Err() != nil:
		case err != nil:
			s.mu.Lock()
			s.trouble = err
			s.job.Report(err)
			s.mu.Unlock()
		case s.at.replacedBy(found):
			return s.Explain(errReplaced)
		default:
			s.adopt(found)
		}
	}
	return ctx.Err()
}

// unread returns the places in the partitions that are not being read yet.
func (s *kafkaSource) unread() map[int32]place {
	s.mu.Lock()
	defer s.mu.Unlock()
	places := maps.Clone(s.at.next)
	for partition := range s.ends {
		delete(places, partition)
	}
	return places
}

// adopt starts on the partitions that are not being read yet, and reports those that must wait.
func (s *kafkaSource) adopt(found topicSurvey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := map[int32]kgo.Offset{}
	for partition, held := range found.partitions {
		if held.waits != nil {
			continue
		}
		if _, reading := s.ends[partition]; !reading {
			at := s.startingPlace(partition, found)
			if !s.hasEpochs {
				at.epoch = noEpoch
			}
			s.at.next[partition], added[partition] = at, kgo.NoResetOffset().At(at.offset).WithEpoch(at.epoch)
		}
		s.ends[partition] = max(s.ends[partition], held.end.offset)
	}
	if len(added) > 0 {
		s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.Topic: added})
	}
	if s.trouble = s.Explain(found.waiting()); s.trouble != nil {
		s.job.Report(s.trouble)
	}
	s.show()
}

// show publishes the lag and the health. The caller holds mu.
func (s *kafkaSource) show() {
	var lag int64
	for partition, end := range s.ends {
		lag += max(0, end-s.at.next[partition].offset)
	}
	if s.run.SetLag(lag); s.trouble == nil {
		s.job.Report(nil)
	}
}

func (s *kafkaSource) store(ctx context.Context, fetches kgo.Fetches) error {
	if err := s.begin(ctx, s.db.Begin()); err != nil {
		return err
	}
	read, ends := map[int32]place{}, map[int32]int64{}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for _, r := range p.Records {
			// A transaction's marker and a tombstone only move the position.
			if r.Attrs.IsControl() || r.Value == nil {
				continue
			}
			m := message{payload: r.Value, size: len(r.Value)}
			if outcome := s.add(ctx, m); outcome != nil {
				s.record(s.tx, m, outcome, fmt.Sprintf("partition %d, offset %d", p.Partition, r.Offset))
			}
		}
		if n := len(p.Records); n > 0 {
			read[p.Partition], ends[p.Partition] = place{p.Records[n-1].Offset + 1, p.Records[n-1].LeaderEpoch}, p.HighWatermark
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
