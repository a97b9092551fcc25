package expr

import (
	"fmt"
	"math"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// floats returns a node whose values are those of a number, held as floats.
func (c *Compiler) floats(n *node) *node {
	if isFloat(n.kind()) {
		return n
	}
	return c.apply("float", column.Of(column.Float8), func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Ints
		rs := resize[float64](out, len(xs))[:len(xs)]
		for i, x := range xs {
			rs[i] = float64(x)
		}
		out.Nulls = append(out.Nulls, in[0].Nulls...)
	}, n)
}

// cast converts as PostgreSQL does, but a value that does not convert is NULL.
// A literal that does not is refused.
func (c *Compiler) cast(x operand, t column.Type) *node { return c.castIn(c.options.Zone, x, t) }

func (c *Compiler) castIn(zone *time.Location, x operand, t column.Type) *node {
	from, to := x.kind(), t.Kind
	var convert kernel
	switch {
	case x.typ == t:
		return x.node
	case to == column.Numeric:
		limit := math.Pow10(t.Precision - t.Scale)
		return c.apply("cast "+t.String(), column.Of(column.Float8), unary(func(x float64) (float64, bool) {
			x = roundTo(x, t.Scale)
			return x, math.Abs(x) < limit
		}), c.cast(x, column.Of(column.Float8)))
	case x.untyped && !x.isValue():
		return c.null(t)
	case x.untyped && !to.IsText():
		v := column.NewVector(t)
		if err := parseValue(v, x.constant.Bytes(0), zone); err != nil {
			e := placed(err, x.at, fmt.Sprintf("A value of type %s is wanted here.", t))
			if e.Code == sqlerr.InvalidTextRepresentation {
				e.Code = sqlerr.DatatypeMismatch
			}
			panic(e)
		}
		return c.constant(v)
	case (from.IsInteger() || from == column.Bool) && to == column.Float8:
		return c.floats(x.node)
	case (from.IsInteger() || from == column.Bool) && to.IsInteger():
		convert = unary(func(x int64) (int64, bool) { return x, fits(x, to) })
	case from == column.Bool && to == column.Float4:
		return c.cast(x.with(c.floats(x.node)), t)
	case from.IsInteger() && to == column.Bool:
		convert = unary(func(x int64) (int64, bool) { return bit(x != 0), true })
	case to == column.Varchar && t.Precision != column.Unspecified:
		x.node, convert = c.cast(x, column.Of(column.Text)), shorten(t.Precision)
	case from.IsText():
		convert = eachValue(func(out, v *column.Vector, i int) error { return parseValue(out, v.Bytes(i), zone) })
	case column.Assignable(from, to):
		convert = assign(zone)
	default:
		panic(refusal(sqlerr.DatatypeMismatch, x.at, "Convert it by way of text, or take a number from a time with extract.",
			"cannot cast %s to %s", x.typ, t))
	}
	operation := "cast"
	if from == column.TimestampTZ || to == column.TimestampTZ {
		operation += " in " + zone.String()
	}
	n := c.apply(operation, t, convert, x.node)
	if isFloat(to) {
		return inUnit(n, x.node)
	}
	return n
}

// parseValue appends the value that text spells, with NULL for NaN.
func parseValue(out *column.Vector, text []byte, zone *time.Location) error {
	if out.Type.Kind == column.Interval {
		d, err := column.ParseDuration(string(text))
		out.AppendInt(d)
		return err
	}
	err := out.ParseText(text, zone)
	if last := len(out.Floats) - 1; err == nil && last >= 0 && math.IsNaN(out.Floats[last]) {
		setNull(out, last)
	}
	return err
}

// eachValue is the kernel that has f append the result for each value that is
// not NULL. Where f fails the result is NULL.
//
//go:noinline
func eachValue(f func(out, v *column.Vector, i int) error) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		for i := range in[0].Len() {
			if in[0].IsNull(i) || f(out, in[0], i) != nil {
				out.Truncate(i)
				out.AppendNull()
			}
		}
	}
}

func assign(zone *time.Location) kernel {
	singly := eachValue(func(out, v *column.Vector, i int) error { return out.AppendCast(v, i, i+1, zone) })
	return func(out *column.Vector, in []*column.Vector) {
		if out.AppendCast(in[0], 0, in[0].Len(), zone) != nil {
			out.Reset()
			singly(out, in)
		}
	}
}
