package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tocsin/tests/detection/synthetic"
	"tocsin/tests/server"
)

// Each metric is true wherever its detector has an answer, so the evidence shows every one in full.
var everyDetector = []string{
	"anomaly_score(x) >= 0", "spike_score(x) >= 0", "change_score(x) >= 0", "joint_score(x, y) >= 0",
	"expected(x, '1 day') IS NOT NULL", "expected_high(x, '1 day') > expected_low(x, '1 day', 2)", "time_to(x, 70, '3 hours') IS NOT NULL",
}

func define(name string, metrics []string, options string) string {
	return fmt.Sprintf("CREATE OR REPLACE ANOMALY ENGINE %s ON readings INTO %[1]s_out TIME ts KEY (k) METRICS (%s) WITH (time_zone = 'Europe/Berlin'%s)",
		name, strings.Join(metrics, ", "), options)
}

// readings returns rows of three keys, as VALUES has them. They cross a clock change, and have faults, gaps and NULLs.
func readings() (rows []string) {
	const each = 1200
	for k, kind := range []synthetic.Kind{synthetic.Daily, synthetic.Gaussian, synthetic.Awkward[6]} {
		x, y := kind.Generate(k, each).Shifted(900, 1000, 8), synthetic.Gaussian.Generate(9+k, each)
		for i := range each {
			value := fmt.Sprint(x.Values[i])
			if i%97 == 96 {
				value = "NULL"
			}
			at := time.UnixMicro(x.Times[i]).UTC().AddDate(0, 0, 87)
			rows = append(rows, fmt.Sprintf("(%d, '%s', %s, %v)", k, at.Format(time.RFC3339), value, 2*x.Values[i]+y.Values[i]))
		}
	}
	mixed := make([]string, len(rows))
	for i, row := range rows {
		mixed[i%each*3+i/each] = row
	}
	return mixed
}

func TestScoresAreTheSameToTheBit(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE readings (k int, ts timestamptz, x float8, y float8)"
	insert := func(rows []string) string { return "INSERT INTO readings VALUES " + strings.Join(rows, ", ") }
	alerts := func(c *server.Conn, from string) []string {
		return c.Rows("SELECT k, ts, metric, evidence FROM " + from + " ORDER BY k, ts, metric")
	}
	rows := readings()
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec(table)
	c.Exec(define("calm", everyDetector, ""))
	c.Exec(insert(rows))
	want := alerts(c, "calm_out")
	c.Expect("SELECT count(*) FROM (SELECT metric FROM calm_out GROUP BY metric HAVING count(*) > 200) AS busy", fmt.Sprint(len(everyDetector)))
	same := func(how string, got, want []string) {
		t.Helper()
		if diff := server.Diff(got, want); diff != "" {
			t.Errorf("%s: %s", how, diff)
		}
	}
	same("a backtest", alerts(c, "tocsin.backtest('calm')"), want)
	c.Exec(define("taught", everyDetector, ", offset = 0"))
	c.Await("SELECT count(*) FROM taught_out", fmt.Sprint(len(want)))
	same("an engine that starts at offset 0", alerts(c, "taught_out"), want)

	s = server.Start(t, server.Options{})
	c = s.Connect(t)
	c.Exec(table)
	c.Exec(define("shaken", everyDetector, ""))
	// late gets its detectors by a replacement, which fills them from the stored rows.
	c.Exec(define("late", []string{"x > 1e9"}, ""))
	random := rand.New(rand.NewPCG(1, 1))
	for step, rest := 0, rows; len(rest) > 0; step++ {
		batch := rest[:min(1+random.IntN(1+random.IntN(300)), len(rest))]
		rest = rest[len(batch):]
		switch step % 20 {
		case 3, 13:
			c.Exec("BEGIN; " + insert(batch) + "; ROLLBACK")
		case 7:
			c = s.Crash(t, 0)
		case 11:
			c.Exec(define("shaken", append([]string{fmt.Sprint("x > 1e9 + ", step)}, everyDetector...), ""))
		case 17:
			must(t, s.Stop())
			must(t, s.Restart())
			c = s.Connect(t)
		case 19:
			c.Exec(define("late", everyDetector, ""))
		}
		c.Exec(insert(batch))
	}
	same("batches, rollbacks, crashes, restarts and replacements", alerts(c, "shaken_out"), want)
	c.Expect("SELECT count(*) > 5000 FROM late_out", "t")
	same("detectors that a replacement added", alerts(c, "late_out"),
		alerts(c, "shaken_out WHERE _offset >= (SELECT count(*) FROM shaken_out) - (SELECT count(*) FROM late_out)"))

	c.Exec("ALTER ENGINE shaken RESET KEY (1)")
	c.Exec("INSERT INTO readings VALUES (0, '2025-01-01', 50, 100), (1, '2025-01-01', 50, 100)")
	c.Expect("SELECT DISTINCT k FROM shaken_out WHERE ts = '2025-01-01'", "0")
}
