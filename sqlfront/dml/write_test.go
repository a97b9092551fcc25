package dml

import (
	"testing"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func TestKeysAreMetOnceAndWithinTheLimit(t *testing.T) {
	keys := column.NewBatch(column.Schema{{Type: column.Of(column.Int4)}})
	for _, k := range []int64{1, 2, 1, 3} {
		keys.Columns[0].AppendInt(k)
	}
	var met keySet
	for i, want := range []bool{true, true, false} {
		if first, err := met.add(keys, i); first != want || err != nil {
			t.Errorf("row %d: %v, %v", i, first, err)
		}
	}
	met.held = maxHeldBytes
	if _, err := met.add(keys, 3); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
		t.Errorf("past the limit: %v", err)
	}
}
