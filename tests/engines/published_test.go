package engines

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

func readCases[Case any](t *testing.T, name string) []Case {
	f, err := os.Open(need.Shared(t, "cases", name))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var file struct{ Cases []Case }
	decoder := json.NewDecoder(f)
	decoder.UseNumber()
	if err := decoder.Decode(&file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("no cases in %s: %v", name, err)
	}
	return file.Cases
}

func literal(v any) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	}
	return fmt.Sprint(v)
}

func mapped[From, To any](list []From, f func(From) To) []To {
	result := make([]To, len(list))
	for i, item := range list {
		result[i] = f(item)
	}
	return result
}

func insertSQL(table string, rows [][]any) string {
	return "INSERT INTO " + table + " VALUES " + strings.Join(mapped(rows, func(row []any) string {
		return "(" + strings.Join(mapped(row, literal), ", ") + ")"
	}), ", ")
}

// published reports whether the server's text shows a value of a case.
func published(text string, want any, tolerance float64) bool {
	switch want := want.(type) {
	case nil:
		return text == "NULL"
	case bool:
		return text == strconv.FormatBool(want)[:1]
	case json.Number:
		got, err := strconv.ParseFloat(text, 64)
		number, _ := want.Float64()
		return err == nil && math.Abs(got-number) <= tolerance
	}
	if at, err := time.Parse(time.DateTime, want.(string)); err == nil {
		return text == at.Format("2006-01-02 15:04:05.999999")
	}
	return text == want
}

type engineCase struct {
	Name, Time, Order string
	Columns           [][2]string
	Keys, Metrics     []string
	Window, Step      json.Number
	Options           map[string]any
	Batches           [][][]any
	Expected          [][]any
}

// create returns the statements that make the table input and the engine e,
// which is fed by that table (ON) or directly (LIKE).
func (c engineCase) create(kind, feed string) string {
	columns := mapped(c.Columns, func(column [2]string) string { return column[0] + " " + column[1] })
	sql := fmt.Sprintf("CREATE TABLE input (%s);\nCREATE %s ENGINE e %s input INTO output TIME %s METRICS (%s)",
		strings.Join(columns, ", "), kind, feed, c.Time, strings.Join(c.Metrics, ", "))
	if len(c.Keys) > 0 {
		sql += " KEY (" + strings.Join(c.Keys, ", ") + ")"
	}
	if c.Window != "" {
		sql += fmt.Sprintf(" WINDOW %s STEP %s", c.Window, c.Step)
	}
	if options := slices.Sorted(maps.Keys(c.Options)); len(options) > 0 {
		sql += " WITH (" + strings.Join(mapped(options, func(name string) string { return name + " = " + literal(c.Options[name]) }), ", ") + ")"
	}
	return sql + ";\n"
}

