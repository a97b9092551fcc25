package outbox_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/outbox"
	"tocsin/tests/embedded"
)

// flooded returns a database in which so many alarms wait for the sink s, which takes two a minute.
func flooded(t *testing.T, alarms int64) *embedded.DB {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", "METRICS (v > 0 SEVERITY 'major' AS 'high')")
	db.Route("s", catalog.Rate{Count: 2, Per: time.Minute})
	var rows []embedded.Row
	for k := range alarms {
		rows = append(rows, embedded.Row{k, 1, 1})
	}
	db.Insert("r", rows...)
	return db
}

func open(db *embedded.DB, paced int) *outbox.Outbox {
	o, err := db.Alarms.Outbox(db.Catalog().Jobs["s"], paced)
	db.Must(err)
	return o
}

func poll(t *testing.T, db *embedded.DB, o *outbox.Outbox) *outbox.Notification {
	n, _, err := o.Poll(t.Context())
	db.Must(err)
	return n
}

func TestACrashChangesNoID(t *testing.T) {
	db := flooded(t, 600)
	first := poll(t, db, open(db, 0))
	db.Crash()
	o := open(db, 0)
	if again := poll(t, db, o); again.ID != first.ID || poll(t, db, o) != again {
		t.Fatalf("%s came again as %s", first.ID, again.ID)
	}
	db.Must(o.Delivered(t.Context()))
	if second := poll(t, db, o); second.ID == first.ID {
		t.Fatal("two notifications have one id")
	}
	db.Must(o.Delivered(t.Context()))
	if n, again, _ := o.Poll(t.Context()); n != nil || again.Sub(db.Now()) > 5*time.Second {
		t.Fatalf("past max_rate came %v, and the next is at %v", n, again)
	}
	db.Clock.Advance(5 * time.Second)
	summary := poll(t, db, o)
	db.Crash()
	o = open(db, 0)
	if again := poll(t, db, o); again.ID != summary.ID || again.Count != 598 || len(again.Alarms) != 20 || again.StillFiring != 598 {
		t.Fatalf("the summary %s came again as %s, of %d alarms", summary.ID, again.ID, again.Count)
	}
	db.Must(o.Delivered(t.Context()))
	db.Must(o.Close())
	db.Expect("tocsin.jobs", "lag", "0")
}

func TestFiringHasWhatTheSinkHasHeard(t *testing.T) {
	db := flooded(t, 10)
	o := open(db, 3)
	for range 2 {
		if n := poll(t, db, o); n.Count != 3 {
			t.Fatalf("a paced sink got %d alarms at once", n.Count)
		}
		db.Must(o.Delivered(t.Context()))
	}
	db.Insert("r", embedded.Row{0, 2, 0})
	if firing, err := o.Firing(); err != nil || len(firing) != 5 || poll(t, db, o) != nil {
		t.Fatalf("%d alarms are kept alive, %v", len(firing), err)
	}
}

func TestARefusalLosesOnlyTheFaultyAlarmOfAPacedSink(t *testing.T) {
	db := flooded(t, 9)
	o, delivered := open(db, 256), 0
	for range 20 {
		db.Clock.Advance(time.Minute)
		switch n := poll(t, db, o); {
		case n == nil:
		case slices.ContainsFunc(n.Alarms, func(a alarm.Alarm) bool { return a.ID == 6 }):
			db.Must(o.Refused(t.Context(), errors.New("400")))
		default:
			delivered += n.Count
			db.Must(o.Delivered(t.Context()))
		}
	}
	if firing, err := o.Firing(); err != nil || delivered != 8 || len(firing) != 8 {
		t.Fatalf("%d alarms were delivered, and %d are kept alive, %v", delivered, len(firing), err)
	}
}

func TestNextWakesForACommit(t *testing.T) {
	db := flooded(t, 1)
	o := open(db, 0)
	poll(t, db, o)
	db.Must(o.Delivered(t.Context()))
	got, saved := make(chan *outbox.Notification), db.Commits()
	go func() {
		n, _ := o.Next(t.Context(), time.Time{})
		got <- n
	}()
	<-saved // it has saved the delivery by itself
	db.Insert("r", embedded.Row{0, 2, 0})
	if n := <-got; n.Event != "resolved" {
		t.Fatalf("got %+v", n)
	}
}
