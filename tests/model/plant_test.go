package model

import (
	"slices"
	"strings"
	"testing"
)

// wrote checks the time of day and the last fields of each row that an engine has written since the last check.
func wrote(t *testing.T, e *Engine, want ...string) {
	t.Helper()
	var got []string
	for _, out := range e.Outputs {
		fields := []string{Seconds.Format(out.Time)[len("2024-03-04 "):], string(out.State)}
		for _, v := range out.Values {
			fields = append(fields, Float.Format(v))
		}
		got = append(got, strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), " "))
	}
	if e.Outputs = nil; e.Unsure || !slices.Equal(got, want) {
		t.Errorf("%s\ndoubt: %s\ngot  %q\nwant %q", e.def.SQL(), e.Doubt, got, want)
	}
}

func changes(metric Metric) *Definition {
	def := define(Anomaly, Seconds, 0, 0)
	def.Changes, def.Metrics = true, []Metric{metric}
	return def
}

func TestAnEditActsAtOnce(t *testing.T) {
	limits := Lookup{Table: "limits", Using: 1, Columns: []Column{{"k", Text}, {"highest", Int}}}
	def := changes(Metric{Expr: Parse("x > highest")})
	def.Lookups, def.Carry, def.Where = []Lookup{limits}, []*Expr{Parse("highest")}, Parse("x < 1000")
	limit := func(n int64) Edit { return Edit{Lookup: limits, Row: Row{"a", n}} }
	e := New(def)
	e.Commit([]Row{row("08:00:00", "a", 80), row("08:05:00", "a", 85), row("08:06:00", "a", 9999)}, limit(90))
	e.Commit(nil, limit(82))
	e.Commit(nil, limit(83))
	wrote(t, e, "08:05:00 firing 82")
	e.Commit([]Row{row("08:10:00", "a", 95)}, limit(97))
	wrote(t, e, "08:05:00 resolved 97")
	e.Commit([]Row{row("08:20:00", "a", 98)})
	e.Commit(nil, Edit{Lookup: limits, Row: Row{"a", nil}, Delete: true})
	wrote(t, e, "08:20:00 firing 97", "08:20:00 resolved NULL")
}

func TestClearAfterWantsAnUnbrokenRun(t *testing.T) {
	e := New(changes(Metric{Expr: Parse("x < 60"), ClearAfter: 5 * Minute}))
	e.Commit([]Row{
		row("08:00:00", "a", 55), row("08:01:00", "a", 65), row("08:04:00", "a", 58), row("08:05:00", "a", 64),
		{At("2024-03-04 08:07:00"), "a", nil}, row("08:09:00", "a", 66), row("08:10:00", "a", 66),
	})
	wrote(t, e, "08:00:00 firing", "08:10:00 resolved")
}

func TestHoldNeedsNoSecondReading(t *testing.T) {
	def := changes(Metric{Expr: Parse("x > -15"), For: 30 * Minute})
	def.Hold = 12 * Hour
	e := New(def)
	e.Commit([]Row{row("08:00:00", "a", -4), row("08:00:00", "b", -5), row("09:00:00", "b", -20)})
	wrote(t, e, "08:30:00 firing", "09:00:00 resolved")
	wrote(t, e.Backtest(nil), "08:30:00 firing", "09:00:00 resolved", "08:30:00 firing")
	e.Running += 30 * Minute
	e.Tick()
	wrote(t, e, "08:30:00 firing")
	def.Hold = 29 * Minute
	wrote(t, e.Backtest(nil))
}

func TestValuesAreWeighedByTime(t *testing.T) {
	e := New(define(TimeSeries, Seconds, Hour, 0, "twa(x)", "integral(x)", "time_in(x > 30) / 1000000"))
	e.Commit([]Row{row("08:20:00", "a", 10), row("08:50:00", "a", 50), row("09:15:00", "a", 20), row("11:00:00", "a", 0)})
	wrote(t, e, "09:00:00 20 48000 600", "10:00:00 27.5 99000 900", "11:00:00 20 72000 0")
}

func TestCountersRestartAndWrap(t *testing.T) {
	e := New(define(TimeSeries, Seconds, Minute, 0, "increase(x)", "rate(x)", "increase(x, 200)"))
	e.Commit([]Row{
		row("08:00:00", "a", 100), row("08:00:30", "a", 130), row("08:01:00", "a", 160),
		row("08:01:20", "a", 10), row("08:01:40", "a", 30), row("08:02:00", "a", 55),
	})
	wrote(t, e, "08:01:00 30 0.5 30", "08:02:00 60 1 100")
}

func TestTheNightShiftIsShortWhenTheClocksGoForward(t *testing.T) {
	def := define(TimeSeries, Zoned, 8*Hour, 0, "count()")
	def.Calendar, def.Zone, def.Origin = true, "Europe/Berlin", new(At("2024-01-01 05:00:00"))
	e := New(def)
	for hour := range int64(24) {
		e.Commit([]Row{{At("2024-03-30 13:00:00") + hour*Hour, "a", nil}})
	}
	wrote(t, e, "21:00:00 8", "04:00:00 7", "12:00:00 8")
}

func TestABacklogLeavesTheLiveWaitAlone(t *testing.T) {
	def := changes(Metric{Expr: Parse("x > 8"), For: 10 * Minute})
	def.Backlog = 2 * Hour
	e := New(def)
	e.Commit([]Row{
		row("08:00:00", "a", 4), row("09:00:00", "a", 9), row("08:10:00", "a", 9), row("08:20:00", "a", 10),
		row("08:40:00", "a", 6), row("09:10:00", "a", 9), row("06:00:00", "a", 20), row("06:30:00", "a", 20),
	})
	wrote(t, e, "08:20:00 firing", "08:40:00 resolved", "09:10:00 firing")
}

func TestTwoRowsPutAClockRight(t *testing.T) {
	e := New(changes(Metric{Expr: Parse("x > 1000")}))
	e.Wall = At("2024-03-04 08:00:00")
	e.Commit([]Row{row("08:00:00", "a", 910), row("11:00:00", "a", 920), row("08:00:01", "a", 1005), row("08:00:02", "a", 1010)})
	wrote(t, e, "08:00:02 firing")
}

func TestAPivotWritesWholeScans(t *testing.T) {
	def := define(Pivot, Seconds, 0, 0)
	def.Keys, def.Value, def.By, def.Tags = nil, "x", "k", []string{"celsius", "bar"}
	e := New(def)
	e.Commit([]Row{
		row("08:00:00", "celsius", 120), row("08:00:00", "flow", 33), row("08:00:00", "bar", 2), row("08:00:10", "celsius", 160),
		row("08:00:10", "bar", 6), row("08:00:20", "celsius", 161), row("08:00:30", "celsius", 162),
	})
	wrote(t, e, "08:00:00 120 2", "08:00:10 160 6", "08:00:20 161 6")
	e.Running += Second
	e.Tick()
	wrote(t, e, "08:00:30 162 6")
}
