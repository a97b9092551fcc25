package syntax_test

import (
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/syntax"
)

func TestColumnName(t *testing.T) {
	for sql, want := range map[string]string{"t.a::text": "a", "1::int": "int4", "max(a)": "max", "a + 1": "?column?", "CASE WHEN a THEN b END": "case"} {
		tree, err := pg.Parse("SELECT " + sql)
		if err != nil {
			t.Fatal(err)
		}
		if got := (syntax.Subqueries{}).ColumnName(tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val); got != want {
			t.Errorf("%s is named %s, want %s", sql, got, want)
		}
	}
}
