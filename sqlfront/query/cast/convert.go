package cast

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// Convert casts a value, which may be NULL.
func Convert(c *value.Codec, from, to *value.Type, d value.Datum) value.Datum {
	switch {
	case d.Null || from.Is(to):
		return d
	case from.Rep == value.RepList && to.Rep == value.RepList:
		items := make([]value.Datum, len(d.Items))
		for i, item := range d.Items {
			items[i] = Convert(c, from.Elem, to.Elem, item)
		}
		return value.List(items)
	case from == value.Bool && to.Category == 'S':
		return value.String(strconv.FormatBool(d.Int != 0))
	case from == value.Bpchar && to.Category == 'S':
		return c.ParseText(to, bytes.TrimRight(d.Bytes, " "))
	case from == value.JSONB && (Rank(to) >= 0 || to == value.Bool):
		if kind := value.JSONType(d.Bytes); kind != "number" && to != value.Bool || kind != "boolean" && to == value.Bool {
			value.Raise(sqlerr.InvalidParameterValue, "cannot cast jsonb %s to type %s", kind, to.Title)
		}
		if to == value.Bool {
			return value.Truth(d.Bytes[0] == 't')
		}
		return Convert(c, value.Numeric, to, d)
	case from.Rep == value.RepText:
		return c.ParseText(to.General(), d.Bytes)
	case to.Rep == value.RepText:
		return c.ParseText(to, c.AppendText(nil, from, &d))
	case from.Category == 'D' || from.Category == 'T':
		return convertTime(c, from, to, d)
	case to == value.Bool:
		return value.Truth(d.Int != 0)
	case IsOID(to):
		if d.Int > math.MaxUint32 || d.Int < 0 && from == value.Int8 {
			value.Raise(sqlerr.NumericValueOutOfRange, "OID out of range")
		}
		return value.Int(uint32(d.Int))
	case IsOID(from) && to == value.Int4:
		return value.Int(int32(d.Int))
	}
	return convertNumber(c, from, to, d)
}

func convertNumber(c *value.Codec, from, to *value.Type, d value.Datum) value.Datum {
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
			return value.CheckFloat(to, d.Float, math.IsInf(d.Float, 0), d.Float == 0)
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

func convertTime(c *value.Codec, from, to *value.Type, d value.Datum) value.Datum {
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

// NumericTypmod takes a numeric's typmod apart.
func NumericTypmod(typmod int32) (precision, scale int) {
	return int(typmod-4) >> 16, int((typmod-4)&0x7ff^0x400) - 0x400
}

// Modify applies a typmod. An explicit cast cuts a string short, where an assignment refuses it.
func Modify(t *value.Type, d value.Datum, typmod int32, explicit bool) value.Datum {
	switch {
	case d.Null:
	case t.Rep == value.RepList:
		d.Items = slices.Clone(d.Items)
		for i := range d.Items {
			d.Items[i] = Modify(t.Elem, d.Items[i], typmod, explicit)
		}
	case t.Is(value.Numeric):
		precision, scale := NumericTypmod(typmod)
		x := value.ParseNumber(d.Bytes).Rescale(scale, value.Round)
		if math.IsInf(x.Special, 0) || x.Sign() != 0 && len(bytes.TrimPrefix(x.N.Append(nil, 10), []byte("-")))-x.Scale > precision-scale {
			panic(sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
				WithDetail("A field with precision %d, scale %d must round to an absolute value less than 10^%d.", precision, scale, precision-scale))
		}
		return x.Datum()
	case t.Rep == value.RepText:
		length := int(typmod - 4)
		cut := value.RuneOffset(d.Bytes, length)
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
