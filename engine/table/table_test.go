package table_test

import (
	"testing"

	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

func TestAnAppenderKeepsItsRowsInOrderThroughStagingAndTruncation(t *testing.T) {
	db := embedded.With(t, "s")
	stream := db.Catalog().Tables["s"]
	a := db.Host.Current().Stager.NewAppender(stream)
	add := func(count int64) {
		var rows []embedded.Row
		for n := range count {
			rows = append(rows, embedded.Row{a.Rows() + n})
		}
		db.Must(a.Add(stream, embedded.Batch(rows...)))
	}
	add(3*column.BatchRows + 5)
	a.Truncate(column.BatchRows + 7)
	add(3)
	db.Must(a.Seal())
	var next int64
	db.Must(a.Each(stream, true, func(e storage.Entry, rows *column.Batch) error {
		for _, k := range rows.Columns[0].Ints {
			if k != next || e.Rows != rows.Len() {
				t.Fatalf("row %d is %d, in a block of %d that claims %d", next, k, rows.Len(), e.Rows)
			}
			next++
		}
		return nil
	}))
	if next != column.BatchRows+10 || a.InMemory() {
		t.Errorf("it has %d rows, in memory: %v", next, a.InMemory())
	}
}
