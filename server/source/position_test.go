package source

import (
	"maps"
	"testing"

	"tocsin/storage/pack"
)

func TestKafkaPositions(t *testing.T) {
	id := [16]byte{1}
	withoutEpochs := pack.Int(pack.Int(pack.Len(pack.Bytes(nil, id[:]), 1), 3), 70)
	if p, err := decodePosition(withoutEpochs); err != nil || p.topic != id || !maps.Equal(p.next, map[int32]place{3: {70, noEpoch}}) {
		t.Errorf("an earlier version's position is %v, %v", p, err)
	}
	want := kafkaPosition{id, map[int32]place{0: {5, 2}, 3: {atEnd, noEpoch}, 9: {0, 7}}}
	if p, err := decodePosition(want.encode()); err != nil || !maps.Equal(p.next, want.next) {
		t.Errorf("%v comes back as %v, %v", want, p, err)
	}
}
