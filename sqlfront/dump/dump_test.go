package dump

import (
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
)

func TestOnlyRelationsGetASchema(t *testing.T) {
	for given, want := range map[string]string{
		"SELECT a FROM t, pg_class":                                 "SELECT a FROM public.t, pg_class",
		"WITH t AS (SELECT a FROM t) SELECT a FROM t":               "WITH t AS (SELECT a FROM public.t) SELECT a FROM t",
		"SELECT a FROM t, (WITH t AS (SELECT 1) SELECT 2 FROM t) x": "SELECT a FROM public.t, (WITH t AS (SELECT 1) SELECT 2 FROM t) x",
	} {
		v := &catalog.View{Query: given, Uses: []string{"t"}, Columns: column.SchemaOf("a", column.Int4)}
		got, err := ViewQuery(v, func(*pg.SelectStmt) ([]query.Field, error) { return []query.Field{{Name: "a"}}, nil })
		if got != want || err != nil {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestSecretsBecomeVariablesWithNamesOfTheirOwn(t *testing.T) {
	objects := catalog.New()
	for _, name := range []string{"a b", "a-b"} {
		objects.Jobs[name] = &catalog.Job{
			Name: name, Kind: catalog.Sink, Options: map[string]string{"url": "http://u:hunter2@h", "topic": "é***", "password": "hunter2"},
			Shown: `CREATE SINK "` + name + `" ON s TO WEBHOOK WITH (topic = 'é***', url = 'http://h', password = '***')`,
		}
	}
	lines, err := Script(objects, nil)
	want := `CREATE OR REPLACE SINK "a-b" ON s TO WEBHOOK WITH (topic = 'é***', url = :'a_b_url2', password = :'a_b_password2');`
	if err != nil || lines[len(lines)-1] != want || !strings.Contains(lines[0], "a_b_url\n") {
		t.Errorf("got %q, %v", lines, err)
	}
}
