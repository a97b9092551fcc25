package builtin

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// Over returns the SQL of one of DuckDB's aggregates or window functions, with
// the DISTINCT, ORDER BY, FILTER and OVER of the user's call.
type Over func(name string, args ...Term) string

type aggregator = func(b *Builder, over Over, a []Term) Term

// Aggregate writes a call of a function that is neither Scalar nor Set.
func (b *Builder) Aggregate(m Match, over Over, args []Term) Term {
	t := m.aggregate(b, over, args)
	if t.Type == nil {
		t = Fill(m.Returns, "CAST($1 AS $T)", t)
	}
	return t
}

func init() {
	const sortable = " for int2 int4 int8 float4 float8 text bpchar oid date time timestamp timestamptz interval"
	register([]entry{
		{sig: "count() int8", aggregate: native("count")}, {sig: "count(any) int8", aggregate: native("count")},
		{sig: "min(T) T" + sortable, aggregate: native("min")}, {sig: "min(T) T for numeric anyarray", aggregate: keeping("min")},
		{sig: "max(T) T" + sortable, aggregate: native("max")}, {sig: "max(T) T for numeric anyarray", aggregate: keeping("max")},
		{sig: "sum(T) int8 for int2 int4", aggregate: native("sum")},
		{sig: "sum(float4) float4", aggregate: native("sum")}, {sig: "sum(float8) float8", aggregate: checked("sum", false)},
		{sig: "sum(T) numeric for int8 numeric", aggregate: exactSum},
		{sig: "sum(interval) interval", aggregate: sumIntervals},
		{sig: "avg(float4) float8", aggregate: native("avg")}, {sig: "avg(float8) float8", aggregate: checked("avg", false)},
		{sig: "avg(T) numeric for int2 int4 int8 numeric", aggregate: mean(exactSum)},
		{sig: "avg(interval) interval", aggregate: mean(sumIntervals)},
		{sig: "bool_and|every(bool) bool", aggregate: native("bool_and")}, {sig: "bool_or(bool) bool", aggregate: native("bool_or")},
		{sig: "bit_and(T) T" + ints, aggregate: native("bit_and")}, {sig: "bit_or(T) T" + ints, aggregate: native("bit_or")},
		{sig: "stddev|stddev_samp(T) float8 for float4 float8", aggregate: checked("stddev_samp", true)},
		{sig: "stddev_pop(T) float8 for float4 float8", aggregate: checked("stddev_pop", true)},
		{sig: "variance|var_samp(T) float8 for float4 float8", aggregate: checked("var_samp", true)},
		{sig: "var_pop(T) float8 for float4 float8", aggregate: checked("var_pop", true)},
		{sig: "stddev|stddev_samp(T) numeric for int2 int4 int8 numeric", aggregate: moments("stddev_samp", value.Spread(1, true))},
		{sig: "stddev_pop(T) numeric for int2 int4 int8 numeric", aggregate: moments("stddev_pop", value.Spread(0, true))},
		{sig: "variance|var_samp(T) numeric for int2 int4 int8 numeric", aggregate: moments("var_samp", value.Spread(1, false))},
		{sig: "var_pop(T) numeric for int2 int4 int8 numeric", aggregate: moments("var_pop", value.Spread(0, false))},
		{sig: "covar_pop(float8,float8) float8", aggregate: checked("covar_pop", true)}, {sig: "covar_samp(float8,float8) float8", aggregate: checked("covar_samp", true)},
		{sig: "regr_sxx(float8,float8) float8", aggregate: squares(1)}, {sig: "regr_syy(float8,float8) float8", aggregate: squares(0)},
		{sig: "regr_sxy(float8,float8) float8", aggregate: checked("regr_sxy", true)},
		{sig: "regr_count(float8,float8) int8", aggregate: native("regr_count")},
		{sig: "regr_avgx(float8,float8) float8", aggregate: center("regr_avgx", 1)}, {sig: "regr_avgy(float8,float8) float8", aggregate: center("regr_avgy", 0)},
		{sig: "corr(float8,float8) float8", aggregate: regression("corr")}, {sig: "regr_r2(float8,float8) float8", aggregate: regression("regr_r2")},
		{sig: "regr_slope(float8,float8) float8", aggregate: regression("regr_slope")}, {sig: "regr_intercept(float8,float8) float8", aggregate: regression("regr_intercept")},
		{sig: "string_agg(text,text) text", aggregate: stringAgg},
		{sig: "array_agg(anynonarray) anyarray", aggregate: func(b *Builder, over Over, a []Term) Term {
			list := collect(over, a[0])
			return b.Cast(list, list.Type.General())
		}},
		{sig: "json_agg(anyelement) json", aggregate: jsonAgg(value.JSON)}, {sig: "jsonb_agg(anyelement) jsonb", aggregate: jsonAgg(value.JSONB)},
		{sig: "json_object_agg(any,any) json", aggregate: objectAgg(value.JSON)}, {sig: "jsonb_object_agg(any,any) jsonb", aggregate: objectAgg(value.JSONB)},

		{sig: "percentile_cont(float8,T) T for float8 interval", kind: OrderedSet, aggregate: percentile(true)},
		{sig: "percentile_cont(float8[],T) T[] for float8 interval", kind: OrderedSet, aggregate: percentile(true)},
		{sig: "percentile_disc(float8,anyelement) anyelement", kind: OrderedSet, aggregate: percentile(false)},
		{sig: "percentile_disc(float8[],anyelement) anyarray", kind: OrderedSet, aggregate: percentile(false)},
		{sig: "mode(anyelement) anyelement", kind: OrderedSet, aggregate: func(b *Builder, over Over, a []Term) Term {
			return b.apply("mode", &entry{run: mode}, a[0].Type, collect(over, a[0]))
		}},

		{sig: "row_number() int8", kind: Window, aggregate: native("row_number")},
		{sig: "rank() int8", kind: Window, aggregate: native("rank")}, {sig: "dense_rank() int8", kind: Window, aggregate: native("dense_rank")},
		{sig: "percent_rank() float8", kind: Window, aggregate: native("percent_rank")}, {sig: "cume_dist() float8", kind: Window, aggregate: native("cume_dist")},
		{sig: "ntile(int4) int4", kind: Window, aggregate: func(b *Builder, over Over, a []Term) Term {
			if a[0].Const == nil && b.runtime != nil {
				panic(value.Unsupported("a number of tiles that is neither a constant nor a parameter"))
			}
			return native("ntile")(b, over, a)
		}},
		{sig: "first_value(anyelement) anyelement", kind: Window, aggregate: native("first_value")},
		{sig: "last_value(anyelement) anyelement", kind: Window, aggregate: native("last_value")},
		{sig: "nth_value(anyelement,int4) anyelement", kind: Window, aggregate: func(b *Builder, over Over, a []Term) Term {
			return native("nth_value")(b, over, []Term{a[0], b.Require(a[1], 1, "22016", "argument of nth_value must be greater than zero")})
		}},
	})
	for _, name := range []string{"lag", "lead"} {
		for _, more := range []string{"", ",int4", ",int4,anyelement"} {
			register([]entry{{sig: name + "(anyelement" + more + ") anyelement", kind: Window, aggregate: native(name)}})
		}
	}
}

