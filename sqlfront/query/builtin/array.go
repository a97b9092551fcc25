package builtin

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

func init() {
	register([]entry{
		{sig: "||(anyarray,anyarray) anyarray", flags: lax, run: joinArrays},
		{sig: "||(anyarray,anyelement) anyarray", flags: lax, run: joinArrays},
		{sig: "||(anyelement,anyarray) anyarray", flags: lax, run: joinArrays},
		{sig: "array_cat(anyarray,anyarray) anyarray", flags: lax, run: joinArrays},
		{sig: "array_append(anyarray,anyelement) anyarray", flags: lax, run: joinArrays},
		{sig: "array_prepend(anyelement,anyarray) anyarray", flags: lax, run: joinArrays},
		{sig: "@>(anyarray,anyarray) bool", run: func(c *call, a []datum) datum { return value.Truth(c.shared(a[1], a[0]) == len(a[1].Items)) }},
		{sig: "<@(anyarray,anyarray) bool", run: func(c *call, a []datum) datum { return value.Truth(c.shared(a[0], a[1]) == len(a[0].Items)) }},
		{sig: "&&(anyarray,anyarray) bool", run: func(c *call, a []datum) datum { return value.Truth(c.shared(a[0], a[1]) > 0) }},
		{sig: "cardinality(anyarray) int4", run: func(_ *call, a []datum) datum { return value.Int(len(a[0].Items)) }},
		{sig: "array_ndims(anyarray) int4", run: dimension(func(_, _ int) datum { return value.Int(1) })},
		{sig: "array_length(anyarray,int4) int4", run: dimension(func(_, n int) datum { return value.Int(n) })},
		{sig: "array_lower(anyarray,int4) int4", run: dimension(func(lower, _ int) datum { return value.Int(lower) })},
		{sig: "array_upper(anyarray,int4) int4", run: dimension(func(lower, n int) datum { return value.Int(lower + n - 1) })},
		{sig: "array_dims(anyarray) text", run: dimension(func(lower, n int) datum { return value.String(fmt.Sprintf("[%d:%d]", lower, lower+n-1)) })},
		{sig: "array_position(anyarray,anyelement) int4", flags: lax, run: func(c *call, a []datum) datum {
			at := slices.IndexFunc(a[0].Items, c.equalTo(a[1]))
			return datum{Int: int64(at + c.types[0].Lower()), Null: at < 0}
		}},
		{sig: "array_remove(anyarray,anyelement) anyarray", flags: lax, run: func(c *call, a []datum) datum {
			return datum{Items: slices.DeleteFunc(slices.Clone(a[0].Items), c.equalTo(a[1])), Null: a[0].Null}
		}},
		{sig: "array_replace(anyarray,anyelement,anyelement) anyarray", flags: lax, run: func(c *call, a []datum) datum {
			items := slices.Clone(a[0].Items)
			for i := range items {
				if c.equalTo(a[1])(items[i]) {
					items[i] = a[2]
				}
			}
			return datum{Items: items, Null: a[0].Null}
		}},
		{sig: "array_to_string(anyarray,text) text", run: arrayToString},
		{sig: "array_to_string(anyarray,text,text) text", flags: lax, run: arrayToString},
		{sig: "string_to_array(text,text) text[]", flags: lax, run: stringToArray},
		{sig: "string_to_array(text,text,text) text[]", flags: lax, run: stringToArray},
		{sig: "array(...anyelement) anyarray", flags: private | lax, run: func(_ *call, a []datum) datum { return value.List(a) }},
		{sig: "subscript(anyarray,int4) anyelement", flags: private, run: func(c *call, a []datum) datum {
			if at := int(a[1].Int) - c.types[0].Lower(); at >= 0 && at < len(a[0].Items) {
				return a[0].Items[at]
			}
			return value.Null
		}},
		{sig: "slice(anyarray,int4,int4) anyarray", flags: private, run: func(c *call, a []datum) datum {
			to := max(0, min(int(a[2].Int)-c.types[0].Lower()+1, len(a[0].Items)))
			return value.List(a[0].Items[min(max(0, int(a[1].Int)-c.types[0].Lower()), to):to])
		}},

		{sig: "unnest(anyarray) anyelement", kind: Set, render: func(_ *Builder, a []Term) Term { return a[0] }},
		{sig: "string_to_table(text,text) text", kind: Set, flags: lax, run: stringToArray},
		{sig: "generate_subscripts(anyarray,int4) int4", kind: Set, run: dimension(func(lower, n int) (rows datum) {
			for i := range n {
				rows.Items = append(rows.Items, value.Int(lower+i))
			}
			return rows
		})},
		{sig: "_pg_expandarray(anyarray) record", kind: Set, columns: []string{"x anyelement", "n int4"}, run: func(_ *call, a []datum) (rows datum) {
			for i, item := range a[0].Items {
				rows.Items = append(rows.Items, value.List([]datum{item, value.Int(i + 1)}))
			}
			return rows
		}},
		{sig: "generate_series(T,T) T for int4 int8 numeric", kind: Set, run: series},
		{sig: "generate_series(T,T,T) T for int4 int8 numeric", kind: Set, run: series},
		{sig: "generate_series(T,T,interval) T for timestamp timestamptz", kind: Set, run: series},
	})
}

