package engines

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
)

// The database is in this process, where retention can run far more often than once a second.
func TestAnEngineStartsAtTheOldestRowWhileRetentionMovesIt(t *testing.T) {
	ctx, clock := t.Context(), clock.NewManual(time.Unix(1e9, 0))
	db, err := engine.Open(engine.Options{Dir: "data", FS: vfs.NewMem(), Clock: clock})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const kept = 1000 // seconds, and so rows
	columns := column.Schema{{Name: "n", Type: column.Of(column.Int8)}}
	_, err = db.Define.CreateTable(ctx, catalog.Table{Name: "s", Kind: catalog.Stream, Columns: columns, Retention: catalog.Retention{Age: kept * time.Second}}, false)
	write := func() error {
		tx, rows := db.Begin(), column.NewBatch(columns)
		rows.Columns[0].AppendInt(1)
		inserted := tx.Insert(ctx, db.Catalog().Tables["s"], rows)
		_, err := tx.Commit(ctx)
		clock.Advance(time.Second)
		return errors.Join(inserted, err)
	}
	for n := 0; n < kept && err == nil; n++ {
		err = write()
	}
	statements, unparsed := parse.Query("CREATE ANOMALY ENGINE e ON s INTO alerts TIME n METRICS (n > 1) WITH (offset = 0)")
	if err := errors.Join(err, unparsed); err != nil {
		t.Fatal(err)
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	writing, stop := context.WithCancel(ctx)
	defer stop()
	writer.Go(func() {
		for writing.Err() == nil {
			if err := errors.Join(write(), db.Tick(ctx)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 1000 {
		if _, err = db.Define.CreateEngine(ctx, statements[0].Node.(*parse.CreateEngine).Definition, false, false); err == nil {
			_, err = db.Define.Drop(ctx, catalog.EngineObject, []string{"e"}, false, false)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
