package engines

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/server"
)

func TestRefusedDefinitions(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	s.Connect(t).Exec(`
		CREATE TABLE ovens (oven int, ts timestamp(0), celsius float8, note text, n bigint);
		CREATE TABLE narrow (ts timestamp(0), oven int);
		CREATE TABLE mistyped (ts timestamp(0), oven int, type text, metric int);
		CREATE TABLE stateless (ts timestamp(0), oven int, type int, metric text);
		CREATE ANOMALY ENGINE fine ON ovens INTO stateless TIME ts KEY (oven) METRICS (celsius > 200)`)
	const on = "ON ovens TIME ts KEY (oven) "
	const e = "e " + on + "INTO alerts "
	for name, c := range map[string]struct{ definition, code, hint string }{
		"bad name":                 {`"2 hot" ` + on + "INTO alerts METRICS (celsius > 1)", "42P17", ""},
		"step does not divide":     {e + "WINDOW 60 STEP 7 METRICS (avg(celsius) > 1)", "42P17", ""},
		"window finer than a unit": {e + "WINDOW '1500 milliseconds' METRICS (avg(celsius) > 1)", "42P17", ""},
		"aggregate without window": {e + "METRICS (avg(celsius) > 1)", "42P17", "WINDOW"},
		"output too narrow":        {"e " + on + "INTO narrow METRICS (celsius > 1)", "42804", "CREATE TABLE"},
		"output of other types":    {"e " + on + "INTO mistyped METRICS (celsius > 1)", "42804", "CREATE TABLE"},
		"changes without state":    {"e " + on + "INTO stateless METRICS (celsius > 1) WITH (emit = 'changes')", "42804", "state"},
		"not boolean":              {e + "METRICS (celsius + 1)", "42804", ""},
		"wrong types":              {e + "METRICS (note > celsius)", "42804", ""},
		"unknown column":           {e + "METRICS (celsis > 1)", "42703", "celsius"},
		"unknown function":         {e + "WINDOW 60 METRICS (avrg(celsius) > 1)", "42883", "avg"},
		"aggregate in a sequence":  {e + "WINDOW 60 METRICS (prev(sum(celsius)) > 1)", "42803", "series"},
		"looks ahead":              {e + "METRICS (next(celsius) > 1)", "0A000", ""},
		"moves ahead":              {e + "METRICS (move(celsius, -1) > 1)", "0A000", ""},
		"unknown option":           {e + "METRICS (celsius > 1) WITH (latenes = '1s')", "42P17", "lateness"},
		"repeated label":           {e + "METRICS (celsius > 1 AS 'hot', celsius > 2 AS 'hot')", "42P17", ""},
		"key_ttl within silence":   {e + "METRICS (silent('5 minutes')) WITH (key_ttl = '1 minute')", "42P17", ""},
		"interval on integer time": {"e ON ovens INTO alerts TIME n METRICS (silent('5s'))", "42P17", ""},
		"cycle":                    {"e ON stateless INTO stateless TIME ts KEY (oven) METRICS (type = 0)", "42P17", ""},
	} {
		t.Run(name, func(t *testing.T) {
			conn := s.Connect(t)
			err := conn.Refused("CREATE ANOMALY ENGINE " + c.definition)
			if err.Code != c.code || err.Hint == "" || !strings.Contains(strings.ToLower(err.Hint), strings.ToLower(c.hint)) {
				t.Errorf("%s\ngot %v with the hint %q\nwant %s with a hint about %q", c.definition, err, err.Hint, c.code, c.hint)
			}
			conn.Expect("SELECT name FROM tocsin.engines", "fine")
			conn.Expect("SELECT count(*) FROM tocsin.tables", "4")
		})
	}
}

func TestBadCopyIsNamedAndStoresNothing(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{}).Connect(t)
	conn.Exec(`CREATE TABLE ovens (oven int, ts timestamp(0), celsius float8);
		CREATE ANOMALY ENGINE e ON ovens INTO alerts TIME ts KEY (oven) METRICS (celsius > 200)`)
	// Enough good rows come first to have been staged on disk.
	data := strings.Repeat("1,2024-03-04 08:00:00,210\n", 200_000) + "1,2024-03-04 08:00:01,warm\n"
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(data), "COPY ovens FROM STDIN CSV")
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || refusal.Code != "22P02" {
		t.Fatalf("got %v, want 22P02", err)
	}
	for _, want := range []string{"line 200001", "column celsius", "warm"} {
		if said := refusal.Message + "\n" + refusal.Where; !strings.Contains(said, want) {
			t.Errorf("%q does not name %s", said, want)
		}
	}
	conn.Expect("SELECT (SELECT count(*) FROM ovens), (SELECT count(*) FROM alerts), rows_in FROM tocsin.engines", "0|0|0")
}
