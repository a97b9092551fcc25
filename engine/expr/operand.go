package expr

import (
	"math"
	"slices"
	"strconv"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// operand is one use of a node, with what the way it was written implies.
type operand struct {
	*node
	at int
	// literal is set when its values are literals or are computed from them alone.
	// Beside a value in a real column's unit, they are rounded to real.
	literal bool
	// untyped marks a string or NULL, which takes the type of what it meets.
	untyped bool
	// digits is a number as typed, so that it is rounded to real once, not twice.
	digits string
}

// with returns the operand with other values.
func (x operand) with(n *node) operand { return operand{node: n, at: x.at, literal: x.literal} }

func (c *Compiler) number(s *syntax) operand {
	x := operand{literal: true, digits: s.name}
	if i, err := strconv.ParseInt(s.name, 10, 64); err == nil {
		x.node = c.integer(column.Int8, i)
		if fits(i, column.Int4) {
			x.node = c.integer(column.Int4, i)
		}
		return x
	}
	f, err := strconv.ParseFloat(s.name, 64)
	if err != nil {
		panic(refusal(sqlerr.NumericValueOutOfRange, s.at, "Write 'Infinity' for a number above all others.",
			`"%.100s" is out of range for type double precision`, s.name))
	}
	x.node = c.float(column.Float8, f)
	return x
}

func fits(x int64, k column.Kind) bool {
	return k == column.Int8 || k == column.Int4 && x == int64(int32(x)) || x == int64(int16(x))
}

func isFloat(k column.Kind) bool { return k.Class() == column.FloatClass }

func isNumber(k column.Kind) bool { return k.IsInteger() || isFloat(k) }

// isPoint is true of the kinds that name a moment.
func isPoint(k column.Kind) bool { return k == column.Date || k.IsTimestamp() }

// typed reads an untyped operand as a value of kind k, and leaves others alone.
func (c *Compiler) typed(x operand, k column.Kind) operand {
	if !x.untyped {
		return x
	}
	return x.with(c.cast(x, column.Of(k)))
}

// adopt reads a literal as it is meant beside the values of other.
func (c *Compiler) adopt(x operand, other *node) operand {
	x = c.typed(x, other.kind())
	switch {
	case !x.literal || !isNumber(x.kind()):
	case other.real && x.constant == nil:
		return x.with(c.cast(x, column.Of(column.Float4)))
	case other.real && x.isValue():
		exact := c.floats(x.node).constant.Floats[0]
		rounded := float64(float32(exact))
		if x.digits != "" {
			rounded, _ = strconv.ParseFloat(x.digits, 32)
		}
		// A literal beyond the range of real keeps its value.
		if rounded == exact || rounded != 0 && !math.IsInf(rounded, 0) {
			return x.with(c.float(column.Float4, rounded))
		}
	case x.isValue() && x.kind().IsInteger() && other.kind().IsInteger() && fits(x.constant.Ints[0], other.kind()):
		return x.with(c.integer(other.kind(), x.constant.Ints[0]))
	}
	return x
}

// unify returns the type that holds the values of all xs, and their nodes in
// its representation. what names the construct, for errors.
func (c *Compiler) unify(what string, xs ...operand) (column.Type, []*node) {
	lead := slices.IndexFunc(xs, func(x operand) bool { return !x.literal })
	if lead < 0 {
		lead = max(0, slices.IndexFunc(xs, func(x operand) bool { return !x.untyped }))
	}
	t, nodes := xs[lead].typ, make([]*node, len(xs))
	for i, x := range xs {
		nodes[i] = c.adopt(x, xs[lead].node).node
		a, b := t.Kind, nodes[i].kind()
		switch {
		case t == nodes[i].typ:
		case a == b || a.IsInteger() && b.IsInteger() || isPoint(a) && isPoint(b):
			t = column.Of(max(a, b))
		case isNumber(a) && isNumber(b):
			t = column.Of(column.Float8)
		case a.IsText() && b.IsText():
			t = column.Of(column.Text)
		default:
			panic(refusal(sqlerr.DatatypeMismatch, x.at, "Cast one of them, as in x::float8 or x::text.",
				"%s cannot mix %s with %s", what, t, nodes[i].typ))
		}
	}
	for i, n := range nodes {
		switch {
		case isFloat(t.Kind):
			nodes[i] = c.floats(n)
		case isPoint(t.Kind) && n.kind() != t.Kind:
			nodes[i] = c.cast(operand{node: n}, t)
		}
	}
	return t, nodes
}

// inUnit marks n as in the unit of a real column if its sources are, constants apart.
func inUnit(n *node, sources ...*node) *node {
	some := slices.ContainsFunc(sources, func(x *node) bool { return x.real && x.constant == nil })
	if some && n.constant == nil && !slices.ContainsFunc(sources, func(x *node) bool { return !x.real && x.constant == nil }) {
		n.real = true
	}
	return n
}

func mismatch(what, wanted string, x operand, hint string) *sqlerr.Error {
	return refusal(sqlerr.DatatypeMismatch, x.at, hint, "%s takes %s, not %s", what, wanted, x.typ)
}

// condition returns the node of a boolean operand.
func (c *Compiler) condition(what string, x operand) *node {
	if x.untyped && !x.isValue() {
		x = c.typed(x, column.Bool)
	}
	if x.kind() != column.Bool {
		hint := "Make it a comparison, as in x <> 0."
		if what == "OR" && x.kind().IsText() {
			hint = "In a metric || means OR: it does not join text."
		}
		panic(mismatch(what, "a boolean", x, hint))
	}
	return x.node
}

// numeric returns the node of a number, or of a boolean that counts as one.
func (c *Compiler) numeric(what string, x operand) *node {
	x = c.typed(x, column.Float8)
	if !isNumber(x.kind()) && x.kind() != column.Bool {
		hint := "Cast it, as in x::float8."
		if x.kind().Class() == column.IntClass {
			hint = "extract(epoch FROM x) gives its seconds."
		}
		panic(mismatch(what, "a number", x, hint))
	}
	return x.node
}

// whole is numeric for what must be an integer.
func (c *Compiler) whole(what string, x operand) *node {
	x = c.typed(x, column.Int8)
	if isFloat(c.numeric(what, x).kind()) {
		panic(mismatch(what, "an integer", x, "Round it first, with round(x)."))
	}
	return x.node
}

// text returns the node of an operand that is text.
func (c *Compiler) text(what string, x operand) *node {
	if !x.kind().IsText() {
		panic(mismatch(what, "text", x, "Cast it, as in x::text."))
	}
	return x.node
}

// fixed returns the one value of n, which is the node of x.
func fixed(what, argument string, x operand, n *node) *column.Vector {
	if !n.isValue() {
		panic(refusal(sqlerr.DatatypeMismatch, x.at, "Write a value there, other than NULL.", "the %s of %s must be a constant", argument, what))
	}
	return n.constant
}
