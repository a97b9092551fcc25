package sequence_test

import (
	"math"
	"testing"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

func TestNumbersGrowThroughCrashesUpToTheLimit(t *testing.T) {
	db := embedded.With(t)
	const step = math.MaxInt64 / 500
	db.Must(db.Define.PutSequence(t.Context(), nil, catalog.Sequence{Name: "q", Type: column.Int8, Start: -5, Increment: step, Min: math.MinInt64, Max: math.MaxInt64}))
	id, last := db.Catalog().Sequences["q"].ID, int64(math.MinInt64)
	for call := 0; ; call++ {
		crashed := call%20 == 19
		if crashed {
			db.Crash()
		}
		first, _, err := db.Sequences.Next(t.Context(), id, 3)
		if sqlerr.Is(err, sqlerr.SequenceLimitExceeded) && call > 40 {
			return
		}
		db.Must(err)
		if call == 0 && first != -5 || call > 0 && (first <= last || !crashed && first != last+step) {
			t.Fatalf("call %d gave %d after %d", call, first, last)
		}
		last = first + 2*step
	}
}
