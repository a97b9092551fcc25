package replay_test

import (
	"fmt"
	"testing"

	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/txn"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

// The limit changes in the midst of a transaction, and the checkpoints hold only changes.
func TestRecoveryGivesTheLiveState(t *testing.T) {
	const keys = 10 * replay.StepRows
	db := embedded.Open(t, embedded.Options{EngineMemory: 4 << 20}, "s")
	db.Anomaly("e", "s", "rises", "WINDOW 10 METRICS (v > prev(v), std(v) > 100)")
	var rows []embedded.Row
	for k := range int64(keys) {
		rows = append(rows, embedded.Row{k, 1, 1})
	}
	db.Insert("s", rows...)
	recovered := func() replay.Recovered {
		state, err := db.Host.Latest.Acquire()
		db.Must(err)
		defer state.Release()
		found, err := replay.Recover(t.Context(), state, state.Catalog.Engines["e"])
		db.Must(err)
		stats := found.Engine.Stats()
		db.Expect("tocsin.engines", "keys rows_skipped rows_out next_offset", fmt.Sprint(stats.Keys, "|", stats.Skipped, "|", stats.RowsOut, "|", found.Offset))
		return found
	}
	if found := recovered(); found.Limit == spec.Unlimited || found.Engine.Stats().Skipped == 0 {
		t.Fatalf("the engine is not full: %+v", found.Engine.Stats())
	}
	for n := range int64(3) {
		db.Insert("s", embedded.Row{0, 2 + n, 2 + n})
		db.Must(db.Define.Truncate(t.Context(), []string{"s"}))
	}
	if saved := recovered().Saved; len(saved.Pieces) == saved.Whole || saved.Pieces[len(saved.Pieces)-1].Size > 8<<10 {
		t.Errorf("one key has changed, and the checkpoint is %+v", saved)
	}
	db.Crash()
	db.Insert("s", embedded.Row{0, 5, 4}, embedded.Row{1, 5, 2})
	if got := db.Read(func(r *txn.Reader) (column.Source, error) { return r.Source("rises") }, "k n"); fmt.Sprint(got) != "[0|2 0|3 0|4 1|5]" {
		t.Errorf("the alerts are %v", got)
	}
}
