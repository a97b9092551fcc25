package alarmstage_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"tocsin/engine/alarmstage"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

const high = "METRICS (v > 0 SEVERITY 'major' AS 'high')"

var admin = alarmstage.User{Name: "ada", Admin: true}

// failOnce is a stage that fails after its work is done, as a full disk would have it.
type failOnce struct {
	flow.Stage
	flows *flow.Set
}

func (f failOnce) Finish(c *flow.Commit, alerts []flow.Alerts) error {
	f.flows.Stage = f.Stage
	return errors.Join(f.Stage.Finish(c, alerts), errors.New("no room"))
}

func TestAFailedCommitLeavesNoAlarm(t *testing.T) {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", high)
	db.Insert("r", embedded.Row{1, 1, 1})
	flows := db.Host.Current()
	flows.Stage = failOnce{flows.Stage, flows}
	if _, err := db.Writing("r", embedded.Row{1, 2, 0}, embedded.Row{2, 2, 1}).Commit(t.Context()); err == nil {
		t.Fatal("the commit has succeeded")
	}
	db.Insert("r", embedded.Row{3, 3, 1}, embedded.Row{1, 3, 0}, embedded.Row{2, 3, 1})
	db.Expect("tocsin.alarms", "id key state count", `1|{"k": 1}|resolved|1`, `2|{"k": 3}|firing|1`, `3|{"k": 2}|firing|1`)
}

// faulty panics at its next row.
type faulty struct{ spec.Engine }

func (faulty) Apply(*column.Batch, int, int, spec.Clock, *spec.Output) int { panic("a fault") }

func breakEngine(db *embedded.DB, name string) {
	objects, running := db.Host.Current().Engines()
	in := running[objects.Engines[name].ID]
	in.Engine = faulty{in.Engine}
}

func TestAFailedEngineIsNoAllClearAndNoCause(t *testing.T) {
	db := embedded.With(t, "r", "s")
	db.Anomaly("cause", "r", "r_alerts", high)
	db.Anomaly("effect", "s", "s_alerts", high)
	_, err := db.Alarms.CreateMute(t.Context(), catalog.Mute{Name: "m", While: spec.Text{Value: "engine = 'cause'"}}, false, admin)
	db.Must(err)
	db.Insert("r", embedded.Row{1, 1, 1})
	db.Insert("s", embedded.Row{1, 1, 1})
	db.Expect("tocsin.alarms", "engine muted_by", "cause|NULL", "effect|m")
	breakEngine(db, "cause")
	db.Insert("r", embedded.Row{1, 2, 0})
	db.Must(db.Tick(t.Context()))
	db.Expect("tocsin.alarms", "metric state muted_by", "high|firing|NULL", "high|firing|NULL", "engine failed|firing|NULL")
	db.Anomaly("cause", "r", "r_alerts", high)
	db.Must(db.Tick(t.Context()))
	db.Expect("tocsin.alarms", "engine state", "effect|firing", "tocsin|resolved")
}

func TestAFaultyReaderOfTheLogStopsNoAlarm(t *testing.T) {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", high)
	_, err := db.Define.CreateEngine(t.Context(), db.Parse("CREATE ANOMALY ENGINE reader ON tocsin.alarm_log INTO o TIME time METRICS (alarm > 0)"), false, false)
	db.Must(err)
	breakEngine(db, "reader")
	db.Insert("r", embedded.Row{1, 1, 1})
	db.Expect("tocsin.engines", "status", "running", "failed")
	db.Expect("tocsin.alarm_log", "alarm event", "1|raised")
}

func TestRowsThatChangeNoAlarmDoNotWaitForAlarms(t *testing.T) {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", high)
	db.Insert("r", embedded.Row{1, 1, 1})
	_, err := db.Host.Run(t.Context(), flow.Request{Tables: flow.Only(catalog.AlarmLog.ID), InMemory: true, Change: func(*flow.Commit) error {
		db.Insert("r", embedded.Row{1, 2, 1}, embedded.Row{2, 2, 0})
		return nil
	}})
	db.Must(err)
}

func TestTimersDoNotWaitForDefinitions(t *testing.T) {
	db := embedded.With(t, "r")
	db.Anomaly("e", "r", "alerts", high)
	_, err := db.Alarms.CreateMute(t.Context(), catalog.Mute{Name: "m", Until: db.Now().UnixMicro() + 1}, false, admin)
	db.Must(err)
	db.Insert("r", embedded.Row{1, 1, 1})
	db.Clock.Advance(time.Second)
	_, err = db.Host.Run(t.Context(), flow.Request{Defines: true, InMemory: true, Change: func(*flow.Commit) error {
		return alarmstage.Of(db.Host.Current()).Tick(t.Context())
	}})
	db.Must(err)
	db.Expect("tocsin.alarm_log", "event", "raised", "muted", "unmuted")
}

// Writers take the log's flow late, while definitions replace that flow and take it early.
func TestWritersBesideDefinitions(t *testing.T) {
	const rounds = 40
	db := embedded.With(t, "r0", "r1", "r2")
	var working sync.WaitGroup
	for i := range 3 {
		db.Anomaly(fmt.Sprint("e", i), fmt.Sprint("r", i), fmt.Sprint("o", i), high)
		working.Go(func() {
			for n := range int64(rounds) {
				db.Insert(fmt.Sprint("r", i), embedded.Row{1, n, 1 - n%2})
			}
		})
	}
	working.Go(func() {
		for range rounds {
			_, err := db.Alarms.CreateMute(t.Context(), catalog.Mute{Name: "m", Where: spec.Text{Value: "k = 2"}}, true, admin)
			db.Must(err)
		}
	})
	for range rounds / 4 {
		db.Anomaly("e0", "r0", "o0", high)
	}
	working.Wait()
	db.Crash()
	db.Expect("tocsin.alarms", "state count", "resolved|20", "resolved|20", "resolved|20")
}
