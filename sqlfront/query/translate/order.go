package translate

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// The clauses that may hold window functions and set-returning functions.
const (
	selectList = "the select list"
	orderBy    = "ORDER BY"
	distinctOn = "DISTINCT ON"
)

// sortKey is an item of ORDER BY.
type sortKey struct {
	*expr
	direction string
}

func direction(by *pg.SortBy) string {
	descending := by.SortbyDir == pg.SortByDir_SORTBY_DESC
	if using := names(by.UseOp); len(using) > 0 {
		if descending = using[len(using)-1] == ">"; !descending && using[len(using)-1] != "<" {
			value.Raise(sqlerr.WrongObjectType, "operator %s is not a valid ordering operator", using[len(using)-1])
		}
	}
	sql := " ASC"
	if descending {
		sql = " DESC"
	}
	if by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || descending && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST {
		return sql + " NULLS FIRST"
	}
	return sql + " NULLS LAST"
}

// sortable gives an expression a type that can be sorted and grouped, or refuses it.
func (t *translator) sortable(e *expr) *expr {
	if e = t.typed(e); !builtin.Sortable(e.Type) {
		panic(fault(e.pos, sqlerr.UndefinedFunction, "could not identify an equality or ordering operator for type %s", e.Type.Title).
			WithHint("Cast it to jsonb or text."))
	}
	return e
}

// sortKeys translates the ORDER BY of an aggregate or a window.
func (t *translator) sortKeys(nodes []*pg.Node, s *scope) []sortKey {
	return each(nodes, func(node *pg.Node) sortKey {
		return sortKey{t.sortable(t.expr(node.GetSortBy().Node, s)), direction(node.GetSortBy())}
	})
}

// orderSQL returns " ORDER BY ..." with sql for each key, or "".
func orderSQL(keys []sortKey, sql func(*expr) string) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(each(keys, func(k sortKey) string { return sql(k.expr) + k.direction }), ", ")
}

func (t *translator) key(e *expr) string { return t.b.Key(e.Term).SQL }

// targetOrExpr translates an item of the current clause, which may be the name
// or the number of a target.
func (t *translator) targetOrExpr(q *query, node *pg.Node, s *scope) *expr {
	place := -1
	if ref := node.GetColumnRef(); len(ref.GetFields()) == 1 && !isStar(ref.Fields) {
		name, pos := names(ref.Fields)[0], t.at(ref.Location)
		for i, c := range q.targets {
			if c.name != name || s.clause == groupBy && findIn(s.open(), name, pos) != nil {
				continue
			}
			if place >= 0 && q.targets[place].SQL != c.SQL {
				panic(fault(pos, sqlerr.AmbiguousColumn, `%s "%s" is ambiguous`, s.clause, name))
			}
			place = i
		}
	} else if constant := node.GetAConst(); constant != nil {
		pos := t.at(constant.Location)
		if constant.GetIval() == nil {
			panic(fault(pos, sqlerr.SyntaxError, "non-integer constant in %s", s.clause))
		}
		if place = int(constant.GetIval().Ival) - 1; place < 0 || place >= len(q.targets) {
			panic(fault(pos, sqlerr.InvalidColumnReference, "%s position %d is not in select list", s.clause, place+1))
		}
	}
	if place < 0 {
		return t.sortable(t.expr(node, s))
	}
	q.targets[place].expr = t.sortable(q.targets[place].expr)
	return q.targets[place].expr
}

func (q *query) place(e *expr) int {
	return slices.IndexFunc(q.targets, func(c target) bool { return c.SQL == e.SQL })
}

func (t *translator) orderBy(q *query, stmt *pg.SelectStmt, s *scope) []sortKey {
	s.clause = orderBy
	return each(stmt.SortClause, func(node *pg.Node) sortKey {
		e := t.targetOrExpr(q, node.GetSortBy().Node, s)
		if q.operands != nil && q.place(e) < 0 {
			panic(fault(e.pos, sqlerr.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause").
				WithHint("Only result column names can be used. Move the set operation into a FROM clause."))
		}
		return sortKey{e, direction(node.GetSortBy())}
	})
}

func (t *translator) sortClause(q *query, keys []sortKey) string {
	// A constant orders nothing.
	keys = slices.DeleteFunc(slices.Clone(keys), func(k sortKey) bool { return k.Const != nil })
	return orderSQL(keys, func(e *expr) string {
		if place, key := q.place(e), t.key(e); place < 0 || key != e.SQL && !q.expands {
			return key
		}
		q.sealed = true
		return strconv.Itoa(q.place(e) + 1)
	})
}

// distinct translates DISTINCT, and returns the expressions of DISTINCT ON.
func (t *translator) distinct(q *query, stmt *pg.SelectStmt, s *scope, sorted []sortKey) (on []*expr) {
	if len(stmt.DistinctClause) == 0 {
		return nil
	}
	if stmt.DistinctClause[0].GetNode() == nil {
		for i := range q.targets {
			q.targets[i].expr = t.sortable(q.targets[i].expr)
		}
		for _, k := range sorted {
			if q.place(k.expr) < 0 {
				panic(fault(k.pos, sqlerr.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list"))
			}
		}
		q.distinct, q.sealed = "DISTINCT ", true
		return nil
	}
	s.clause = distinctOn
	on = each(stmt.DistinctClause, func(node *pg.Node) *expr { return t.targetOrExpr(q, node, s) })
	missing := slices.Clone(on)
	for _, k := range sorted {
		same := func(e *expr) bool { return e.SQL == k.SQL }
		if len(missing) > 0 && !slices.ContainsFunc(on, same) {
			panic(fault(missing[0].pos, sqlerr.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"))
		}
		missing = slices.DeleteFunc(missing, same)
	}
	q.distinct = "DISTINCT ON (" + strings.Join(each(on, t.key), ", ") + ") "
	return on
}
