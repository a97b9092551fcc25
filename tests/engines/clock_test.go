package engines

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tocsin/tests/model"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

func TestExactlyTheKeysThatStopAreReported(t *testing.T) {
	t.Parallel()
	var all, living strings.Builder
	var stopped []string
	for id := range 100_000 {
		if fmt.Fprintln(&all, id); id%100 == 37 {
			stopped = append(stopped, fmt.Sprint(id))
		} else {
			fmt.Fprintln(&living, id)
		}
	}
	// play returns false if the machine was too slow to keep the living keys alive.
	play := func(t *testing.T, limit time.Duration, kill bool) bool {
		s := server.Start(t, server.Options{})
		defer s.Kill()
		conn := s.Connect(t)
		conn.Exec(fmt.Sprintf(`CREATE TABLE beats (id int, ts timestamptz(3) DEFAULT now());
			CREATE ANOMALY ENGINE e ON beats INTO alerts TIME ts KEY (id) METRICS (silent('%d milliseconds'))`, limit.Milliseconds()))
		const load = "COPY beats (id) FROM STDIN"
		began, slowest := time.Now(), time.Duration(0)
		conn.Copy(load, strings.NewReader(all.String()))
		beatFor := func(d time.Duration) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(limit / 10) {
				next := time.Now()
				conn.Copy(load, strings.NewReader(living.String()))
				began, slowest = next, max(slowest, time.Since(began))
			}
		}
		beatFor(limit / 2)
		if kill {
			down := limit + time.Second
			conn, began = s.Crash(t, down), began.Add(down)
		}
		beatFor(limit + 2*time.Second)
		got := conn.Rows("SELECT id FROM alerts")
		if slowest = max(slowest, time.Since(began)); slowest >= limit {
			t.Logf("%v passed between two beats", slowest)
			return false
		}
		if diff := server.Diff(got, stopped); diff != "" {
			t.Error(diff)
		}
		return true
	}
	for name, kill := range map[string]bool{"running": false, "killed half way": true} {
		t.Run(name, func(t *testing.T) {
			if !slices.ContainsFunc([]time.Duration{3, 9, 27}, func(n time.Duration) bool { return play(t, n*time.Second, kill) }) {
				t.Error("the server could not take 99,000 rows in 27 seconds")
			}
		})
	}
}

// Walking one ten-year gap by milliseconds would take many minutes, and this
// has 10,000 of them, so it ends in time only if a gap costs next to nothing.
func TestWrongClocksCostNothingAndHarmNoOtherKey(t *testing.T) {
	t.Parallel()
	def := onSensors(model.Milliseconds, 4*model.Millisecond, model.Millisecond)
	healthy := readings(5, 200, model.Millisecond)
	rows := slices.Clone(healthy[:500])
	const wrong = 10_000
	for device := range int64(wrong) {
		for _, at := range []string{"2010-01-01", "2099-01-01", "1970-01-01", "2020-01-01"} {
			rows = append(rows, model.Row{100 + device, model.At(at + " 00:00:00"), 45.0})
		}
	}
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec(def.TableSQL())
	conn.Exec(def.SQL())
	conn.Exec(def.InsertSQL(append(rows, healthy[500:]...)))
	conn.Expect(def.AlertsSQL(), modelled(t, def, healthy)...)
	conn.Expect("SELECT rows_ahead, rows_late FROM tocsin.engines", fmt.Sprint(wrong, "|", wrong))
}

// fastClock is a key whose clock is 23 hours fast for one row. The key then
// reads 1, 2, 3, ... once a minute, and its rule needs two accepted rows.
func fastClock(now int64) (*model.Definition, []model.Row) {
	def := onSensors(model.Seconds, 0, 0)
	def.Metrics = metrics("deltas(temperature) == 1")
	rows := []model.Row{{int64(1), now + 23*model.Hour, 50.0}}
	for minute := range int64(7) {
		rows = append(rows, model.Row{int64(1), now + minute*model.Minute, float64(minute + 1)})
	}
	return def, rows
}

func TestFastClockIsForgivenInRealTime(t *testing.T) {
	if !need.Long() {
		t.Skip("takes six minutes; tests/run --long includes it")
	}
	t.Parallel()
	def, rows := fastClock(time.Now().Unix() * model.Second)
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec(def.TableSQL())
	conn.Exec(def.SQL())
	for i := range rows {
		if i > 1 {
			time.Sleep(61 * time.Second)
		}
		conn.Exec(def.InsertSQL(rows[i : i+1]))
	}
	conn.Expect("SELECT evidence->>'deltas(temperature)', rows_late FROM alerts, tocsin.engines", "1|5")
}