// check compares the output's rows, from column from on, with the published ones.
func (c engineCase) check(t *testing.T, rows []string, from int) {
	t.Helper()
	got, want := mapped(rows, func(row string) []string { return strings.Split(row, "|")[from:] }), slices.Clone(c.Expected)
	if c.Order == "per_key" {
		slices.SortStableFunc(got, func(a, b []string) int { return strings.Compare(a[1], b[1]) })
		slices.SortStableFunc(want, func(a, b []any) int { return strings.Compare(fmt.Sprint(a[1]), fmt.Sprint(b[1])) })
	}
	if !slices.EqualFunc(got, want, func(got []string, want []any) bool {
		return len(got) >= len(want) && slices.EqualFunc(got[:len(want)], want, func(text string, v any) bool { return published(text, v, 1e-6) })
	}) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

const dropAll = "DROP ENGINE IF EXISTS e; DROP TABLE IF EXISTS input; DROP TABLE IF EXISTS output"

// A client creates an engine, writes each batch to a table in one statement, and returns the output.
type client func(t *testing.T, s *server.Server, create, table string, batches [][][]any) []string

func throughPsql(t *testing.T, s *server.Server, create, table string, batches [][][]any) []string {
	for _, batch := range batches {
		create += insertSQL(table, batch) + ";\n"
	}
	printed := s.Psql(t, create+"SELECT * FROM output;", "-At", "-P", "null=NULL").Stdout
	return strings.Split(strings.TrimSuffix(printed, "\n"), "\n")
}

func throughPgx(t *testing.T, s *server.Server, create, table string, batches [][][]any) []string {
	conn := s.Connect(t)
	conn.Exec(create)
	for _, batch := range batches {
		var parameters []any
		tuples := mapped(batch, func(row []any) string {
			return "(" + strings.Join(mapped(row, func(v any) string {
				parameters = append(parameters, typed(v))
				return fmt.Sprint("$", len(parameters))
			}), ", ") + ")"
		})
		if _, err := conn.Conn.Exec(t.Context(), "INSERT INTO "+table+" VALUES "+strings.Join(tuples, ", "), parameters...); err != nil {
			t.Fatal(err)
		}
	}
	return conn.Rows("SELECT * FROM output")
}

// typed returns the Go value that an application would pass, so pgx sends it in binary.
func typed(v any) any {
	if number, ok := v.(json.Number); ok {
		f, _ := number.Float64()
		return f
	}
	if at, err := time.Parse(time.DateTime, fmt.Sprint(v)); err == nil {
		return at
	}
	return v
}

func TestPublishedEngineCases(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	for _, kind := range []string{"anomaly", "timeseries", "crosssection"} {
		for _, c := range readCases[engineCase](t, kind+".json") {
			splits, from := map[string][][][]any{"as published": c.Batches}, 1
			if kind != "crosssection" { // whose batches are its triggers, and whose times are not published
				rows := slices.Concat(c.Batches...)
				splits["at once"], splits["row by row"], from = [][][]any{rows}, slices.Collect(slices.Chunk(rows, 1)), 0
			}
			try := func(how string, through client, feed, table string, batches [][][]any) {
				t.Run(kind+"/"+c.Name+"/"+how, func(t *testing.T) {
					s.Connect(t).Exec(dropAll)
					c.check(t, through(t, s, c.create(kind, feed), table, batches), from)
				})
			}
			for split, batches := range splits {
				try("psql "+split, throughPsql, "ON", "input", batches)
				try("pgx "+split, throughPgx, "ON", "input", batches)
			}
			try("fed directly", throughPgx, "LIKE", "e", c.Batches)
		}
	}
}

type functionCase struct {
	Name, Kind, Expr string
	Columns          map[string][]any
	Types            map[string]string
	Expected         any
	Tolerance        float64
	DolphinDB        bool `json:"needs_dolphindb_nulls"`
}

// A time-series engine shows a function's values: an aggregate's over one window
// of all the rows, any other's as the last of a window of one row.
func TestPublishedFunctionCases(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	for _, c := range readCases[functionCase](t, "functions.json") {
		t.Run(c.Name, func(t *testing.T) {
			names := slices.Sorted(maps.Keys(c.Columns))
			count := len(c.Columns[names[0]])
			metric, window, want := c.Expr, count, []any{c.Expected}
			if c.Kind != "aggregate" {
				metric, window, want = "last("+c.Expr+")", 1, c.Expected.([]any)
			}
			semantics := "sql"
			if c.DolphinDB {
				semantics = "dolphindb"
			}
			var rows [][]any
			for n := range count + 1 { // one more row closes the last window
				rows = append(rows, append([]any{n}, mapped(names, func(name string) any { return c.Columns[name][min(n, count-1)] })...))
			}
			conn := s.Connect(t)
			conn.Exec(dropAll)
			conn.Exec(fmt.Sprintf(`CREATE TABLE input (n int, %s);
				CREATE TIMESERIES ENGINE e ON input INTO output TIME n WINDOW %d METRICS (%s AS result) WITH (semantics = '%s')`,
				strings.Join(mapped(names, func(name string) string { return name + " " + c.Types[name] }), ", "), window, metric, semantics))
			conn.Exec(insertSQL("input", rows))
			got := conn.Rows("SELECT result FROM output")
			if !slices.EqualFunc(got, want, func(text string, v any) bool { return published(text, v, c.Tolerance) }) {
				t.Errorf("%s on %v\ngot  %v\nwant %v", c.Expr, c.Columns, got, want)
			}
		})
	}
}
