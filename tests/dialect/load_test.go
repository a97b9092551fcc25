package dialect_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

// crowd runs work on that many connections of their own, and returns a function that waits for them.
func crowd(t *testing.T, s *server.Server, n int, work func(i int, conn *server.Conn)) (wait func()) {
	var group sync.WaitGroup
	for i := range n {
		conn := s.Connect(t)
		group.Go(func() { work(i, conn) })
	}
	return group.Wait
}

func stateOf(err error) string {
	if err != nil {
		return failure(err).code
	}
	return ""
}

// The test counts and does not time: what matters is who gets ahead of whom.
func TestReadersDoNotStarveOthers(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{Env: []string{"GOMAXPROCS=2"}})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE hist (k int, v float8); CREATE TABLE beats (k int); CREATE TABLE copies (k int)")
	conn.Exec("CREATE HANDLER copier ON beats AS $$ INSERT INTO copies SELECT k + 1 FROM msg $$")
	conn.Exec("INSERT INTO hist SELECT n % 1000, n % 1000 FROM generate_series(1, 1000000) n")
	for range 8 { // more idle cursors than there are turns
		idle := s.Connect(t)
		idle.Exec("BEGIN; DECLARE c CURSOR FOR SELECT k, current_setting('Time' || left('Zone', k + 4)) FROM hist; MOVE 100000 IN c")
	}
	const readers, rounds = 50, 10
	var answered atomic.Int32
	var stop atomic.Bool
	wait := crowd(t, s, readers, func(_ int, reader *server.Conn) {
		for done := false; !done; done = stop.Load() {
			rows, err := reader.Try("SELECT k, avg(v * k) FROM hist GROUP BY 1 ORDER BY 2 LIMIT 1")
			if err != nil || len(rows) != 1 || rows[0] != "0|0" {
				t.Errorf("a reader got %v, %v", rows, err)
				return
			}
			answered.Add(1)
		}
	})
	for i := range rounds {
		conn.Exec(fmt.Sprintf("INSERT INTO beats VALUES (%d)", i))
		conn.Expect("SELECT count(*) FROM pg_class WHERE relname = 'hist'", "1")
	}
	conn.Await("SELECT count(*) FROM copies", fmt.Sprint(rounds))
	// Had they waited in line with the readers, each round would have let all of those pass twice.
	if n := answered.Load(); n > readers*rounds/2 {
		t.Errorf("%d heavy queries were answered before %d inserts, catalog queries and runs of a handler", n, rounds)
	}
	stop.Store(true)
	wait()
}

// peakMemory is the most that the server has held, in MiB.
func peakMemory(t *testing.T, s *server.Server) (mib int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	if err != nil {
		need.Missing(t, "%v", err)
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &mib); err != nil {
		t.Fatal(err)
	}
	return mib >> 10
}

func TestResultsStayWithinQueryMemory(t *testing.T) {
	t.Parallel()
	const limit = 32
	s := server.Start(t, server.Options{Flags: []string{"--query-memory", fmt.Sprint(limit, "MB")}})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE large (s text); INSERT INTO large SELECT repeat('x', 400000)")
	conn.Exec("CREATE TABLE n (name text, pad text); INSERT INTO n SELECT 'TimeZone', repeat('p', 200) FROM generate_series(1, 2000)")
	before := peakMemory(t, s)

	conn.Exec("BEGIN; DECLARE c CURSOR FOR SELECT current_setting(name), length(pad), pad::varchar(1), pad FROM n, generate_series(1, 1000)")
	conn.Exec("MOVE 50000 IN c")
	conn.Expect("FETCH 1 FROM c", "UTC|200|p|"+strings.Repeat("p", 200))
	conn.Exec("COMMIT")

	queries := []string{
		"SELECT repeat('x', 400000) FROM generate_series(1, 2000)",
		"SELECT s FROM large, generate_series(1, 2000)",
		"SELECT (SELECT array_agg(g) FROM generate_series(1, 100000) g) FROM generate_series(1, 2000)",
		"SELECT x FROM (SELECT s, 1 FROM large) x, generate_series(1, 2000)",
		"SELECT length(repeat('x', 60000000 + g)) FROM generate_series(1, 2) g",
		"SELECT length(string_agg(pad, ',')) FROM n, generate_series(1, 2000)",
		"SELECT g % 100000, cardinality(array_agg(pad ORDER BY g)) FROM n, generate_series(1, 2000) g GROUP BY 1",
	}
	crowd(t, s, 2*len(queries), func(i int, conn *server.Conn) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*server.Patience) // the last query spills for long, at a low priority
		defer cancel()
		sql := queries[i%len(queries)]
		if code := stateOf(conn.PgConn().Exec(ctx, sql).Close()); code != "53200" && code != "53400" {
			t.Errorf("%s: got %q, want a lack of memory", sql, code)
		}
	})()
	if grown := peakMemory(t, s) - before; grown > 8*limit {
		t.Errorf("the server grew by %d MiB", grown)
	}
	conn.Expect("SELECT s FROM large, generate_series(1, 50) OFFSET 49", strings.Repeat("x", 400000))
	if n := len(conn.Rows("SELECT s FROM large, generate_series(1, 50)")); n != 50 {
		t.Errorf("afterwards, a result of 20 MB has %d rows", n)
	}
}

func joinOf(relations int) string {
	sql := "SELECT count(*) FROM t t0"
	for i := 1; i < relations; i++ {
		sql += fmt.Sprintf(" JOIN t t%d ON t%[1]d.a = t%d.a", i, i-1)
	}
	return sql
}

func TestPlanningIsBounded(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec("CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 1), (2, 3)")
	conn.Expect(joinOf(40), "2")
	for _, sql := range []string{joinOf(140), joinOf(190), joinOf(90) + " UNION ALL " + joinOf(90)} {
		if refusal := conn.Refused(sql); refusal.Code != "54001" || refusal.Hint == "" {
			t.Errorf("%.50s: %v, want 54001 with a hint", sql, refusal)
		}
	}
	conn.Exec("SET statement_timeout = 30")
	if refusal := conn.Refused(joinOf(100)); refusal.Code != "57014" {
		t.Errorf("got %v, want a cancellation", refusal)
	}
	conn.Exec("RESET statement_timeout")

	// In quadratic time, the first would outlast the test's patience.
	var rows, conditions []string
	for i := range 20000 {
		rows = append(rows, fmt.Sprintf("(%d, %[1]d)", i))
	}
	for i := range 1200 {
		conditions = append(conditions, fmt.Sprintf("a = %d AND b = %[1]d", i))
	}
	conn.Expect("SELECT a FROM t WHERE (a, b) IN ("+strings.Join(rows, ",")+")", "1")
	conn.Expect("SELECT a FROM t WHERE "+strings.Join(conditions, " OR "), "1")
}
