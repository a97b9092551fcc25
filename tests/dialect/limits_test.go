package dialect_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/server"
)

func TestFilesAreOutOfReach(t *testing.T) {
	t.Parallel()
	conn, dir := server.Start(t, server.Options{}).Connect(t), t.TempDir()
	file := filepath.Join(dir, "x.csv")
	if err := os.WriteFile(file, []byte("a\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for sql, code := range map[string]string{
		`SELECT * FROM read_text('@')`: "42883", `SELECT * FROM read_csv('@')`: "42883", `SELECT * FROM glob('@')`: "42883",
		`SELECT pg_read_file('@')`: "42883", `SELECT getenv('HOME')`: "42883", `SELECT * FROM tocsin_scan(1)`: "42883",
		`SELECT * FROM "@"`: "42P01", `SELECT * FROM '@'`: "42601", `ATTACH '@.db'`: "42601", `INSTALL '@'`: "42601",
		`COPY (SELECT 1) TO '@.out'`: "0A000",
	} {
		if refusal := conn.Refused(strings.ReplaceAll(sql, "@", file)); refusal.Code != code {
			t.Errorf("%s: %v, want %s", sql, refusal, code)
		}
	}
	// Text stays text, as a value and as a name.
	text := "') || (SELECT content FROM read_text('" + file + "')) -- \\' \u00a0 $$ \""
	conn.Expect(`SELECT x AS "a"" FROM read_text('x') --" FROM generate_series(1, 1), unnest(ARRAY[$q$`+text+`$q$]) x`, text)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory now holds %v", entries)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{Flags: []string{"--query-memory", "64MB"}}).Connect(t)
	conn.Exec("CREATE TABLE big (x int)")
	conn.Exec("INSERT INTO big SELECT * FROM generate_series(1, 300000)")
	for sql, code := range map[string]string{
		`SELECT repeat('x', 2000000000)`:                                                                  "54000",
		`SELECT lpad('x', 2000000000 - x) FROM big`:                                                       "54000",
		`SELECT repeat('x', 40000000 + x) FROM big`:                                                       "53200",
		`SELECT repeat('x', 60000000), repeat('y', 60000000), repeat('z', 60000000)`:                      "53200",
		`SELECT ARRAY[s, s, s, s] FROM (SELECT repeat('x', 50000 + x % 2) FROM big) v(s)`:                 "53200",
		`SELECT s` + strings.Repeat(", s", 99) + ` FROM (SELECT repeat('x', 5000 + x % 2) FROM big) v(s)`: "53200",
		`SELECT generate_series(1, 2000000000)`:                                                           "53200",
		`SELECT x` + strings.Repeat("+x", 300) + " FROM big":                                              "54001",
		`WITH RECURSIVE r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(*) FROM r`:       "5",
		`SELECT length(string_agg(a.x::text, ',')) FROM big a, big b`:                                     "53200",
	} {
		if refusal := conn.Refused(sql); !strings.HasPrefix(refusal.Code, code) || refusal.Hint == "" {
			t.Errorf("%.100s: %v, want %s with a hint", sql, refusal, code)
		}
	}

	roomy := server.Start(t, server.Options{Flags: []string{"--query-memory", "1GB"}}).Connect(t)
	for _, sql := range []string{"SELECT repeat('x', 45000000 + g) FROM generate_series(1, 9) g", "SELECT generate_series(1, 2000000000)"} {
		if refusal := roomy.Refused(sql); refusal.Code != "54000" || refusal.Hint == "" {
			t.Errorf("%s: %v, want 54000 with a hint", sql, refusal)
		}
	}

	// A result far larger than memory streams, and a stream keeps its order.
	conn.Exec("BEGIN; DECLARE pairs CURSOR FOR SELECT 7 FROM big a, big b; DECLARE plain CURSOR FOR SELECT x FROM big")
	conn.Expect("FETCH 2 FROM pairs", "7", "7")
	for i, row := range conn.Rows("FETCH ALL FROM plain") {
		if row != fmt.Sprint(i+1) {
			t.Fatalf("row %d is %s", i+1, row)
		}
	}
	conn.Exec("COMMIT")

	marks, values := make([]string, 33000), make([]any, 33000)
	for i := range marks {
		marks[i], values[i] = fmt.Sprint("$", i+1), 2*i
	}
	var found int
	if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM big WHERE x IN ("+strings.Join(marks, ",")+")", values...).Scan(&found); err != nil || found != 32999 {
		t.Errorf("33,000 parameters found %d rows, %v", found, err)
	}

	conn.Exec("SET statement_timeout = 200")
	for _, sql := range []string{"SELECT pg_sleep(1000)", "SELECT regexp_replace(repeat('a', 1000000), 'a*b|a', '', 'g')",
		"SELECT regexp_count(repeat('a', 16000), '(a{0,300})*b|a')", "SELECT repeat('a', 50000000) LIKE '%' || repeat('a_', 400) || 'b'",
		"SELECT sum(a.x + b.x) FROM big a, big b", "SELECT a.x FROM big a, big b WHERE a.x + b.x = a.x / 2"} {
		if refusal := conn.Refused(sql); refusal.Code != "57014" {
			t.Errorf("%s: %v, want a cancellation", sql, refusal)
		}
	}
	conn.Exec("RESET statement_timeout")
	conn.Expect("SELECT count(*) FROM big", "300000")
}
