package expr

import (
	"math"
	"math/bits"

	"tocsin/storage/column"
)

// bindArithmetic binds + - * / \ and %. Integers give a bigint, and all else a float8.
func bindArithmetic(c *Compiler, operator string, args []operand) *node {
	if isTemporal(args[0].kind()) || isTemporal(args[1].kind()) {
		return c.timeArithmetic(operator, args[0], args[1])
	}
	what := "operator " + operator
	a, b := c.numeric(what, args[0]), c.numeric(what, args[1])
	integers := !isFloat(a.kind()) && !isFloat(b.kind())
	switch {
	case operator == "%":
		return c.remainder(a, b, c.options.DolphinDB)
	case operator == "/" && integers && c.options.DolphinDB:
		return c.apply("floor /", column.Of(column.Int8), binary(func(x, y int64) (int64, bool) {
			if y == 0 || x == math.MinInt64 && y == -1 {
				return 0, false
			}
			return x/y - bit(x%y != 0 && x^y < 0), true
		}), a, b)
	case operator == "/" || operator == `\`:
		return c.floatArithmetic('/', a, b)
	case integers:
		return c.apply(operator, column.Of(column.Int8), integerKernel(operator[0]), a, b)
	}
	return c.floatArithmetic(operator[0], a, b)
}

func (c *Compiler) floatArithmetic(operator byte, a, b *node) *node {
	return c.apply(string(operator), column.Of(column.Float8), func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Floats
		ys, rs := in[1].Floats[:len(xs)], resize[float64](out, len(xs))[:len(xs)]
		// One more than the largest exponent carries into the sign bit of odd.
		const exponent, carry = 0x7ff << 52, 1 << 52
		var odd uint64
		switch operator {
		case '+':
			for i, x := range xs {
				rs[i] = x + ys[i]
				odd |= math.Float64bits(rs[i])&exponent + carry
			}
		case '-':
			for i, x := range xs {
				rs[i] = x - ys[i]
				odd |= math.Float64bits(rs[i])&exponent + carry
			}
		case '*':
			for i, x := range xs {
				rs[i] = x * ys[i]
				odd |= math.Float64bits(rs[i])&exponent + carry
			}
		case '/':
			for i, x := range xs {
				rs[i] = x / ys[i]
				odd |= math.Float64bits(rs[i])&exponent + carry
			}
		}
		if odd>>63 != 0 {
			for i, r := range rs {
				if !valid(r, xs[i], ys[i]) || operator == '/' && ys[i] == 0 {
					setNull(out, i)
				}
			}
		}
		inheritNulls(out, in)
	}, c.floats(a), c.floats(b))
}

//go:noinline
func integerKernel(operator byte) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Ints
		ys, rs := in[1].Ints[:len(xs)], resize[int64](out, len(xs))[:len(xs)]
		switch operator {
		case '+':
			for i, x := range xs {
				var ok bool
				rs[i], ok = add(x, ys[i])
				if !ok {
					setNull(out, i)
				}
			}
		case '-':
			for i, x := range xs {
				var ok bool
				rs[i], ok = subtract(x, ys[i])
				if !ok {
					setNull(out, i)
				}
			}
		case '*':
			for i, x := range xs {
				var ok bool
				rs[i], ok = multiply(x, ys[i])
				if !ok {
					setNull(out, i)
				}
			}
		}
		inheritNulls(out, in)
	}
}

func add(x, y int64) (r int64, ok bool) {
	r = x + y
	return r, (x^r)&(y^r) >= 0
}

func subtract(x, y int64) (r int64, ok bool) {
	r = x - y
	return r, (x^y)&(x^r) >= 0
}

func multiply(x, y int64) (r int64, ok bool) {
	high, low := bits.Mul64(uint64(x), uint64(y))
	return int64(low), int64(high)-x>>63&y-y>>63&x == int64(low)>>63
}

// remainder has the sign of a, or with floored that of b.
func (c *Compiler) remainder(a, b *node, floored bool) *node {
	operation := "%"
	if floored {
		operation = "mod"
	}
	if isFloat(a.kind()) || isFloat(b.kind()) {
		return c.apply(operation, column.Of(column.Float8), binary(func(x, y float64) (float64, bool) {
			r := withSignOf(y, math.Mod(x, y), floored)
			return r, !math.IsNaN(r)
		}), c.floats(a), c.floats(b))
	}
	return c.apply(operation, column.Of(column.Int8), binary(func(x, y int64) (int64, bool) {
		if y == 0 {
			return 0, false
		}
		return withSignOf(y, x%y, floored), true
	}), a, b)
}

func withSignOf[T number](divisor, remainder T, floored bool) T {
	if floored && remainder != 0 && remainder < 0 != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}

// signed returns the node of a number or an interval.
func (c *Compiler) signed(what string, x operand) *node {
	if x.kind() == column.Interval {
		return x.node
	}
	return c.numeric(what, x)
}

func bindNegate(c *Compiler, name string, args []operand) *node {
	x := c.signed(name, args[0])
	if isFloat(x.kind()) {
		return inUnit(c.apply("negate", x.typ, unary(func(x float64) (float64, bool) { return -x, true }), x), x)
	}
	t := column.Of(column.Int8)
	if x.kind() == column.Interval {
		t = x.typ
	}
	return c.apply("negate", t, unary(func(x int64) (int64, bool) { return subtract(0, x) }), x)
}

func bindAbs(c *Compiler, name string, args []operand) *node {
	x := c.signed(name, args[0])
	k := x.kind()
	if !isFloat(k) {
		return c.apply(name, x.typ, unary(func(x int64) (int64, bool) {
			x = max(x, -x)
			return x, x >= 0 && (k == column.Interval || fits(x, k))
		}), x)
	}
	return inUnit(c.apply(name, x.typ, func(out *column.Vector, in []*column.Vector) {
		xs := in[0].Floats
		rs := resize[float64](out, len(xs))[:len(xs)]
		for i, x := range xs {
			rs[i] = math.Abs(x)
		}
		inheritNulls(out, in)
	}, x), x)
}