// Require returns an integer term that raises an error if it is below least.
func (b *Builder) Require(t Term, least int64, code sqlerr.Code, message string) Term {
	return b.apply(message, &entry{run: func(_ *call, a []datum) datum {
		if a[0].Int < least {
			value.Raise(code, "%s", message)
		}
		return a[0]
	}}, t.Type, t)
}

// native is DuckDB's function, cast to the signature's result.
func native(name string) aggregator {
	return func(_ *Builder, over Over, a []Term) Term { return Term{SQL: over(name, a...)} }
}

// keeping is native for a result that is held as its argument is.
func keeping(name string) aggregator {
	return func(_ *Builder, over Over, a []Term) Term { return Raw(a[0].Type, over(name, a...)) }
}

func collect(over Over, t Term) Term { return Raw(t.Type.List(), over("list", t)) }

func exactSum(b *Builder, over Over, a []Term) Term {
	if a[0].Type == value.Numeric {
		return exactly("sum", func(_, sum, _ value.Number) datum { return sum.Datum() })(b, over, a)
	}
	return Fill(value.Decimal(a[0].Type.Scale), "CAST($1 AS $T)", Term{SQL: over("sum", a...)})
}

func mean(sum aggregator) aggregator {
	return func(b *Builder, over Over, a []Term) Term {
		if a[0].Type != value.Interval && isVolatile(over, a) {
			return exactly("mean", func(n, sum, _ value.Number) datum { return sum.Div(n).Datum() })(b, over, a)
		}
		total := sum(b, over, a)
		if total.Type == value.Interval {
			return b.Call("/", total, Raw(value.Float8, "CAST("+over("count", a...)+" AS DOUBLE)"))
		}
		return b.apply("mean", divideNumbers, value.Numeric, total, Raw(value.Decimal(0), "CAST("+over("count", a...)+" AS DECIMAL(38,0))"))
	}
}

