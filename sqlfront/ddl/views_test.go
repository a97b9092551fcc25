package ddl

import (
	"testing"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
)

func TestAViewKeepsItsColumnsWhenItsStarGrows(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT count(*) FROM t": "SELECT count(*) FROM t",
		"SELECT * FROM t":        `SELECT "A" FROM (SELECT * FROM t) AS v ("A")`,
	} {
		if got := ViewQuery(&catalog.View{Query: query, Columns: column.Schema{{Name: "A"}}}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
