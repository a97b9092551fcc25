package translate

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

const (
	groupBy = "GROUP BY"
	having  = "HAVING"
	maxSets = 4096
)

// grouping is GROUP BY and HAVING.
type grouping struct {
	// sets is nil without GROUP BY.
	sets   [][]*expr
	keys   map[string]bool
	having string
	// checked lists the expressions that are computed for each group.
	checked []*expr
}

func (t *translator) groupBy(q *query, stmt *pg.SelectStmt, s *scope, g *grouping) {
	if stmt.HavingClause != nil {
		s.clause, s.aggregated = having, true
		condition := t.condition(stmt.HavingClause, s, having)
		g.having, g.checked = " HAVING "+condition.SQL, []*expr{condition}
	}
	if len(stmt.GroupClause) == 0 {
		return
	}
	s.clause, s.aggregated, g.keys = groupBy, true, map[string]bool{}
	g.sets = [][]*expr{nil}
	for _, node := range stmt.GroupClause {
		g.sets = product(g.sets, t.groupingSets(q, node, s))
	}
	seen := map[string]bool{}
	g.sets = slices.DeleteFunc(g.sets, func(set []*expr) bool {
		sql := each(set, sqlOf)
		for _, key := range sql {
			g.keys[key] = true
		}
		slices.Sort(sql)
		name := strings.Join(slices.Compact(sql), ",")
		defer func() { seen[name] = true }()
		return stmt.GroupDistinct && seen[name]
	})
}

func product(left, right [][]*expr) (sets [][]*expr) {
	if len(left)*len(right) > maxSets {
		value.Raise(sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", maxSets)
	}
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets
}

func (t *translator) groupingSets(q *query, node *pg.Node, s *scope) [][]*expr {
	defer t.descend()()
	sets := [][]*expr{nil}
	if row := node.GetRowExpr(); row.GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		for _, arg := range row.Args {
			sets = product(sets, t.groupingSets(q, arg, s))
		}
		return sets
	}
	set := node.GetGroupingSet()
	if set == nil {
		e := t.targetOrExpr(q, node, s)
		if found := e.find(func(e *expr) bool { return e.aggregate && e.owner == s.level }); found != nil {
			panic(fault(found.pos, sqlerr.GroupingError, "aggregate functions are not allowed in GROUP BY"))
		} else if found := e.find(func(e *expr) bool { return e.window }); found != nil {
			panic(fault(found.pos, windowingError, "window functions are not allowed in GROUP BY"))
		}
		return [][]*expr{{e}}
	}
	if set.Kind == pg.GroupingSetKind_GROUPING_SET_SETS {
		sets = nil
	}
	for _, content := range set.Content {
		switch part := t.groupingSets(q, content, s); set.Kind {
		case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = append(product(sets[:1], part), sets...)
		case pg.GroupingSetKind_GROUPING_SET_CUBE:
			sets = product(sets, append(part, nil))
		default:
			sets = append(sets, part...)
		}
	}
	return sets
}

// groupKey is the SQL by which the rows with equal values of e come together.
func (t *translator) groupKey(e *expr) string {
	if e.Const != nil || e.Volatile() { // it must be written once
		return e.SQL
	}
	return t.key(e)
}

// finishGroups refuses columns that have no one value in a group, and writes GROUP BY.
// It returns what FROM needs besides its items, or "".
func (t *translator) finishGroups(q *query, g *grouping, s *scope) (source string) {
	if !s.aggregated {
		return ""
	}
	for _, e := range g.checked {
		g.check(e, s.level)
	}
	if len(s.outer) > 0 {
		g.keepTotal()
	}
	source, expanded := t.expandKeys(slices.Concat(g.sets...))
	rules, kept := sqltext.Rules{}, slices.Clone(s.calls)
	sets := each(g.sets, func(set []*expr) string {
		var keys []string
		for _, e := range set {
			key, own := expanded.Apply(t.groupKey(e)), expanded.Apply(e.SQL)
			switch {
			case key != own && len(g.sets) > 1:
				rules[e.SQL] = sqltext.OnlyIf("grouping("+key+") = 0", "first("+own+")")
			case key != own: // any of the group's equal values will do
				rules[e.SQL] = "first(" + own + ")"
			case own != e.SQL:
				rules[e.SQL] = own
			default:
				kept = append(kept, own)
			}
			shortcuts := builtin.SQLs(e.Shortcuts())
			keys, kept = slices.Concat(keys, []string{key}, shortcuts), append(kept, shortcuts...)
		}
		return strings.Join(keys, ", ")
	})
	for _, it := range s.leaves {
		if it.numbered && s.windowed && !s.grouped {
			rules[it.alias+".o"] = "count(*)" // a window over the one row of an aggregate
		}
	}
	if len(rules) > 0 {
		for _, sql := range kept {
			rules[sql] = expanded.Apply(sql)
		}
		q.rules = rules
	}
	switch {
	case g.sets == nil:
	case len(sets) == 1 && sets[0] != "":
		q.groups = " GROUP BY " + sets[0]
	default:
		q.groups = " GROUP BY GROUPING SETS ((" + strings.Join(sets, "), (") + "))"
	}
	return source
}

// keepTotal sees to it that a correlated subquery has its total even of no rows.
// DuckDB is sure to give that row only when something is counted, and gives only one.
func (g *grouping) keepTotal() {
	empty := slices.DeleteFunc(slices.Clone(g.sets), func(set []*expr) bool { return len(set) > 0 })
	switch {
	case len(empty) > 1:
		panic(value.Unsupported("repeating the empty grouping set in a correlated subquery").WithHint("Use GROUP BY DISTINCT."))
	case g.sets != nil && len(empty) == 0:
	case g.having == "":
		g.having = " HAVING count(*) >= 0"
	default:
		g.having += " AND count(*) >= 0"
	}
}

// expandKeys moves the sets among the keys to an item of FROM, so that rows expand before they are grouped.
func (t *translator) expandKeys(keys []*expr) (source string, moved sqltext.Rules) {
	sets := setsIn(keys)
	if sets == nil {
		return "", nil
	}
	alias, moved := t.alias(), sqltext.Rules{}
	for i, set := range sets {
		moved[set.SQL] = fmt.Sprintf("%s.c%d", alias, i)
	}
	return sqltext.Unnested(each(sets, func(e *expr) string { return e.elements }), false) + " AS " + alias, moved
}

func (g *grouping) check(e *expr, l *level) {
	switch {
	case g.keys[e.SQL]:
	case e.owner == l && e.op == "grouping":
		for _, arg := range e.kids {
			if !g.keys[arg.SQL] {
				panic(fault(arg.pos, sqlerr.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level"))
			}
		}
	case e.owner == l && e.aggregate:
	case e.owner == l && e.item != nil:
		if key := e.item.key; len(g.sets) != 1 || len(key) == 0 || slices.ContainsFunc(key, func(e *expr) bool { return !g.keys[e.SQL] }) {
			panic(fault(e.pos, sqlerr.GroupingError, `column "%s.%s" must appear in the GROUP BY clause or be used in an aggregate function`, e.item.name, e.label))
		}
		g.sets[0], g.keys[e.SQL] = append(g.sets[0], e), true
	default:
		for _, kid := range e.kids {
			g.check(kid, l)
		}
	}
}
