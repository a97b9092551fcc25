package selfcheck_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine"
	"tocsin/engine/alarmstage"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/jobs"
	"tocsin/engine/subscribe"
	"tocsin/tests/embedded"
)

// after moves the clock, and checks the open alarms.
func after(t *testing.T, db *embedded.DB, d time.Duration, want ...string) {
	t.Helper()
	db.Clock.Advance(d)
	db.Must(db.Tick(t.Context()))
	db.Expect("tocsin.alarms", "metric state", want...)
}

func TestSkippedRowsCountForFiveMinutes(t *testing.T) {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", "METRICS (v > 0) WITH (max_keys = 1)")
	db.Insert("r", embedded.Row{1, 5, 0}, embedded.Row{2, 5, 0})
	after(t, db, 0, "engine full|firing")
	after(t, db, 5*time.Minute-1, "engine full|firing")
	after(t, db, 1, "engine full|resolved")
	// A restart is no all-clear.
	db.Insert("r", embedded.Row{1, 4, 0})
	after(t, db, 0, "engine full|resolved", "rows out of place|firing")
	db.Crash()
	after(t, db, time.Minute, "engine full|resolved", "rows out of place|firing")
	_, err := db.Define.Drop(t.Context(), catalog.EngineObject, []string{"e"}, false, false)
	db.Must(err)
	after(t, db, 0, "engine full|resolved")
}

func TestLimitMissing(t *testing.T) {
	db := embedded.With(t, "r")
	db.CreateTable(catalog.Table{Name: "limits", Kind: catalog.Keyed, Key: []int{0}})
	db.Anomaly("e", "r", "alerts", "LOOKUP limits AS l USING (k) METRICS (v > l.v)")
	db.Insert("r", embedded.Row{1, 1, 0})
	after(t, db, 0, "limit missing|firing")
	db.Insert("limits", embedded.Row{1, 0, 9})
	after(t, db, 0, "limit missing|resolved")
}

func TestJobs(t *testing.T) {
	db, started := embedded.With(t, "r"), make(chan *jobs.Run)
	db.Jobs.Start(map[catalog.JobKind]jobs.Runner{catalog.Source: embedded.Runner(func(run *jobs.Run) { started <- run })})
	_, err := db.Jobs.Create(t.Context(), catalog.Job{Name: "s", Kind: catalog.Source, Stream: "r"}, subscribe.NewRows, jobs.Refuse)
	db.Must(err)
	run := <-started
	run.Report(errors.New("refused \xff\x00"))
	after(t, db, 29*time.Second)
	after(t, db, time.Second, "source failing|firing")
	run.Report(nil)
	run.Count(1, 1)
	after(t, db, 0, "source failing|resolved", "messages rejected|firing")
	run.SessionLost(errors.New("no session"))
	after(t, db, 4*time.Minute, "source failing|firing", "messages rejected|firing")
	after(t, db, time.Minute, "source failing|resolved", "messages rejected|resolved")
}

// disk has a size, and so many GB free.
type disk struct {
	vfs.FS
	size uint64
	free atomic.Uint64
}

func (d *disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: d.size << 30, AvailBytes: d.free.Load() << 30}, nil
}

func TestDiskLow(t *testing.T) {
	for size, enough := range map[uint64]uint64{30: 4, 1000: 11} {
		d := &disk{FS: vfs.NewMem(), size: size}
		d.free.Store(enough)
		opened, err := engine.Open(engine.Options{Dir: "data", FS: d, Clock: clock.NewManual(time.Unix(1e9, 0))})
		if err != nil {
			t.Fatal(err)
		}
		for _, free := range []uint64{enough, enough - 1} {
			d.free.Store(free)
			err = opened.Tick(t.Context())
			firing, unread := alarmstage.Of(opened.Host.Current()).OwnFiring(t.Context())
			if err != nil || unread != nil || len(firing) != int(enough-free) {
				t.Errorf("with %d of %d GB free: %v, %v, %v", free, size, firing, err, unread)
			}
		}
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestUndelivered(t *testing.T) {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", "METRICS (v > 0 SEVERITY 'minor' AS 'high')")
	db.Route("s", catalog.Rate{Count: 1, Per: time.Second})
	db.Insert("r", embedded.Row{1, 1, 1})
	o, err := db.Alarms.Outbox(db.Catalog().Jobs["s"], 0)
	db.Must(err)
	_, _, err = o.Poll(t.Context())
	db.Must(errors.Join(err, o.Refused(t.Context(), errors.New("400"))))
	after(t, db, 0, "high|firing", "notifications undelivered|firing")
	after(t, db, 5*time.Minute, "high|firing", "notifications undelivered|resolved")
}
