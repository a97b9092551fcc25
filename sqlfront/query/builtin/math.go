package builtin

import (
	"math"
	"math/rand/v2"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

func init() {
	register([]entry{
		{sig: "abs(T) T" + ints, sql: "abs($1)", run: func(c *call, a []datum) datum {
			return value.CheckInt(c.result, max(a[0].Int, subtract(c.result, 0, a[0].Int)))
		}},
		{sig: "abs(T) T for float4 float8", sql: "abs($1)", run: floats1(math.Abs)},
		{sig: "abs(numeric) numeric", render: onDecimal("abs($1)", -1), run: numbers1(func(x value.Number) value.Number {
			if x.Sign() < 0 {
				return x.Neg()
			}
			return x
		})},
		{sig: "sign(float8) float8", run: floats1(func(x float64) float64 { return float64(value.Truth(x > 0).Int - value.Truth(x < 0).Int) })},
		{sig: "sign(numeric) numeric", run: numbers1(func(x value.Number) value.Number {
			if math.IsNaN(x.Special) {
				return x
			}
			return value.NumberOf(int64(x.Sign()))
		})},
		{sig: "ceil|ceiling(float8) float8", sql: "ceil($1)", run: floats1(math.Ceil)},
		{sig: "floor(float8) float8", sql: "floor($1)", run: floats1(math.Floor)},
		{sig: "trunc(float8) float8", sql: "trunc($1)", run: floats1(math.Trunc)},
		{sig: "round(float8) float8", run: floats1(math.RoundToEven)},
		{sig: "ceil|ceiling(numeric) numeric", run: rounding(value.Ceiling), render: onDecimal("ceil($1)", 0)},
		{sig: "floor(numeric) numeric", run: rounding(value.Floor), render: renderFloor},
		{sig: "trunc(numeric) numeric", run: rounding(value.Truncate), render: onDecimal("trunc($1)", 0)},
		{sig: "round(numeric) numeric", run: rounding(value.Round), render: onDecimal("$1", 0)},
		{sig: "trunc(numeric,int4) numeric", run: rounding(value.Truncate)},
		{sig: "round(numeric,int4) numeric", run: rounding(value.Round), render: func(b *Builder, a []Term) Term {
			if scale := a[1].Const; scale != nil && !scale.Null && scale.Int >= 0 && scale.Int <= maxFixedScale {
				return onDecimal("$1", int(scale.Int))(b, a)
			}
			return Term{}
		}},
		{sig: "div(numeric,numeric) numeric", run: numbers2(func(x, y value.Number) value.Number { return x.DivAt(y, 0, value.Truncate) })},
		{sig: "scale(numeric) int4", run: func(_ *call, a []datum) datum {
			_, scale, finite := value.NumericSize(a[0].Bytes)
			return datum{Int: int64(scale), Null: !finite}
		}},
		{sig: "trim_scale(numeric) numeric", run: numbers1(func(x value.Number) value.Number {
			for x.Scale > 0 && x.Rescale(x.Scale-1, value.Truncate).Sub(x).Sign() == 0 {
				x = x.Rescale(x.Scale-1, value.Truncate)
			}
			return x
		})},
		{sig: "sqrt(numeric) numeric", run: numbers1(value.Number.Sqrt)},
		{sig: "exp(numeric) numeric", run: numbers1(value.Number.Exp)},
		{sig: "ln(numeric) numeric", run: numbers1(value.Number.Ln)},
		{sig: "log|log10(numeric) numeric", run: numbers1(value.NumberOf(10).Log)},
		{sig: "log(numeric,numeric) numeric", run: numbers2(value.Number.Log)},
		{sig: "power|pow(numeric,numeric) numeric", run: numbers2(value.Number.Power)},
		{sig: "sqrt(float8) float8", run: floats1(func(x float64) float64 {
			if x < 0 {
				value.Raise(value.InvalidPower, "cannot take square root of a negative number")
			}
			return math.Sqrt(x)
		})},
		{sig: "cbrt(float8) float8", sql: "cbrt($1)"},
		{sig: "exp(float8) float8", render: guarded("exp($1)", func(_ *call, a []datum) {
			value.CheckFloat(value.Float8, math.Exp(a[0].Float), math.IsInf(a[0].Float, 0), math.IsInf(a[0].Float, 0))
		})},
		{sig: "ln(float8) float8", render: guarded("ln($1)", checkLogarithm)},
		{sig: "log|log10(float8) float8", render: guarded("log10($1)", checkLogarithm)},
		{sig: "power|pow(float8,float8) float8", render: guarded("pow($1, $2)", func(_ *call, a []datum) {
			x, y := a[0].Float, a[1].Float
			value.CheckPower(x, y)
			value.CheckFloat(value.Float8, math.Pow(x, y), eitherInf(x, y), x == 0 || eitherInf(x, y))
		})},
		{sig: "sin(float8) float8", render: guarded("sin($1)", within(math.MaxFloat64))},
		{sig: "cos(float8) float8", render: guarded("cos($1)", within(math.MaxFloat64))},
		{sig: "tan(float8) float8", render: guarded("tan($1)", within(math.MaxFloat64))},
		{sig: "asin(float8) float8", render: guarded("asin($1)", within(1))},
		{sig: "acos(float8) float8", render: guarded("acos($1)", within(1))},
		{sig: "atan(float8) float8", sql: "atan($1)"},
		{sig: "atan2(float8,float8) float8", sql: "atan2($1, $2)"},
		{sig: "tanh(float8) float8", sql: "tanh($1)"},
		{sig: "degrees(float8) float8", run: func(c *call, a []datum) datum { return divideFloats(c.result, a[0].Float, math.Pi/180) }},
		{sig: "radians(float8) float8", run: floats1(func(x float64) float64 { return x * (math.Pi / 180) })},
		{sig: "pi() float8", run: func(*call, []datum) datum { return value.Float(math.Pi) }},
		{sig: "random() float8", flags: volatile, run: func(*call, []datum) datum { return value.Float(rand.Float64()) }},
		{sig: "gcd(T,T) T for int4 int8", run: func(c *call, a []datum) datum {
			x, y := a[0].Int, a[1].Int
			for y != 0 {
				x, y = y, x%y
			}
			return value.CheckInt(c.result, max(x, subtract(c.result, 0, x)))
		}},
		{sig: "width_bucket(T,T,T,int4) int4 for float8 numeric", run: widthBucket},
	})
}

func floats1(f func(float64) float64) impl {
	return func(_ *call, a []datum) datum { return value.Float(f(a[0].Float)) }
}

func rounding(how value.Rounding) impl {
	return func(_ *call, a []datum) datum {
		scale := 0
		if len(a) > 1 {
			scale = int(max(-2000, min(a[1].Int, 2000)))
		}
		return value.ParseNumber(a[0].Bytes).Rescale(scale, how).Datum()
	}
}

func renderFloor(b *Builder, a []Term) Term {
	if a[0].floor != "" {
		return b.Cast(Raw(value.Int8, a[0].floor), value.Decimal(0))
	}
	return onDecimal("floor($1)", 0)(b, a)
}

// guarded has Go check the arguments and DuckDB compute the result. It uses the
// C library, as PostgreSQL does, and Go's differs from that in the last digit.
func guarded(template string, check func(*call, []datum)) func(*Builder, []Term) Term {
	guard := &entry{run: func(c *call, a []datum) datum { check(c, a); return a[0] }}
	return func(b *Builder, a []Term) Term {
		return Fill(value.Float8, template, append([]Term{b.apply(template, guard, value.Float8, a...)}, a[1:]...)...)
	}
}

func checkLogarithm(_ *call, a []datum) { value.CheckLogarithm(a[0].Float) }

func within(limit float64) func(*call, []datum) {
	return func(_ *call, a []datum) {
		if math.Abs(a[0].Float) > limit {
			value.Raise(sqlerr.NumericValueOutOfRange, "input is out of range")
		}
	}
}

func widthBucket(c *call, a []datum) datum {
	const invalid sqlerr.Code = "2201G"
	t, count := c.types[0], a[3].Int
	x, low, high := cast.Convert(&c.Codec, t, value.Float8, a[0]).Float, cast.Convert(&c.Codec, t, value.Float8, a[1]).Float, cast.Convert(&c.Codec, t, value.Float8, a[2]).Float
	direction := value.Compare(t, &a[2], &a[1])
	switch {
	case count <= 0:
		value.Raise(invalid, "count must be greater than zero")
	case math.IsNaN(x) || math.IsNaN(low) || math.IsNaN(high) || eitherInf(low, high):
		value.Raise(invalid, "the operand cannot be NaN, and the bounds must be finite")
	case direction == 0:
		value.Raise(invalid, "lower bound cannot equal upper bound")
	case value.Compare(t, &a[0], &a[1]) == -direction:
		return value.Int(0)
	case value.Compare(t, &a[0], &a[2]) != -direction:
		return value.CheckInt(value.Int4, count+1)
	case t == value.Float8:
		return value.Int(int64(float64(count)*(x-low)/(high-low)) + 1)
	}
	start := value.ParseNumber(a[1].Bytes)
	place := value.ParseNumber(a[0].Bytes).Sub(start).Mul(value.NumberOf(count)).Div(value.ParseNumber(a[2].Bytes).Sub(start))
	return value.Int(place.Rescale(0, value.Floor).Int(value.Int4) + 1)
}