// exactly computes from the count, the sum and the sum of squares of numbers of
// any size. DuckDB gathers their text, which counts against its memory limit.
func exactly(key string, finish func(n, sum, squares value.Number) datum) aggregator {
	e := &entry{run: func(c *call, a []datum) datum {
		n, sum, squares := int64(0), value.NumberOf(0), value.NumberOf(0)
		seen := map[string]bool{}
		for text := range bytes.SplitSeq(a[0].Bytes, []byte{','}) {
			value.Check(c.ctx.Err())
			if a[1].Int != 0 {
				sortKey, _, _ := bytes.Cut(text, []byte{' '})
				if seen[string(sortKey)] {
					continue
				}
				seen[string(sortKey)] = true
			}
			x := value.ParseNumber(text[bytes.IndexByte(text, ' ')+1:])
			if n, sum = n+1, sum.Add(x); key != "sum" {
				squares = squares.Add(x.Mul(x))
			}
		}
		return finish(value.NumberOf(n), sum, squares)
	}}
	return func(b *Builder, over Over, a []Term) Term {
		return b.apply(key, e, value.Numeric, Raw(value.Text, over("string_agg", Fill(value.Text, "CAST($1 AS $T)", a[0]))),
			b.Literal(value.Bool, value.Truth(isDistinct(over))))
	}
}

// moments is exactly, in constant memory where DuckDB can add up the squares.
func moments(key string, finish func(n, sum, squares value.Number) datum) aggregator {
	e := &entry{run: func(_ *call, a []datum) datum {
		return finish(value.NumberOf(a[0].Int), value.ParseNumber(a[1].Bytes), value.ParseNumber(a[2].Bytes))
	}}
	return func(b *Builder, over Over, a []Term) Term {
		if t := a[0].Type; t != value.Int2 && t != value.Int4 || isDistinct(over) || isVolatile(over, a) {
			return exactly(key, finish)(b, over, a)
		}
		square := Fill(value.Int8, "(CAST($1 AS $T) * $1)", a[0])
		return b.apply("moments "+key, e, value.Numeric, Raw(value.Int8, over("count", a...)), exactSum(b, over, a), exactSum(b, over, []Term{square}))
	}
}

func isDistinct(over Over) bool { return strings.HasPrefix(over("sum"), "sum(DISTINCT") }

// isVolatile reports whether two of DuckDB's aggregates would see different values.
func isVolatile(over Over, a []Term) bool { return Term{SQL: over("count", a...)}.Volatile() }

func sumIntervals(b *Builder, over Over, a []Term) Term {
	if isDistinct(over) {
		panic(value.Unsupported("DISTINCT in a sum of intervals"))
	}
	var sums []Term
	for i, part := range []func(d datum) int64{
		func(d datum) int64 { return int64(d.Months) }, func(d datum) int64 { return int64(d.Days) }, func(d datum) int64 { return d.Int },
	} {
		t := b.apply("interval part"+string(rune('0'+i)), &entry{run: func(_ *call, a []datum) datum { return value.Int(part(a[0])) }}, value.Int8, a[0])
		sums = append(sums, Raw(value.Int8, "CAST("+over("sum", t)+" AS BIGINT)"))
	}
	return b.apply("interval sum", &entry{run: func(_ *call, a []datum) datum { return value.MakeInterval(a[0].Int, a[1].Int, a[2].Int) }}, value.Interval, sums...)
}

func stringAgg(b *Builder, over Over, a []Term) Term {
	if separator := a[1].Const; separator != nil {
		return Raw(value.Text, over("string_agg", a[0], b.Literal(value.Text, value.Bytes(separator.Bytes))))
	}
	return b.apply("string_agg", &entry{run: func(c *call, a []datum) datum {
		text, first := c.buffer, true
		for _, pair := range a[0].Items {
			if !first && !pair.Items[0].Null {
				text = append(text, pair.Items[1].Bytes...)
			}
			text, first = append(text, pair.Items[0].Bytes...), first && pair.Items[0].Null
			value.CheckBytes(len(text))
		}
		return datum{Bytes: c.built(text).Bytes, Null: first}
	}}, value.Text, collect(over, pair(a)))
}

