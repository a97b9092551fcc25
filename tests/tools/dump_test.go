package tools_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

func TestPgDumpGoesIntoPostgresAndBack(t *testing.T) {
	reference := postgres.Start(t)
	programs, err := postgres.Programs()
	if err != nil {
		t.Fatal(err)
	}
	first, second := server.Start(t, server.Options{}), server.Start(t, server.Options{})
	first.Psql(t, read(t, "tables.sql"))
	server.Connect(t, reference.URL()).Exec("DO $$ BEGIN CREATE ROLE tocsin; EXCEPTION WHEN duplicate_object THEN END $$")

	queries := []string{
		"SELECT * FROM readings ORDER BY ts", "SELECT * FROM latest ORDER BY 1", `SELECT * FROM "Sites" ORDER BY 1`, "SELECT * FROM names ORDER BY 1",
		"SELECT * FROM alerts", "SELECT * FROM warm", "SELECT n FROM a_count",
		"SELECT conname, contype FROM pg_constraint WHERE connamespace = 2200 ORDER BY 1",
		"SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY indexname",
		"SELECT sequencename, last_value FROM pg_sequences ORDER BY 1",
		`SELECT table_name, column_name, data_type, is_nullable, column_default, is_identity FROM information_schema.columns
			WHERE table_schema = 'public' AND table_name <> 'newest' ORDER BY 1, 2`,
		"SELECT description FROM pg_description JOIN pg_class ON oid = objoid WHERE relnamespace = 2200 ORDER BY 1",
	}
	from, original := first.URL(), first.Connect(t)
	for _, to := range []string{reference.URL(), second.URL()} {
		script := run(t, exec.Command(filepath.Join(programs, "pg_dump"), "--dbname", from))
		if restored := server.Psql(t, to, script, "--single-transaction", "--file", "-"); restored.Err != nil {
			t.Fatalf("%s\n%s", restored.Stderr, script)
		}
		c := server.Connect(t, to)
		c.Exec("SET TIME ZONE 'UTC'")
		for _, sql := range queries {
			want := original.Rows(sql)
			if len(want) == 0 {
				t.Errorf("%s has no rows to compare", sql)
			}
			c.Expect(sql, want...)
		}
		from = to
	}
	second.Connect(t).Expect(`INSERT INTO "Sites" (code) VALUES ('b') RETURNING id, number`, "3|120")
}

func TestADumpCanBeRunAnywhereAndAgain(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	broker, err := net.Listen("tcp", "127.0.0.1:0") // it never answers
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	const secret = "hunter2's"
	hook := receiver.URL + "/hunter2"
	variables := []string{"-v", "hook_url=" + hook, "-v", "pager_url=" + hook, "-v", "broker=tcp://" + broker.Addr().String()}
	for _, name := range []string{"broker_username", "broker_password", "tocsin_password", "Ann_Lee_password"} {
		variables = append(variables, "-v", name+"="+secret)
	}
	login := func(s *server.Server, user string) string {
		return fmt.Sprintf("host=127.0.0.1 port=%d sslmode=disable user='%s' password='hunter2\\'s'", s.Port(), user)
	}
	apply := func(s *server.Server, script string) {
		if ran := server.Psql(t, login(s, "tocsin"), script, variables...); ran.Err != nil {
			t.Fatalf("%s\n%s", ran.Stderr, script)
		}
	}
	dump := func(s *server.Server) string {
		cmd, err := server.Command("dump", "--url", login(s, "tocsin"))
		if err != nil {
			t.Fatal(err)
		}
		return run(t, cmd)
	}

	first, second := server.Start(t, server.Options{}), server.Start(t, server.Options{})
	apply(first, read(t, "tables.sql")+read(t, "rules.sql"))
	script := dump(first)
	if strings.Contains(script, "hunter2") || strings.Contains(script, "SCRAM") {
		t.Errorf("a secret is in\n%s", script)
	}
	apply(second, script)
	if again := dump(second); again != script {
		t.Errorf("the first dump is\n%s\nand the second\n%s", script, again)
	}
	c, copied := server.Connect(t, login(first, "tocsin")), server.Connect(t, login(second, "tocsin"))
	for _, sql := range []string{
		"SELECT name, kind, retention FROM tocsin.tables", "SELECT name, source, output FROM tocsin.engines", "SELECT name, definition FROM tocsin.jobs",
		"SELECT name, definition FROM tocsin.routes", "SELECT name, definition FROM tocsin.mutes", "SELECT usename, usesuper FROM pg_user",
	} {
		copied.Expect(sql, c.Rows(sql)...)
	}
	if e := server.Connect(t, login(second, "Ann Lee")).Refused("SHOW DEFINITIONS"); e.Code != "42501" {
		t.Error(e)
	}

	// On the same server, the engines remember, the alarm stays, and the handler's row still waits.
	c.Exec("INSERT INTO readings (ts, device, celsius) VALUES ('2024-01-01 01:01', 1, 45)")
	const state = "SELECT (SELECT count(*) FROM newest), (SELECT count(*) FROM hot_alerts), id, raised_at FROM tocsin.alarms WHERE engine = 'hot'"
	before := c.Value(state)
	apply(first, script)
	c.Expect(state, before)
	c.Exec("INSERT INTO readings (ts, device, celsius) VALUES ('2024-01-01 02:00', 1, 60)")
	c.Expect("SELECT count(*) FROM alerts", "2")
	c.Expect("SELECT high FROM hours", "45")
	c.Await("SELECT celsius FROM copies", "45", "60")
	if again := dump(first); again != script {
		t.Errorf("running the dump changed it to\n%s", again)
	}
}
