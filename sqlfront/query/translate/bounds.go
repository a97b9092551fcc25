package translate

import (
	"math"
	"slices"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
)

// stored ties an expression to the column of a source whose value it has, so
// that a condition on it can spare the source work.
type stored struct {
	bounds *[]column.Bound
	place  int
	// local says that the column is a timestamp that was cast to an instant.
	local bool
}

// unbound returns columns whose sources must not be narrowed from outside,
// because their rows depend on other rows.
func unbound(columns []target) []target {
	return each(columns, func(c target) target {
		e := *c.expr
		e.stored, c.expr = nil, &e
		return c
	})
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "in": "="}

// bound tells the sources of a query what its WHERE needs of them. Each of these
// conditions rejects NULL, so they hold on either side of an outer join.
func (t *translator) bound(e *expr, l *level) {
	if e.op == "AND" {
		for _, kid := range e.kids {
			t.bound(kid, l)
		}
	}
	if mirrored[e.op] == "" || len(e.kids) < 2 {
		return
	}
	op, subject, limits := e.op, e.kids[0], e.kids[1:]
	if subject.Const != nil && len(limits) == 1 {
		op, subject, limits = mirrored[op], limits[0], e.kids[:1]
	}
	if subject.stored == nil || subject.find(func(e *expr) bool { return e.owner == l }) == nil ||
		slices.ContainsFunc(limits, func(e *expr) bool { return e.Const == nil || e.Const.Null || math.IsNaN(e.Const.Float) }) {
		return
	}
	ints, floats := each(limits, func(e *expr) int64 { return e.Const.Int }), each(limits, func(e *expr) float64 { return e.Const.Float })
	b := column.Bound{Column: subject.stored.place, Min: slices.Min(ints), Max: slices.Max(ints), FloatMin: slices.Min(floats), FloatMax: slices.Max(floats)}
	if subject.stored.local {
		b.Min, b.Max = slices.Min(t.clockTimes(b.Min)), slices.Max(t.clockTimes(b.Max))
	}
	switch op[0] {
	case '<':
		b.Min, b.FloatMin = math.MinInt64, math.Inf(-1)
	case '>':
		b.Max, b.FloatMax = math.MaxInt64, math.Inf(1)
	}
	*subject.stored.bounds = append(*subject.stored.bounds, b)
}

// clockTimes returns what the clocks show at an instant, under each offset in use around it.
func (t *translator) clockTimes(instant int64) []int64 {
	if value.Infinite(instant) {
		return []int64{instant}
	}
	return each([]int64{-value.Day, 0, value.Day}, func(shift int64) int64 { return instant + value.Offset(instant+shift, t.b.Facts.Zone) })
}
