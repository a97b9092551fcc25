package builtin

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Context says where a cast may happen. Each allows more than the one before.
type Context uint8

// The contexts of pg_cast.
const (
	Never Context = iota
	Explicit
	Assignment
	Implicit
)

var (
	// tower lists the numbers so that each is implicitly cast to those after it.
	tower = []*value.Type{value.Int2, value.Int4, value.Int8, value.Numeric, value.Float4, value.Float8}

	// casts holds the casts that no rule of Castable gives.
	casts = map[[2]*value.Type]Context{
		{value.Name, value.Text}: Implicit, {value.Char, value.Text}: Implicit, {value.NodeTree, value.Text}: Implicit,
		{value.Text, value.Char}: Assignment, {value.Varchar, value.Char}: Assignment, {value.Bpchar, value.Char}: Assignment,
		{value.Text, value.Regclass}: Implicit, {value.Varchar, value.Regclass}: Implicit,
		{value.Date, value.Timestamp}: Implicit, {value.Date, value.TimestampTZ}: Implicit, {value.Timestamp, value.TimestampTZ}: Implicit,
		{value.Timestamp, value.Date}: Assignment, {value.Timestamp, value.Time}: Assignment,
		{value.TimestampTZ, value.Date}: Assignment, {value.TimestampTZ, value.Time}: Assignment, {value.TimestampTZ, value.Timestamp}: Assignment,
		{value.Time, value.Interval}: Implicit, {value.Interval, value.Time}: Assignment,
		{value.JSON, value.JSONB}: Assignment, {value.JSONB, value.JSON}: Assignment, {value.JSONB, value.Bool}: Explicit,
		{value.Int4, value.Bool}: Explicit, {value.Bool, value.Int4}: Explicit,
		{value.Regproc, value.Regprocedure}: Implicit, {value.Regprocedure, value.Regproc}: Implicit,
	}
)

func rank(t *value.Type) int { return slices.IndexFunc(tower, t.Is) }

func isOID(t *value.Type) bool { return t == value.OID || t.IsReg() }

// Castable says where from may be cast to to.
func Castable(from, to *value.Type) Context {
	if context, ok := casts[[2]*value.Type{from, to}]; ok {
		return context
	}
	switch {
	case from.Is(to) || from == value.Unknown:
		return Implicit
	case rank(from) >= 0 && rank(from) < rank(to):
		return Implicit
	case rank(from) >= 0 && rank(to) >= 0:
		return Assignment
	case from.IsInteger() && isOID(to), from == value.OID && to.IsReg(), from.IsReg() && to == value.OID:
		return Implicit
	case isOID(from) && (to == value.Int4 || to == value.Int8):
		return Assignment
	case from == value.JSONB && rank(to) >= 0:
		return Explicit
	case from.Rep == value.RepList && to.Rep == value.RepList && !to.IsVector():
		return Castable(from.Elem, to.Elem)
	case from.Category == 'S' && to.Category == 'S' && from != value.Name:
		return Implicit
	case to.Category == 'S':
		return Assignment
	case from.Category == 'S':
		return Explicit
	}
	return Never
}

var castEntry = &entry{run: func(c *call, a []datum) datum { return c.convert(c.types[0], c.result, a[0]) }}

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
	case from.IsInteger() && (rank(to) >= 0 && to.Rep != value.RepNumber || to == value.Bool),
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
	return isOID(from)
}

// convert is every cast, in Go.
func (c *call) convert(from, to *value.Type, d datum) datum {
	switch {
	case d.Null || from.Is(to):
		return d
	case from.Rep == value.RepList && to.Rep == value.RepList:
		items := make([]datum, len(d.Items))
		for i, item := range d.Items {
			items[i] = c.convert(from.Elem, to.Elem, item)
		}
		return value.List(items)
	case from == value.Bool && to.Category == 'S':
		return value.String(strconv.FormatBool(d.Int != 0))
	case from == value.Bpchar && to.Category == 'S':
		return c.ParseText(to, bytes.TrimRight(d.Bytes, " "))
	case from == value.JSONB && (rank(to) >= 0 || to == value.Bool):
		if kind := value.JSONType(d.Bytes); kind != "number" && to != value.Bool || kind != "boolean" && to == value.Bool {
			value.Raise(sqlerr.InvalidParameterValue, "cannot cast jsonb %s to type %s", kind, to.Title)
		}
		if to == value.Bool {
			return value.Truth(d.Bytes[0] == 't')
		}
		return c.convert(value.Numeric, to, d)
	case from.Rep == value.RepText:
		return c.ParseText(to.General(), d.Bytes)
	case to.Rep == value.RepText:
		return c.ParseText(to, c.AppendText(nil, from, &d))
	case from.Category == 'D' || from.Category == 'T':
		return c.convertTime(from, to, d)
	case to == value.Bool:
		return value.Truth(d.Int != 0)
	case isOID(to):
		if d.Int > math.MaxUint32 || d.Int < 0 && from == value.Int8 {
			value.Raise(sqlerr.NumericValueOutOfRange, "OID out of range")
		}
		return value.Int(uint32(d.Int))
	case isOID(from) && to == value.Int4:
		return value.Int(int32(d.Int))
	}
	return c.convertNumber(from, to, d)
}

