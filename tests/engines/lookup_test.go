package engines

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"tocsin/tests/server"
)

// Each misuse is refused at the mark, with a hint.
func TestMisusedClausesAreRefusedInPlace(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec(`
		CREATE TABLE vats (vat int, ts timestamp(0), ph float8, line text, n bigint);
		CREATE TABLE limits (vat int PRIMARY KEY, highest float8, patience interval, site text);
		CREATE TABLE sites (site text PRIMARY KEY, highest float8);
		CREATE TABLE lines (line text PRIMARY KEY);
		CREATE TABLE pairs (vat int, site text, PRIMARY KEY (vat, site));
		CREATE TABLE named (vat text PRIMARY KEY);
		CREATE TABLE plain (ts timestamp(0), vat int, type int, metric text)`)
	const on = " ENGINE e ON vats TIME ts KEY (vat) INTO "
	const e, limits = "ANOMALY" + on + "alerts ", "LOOKUP limits USING (vat) "
	for _, c := range [][3]string{
		{"42P17", e + "LOOKUP limits USING (‸site) METRICS (ph > 9)", "USING (vat)"},
		{"42P17", e + "LOOKUP pairs USING (‸vat) METRICS (ph > 9)", "USING (vat, site)"},
		{"42P17", e + "LOOKUP lines USING (‸line) METRICS (ph > 9)", "KEY"},
		{"42P17", e + "LOOKUP named USING (‸vat) METRICS (ph > 9)", "type"},
		{"42P17", e + "LOOKUP ‸plain USING (vat) METRICS (ph > 9)", "PRIMARY KEY"},
		{"42P17", e + limits + "LOOKUP ‸limits USING (vat) METRICS (ph > 9)", "AS"},
		{"42702", e + limits + "LOOKUP sites USING (site) METRICS (ph > ‸highest)", "sites.highest"},
		{"42P01", e + limits + "METRICS (ph > ‸limit.highest)", "limits"},
		{"42703", e + limits + "METRICS (ph > ‸hihgest)", "highest"},
		{"42804", e + limits + "METRICS (ph > 9 FOR ‸site)", "interval"},
		{"42804", e + limits + "METRICS (silent(‸limits.highest))", "interval"},
		{"42804", "ANOMALY ENGINE e ON vats TIME n KEY (vat) INTO alerts " + limits + "METRICS (ph > 9 COOLDOWN ‸patience)", "integer"},
		{"42P17", e + limits + "METRICS (ph > 9 CLEAR AFTER ‸n)", "LOOKUP"},
		{"42P17", e + "METRICS (silent('1s') CLEAR AFTER ‸'1s')", "AS"},
		{"42803", e + "WHERE ph > ‸prev(ph) METRICS (ph > 9)", "metric"},
		{"42803", e + "WINDOW 60 CARRY (‸avg(ph)) METRICS (ph > 9)", "metric"},
		{"42P17", e + "CARRY (line AS ‸state) METRICS (ph > 9)", "AS"},
		{"42804", "ANOMALY" + on + "‸plain CARRY (line) METRICS (ph > 9)", "ADD COLUMN"},
		{"42804", "ANOMALY" + on + "‸plain METRICS (ph > 9) WITH (backlog = '1 hour')", "backlog"},
		{"42P17", "TIMESERIES" + on + "hours WINDOW 60 CARRY (‸line) METRICS (avg(ph))", "last("},
		{"42P17", "CROSSSECTION" + on + "totals METRICS (avg(ph) SEVERITY ‸'major')", "anomaly"},
		{"42P17", e + "METRICS (ph > 9 SEVERITY ‸'dire')", "critical"},
		{"42703", e + "METRICS (ph > 9 SEVERITY 'major' MESSAGE ‸'{vta} is off')", "vat"},
		{"42P17", e + "METRICS (ph > 9 SEVERITY 'major' MESSAGE ‸'{vat is off')", "{{"},
	} {
		before, after, _ := strings.Cut("CREATE "+c[1], "‸")
		if err := conn.Refused(before + after); err.Code != c[0] || int(err.Position) != len(before)+1 || !strings.Contains(err.Hint, c[2]) {
			t.Errorf("%s\ngot %v at %d with the hint %q", c[1], err, err.Position, err.Hint)
		}
	}
	conn.Exec(`CREATE ANOMALY ENGINE e ON vats WHERE ts::timestamp with time zone AT TIME ZONE 'UTC' IS NOT NULL TIME ts INTO alerts METRICS (ph > 9)`)
}