func pair(a []Term) Term {
	return Raw(value.RecordOf(value.Field{Type: a[0].Type}, value.Field{Type: a[1].Type}), Pack(SQLs(a)))
}

func jsonAgg(result *value.Type) aggregator {
	e := &entry{run: func(c *call, a []datum) datum {
		separator := ", "
		if rep := c.types[0].Elem.Rep; rep == value.RepStruct || rep == value.RepList {
			separator = ", \n "
		}
		return c.json(c.appendElements(c.buffer, a[0].Items, c.types[0].Part, separator))
	}}
	return func(b *Builder, over Over, a []Term) Term { return b.apply("json_agg", e, result, collect(over, a[0])) }
}

func objectAgg(result *value.Type) aggregator {
	e := &entry{run: func(c *call, a []datum) datum {
		b, row := append(c.buffer, "{ "...), c.types[0].Elem
		for i, member := range a[0].Items {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = c.appendMember(b, []*value.Type{row.Part(0), row.Part(1)}, member.Items)
		}
		return c.json(append(b, " }"...))
	}}
	return func(b *Builder, over Over, a []Term) Term {
		return b.apply("object_agg", e, result, collect(over, pair(a)))
	}
}

// percentile has DuckDB sort the values into a list and pick from it, and Go
// choose the places and interpolate, with PostgreSQL's arithmetic.
func percentile(continuous bool) aggregator {
	place := func(key string, f func(fraction, n float64) float64) func(*Builder, *value.Type, Term, Term) Term {
		e := &entry{run: func(c *call, a []datum) datum {
			if !(a[0].Float >= 0 && a[0].Float <= 1) {
				value.Raise(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", a[0].Float)
			}
			x := f(a[0].Float, float64(a[1].Int))
			return datum{Int: int64(x), Float: x}
		}}
		return func(b *Builder, t *value.Type, fraction, n Term) Term { return b.apply(key, e, t, fraction, n) }
	}
	discrete := place("discrete", func(p, n float64) float64 { return max(1, math.Ceil(p*n)) })
	below := place("below", func(p, n float64) float64 { return math.Floor(p*(n-1)) + 1 })
	above := place("above", func(p, n float64) float64 { return math.Ceil(p*(n-1)) + 1 })
	between := place("between", func(p, n float64) float64 { return p*(n-1) - math.Floor(p*(n-1)) })
	pick := func(b *Builder, a []Term, list Term) Term {
		t, n := a[1].Type, Fill(value.Int8, "len($1)", list)
		at := func(fraction Term) Term {
			if !continuous {
				return Fill(t, "list_extract($1, $2)", list, discrete(b, value.Int8, fraction, n))
			}
			first, second := below(b, value.Int8, fraction, n), above(b, value.Int8, fraction, n)
			low, high := Fill(t, "list_extract($1, $2)", list, first), Fill(t, "list_extract($1, $2)", list, second)
			inside := b.Call("+", low, b.Call("*", b.Call("-", high, low), between(b, value.Float8, fraction, n)))
			return Fill(t, "CASE WHEN $1 = $2 THEN $3 ELSE $4 END", first, second, low, inside)
		}
		if a[0].Type.Rep != value.RepList {
			return at(a[0])
		}
		if a[0].Const == nil && b.runtime != nil {
			panic(value.Unsupported("an array of fractions that is not a constant"))
		}
		array := t.General().Array()
		if a[0].Const == nil || a[0].Const.Null {
			return Fill(array, "CASE WHEN $1 < 0 THEN CAST(NULL AS $T) END", n)
		}
		var items []string
		for _, fraction := range a[0].Const.Items {
			items = append(items, b.Cast(at(b.Literal(value.Float8, fraction)), array.Elem).SQL)
		}
		return Fill(array, "CASE WHEN $1 > 0 THEN CAST([$2] AS $T) END", n, Term{SQL: strings.Join(items, ", ")})
	}
	return func(b *Builder, over Over, a []Term) Term {
		return Once(collect(over, a[1]), func(list Term) Term { return pick(b, a, list) })
	}
}

// mode returns the first of the most frequent values in a sorted list.
func mode(c *call, a []datum) datum {
	best, most := value.Null, 0
	for items := a[0].Items; len(items) > 0; {
		same := c.equalTo(items[0])
		n := slices.IndexFunc(items, func(item datum) bool { return !same(item) })
		if n < 0 {
			n = len(items)
		}
		if n > most {
			best, most = items[0], n
		}
		items = items[n:]
	}
	return best
}
