// Command bench measures tocsin beside a PostgreSQL that it starts itself, and
// prints a Markdown table. A figure is reported only after the alerts written
// meanwhile have been found equal to those of a plain loop. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"time"

	"tocsin/tests/postgres"
)

// An experiment gives one or more rows of the table.
type experiment struct {
	name string
	run  func(*bench) ([]result, error)
}

var experiments = []experiment{
	{"csv", (*bench).csvCopy},
	{"binary", (*bench).binaryCopy},
	{"cluster", (*bench).clusterCopy},
	{"insert", (*bench).literalInserts},
	{"commit1", func(b *bench) ([]result, error) { return b.singleRows(1, 1) }},
	{"commit16", func(b *bench) ([]result, error) { return b.singleRows(16, 1.5) }},
	{"kafka", (*bench).fromKafka},
	{"mapped", (*bench).mappedSource},
	{"mqtt", (*bench).fromMQTT},
	{"influx", (*bench).lineProtocol},
	{"prometheus", (*bench).remoteWrite},
	{"notify", (*bench).notifications},
	{"webhook", (*bench).webhookDelay},
	{"flood", (*bench).alarmFlood},
	{"severity", (*bench).steadyAlarms},
	{"open", (*bench).openAlarms},
	{"engine", (*bench).engineAlone},
	{"detector", (*bench).detectorAlone},
	{"group", (*bench).groupBy},
	{"readers", (*bench).besideReaders},
	{"flows", (*bench).twoFlows},
	{"cancel", (*bench).cancelledCopy},
	{"disk", (*bench).diskSpace},
	{"text", (*bench).textKeys},
	{"keys", (*bench).manyKeys},
	{"panes", (*bench).manyPanes},
	{"metrics", (*bench).manyMetrics},
	{"lookups", (*bench).lookedUpLimits},
	{"edit", (*bench).limitEdits},
	{"history", (*bench).longHistory},
	{"crosssection", (*bench).crossSection},
}

// bench is one run of the benchmark.
type bench struct {
	ctx context.Context
	// scale multiplies the numbers of rows and keys, and the durations.
	scale    float64
	runs     int
	postgres *postgres.Server
}

func main() {
	var names []string
	for _, e := range experiments {
		names = append(names, e.name)
	}
	only := flag.String("only", ".*", "run the experiments whose whole name matches this `regexp`: "+strings.Join(names, ", "))
	scale := flag.Float64("scale", 1, "multiply rows, keys and durations by this `factor`; the targets are meant for 1")
	runs := flag.Int("runs", 5, "take the median of this `number` of runs (at most 3 of the longest)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := (&bench{ctx: ctx, scale: *scale, runs: *runs}).report(os.Stdout, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// report prints each row as soon as it is measured. An experiment that fails
// does not stop the others.
func (b *bench) report(w io.Writer, only string) (err error) {
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	if !(b.scale > 0) || b.runs < 1 {
		return errors.New("-scale and -runs must be positive")
	}
	if b.postgres, err = postgres.Launch("fsync=on", "synchronous_commit=on", "shared_buffers=2GB", "max_wal_size=8GB"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.postgres.Stop()) }()
	version, err := b.postgres.Version(b.ctx)
	if err != nil {
		return err
	}
	started, loadBefore := time.Now(), loadAverage()
	fmt.Fprint(w, tableHead)
	for _, e := range chosen {
		results, failure := e.run(b)
		if failure != nil {
			if err = errors.Join(err, fmt.Errorf("%s: %w", e.name, failure)); b.ctx.Err() != nil {
				return err
			}
			continue
		}
		for _, r := range results {
			fmt.Fprintln(w, r)
		}
		runtime.GC() // now, and not beside the next measurement
	}
	fmt.Fprintf(w, "\nMedian (least to most). Scale %g, %v, %d cores, %s, PostgreSQL %s, load average %s at the start.\n",
		b.scale, time.Since(started).Round(time.Second), runtime.NumCPU(), runtime.Version(), version, loadBefore)
	return err
}

func choose(only string) (chosen []experiment, err error) {
	pattern, err := regexp.Compile("^(?:" + only + ")$")
	if err != nil {
		return nil, err
	}
	for _, e := range experiments {
		if pattern.MatchString(e.name) {
			chosen = append(chosen, e)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("no experiment is named %q; -help lists them", only)
	}
	return chosen, nil
}

func loadAverage() string {
	text, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	minute, _, _ := strings.Cut(string(text), " ")
	return minute
}

// scaled returns n times the scale, as a positive multiple of unit.
func (b *bench) scaled(n, unit int) int { return max(1, int(float64(n)*b.scale)/unit) * unit }

// fewRuns is the number of runs of the longest experiments.
func (b *bench) fewRuns() int { return min(b.runs, 3) }

// alternate takes samples of two things in turn, changing which goes first.
func alternate[T any](runs int, measured, yardstick func() (T, error)) (ours, theirs []T, err error) {
	var taken [2][]T
	for run := range runs {
		for _, side := range []int{run % 2, 1 - run%2} {
			sample, err := [...]func() (T, error){measured, yardstick}[side]()
			if err != nil {
				return nil, nil, err
			}
			taken[side] = append(taken[side], sample)
		}
	}
	return taken[0], taken[1], nil
}
