package builtin

import (
	"fmt"
	"math"
	"strconv"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/value"
)

const ints = " for int2 int4 int8"

func init() {
	for _, op := range []struct {
		name, sql string
		ints      func(t *value.Type, x, y int64) int64
		floats    func(t *value.Type, x, y float64) datum
		numbers   func(x, y value.Number) value.Number
	}{
		{"+", "+", value.Add, func(t *value.Type, x, y float64) datum { return value.CheckFloat(t, x+y, eitherInf(x, y), true) }, value.Number.Add},
		{"-", "-", subtract, func(t *value.Type, x, y float64) datum { return value.CheckFloat(t, x-y, eitherInf(x, y), true) }, value.Number.Sub},
		{"*", "*", value.Mul, func(t *value.Type, x, y float64) datum {
			return value.CheckFloat(t, x*y, eitherInf(x, y), x == 0 || y == 0)
		}, value.Number.Mul},
		{"/", "//", divide, divideFloats, value.Number.Div},
		{"%", "%", modulo, nil, value.Number.Mod},
	} {
		onInts := func(c *call, a []datum) datum { return value.CheckInt(c.result, op.ints(c.result, a[0].Int, a[1].Int)) }
		sigs := []string{"(T,T) T" + ints}
		if op.floats != nil {
			sigs = append(sigs, "(int2,T) T for int4 int8", "(T,int2) T for int4 int8", "(int4,int8) int8", "(int8,int4) int8")
			for _, sig := range []string{"(T,T) T for float4 float8", "(float4,float8) float8", "(float8,float4) float8"} {
				register([]entry{{sig: op.name + sig, render: renderFloats(op.name),
					run: func(c *call, a []datum) datum { return op.floats(c.result, a[0].Float, a[1].Float) }}})
			}
		}
		for _, sig := range sigs {
			register([]entry{{sig: op.name + sig, run: onInts, render: func(_ *Builder, a []Term) Term {
				if divisor := a[1].Const; op.name == "%" && (divisor == nil || divisor.Int == -1) {
					return Term{} // DuckDB refuses the least integer modulo -1
				}
				return Fill(wider(a[0].Type, a[1].Type), "($1 "+op.sql+" $2)", a...)
			}}})
		}
		register([]entry{{sig: op.name + "(numeric,numeric) numeric", run: numbers2(op.numbers), render: renderDecimals(op.name)}})
	}
	register([]entry{
		{sig: "+(T) T for int2 int4 int8 float4 float8 numeric", run: identity, render: func(_ *Builder, a []Term) Term { return a[0] }},
		{sig: "-(T) T" + ints, sql: "(- $1)", run: func(c *call, a []datum) datum { return value.CheckInt(c.result, subtract(c.result, 0, a[0].Int)) }},
		{sig: "-(T) T for float4 float8", sql: "(- $1)", run: func(_ *call, a []datum) datum { return value.Float(-a[0].Float) }},
		{sig: "-(numeric) numeric", run: numbers1(value.Number.Neg), render: onDecimal("(- $1)", -1)},
		{sig: "&(T,T) T" + ints, sql: "($1 & $2)", run: ints2(func(x, y int64) int64 { return x & y })},
		{sig: "|(T,T) T" + ints, sql: "($1 | $2)", run: ints2(func(x, y int64) int64 { return x | y })},
		{sig: "#(T,T) T" + ints, run: ints2(func(x, y int64) int64 { return x ^ y })},
		{sig: "~(T) T" + ints, run: func(_ *call, a []datum) datum { return value.Int(^a[0].Int) }},
		{sig: "<<(T,int4) T" + ints, run: func(c *call, a []datum) datum {
			spare := 64 - 8*c.result.Size
			return value.Int(a[0].Int << shiftCount(c, a) << spare >> spare)
		}},
		{sig: ">>(T,int4) T" + ints, run: func(c *call, a []datum) datum { return value.Int(a[0].Int >> shiftCount(c, a)) }},
		{sig: "mod(T,T) T for int2 int4 int8 numeric", render: func(b *Builder, a []Term) Term { return b.Call("%", a...) }},
		{sig: "@(T) T for int2 int4 int8 float4 float8 numeric", render: func(b *Builder, a []Term) Term { return b.Call("abs", a...) }},
		{sig: "^(T,T) T for float8 numeric", render: func(b *Builder, a []Term) Term { return b.Call("power", a...) }},
		{sig: "|/(float8) float8", render: func(b *Builder, a []Term) Term { return b.Call("sqrt", a...) }},
	})
}

func wider(x, y *value.Type) *value.Type {
	if cast.Rank(x) > cast.Rank(y) {
		return x
	}
	return y
}

func identity(_ *call, a []datum) datum { return a[0] }

