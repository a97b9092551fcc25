package expr

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	second = int64(1e6)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

func isTemporal(k column.Kind) bool { return isPoint(k) || k == column.Time || k == column.Interval }

// bounds are the least and greatest finite values that a result of kind k may
// have: PostgreSQL's, as far as 64 bits from 1970 reach.
func bounds(k column.Kind) (low, high int64) {
	const firstDay = -2440588
	switch {
	case k == column.Date:
		return firstDay, 2145042905
	case k.IsTimestamp():
		return firstDay * day, column.InfiniteTimestamp - 2*day
	}
	return -math.MaxInt64, math.MaxInt64
}

func isInfinite(x int64, k column.Kind) bool {
	return k == column.Date && max(x, -x) == column.InfiniteDate || k.IsTimestamp() && max(x, -x) == column.InfiniteTimestamp
}

// shift binds a + b or a - b with a result of kind k. An infinite time gives NULL.
func (c *Compiler) shift(operator string, k column.Kind, a, b *node) *node {
	f, aKind, bKind := add, a.kind(), b.kind()
	if operator == "-" {
		f = subtract
	}
	low, high := bounds(k)
	return c.apply("time "+operator, column.Of(k), binary(func(x, y int64) (int64, bool) {
		if k == column.Time {
			r, _ := f(x, y%day)
			return withSignOf(day, r%day, true), true
		}
		r, ok := f(x, y)
		return r, ok && r >= low && r <= high && !isInfinite(x, aKind) && !isInfinite(y, bKind)
	}), a, b)
}

