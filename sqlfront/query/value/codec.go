package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Names translates the values of the reg types.
type Names interface {
	// Name returns "" for an unknown OID.
	Name(t *Type, oid uint32) string
	// OID raises an error for an unknown name.
	OID(t *Type, name string) uint32
}

// Codec converts values to and from their text and binary forms. It belongs to
// one goroutine. No method takes a NULL.
type Codec struct {
	Zone  *time.Location
	Names Names

	cell column.Vector
}

// hold puts d in the scratch vector, whose formats it shares.
func (c *Codec) hold(t *Type, d *Datum) *column.Vector {
	v := c.empty(column.Of(t.Kind))
	Store(v, d)
	return v
}

func (c *Codec) empty(t column.Type) *column.Vector {
	c.cell.Reset()
	c.cell.Type = t
	return &c.cell
}

// Store appends d to a vector of its kind, other than numeric.
func Store(v *column.Vector, d *Datum) {
	switch kind := v.Type.Kind; {
	case kind == column.CalendarInterval:
		v.AppendParts(column.IntervalParts{Months: d.Months, Days: d.Days, Micros: d.Int})
	case kind.Class() == column.IntClass:
		v.AppendInt(d.Int)
	case kind.Class() == column.FloatClass:
		v.AppendFloat(d.Float)
	default:
		v.AppendBytes(d.Bytes)
	}
}

// Load returns value i of a vector, other than a numeric. It shares the bytes.
func Load(v *column.Vector, i int) Datum {
	switch {
	case v.IsNull(i):
		return Null
	case v.Type.Kind == column.CalendarInterval:
		return FromParts(v.Parts(i))
	case v.Type.Kind.Class() == column.IntClass:
		return Int(v.Ints[i])
	case v.Type.Kind.Class() == column.FloatClass:
		return Float(v.Floats[i])
	}
	return Bytes(v.Bytes(i))
}

// AppendText appends the text form.
func (c *Codec) AppendText(b []byte, t *Type, d *Datum) []byte {
	switch {
	case t.Rep == RepText || t.Is(Numeric):
		return append(b, d.Bytes...)
	case t.Kind != 0:
		return c.hold(t, d).FormatText(b, 0, c.Zone)
	case t.Rep == RepList:
		return c.appendArray(b, t, d)
	case t.Rep == RepStruct:
		return c.appendRecord(b, t, d)
	case t.IsReg():
		if d.Int == 0 {
			return append(b, '-')
		}
		if name := c.Names.Name(t, uint32(d.Int)); name != "" {
			return append(b, name...)
		}
	}
	return strconv.AppendInt(b, d.Int, 10)
}

// AppendBinary appends the binary form.
func (c *Codec) AppendBinary(b []byte, t *Type, d *Datum) []byte {
	switch {
	case t.Kind != 0:
		return c.hold(t, d).FormatBinary(b, 0)
	case t.Is(Numeric):
		return column.NumericBinary(b, d.Bytes)
	case t == Char && len(d.Bytes) == 0:
		return append(b, 0)
	case t.Rep == RepText:
		return append(b, d.Bytes...)
	case t.Rep == RepList || t.Rep == RepStruct:
		return c.appendItemsBinary(b, t, d)
	}
	return appendInt32s(b, int(d.Int))
}

func appendInt32s(b []byte, xs ...int) []byte {
	for _, x := range xs {
		b = binary.BigEndian.AppendUint32(b, uint32(x))
	}
	return b
}

// ParseText reads the text form. The result may share text, but not the codec.
func (c *Codec) ParseText(t *Type, text []byte) Datum {
	switch {
	case t.Kind != 0:
		return c.ParseColumn(column.Of(t.Kind), text)
	case t.Is(Numeric):
		return ParseNumber(text).Datum()
	case t.Rep == RepList:
		return c.parseArray(t, text)
	case t.Rep == RepStruct:
		panic(Unsupported("input of anonymous composite types"))
	case t.Rep == RepInt64:
		return c.parseOID(t, strings.TrimSpace(string(text)))
	}
	Check(column.CheckEncoding(text))
	switch t {
	case Name:
		return Bytes(clip(text, 63))
	case Char:
		return Bytes(clip(text, 1))
	}
	return Bytes(text)
}