func ints2(f func(x, y int64) int64) impl {
	return func(c *call, a []datum) datum { return value.CheckInt(c.result, f(a[0].Int, a[1].Int)) }
}

func numbers1(f func(value.Number) value.Number) impl {
	return func(_ *call, a []datum) datum { return f(value.ParseNumber(a[0].Bytes)).Datum() }
}

func numbers2(f func(x, y value.Number) value.Number) impl {
	return func(_ *call, a []datum) datum {
		return f(value.ParseNumber(a[0].Bytes), value.ParseNumber(a[1].Bytes)).Datum()
	}
}

func shiftCount(c *call, a []datum) int64 { return a[1].Int & (8*int64(max(c.result.Size, 4)) - 1) }

func subtract(t *value.Type, x, y int64) int64 {
	if (x-y < x) != (y > 0) {
		value.OutOfRange(t)
	}
	return x - y
}

func divide(t *value.Type, x, y int64) int64 {
	if y == -1 {
		return subtract(t, 0, x)
	}
	return (x - modulo(t, x, y)) / y
}

func modulo(_ *value.Type, x, y int64) int64 {
	if y == 0 {
		value.DivisionByZero()
	}
	return x % y
}

func eitherInf(x, y float64) bool { return math.IsInf(x, 0) || math.IsInf(y, 0) }

func divideFloats(t *value.Type, x, y float64) datum {
	if y == 0 && !math.IsNaN(x) {
		value.DivisionByZero()
	}
	return value.CheckFloat(t, x/y, math.IsInf(x, 0), x == 0 || math.IsInf(y, 0))
}

// renderFloats leaves to DuckDB what cannot go out of range, which it would not
// report: adding a modest constant, or scaling a real by one in double precision.
func renderFloats(operator string) func(*Builder, []Term) Term {
	modest := func(t Term) bool {
		return t.Const != nil && !t.Const.Null && math.Abs(t.Const.Float) < 1e15
	}
	return func(_ *Builder, a []Term) Term {
		result := value.Float8
		if a[0].Type == value.Float4 && a[1].Type == value.Float4 {
			result = value.Float4
		}
		if (operator == "+" || operator == "-") && (modest(a[0]) || modest(a[1])) {
			return Fill(result, "($1 "+operator+" $2)", a...)
		}
		scales := func(real, factor Term) bool {
			return real.Type == value.Float4 && result == value.Float8 && modest(factor) && math.Abs(factor.Const.Float) > 1e-15
		}
		if scales(a[0], a[1]) || operator == "*" && scales(a[1], a[0]) {
			return Fill(result, "($1 "+operator+" $2)", a...)
		}
		return Term{}
	}
}

// renderDecimals leaves to DuckDB the operations whose result has a fixed scale.
func renderDecimals(operator string) func(*Builder, []Term) Term {
	return func(b *Builder, a []Term) Term {
		x, y := a[0].Type, a[1].Type
		if x.Rep != value.RepDecimal || y.Rep != value.RepDecimal {
			return Term{}
		}
		scale := max(x.Scale, y.Scale)
		switch operator {
		case "*":
			scale = x.Scale + y.Scale
		case "/":
			return bucket(b, a)
		case "%":
			return Term{}
		}
		if scale > maxFixedScale {
			return Term{}
		}
		return Fill(value.Decimal(scale), "CAST($1 "+operator+" $2 AS $T)", a...)
	}
}

var divideNumbers = &entry{run: numbers2(value.Number.Div)}

// bucket divides an epoch by whole seconds, and notes how to get the floor of
// that without numerics. Up to a day, the quotient's rounding cannot change it.
func bucket(b *Builder, a []Term) Term {
	if a[0].micros == "" || a[1].Const == nil {
		return Term{}
	}
	seconds, err := strconv.ParseInt(a[1].Const.Text(), 10, 64)
	if err != nil || seconds < 1 || seconds*value.Second > value.Day {
		return Term{}
	}
	t := b.callGo("divide", divideNumbers, value.Numeric, a)
	t.floor = Fill(value.Int8, "($1 // $2 - CAST($1 % $2 < 0 AS BIGINT))", Term{SQL: a[0].micros}, b.Literal(value.Int8, value.Int(seconds*value.Second))).SQL
	return t
}

// onDecimal uses a template for a numeric of fixed scale. The result has the
// given scale or, if that is negative, the argument's.
func onDecimal(template string, scale int) func(*Builder, []Term) Term {
	return func(_ *Builder, a []Term) Term {
		result := a[0].Type
		if result.Rep != value.RepDecimal {
			return Term{}
		}
		if scale >= 0 {
			result = value.Decimal(scale)
		}
		return Fill(result, fmt.Sprintf("CAST(%s AS $T)", template), a[0])
	}
}
