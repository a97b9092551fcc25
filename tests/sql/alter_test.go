package sql_test

import (
	"slices"
	"strings"
	"testing"

	"tocsin/tests/server"
)

func TestAChangeThatWouldBreakSomethingNamesIt(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`CREATE TABLE s (ts timestamp, dev int, v float8, seen int, copied int, spare int);
		CREATE TABLE copies (n int, other int);
		CREATE ANOMALY ENGINE hot ON s INTO alerts TIME ts KEY (dev) METRICS (v > prev(v) + 10);
		CREATE VIEW shown AS SELECT s.seen FROM s;
		CREATE HANDLER copier ON s AS $$ INSERT INTO copies SELECT copied FROM msg $$`)
	for sql, name := range map[string]string{
		"ALTER TABLE s DROP v":                     "engine hot",
		"ALTER TABLE s RENAME dev TO device":       "engine hot",
		"ALTER TABLE s RENAME seen TO x":           `view "shown"`,
		"ALTER TABLE s DROP copied":                "handler copier",
		"ALTER TABLE s RENAME TO x":                "engine hot, view shown, handler copier",
		"ALTER TABLE s ADD PRIMARY KEY (dev)":      "engine hot",
		"ALTER TABLE copies DROP n":                "handler copier",
		"ALTER TABLE alerts DROP metric":           "engine hot",
		"ALTER TABLE alerts ADD CHECK (dev > 0)":   `engine "hot"`,
		"ALTER TABLE alerts ADD COLUMN id serial":  `engine "hot"`,
		"ALTER TABLE s DROP spare, DROP COLUMN ts": "engine hot",
	} {
		if e := c.Refused(sql); !strings.Contains(e.Message, name) {
			t.Errorf("%s: %s", sql, e.Message)
		}
	}

	// What nothing uses can go, and the rest goes on with its state.
	c.Exec("INSERT INTO s VALUES ('2024-01-01 00:00:00', 1, 1, 2, 3, 4)")
	c.Exec("ALTER TABLE s RENAME spare TO gone; ALTER TABLE s DROP gone; ALTER TABLE s ADD late int")
	c.Exec("INSERT INTO s VALUES ('2024-01-01 00:00:01', 1, 20, 5, 6, 7)")
	c.Expect("SELECT count(*) FROM alerts", "1")
	c.Await("SELECT n FROM copies ORDER BY n", "3", "6")
	c.Expect("SELECT seen, late FROM s WHERE v = 20", "5|7")
}

func TestANewConstraintHoldsForTransactionsThatAreUnderWay(t *testing.T) {
	s := server.Start(t, server.Options{})
	c, other := s.Connect(t), s.Connect(t)
	c.Exec("CREATE TABLE s (n int); CREATE TABLE k (id int PRIMARY KEY, n int); CREATE TABLE u (id int PRIMARY KEY, n int UNIQUE)")
	for _, race := range [][3]string{
		{"INSERT INTO s VALUES (0)", "ALTER TABLE s ADD CHECK (n > 0)", "40001"},
		{"INSERT INTO s VALUES (NULL)", "ALTER TABLE s ALTER n SET NOT NULL", "40001"},
		{"INSERT INTO k VALUES (1, 1), (2, 1)", "ALTER TABLE k ADD UNIQUE (n)", "40001"},
		{"INSERT INTO s VALUES (1), (1)", "ALTER TABLE s ADD PRIMARY KEY (n)", "40001"},
		{"INSERT INTO u VALUES (1, 1)", "INSERT INTO u VALUES (2, 1)", "23505"},
	} {
		c.Exec("BEGIN; " + race[0])
		other.Exec(race[1])
		if e := c.Refused("COMMIT"); e.Code != race[2] {
			t.Errorf("%v: %v", race, e)
		}
	}

	// The constraint outlasts the rollback, and so do the rows that made it true.
	c.Exec("INSERT INTO k VALUES (1, NULL)")
	c.Notices()
	c.Exec("BEGIN; UPDATE k SET n = 1; ALTER TABLE k ALTER n SET NOT NULL; INSERT INTO k VALUES (2, 2); ROLLBACK")
	if notices := c.Notices(); len(notices) == 0 || !strings.Contains(notices[0].Message, "committed") {
		t.Errorf("notices: %v", notices)
	}
	c.Expect("SELECT * FROM k", "1|1")
}

func TestASequenceNeverRepeatsItself(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE k (id serial PRIMARY KEY, n int CHECK (n > 0))")
	c.Copy("COPY k (n) FROM STDIN", strings.NewReader("1\n2\n"))
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	s.Connect(t).Expect("INSERT INTO k (n) VALUES (3) RETURNING id", "3")
	c = s.Crash(t, 0)
	c.Expect("INSERT INTO k (n) VALUES (4) RETURNING id > 3", "t")
	if e := c.Refused("INSERT INTO k (n) VALUES (0)"); e.ConstraintName != "k_n_check" {
		t.Error(e)
	}
}

func TestWhatDriversSee(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE t (a int); CREATE TABLE IF NOT EXISTS t (); ALTER TABLE t ADD IF NOT EXISTS a int; DROP TABLE IF EXISTS u")
	var codes []string
	for _, n := range c.Notices() {
		codes = append(codes, n.Code)
	}
	if !slices.Equal(codes, []string{"42P07", "42701", "00000"}) {
		t.Errorf("the notices have the codes %v", codes)
	}
	if listed := s.Psql(t, "\\df\n\\df sqrt").Stdout; !strings.Contains(listed, "backtest") || !strings.Contains(listed, "double precision") {
		t.Errorf("psql lists\n%s", listed)
	}
}
