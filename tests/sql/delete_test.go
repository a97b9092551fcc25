package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"tocsin/tests/server"
)

func TestDeletedRowsVanishForAllButTheEnginesThatSawThem(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	const rule = "ON s INTO %s TIME ts KEY (dev) METRICS (v > prev(v) + 10)"
	c.Exec("CREATE TABLE s (ts int, dev int, v float8); CREATE TABLE copies (at bigint)")
	c.Exec("CREATE ANOMALY ENGINE old " + fmt.Sprintf(rule, "alerts"))
	c.Exec("INSERT INTO s VALUES (1, 1, 0), (1, 2, 0), (2, 1, 100), (2, 2, 1), (3, 1, 50), (3, 2, 2)")
	c.Exec("DELETE FROM s WHERE dev = 1 AND v > 10")
	c = s.Crash(t, 0)

	c.Expect("SELECT ts FROM alerts", "2")
	c.Expect("SELECT count(*) FROM tocsin.backtest('old')", "0")
	c.Exec("CREATE HANDLER h ON s WITH (offset = 0) AS $$ INSERT INTO copies SELECT _offset FROM msg $$")
	c.Await("SELECT at FROM copies", "0", "1", "3", "5")
	c.Exec("CREATE ANOMALY ENGINE fresh " + fmt.Sprintf(rule, "fresh_alerts") + " WITH (offset = 0)")
	c = s.Crash(t, 0)

	// For the old engine the last value is still 50, and for the new one it is 0.
	c.Exec("INSERT INTO s VALUES (4, 1, 55)")
	c.Expect("SELECT ts FROM alerts", "2")
	c.Expect("SELECT ts FROM fresh_alerts", "4")
}

func TestAHandlerWritesInTheOrderOfItsRows(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`CREATE TABLE s (dev int, v int); CREATE TABLE sites (dev int PRIMARY KEY, site text);
		INSERT INTO sites SELECT n, 'site ' || n FROM generate_series(1, 100) n`)
	cases := []struct{ query, want string }{
		{"SELECT v FROM msg JOIN sites USING (dev)", "1 2 50 7"},
		{"SELECT v FROM sites, msg m WHERE m.dev = sites.dev", "1 2 50 7"},
		{"SELECT v FROM (SELECT * FROM msg WHERE v > 1) m JOIN sites USING (dev)", "2 50 7"},
		{"WITH m AS (SELECT v FROM msg JOIN sites USING (dev)) SELECT * FROM m", "1 2 50 7"},
		{"SELECT v FROM msg JOIN sites USING (dev) WHERE v < 10 UNION ALL SELECT v FROM msg WHERE v >= 10", "1 2 50 7"},
		{"SELECT v FROM msg JOIN sites USING (dev) ORDER BY v DESC", "50 7 2 1"},
		{"SELECT sum(v) FROM msg JOIN sites USING (dev)", "60"},
	}
	for i, k := range cases {
		c.Exec(fmt.Sprintf("CREATE TABLE out%[1]d (v int); CREATE HANDLER h%[1]d ON s AS $$ INSERT INTO out%[1]d %s $$", i, k.query))
	}
	c.Exec("INSERT INTO s VALUES (9, 1), (9, 2), (9, 50), (3, 7)")
	for i, k := range cases {
		c.Await(fmt.Sprintf("SELECT v FROM out%d ORDER BY _offset", i), strings.Fields(k.want)...)
	}
}

func TestAReplacedHandlerGoesOnWhereItWas(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec("CREATE TABLE s (v int); CREATE TABLE copies (v int)")
	c.Exec("CREATE OR REPLACE HANDLER h ON s WITH (batch_size = 2) AS $$ INSERT INTO copies SELECT v FROM msg $$")
	c.Exec("INSERT INTO s VALUES (1), (2)")
	c.Await("SELECT v FROM copies", "1", "2")
	c.Exec("INSERT INTO s VALUES (3)")
	c.Exec("CREATE OR REPLACE HANDLER h ON s AS $$ INSERT INTO copies SELECT -v FROM msg $$")
	c.Await("SELECT v FROM copies", "1", "2", "-3")
}
