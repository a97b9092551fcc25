package builtin

import (
	"fmt"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
)

var castEntry = &entry{run: func(c *call, a []datum) datum { return cast.Convert(&c.Codec, c.types[0], c.result, a[0]) }}

// Cast converts a term, which must be Castable, to a type and its
// representation. A bad literal is refused at once.
func (b *Builder) Cast(t Term, to *value.Type) Term {
	from := t.Type
	switch {
	case from == to || to == value.Any || to.Rep == value.RepStruct && from.Rep == value.RepStruct:
		return t
	case from == value.Unknown && t.Const != nil && !t.Const.Null:
		codec := b.Codec()
		return b.Constant(to, codec.ParseText(to.General(), t.Const.Bytes))
	case t.Const != nil:
		if folded := b.fold(castEntry, to, []Term{t}); folded != nil {
			return b.Constant(to, *folded)
		}
	}
	switch {
	case b.relabels(from, to):
		return Raw(to, t.SQL)
	case from.IsInteger() && (cast.Rank(to) >= 0 && to.Rep != value.RepNumber || to == value.Bool),
		from == value.Bool && to == value.Int4,
		from.Rep == value.RepDecimal && (to.IsInteger() || to == value.Float8 && from.Scale <= maxFixedScale),
		from == value.Float4 && to == value.Float8,
		from.Rep == value.RepDate && to == value.Timestamp,
		from == value.Timestamp && to == value.Date,
		from == value.TimestampTZ && to == value.Date && value.IsUTC(b.Facts.Zone),
		from.IsInteger() && to.Rep == value.RepText && (to == value.Text || to == value.Varchar):
		return Fill(to, "CAST($1 AS $T)", t)
	}
	return b.callGo("cast", castEntry, to, []Term{t})
}

// Coerce is Cast for where the representation does not matter. It takes the fastest.
func (b *Builder) Coerce(t Term, to *value.Type) Term {
	switch {
	case t.Type.Is(to):
		return t
	case to == value.Numeric && t.Type.IsInteger():
		return b.Cast(t, value.Decimal(0))
	case to.Rep == value.RepList && t.Type.Rep == value.RepList:
		to = to.BasedLike(t.Type)
	}
	if t = b.Cast(t, to); t.Const != nil && to == value.Numeric {
		return b.Literal(to, *t.Const)
	}
	return t
}

// relabels reports whether a cast leaves values as they are.
func (b *Builder) relabels(from, to *value.Type) bool {
	switch {
	case !from.SameRep(to):
		return false
	case from.Is(to):
		return true
	case from.Rep == value.RepList:
		return b.relabels(from.Elem, to.Elem)
	case from.Rep == value.RepText:
		return from != value.Bpchar && (to == value.Text || to == value.Varchar || to == value.Bpchar) || from == value.JSONB && to == value.JSON
	case from.Rep == value.RepTimestamp:
		return value.IsUTC(b.Facts.Zone)
	}
	return cast.IsOID(from)
}

// Modify applies a typmod to a term. An explicit cast cuts a string short,
// where an assignment refuses it.
func (b *Builder) Modify(t Term, typmod int32, explicit bool) Term {
	if typmod < 0 {
		return t
	}
	result := t.Type
	if precision, scale := cast.NumericTypmod(typmod); result.Is(value.Numeric) {
		if result = value.Numeric; precision <= value.MaxDecimalDigits && scale >= 0 && scale <= precision {
			result = value.Decimal(scale)
		}
	}
	return b.apply(fmt.Sprint("typmod", typmod, explicit), &entry{run: func(c *call, a []datum) datum {
		return cast.Modify(c.types[0], a[0], typmod, explicit)
	}}, result, t)
}

func canonicalJSON(text []byte) datum {
	return value.Bytes(value.Must(column.CanonicalJSON(nil, text)))
}
