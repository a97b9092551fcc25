package check

import (
	"testing"
	"time"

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
