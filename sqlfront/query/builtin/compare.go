package builtin

import (
	"bytes"
	"fmt"
	"slices"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

const ordered = "bool bytea char name text bpchar int2 int4 int8 float4 float8 numeric oid oidvector date time timestamp timestamptz interval uuid jsonb anyarray record"

func init() {
	for name, holds := range map[string]func(order int) bool{
		"=": func(o int) bool { return o == 0 }, "<>": func(o int) bool { return o != 0 },
		"<": func(o int) bool { return o < 0 }, "<=": func(o int) bool { return o <= 0 },
		">": func(o int) bool { return o > 0 }, ">=": func(o int) bool { return o >= 0 },
	} {
		sigs := []string{
			"(T,T) bool for " + ordered, "(name,text) bool", "(text,name) bool", "(float4,float8) bool", "(float8,float4) bool",
			"(int2,T) bool for int4 int8", "(int4,T) bool for int2 int8", "(int8,T) bool for int2 int4",
		}
		if name == "=" || name == "<>" {
			sigs = append(sigs, "(xid,T) bool for xid int4")
		}
		for _, sig := range sigs {
			register([]entry{{sig: name + sig, flags: comparison,
				run: func(c *call, a []datum) datum { return value.Truth(holds(c.compare(a))) },
				render: func(b *Builder, a []Term) Term {
					if a[0].Type.Rep == value.RepStruct || a[0].Type.Rep == value.RepList && a[0].Type.Elem.Is(value.Numeric) {
						return Term{}
					}
					left, right := b.Keys(a[0], a[1])
					return Fill(value.Bool, "($1 "+name+" $2)", left, right)
				}}})
		}
	}
	register([]entry{
		{sig: "greatest(...anyelement) anyelement", flags: private | lax, run: extreme(1)},
		{sig: "least(...anyelement) anyelement", flags: private | lax, run: extreme(-1)},
		{sig: "num_nulls(...any) int4", flags: lax, run: func(_ *call, a []datum) datum { return value.Int(countNulls(a)) }},
		{sig: "num_nonnulls(...any) int4", flags: lax, run: func(_ *call, a []datum) datum { return value.Int(len(a) - countNulls(a)) }},
	})
}

func (c *call) compare(a []datum) int {
	left, right := c.types[0], c.types[1]
	if len(left.Fields) != len(right.Fields) {
		value.Raise(sqlerr.DatatypeMismatch, "cannot compare record types with different numbers of columns")
	}
	for i, f := range left.Fields {
		if other := right.Fields[i].Type; !f.Type.Is(other) {
			value.Raise(sqlerr.DatatypeMismatch, "cannot compare dissimilar column types %s and %s at record column %d", f.Type.Title, other.Title, i+1)
		}
		if order := value.Compare(f.Type, &a[0].Items[i], &a[1].Items[i]); order != 0 {
			return order
		}
	}
	return value.Compare(left, &a[0], &a[1])
}

// Quantified is "left op ANY (array)" or, unless some is set, ALL.
func (b *Builder) Quantified(op Match, some bool, left, array Term) Term {
	types := []*value.Type{left.Type, array.Type.Elem}
	return b.apply(fmt.Sprint("quantified", some, op.Name, op.sig), &entry{flags: lax, run: func(c *call, a []datum) datum {
		c.types = types
		result, pair := datum{Int: value.Truth(!some).Int, Null: a[1].Null}, []datum{a[0], {}}
		for _, pair[1] = range a[1].Items {
			if pair[0].Null || pair[1].Null {
				result = value.Null
			} else if (op.run(c, pair).Int != 0) == some {
				return value.Truth(some)
			}
		}
		return result
	}}, value.Bool, left, array)
}

// AmongRows is "(fields) IN (rows)", for rows of constants.
func (b *Builder) AmongRows(fields []Term, rows [][]value.Datum) Term {
	types, isNull := Types(fields), func(d datum) bool { return d.Null }
	order := func(x, y []datum) int {
		for i, t := range types {
			if order := value.Compare(t, &x[i], &y[i]); order != 0 {
				return order
			}
		}
		return 0
	}
	slices.SortFunc(rows, order)
	partial := slices.DeleteFunc(slices.Clone(rows), func(row []datum) bool { return !slices.ContainsFunc(row, isNull) })
	return b.apply(fmt.Sprint("rows", rows), &entry{flags: lax, run: func(_ *call, a []datum) datum {
		unsure := rows
		if !slices.ContainsFunc(a, isNull) {
			if _, found := slices.BinarySearchFunc(rows, a, order); found {
				return value.Truth(true)
			}
			unsure = partial
		}
		// With a NULL on either side, the answer is unknown unless another field differs.
		return datum{Null: slices.ContainsFunc(unsure, func(row []datum) bool {
			for i, t := range types {
				if !a[i].Null && !row[i].Null && value.Compare(t, &a[i], &row[i]) != 0 {
					return false
				}
			}
			return true
		})}
	}}, value.Bool, fields...)
}

// extreme returns the first argument that no other is beyond, in that direction.
func extreme(direction int) impl {
	return func(c *call, a []datum) datum {
		best := &a[0]
		for i := range a {
			if best.Null || !a[i].Null && value.Compare(c.result, &a[i], best) == direction {
				best = &a[i]
			}
		}
		return *best
	}
}

func countNulls(a []datum) (n int) {
	for i := range a {
		n += int(value.Truth(a[i].Null).Int)
	}
	return n
}

// HasForms reports whether equal values of a type can be held differently, as 1.0 and 1.00 are.
func HasForms(t *value.Type) (has bool) {
	t.Walk(func(t *value.Type) { has = has || t == value.Numeric || t == value.JSONB || t == value.Bpchar })
	return has
}

// Key returns a term that DuckDB sorts and compares as PostgreSQL does t.
func (b *Builder) Key(t Term) Term {
	switch {
	case t.Type == value.Numeric:
		return Fill(value.Text, "split_part($1, ' ', 1)", t)
	case HasForms(t.Type):
		return b.apply("key", keyEntry, keyType(t.Type), t)
	}
	return t
}

var keyEntry = &entry{run: func(c *call, a []datum) datum { return keyOf(c.types[0], a[0]) }}

func keyType(t *value.Type) *value.Type {
	switch {
	case t == value.JSONB || t == value.Numeric:
		return value.Bytea
	case t == value.Bpchar:
		return value.Text
	case t.Rep == value.RepList:
		return keyType(t.Elem).List()
	case t.Rep == value.RepStruct:
		fields := slices.Clone(t.Fields)
		for i := range fields {
			fields[i].Type = keyType(fields[i].Type)
		}
		return value.RecordOf(fields...)
	}
	return t
}

func keyOf(t *value.Type, d datum) datum {
	switch {
	case d.Null:
	case t == value.JSONB:
		return value.Bytes(value.AppendJSONKey(nil, d.Bytes))
	case t == value.Numeric:
		return value.Bytes(value.AppendNumericKey(nil, d.Bytes))
	case t == value.Bpchar:
		return value.Bytes(bytes.TrimRight(d.Bytes, " "))
	case t.Rep >= value.RepList:
		d.Items = slices.Clone(d.Items)
		for i := range d.Items {
			d.Items[i] = keyOf(t.Part(i), d.Items[i])
		}
	}
	return d
}

// Distinct keeps the first of each group of equal items in a list.
func (b *Builder) Distinct(list Term) Term {
	return b.apply("distinct", &entry{run: func(c *call, a []datum) (kept datum) {
		items, places := a[0].Items, make([]int, len(a[0].Items))
		for i := range places {
			places[i] = i
		}
		order := func(i, j int) int { return value.Compare(c.result.Elem, &items[i], &items[j]) }
		slices.SortStableFunc(places, order)
		places = slices.CompactFunc(places, func(i, j int) bool { return order(i, j) == 0 })
		slices.Sort(places)
		for _, i := range places {
			kept.Items = append(kept.Items, items[i])
		}
		return kept
	}}, list.Type, list)
}

// Single takes a record of a subquery's count of rows and its first value, and returns the value.
func (b *Builder) Single(counted Term) Term {
	return b.apply("single", &entry{run: func(_ *call, a []datum) datum {
		if a[0].Items[0].Int > 1 {
			value.Raise(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
		}
		return a[0].Items[1]
	}}, counted.Type.Part(1), counted)
}

// Keys is Key for the two operands of a comparison.
func (b *Builder) Keys(left, right Term) (Term, Term) {
	// DuckDB would overflow in bringing fixed scales that are far apart together.
	if left.Type.Is(value.Numeric) && (left.Type.Rep != right.Type.Rep || max(left.Type.Scale, right.Type.Scale) > maxFixedScale) {
		left, right = b.Cast(left, value.Numeric), b.Cast(right, value.Numeric)
	}
	return b.Key(left), b.Key(right)
}

// Sortable reports whether values of the type can be sorted and grouped.
func Sortable(t *value.Type) (ok bool) {
	ok = true
	t.Walk(func(t *value.Type) { ok = ok && t != value.JSON && t != value.Void })
	return ok
}
