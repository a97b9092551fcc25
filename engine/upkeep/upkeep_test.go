package upkeep_test

import (
	"testing"
	"time"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/tests/embedded"
)

func TestRetentionIsExactWithinAMergedBlock(t *testing.T) {
	const commits = 40
	db := embedded.With(t)
	db.CreateTable(catalog.Table{Name: "s", Kind: catalog.Stream, Retention: catalog.Retention{Age: time.Minute}})
	db.Anomaly("e", "s", "o", "METRICS (v < prev(v))")
	for n := range int64(commits) {
		db.Insert("s", embedded.Row{1, n, n})
		db.Clock.Advance(time.Second)
	}
	db.Must(db.Tick(t.Context()))
	state, err := db.Host.Latest.Acquire()
	db.Must(err)
	db.Must(state.EachBlock(db.Catalog().Tables["s"].ID, 0, commits, func(e *storage.Entry) (bool, error) {
		if e.Rows != commits {
			t.Errorf("a block has %d rows", e.Rows)
		}
		return true, nil
	}))
	state.Release()
	db.Clock.Advance(time.Minute - 2500*time.Millisecond)
	db.Must(db.Tick(t.Context()))
	db.Crash()
	db.Expect("s", "n", "38", "39")
	db.Insert("s", embedded.Row{1, 40, 0})
	db.Expect("o", "n", "40")
}
