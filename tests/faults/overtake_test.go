package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"tocsin/tests/server"
)

const longRows = 1 << 21

// startLongCommit has a transaction with longRows rows of bulk begin to commit.
func startLongCommit(t *testing.T, conn *server.Conn) (answer chan error) {
	conn.Exec("BEGIN")
	must(t, copyIn(conn.Client, "bulk", counted(longRows)))
	return send(t, conn, "COMMIT")
}

// send does not wait for the answer.
func send(t *testing.T, conn *server.Conn, sql string) (answer chan error) {
	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	t.Cleanup(cancel)
	sent, answer := conn.PgConn().Exec(ctx, sql), make(chan error, 1)
	go func() { answer <- sent.Close() }()
	return answer
}

// overtake returns once the bystander has written more rows than could have been
// ahead of a commit, and fails if the commit has ended by then.
func overtake(t *testing.T, b *bystander, answer chan error) {
	t.Helper()
	for range 4 {
		b.goesOn(t)
	}
	if len(answer) > 0 {
		t.Fatalf("the second client waited for the long commit, which gave %v", <-answer)
	}
}

// A row of bulk raises an alert in flood, which raises one in shared.
const longFlow = `CREATE TABLE bulk (n bigint);
	CREATE ANOMALY ENGINE first ON bulk INTO flood TIME n METRICS (n >= 0);
	CREATE ANOMALY ENGINE second ON flood INTO shared TIME n METRICS (n >= 0)`

func TestSmallWritesOvertakeALongCommitButNeverSplitIt(t *testing.T) {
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
	answer := startLongCommit(t, conn)
	overtake(t, b, answer)
	must(t, <-answer)
	stop()
	writers.Wait()
	b.stop()

	conn = s.Crash(t, 0)
	b.check(conn, b.written.Load())
	small := []int{written[0], written[1], written[2] + written[3] + written[4]}
	for i, table := range tables[:3] {
		conn.Expect("SELECT count(*), min(_offset - n) = max(_offset - n) FROM "+table+" WHERE n >= 0", fmt.Sprint(longRows, "|t"))
		conn.Expect("SELECT count(*) = max(_offset) + 1 FROM "+table, "t")
		conn.Expect("SELECT count(*) FROM "+table+" WHERE n < 0", fmt.Sprint(small[i]))
	}
	conn.Expect("SELECT count(*) FROM keyed", fmt.Sprint(written[5]))
}

func TestALongCommitThatWasOvertakenCanStillFailWhole(t *testing.T) {
	for name, interrupt := range map[string]func(*testing.T, *server.Server, *server.Conn){
		"cancelled": func(t *testing.T, _ *server.Server, conn *server.Conn) {
			must(t, conn.PgConn().CancelRequest(t.Context()))
		},
		"killed": func(t *testing.T, s *server.Server, _ *server.Conn) { s.Kill(); must(t, s.Restart()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := server.Start(t, server.Options{})
			b := startBystander(t, s)
			conn := s.Connect(t)
			conn.Exec(longFlow)
			answer := startLongCommit(t, conn)
			overtake(t, b, answer)
			interrupt(t, s, conn)
			if <-answer == nil {
				t.Fatal("the commit was not interrupted")
			}
			b.stop()

			conn = s.Connect(t)
			b.check(conn, b.written.Load())
			conn.Exec("INSERT INTO bulk VALUES (7)")
			for _, table := range []string{"bulk", "flood", "shared"} {
				conn.Expect("SELECT _offset, n FROM "+table, "0|7")
			}
		})
	}
}

func TestSmallWritesOvertakeTheCheckpointOfATruncate(t *testing.T) {
	const keys = 500_000
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	conn := s.Connect(t)
	conn.Exec(`CREATE TABLE wide (k bigint, n bigint DEFAULT 1);
		CREATE ANOMALY ENGINE e ON wide INTO rises TIME n KEY (k) WINDOW 10 METRICS (n > prev(n), n > 9 * avg(n))`)
	must(t, copyIn(conn.Client, "wide (k)", counted(keys)))
	conn.Exec("INSERT INTO wide VALUES (0, 2)")
	answer := send(t, conn, "TRUNCATE wide")
	overtake(t, b, answer)
	must(t, <-answer)
	b.stop()

	conn = s.Crash(t, 0)
	b.check(conn, b.written.Load())
	conn.Exec("INSERT INTO wide VALUES (0, 2), (499999, 2)")
	conn.Expect("SELECT k FROM rises", "0", "499999")
	conn.Expect("SELECT keys, (SELECT count(*) FROM wide) FROM tocsin.engines WHERE name = 'e'", fmt.Sprint(keys, "|2"))
}

// The alerts of its catching up are many, and feed another engine, so it is a long commit too.
func TestNoWriteOvertakesTheStartOfAnEngine(t *testing.T) {
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	conn := s.Connect(t)
	conn.Exec(longFlow + "; DROP ENGINE first")
	const rows = longRows / 4
	must(t, copyIn(conn.Client, "bulk", counted(rows)))
	answer := send(t, conn, "CREATE ANOMALY ENGINE first ON bulk INTO flood TIME n METRICS (n >= 0) WITH (offset = 0)")
	writer, n := s.Connect(t), rows
	for ; len(answer) == 0; n++ {
		writer.Exec(fmt.Sprintf("INSERT INTO bulk VALUES (%d)", n))
	}
	must(t, <-answer)
	b.stop()

	conn = s.Crash(t, 0)
	b.check(conn, b.written.Load())
	conn.Expect("SELECT count(*), bool_and(n = _offset) FROM shared", fmt.Sprint(n, "|t"))
}

func TestAWriteThatWaitsForALongCommitCanBeGivenUp(t *testing.T) {
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	conn, impatient := s.Connect(t), s.Connect(t)
	conn.Exec(longFlow)
	impatient.Exec("SET statement_timeout = '20ms'")
	answer := startLongCommit(t, conn)
	overtake(t, b, answer)
	refusal(t, impatient.Refused("INSERT INTO bulk VALUES (-1)"), "57014")
	overtake(t, b, answer)
	must(t, <-answer)
	conn.Expect("SELECT count(*), min(n) FROM bulk", fmt.Sprint(longRows, "|0"))
}