func (c *call) convertNumber(from, to *value.Type, d datum) datum {
	switch {
	case from.Is(value.Numeric) && to.IsInteger():
		return value.Int(value.ParseNumber(d.Bytes).Int(to))
	case from.Is(value.Numeric):
		return c.ParseText(to, d.Bytes)
	case from == value.Float4 && to.Is(value.Numeric):
		return value.NumberOfFloat(d.Float, 6).Datum()
	case from == value.Float8 && to.Is(value.Numeric):
		return value.NumberOfFloat(d.Float, 15).Datum()
	case from.Rep == value.RepFloat32 || from.Rep == value.RepFloat64:
		if !to.IsInteger() {
			return checkFloat(to, d.Float, math.IsInf(d.Float, 0), d.Float == 0)
		}
		x := math.RoundToEven(d.Float)
		if !(x >= math.MinInt64 && x < math.MaxInt64) {
			value.OutOfRange(to)
		}
		return value.CheckInt(to, int64(x))
	case to.Is(value.Numeric):
		return value.Bytes(strconv.AppendInt(nil, d.Int, 10))
	case to == value.Float4:
		return value.Float(float64(float32(d.Int)))
	case to == value.Float8:
		return value.Float(float64(d.Int))
	}
	return value.CheckInt(to, d.Int)
}

func (c *call) convertTime(from, to *value.Type, d datum) datum {
	t := d.Int
	switch from {
	case value.Date:
		t = value.DateToTimestamp(t)
	case value.TimestampTZ:
		t = value.ToLocal(t, c.Zone)
	}
	switch {
	case to == value.Date:
		t = value.TimestampToDate(t)
	case to == value.TimestampTZ:
		t = value.FromLocal(t, c.Zone)
	case to == value.Time && value.Infinite(t):
		return value.Null
	case to == value.Time:
		t = value.TimeOfDay(t)
	}
	return value.Int(t)
}

// Modify applies a typmod to a term. An explicit cast cuts a string short,
// where an assignment refuses it.
func (b *Builder) Modify(t Term, typmod int32, explicit bool) Term {
	if typmod < 0 {
		return t
	}
	result := t.Type
	if precision, scale := numericTypmod(typmod); result.Is(value.Numeric) {
		if result = value.Numeric; precision <= value.MaxDecimalDigits && scale >= 0 && scale <= precision {
			result = value.Decimal(scale)
		}
	}
	return b.apply(fmt.Sprint("typmod", typmod, explicit), &entry{run: func(c *call, a []datum) datum {
		return modify(c.types[0], a[0], typmod, explicit)
	}}, result, t)
}

func numericTypmod(typmod int32) (precision, scale int) {
	return int(typmod-4) >> 16, int((typmod-4)&0x7ff^0x400) - 0x400
}

func modify(t *value.Type, d datum, typmod int32, explicit bool) datum {
	switch {
	case d.Null:
	case t.Rep == value.RepList:
		d.Items = slices.Clone(d.Items)
		for i := range d.Items {
			d.Items[i] = modify(t.Elem, d.Items[i], typmod, explicit)
		}
	case t.Is(value.Numeric):
		precision, scale := numericTypmod(typmod)
		x := value.ParseNumber(d.Bytes).Rescale(scale, value.Round)
		if math.IsInf(x.Special, 0) || x.Sign() != 0 && len(bytes.TrimPrefix(x.N.Append(nil, 10), []byte("-")))-x.Scale > precision-scale {
			panic(sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
				WithDetail("A field with precision %d, scale %d must round to an absolute value less than 10^%d.", precision, scale, precision-scale))
		}
		return x.Datum()
	case t.Rep == value.RepText:
		length := int(typmod - 4)
		cut := runeOffset(d.Bytes, length)
		if !explicit && len(bytes.TrimRight(d.Bytes, " ")) > cut {
			value.Raise(sqlerr.StringDataRightTruncation, "value too long for type %s(%d)", t.Title, length)
		}
		if d.Bytes = d.Bytes[:cut:cut]; t == value.Bpchar {
			d.Bytes = append(d.Bytes, bytes.Repeat([]byte{' '}, length-utf8.RuneCount(d.Bytes))...)
		}
	case !value.Infinite(d.Int):
		// Halves go away from PostgreSQL's own epoch.
		origin, unit := int64(0), int64(math.Pow10(6-min(int(typmod&0xffff), 6)))
		if t.Rep == value.RepTimestamp {
			origin = value.Midnight(2000, 1, 1)
		}
		if x := d.Int - origin; x < 0 {
			d.Int = origin - (-x+unit/2)/unit*unit
		} else {
			d.Int = origin + (x+unit/2)/unit*unit
		}
	}
	return d
}

// runeOffset returns where character n starts, or the text's length.
func runeOffset(text []byte, n int) int {
	at := 0
	for ; n > 0 && at < len(text); n-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return at
}

func canonicalJSON(text []byte) datum {
	return value.Bytes(value.Must(column.CanonicalJSON(nil, text)))
}
