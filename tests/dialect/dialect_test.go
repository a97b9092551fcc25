// Package dialect_test runs the same queries on tocsin and on a real PostgreSQL,
// and wants the same names, types, values and SQLSTATEs from both.
package dialect_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

// pair is a connection to each server.
type pair struct{ ours, theirs *server.Conn }

func startEmptyPair(t *testing.T) pair {
	reference := postgres.Start(t, "jit=off", "max_parallel_workers_per_gather=0", "work_mem=64MB")
	return pair{server.Start(t, server.Options{}).Connect(t), server.Connect(t, reference.URL())}
}

func (p pair) exec(sql string) {
	p.ours.Exec(sql)
	p.theirs.Exec(sql)
}

// startPair returns servers that hold testdata/schema.sql.
func startPair(t *testing.T) pair {
	p := startEmptyPair(t)
	schema, err := os.ReadFile("testdata/schema.sql")
	if err != nil {
		t.Fatal(err)
	}
	for statement := range strings.SplitSeq(string(schema), ";\n") {
		p.exec(statement)
	}
	return p
}

// A line of a .queries file is a query. Before it may come a mark: "~" allows
// floats to differ in their last digits, "?" compares no values, and "!" with a
// SQLSTATE is a refusal of ours. After it, " <- " and values joined by "|" are
// its parameters. Rows are compared in order if it ends in an ORDER BY.
type query struct {
	mark, sql string
	params    [][]byte
	ordered   bool
}

func readQueries(t *testing.T, path string) (queries []query) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var q query
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if strings.Contains("~?!", line[:1]) {
			q.mark, line, _ = strings.Cut(line, " ")
		}
		sql, params, found := strings.Cut(line, " <- ")
		for param := range strings.SplitSeq(params, "|") {
			if found && param == "NULL" {
				q.params = append(q.params, nil)
			} else if found {
				q.params = append(q.params, []byte(param))
			}
		}
		tail := strings.LastIndex(sql, "ORDER BY")
		q.sql, q.ordered = sql, tail >= 0 && strings.Count(sql[tail:], ")") <= strings.Count(sql[tail:], "(")
		queries = append(queries, q)
	}
	return queries
}

// answer is all that a client learns from a query.
type answer struct {
	code, message string
	shape         []string
	rows          [][]string
}

func ask(conn *server.Conn, q query, format int16) answer {
	ctx, cancel := context.WithTimeout(context.Background(), server.Patience)
	defer cancel()
	description, err := conn.PgConn().Prepare(ctx, "", q.sql, nil)
	if err != nil {
		return failure(err)
	}
	a := read(conn.PgConn().ExecPrepared(ctx, "", q.params, nil, []int16{format}), q.ordered)
	if a.code == "" {
		a.shape = append(shapeOf(description.Fields), fmt.Sprint(description.ParamOIDs))
	}
	return a
}

func shapeOf(fields []pgconn.FieldDescription) (shape []string) {
	for _, f := range fields {
		shape = append(shape, fmt.Sprintf("%s:%d(%d)/%d", f.Name, f.DataTypeOID, f.TypeModifier, f.DataTypeSize))
	}
	return shape
}

func read(result *pgconn.ResultReader, ordered bool) answer {
	var a answer
	for result.NextRow() {
		var row []string
		for _, cell := range result.Values() {
			if row = append(row, string(cell)); cell == nil {
				row[len(row)-1] = "<null>"
			}
		}
		a.rows = append(a.rows, row)
	}
	if _, err := result.Close(); err != nil {
		return failure(err)
	}
	if !ordered {
		slices.SortFunc(a.rows, slices.Compare)
	}
	return a
}

func failure(err error) answer {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer{code: refusal.Code, message: refusal.Message + " " + refusal.Detail}
	}
	return answer{code: "lost", message: err.Error()}
}

func near(ours, theirs string) bool {
	x, errX := strconv.ParseFloat(ours, 64)
	y, errY := strconv.ParseFloat(theirs, 64)
	return ours == theirs || errX == nil && errY == nil && math.Abs(x-y) <= 1e-6*max(math.Abs(y), 1e-6)
}

// difference describes the first thing in which the servers' answers differ, or is "".
func (p pair) difference(q query) string {
	for format := range int16(2) {
		ours, theirs := ask(p.ours, q, format), ask(p.theirs, q, format)
		if refusal, refused := strings.CutPrefix(q.mark, "!"); refused && theirs.code == "" {
			theirs = answer{code: refusal}
		}
		if difference := compare(ours, theirs, q.mark); difference != "" {
			return fmt.Sprintf("in format %d, %s", format, difference)
		}
		if q.mark == "~" || q.mark == "?" || ours.code != "" {
			break
		}
	}
	return ""
}

func compare(ours, theirs answer, mark string) string {
	switch {
	case ours.code != theirs.code:
		return fmt.Sprintf("SQLSTATE %q (%.300s), want %q (%s)", ours.code, ours.message, theirs.code, theirs.message)
	case !slices.Equal(ours.shape, theirs.shape):
		return fmt.Sprintf("described as %v, want %v", ours.shape, theirs.shape)
	case len(ours.rows) != len(theirs.rows):
		return fmt.Sprintf("%d rows, want %d", len(ours.rows), len(theirs.rows))
	case mark == "?":
		return ""
	}
	for i, row := range ours.rows {
		for j, cell := range row {
			if want := theirs.rows[i][j]; cell != want && (mark != "~" || !near(cell, want)) {
				return fmt.Sprintf("row %d, column %d: %.150q, want %.150q", i+1, j+1, cell, want)
			}
		}
	}
	return ""
}

func TestQueries(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	paths, _ := filepath.Glob("testdata/*.queries")
	total := 0
	for _, path := range paths {
		for _, q := range readQueries(t, path) {
			if total++; strings.HasPrefix(q.sql, "SET ") {
				p.exec(q.sql)
			} else if difference := p.difference(q); difference != "" {
				t.Errorf("%s: %s\n%s", filepath.Base(path), q.sql, difference)
			}
		}
	}
	if total < 200 {
		t.Errorf("only %d queries were found", total)
	}
}
