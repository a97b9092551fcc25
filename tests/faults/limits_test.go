package faults

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"tocsin/tests/server"
)

// list joins n items, in each of which # stands for its number.
func list(item string, n int, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

func TestFixedLimitsHoldFromBothSides(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE t (n bigint, note text)")
	engine := func(clauses string) string {
		return "CREATE OR REPLACE ANOMALY ENGINE e ON t INTO alerts TIME n " + clauses
	}
	for name, limit := range map[string]struct {
		within, past int
		mention      string
		statement    func(n int) string
	}{
		"a statement's size": {mebibyte - 100, mebibyte, "1 MiB", func(n int) string { return "SELECT length('" + strings.Repeat("x", n) + "')" }},
		"its operators":      {5000, 5001, "5000", func(n int) string { return "SELECT 1 WHERE " + list("true", n-1, " AND ") }},
		"columns":            {1600, 1601, "1600", func(n int) string { return fmt.Sprintf("CREATE TABLE wide%d (%s)", n, list("c# int", n, ", ")) }},
		"metrics":            {1000, 1001, "metrics", func(n int) string { return engine("METRICS (" + list("n = #", n, ", ") + ")") }},
		"a metric's depth": {195, 201, "200", func(n int) string {
			return engine("METRICS (" + strings.Repeat("abs(", n) + "n" + strings.Repeat(")", n) + " < 0)")
		}},
		"a query's depth": {195, 201, "200", func(n int) string { return "SELECT " + strings.Repeat("abs(", n) + "1" + strings.Repeat(")", n) }},
		"size / step":     {100_000, 100_001, "100", func(n int) string { return engine(fmt.Sprintf("WINDOW %d STEP 1 METRICS (sum(n) < 0)", n)) }},
	} {
		t.Run(name, func(t *testing.T) {
			conn := s.Connect(t)
			conn.Exec(limit.statement(limit.within))
			refusal(t, conn.Refused(limit.statement(limit.past)), "54", limit.mention)
			conn.Exec("INSERT INTO t VALUES (1)")
		})
	}
	refusal(t, conn.Refused("ALTER TABLE wide1600 ADD COLUMN more int"), "54")
	// A plain INSERT is bounded only by the size of a message.
	conn.Exec("TRUNCATE t; DROP ENGINE IF EXISTS e")
	conn.Exec("INSERT INTO t VALUES " + list("(-#, NULL)", 200_000, ", "))
	conn.Exec("INSERT INTO t VALUES (0, '" + strings.Repeat("x", 63*mebibyte) + "')")
	conn.Expect("SELECT count(*), max(length(note)) FROM t", fmt.Sprint("200001|", 63*mebibyte))
	refusal(t, answerTo(t, socket(t, s, true), binary.BigEndian.AppendUint32([]byte("Q"), 64*mebibyte+5)), "54", "--max-message")
	refusal(t, answerTo(t, socket(t, s, false), binary.BigEndian.AppendUint32(nil, 11_000)), "08P01", "before login") // as PostgreSQL
}

func TestLimitsFollowTheirFlags(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{Flags: []string{
		"--max-message", "1MB", "--max-transaction", "8MB", "--query-memory", "64MB", "--max-connections", "3",
	}})
	b := startBystander(t, s)
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE t " + noiseColumns)
	must(t, copyIn(conn.Client, "t", noise(0, 3*noiseStep)))
	refusal(t, copyIn(conn.Client, "t", noise(0, 5*noiseStep)), "54", "--max-transaction")
	conn.Exec("BEGIN; INSERT INTO t SELECT * FROM t")
	refusal(t, conn.Refused("INSERT INTO t SELECT * FROM t"), "54", "--max-transaction")
	conn.Exec("COMMIT")
	refusal(t, conn.Refused("SELECT length(string_agg(md5(a.n::text), '')) FROM t a, t b WHERE b.n < 1000"), "53", "--query-memory")
	expectNoise(t, conn, "t", 0, 3*noiseStep)

	third := socket(t, s, true)
	_, err := server.Dial(t.Context(), s.URL())
	refusal(t, err, "53300", "--max-connections")
	refusal(t, answerTo(t, third, binary.BigEndian.AppendUint32([]byte("Q"), mebibyte+5)), "54", "--max-message")
	third.Close()
	b.goesOn(t)
	b.stop()
	b.check(conn, b.written.Load())
	awaitAdmission(t, s)
}

func TestPastEngineMemoryNewKeysAreSkipped(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{Flags: []string{"--engine-memory", "8MB"}})
	conn := s.Connect(t)
	conn.Exec(`CREATE TABLE t (device int, ts int, x int);
		CREATE ANOMALY ENGINE e ON t INTO alerts TIME ts KEY (device) WINDOW 10 METRICS (x > 0, avg(x) > 100)`)
	const rows = 1_000_000
	must(t, copyIn(conn.Client, "t", &lines{count: rows, line: func(b []byte, n int) []byte { return fmt.Appendf(b, "%d,0,0", n) }}))
	if said := warnings(conn); !strings.Contains(said, "skipped") {
		t.Errorf("want a warning, got %q", said)
	}
	// Memory is looked at once for each block of rows.
	conn.Expect("SELECT keys + rows_skipped, keys > 0, memory_bytes < 32 * 1024 * 1024, (SELECT count(*) FROM t) FROM tocsin.engines",
		fmt.Sprint(rows, "|t|t|", rows))
	conn.Exec("INSERT INTO t VALUES (0, 1, 1), (-1, 1, 1)")

	// A replay skips the same rows, whatever the limit is by then.
	const counters = "SELECT keys, rows_skipped, rows_out FROM tocsin.engines"
	before := conn.Value(counters)
	s.Flags = []string{"--engine-memory", "1GB"}
	conn = s.Crash(t, 0)
	conn.Expect(counters, before)
	conn.Exec("INSERT INTO t VALUES (-2, 1, 1)")
	conn.Expect("SELECT device FROM alerts", "0", "-2")
}
