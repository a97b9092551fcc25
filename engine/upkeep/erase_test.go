package upkeep_test

import (
	"testing"
	"time"

	"tocsin/engine"
	"tocsin/engine/clock"
	"tocsin/engine/deleted"
	"tocsin/engine/table"
	"tocsin/engine/txn"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

func TestDeletedRowsAreErasedAndEnginesKeepWhatTheySaw(t *testing.T) {
	db := embedded.Open(t, engine.Options{Clock: clock.NewManual(time.Unix(1e9, 0))}, "s")
	db.Anomaly("e", "s", "alerts", "METRICS (v < prev(v))")
	db.Insert("s", embedded.Row{1, 1, 10}, embedded.Row{2, 1, 20}, embedded.Row{1, 2, 777})
	tx, offsets := db.Begin(), deleted.Set{}
	offsets.Add(2)
	db.Must(tx.DeleteOffsets(db.Catalog().Tables["s"], offsets))
	_, err := tx.Commit(t.Context())
	db.Must(err)

	stored := func() []string {
		return db.Read(func(r *txn.Reader) (column.Source, error) {
			s, err := r.Snapshot()
			db.Must(err)
			stream := db.Catalog().Tables["s"]
			scan, err := table.ScanStream(s, stream, column.Everything(len(stream.Columns)), 2)
			db.Must(err)
			defer scan.Close()
			rows, err := scan.Next()
			return &column.Rows{Columns: stream.Columns, Batches: []*column.Batch{rows}}, err
		}, "v")
	}
	if got := stored(); got[0] != "777" {
		t.Fatalf("before upkeep the block has %v", got)
	}
	for round := 0; stored()[0] == "777"; round++ {
		if round == 10 {
			t.Fatal("the deleted value is still stored")
		}
		db.Must(db.Tick(t.Context()))
	}
	db.Crash()
	db.Insert("s", embedded.Row{1, 3, 30})
	db.Expect("s", "_offset v", "0|10", "1|20", "3|30")
	db.Expect("alerts", "n", "3")
}
