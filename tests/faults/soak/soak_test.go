// Package soak keeps a server under a steady load for half an hour, and checks
// that nothing grows. The server runs in this process, so that its goroutines
// and live heap can be counted. TOCSIN_TEST_SOAK sets another length, as "8h".
package soak

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"tocsin/cmd/tocsin/serve"
	"tocsin/engine"
	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

// A gauge is flat if its median in the last third of the run is within a tenth,
// or within slack, of that in the middle third. The first third fills the caches.
type gauge struct {
	name    string
	slack   float64
	read    func() float64
	samples []float64
}

const mebibyte = 1 << 20

func gauges(dir string) []*gauge {
	return []*gauge{
		{name: "live heap, MiB", slack: 4, read: func() float64 {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			return float64(live[0].Value.Uint64()) / mebibyte
		}},
		{name: "resident, MiB", slack: 16, read: func() float64 {
			var size, pages int
			statm, _ := os.ReadFile("/proc/self/statm")
			_, _ = fmt.Sscan(string(statm), &size, &pages)
			return float64(pages*os.Getpagesize()) / mebibyte
		}},
		{name: "disk, MiB", slack: 8, read: func() (size float64) {
			_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
				if info, err := entry.Info(); err == nil {
					size += float64(info.Size()) / mebibyte
				}
				return nil
			})
			return size
		}},
		{name: "goroutines", slack: 3, read: func() float64 { return float64(runtime.NumGoroutine()) }},
		{name: "open files", slack: 8, read: func() float64 {
			files, _ := os.ReadDir("/proc/self/fd")
			return float64(len(files))
		}},
	}
}

func (g *gauge) judge(t *testing.T) {
	var medians [3]float64
	for i := range medians {
		third := slices.Sorted(slices.Values(g.samples[i*len(g.samples)/3 : (i+1)*len(g.samples)/3]))
		medians[i] = third[len(third)/2]
	}
	t.Logf("%-15s by thirds %.1f, at most %.1f", g.name, medians, slices.Max(g.samples))
	if medians[1] == 0 {
		t.Errorf("%s could not be read", g.name)
	} else if medians[2]-medians[1] > max(g.slack, medians[1]/10) {
		t.Errorf("%s grew from %.1f to %.1f", g.name, medians[1], medians[2])
	}
}

func TestNothingGrows(t *testing.T) {
	if !need.Long() || runtime.GOOS != "linux" {
		t.Skip("a long run, for Linux: tests/run --long ./tests/faults/soak")
	}
	length, err := time.ParseDuration(cmp.Or(os.Getenv("TOCSIN_TEST_SOAK"), "30m"))
	if err != nil || length < 6*time.Minute {
		t.Fatalf("TOCSIN_TEST_SOAK must be 6m or more, for retention to set in (%v)", err)
	}
	dir := t.TempDir()
	var log child.Output
	s, err := serve.Start(serve.Config{
		Log:    slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Engine: engine.Options{Dir: dir},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	url := "postgres://tocsin@" + s.Addr() + "?sslmode=disable"
	conn := server.Connect(t, url)
	conn.Exec(fmt.Sprintf(schema, t.TempDir()))

	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var running sync.WaitGroup
	for _, a := range activities(url) {
		running.Go(func() {
			done, err := a.repeat(ctx, url)
			if t.Logf("%s: %d times", a.name, done); err != nil || done == 0 {
				t.Errorf("%s: %v", a.name, err)
				cancel()
			}
		})
	}
	watched := gauges(dir)
	for n := 1; ctx.Err() == nil; n++ {
		time.Sleep(time.Second)
		var line string
		for _, g := range watched {
			g.samples = append(g.samples, g.read())
			line += fmt.Sprintf("%s %.0f; ", g.name, g.samples[n-1])
		}
		if n%60 == 0 {
			t.Log(line)
		}
	}
	if running.Wait(); t.Failed() {
		t.Fatal(log.String())
	}
	for _, g := range watched {
		g.judge(t)
	}
	t.Log(conn.Rows("SELECT name, rows, next_offset, bytes FROM tocsin.tables"))
	conn.Expect("SELECT name FROM tocsin.tables WHERE kind = 'stream' AND first_offset = 0")
	conn.Expect("SELECT name FROM tocsin.engines WHERE status <> 'running' OR rows_out = 0")
	if err := s.Close(); err != nil || log.String() != "" {
		t.Errorf("stopping: %v; the log:\n%s", err, log.String())
	}
}
