package parse

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
)

func only[T Node](t testing.TB, sql string) T {
	t.Helper()
	statements, err := Query(sql)
	if err != nil || len(statements) != 1 {
		t.Fatalf("%.100s: %d statements, %v", sql, len(statements), err)
	}
	node, ok := statements[0].Node.(T)
	if !ok {
		t.Fatalf("%.100s: got a %T", sql, statements[0].Node)
	}
	return node
}

// stored spells a node without its positions.
func stored(node any) string {
	text, _ := json.Marshal(node)
	return string(text)
}

func word(s string) spec.Text   { return spec.Text{Value: s} }
func quoted(s string) spec.Text { return spec.Text{Value: s, Quoted: true} }

var ourStatements = map[string]Node{
	`create or replace anomaly engine "E 1" metrics (cooldown > until AND f(a, ')') for 5 until until < 1 cooldown interval '1h' as 'it''s', x)
		key (Key, "B") time time step '30s' window 180 into public.o like t with (offset = 0, emit = 'changes', fill = -1.5, expected_keys = "K")`: &CreateEngine{
		Replace: true, Definition: &spec.Definition{
			Kind: spec.Anomaly, Name: word("E 1"), Source: word("t"), Like: true, Output: word("o"), Time: word("time"),
			Keys: []spec.Text{word("key"), word("B")}, Window: word("180"), Step: quoted("30s"),
			Metrics: []spec.Metric{
				{Expression: word("cooldown > until AND f(a, ')')"), For: word("5"), Until: word("until < 1"), Cooldown: quoted("1h"), Label: quoted("it's")},
				{Expression: word("x")},
			},
			Options: []spec.Option{{Name: word("offset"), Value: word("0")}, {Name: word("emit"), Value: quoted("changes")},
				{Name: word("fill"), Value: word("-1.5")}, {Name: word("expected_keys"), Value: word("K")}},
		}},
	"CREATE TIMESERIES ENGINE IF NOT EXISTS e ON s INTO o TIME ts METRICS (CAST(x AS int) -- why\n AS Mean)": &CreateEngine{
		IfNotExists: true, Definition: &spec.Definition{Kind: spec.TimeSeries, Name: word("e"), Source: word("s"), Output: word("o"), Time: word("ts"),
			Metrics: []spec.Metric{{Expression: word("CAST(x AS int)"), Label: word("mean")}}}},
	"CREATE CROSSSECTION ENGINE e ON s TIME ts":  &CreateEngine{Definition: &spec.Definition{Kind: spec.CrossSection, Name: word("e"), Source: word("s"), Time: word("ts")}},
	"DROP ANOMALY ENGINE IF EXISTS a, b CASCADE": &Drop{What: Engine, EngineKind: spec.Anomaly, Names: []spec.Text{word("a"), word("b")}, IfExists: true, Cascade: true},
	"DROP SINK k":          &Drop{What: Sink, Names: []spec.Text{word("k")}},
	"ALTER ENGINE e RESET": &ResetEngine{Name: word("e")},
	`ALTER ENGINE e RESET KEY (-7, NULL, E'a\tb', TRUE)`: &ResetEngine{Name: word("e"), Key: []*string{new("-7"), nil, new("a\tb"), new("true")}},
	"SHOW ENGINES":         &ShowEngines{},
	"SHOW CREATE ENGINE e": &ShowCreateEngine{Name: word("e")},
	"CREATE HANDLER h ON s WITH (throttle = '1s') AS $x$ SELECT $$;$$; $x$": &CreateJob{Kind: Handler, Name: word("h"), Stream: word("s"),
		Options: []spec.Option{{Name: word("throttle"), Value: quoted("1s")}}, Body: quoted(" SELECT $$;$$; ")},
	"CREATE SOURCE IF NOT EXISTS a INTO s FROM MQTT": &CreateJob{Kind: Source, IfNotExists: true, Name: word("a"), Stream: word("s"), Connector: word("mqtt")},
	"CREATE SINK k ON s TO WEBHOOK":                  &CreateJob{Kind: Sink, Name: word("k"), Stream: word("s"), Connector: word("webhook")},
	"BACKUP TO 'dir'":                                &Backup{Directory: "dir"},
	"ALTER CLUSTER ADD NODE 4 AT 'host:1'":           &AlterCluster{Add: true, Node: "4", Address: "host:1"},
	"ALTER CLUSTER DROP NODE n4":                     &AlterCluster{Node: "n4"},
}

func TestOurStatements(t *testing.T) {
	for sql, want := range ourStatements {
		got := only[Node](t, sql)
		if reflect.TypeOf(got) != reflect.TypeOf(want) || stored(got) != stored(want) {
			t.Errorf("%s:\n got %s\nwant %s", sql, stored(got), stored(want))
		}
	}
}

func TestStatementsBuiltOnPostgres(t *testing.T) {
	table := only[*Postgres](t, "CREATE KEYED TABLE t (id int PRIMARY KEY)")
	if relation := table.Tree.GetCreateStmt().Relation; !table.Keyed || table.Stream || relation.Location != 19 {
		t.Errorf("got %+v", table)
	}
	s := only[*Subscribe](t, `COPY (SUBSCRIBE "é" FROM 120) TO STDOUT (FORMAT csv)`)
	if s.Stream.Value != "é" || s.From != 120 || s.Copy.IsFrom || s.Copy.Options[0].GetDefElem().Defname != "format" {
		t.Errorf("got %+v", s)
	}
	for _, sql := range []string{"CREATE TABLE engine (a int)", "CREATE OR REPLACE VIEW engine AS SELECT 1", "SHOW timezone", "DROP TABLE sink",
		"INSERT INTO t VALUES (1) RETURNING *", "INSERT INTO t VALUES (1 + 1)", "INSERT INTO t VALUES ('a'::varchar(1))", "INSERT INTO t VALUES (-1::text)"} {
		only[*Postgres](t, sql)
	}
}

