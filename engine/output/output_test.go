package output_test

import (
	"testing"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/kinds"
	"tocsin/engine/output"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

func TestColumnsAreMatchedByPlaceAndThenByName(t *testing.T) {
	def := embedded.With(t).Parse("CREATE ANOMALY ENGINE e ON s INTO o TIME n KEY (k) METRICS (v > 0)")
	engine, _, err := kinds.Build(def, embedded.Columns)
	if err != nil {
		t.Fatal(err)
	}
	source, rows := &catalog.Table{Columns: embedded.Columns}, column.NewBatch(engine.Output())
	rows.AppendValues(int64(5), int64(7), int64(0), "v > 0", "firing", int64(4))
	own := &catalog.Table{Columns: column.SchemaOf("a b c", column.Int8, "d note engine state", column.Text)}
	m, err := output.Map(def, engine.Output(), source, own)
	if err != nil {
		t.Fatal(err)
	}
	converted, err := m.Convert(rows, time.Now())
	if got := embedded.Lines(converted); err != nil || got[0] != "5|7|0|v > 0|NULL|e|firing" || m.Evidence {
		t.Errorf("got %q (%v)", got, err)
	}
	own.Columns[1].Type = column.Of(column.Int2)
	if _, err := output.Map(def, engine.Output(), source, own); !sqlerr.Is(err, sqlerr.DatatypeMismatch) {
		t.Errorf("a column too narrow for the key: %v", err)
	}
}
