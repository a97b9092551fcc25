package translate

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// aggregate translates a call of an aggregate or a window function.
func (t *translator) aggregate(m builtin.Match, call *pg.FuncCall, args []*expr, order []sortKey, s *scope, pos int) *expr {
	kids := append(slices.Clone(args), each(order, func(k sortKey) *expr { return k.expr })...)
	var conditions []*expr
	if call.AggFilter != nil {
		conditions = []*expr{t.condition(call.AggFilter, s, "FILTER")}
	}
	if m.Kind == builtin.OrderedSet {
		order[0].expr = args[len(args)-1]
		conditions = append(conditions, fill(value.Bool, "($1 IS NOT NULL)", order[0].expr))
	}
	distinct, sortBy, suffix := "", t.key, ""
	if call.AggDistinct {
		distinct, sortBy = "DISTINCT ", sqlOf
		for i, k := range order {
			place := slices.IndexFunc(args, func(arg *expr) bool { return arg.SQL == k.SQL || len(arg.kids) == 1 && arg.kids[0].SQL == k.SQL })
			if place < 0 {
				panic(fault(k.pos, sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"))
			}
			order[i].expr = args[place]
		}
		if t.sortable(args[0]); len(order) == 0 && len(args) > 0 && strings.HasSuffix(m.Name, "_agg") && !strings.Contains(m.Name, "object") {
			order = []sortKey{{args[0], " ASC NULLS LAST"}} // PostgreSQL sorts to find the distinct values
		}
	}
	if len(conditions) > 0 {
		suffix = " FILTER (WHERE " + connect("AND", conditions...).SQL + ")"
	}
	if kids = append(kids, conditions...); call.Over != nil {
		sql, parts := t.windowSQL(call.Over, s)
		suffix, kids = suffix+" OVER ("+sql+")", append(kids, parts...)
	}
	over := func(name string, args ...builtin.Term) string {
		ordered := ""
		if name == "list" || m.Name == "string_agg" {
			ordered = orderSQL(order, sortBy)
		}
		if name == "count" && distinct != "" {
			args = []builtin.Term{t.b.Key(args[0])}
		}
		return name + "(" + distinct + strings.Join(builtin.SQLs(args), ", ") + ordered + ")" + suffix
	}
	t.pos = pos
	e := derive(t.b.Aggregate(m, over, terms(args)), kids...)
	refuseSets(e, "the arguments of an aggregate or a window function")
	if call.Over == nil {
		return t.aggregated(e, s, pos)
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

// aggregated marks e as an aggregate of the innermost query whose columns it uses.
func (t *translator) aggregated(e *expr, s *scope, pos int) *expr {
	owner := s
	for owner != nil && e.find(func(e *expr) bool { return e.owner == owner.level }) == nil {
		owner = owner.parent
	}
	if owner == nil {
		owner = s
	}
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

func (l *level) window(name string) *pg.WindowDef {
	for _, w := range l.windows {
		if w.Name == name {
			return w
		}
	}
	return nil
}

// resolveWindow returns a window's partition and order, with those that it inherits.
func (t *translator) resolveWindow(w *pg.WindowDef, s *scope) (partition, order []*pg.Node) {
	defer t.descend()()
	if w.Refname == "" {
		return w.PartitionClause, w.OrderClause
	}
	base := t.namedWindow(w.Refname, s)
	partition, order = t.resolveWindow(base, s)
	if len(w.PartitionClause) > 0 || len(order) > 0 && len(w.OrderClause) > 0 || base.FrameOptions&frameGiven != 0 {
		panic(fault(t.at(w.Location), windowingError, `cannot override the clauses of window "%s"`, w.Refname))
	}
	return partition, slices.Concat(order, w.OrderClause)
}

func (t *translator) namedWindow(name string, s *scope) *pg.WindowDef {
	w := s.window(name)
	if w == nil {
		panic(fault(t.pos, sqlerr.UndefinedObject, `window "%s" does not exist`, name))
	}
	return w
}

// The bits of a WindowDef's FrameOptions. That of an end is twice that of its start.
const (
	frameGiven         = 0x1
	frameRange         = 0x2
	frameGroups        = 0x8
	unboundedPreceding = 0x20
	unboundedFollowing = 0x80
	currentRow         = 0x200
	offsetPreceding    = 0x800
)

var exclusions = map[int32]string{0x8000: " EXCLUDE CURRENT ROW", 0x10000: " EXCLUDE GROUP", 0x20000: " EXCLUDE TIES"}

// windowSQL returns what goes after OVER, and the expressions in it.
func (t *translator) windowSQL(w *pg.WindowDef, s *scope) (sql string, parts []*expr) {
	if t.at(w.Location); w.Name != "" {
		w = t.namedWindow(w.Name, s)
	}
	partitionNodes, orderNodes := t.resolveWindow(w, s)
	parts = each(t.exprs(partitionNodes, s), t.sortable)
	if len(parts) > 0 {
		sql = "PARTITION BY " + strings.Join(each(parts, t.key), ", ")
	}
	order := t.sortKeys(orderNodes, s)
	sql += orderSQL(order, t.key)
	parts = append(parts, each(order, func(k sortKey) *expr { return k.expr })...)
	if w.FrameOptions&frameGiven == 0 {
		return sql, parts
	}
	mode := "ROWS"
	if w.FrameOptions&frameRange != 0 {
		mode = "RANGE"
	} else if w.FrameOptions&frameGroups != 0 {
		if mode = "GROUPS"; len(order) == 0 {
			panic(fault(t.pos, windowingError, "GROUPS mode requires an ORDER BY clause"))
		}
	}
	edge := func(options int32, offset *pg.Node) string {
		switch {
		case options&unboundedPreceding != 0:
			return "UNBOUNDED PRECEDING"
		case options&unboundedFollowing != 0:
			return "UNBOUNDED FOLLOWING"
		case options&currentRow != 0:
			return "CURRENT ROW"
		case options&offsetPreceding != 0:
			return t.frameOffset(mode, offset, order, s) + " PRECEDING"
		}
		return t.frameOffset(mode, offset, order, s) + " FOLLOWING"
	}
	sql += " " + mode + " BETWEEN " + edge(w.FrameOptions, w.StartOffset) + " AND " + edge(w.FrameOptions>>1, w.EndOffset)
	return sql + exclusions[w.FrameOptions&0x38000], parts
}

func (t *translator) frameOffset(mode string, node *pg.Node, order []sortKey, s *scope) string {
	to := value.Int8
	if mode == "RANGE" {
		if len(order) != 1 {
			panic(fault(t.pos, windowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"))
		}
		switch by := order[0].Type; {
		case by.Category == 'D' && by != value.Time || by == value.Interval:
			to = value.Interval
		case by == value.Float4 || by == value.Float8:
			to = value.Float8
		case by.Rep == value.RepDecimal:
			to = value.Numeric
		case !by.IsInteger():
			panic(value.Unsupported("RANGE with an offset, over this %s,", by.Title).WithHint("Order by a float8, an integer or a timestamp."))
		}
	}
	defer func(clause string) { s.clause = clause }(s.clause)
	s.clause = "window " + mode
	e := t.constant(node, s, to)
	switch zero := value.String("0"); {
	case t.Runtime == nil:
	case e.Const == nil || e.Type == value.Numeric:
		panic(value.Unsupported("a frame offset that is neither a constant nor a parameter"))
	case e.Const.Null:
		value.Raise(sqlerr.NullValueNotAllowed, "frame offset must not be null")
	case value.Compare(e.Type, e.Const, &zero) < 0:
		value.Raise("22013", "frame offset must not be negative")
	case mode == "RANGE" && order[0].Type == value.TimestampTZ && e.Const.Days|e.Const.Months != 0 && !value.IsUTC(t.b.Facts.Zone):
		panic(value.Unsupported("a frame of days or months over a timestamptz, outside UTC,").WithHint("Give the offset in hours, or order by a timestamp."))
	}
	return e.SQL
}
