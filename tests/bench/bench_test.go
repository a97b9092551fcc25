package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"tocsin/tests/mosquitto"
	"tocsin/tests/need"
	"tocsin/tests/postgres"
)

// Speeds at this scale mean nothing; but every experiment must run, with the right alerts.
func TestEveryRowIsMeasured(t *testing.T) {
	var out strings.Builder
	err := (&bench{ctx: t.Context(), scale: 0.005, runs: 1}).report(&out, ".*")
	if errors.Is(err, postgres.ErrMissing) || errors.Is(err, errNoVictoriaMetrics) || errors.Is(err, mosquitto.ErrMissing) {
		need.Missing(t, "%v", err)
	}
	table := out.String()
	rows := strings.Count(table, "| met |") + strings.Count(table, "| SHORT |") + strings.Count(table, "| none | - |")
	if err != nil || rows != 38 || strings.Contains(table, "NaN") || strings.Contains(table, "Inf") {
		t.Fatalf("%d rows, want 38; error: %v\n%s", rows, err, table)
	}
}

func TestPlainLoop(t *testing.T) {
	var rows []reading
	for i, temperature := range []float32{41, 41, 41, 31, 1} { // their mean is 31
		rows = append(rows, reading{7, firstSecond + uint32(i), temperature})
	}
	rows = append(rows, reading{7, firstSecond + 30, 51}, reading{7, firstSecond + 31, 51.5})
	want := []alert{{7, firstSecond + 30, 0}, {7, firstSecond + 30, 2}, {7, firstSecond + 31, 1}, {7, firstSecond + 31, 2}}
	loop := newPlainLoop(standard).apply(rows)
	if err := loop.judge(want); err != nil {
		t.Fatal(err)
	}
	for _, wrong := range [][]alert{want[:3], slices.Concat(want, want[3:]), {want[1], want[0], want[2], want[3]}} {
		if !errors.Is(loop.judge(wrong), errWrongAlerts) {
			t.Errorf("%v passed for %v", wrong, want)
		}
	}
}

func TestVerdict(t *testing.T) {
	r := result{measure: "m", unit: "rows/s", against: "other", ours: samples{9e6, 2e6, 3e6}, theirs: samples{1500}}
	for bound, want := range map[target]string{
		{least: 2000}: "≥ 2k | met |", {least: 2010}: "≥ 2.01k | SHORT |", {most: 2000}: "≤ 2k | met |", {most: 1}: "≤ 1 | SHORT |",
	} {
		r.target, want = bound, "| m | 3M rows/s (2M to 9M) | other: 1.5k rows/s | 2k | "+want
		if got := r.String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