// timeArithmetic binds an operator with a time or an interval on either side.
func (c *Compiler) timeArithmetic(operator string, x, y operand) *node {
	if operator == "+" && (x.kind() == column.Interval || !isTemporal(x.kind())) && isTemporal(y.kind()) ||
		operator == "*" && x.kind() != column.Interval {
		x, y = y, x
	}
	additive := operator == "+" || operator == "-"
	x = c.typed(x, y.kind())
	if y.untyped && y.isValue() && operator == "-" && isPoint(x.kind()) {
		// In ts - '1 hour' the string is an interval, and in ts - '2024-01-01' a time.
		if _, err := column.ParseDuration(string(y.constant.Bytes(0))); err != nil {
			y = c.typed(y, x.kind())
		}
	}
	y = c.typed(y, column.Interval)
	a, b, divides := x.kind(), y.kind(), operator == "/" || operator == `\`
	switch {
	case additive && b == column.Interval && isTemporal(a):
		if a == column.Date {
			a, x.node = column.Timestamp, c.cast(x, column.Of(column.Timestamp))
		}
		return c.shift(operator, a, x.node, y.node)
	case additive && a == column.Date && b.IsInteger():
		return c.shift(operator, a, x.node, y.node)
	case operator == "-" && a == column.Date && b == column.Date:
		return c.shift(operator, column.Int8, x.node, y.node)
	case operator == "-" && (isPoint(a) && isPoint(b) || a == column.Time && b == column.Time):
		_, nodes := c.unify("operator -", x, y)
		return c.shift(operator, column.Interval, nodes[0], nodes[1])
	case divides && a == column.Interval && b == column.Interval:
		return c.floatArithmetic('/', x.node, y.node)
	case (divides || operator == "*") && a == column.Interval && isNumber(b):
		if divides {
			operator = "/"
		}
		return c.apply("interval", column.Of(a), unary(func(x float64) (int64, bool) { return toInteger(math.RoundToEven(x)) }),
			c.floatArithmetic(operator[0], x.node, y.node))
	}
	panic(refusal(sqlerr.DatatypeMismatch, x.at, "A time moves by an interval, as in ts + '5 minutes'. extract(epoch FROM x) gives a number.",
		"operator %s cannot combine %s with %s", operator, x.typ, y.typ))
}

// fields are the parts of a clock reading, in microseconds from 1970 or from midnight.
var fields = map[string]struct {
	// ofDay is set on those that a value of type time has too.
	ofDay bool
	get   func(int64) int64
}{
	"hour":    {true, func(t int64) int64 { return within(t, day) / hour }},
	"minute":  {true, func(t int64) int64 { return within(t, hour) / minute }},
	"second":  {true, func(t int64) int64 { return within(t, minute) }},
	"epoch":   {true, func(t int64) int64 { return t }},
	"dow":     {false, func(t int64) int64 { return (within(t, 7*day)/day + 4) % 7 }},
	"isodow":  {false, func(t int64) int64 { return (within(t, 7*day)/day+3)%7 + 1 }},
	"day":     {false, func(t int64) int64 { return int64(civil(t).Day()) }},
	"doy":     {false, func(t int64) int64 { return int64(civil(t).YearDay()) }},
	"month":   {false, func(t int64) int64 { return int64(civil(t).Month()) }},
	"quarter": {false, func(t int64) int64 { return int64(civil(t).Month()+2) / 3 }},
	"week":    {false, func(t int64) int64 { _, week := civil(t).ISOWeek(); return int64(week) }},
	"year":    {false, func(t int64) int64 { year := civil(t).Year(); return int64(year) - bit(year <= 0) }},
}

func within(t, period int64) int64 { return withSignOf(period, t%period, true) }

func civil(t int64) time.Time { return time.UnixMicro(t).UTC() }

// field binds a part of a time. epoch and second are float8, the rest integer.
func (c *Compiler) field(what, name string, x operand) *node {
	x = c.typed(x, column.Timestamp)
	f, k := fields[name], x.kind()
	if !isPoint(k) && (k != column.Time || !f.ofDay) && (k != column.Interval || name != "epoch") {
		panic(mismatch(what, "a timestamp or a date", x, "A time of day has only hour, minute, second and epoch; an interval only epoch."))
	}
	if k == column.Date || k == column.TimestampTZ && name != "epoch" && c.options.Zone != time.UTC {
		k, x.node = column.Timestamp, c.cast(x, column.Of(column.Timestamp))
	}
	if name == "epoch" || name == "second" {
		return c.apply(name, column.Of(column.Float8), unary(func(t int64) (float64, bool) {
			return float64(f.get(t)) / float64(second), !isInfinite(t, k)
		}), x.node)
	}
	return c.apply(name, column.Of(column.Int4), unary(func(t int64) (int64, bool) { return f.get(t), !isInfinite(t, k) }), x.node)
}

func ofField(field string) binder {
	return func(c *Compiler, name string, args []operand) *node { return c.field(name, field, args[0]) }
}

func bindExtract(c *Compiler, name string, args []operand) *node {
	field := strings.ToLower(string(fixed(name, "field", args[0], c.text(name, args[0])).Bytes(0)))
	if _, ok := fields[field]; !ok {
		panic(refusal(sqlerr.FeatureNotSupported, args[0].at, "The fields are "+strings.Join(slices.Sorted(maps.Keys(fields)), ", ")+".",
			`extract has no field "%s"`, field))
	}
	return c.field(name, field, args[1])
}

func bindWeekday(c *Compiler, name string, args []operand) *node {
	if len(args) == 1 || fixed(name, "startFromSunday", args[1], c.condition(name, args[1])).Ints[0] == 1 {
		return c.field(name, "dow", args[0])
	}
	return c.apply("from Monday", column.Of(column.Int4), unary(func(d int64) (int64, bool) { return d - 1, true }),
		c.field(name, "isodow", args[0]))
}

func bindAtTimeZone(c *Compiler, name string, args []operand) *node {
	zone, err := column.LoadZone(string(fixed(name, "zone", args[1], c.text(name, args[1])).Bytes(0)))
	if err != nil {
		panic(placed(err, args[1].at, "Name a zone, as in 'Europe/Paris'."))
	}
	switch x := c.typed(args[0], column.TimestampTZ); x.kind() {
	case column.TimestampTZ:
		return c.castIn(zone, x, column.Of(column.Timestamp))
	case column.Timestamp:
		return c.castIn(zone, x, column.Of(column.TimestampTZ))
	}
	panic(mismatch(name, "a timestamp", args[0], "Cast it, as in x::timestamp."))
}
