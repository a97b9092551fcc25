package powercut

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
)

// A device takes its next reading once the last is acknowledged. Other clients
// keep arriving, so the commit loop never rests while the disk does.
func TestADiskThatStallsSilencesNoDevice(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Error(err)
		}
	}
	var stalled sync.RWMutex
	db, err := engine.Open(engine.Options{Dir: "data", FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			stalled.RLock()
			defer stalled.RUnlock()
		}
		return nil
	}))})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { must(db.Close()) }()
	times := column.Schema{{Name: "ts", Type: column.Type{Kind: column.Timestamp, Precision: 6}}}
	for _, name := range []string{"beats", "other"} {
		_, err := db.Define.CreateTable(ctx, catalog.Table{Name: name, Kind: catalog.Stream, Columns: times}, false)
		must(err)
	}
	statements, err := parse.Query("CREATE ANOMALY ENGINE pulse ON beats INTO alerts TIME ts METRICS (silent('3 seconds'))")
	if err == nil {
		_, err = db.Define.CreateEngine(ctx, statements[0].Node.(*parse.CreateEngine).Definition, false, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	write := func(table string) {
		tx, rows := db.Begin(), column.NewBatch(times)
		rows.Columns[0].AppendInt(time.Now().UnixMicro())
		inserted := tx.Insert(ctx, db.Catalog().Tables[table], rows)
		_, err := tx.Commit(ctx)
		must(errors.Join(inserted, err))
	}
	alerts := func() (n int) {
		tx := db.Begin()
		defer tx.Rollback()
		r, err := tx.Read()
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		must(read(r, "alerts", []int{0}, func(*column.Batch, int) { n++ }))
		return n
	}

	write("beats")
	stalled.Lock()
	var clients sync.WaitGroup
	clients.Go(func() {
		for range 3 {
			write("beats")
			time.Sleep(200 * time.Millisecond) // long enough for a tick
		}
	})
	for range 45 {
		clients.Go(func() { write("other") })
		time.Sleep(100 * time.Millisecond)
	}
	stalled.Unlock()
	clients.Wait()
	if n := alerts(); n != 0 {
		t.Fatalf("the healthy device has %d alerts", n)
	}
	for deadline := time.Now().Add(time.Minute); alerts() == 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("its real silence is not reported")
		}
	}
}
