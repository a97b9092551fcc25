package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tocsin/server/connector"
)

// partitionSet lists ranges of partitions, each with its first and last.
type partitionSet [][2]int32

func readPartitions(d *connector.Definition) (set partitionSet) {
	text := d.Text("partitions")
	if text == "" {
		return partitionSet{{0, math.MaxInt32}}
	}
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 31)
		last, badLast := strconv.ParseUint(strings.TrimSpace(to), 10, 31)
		if badFirst != nil || badLast != nil || last < first {
			d.Refuse("partitions", "is not a list of numbers and ranges", "For example: partitions = '0-3, 8'.")
		}
		set = append(set, [2]int32{int32(first), int32(last)})
	}
	return set
}

func (s partitionSet) has(partition int32) bool {
	return slices.ContainsFunc(s, func(r [2]int32) bool { return r[0] <= partition && partition <= r[1] })
}

// topicSurvey is what the brokers hold of a source's share of a topic.
type topicSurvey struct {
	topic      [16]byte
	partitions map[int32]*partitionSurvey
}

type partitionSurvey struct {
	// waits is why the rest is not known.
	waits error
	start int64
	end   place
	// epochEnd is where the epoch of the source's place ends. Its offset is negative if that is not known.
	epochEnd place
}

// waiting returns an error that names the partitions which cannot be read now, if there are any.
func (t topicSurvey) waiting() error {
	var numbers []string
	var why error
	for _, partition := range slices.Sorted(maps.Keys(t.partitions)) {
		if waits := t.partitions[partition].waits; waits != nil {
			numbers, why = append(numbers, strconv.Itoa(int(partition))), cmp.Or(why, waits)
		}
	}
	switch len(numbers) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("partition %s waits: %w", numbers[0], why)
	}
	return fmt.Errorf("partitions %s wait: %w", strings.Join(numbers, ", "), why)
}

var (
	errNoLeader = errors.New("it has no leader")
	errNoAnswer = errors.New("its leader did not answer")
)

// survey fails only if the topic as a whole is out of reach. It looks up the epochs of the places in unchecked.
func (s *kafkaSource) survey(ctx context.Context, unchecked map[int32]place) (topicSurvey, error) {
	found, err := s.describeTopic(ctx)
	if err != nil {
		return found, s.Explain(err)
	}
	const earliest, latest = -2, -1
	s.listOffsets(ctx, found, earliest, func(p *partitionSurvey, at place) { p.start = at.offset })
	s.listOffsets(ctx, found, latest, func(p *partitionSurvey, at place) { p.end = at })
	if s.hasEpochs && !s.at.replacedBy(found) {
		s.findEpochEnds(ctx, found, unchecked)
	}
	return found, ctx.Err()
}

func (s *kafkaSource) describeTopic(ctx context.Context) (found topicSurvey, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.Topic}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return found, err
	} else if len(response.Topics) != 1 {
		return found, errors.New("the broker did not describe it")
	}
	topic := response.Topics[0]
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return found, err
	}
	found = topicSurvey{topic.TopicID, map[int32]*partitionSurvey{}}
	for _, p := range topic.Partitions {
		if !s.share.has(p.Partition) {
			continue
		}
		if found.partitions[p.Partition] = (&partitionSurvey{epochEnd: place{-1, noEpoch}}); p.Leader < 0 {
			found.partitions[p.Partition].waits = errNoLeader
		}
	}
	if len(found.partitions) == 0 {
		return found, fmt.Errorf("none of its %d partitions is in the option partitions", len(topic.Partitions))
	}
	return found, nil
}

// ask sends each leader its share of a request about the partitions in asked. Those that
// read does not pass to answered wait.
func (s *kafkaSource) ask(ctx context.Context, request kmsg.Request, asked map[int32]*partitionSurvey,
	read func(response kmsg.Response, answered func(partition int32, code int16) *partitionSurvey),
) {
	if len(asked) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	silence := errNoAnswer
	for _, shard := range s.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			silence = fmt.Errorf("%w: %w", errNoAnswer, shard.Err)
			continue
		}
		read(shard.Resp, func(partition int32, code int16) *partitionSurvey {
			p := cmp.Or(asked[partition], &partitionSurvey{})
			p.waits = kerr.ErrorForCode(code)
			delete(asked, partition)
			return p
		})
	}
	for _, p := range asked {
		p.waits = silence
	}
}

func (s *kafkaSource) listOffsets(ctx context.Context, found topicSurvey, timestamp int64, note func(*partitionSurvey, place)) {
	topic, asked := kmsg.ListOffsetsRequestTopic{Topic: s.Topic}, map[int32]*partitionSurvey{}
	for partition, held := range found.partitions {
		if held.waits == nil {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = partition, timestamp
			topic.Partitions, asked[partition] = append(topic.Partitions, p), held
		}
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, topic)
	s.ask(ctx, request, asked, func(response kmsg.Response, answered func(int32, int16) *partitionSurvey) {
		for _, t := range response.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				note(answered(p.Partition, p.ErrorCode), place{p.Offset, p.LeaderEpoch})
			}
		}
	})
}

func (s *kafkaSource) findEpochEnds(ctx context.Context, found topicSurvey, places map[int32]place) {
	topic, asked := kmsg.OffsetForLeaderEpochRequestTopic{Topic: s.Topic}, map[int32]*partitionSurvey{}
	for partition, at := range places {
		if held := found.partitions[partition]; held != nil && held.waits == nil && at.epoch != noEpoch {
			p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
			p.Partition, p.LeaderEpoch = partition, at.epoch
			topic.Partitions, asked[partition] = append(topic.Partitions, p), held
		}
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID, request.Topics = -1, append(request.Topics, topic)
	s.ask(ctx, request, asked, func(response kmsg.Response, answered func(int32, int16) *partitionSurvey) {
		for _, t := range response.(*kmsg.OffsetForLeaderEpochResponse).Topics {
			for _, p := range t.Partitions {
				answered(p.Partition, p.ErrorCode).epochEnd = place{p.EndOffset, p.LeaderEpoch}
			}
		}
	})
}
