package sql_test

import (
	"strings"
	"testing"

	"tocsin/tests/server"
)

func TestCreateIndexSaysThatItMadeNone(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec("CREATE TABLE s (id int); CREATE INDEX ON s (id)")
	if n := c.Notices(); len(n) != 1 || !strings.Contains(n[0].Message, "no index") {
		t.Errorf("notices: %v", n)
	}
	expectRefusal(t, c, "CREATE INDEX ON s (missing)", "42703")
	expectRefusal(t, c, "CREATE INDEX ON missing (id)", "42P01")
}