func joinArrays(c *call, a []datum) datum {
	result := value.Null
	for i := range a {
		if c.types[i].Rep != value.RepList {
			result = value.List(append(result.Items, a[i]))
		} else if !a[i].Null {
			result = value.List(append(result.Items, a[i].Items...))
		}
	}
	value.CheckItems(len(result.Items))
	return result
}

func (c *call) equalTo(x datum) func(datum) bool {
	return func(item datum) bool { return value.Compare(c.types[0].Elem, &item, &x) == 0 }
}

// shared counts the items of x that are in y.
func (c *call) shared(x, y datum) (n int) {
	order := func(a, b datum) int { return value.Compare(c.types[0].Elem, &a, &b) }
	sorted := slices.SortedFunc(slices.Values(y.Items), order)
	for _, item := range x.Items {
		if _, found := slices.BinarySearchFunc(sorted, item, order); found && !item.Null {
			n++
		}
	}
	return n
}

func dimension(f func(lower, length int) datum) impl {
	return func(c *call, a []datum) datum {
		if len(a[0].Items) == 0 && !c.types[0].IsVector() || len(a) > 1 && a[1].Int != 1 {
			return value.Null
		}
		return f(c.types[0].Lower(), len(a[0].Items))
	}
}

func arrayToString(c *call, a []datum) datum {
	if a[0].Null || a[1].Null {
		return value.Null
	}
	ifNull := &value.Null
	if len(a) > 2 {
		ifNull = &a[2]
	}
	return c.join(a[0].Items, c.types[0].Part, a[1].Bytes, ifNull)
}

func stringToArray(c *call, a []datum) (parts datum) {
	if len(a[0].Bytes) == 0 {
		return datum{Null: a[0].Null}
	}
	split := bytes.SplitSeq(a[0].Bytes, a[1].Bytes)
	if !a[1].Null && len(a[1].Bytes) == 0 {
		split = slices.Values([][]byte{a[0].Bytes})
	}
	for part := range split {
		item := value.Bytes(part)
		if len(a) > 2 && !a[2].Null && bytes.Equal(part, a[2].Bytes) {
			item = value.Null
		}
		parts.Items = append(parts.Items, item)
		c.expectItems(len(parts.Items))
	}
	return parts
}

func series(c *call, a []datum) (rows datum) {
	t, stepType, zero, step := c.result.Elem, c.types[len(a)-1], datum{Bytes: []byte("0")}, datum{Int: 1, Bytes: []byte("1")}
	if len(a) > 2 {
		step = a[2]
	}
	direction := value.Compare(stepType, &step, &zero)
	if direction == 0 {
		value.Raise(sqlerr.InvalidParameterValue, "step size cannot equal zero")
	}
	for i := range a {
		if t.Is(value.Numeric) && value.ParseNumber(a[i].Bytes).N == nil {
			value.Raise(sqlerr.InvalidParameterValue, "the bounds and the step must be finite")
		}
	}
	for x := a[0]; value.Compare(t, &x, &a[1]) != direction; {
		rows.Items = append(rows.Items, x)
		c.expectItems(len(rows.Items))
		switch t {
		case value.Numeric:
			x = value.ParseNumber(x.Bytes).Add(value.ParseNumber(step.Bytes)).Datum()
		case value.Timestamp:
			x.Int = value.AddInterval(x.Int, &step, time.UTC)
		case value.TimestampTZ:
			x.Int = value.AddInterval(x.Int, &step, c.Zone)
		default:
			if (x.Int+step.Int > x.Int) != (direction > 0) {
				return rows
			}
			x.Int += step.Int
		}
	}
	return rows
}

// Series returns a table with one column for a call of generate_series that
// DuckDB can stream, or "".
func (b *Builder) Series(m Match, a []Term) string {
	if m.Name != "generate_series" || m.Returns.Is(value.Numeric) {
		return ""
	}
	for _, arg := range a {
		if arg.Const == nil || arg.Const.Null || value.Infinite(arg.Const.Int) {
			return ""
		}
	}
	if len(a) == 2 {
		a = append(a[:2:2], b.Literal(m.Returns, value.Int(1)))
	}
	if step := a[2].Const; step.Int == 0 && step.Days == 0 || step.Months != 0 || step.Days != 0 && (step.Int != 0 || !value.IsUTC(b.Facts.Zone)) {
		return ""
	}
	return Fill(m.Returns, "(SELECT CAST(g AS $T) FROM generate_series($1, $2, $3) AS s(g))", a...).SQL
}
