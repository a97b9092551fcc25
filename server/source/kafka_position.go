package source

import (
	"maps"
	"slices"

	"tocsin/storage/pack"
)

// noTopicID is what brokers before Kafka 2.8 give.
var noTopicID [16]byte

const (
	noEpoch = -1
	// atEnd is the offset of a partition that starts at its end, which is not known yet.
	atEnd = -1
)

// place is a partition's next offset, and the leader epoch of the record before it. After a
// change of leader, the epoch tells whether that record is still the one that was read.
type place struct {
	offset int64
	epoch  int32
}

// kafkaPosition is the place in each partition of the topic with this id.
type kafkaPosition struct {
	topic [16]byte
	next  map[int32]place
}

// encode puts the epochs last, since earlier versions wrote none.
func (p kafkaPosition) encode() []byte {
	b := pack.Len(pack.Bytes(nil, p.topic[:]), len(p.next))
	partitions := slices.Sorted(maps.Keys(p.next))
	for _, partition := range partitions {
		b = pack.Int(pack.Int(b, int64(partition)), p.next[partition].offset)
	}
	for _, partition := range partitions {
		b = pack.Int(b, int64(p.next[partition].epoch))
	}
	return b
}

func decodePosition(b []byte) (kafkaPosition, error) {
	p, r := kafkaPosition{next: map[int32]place{}}, pack.NewReader(b)
	if b == nil {
		return p, nil
	}
	copy(p.topic[:], r.Bytes())
	for range r.Len() {
		partition := int32(r.Int())
		p.next[partition] = place{r.Int(), noEpoch}
	}
	if r.Remaining() > 0 {
		for _, partition := range slices.Sorted(maps.Keys(p.next)) {
			p.next[partition] = place{p.next[partition].offset, int32(r.Int())}
		}
	}
	return p, r.Err()
}

func (p *kafkaPosition) replacedBy(found topicSurvey) bool {
	return p.topic != noTopicID && found.topic != noTopicID && p.topic != found.topic
}
