package expr

import (
	"cmp"
	"fmt"
	"math"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// ofFloat binds a function of one float8. Outside its domain f gives NaN.
func ofFloat(f func(float64) float64) binder {
	return func(c *Compiler, name string, args []operand) *node {
		return c.apply(name, column.Of(column.Float8), unary(func(x float64) (float64, bool) {
			r := f(x)
			return r, valid(r, x, 0)
		}), c.floats(c.numeric(name, args[0])))
	}
}

// ofFloats is ofFloat for two arguments.
func ofFloats(f func(x, y float64) float64) binder {
	return func(c *Compiler, name string, args []operand) *node {
		return c.apply(name, column.Of(column.Float8), binary(func(x, y float64) (float64, bool) {
			r := f(x, y)
			return r, valid(r, x, y)
		}), c.floats(c.numeric(name, args[0])), c.floats(c.numeric(name, args[1])))
	}
}

// logarithm is exact at the powers of its base, which thresholds tend to be:
// the quotient alone makes log10(1000) less than 3.
func logarithm(x, base float64) float64 {
	if x <= 0 || base <= 0 || base == 1 {
		return math.NaN()
	}
	r := math.Log(x) / math.Log(base)
	if n := math.Round(r); math.Abs(r-n) < 1e-9 && math.Pow(base, n) == x {
		return n
	}
	return r
}

func bindLog(c *Compiler, name string, args []operand) *node {
	if len(args) == 1 {
		return ofFloat(math.Log)(c, "ln", args)
	}
	return ofFloats(logarithm)(c, name, args)
}

// toInteger converts a whole number, if a bigint can hold it.
func toInteger(x float64) (int64, bool) { return int64(x), x >= math.MinInt64 && x < math.MaxInt64 }

// rounding binds a function that rounds to a bigint.
func rounding(f func(float64) float64) binder {
	return func(c *Compiler, name string, args []operand) *node {
		x := c.numeric(name, args[0])
		if !isFloat(x.kind()) {
			return c.cast(operand{node: x}, column.Of(column.Int8))
		}
		return c.apply(name, column.Of(column.Int8), unary(func(x float64) (int64, bool) { return toInteger(f(x)) }), x)
	}
}

func bindRound(c *Compiler, name string, args []operand) *node {
	var digits int64
	if len(args) > 1 {
		digits = fixed(name, "digits", args[1], c.whole(name, args[1])).Ints[0]
	}
	switch {
	case digits == 0:
		return rounding(math.Round)(c, name, args)
	case digits < 0 || digits > 10:
		panic(refusal(sqlerr.InvalidParameterValue, args[1].at, "Give from 0 to 10 digits.", "round cannot keep %d digits", digits))
	}
	return ofFloat(func(x float64) float64 { return roundTo(x, int(digits)) })(c, fmt.Sprint("round to ", digits), args)
}

// roundTo rounds to that many digits after the point, halves away from zero.
func roundTo(x float64, digits int) float64 {
	scale := math.Pow10(digits)
	if math.Abs(x*scale) >= 1<<52 {
		return x
	}
	return math.Round(x*scale) / scale
}

func bindSignum(c *Compiler, name string, args []operand) *node {
	return c.apply(name, column.Of(column.Int4), unary(func(x float64) (int64, bool) {
		return int64(cmp.Compare(x, 0)), true
	}), c.floats(c.signed(name, args[0])))
}

func bitwise(f func(x, y int64) (int64, bool)) binder {
	return func(c *Compiler, name string, args []operand) *node {
		a, b := c.whole(name, args[0]), c.whole(name, args[1])
		return c.apply(name, column.Of(max(a.kind(), b.kind(), column.Int2)), binary(f), a, b)
	}
}
