package postgres_test

import (
	"testing"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

func TestSettingsRowsNoticesAndErrors(t *testing.T) {
	pg := postgres.Start(t, "work_mem=7MB")
	c := server.Connect(t, pg.URL())
	c.Expect("SELECT current_setting('work_mem'), current_setting('TimeZone'), NULL, ''", "7MB|UTC|NULL|")
	c.Exec("DO $$BEGIN RAISE WARNING 'late'; END$$")
	if n := c.Notices(); len(n) != 1 || n[0].Message != "late" || len(c.Notices()) != 0 {
		t.Errorf("notices: %v", n)
	}
	if code := c.Refused("SELECT 1/0").Code; code != "22012" {
		t.Errorf("SQLSTATE %s", code)
	}
	if out := server.Psql(t, pg.URL(), "SELECT 6 * 7;", "-At"); out.Stdout != "42\n" || out.Err != nil {
		t.Errorf("psql: %+v", out)
	}
}
