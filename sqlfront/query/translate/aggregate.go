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

// aggregate translates a call of an aggregate or a window function. filter may be nil.
func (t *translator) aggregate(m builtin.Match, call *pg.FuncCall, args []*expr, order []sortKey, filter *expr, s *scope, pos int) *expr {
	kids := append(slices.Clone(args), each(order, func(k sortKey) *expr { return k.expr })...)
	// DuckDB computes the arguments before it looks at FILTER.
	guard := func(sql string) string { return sql }
	var conditions []*expr
	if filter != nil {
		if conditions = []*expr{filter}; slices.ContainsFunc(kids, canFail) && !filter.Volatile() && filter.find(isSubquery) == nil {
			guard = func(sql string) string { return sqltext.OnlyIf(filter.SQL, sql) }
		}
	}
	// A volatile value must be written once, so its list is sorted afterwards.
	sortedAfter := ""
	if m.Kind == builtin.OrderedSet && args[len(args)-1].Volatile() {
		sortedAfter, order = strings.Fields(order[0].direction)[0], nil
	} else if m.Kind == builtin.OrderedSet {
		order[0].expr = args[len(args)-1]
		conditions = append(conditions, derive(builtin.Raw(value.Bool, "("+guard(order[0].SQL)+" IS NOT NULL)"), order[0].expr))
	}
	if call.AggDistinct {
		order = t.distinctOrder(m, args, order)
	}
	suffix := ""
	if len(conditions) > 0 {
		suffix = " FILTER (WHERE " + connect("AND", conditions...).SQL + ")"
	}
	if kids = append(kids, conditions...); call.Over != nil {
		s.guards = nil
		sql, parts := t.windowSQL(call.Over, m, s)
		suffix, kids = suffix+" OVER ("+sql+")", append(kids, parts...)
	} else if len(order) == 0 && !call.AggDistinct && keepsOrder(m) && ownerOf(&expr{kids: kids}, s) == s {
		order = s.arrival()
	}
	var calls []string
	over := func(name string, args ...builtin.Term) string {
		// DuckDB would tell equal values apart by their form, so Go finds those in a list.
		inGo := call.AggDistinct && name == "list" && builtin.HasForms(args[0].Type)
		distinct, ordered, listed := "", "", args
		if call.AggDistinct && !inGo {
			distinct = "DISTINCT "
		}
		if name == "list" || m.Name == "string_agg" {
			ordered = orderSQL(order, func(e *expr) string { return guard(t.key(e)) })
		}
		if name == "count" && distinct != "" {
			listed = []builtin.Term{t.b.Key(args[0])}
		}
		sql := name + "(" + distinct + strings.Join(each(listed, func(arg builtin.Term) string {
			if name == "string_agg" && arg != listed[0] {
				return arg.SQL
			}
			return guard(arg.SQL)
		}), ", ") + ordered + ")" + suffix
		if calls = append(calls, sql); inGo {
			return t.b.Distinct(builtin.Raw(args[0].Type.List(), sql)).SQL
		}
		if sortedAfter != "" {
			return "list_sort(list_filter(" + sql + ", lambda item: item IS NOT NULL), '" + sortedAfter + "')"
		}
		return sql
	}
	t.pos = pos
	e := derive(t.b.Aggregate(m, over, terms(args)), kids...)
	refuseSets(e, "the arguments of an aggregate or a window function")
	if call.Over == nil {
		return t.aggregated(e, calls, s, pos)
	}
	if inner := e.find(func(e *expr) bool { return e.window }); inner != nil {
		panic(fault(inner.pos, windowingError, "window function calls cannot be nested"))
	}
	if s.clause != selectList && s.clause != orderBy && s.clause != distinctOn {
		panic(fault(pos, windowingError, "window functions are not allowed in %s", s.clause))
	}
	e.window, s.windowed = true, true
	return e
}

// keepsOrder is true of the aggregates whose result shows the order of their rows.
func keepsOrder(m builtin.Match) bool { return strings.HasSuffix(m.Name, "_agg") }

// distinctOrder returns the order of an aggregate with DISTINCT, in terms of its arguments.
func (t *translator) distinctOrder(m builtin.Match, args []*expr, order []sortKey) []sortKey {
	for i, k := range order {
		place := slices.IndexFunc(args, func(arg *expr) bool { return arg.SQL == k.SQL || len(arg.kids) == 1 && arg.kids[0].SQL == k.SQL })
		if place < 0 {
			panic(fault(k.pos, sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"))
		}
		order[i].expr = args[place]
	}
	for _, arg := range args {
		t.sortable(arg)
	}
	if len(order) == 0 && keepsOrder(m) && !strings.Contains(m.Name, "object") {
		return []sortKey{{args[0], ascending}} // PostgreSQL sorts to find the distinct values
	}
	return order
}

// ownerOf returns the innermost query whose columns e uses, or s if there is none.
func ownerOf(e *expr, s *scope) *scope {
	for owner := s; owner != nil; owner = owner.parent {
		if e.find(func(e *expr) bool { return e.owner == owner.level }) != nil {
			return owner
		}
	}
	return s
}

// groupingCall translates GROUPING(...).
func (t *translator) groupingCall(call *pg.GroupingFunc, s *scope) *expr {
	args := t.exprs(call.Args, s)
	sql := "grouping(" + strings.Join(each(args, t.groupKey), ", ") + ")"
	// In a correlated subquery, DuckDB gives NULL for the total of no rows.
	e := derive(builtin.Raw(value.Int4, fmt.Sprintf("CAST(coalesce(%s, %d) AS INTEGER)", sql, 1<<min(len(args), 31)-1)), args...)
	e = t.aggregated(e, []string{sql}, s, t.at(call.Location))
	e.op = "grouping"
	return e
}

// aggregated marks e, which makes those calls, as an aggregate of the query that it belongs to.
func (t *translator) aggregated(e *expr, calls []string, s *scope, pos int) *expr {
	owner := ownerOf(e, s)
	owner.calls = append(owner.calls, calls...)
	if inner := e.find(func(e *expr) bool { return e.aggregate && e.owner == owner.level }); inner != nil {
		panic(fault(inner.pos, sqlerr.GroupingError, "aggregate function calls cannot be nested"))
	}
	if inner := e.find(func(e *expr) bool { return e.window }); inner != nil {
		panic(fault(inner.pos, sqlerr.GroupingError, "aggregate function calls cannot contain window function calls"))
	}
	if !slices.Contains([]string{selectList, having, orderBy, distinctOn}, owner.clause) {
		panic(fault(pos, sqlerr.GroupingError, "aggregate functions are not allowed in %s", owner.clause))
	}
	e.aggregate, e.owner, e.pos, owner.aggregated = true, owner.level, pos, true
	for ; s.level != owner.level; s = s.parent {
		s.outer = append(slices.DeleteFunc(s.outer, func(used *expr) bool {
			return e.find(func(part *expr) bool { return part == used }) != nil
		}), e)
	}
	return e
}
