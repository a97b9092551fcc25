// Package scenarios plays the scripts in testdata against the real program. Each
// is a fault that users of alerting systems meet, with the right answer.
//
// A script starts on an empty server, in UTC, with one connection:
//
//	exec                       statements that succeed
//	query                      a query; its rows, with | between columns
//	error                      a statement; its SQLSTATE
//	warning                    a statement that succeeds; a word of its WARNING
//	sleep for=1.5s
//	restart, crash [down=2s]   a clean stop or a kill, then a start
package scenarios

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"tocsin/tests/server"
)

const (
	// Scripts mostly sleep, so more of them run at once than there are cores.
	atOnce = 5
	// A script that sleeps takes its statements to be all but instant. If they
	// took longer than this in all, a wrong answer proves nothing, and it is
	// played again; its last play counts whatever happens.
	leeway = 700 * time.Millisecond
	plays  = 5
)

func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	var running sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for _, path := range paths {
		running.Go(func() {
			places <- struct{}{}
			defer func() { <-places }()
			t.Run(filepath.Base(path), func(t *testing.T) { check(t, path) })
		})
	}
	running.Wait()
}

func check(t *testing.T, path string) {
	var script []datadriven.TestData
	var want, got []string
	datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
		script, want = append(script, *d), append(want, d.Expected)
		return d.Expected
	})
	timed := slices.ContainsFunc(script, func(d datadriven.TestData) bool { return d.Cmd == "sleep" })
	for range plays {
		p := &player{t: t, server: server.Start(t, server.Options{})}
		got = p.play(script)
		if slices.Equal(got, want) || !timed || p.delay <= leeway {
			break
		}
		t.Logf("the machine held the script up by %v", p.delay)
	}
	datadriven.RunTest(t, path, func(*testing.T, *datadriven.TestData) string {
		answer := got[0]
		got = got[1:]
		return answer
	})
}

type player struct {
	t      *testing.T
	server *server.Server
	conn   *server.Conn
	delay  time.Duration // the server's running time that the script did not ask for
}

func (p *player) play(script []datadriven.TestData) []string {
	defer p.server.Kill()
	p.conn = p.server.Connect(p.t)
	p.conn.Exec("SELECT count(*) FROM tocsin.engines") // the first query is the slowest
	var answers []string
	for _, d := range script {
		start := time.Now()
		lines := p.step(&d)
		if d.Cmd != "restart" && d.Cmd != "crash" {
			p.delay += time.Since(start) - p.duration(&d, "for")
		}
		answers = append(answers, strings.Join(append(lines, ""), "\n"))
	}
	return answers
}

func (p *player) step(d *datadriven.TestData) []string {
	switch d.Cmd {
	case "exec", "query", "warning":
		p.conn.Notices()
		rows, err := p.conn.Try(d.Input)
		if err != nil {
			return []string{err.Error()}
		}
		if d.Cmd == "warning" {
			return p.warned(strings.TrimSpace(d.Expected))
		}
		return rows
	case "error":
		return []string{p.conn.Refused(d.Input).Code}
	case "sleep":
		time.Sleep(p.duration(d, "for"))
	case "restart":
		if err := p.server.Stop(); err != nil {
			d.Fatalf(p.t, "stopping the server: %v", err)
		}
		fallthrough
	case "crash":
		p.conn = p.server.Crash(p.t, p.duration(d, "down"))
	default:
		d.Fatalf(p.t, "unknown directive %q", d.Cmd)
	}
	return nil
}

// warned returns the word if the statement's one WARNING has it, and else what came.
func (p *player) warned(word string) []string {
	var warnings []string
	for _, notice := range p.conn.Notices() {
		if notice.Severity == "WARNING" {
			warnings = append(warnings, notice.Message)
		}
	}
	if len(warnings) == 1 && strings.Contains(warnings[0], word) {
		return []string{word}
	}
	return []string{fmt.Sprintf("warnings: %q", warnings)}
}

func (p *player) duration(d *datadriven.TestData, name string) time.Duration {
	text := "0s"
	d.MaybeScanArgs(p.t, name, &text)
	duration, err := time.ParseDuration(text)
	if err != nil {
		d.Fatalf(p.t, "%v", err)
	}
	return duration
}