// The engine loads its table with no lock held, so it must notice an edit that comes meanwhile.
func TestNoEditIsLostWhileAnEngineIsCreated(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn, editor := s.Connect(t), s.Connect(t)
	conn.Exec(`CREATE TABLE tanks (tank int, ts timestamp(0), level int); CREATE TABLE limits (tank int PRIMARY KEY, highest int)`)
	conn.Exec(`INSERT INTO limits SELECT g, 0 FROM generate_series(1, 5000) g; INSERT INTO tanks SELECT g, '2024-03-04', 1 FROM generate_series(1, 5000) g`)
	for round := range 6 {
		if round%2 == 0 {
			conn.Exec("DROP ENGINE IF EXISTS e")
		}
		var editing sync.WaitGroup
		editing.Go(func() {
			for i := range 10 {
				editor.Exec(fmt.Sprintf("UPDATE limits SET highest = 7 WHERE tank = %d; DELETE FROM limits WHERE tank = %d", 10*round+i+1, 1000+10*round+i))
			}
		})
		conn.Exec(`CREATE OR REPLACE ANOMALY ENGINE e ON tanks INTO alerts TIME ts KEY (tank) LOOKUP limits USING (tank)
			METRICS (level > highest) WITH (emit = 'changes', offset = 0)`)
		editing.Wait()
		conn.Expect("SELECT count(*) FROM tocsin.active_alerts", fmt.Sprint(5000-20*(round+1)))
	}
}

func TestSnapshotFileCatchesUpWithItsTables(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{}).Connect(t)
	create := fmt.Sprintf(`CREATE ANOMALY ENGINE e ON tanks INTO alerts TIME ts KEY (tank) LOOKUP limits USING (tank) METRICS (level > highest)
		WITH (emit = 'changes', snapshot_dir = '%s', snapshot_interval = 1000)`, t.TempDir())
	conn.Exec(`CREATE TABLE tanks (tank int, ts timestamp(0), level int); CREATE TABLE limits (tank int PRIMARY KEY, highest int)`)
	conn.Exec(create)
	conn.Exec(`INSERT INTO limits VALUES (1, 90), (2, 90); INSERT INTO tanks VALUES (1, '2024-03-04', 80), (2, '2024-03-04', 80)`)
	conn.Exec("DROP ENGINE e")
	conn.Exec("UPDATE limits SET highest = 70 WHERE tank = 1; DELETE FROM limits WHERE tank = 2")
	conn.Exec(create)
	conn.Exec("INSERT INTO tanks VALUES (2, '2024-03-05', 99)")
	conn.Expect("SELECT tank, state FROM alerts", "1|firing")
}

// A trace of a range skips old blocks where it can, and must show just what the whole one does there.
func TestTraceOfARangeIsPartOfTheWholeTrace(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec("CREATE TABLE ovens (oven int, ts timestamp(0), celsius int)")
	// Oven 1 is hot in one stretch of many blocks, and oven 2 sends only once in each.
	for hour := range 12 {
		conn.Exec(fmt.Sprintf(`INSERT INTO ovens SELECT CASE g WHEN 7 THEN 2 ELSE 1 END, timestamp '2024-03-04' + (%d + g) * interval '1 minute',
			CASE WHEN %d BETWEEN 3 AND 8 THEN 90 ELSE g * 7 %% 85 END FROM generate_series(0, 59) g ORDER BY g`, 60*hour, hour))
	}
	for _, rules := range []string{
		"METRICS (celsius > 80 FOR '4 hours', silent('30 minutes'))",
		"WINDOW '14 minutes' STEP '7 minutes' METRICS (avg(celsius) > 50 FOR '3 hours', celsius > avg(celsius) + 30)",
		"METRICS (cumsum(celsius) > 20000, celsius > 80 UNTIL celsius < 1)",
	} {
		for _, oven := range []int{1, 2} {
			trace := fmt.Sprintf(`SELECT string_agg(concat_ws(' ', ts, metric, result, state, evidence), ', ')
				FROM tocsin.trace($$CREATE ANOMALY ENGINE e ON ovens INTO o TIME ts KEY (oven) %s$$, '{"oven": %d}'`, rules, oven)
			for _, hour := range []int{2, 7, 10} {
				from, to := fmt.Sprintf("'2024-03-04 %02d:05'", hour), fmt.Sprintf("'2024-03-04 %02d:50'", hour)
				conn.Expect(fmt.Sprintf("SELECT (%s, %s, %s)) = (%[1]s) WHERE ts >= %[2]s AND ts < %[3]s)", trace, from, to), "t")
			}
		}
	}
}
