package sql_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"tocsin/tests/server"
)

func TestLoneStatementsAreRetried(t *testing.T) {
	const each = 25
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE k (id int PRIMARY KEY, n int); INSERT INTO k VALUES (1, 0)")
	var clients sync.WaitGroup
	var seen sync.Map
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		for _, sql := range []string{
			"UPDATE k SET n = n + 1 WHERE id = $1 RETURNING n",
			"INSERT INTO k VALUES ($1, 0) ON CONFLICT (id) DO UPDATE SET n = k.n + 1 RETURNING n",
		} {
			conn := s.Connect(t)
			clients.Go(func() {
				for range each {
					var n int
					if err := conn.QueryRow(t.Context(), sql, mode, 1).Scan(&n); err != nil {
						t.Errorf("%s in mode %s: %v", sql, mode, err)
					} else if _, twice := seen.LoadOrStore(n, true); twice {
						t.Errorf("two statements returned %d", n)
					}
				}
			})
		}
	}
	clients.Wait()
	c.Expect("SELECT n FROM k", fmt.Sprint(6*each))
}

func TestSlowStatementOutlastsQuickOnes(t *testing.T) {
	s := server.Start(t, server.Options{})
	slow, quick := s.Connect(t), s.Connect(t)
	slow.Exec("CREATE KEYED TABLE k (id int PRIMARY KEY, n int); INSERT INTO k SELECT generate_series(1, 20000), 0")
	done := make(chan error, 1)
	go func() {
		_, err := slow.Try("UPDATE k SET n = n + 1")
		done <- err
	}()
	for len(done) == 0 {
		quick.Exec("INSERT INTO k VALUES (1, 0)")
	}
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	quick.Expect("SELECT min(n), max(n) FROM k WHERE id > 1", "1|1")
}

func TestStartupOptionsAreWhatResetRestores(t *testing.T) {
	s := server.Start(t, server.Options{})
	url := urlOf(s, "anyone", "")
	c := server.Connect(t, url+`&options=-c%20statement_timeout%3D5min%20--app.note%3Da%5C%20b`)
	c.Exec("SET statement_timeout = 0; SET app.note = 'c'; RESET ALL")
	c.Expect("SHOW statement_timeout; SHOW app.note", "5min", "a b")
	if _, err := server.Dial(t.Context(), url+"&DateStyle=German"); stateOf(err) != "0A000" {
		t.Errorf("a setting that is not honoured gave %v", err)
	}
}

func TestIdleInTransactionTimeout(t *testing.T) {
	w := dial(t, server.Start(t, server.Options{}).URL())
	w.exchange("SET idle_in_transaction_session_timeout = 50")
	w.exchange("BEGIN")
	w.expect(pgAnswer{"ErrorResponse", "ERROR 25P03"})
}

func TestWhatASessionKeepsIsBounded(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	repeat := func(format string, from, to int) string {
		var sql strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&sql, format+";", i)
		}
		return sql.String()
	}
	for format, limit := range map[string]int{
		"DECLARE c%d CURSOR WITH HOLD FOR SELECT 1": 100,
		"SET app.v%d = 1": 999, // TimeZone is set too
	} {
		c.Exec(repeat(format, 0, limit))
		expectRefusal(t, c, repeat(format, limit, limit+2), "54000")
	}
	large := "SELECT '" + strings.Repeat("x", 900_000) + "'"
	var err error
	for i := 0; err == nil && i < 100; i++ {
		_, err = c.Prepare(t.Context(), fmt.Sprint("p", i), large)
	}
	if stateOf(err) != "54000" {
		t.Errorf("90 MB of prepared statements gave %v", err)
	}
	c.Exec("DISCARD ALL")
	c.Exec("PREPARE p AS " + large + "; DECLARE c CURSOR WITH HOLD FOR SELECT 1; SET app.other = 1")
}

func TestBackupOpensAsADataDirectory(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	dir := t.TempDir() + "/copy"
	c.Exec("CREATE TABLE s (id int); INSERT INTO s VALUES (1)")
	c.Exec("BACKUP TO '" + dir + "'")
	c.Exec("INSERT INTO s VALUES (2)")
	server.Start(t, server.Options{Dir: dir}).Connect(t).Expect("SELECT id FROM s", "1")
}

func TestShowCreateEngineRunsAgain(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`SET TimeZone = 'Asia/Tokyo'; CREATE TABLE s (ts timestamptz, x int);
		CREATE ANOMALY ENGINE e ON s INTO o TIME ts WINDOW '1 minute' METRICS (avg(x) > 1 AS 'it''s high'); RESET TimeZone`)
	shown := c.Value("SHOW CREATE ENGINE e")
	if !strings.Contains(shown, "time_zone = 'Asia/Tokyo'") {
		t.Errorf("the zone is not in %s", shown)
	}
	c.Exec("DROP ENGINE e; " + shown)
	c.Expect("SHOW CREATE ENGINE e", shown)
}

func TestErrorsPointAtTheirCause(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec("CREATE TABLE s (id int); CREATE TABLE k (id int PRIMARY KEY)")
	for _, sql := range []string{
		"SELECT 'é'; UPDATE k SET id = oops",
		"INSERT INTO s (oops) SELECT 1",
		"CREATE TABLE n (a oops)",
		"CREATE HANDLER h ON s AS $$ DELETE FROM k; INSERT INTO k SELECT oops FROM msg $$",
	} {
		if e := c.Refused(sql); e.Position == 0 || !strings.HasPrefix(string([]rune(sql)[e.Position-1:]), "oops") {
			t.Errorf("%s: %q at %d", sql, e.Message, e.Position)
		}
	}
}
