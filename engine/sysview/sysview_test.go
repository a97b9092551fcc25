package sysview_test

import (
	"testing"

	"tocsin/engine/sysview"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

func TestTheViewsShowEnginesKeysAndTables(t *testing.T) {
	db := embedded.With(t, "s")
	db.Anomaly("e", "s", "o", "METRICS (v > 5 AS 'hot') WITH (emit = 'changes')")
	db.Insert("s", embedded.Row{1, 10, 6}, embedded.Row{2, 10, 1}, embedded.Row{2, 9, 1})
	db.Expect("tocsin.engines", "name status keys rows_in rows_late", "e|running|2|3|1")
	db.Expect("tocsin.keys", "key newest rows_late", `{"k": 1}|10|0`, `{"k": 2}|10|1`)
	db.Expect("tocsin.active_alerts", "key metric state", `{"k": 1}|hot|firing`)
	db.Expect("tocsin.tables", "name rows", "o|1", "s|3")
	for _, name := range sysview.Names() {
		db.Must(db.Views.Read(t.Context(), name, func(rows *column.Batch) error {
			if len(rows.Columns) != len(sysview.Columns(name)) {
				t.Errorf("the rows of %s have %d columns", name, len(rows.Columns))
			}
			return nil
		}))
	}
}
