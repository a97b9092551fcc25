package expr

import (
	"bytes"
	"fmt"
	"slices"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// relation is the set of outcomes for which a comparison holds.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

// holds is 1 if the relation has the outcome order, which is -1, 0 or 1.
func (r relation) holds(order int) int64 { return int64(r >> (order + 1) & 1) }

func (r relation) mirrored() relation { return r&equal | r&less<<2 | r&greater>>2 }

// align returns x and y in one representation.
func (c *Compiler) align(x, y operand) (a, b *node) {
	// A boolean counts as 0 or 1, but not against a limit that it can never pass.
	count := func(x, other operand) operand {
		if x.kind() != column.Bool || !isNumber(other.kind()) {
			return x
		}
		if other.isValue() {
			if limit := c.floats(other.node).constant.Floats[0]; limit < 0 || limit > 1 {
				panic(refusal(sqlerr.DatatypeMismatch, other.at, "sum(condition) counts the rows for which it holds.",
					"a boolean is 0 or 1, and cannot be compared with %v", limit))
			}
		}
		return x.with(c.cast(x, column.Of(column.Int4)))
	}
	t, nodes := c.unify("a comparison", count(x, y), count(y, x))
	if t.Kind == column.JSON {
		panic(refusal(sqlerr.DatatypeMismatch, x.at, "Cast it to jsonb or to text.", "values of type json cannot be compared"))
	}
	return nodes[0], nodes[1]
}

// compare binds a comparison, under the semantics in force.
func (c *Compiler) compare(r relation, x, y operand) *node {
	a, b := c.align(x, y)
	if a.kind() == column.JSONB && r != r.mirrored() {
		panic(refusal(sqlerr.DatatypeMismatch, x.at, "Cast it to text.", "values of type jsonb have no order"))
	}
	return c.relate(r, a, b, c.options.DolphinDB)
}

// relate compares nodes of one representation. With ordered, NULL is the
// smallest value.
func (c *Compiler) relate(r relation, a, b *node, ordered bool) *node {
	// A constant goes on the right; without one, > becomes <.
	if !b.isValue() && (a.isValue() || r&^equal == greater) {
		r, a, b = r.mirrored(), b, a
	}
	operation, args := fmt.Sprint("compare ", r, ordered), []*node{a, b}
	var test kernel
	switch class := a.kind().Class(); {
	case class == column.BytesClass:
		test = compareBytes(r)
	case !b.isValue() && class == column.IntClass:
		test = compareVectors[int64](r)
	case !b.isValue():
		test = compareVectors[float64](r)
	case class == column.IntClass:
		test, operation, args = compareConstant(r, b.constant.Ints[0]), operation+b.identity, args[:1]
	default:
		test, operation, args = compareConstant(r, b.constant.Floats[0]), operation+b.identity, args[:1]
	}
	return c.apply(operation, column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
		test(out, in)
		if !ordered {
			inheritNulls(out, in)
			return
		}
		for _, v := range in {
			for i, null := range v.Nulls {
				if null {
					out.Ints[i] = r.holds(int(bit(len(in) > 1 && in[1].IsNull(i)) - bit(in[0].IsNull(i))))
				}
			}
		}
	}, args...)
}

//go:noinline
func compareBytes(r relation) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		rs := resize[int64](out, in[0].Len())
		for i := range rs {
			rs[i] = r.holds(bytes.Compare(in[0].Bytes(i), in[1].Bytes(i)))
		}
	}
}

// compareVectors takes any relation but the two that mirror less.
//
//go:noinline
func compareVectors[T number](r relation) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		xs := values[T](in[0])
		ys, rs := values[T](in[1])[:len(xs)], resize[int64](out, len(xs))[:len(xs)]
		switch r {
		case less:
			for i, x := range xs {
				rs[i] = bit(x < ys[i])
			}
		case less | equal:
			for i, x := range xs {
				rs[i] = bit(x <= ys[i])
			}
		case equal:
			for i, x := range xs {
				rs[i] = bit(x == ys[i])
			}
		default:
			for i, x := range xs {
				rs[i] = bit(x != ys[i])
			}
		}
	}
}

//go:noinline
func compareConstant[T number](r relation, y T) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		xs := values[T](in[0])
		rs := resize[int64](out, len(xs))[:len(xs)]
		switch r {
		case less:
			for i, x := range xs {
				rs[i] = bit(x < y)
			}
		case less | equal:
			for i, x := range xs {
				rs[i] = bit(x <= y)
			}
		case greater:
			for i, x := range xs {
				rs[i] = bit(x > y)
			}
		case greater | equal:
			for i, x := range xs {
				rs[i] = bit(x >= y)
			}
		case equal:
			for i, x := range xs {
				rs[i] = bit(x == y)
			}
		default:
			for i, x := range xs {
				rs[i] = bit(x != y)
			}
		}
	}
}

func comparison(r relation) binder {
	return func(c *Compiler, _ string, args []operand) *node { return c.compare(r, args[0], args[1]) }
}

func bindBetween(c *Compiler, _ string, args []operand) *node {
	return c.and(c.compare(greater|equal, args[0], args[1]), c.compare(less|equal, args[0], args[2]))
}

func bindNotDistinct(c *Compiler, _ string, args []operand) *node {
	a, b := c.align(args[0], args[1])
	return c.relate(equal, a, b, true)
}

// bindIn searches a sorted list of the constants, and compares with the rest.
func bindIn(c *Compiler, _ string, args []operand) *node {
	var tested *node
	var constants []*node
	result := c.integer(column.Bool, 0)
	for _, item := range args[1:] {
		a, b := c.align(args[0], item)
		if b.isValue() && (tested == nil || tested == a) {
			tested, constants = a, append(constants, b)
		} else {
			result = c.or(result, c.relate(equal, a, b, c.options.DolphinDB))
		}
	}
	if tested == nil {
		return result
	}
	operation, set := []byte("in"), column.NewVector(tested.typ)
	var texts []string
	for _, n := range constants {
		operation = append(operation, n.identity...)
		if set.Type.Kind.Class() == column.BytesClass {
			texts = append(texts, string(n.constant.Bytes(0)))
		} else {
			set.AppendValue(n.constant, 0)
		}
	}
	var search kernel
	switch tested.kind().Class() {
	case column.IntClass:
		search = member(set.Ints)
	case column.FloatClass:
		search = member(set.Floats)
	default:
		known := map[string]int64{}
		for _, text := range texts {
			known[text] = 1
		}
		search = byRow(func(in []*column.Vector, i int) int64 { return known[string(in[0].Bytes(i))] })
	}
	found := c.apply(string(operation), column.Of(column.Bool), search, tested)
	if c.options.DolphinDB {
		found = c.isTrue(found)
	}
	return c.or(result, found)
}

func member[T number](set []T) kernel {
	slices.Sort(set)
	return unary(func(x T) (int64, bool) {
		_, found := slices.BinarySearch(set, x)
		return bit(found), true
	})
}
