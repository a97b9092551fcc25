package sql_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/server"
)

func urlOf(s *server.Server, user, password string) string {
	return fmt.Sprintf("postgres://%s@%s/tocsin?sslmode=disable", url.UserPassword(user, password), s.Addr)
}

func stateOf(err error) string {
	if e := (*pgconn.PgError)(nil); errors.As(err, &e) {
		return e.Code
	}
	return fmt.Sprint(err)
}

func expectRefusal(t *testing.T, c *server.Conn, sql, state string) {
	t.Helper()
	if _, err := c.Try(sql); stateOf(err) != state {
		t.Errorf("%s: got %v, want %s", sql, err, state)
	}
}

func TestRolesHoldOnEveryPath(t *testing.T) {
	s := server.Start(t, server.Options{Env: []string{"TOCSIN_PASSWORD=admin-secret"}})
	s.Connect(t).Exec(`
		CREATE TABLE s (ts timestamp(0), x int);
		CREATE TABLE k (id int PRIMARY KEY);
		CREATE VIEW v AS SELECT x FROM s;
		CREATE ANOMALY ENGINE fed LIKE s INTO alerts TIME ts METRICS (x > 1);
		CREATE USER r PASSWORD 'r' IN ROLE reader;
		CREATE USER w PASSWORD 'w' IN ROLE writer;
		CREATE USER a PASSWORD 'a' IN ROLE admin;
		CREATE USER plain PASSWORD 'plain'`)
	reads := []string{
		"SELECT * FROM v", "COPY s TO STDOUT", "SELECT * FROM tocsin.tables", "SHOW ENGINES", "SHOW CREATE ENGINE fed",
		"LISTEN s; UNLISTEN s", "EXPLAIN SELECT 1", "SET TimeZone = 'UTC'",
		"SELECT * FROM tocsin.backtest('CREATE ANOMALY ENGINE b ON s INTO o TIME ts METRICS (x > 0)')",
	}
	writes := []string{
		"INSERT INTO s VALUES (now(), 1)", "INSERT INTO s SELECT * FROM s", "INSERT INTO fed VALUES (now(), 1)",
		"INSERT INTO k VALUES (1) ON CONFLICT DO NOTHING", "UPDATE k SET id = 2", "DELETE FROM k",
		"COPY (DELETE FROM k RETURNING id) TO STDOUT", "PREPARE p AS DELETE FROM k; EXECUTE p", "EXPLAIN DELETE FROM k",
	}
	definitions := []string{
		"CREATE TABLE n (a int)", "ALTER TABLE n ADD b int", "TRUNCATE n", "CREATE VIEW nv AS SELECT 1", "DROP VIEW nv",
		"CREATE ANOMALY ENGINE e ON s INTO alerts TIME ts METRICS (x > 1)", "ALTER ENGINE e RESET", "DROP ENGINE e",
		"CREATE HANDLER h ON s AS 'DELETE FROM k'", "DROP HANDLER h", "DROP SINK IF EXISTS k", "DROP TABLE n",
		"CREATE USER u IN ROLE admin", "ALTER USER u PASSWORD 'x'", "ALTER USER tocsin PASSWORD 'x'", "DROP USER u",
		"BACKUP TO '" + t.TempDir() + "/copy'",
	}
	for _, user := range []struct {
		name string
		rank int
	}{{"r", 0}, {"plain", 0}, {"w", 1}, {"a", 2}} {
		c := server.Connect(t, urlOf(s, user.name, user.name))
		for rank, statements := range [][]string{reads, writes, definitions} {
			for _, sql := range statements {
				if rank <= user.rank {
					c.Exec(sql)
				} else {
					expectRefusal(t, c, sql, "42501")
				}
			}
		}
		for _, table := range []string{"s", "fed"} {
			_, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader("2024-01-01\t1\n"), "COPY "+table+" FROM STDIN")
			if user.rank == 0 && stateOf(err) != "42501" || user.rank > 0 && err != nil {
				t.Errorf("COPY %s as %s: %v", table, user.name, err)
			}
		}
		for _, sql := range []string{
			"SET ROLE tocsin", "SET SESSION AUTHORIZATION tocsin", "ALTER USER CURRENT_USER SUPERUSER", "GRANT admin TO r",
			"COPY s TO '" + t.TempDir() + "/out'", "WITH d AS (DELETE FROM k RETURNING id) SELECT * FROM d",
		} {
			expectRefusal(t, c, sql, "0A000")
		}
	}
}

func TestPasswords(t *testing.T) {
	s := server.Start(t, server.Options{})
	admin := s.Connect(t)
	admin.Exec("CREATE USER ann PASSWORD 'first-secret'")
	if n := admin.Notices(); len(n) != 1 || !strings.Contains(n[0].Message, "no admin") {
		t.Errorf("no warning that admins are locked out: %v", n)
	}
	expectRefusal(t, admin, "ALTER USER ann PASSWORD NULL", "55000")
	// The verifier is that of "pencil" in RFC 7677.
	admin.Exec(`ALTER USER tocsin PASSWORD 'SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU='`)
	expectRefusal(t, server.Connect(t, urlOf(s, "tocsin", "pencil")), "DROP USER tocsin", "55006")

	ann := server.Connect(t, urlOf(s, "ann", "first-secret"))
	if _, err := ann.Prepare(t.Context(), "change", "ALTER USER ann PASSWORD 'second-secret'"); err != nil {
		t.Fatal(err)
	}
	ann.Exec("EXECUTE change")
	server.Connect(t, urlOf(s, "ann", "second-secret")).Expect("SELECT current_user", "ann")
	for _, user := range []string{"ann", "nobody"} {
		if _, err := server.Dial(t.Context(), urlOf(s, user, "first-secret")); stateOf(err) != "28P01" {
			t.Errorf("%s logged in with a wrong password: %v", user, err)
		}
	}
	seen := s.Log()
	for _, view := range []string{"pg_roles", "pg_user", "pg_prepared_statements", "pg_settings"} {
		seen += strings.Join(ann.Rows("SELECT * FROM "+view), "\n")
	}
	if strings.Contains(seen, "-secret") || strings.Contains(seen, "SCRAM-SHA-256$") {
		t.Errorf("a password can be seen:\n%s", seen)
	}

	admin.Exec("DROP USER ann; CREATE USER ann IN ROLE admin")
	expectRefusal(t, ann, "SELECT 1", "28000")
}
