package define_test

import (
	"testing"

	"tocsin/engine/catalog"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

func TestFlowsJoinAndPartWithTheirEngines(t *testing.T) {
	db := embedded.With(t, "a", "b")
	db.Insert("a", embedded.Row{1, 1, 1})
	db.Anomaly("first", "a", "shared", "METRICS (v > 0) WITH (offset = 0, emit = 'changes')")
	db.Anomaly("second", "b", "shared", "METRICS (v > 0) WITH (emit = 'changes')")
	db.Insert("b", embedded.Row{2, 2, 1})
	if _, err := db.Define.Drop(t.Context(), catalog.TableObject, []string{"a"}, false, false); !sqlerr.Is(err, sqlerr.DependentObjectsStillExist) {
		t.Error(err)
	}
	_, err := db.Define.Drop(t.Context(), catalog.TableObject, []string{"a"}, false, true)
	db.Must(err)
	db.Insert("b", embedded.Row{2, 3, 0})
	db.Crash()
	db.Expect("shared", "k state", "1|firing", "2|firing", "1|resolved", "2|resolved")
	db.Expect("tocsin.tables", "name", "b", "shared")
}
