package main

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"testing"

	"tocsin/tests/detection/labeled"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

func start(t *testing.T) database {
	t.Parallel()
	return database{t.Context(), server.Start(t, server.Options{}).Connect(t).Client}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loaded returns a whole set, and a function that runs a rule on it.
func loaded(t *testing.T, read func(string) ([]*labeled.Series, error)) ([]*labeled.Series, func(rule) labeled.Hits) {
	series, err := read(need.Shared(t, "data"))
	must(t, err)
	db := start(t)
	must(t, db.load("s", series))
	return series, func(r rule) labeled.Hits {
		hits, err := db.hits("s", r.score, series)
		must(t, err)
		return hits
	}
}

// The plain rules' figures are published with the data, so they check the scorer.

func TestNAB(t *testing.T) {
	series, run := loaded(t, labeled.NAB)
	if r := run(movingZ).BestByWindows(series); math.Abs(r.Score-42.1) > 0.05 || r.Threshold != 6.5 || r.Windows != 116 {
		t.Errorf("the plain rule gets %+v, want 42.1 at 6.5 with 116 windows", r)
	}
	if r := run(anomalyScore).BestByWindows(series); r.Score < 70 {
		t.Errorf("anomaly_score gets %+v, want 70 or more", r)
	}
}

func TestAIOps(t *testing.T) {
	series, run := loaded(t, labeled.AIOps)
	if r := run(stepZ).BestByWindows(series); math.Abs(r.Score-67.0) > 0.05 || r.Threshold != 4.95 || r.Windows != 377 {
		t.Errorf("the plain rule gets %+v, want 67.0 at 4.95 with 377 windows", r)
	}
	if r := run(spikeScore).BestByWindows(series); r.Score < 70 {
		t.Errorf("spike_score gets %+v, want 70 or more", r)
	}
}

func TestSKAB(t *testing.T) {
	series, run := loaded(t, labeled.SKAB)
	if r := run(worstZ).BestByRows(series); math.Abs(r.F1-0.389) > 0.0005 || math.Abs(r.FalseAlarms-0.096) > 0.0005 || r.Threshold != 1.7 {
		t.Errorf("the plain rule gets %+v, want 0.389 with 9.6%% at 1.7", r)
	}
	if r := run(jointScore).BestByRows(series); r.F1 < 0.8 || r.FalseAlarms > 0.1 {
		t.Errorf("joint_score gets %+v, want 0.80 or more with at most 10%%", r)
	}
}

func TestExpectedBeatsOnePeriodAgo(t *testing.T) {
	nab, err := labeled.NAB(need.Shared(t, "data"))
	must(t, err)
	db := start(t)
	ratio := func(s season, zone string) float64 {
		ours, plain, err := db.forecastErrors(s, nab, zone)
		must(t, err)
		return ours / plain
	}
	for _, s := range seasons {
		inUTC := ratio(s, "UTC")
		if !(inUTC < 1) {
			t.Errorf("%+v: its error is %.2f times as large", s, inUTC)
		}
		// The taxis' times are those of New York, whose clocks went back on 2 November 2014.
		if filepath.Base(s.series) == "nyc_taxi" {
			if local := ratio(s, "America/New_York"); !(local < 1) || math.Abs(local-inUTC) > 0.005 {
				t.Errorf("%+v: the ratio is %.3f across the clock change, and %.3f without one", s, local, inUTC)
			}
		}
	}
}

func TestThePlotsAreUpToDate(t *testing.T) {
	dir := t.TempDir()
	must(t, start(t).drawPlots(dir))
	for _, p := range plots() {
		got, err := os.ReadFile(filepath.Join(dir, p.name+".svg"))
		must(t, err)
		want, err := os.ReadFile(filepath.Join("..", "..", "docs", "plots", p.name+".svg"))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s.svg differs; run go run ./tests/detection -plots docs/plots", p.name)
		}
	}
}
