package model

import (
	"slices"
	"strings"
	"testing"
)

// The model is held to worked examples, so that agreeing with it means something.

func check(t *testing.T, def *Definition, rows []Row, want ...string) {
	t.Helper()
	outputs, sure := Run(def, rows)
	var got []string
	for _, line := range def.Lines(outputs) {
		fields := strings.Split(line[len("2024-03-04 "):], "|")
		got = append(got, strings.Join(fields[:min(3, len(fields))], " "))
	}
	if !sure || !slices.Equal(got, want) {
		t.Errorf("%s\nsure: %v\ngot  %q\nwant %q", def.SQL(), sure, got, want)
	}
}

func define(kind Kind, timeType Type, window, step int64, metrics ...string) *Definition {
	def := &Definition{
		Kind: kind, Name: "e", Source: "s", Output: "o", Time: "ts", Keys: []string{"k"}, Window: window, Step: step,
		Columns: []Column{{"ts", timeType}, {"k", Text}, {"x", Int}},
	}
	for _, metric := range metrics {
		def.Metrics = append(def.Metrics, Metric{Expr: Parse("%s", metric)})
	}
	return def
}

func row(clock, key string, x int64) Row { return Row{At("2024-03-04 " + clock), key, x} }

func TestThreeKindsOfMetric(t *testing.T) {
	def := define(Anomaly, Milliseconds, 3*Millisecond, 0, "sum(x) > 5", "avg(x) > x", "x < 4")
	check(t, def, []Row{
		row("01:01:01.002", "A", 6), row("01:01:01.003", "B", 5), row("01:01:01.004", "A", 4),
		row("01:01:01.005", "B", 3), row("01:01:01.006", "A", 2), row("01:01:01.007", "B", 1),
	}, "01:01:01.003 A 0", "01:01:01.004 A 1", "01:01:01.005 B 2", "01:01:01.006 A 1",
		"01:01:01.006 A 2", "01:01:01.006 B 0", "01:01:01.007 B 1", "01:01:01.007 B 2")
}

func TestGapClosesOnlyWindowsWithRows(t *testing.T) {
	def := define(Anomaly, Seconds, 30*Second, 10*Second, "count() < 2", "max(x) > 50", "x > 2 * avg(x)")
	check(t, def, []Row{row("08:00:01", "a", 60), row("08:00:12", "a", 20), row("20:00:05", "a", 45), row("20:00:10", "a", 10)},
		"08:00:10 a 0", "08:00:10 a 1", "08:00:20 a 1", "08:00:30 a 1", "08:00:40 a 0", "20:00:05 a 2", "20:00:10 a 0")
}

func TestPartialAndEmptyWindows(t *testing.T) {
	def := define(Anomaly, Seconds, Minute, 0, "count() < 2")
	def.NoPartialWindows, def.FirstEmptyWindow = true, true
	var rows []Row
	for _, clock := range []string{"00:50", "01:10", "01:40", "02:30", "05:45", "06:20", "07:00"} {
		rows = append(rows, row("08:"+clock, "a", 0))
	}
	check(t, def, rows, "08:03:00 a 0", "08:04:00 a 0", "08:07:00 a 0")
}

func TestLatenessRestoresOrder(t *testing.T) {
	def := define(Anomaly, Seconds, Minute, 0, "deltas(x) < 0", "count() == 3")
	def.Lateness = Minute
	check(t, def, []Row{
		row("08:00:10", "a", 100), row("08:00:50", "a", 120), row("08:00:30", "a", 110),
		row("08:01:15", "a", 5), row("08:02:30", "a", 8), row("08:00:40", "a", 115),
	}, "08:01:00 a 1", "08:01:15 a 0")
}

func TestCooldownPutsOffAChange(t *testing.T) {
	def := define(Anomaly, Seconds, 0, 0, "x > 80")
	def.Changes, def.Metrics[0].Cooldown = true, 10*Minute
	check(t, def, []Row{
		row("08:00:00", "a", 85), row("08:05:00", "a", 60), row("08:06:00", "a", 85), row("08:09:59", "a", 85), row("08:10:00", "a", 85),
	}, "08:00:00 a 0", "08:05:00 a 0", "08:10:00 a 0")
}

func TestFillRepeatsThePreviousWindow(t *testing.T) {
	def := define(TimeSeries, Seconds, Minute, 0, "avg(x)")
	def.Fill, def.LabelStart = "previous", true
	check(t, def, []Row{row("08:00:10", "a", 1), row("08:00:40", "a", 2), row("08:03:20", "a", 7), row("08:04:00", "a", 9)},
		"08:00:00 a 1.5", "08:01:00 a 1.5", "08:02:00 a 1.5", "08:03:00 a 7")
}

func TestCrossSectionWritesEachKey(t *testing.T) {
	check(t, define(CrossSection, Seconds, 0, 0, "x - med(x)"),
		[]Row{row("08:00:00", "a", 9), row("08:00:00", "b", 21), row("08:00:01", "c", 30), row("08:00:00", "a", 20)},
		"08:00:01 a -1", "08:00:01 b 0", "08:00:01 c 9")
}

func TestATieInRoundingIsNotDecided(t *testing.T) {
	rows := []Row{row("08:00:00", "a", 1), row("08:00:01", "a", 3), row("08:01:00", "a", 2)}
	if _, sure := Run(define(Anomaly, Seconds, Minute, 0, "x >= avg(x)"), rows); sure {
		t.Error("the model is sure that 2 >= avg(1, 3), however the mean is computed")
	}
}
