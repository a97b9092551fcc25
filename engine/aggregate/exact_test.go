package aggregate_test

import (
	"slices"
	"testing"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

func TestExactDeltasGoOnFromAStateWithoutResiduals(t *testing.T) {
	float8 := column.Of(column.Float8)
	var saved []byte
	results := column.NewVector(float8)
	for _, residual := range []bool{false, true} {
		call, err := aggregate.Lookup("deltas").Check([]aggregate.Argument{{Type: float8, Residual: residual}})
		if err != nil {
			t.Fatal(err)
		}
		s := call.NewSequence()
		s.Grow(1)
		if saved != nil {
			call.Load(s, pack.NewReader(saved), 0, 0)
		}
		args := []*column.Vector{{Type: float8, Floats: []float64{0x1p63, 0x1p63 + 4096}}, {Type: float8, Floats: []float64{1, 4}}}
		s.Run(aggregate.Input{Slots: []int32{0, 0}, Args: args}, results)
		saved = s.Save(nil, 0)
	}
	if want := []float64{0, 4096, -4096, 4099}; !slices.Equal(results.Floats, want) || results.IsNull(2) {
		t.Errorf("got %v, want %v", results.Floats, want)
	}
}
