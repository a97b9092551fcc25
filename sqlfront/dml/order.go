package dml

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query/host"
	"tocsin/storage/column"
)

// keepMessageOrder has a handler's INSERT write its rows in the order of msg, if they have one.
func keepMessageOrder(s plan.Session, pl *plan.Plan, in *insertion, source *pg.SelectStmt) {
	sorted := inMessageOrder(source)
	if sorted == nil {
		return
	}
	// This fails for a query that aggregates, whose row comes from no one row of msg.
	if q, err := preparePart(s, pl, sorted, in.table.Columns.Pick(in.places), nil); err == nil {
		in.source = q
	}
}

// inMessageOrder returns a copy of a handler's query that gives its rows in the order of the
// rows of msg that they come from. It returns nil if the query sorts or groups them itself.
func inMessageOrder(stmt *pg.SelectStmt) *pg.SelectStmt {
	stmt = proto.CloneOf(stmt)
	if stmt.Op != pg.SetOperation_SETOP_NONE {
		union := &pg.RangeSubselect{Subquery: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: stmt}}, Alias: &pg.Alias{Aliasname: "united"}}
		stmt = pgtree.SelectAll("", "", nil)
		stmt.FromClause = []*pg.Node{{Node: &pg.Node_RangeSubselect{RangeSubselect: union}}}
	}
	offset := messageOffset(stmt, nil)
	if offset == nil {
		return nil
	}
	stmt.SortClause = []*pg.Node{pg.MakeSortByNode(offset, pg.SortByDir_SORTBY_DEFAULT, pg.SortByNulls_SORTBY_NULLS_DEFAULT, pgtree.Nowhere)}
	return stmt
}

// messageOffset returns an expression of a query for the offset of the row of msg that each
// of its rows comes from, or nil. ctes are those in scope, the innermost last.
func messageOffset(stmt *pg.SelectStmt, ctes []*pg.Node) *pg.Node {
	if stmt.SortClause != nil || stmt.GroupClause != nil || stmt.DistinctClause != nil || stmt.HavingClause != nil {
		return nil
	}
	return offsetAmong(stmt.FromClause, slices.Concat(ctes, stmt.WithClause.GetCtes()))
}

func offsetAmong(items, ctes []*pg.Node) *pg.Node {
	for _, item := range items {
		if offset := offsetOf(item, ctes); offset != nil {
			return offset
		}
	}
	return nil
}

// offsetOf is messageOffset for one item of FROM. A subquery is given a column for it.
func offsetOf(item *pg.Node, ctes []*pg.Node) *pg.Node {
	if join := item.GetJoinExpr(); join != nil {
		offset := offsetAmong([]*pg.Node{join.Larg, join.Rarg}, ctes)
		if offset != nil && join.Alias != nil {
			offset.GetColumnRef().Fields[0] = pg.MakeStrNode(join.Alias.Aliasname)
		}
		return offset
	}
	if sub := item.GetRangeSubselect(); sub != nil && sub.Alias != nil && passOffset(sub.Subquery.GetSelectStmt(), ctes) {
		return pgtree.ColumnOf(sub.Alias.Aliasname, host.OrderColumn)
	}
	table := item.GetRangeVar()
	if table == nil || table.Schemaname != "" {
		return nil
	}
	for i, node := range slices.Backward(ctes) {
		if cte := node.GetCommonTableExpr(); cte.Ctename == table.Relname {
			if !passOffset(cte.Ctequery.GetSelectStmt(), ctes[:i]) {
				return nil
			}
			return pgtree.ColumnOf(pgtree.AliasOf(table), host.OrderColumn)
		}
	}
	if table.Relname != plan.MessageTable {
		return nil
	}
	return pgtree.ColumnOf(pgtree.AliasOf(table), column.OffsetName)
}

// passOffset gives a subquery the offset as a last column, and reports whether it could.
func passOffset(stmt *pg.SelectStmt, ctes []*pg.Node) bool {
	switch {
	case stmt == nil:
		return false
	case stmt.Op == pg.SetOperation_SETOP_UNION && stmt.All && stmt.SortClause == nil:
		ctes = slices.Concat(ctes, stmt.WithClause.GetCtes())
		return passOffset(stmt.Larg, ctes) && passOffset(stmt.Rarg, ctes)
	case slices.ContainsFunc(stmt.TargetList, func(n *pg.Node) bool { return n.GetResTarget().Name == host.OrderColumn }):
		return true
	}
	offset := messageOffset(stmt, ctes)
	if offset != nil {
		stmt.TargetList = append(stmt.TargetList, pg.MakeResTargetNodeWithNameAndVal(host.OrderColumn, offset, pgtree.Nowhere))
	}
	return offset != nil
}
