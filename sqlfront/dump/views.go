package dump

import (
	"fmt"
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func (s *script) views() error {
	added := map[string]bool{}
	var add func(name string) error
	add = func(name string) error {
		v := s.objects.Views[name]
		if v == nil || added[name] {
			return nil
		}
		added[name] = true
		for _, used := range slices.Sorted(slices.Values(v.Uses)) {
			if err := add(used); err != nil {
				return err
			}
		}
		text, err := ViewQuery(v, s.describe)
		s.add("CREATE OR REPLACE VIEW %s AS %s", column.QuoteName(name), text)
		s.comments("VIEW", column.QuoteName(name), v.Columns, v.Comments)
		return err
	}
	for _, v := range catalog.ByName(s.objects.Views) {
		if err := add(v.Name); err != nil {
			return err
		}
	}
	return nil
}

// ViewQuery returns a query whose columns are those of a view, under their names. Its own may
// have others, or by now more. Tables have their schema, as a restore of pg_dump's needs.
func ViewQuery(v *catalog.View, describe Describe) (string, error) {
	parsed, err := pg.Parse(v.Query)
	if err != nil {
		return "", err
	}
	stmt := parsed.Stmts[0].Stmt.GetSelectStmt()
	fields, err := describe(stmt)
	if err != nil {
		return "", sqlerr.From(err).At(0)
	}
	qualify(stmt, v.Uses)
	starred := false
	pgtree.Walk(stmt, func(*pg.A_Star) { starred = true })
	same := slices.EqualFunc(fields, v.Columns, func(f query.Field, c column.Column) bool { return f.Name == c.Name })
	if !same && !starred && stmt.TargetList != nil && stmt.SortClause == nil && stmt.GroupClause == nil && stmt.DistinctClause == nil {
		for i, target := range stmt.TargetList {
			target.GetResTarget().Name = v.Columns[i].Name
		}
		same = true
	}
	text, err := pg.Deparse(parsed)
	if same {
		return text, err
	}
	return fmt.Sprintf("SELECT %[1]s FROM (%[2]s) v(%[1]s)", quoteNames(v.Columns), text), err
}

// qualify gives the schema to the names that stand for these relations, and not for a WITH query.
func qualify(stmt *pg.SelectStmt, relations []string) {
	shadowed := map[*pg.RangeVar]bool{}
	pgtree.Walk(stmt, func(outer *pg.SelectStmt) {
		ctes := outer.WithClause.GetCtes()
		for i, node := range ctes {
			name := node.GetCommonTableExpr().Ctename
			before := maps.Clone(shadowed)
			pgtree.Walk(outer, func(r *pg.RangeVar) { shadowed[r] = shadowed[r] || r.Relname == name })
			// Unless it is recursive, a WITH query is not seen by itself or by those before it.
			for j := 0; j <= i && !outer.WithClause.Recursive; j++ {
				pgtree.Walk(ctes[j], func(r *pg.RangeVar) { shadowed[r] = before[r] })
			}
		}
	})
	pgtree.Walk(stmt, func(r *pg.RangeVar) {
		if r.Schemaname == "" && !shadowed[r] && slices.Contains(relations, r.Relname) {
			r.Schemaname = "public"
		}
	})
}
