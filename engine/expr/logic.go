package expr

import (
	"slices"

	"tocsin/storage/column"
)

func (c *Compiler) and(a, b *node) *node {
	return c.apply("and", column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Ints
		ys, rs := in[1].Ints[:len(xs)], resize[int64](out, len(xs))[:len(xs)]
		for i, x := range xs {
			rs[i] = x & ys[i]
		}
		for side, v := range in {
			other := in[1-side]
			for i, null := range v.Nulls {
				if null && (other.Ints[i] != 0 || other.IsNull(i)) {
					out.MarkNull(i)
				}
			}
		}
	}, a, b)
}

func (c *Compiler) or(a, b *node) *node {
	if a.isValue() && a.constant.Ints[0] == 0 {
		return b
	}
	return c.apply("or", column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Ints
		ys, rs := in[1].Ints[:len(xs)], resize[int64](out, len(xs))[:len(xs)]
		for i, x := range xs {
			rs[i] = x | ys[i]
		}
		for _, v := range in {
			for i, null := range v.Nulls {
				if null && rs[i] == 0 {
					out.MarkNull(i)
				}
			}
		}
	}, a, b)
}

func (c *Compiler) not(a *node) *node {
	return c.apply("not", column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Ints
		rs := resize[int64](out, len(xs))[:len(xs)]
		for i, x := range xs {
			rs[i] = x ^ 1
		}
		inheritNulls(out, in)
	}, a)
}

func (c *Compiler) isTrue(a *node) *node {
	return c.apply("is true", column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
		out.Ints = append(out.Ints, in[0].Ints...)
	}, a)
}

//go:noinline
func (c *Compiler) isNull(a *node) *node {
	return c.apply("is null", column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
		rs := resize[int64](out, in[0].Len())
		clear(rs)
		for i, null := range in[0].Nulls {
			rs[i] = bit(null)
		}
	}, a)
}

// choose is a where condition is true and b elsewhere, as values of type t.
func (c *Compiler) choose(t column.Type, condition, a, b *node) *node {
	pick := chooseBytes
	switch t.Kind.Class() {
	case column.IntClass:
		pick = chooseNumbers[int64]
	case column.FloatClass:
		pick = chooseNumbers[float64]
	}
	return inUnit(c.apply("choose", t, pick, condition, a, b), a, b)
}

func chooseNumbers[T number](out *column.Vector, in []*column.Vector) {
	conditions := in[0].Ints
	sides, rs := [2][]T{values[T](in[2]), values[T](in[1])}, resize[T](out, len(conditions))
	for i, condition := range conditions {
		rs[i] = sides[condition&1][i]
	}
	for side, v := range in[1:] {
		for i, null := range v.Nulls {
			if null && conditions[i] != int64(side) {
				out.MarkNull(i)
			}
		}
	}
}

func chooseBytes(out *column.Vector, in []*column.Vector) {
	for i, condition := range in[0].Ints {
		out.AppendValue(in[2-condition], i)
	}
}

// cases is the value of the first of conditions that is true. A further value
// is for when none is.
func (c *Compiler) cases(what string, conditions []*node, values []operand) *node {
	t, nodes := c.unify(what, values...)
	result := append(nodes, c.null(t))[len(conditions)]
	for i, condition := range slices.Backward(conditions) {
		result = c.choose(t, condition, nodes[i], result)
	}
	return result
}

// branches splits the arguments of CASE WHEN into its tests and its values.
func branches(args []operand) (tests, values []operand) {
	for ; len(args) > 1; args = args[2:] {
		tests, values = append(tests, args[0]), append(values, args[1])
	}
	return tests, append(values, args...)
}

func caseWhenValues(args []operand) []operand {
	_, values := branches(args)
	return values
}

func bindCaseWhen(c *Compiler, _ string, args []operand) *node {
	tests, values := branches(args)
	conditions := make([]*node, len(tests))
	for i, test := range tests {
		conditions[i] = c.condition("WHEN", test)
	}
	return c.cases("CASE", conditions, values)
}

func bindCase(c *Compiler, _ string, args []operand) *node {
	tests, values := branches(args[1:])
	conditions := make([]*node, len(tests))
	for i, test := range tests {
		conditions[i] = c.compare(equal, args[0], test)
	}
	return c.cases("CASE", conditions, values)
}

func bindIif(c *Compiler, name string, args []operand) *node {
	condition := c.condition(name, args[0])
	return c.cases(name, []*node{condition, c.not(condition)}, args[1:])
}

func bindCoalesce(c *Compiler, name string, args []operand) *node {
	t, nodes := c.unify(name, args...)
	result := nodes[0]
	for _, n := range nodes[1:] {
		result = c.choose(t, c.isNull(result), n, result)
	}
	return result
}

func bindNullIf(c *Compiler, _ string, args []operand) *node {
	x := c.typed(args[0], args[1].kind())
	a, b := c.align(x, args[1])
	return c.choose(x.typ, c.relate(equal, a, b, false), c.null(x.typ), x.node)
}

// extreme binds greatest or least, which skip NULLs.
func extreme(better relation) binder {
	return func(c *Compiler, name string, args []operand) *node {
		t, nodes := c.unify(name, args...)
		result := nodes[0]
		for _, n := range nodes[1:] {
			result = c.choose(t, c.or(c.isNull(result), c.relate(better, n, result, false)), n, result)
		}
		return result
	}
}
