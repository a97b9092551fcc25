package check

import (
	"fmt"
	"testing"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func TestEachCheckIsWorkedOutInItsOwnZone(t *testing.T) {
	queries, err := query.Open(t.TempDir(), 256<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer queries.Close()
	checker := &Checker{Queries: queries, Now: time.Now}
	table := &catalog.Table{Name: "t", Columns: column.SchemaOf("at", column.TimestampTZ), Checks: []catalog.Check{
		{Name: "after", Expression: "at >= '2024-01-01 12:00'", Zone: "Asia/Tokyo"},
		{Name: "before", Expression: "at < '2024-01-01 12:00'", Zone: "UTC"},
	}}
	for hour, want := range map[int]string{2: "after", 3: "", 11: "", 12: "before"} {
		rows := column.NewBatch(table.Columns)
		rows.Columns[0].AppendNull()
		rows.Columns[0].AppendInt(time.Date(2024, 1, 1, hour, 0, 0, 0, time.UTC).UnixMicro())
		if err := checker.Check(t.Context(), table, rows); (err == nil) != (want == "") || err != nil && sqlerr.From(err).Constraint != want {
			t.Errorf("at %d:00 UTC: got %v, want %q", hour, err, want)
		}
	}
}

func TestLiteralTimesGetTheirOffset(t *testing.T) {
	table := &catalog.Table{Columns: column.SchemaOf("at", column.TimestampTZ, "n", column.Int4)}
	for given, want := range map[string]string{
		"abs(n) > 0": "abs(n) > 0 false",
		"at BETWEEN '2024-01-01' AND '2025-01-01 00:00Z'": "at BETWEEN '2023-12-31 15:00:00+00' AND '2025-01-01 00:00:00+00' false",
		"at::date > '2024-01-01'":                         "at::date > '2024-01-01' true",
		"(at + '1 day') < now()":                          "(at + '1 day') < now() true",
	} {
		parsed, err := pg.Parse("SELECT " + given)
		if err != nil {
			t.Fatal(err)
		}
		matters := PinTimes(table, parsed.Stmts[0].Stmt, time.FixedZone("", 9*3600))
		if text, err := pg.Deparse(parsed); fmt.Sprint(text, " ", matters) != "SELECT "+want {
			t.Errorf("got %s %v, %v\nwant %s", text, matters, err, want)
		}
	}
}
