package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"tocsin/tests/server"
)

// A row of bulk raises an alert in flood, which raises one in shared. The other
// engines hold output that is not yet written, or not yet due, between two blocks.
const longFlow = `CREATE TABLE bulk (n bigint, k int DEFAULT 0);
	CREATE ANOMALY ENGINE first ON bulk INTO flood TIME n METRICS (n >= 0);
	CREATE ANOMALY ENGINE second ON flood INTO shared TIME n METRICS (n >= 0);
	CREATE ANOMALY ENGINE rarely ON bulk INTO few TIME n METRICS (n % 1000 = 7);
	CREATE ANOMALY ENGINE often ON bulk INTO many TIME n METRICS (n % 20 = 7);
	CREATE CROSSSECTION ENGINE latest ON bulk INTO sections TIME n KEY (k) METRICS (count(*) AS keys) WITH (trigger = 'batch')`

// send does not wait for the answer.
func send(t *testing.T, conn *server.Conn, sql string) (answer chan error) {
	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	t.Cleanup(cancel)
	sent, answer := conn.PgConn().Exec(ctx, sql), make(chan error, 1)
	go func() { answer <- sent.Close() }()
	return answer
}

func TestNoWriteSplitsALongCommit(t *testing.T) {
	const rows = 1_000_000
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	conn := s.Connect(t)
	conn.Exec(longFlow + `; CREATE TABLE far (n bigint); CREATE TABLE keyed (n bigint PRIMARY KEY);
		CREATE ANOMALY ENGINE upstream ON far INTO near TIME n METRICS (n < 0);
		CREATE ANOMALY ENGINE neighbour ON near INTO shared TIME n METRICS (n < 0)`)
	// All but the last reach a stream that the long commit appends to.
	tables := []string{"bulk", "flood", "shared", "near", "far", "keyed"}
	written := make([]int, len(tables))
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for i, table := range tables {
		c := s.Connect(t)
		writers.Go(func() {
			for ; ctx.Err() == nil; written[i]++ {
				if _, err := c.Try(fmt.Sprintf("INSERT INTO %s (n) VALUES (%d)", table, -1-written[i])); err != nil {
					t.Error(table, err)
					return
				}
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	must(t, copyIn(conn.Client, "bulk (n)", counted(rows)))
	stop()
	writers.Wait()
	b.stop()

	conn = s.Crash(t, 0)
	b.check(conn, b.written.Load())
	for table, small := range map[string]int{"bulk": written[0], "flood": written[1], "shared": written[2] + written[3] + written[4]} {
		conn.Expect("SELECT count(*), min(_offset - n) = max(_offset - n) FROM "+table+" WHERE n >= 0", fmt.Sprint(rows, "|t"))
		conn.Expect("SELECT count(*), max(_offset) + 1 FROM "+table, fmt.Sprint(rows+small, "|", rows+small))
	}
	conn.Expect("SELECT count(*), bool_and(n = 7 + 20 * _offset) FROM many", fmt.Sprint(rows/20, "|t"))
	conn.Expect("SELECT n FROM sections WHERE n >= 0 GROUP BY n", fmt.Sprint(rows-1))
	conn.Expect("SELECT count(*) FROM keyed", fmt.Sprint(written[5]))
}

func TestALongCommitHoldsUpNoOtherFlowAndCanFailWhole(t *testing.T) {
	for name, interrupt := range map[string]func(*testing.T, *server.Server, *server.Conn){
		"cancelled": func(t *testing.T, _ *server.Server, c *server.Conn) { must(t, c.PgConn().CancelRequest(t.Context())) },
		"killed":    func(t *testing.T, s *server.Server, _ *server.Conn) { s.Kill(); must(t, s.Restart()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := server.Start(t, server.Options{})
			b := startBystander(t, s)
			conn, impatient := s.Connect(t), s.Connect(t)
			conn.Exec(longFlow)
			conn.Exec("BEGIN")
			must(t, copyIn(conn.Client, "bulk (n)", counted(8_000_000)))
			answer := send(t, conn, "COMMIT")
			for range 8 { // far more writes than could be ahead of the commit
				b.goesOn(t)
			}
			impatient.Exec("SET statement_timeout = '50ms'")
			refusal(t, impatient.Refused("INSERT INTO bulk VALUES (-1)"), "57014")
			interrupt(t, s, conn)
			if <-answer == nil {
				t.Fatal("the other clients waited for the long commit")
			}
			b.stop()

			conn = s.Connect(t)
			b.check(conn, b.written.Load())
			conn.Exec("INSERT INTO bulk VALUES (7)")
			for _, table := range []string{"bulk", "flood", "shared", "few", "many", "sections"} {
				conn.Expect("SELECT _offset, n FROM "+table, "0|7")
			}
		})
	}
}

func TestTheCheckpointOfATruncateHoldsUpNoOtherFlow(t *testing.T) {
	const keys = 500_000
	s := server.Start(t, server.Options{})
	conn, other := s.Connect(t), s.Connect(t)
	conn.Exec(`CREATE TABLE wide (k bigint, n bigint DEFAULT 1); CREATE TABLE other (n int);
		CREATE ANOMALY ENGINE e ON wide INTO rises TIME n KEY (k) WINDOW 10 METRICS (n > prev(n), n > 9 * avg(n))`)
	must(t, copyIn(conn.Client, "wide (k)", counted(keys)))
	eventually(t, func() error {
		conn.Exec("INSERT INTO wide VALUES (0, 2)")
		var longest time.Duration
		started, answer := time.Now(), send(t, conn, "TRUNCATE wide")
		for len(answer) == 0 {
			sent := time.Now()
			other.Exec("INSERT INTO other VALUES (1)")
			longest = max(longest, time.Since(sent))
		}
		took := time.Since(started)
		if must(t, <-answer); longest > took/3 {
			return fmt.Errorf("a write waited for %v of the TRUNCATE's %v", longest, took)
		}
		return nil
	})

	conn = s.Crash(t, 0)
	conn.Exec("INSERT INTO wide VALUES (0, 2), (499999, 2)")
	conn.Expect("SELECT k FROM rises", "0", "499999")
	conn.Expect("SELECT keys, (SELECT count(*) FROM wide) FROM tocsin.engines", fmt.Sprint(keys, "|2"))
}

// The alerts of its catching up are many, and feed another engine, so it is a long commit too.
func TestNoWriteIsMissedAtTheStartOfAnEngine(t *testing.T) {
	const rows = 500_000
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec(longFlow + "; DROP ENGINE first")
	must(t, copyIn(conn.Client, "bulk (n)", counted(rows)))
	writer, n := s.Connect(t), rows
	answer := send(t, conn, "CREATE ANOMALY ENGINE first ON bulk INTO flood TIME n METRICS (n >= 0) WITH (offset = 0)")
	for ; len(answer) == 0; n++ {
		writer.Exec(fmt.Sprintf("INSERT INTO bulk VALUES (%d)", n))
	}
	must(t, <-answer)
	s.Crash(t, 0).Expect("SELECT count(*), bool_and(n = _offset) FROM shared", fmt.Sprint(n, "|t"))
}

// The device takes its next reading once the last is acknowledged.
func TestALongCommitSilencesNoDeviceThatWaitsForIt(t *testing.T) {
	s := server.Start(t, server.Options{})
	startBystander(t, s)
	conn, device := s.Connect(t), s.Connect(t)
	conn.Exec(longFlow)
	for n := range 8 { // so that the commit outlasts the silence on a fast machine too
		conn.Exec(fmt.Sprintf("CREATE ANOMALY ENGINE more%d ON bulk INTO more%[1]d_alerts TIME n METRICS (n >= 0)", n))
	}
	conn.Exec(`CREATE TABLE beats (ts timestamptz DEFAULT now());
		CREATE ANOMALY ENGINE pulse ON beats INTO alerts TIME ts METRICS (silent('3 seconds'))`)
	conn.Exec("BEGIN")
	must(t, copyIn(conn.Client, "bulk (n)", counted(8_000_000)))
	const beat = "INSERT INTO beats DEFAULT VALUES"
	conn.Exec(beat) // so that the device has to wait
	device.Exec(beat)
	answer := send(t, conn, "COMMIT")
	cancel := time.AfterFunc(5*time.Second, func() { _ = conn.PgConn().CancelRequest(t.Context()) })
	defer cancel.Stop()
	for after := 0; after < 3; after += len(answer) {
		device.Exec(beat)
		time.Sleep(200 * time.Millisecond) // long enough for a tick
	}
	device.Expect("SELECT count(*) FROM alerts", "0")
	device.Expect("SELECT max(gap) > interval '3 seconds' FROM (SELECT ts - lag(ts) OVER (ORDER BY ts) AS gap FROM beats) gaps", "t")
	device.Await("SELECT count(*) FROM alerts", "1") // a real silence is still noticed
}
