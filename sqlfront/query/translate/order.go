package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/syntax"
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
		return sortKey{t.sortable(t.expr(node.GetSortBy().Node, s)), syntax.Direction(node.GetSortBy())}
	})
}

// orderSQL returns " ORDER BY ..." with sql for each key, or "".
func orderSQL(keys []sortKey, sql func(*expr) string) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(each(keys, func(k sortKey) string { return sql(ranked(k.expr)) + k.direction }), ", ")
}

func (t *translator) key(e *expr) string { return t.b.Key(e.Term).SQL }

// targetOrExpr translates an item of the current clause, which may be the name
// or the number of a target.
func (t *translator) targetOrExpr(q *query, node *pg.Node, s *scope) *expr {
	place := -1
	if ref := node.GetColumnRef(); len(ref.GetFields()) == 1 && !syntax.IsStar(ref.Fields) {
		name, pos := syntax.Names(ref.Fields)[0], t.at(ref.Location)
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
		return sortKey{e, syntax.Direction(node.GetSortBy())}
	})
}

// orderTerm is an item of ORDER BY as SQL.
type orderTerm struct{ sql, direction string }

func (t *translator) orderTerms(keys []sortKey) []orderTerm {
	// A constant orders nothing.
	keys = slices.DeleteFunc(slices.Clone(keys), func(k sortKey) bool { return k.Const != nil })
	return each(keys, func(k sortKey) orderTerm {
		if k.Type == value.Numeric && k.Volatile() {
			return orderTerm{k.SQL, k.direction} // it must be written once, and sorts well enough as it is
		}
		return orderTerm{t.key(ranked(k.expr)), k.direction}
	})
}

func (q *query) sortClause() string {
	if len(q.order) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(each(q.order, func(k orderTerm) string {
		place := slices.IndexFunc(q.targets, func(c target) bool { return c.SQL == k.sql })
		if place < 0 {
			return k.sql + k.direction
		}
		q.sealed = true
		return strconv.Itoa(place+1) + k.direction
	}), ", ")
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
		if keys := strings.Join(each(exprsOf(q.targets), t.groupKey), ", "); keys != list(exprsOf(q.targets)) {
			q.distinct = "DISTINCT ON (" + keys + ") "
		}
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
	q.distinct = "DISTINCT ON (" + strings.Join(each(on, t.groupKey), ", ") + ") "
	return on
}

// sortAndPick writes ORDER BY, and what DISTINCT ON needs of it. It returns the query's own terms.
func (t *translator) sortAndPick(q *query, s *scope, sorted []sortKey, on []*expr) (own []orderTerm) {
	own, q.ordered = t.orderTerms(sorted), len(sorted) > 0 || s.expands || s.passesOn() && !s.aggregated && !s.windowed && q.distinct == ""
	keys := append(each(sorted, func(k sortKey) *expr { return k.expr }), on...)
	if on != nil && len(sorted) > 0 && s.expands && setsIn(keys) == nil {
		if window := derive(builtin.Term{}, keys...).find(func(e *expr) bool { return e.window }); window != nil {
			panic(value.Unsupported("DISTINCT ON with a set-returning function, sorted by a window function,").WithHint("Expand the rows in an outer query.").At(window.pos))
		}
		// The rows are picked before they expand.
		picking := sorted
		if !s.aggregated {
			picking = slices.Concat(sorted, s.arrival())
		}
		q.distinct, q.sealed = "", true
		q.tail += " QUALIFY row_number() OVER (PARTITION BY " + strings.Join(each(on, t.groupKey), ", ") + orderSQL(picking, t.key) + ") = 1"
	}
	if more := t.tieBreakers(q, s, len(sorted) > 0, on != nil); len(more) > 0 {
		// PostgreSQL sorts by all of DISTINCT ON.
		sorted, q.ordered = slices.Concat(sorted, each(on, func(e *expr) sortKey { return sortKey{e, ascending} }), more), true
	}
	q.order = t.orderTerms(sorted)
	q.tail += q.sortClause()
	return own
}

// limit applies LIMIT and OFFSET to a query that is sorted by those terms.
func (t *translator) limit(q *query, stmt *pg.SelectStmt, s *scope, sorted []orderTerm) {
	count, offset := t.rowCount(stmt.LimitCount, s, "LIMIT", "2201W"), t.rowCount(stmt.LimitOffset, s, "OFFSET", "2201X")
	if stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		if c := stmt.LimitCount.GetAConst(); c != nil && c.Isnull {
			value.Raise("2201W", "row count cannot be null in FETCH FIRST ... WITH TIES clause")
		}
		t.convert(q, func(_ int, e *expr) *expr { return t.typed(e) })
		sql, order := q.withKeys(sorted)
		alias := t.alias()
		*q = query{level: q.level, targets: newItem(&scope{}, alias, "", unbound(q.targets)).columns, ordered: true, order: []orderTerm{{alias + ".r", ascending}}}
		q.from = fmt.Sprintf(" FROM %s WHERE coalesce(%[2]s > 0 AND %[3]s.r - coalesce(%[4]s, 0) <= %[2]s, true)",
			sqltext.Extended("("+sql+")", alias, "rank() OVER ("+order+") AS r"), count, alias, cmp.Or(offset, "0"))
		q.tail, count = q.sortClause(), ""
	}
	if count != "" {
		q.tail += " LIMIT " + count
	}
	if offset != "" {
		q.tail += " OFFSET " + offset
	}
}

func (t *translator) rowCount(node *pg.Node, s *scope, clause string, negative sqlerr.Code) string {
	if node == nil {
		return ""
	}
	s.clause = clause
	count := t.b.Require(t.constant(node, s, value.Int8).Term, 0, negative, clause+" must not be negative")
	if count.Const != nil && count.Const.Int > 1<<60 {
		count = t.b.Literal(value.Int8, value.Int(1<<60)) // DuckDB refuses the largest
	}
	return count.SQL
}
