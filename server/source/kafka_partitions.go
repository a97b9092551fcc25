package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tocsin/server/connector"
	"tocsin/storage/pack"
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

// noTopicID is what brokers before Kafka 2.8 give.
var noTopicID [16]byte

// kafkaPosition is the next offset of each partition, in the topic with this id.
type kafkaPosition struct {
	topic [16]byte
	next  map[int32]int64
}

func (p kafkaPosition) encode() []byte {
	b := pack.Len(pack.Bytes(nil, p.topic[:]), len(p.next))
	for _, partition := range slices.Sorted(maps.Keys(p.next)) {
		b = pack.Int(pack.Int(b, int64(partition)), p.next[partition])
	}
	return b
}

func decodePosition(b []byte) (kafkaPosition, error) {
	p, r := kafkaPosition{next: map[int32]int64{}}, pack.NewReader(b)
	if b == nil {
		return p, nil
	}
	copy(p.topic[:], r.Bytes())
	for range r.Len() {
		partition := int32(r.Int())
		p.next[partition] = r.Int()
	}
	return p, r.Err()
}

func (p *kafkaPosition) replacedBy(found topicSurvey) bool {
	return p.topic != noTopicID && found.topic != noTopicID && p.topic != found.topic
}

// topicSurvey is what the brokers hold of a source's share of a topic.
type topicSurvey struct {
	topic      [16]byte
	partitions map[int32]*struct{ start, end int64 }
}

func (s *kafkaSource) survey(ctx context.Context, client *kgo.Client, share partitionSet) (found topicSurvey, err error) {
	defer func() { err = s.Explain(err) }()
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.Topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return found, err
	} else if len(response.Topics) != 1 {
		return found, errors.New("the broker did not describe it")
	}
	topic := response.Topics[0]
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return found, err
	}
	found = topicSurvey{topic.TopicID, map[int32]*struct{ start, end int64 }{}}
	for _, p := range topic.Partitions {
		if share.has(p.Partition) {
			found.partitions[p.Partition] = &struct{ start, end int64 }{}
		}
	}
	if len(found.partitions) == 0 {
		return found, fmt.Errorf("none of its %d partitions is in the option partitions", len(topic.Partitions))
	}
	const earliest, latest = -2, -1
	starts, err := s.offsets(ctx, client, found, earliest)
	if err != nil {
		return found, err
	}
	ends, err := s.offsets(ctx, client, found, latest)
	for partition, held := range found.partitions {
		held.start, held.end = starts[partition], ends[partition]
	}
	return found, err
}

func (s *kafkaSource) offsets(ctx context.Context, client *kgo.Client, of topicSurvey, timestamp int64) (map[int32]int64, error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: s.Topic}
	for partition := range of.partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, timestamp
		topic.Partitions = append(topic.Partitions, p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			offsets[p.Partition] = p.Offset
		}
	}
	if len(offsets) != len(of.partitions) {
		return nil, errors.New("the brokers left out a partition's offsets")
	}
	return offsets, nil
}
