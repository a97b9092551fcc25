package builtin

import (
	"math"

	"tocsin/sqlfront/query/value"
)

// DuckDB's sums of floats overflow without a word, and its statistics treat NaN
// and infinite inputs in their own ways. Each needs to know whether there were any.

// notANumber has the bits of PostgreSQL's NaN, which binary results show.
var notANumber = value.Float(math.Float64frombits(0x7ff8 << 48))

// allFinite is true unless, in a row that has all the arguments, one of those listed is not finite.
func allFinite(over Over, a []Term, listed ...Term) Term {
	test := "isfinite(" + listed[0].SQL + ")"
	if len(listed) > 1 {
		test = "(" + test + " AND isfinite(" + listed[1].SQL + "))"
	}
	if len(a) > 1 {
		test = Fill(value.Bool, "(CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN $3 END)", a[0], a[1], Term{SQL: test}).SQL
	}
	return Raw(value.Bool, over("bool_and", Raw(value.Bool, test)))
}

// checked is native for floats. With spoils, an input that is not finite makes the result NaN.
func checked(name string, spoils bool) aggregator {
	return func(b *Builder, over Over, a []Term) Term {
		return b.checkSum(Raw(value.Float8, over(name, a...)), allFinite(over, a, a...), spoils)
	}
}

func (b *Builder) checkSum(sum, finite Term, spoils bool) Term {
	return b.apply("checked sum", &entry{run: func(_ *call, a []datum) datum {
		if a[1].Int != 0 && math.IsNaN(a[0].Float) {
			a[0].Float = math.Inf(1) // two parts overflowed, each its own way
		}
		if a[1].Int == 0 && a[2].Int != 0 {
			return notANumber
		}
		return value.CheckFloat(value.Float8, a[0].Float, a[1].Int == 0, true)
	}}, value.Float8, sum, finite, b.Literal(value.Bool, value.Truth(spoils)))
}

// center is the mean of the argument at a place.
func center(name string, place int) aggregator {
	return func(b *Builder, over Over, a []Term) Term {
		return b.checkSum(Raw(value.Float8, over(name, a...)), allFinite(over, a, a[place]), false)
	}
}

// squares is the sum of the squared deviations of the argument at a place.
func squares(place int) aggregator {
	return func(b *Builder, over Over, a []Term) Term {
		return b.checkSum(Raw(value.Float8, over([...]string{"regr_syy", "regr_sxx"}[place], a...)), allFinite(over, a, a[place]), true)
	}
}

// regression is one of the measures of a line through (y, x).
func regression(name string) aggregator {
	e := &entry{flags: lax, run: func(_ *call, a []datum) datum {
		switch result, yy, xx := a[0], a[1], a[2]; {
		case xx.Null || xx.Float == 0 || name == "corr" && yy.Float == 0:
			return value.Null
		case name == "regr_r2" && yy.Float == 0:
			return value.Float(1)
		case math.IsNaN(xx.Float + yy.Float):
			return notANumber
		default:
			return result
		}
	}}
	return func(b *Builder, over Over, a []Term) Term {
		return b.apply(name, e, value.Float8, Raw(value.Float8, over(name, a...)), squares(0)(b, over, a), squares(1)(b, over, a))
	}
}
