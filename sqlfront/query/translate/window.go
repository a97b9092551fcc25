package translate

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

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
	excludePeers       = 0x30000
)

var exclusions = map[int32]string{0x8000: " EXCLUDE CURRENT ROW", 0x10000: " EXCLUDE GROUP", 0x20000: " EXCLUDE TIES"}

// windowSQL returns what goes after OVER, and the expressions in it.
func (t *translator) windowSQL(w *pg.WindowDef, m builtin.Match, s *scope) (sql string, parts []*expr) {
	if t.at(w.Location); w.Name != "" {
		w = t.namedWindow(w.Name, s)
	}
	t.windows++
	defer func() { t.windows-- }()
	partitionNodes, orderNodes := t.resolveWindow(w, s)
	parts = each(t.exprs(partitionNodes, s), t.sortable)
	if len(parts) > 0 {
		sql = "PARTITION BY " + strings.Join(each(parts, t.key), ", ")
	}
	order := t.sortKeys(orderNodes, s)
	sql += orderSQL(order, t.key)
	parts = append(parts, each(order, func(k sortKey) *expr { return k.expr })...)
	if len(order) == 0 && !s.grouped && seesArrival(m, w.FrameOptions) {
		if sql += orderSQL(s.arrival(), t.key); w.FrameOptions&frameGiven == 0 {
			return sql + " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING", parts
		}
	}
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
			return t.frameOffset(mode, offset, true, order, s) + " PRECEDING"
		}
		return t.frameOffset(mode, offset, false, order, s) + " FOLLOWING"
	}
	sql += " " + mode + " BETWEEN " + edge(w.FrameOptions, w.StartOffset) + " AND " + edge(w.FrameOptions>>1, w.EndOffset)
	return sql + exclusions[w.FrameOptions&0x38000], parts
}

// seesArrival reports whether, without ORDER BY, a window function's result shows the order of its rows.
func seesArrival(m builtin.Match, frame int32) bool {
	if slices.Contains([]string{"rank", "dense_rank", "percent_rank", "cume_dist"}, m.Name) {
		return false
	}
	if frame&frameGiven == 0 {
		return m.Kind == builtin.Window || keepsOrder(m)
	}
	return frame&(frameRange|frameGroups|excludePeers) == 0
}

func (t *translator) frameOffset(mode string, node *pg.Node, preceding bool, order []sortKey, s *scope) string {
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
		// The length of a day depends on the row.
		backwards := preceding == strings.HasPrefix(order[0].direction, " ASC")
		return t.call("elapsed", order[0].expr, e, t.literal(value.Bool, value.Truth(backwards))).SQL
	}
	return e.SQL
}
