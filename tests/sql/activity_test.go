package sql_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/server"
)

// inBackground runs a statement, and returns what gives its SQLSTATE, or "" if it succeeds.
func inBackground(c *server.Conn, sql string) func() string {
	done := make(chan error, 1)
	go func() {
		_, err := c.Try(sql)
		done <- err
	}()
	return func() string {
		err := <-done
		if e, ok := errors.AsType[*pgconn.PgError](err); ok {
			return e.Code
		} else if err != nil {
			return err.Error()
		}
		return ""
	}
}

func TestSessionsAreSeenAndStoppedWithinRoles(t *testing.T) {
	s := server.Start(t, server.Options{})
	admin := s.Connect(t)
	admin.Exec("CREATE USER ann; CREATE USER bob IN ROLE writer")
	as := func(user string) *server.Conn {
		return server.Connect(t, fmt.Sprintf("postgres://%s@127.0.0.1:%d/tocsin?sslmode=disable", user, s.Port()))
	}
	ann, annAgain, bob := as("ann"), as("ann"), as("bob")
	pid := ann.Value("SELECT pg_backend_pid()")
	seen := "SELECT usename, state IS NOT NULL AND state = 'active', query FROM pg_stat_activity WHERE pid = " + pid

	outcome := inBackground(ann, "SELECT pg_sleep(3600)")
	admin.Await(seen, "ann|t|SELECT pg_sleep(3600)")
	bob.Expect(seen, "ann|f|<insufficient privilege>")
	for _, function := range []string{"pg_cancel_backend", "pg_terminate_backend"} {
		if e := bob.Refused("SELECT " + function + "(" + pid + ")"); e.Code != "42501" {
			t.Error(e)
		}
	}
	annAgain.Expect("SELECT pg_cancel_backend("+pid+")", "t")
	if code := outcome(); code != "57014" {
		t.Errorf("the cancelled statement gave %q", code)
	}

	// Ending a session frees its lock for the one that waits.
	ann.Exec("SELECT pg_advisory_lock(1)")
	outcome = inBackground(bob, "SELECT pg_advisory_lock(1)")
	admin.Await("SELECT usename, pg_blocking_pids(pid) FROM pg_stat_activity WHERE wait_event = 'advisory'", "bob|{"+pid+"}")
	admin.Expect("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = "+pid, "t")
	if code := outcome(); code != "" {
		t.Errorf("the waiter got %q", code)
	}
	admin.Await(seen)

	// A statement with a secret in it shows no text.
	pid = admin.Value("SELECT pg_backend_pid()")
	watcher := s.Connect(t)
	admin.Exec("CREATE USER cat PASSWORD 'secret' IN ROLE admin")
	watcher.Expect("SELECT query LIKE '%secret%' FROM pg_stat_activity WHERE pid = "+pid, "f")
}
