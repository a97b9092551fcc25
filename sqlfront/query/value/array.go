package value

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"tocsin/storage/sqlerr"
)

const spaces = " \t\n\r\v\f"

func (c *Codec) appendArray(b []byte, t *Type, d *Datum) []byte {
	if t.IsVector() {
		for i := range d.Items {
			if i > 0 {
				b = append(b, ' ')
			}
			b = c.AppendText(b, t.Elem, &d.Items[i])
		}
		return b
	}
	if t.fromZero && len(d.Items) > 0 {
		b = append(strconv.AppendInt(append(b, "[0:"...), int64(len(d.Items)-1), 10), "]="...)
	}
	b = append(b, '{')
	for i := range d.Items {
		if i > 0 {
			b = append(b, ',')
		}
		if d.Items[i].Null {
			b = append(b, "NULL"...)
			continue
		}
		start := len(b)
		b = c.AppendText(b, t.Elem, &d.Items[i])
		if text := b[start:]; len(text) == 0 || bytes.ContainsAny(text, `{},"\`+spaces) || bytes.EqualFold(text, []byte("null")) {
			b = quoteTail(b, start, false)
		}
	}
	return append(b, '}')
}

func (c *Codec) appendRecord(b []byte, t *Type, d *Datum) []byte {
	b = append(b, '(')
	for i := range d.Items {
		if i > 0 {
			b = append(b, ',')
		}
		if d.Items[i].Null {
			continue
		}
		start := len(b)
		b = c.AppendText(b, t.Part(i), &d.Items[i])
		if text := b[start:]; len(text) == 0 || bytes.ContainsAny(text, `(),"\`+spaces) {
			b = quoteTail(b, start, true)
		}
	}
	return append(b, ')')
}

// quoteTail puts b[start:] in double quotes. Quotes and backslashes are doubled,
// or else get a backslash.
func quoteTail(b []byte, start int, double bool) []byte {
	end := len(b)
	CheckBytes(end - start)
	b = append(b, '"')
	for _, ch := range b[start:end] {
		switch {
		case ch != '"' && ch != '\\':
		case double:
			b = append(b, ch)
		default:
			b = append(b, '\\')
		}
		b = append(b, ch)
	}
	return append(append(b[:start], b[end:]...), '"')
}

func (c *Codec) appendItemsBinary(b []byte, t *Type, d *Datum) []byte {
	switch {
	case t.Rep == RepStruct:
		b = appendInt32s(b, len(d.Items))
	case len(d.Items) == 0 && !t.IsVector():
		b = appendInt32s(b, 0, 0, int(t.Elem.OID))
	default:
		nulls := 0
		for i := range d.Items {
			if d.Items[i].Null {
				nulls = 1
			}
		}
		b = appendInt32s(b, 1, nulls, int(t.Elem.OID), len(d.Items), t.Lower())
	}
	for i := range d.Items {
		if t.Rep == RepStruct {
			b = appendInt32s(b, int(t.Part(i).OID))
		}
		b = appendInt32s(b, -1)
		if start := len(b); !d.Items[i].Null {
			b = c.AppendBinary(b, t.Part(i), &d.Items[i])
			binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
		}
	}
	return b
}

// Lower is the first subscript of an array type.
func (t *Type) Lower() int {
	if t.fromZero {
		return 0
	}
	return 1
}

// Multidimensional returns the refusal of an array of arrays.
func Multidimensional() *sqlerr.Error { return Unsupported("an array of more than one dimension") }

func (c *Codec) parseArray(t *Type, text []byte) Datum {
	var items []Datum
	if t.IsVector() {
		for field := range bytes.FieldsSeq(text) {
			items = append(items, c.ParseText(t.Elem, field))
			CheckItems(len(items))
		}
		return List(items)
	}
	malformed := func() { Raise(sqlerr.InvalidTextRepresentation, `malformed array literal: "%.200s"`, text) }
	rest := bytes.Trim(text, spaces)
	if bytes.HasPrefix(rest, []byte("[")) && bytes.Contains(rest, []byte("]=")) {
		panic(Unsupported("an array with explicit bounds"))
	}
	if len(rest) < 2 || rest[0] != '{' || rest[len(rest)-1] != '}' {
		malformed()
	}
	if rest = bytes.TrimLeft(rest[1:len(rest)-1], spaces); len(rest) == 0 {
		return List(nil)
	}
	if rest[0] == '{' {
		panic(Multidimensional())
	}
	for {
		item, literal, after, ok := cutArrayItem(rest)
		switch {
		case !ok || len(after) > 0 && after[0] != ',':
			malformed()
		case !literal && bytes.EqualFold(item, []byte("null")):
			items = append(items, Null)
		default:
			items = append(items, c.ParseText(t.Elem, item))
		}
		CheckItems(len(items))
		if len(after) == 0 {
			return List(items)
		}
		rest = bytes.TrimLeft(after[1:], spaces)
	}
}

// cutArrayItem reads one element. It is literal if it had quotes or backslashes.
func cutArrayItem(text []byte) (item []byte, literal bool, rest []byte, ok bool) {
	quoted := len(text) > 0 && text[0] == '"'
	if literal = quoted; quoted {
		text = text[1:]
	}
	kept := 0 // the length without trailing spaces
	for ; len(text) > 0; text = text[1:] {
		switch ch := text[0]; {
		case ch == '\\' && len(text) > 1:
			text, literal = text[1:], true
			item = append(item, text[0])
			kept = len(item)
		case quoted && ch == '"':
			return item, true, bytes.TrimLeft(text[1:], spaces), true
		case !quoted && ch == ',':
			return item[:kept], literal, text, kept > 0
		case !quoted && (ch == '"' || ch == '{' || ch == '}' || ch == '\\'):
			return nil, false, nil, false
		default:
			if item = append(item, ch); bytes.IndexByte([]byte(spaces), ch) < 0 {
				kept = len(item)
			}
		}
	}
	return item[:kept], literal, nil, !quoted && kept > 0
}

func (c *Codec) parseArrayBinary(t *Type, r *wireReader) Datum {
	dimensions, _, elem := r.int32(), r.int32(), uint32(r.int32())
	switch {
	case elem != t.Elem.OID:
		Raise(sqlerr.DatatypeMismatch, "binary data has array element type %d instead of expected %d (%s)", elem, t.Elem.OID, t.Elem.Title)
	case dimensions < 0:
		invalidBinary()
	case dimensions == 0:
		return List(nil)
	case dimensions > 1:
		panic(Multidimensional())
	}
	count, lower := int(r.int32()), int(r.int32())
	if count < 0 || count > len(r.rest)/4 {
		invalidBinary()
	}
	if count > 0 && lower != t.Lower() {
		panic(Unsupported("an array with explicit bounds"))
	}
	CheckItems(count)
	items := make([]Datum, count)
	for i := range items {
		if size := r.int32(); size == -1 {
			items[i] = Null
		} else {
			items[i] = c.ParseBinary(t.Elem, r.take(int(size)))
		}
	}
	return List(items)
}