// ParseColumn reads the text form of a column's type, other than numeric.
func (c *Codec) ParseColumn(t column.Type, text []byte) Datum {
	Check(c.empty(t).ParseText(text, c.Zone))
	return Load(&c.cell, 0).Clone()
}

// clip keeps the whole characters within n bytes.
func clip(text []byte, n int) []byte {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

func (c *Codec) parseOID(t *Type, text string) Datum {
	x, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && x >= math.MinInt32 && x <= math.MaxUint32:
		return Int(uint32(x))
	case err == nil:
		Raise(sqlerr.NumericValueOutOfRange, "value %q is out of range for type oid", text)
	case !t.IsReg():
		invalidText(t, text)
	case text == "-":
		return Int(0)
	}
	return Int(c.Names.OID(t, text))
}

func invalidText(t *Type, text string) {
	Raise(sqlerr.InvalidTextRepresentation, `invalid input syntax for type %s: "%.200s"`, t.Title, text)
}

// ParseBinary reads the binary form. The result may share data.
func (c *Codec) ParseBinary(t *Type, data []byte) Datum {
	if t.Kind != 0 {
		Check(c.empty(column.Of(t.Kind)).ParseBinary(data))
		return Load(&c.cell, 0).Clone()
	}
	if t == Char {
		data = bytes.TrimRight(data, "\x00")
	}
	if t.Rep == RepText {
		return c.ParseText(t, data)
	}
	r := &wireReader{data}
	var d Datum
	switch t.Rep {
	case RepNumber:
		return ParseNumber(Must(column.NumericText(nil, data))).Datum()
	case RepList:
		d = c.parseArrayBinary(t, r)
	case RepInt64:
		d = Int(uint32(r.int32()))
	default:
		panic(Unsupported("binary input of type %s", t.Title))
	}
	if len(r.rest) > 0 {
		invalidBinary()
	}
	return d
}

type wireReader struct{ rest []byte }

func (r *wireReader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		invalidBinary()
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *wireReader) int32() int32 { return int32(binary.BigEndian.Uint32(r.take(4))) }

func invalidBinary() { Raise(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format") }

// AppendJSON appends what to_json gives. d may be NULL.
func (c *Codec) AppendJSON(b []byte, t *Type, d *Datum) []byte {
	switch {
	case d.Null:
		return append(b, "null"...)
	case t == JSON || t == JSONB:
		return append(b, d.Bytes...)
	case t.Is(Numeric) && isFiniteNumeric(d.Bytes):
		return append(b, d.Bytes...)
	case t.Rep == RepText:
		return column.AppendJSONString(b, d.Bytes)
	case t.Rep == RepFloat32 || t.Rep == RepFloat64:
		if !math.IsNaN(d.Float) && !math.IsInf(d.Float, 0) {
			return c.AppendText(b, t, d)
		}
	case t.Kind != 0:
		return c.hold(t, d).FormatJSON(b, 0, c.Zone)
	case t.Rep == RepList || t.Rep == RepStruct:
		brackets := "[]"
		if t.Rep == RepStruct {
			brackets = "{}"
		}
		b = append(b, brackets[0])
		for i := range d.Items {
			if i > 0 {
				b = append(b, ',')
			}
			if t.Rep == RepStruct {
				b = append(column.AppendJSONString(b, []byte(t.Fields[i].Name)), ':')
			}
			b = c.AppendJSON(b, t.Part(i), &d.Items[i])
			CheckBytes(len(b))
		}
		return append(b, brackets[1])
	}
	return column.AppendJSONString(b, c.AppendText(nil, t, d))
}