func TestSplitting(t *testing.T) {
	want := []string{`SELECT 'é;', ";", E'\';', $a$;$$;$a$`, "INSERT INTO t VALUES (';')", "SHOW ENGINES", "SELECT /* ; /* ; */ ; */ a$$, here"}
	sql := "; -- ;\n" + strings.Join(want, " ;;\n") + " -- ;"
	statements, err := Query(sql)
	if err != nil || len(statements) != len(want) {
		t.Fatalf("%d statements, %v", len(statements), err)
	}
	for i, s := range statements {
		if s.Text != want[i] || s.Offset != strings.Index(sql, want[i]) {
			t.Errorf("statement %d is %q at %d", i, s.Text, s.Offset)
		}
	}
	here := statements[3].Node.(*Postgres).Tree.GetSelectStmt().TargetList[1].GetResTarget().Val.GetColumnRef()
	if int(here.Location) != strings.Index(sql, "here") {
		t.Errorf("a location is %d", here.Location)
	}
}

func TestErrorsPointAtTheFault(t *testing.T) {
	const engine = "CREATE ANOMALY ENGINE e ON s INTO o TIME ts "
	for marked, code := range map[string]sqlerr.Code{
		"SELECT 'é'; SELECT 'é' FROM ▸FROM":                  sqlerr.SyntaxError,
		"SELECT 1 +▸":                                        sqlerr.SyntaxError,
		"CREATE STREAM TABLE t (a int,▸)":                    sqlerr.SyntaxError,
		"CREATE ▸ENGINE e":                                   sqlerr.SyntaxError,
		"CREATE ANOMALY ENGINE ▸1e":                          sqlerr.InvalidObjectDefinition,
		"▸" + engine:                                         sqlerr.SyntaxError,
		engine + "▸TIME ts":                                  sqlerr.SyntaxError,
		engine + "WINDOW ▸5m":                                sqlerr.SyntaxError,
		engine + "METRICS (a, ▸)":                            sqlerr.SyntaxError,
		engine + "METRICS (a > ▸'x)":                         sqlerr.SyntaxError,
		engine + "METRICS (a) WITH (b = 1, ▸b = 2)":          sqlerr.InvalidObjectDefinition,
		"COPY (SUBSCRIBE s FROM ▸-1) TO STDOUT":              sqlerr.SyntaxError,
		"COPY (SUBSCRIBE é) ▸FROM STDIN":                     sqlerr.SyntaxError,
		"SHOW ENGINES ▸now":                                  sqlerr.SyntaxError,
		"DROP ENGINE ▸other.e":                               sqlerr.InvalidSchemaName,
		"INSERT INTO t VALUES (1), (2,▸)":                    sqlerr.SyntaxError,
		"SELECT " + strings.Repeat("(", MaxNesting) + "▸(((": sqlerr.StatementTooComplex,
	} {
		_, err := Query(strings.Replace(marked, "▸", "", 1) + strings.Repeat("(", strings.Count(marked, "((((")*4))
		if !sqlerr.Is(err, code) || sqlerr.From(err).Position != strings.Index(marked, "▸")+1 {
			t.Errorf("%s: got %+v", marked, err)
		}
	}
}

func TestNoChainOverflowsTheStack(t *testing.T) {
	for _, chain := range []string{"+1", "::int", " UNION SELECT 1", " IS NULL", ` COLLATE "C"`, " JOIN t USING (a)", "||'a'", " AT TIME ZONE 'a'"} {
		start := "SELECT 1"
		if strings.Contains(chain, "JOIN") {
			start += " FROM t"
		}
		only[*Postgres](t, start+strings.Repeat(chain, 100))
		for _, n := range []int{MaxOperators + 1, 40000, MaxStatementBytes} {
			if _, err := Query(start + strings.Repeat(chain, n)); err == nil || sqlerr.From(err).Code[:2] != "54" {
				t.Errorf("%d times %q: got %v", n, chain, err)
			}
		}
	}
	// Just under the limit, the tree is either whole or refused.
	if _, err := Query("SELECT 1" + strings.Repeat("+1", MaxOperators-1)); err != nil && !sqlerr.Is(err, sqlerr.StatementTooComplex) {
		t.Error(err)
	}
	only[*Postgres](t, "SELECT 1 IN (0"+strings.Repeat(",1", 20000)+")")
}

func FuzzQuery(f *testing.F) {
	for sql := range ourStatements {
		f.Add(sql)
	}
	f.Add("CREATE KEYED TABLE t (a int); COPY (SUBSCRIBE t FROM 1) TO STDOUT; SELECT E'\\u00e9', $a$;$a$ /* x */")
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := Query(sql)
		if err != nil {
			if e := sqlerr.From(err); e.Code == sqlerr.InternalError || e.Position < 0 || e.Position > len(sql)+1 {
				t.Fatalf("%+v", e)
			}
		}
		for _, s := range statements {
			if !strings.HasPrefix(sql[s.Offset:], s.Text) {
				t.Fatalf("%q is not at %d", s.Text, s.Offset)
			}
			if c, ok := s.Node.(*CreateEngine); ok {
				if again := only[*CreateEngine](t, c.Definition.SQL()); stored(again.Definition) != stored(c.Definition) {
					t.Fatalf("%s reads back differently", c.Definition.SQL())
				}
			}
		}
	})
}
