package builtin

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Whatever makes a string longer is in Go, where its size can be bounded.
func init() {
	register([]entry{
		{sig: "||(T,T) T for text bytea", run: concat},
		{sig: "||(text,anynonarray) text", run: concatCast},
		{sig: "||(anynonarray,text) text", run: concatCast},
		{sig: "concat(...any) text", flags: lax, run: concat},
		{sig: "concat_ws(text,...any) text", flags: lax, run: func(c *call, a []datum) datum {
			if a[0].Null {
				return value.Null
			}
			return c.join(a[1:], func(i int) *value.Type { return c.types[i+1] }, a[0].Bytes, &value.Null)
		}},
		{sig: "length|char_length|character_length(text) int4", run: func(_ *call, a []datum) datum { return value.Int(utf8.RuneCount(a[0].Bytes)) }},
		{sig: "length(bytea) int4", run: byteCount(1)},
		{sig: "octet_length(T) int4 for text bpchar bytea", run: byteCount(1)},
		{sig: "bit_length(T) int4 for text bytea", run: byteCount(8)},
		{sig: "lower(text) text", run: mapRunes(func(_, r rune) rune { return unicode.ToLower(r) })},
		{sig: "upper(text) text", run: mapRunes(func(_, r rune) rune { return unicode.ToUpper(r) })},
		{sig: "initcap(text) text", run: mapRunes(func(previous, r rune) rune {
			if unicode.IsLetter(previous) || unicode.IsDigit(previous) {
				return unicode.ToLower(r)
			}
			return unicode.ToUpper(r)
		})},
		{sig: "substr|substring(T,int4) T for text bytea", run: substring},
		{sig: "substr|substring(T,int4,int4) T for text bytea", run: substring},
		{sig: "left(text,int4) text", run: func(_ *call, a []datum) datum {
			return value.Bytes(a[0].Bytes[:splitAt(a[0].Bytes, a[1].Int, a[1].Int < 0)])
		}},
		{sig: "right(text,int4) text", run: func(_ *call, a []datum) datum {
			return value.Bytes(a[0].Bytes[splitAt(a[0].Bytes, -a[1].Int, a[1].Int >= 0):])
		}},
		{sig: "overlay(text,text,int4) text", run: overlay},
		{sig: "overlay(text,text,int4,int4) text", run: overlay},
		{sig: "strpos|position(text,text) int4", run: func(_ *call, a []datum) datum {
			before, _, found := bytes.Cut(a[0].Bytes, a[1].Bytes)
			return value.Int(value.Truth(found).Int * int64(utf8.RuneCount(before)+1))
		}},
		{sig: "starts_with(text,text) bool", run: startsWith},
		{sig: "^@(text,text) bool", run: startsWith},
		{sig: "btrim(text) text", run: trim(bytes.Trim)}, {sig: "btrim(text,text) text", run: trim(bytes.Trim)},
		{sig: "ltrim(text) text", run: trim(bytes.TrimLeft)}, {sig: "ltrim(text,text) text", run: trim(bytes.TrimLeft)},
		{sig: "rtrim(text) text", run: trim(bytes.TrimRight)}, {sig: "rtrim(text,text) text", run: trim(bytes.TrimRight)},
		{sig: "lpad(text,int4) text", run: pad(true)}, {sig: "lpad(text,int4,text) text", run: pad(true)},
		{sig: "rpad(text,int4) text", run: pad(false)}, {sig: "rpad(text,int4,text) text", run: pad(false)},
		{sig: "repeat(text,int4) text", run: func(c *call, a []datum) datum {
			c.expect(a[1].Int * int64(len(a[0].Bytes)))
			return value.Bytes(bytes.Repeat(a[0].Bytes, int(max(a[1].Int, 0))))
		}},
		{sig: "replace(text,text,text) text", run: func(c *call, a []datum) datum {
			if len(a[1].Bytes) == 0 {
				return a[0]
			}
			c.expect(int64(bytes.Count(a[0].Bytes, a[1].Bytes) * len(a[2].Bytes)))
			return value.Bytes(bytes.ReplaceAll(a[0].Bytes, a[1].Bytes, a[2].Bytes))
		}},
		{sig: "translate(text,text,text) text", run: translate},
		{sig: "reverse(text) text", run: func(_ *call, a []datum) datum {
			runes := bytes.Runes(a[0].Bytes)
			slices.Reverse(runes)
			return value.String(string(runes))
		}},
		{sig: "split_part(text,text,int4) text", run: splitPart},
		{sig: "ascii(text) int4", run: func(_ *call, a []datum) datum {
			r, size := utf8.DecodeRune(a[0].Bytes)
			return value.Int(r * int32(min(size, 1)))
		}},
		{sig: "chr(int4) text", run: func(c *call, a []datum) datum {
			if a[0].Int < 0 {
				value.Raise(sqlerr.InvalidParameterValue, "character number must be positive")
			}
			if a[0].Int == 0 || !utf8.ValidRune(rune(a[0].Int)) {
				value.Raise(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", a[0].Int)
			}
			return c.built(utf8.AppendRune(c.buffer, rune(a[0].Int)))
		}},
		{sig: "to_hex(T) text for int4 int8", run: func(c *call, a []datum) datum {
			spare := 64 - 8*c.types[0].Size
			return c.built(strconv.AppendUint(c.buffer, uint64(a[0].Int)<<spare>>spare, 16))
		}},
		{sig: "quote_ident(text) text", run: func(_ *call, a []datum) datum { return value.String(column.QuoteName(a[0].Text())) }},
		{sig: "quote_literal(T) text for text anyelement", run: quoteLiteral},
		{sig: "quote_nullable(T) text for text anyelement", flags: lax, run: quoteLiteral},
		{sig: "format(text) text", flags: lax, run: formatText},
		{sig: "format(text,...any) text", flags: lax, run: formatText},
	})
}

func byteCount(unit int) impl {
	return func(_ *call, a []datum) datum { return value.Int(unit * len(a[0].Bytes)) }
}

func startsWith(_ *call, a []datum) datum {
	return value.Truth(bytes.HasPrefix(a[0].Bytes, a[1].Bytes))
}

// join puts a separator between the text forms of items. A NULL becomes ifNull,
// or is left out if that is NULL too.
func (c *call) join(items []datum, typeOf func(int) *value.Type, separator []byte, ifNull *datum) datum {
	b, first := c.buffer, true
	for i := range items {
		if items[i].Null && ifNull.Null {
			continue
		}
		if !first {
			b = append(b, separator...)
		}
		if first = false; items[i].Null {
			b = append(b, ifNull.Bytes...)
		} else if c.result == value.Bytea {
			b = append(b, items[i].Bytes...)
		} else {
			b = c.AppendText(b, typeOf(i), &items[i])
		}
		value.CheckBytes(len(b))
	}
	return c.built(b)
}

func concat(c *call, a []datum) datum {
	return c.join(a, func(i int) *value.Type { return c.types[i] }, nil, &value.Null)
}

func concatCast(c *call, a []datum) datum {
	left, right := cast.Convert(&c.Codec, c.types[0], value.Text, a[0]), cast.Convert(&c.Codec, c.types[1], value.Text, a[1])
	return c.built(append(append(c.buffer, left.Bytes...), right.Bytes...))
}

func mapRunes(f func(previous, r rune) rune) impl {
	return func(c *call, a []datum) datum {
		b, previous := c.buffer, rune(0)
		for _, r := range string(a[0].Bytes) {
			b, previous = utf8.AppendRune(b, f(previous, r)), r
		}
		return c.built(b)
	}
}

// splitAt returns where character n starts, counted from the end if fromEnd.
func splitAt(text []byte, n int64, fromEnd bool) int {
	if fromEnd {
		n += int64(utf8.RuneCount(text))
	}
	return value.RuneOffset(text, int(n))
}

func substring(c *call, a []datum) datum {
	offset := value.RuneOffset
	if c.result == value.Bytea {
		offset = func(b []byte, n int) int { return max(0, min(n, len(b))) }
	}
	text, start := a[0].Bytes, int(a[1].Int-1)
	if len(a) > 2 {
		if a[2].Int < 0 {
			value.Raise("22011", "negative substring length not allowed")
		}
		text = text[:offset(text, start+int(a[2].Int))]
	}
	return value.Bytes(text[offset(text, start):])
}

func overlay(c *call, a []datum) datum {
	text, start, length := a[0].Bytes, int(a[2].Int-1), utf8.RuneCount(a[1].Bytes)
	if start < 0 {
		value.Raise("22011", "negative substring length not allowed")
	}
	if len(a) > 3 {
		length = int(a[3].Int)
	}
	b := append(append(c.buffer, text[:value.RuneOffset(text, start)]...), a[1].Bytes...)
	return c.built(append(b, text[value.RuneOffset(text, start+length):]...))
}

func trim(f func([]byte, string) []byte) impl {
	return func(_ *call, a []datum) datum {
		if len(a) > 1 {
			return value.Bytes(f(a[0].Bytes, a[1].Text()))
		}
		return value.Bytes(f(a[0].Bytes, " "))
	}
}

func pad(left bool) impl {
	return func(c *call, a []datum) datum {
		c.expect(a[1].Int)
		text, filler := a[0].Bytes[:value.RuneOffset(a[0].Bytes, int(a[1].Int))], []byte{' '}
		if len(a) > 2 {
			filler = a[2].Bytes
		}
		missing, unit := int(a[1].Int)-utf8.RuneCount(text), utf8.RuneCount(filler)
		if missing <= 0 || unit == 0 {
			return value.Bytes(text)
		}
		padding := append(bytes.Repeat(filler, missing/unit), filler[:value.RuneOffset(filler, missing%unit)]...)
		if left {
			text, padding = padding, text
		}
		return c.built(append(append(c.buffer, text...), padding...))
	}
}

func translate(_ *call, a []datum) datum {
	from, to, replacements := bytes.Runes(a[1].Bytes), bytes.Runes(a[2].Bytes), map[rune]rune{}
	for i, r := range slices.Backward(from) {
		if replacements[r] = -1; i < len(to) {
			replacements[r] = to[i]
		}
	}
	return value.Bytes(bytes.Map(func(r rune) rune {
		if replacement, ok := replacements[r]; ok {
			return replacement
		}
		return r
	}, a[0].Bytes))
}

func splitPart(_ *call, a []datum) datum {
	n := a[2].Int
	switch {
	case n == 0:
		value.Raise(sqlerr.InvalidParameterValue, "field position must not be zero")
	case len(a[1].Bytes) == 0 && (n == 1 || n == -1):
		return a[0]
	case len(a[1].Bytes) == 0:
		return datum{}
	case n < 0:
		n += int64(bytes.Count(a[0].Bytes, a[1].Bytes)) + 2
	}
	for part := range bytes.SplitSeq(a[0].Bytes, a[1].Bytes) {
		if n--; n == 0 {
			return value.Bytes(part)
		}
	}
	return datum{}
}

func quoteLiteral(c *call, a []datum) datum {
	return c.built(appendLiteral(c.buffer, cast.Convert(&c.Codec, c.types[0], value.Text, a[0])))
}

func appendLiteral(b []byte, text datum) []byte {
	if text.Null {
		return append(b, "NULL"...)
	}
	if bytes.IndexByte(text.Bytes, '\\') >= 0 {
		b = append(b, 'E')
	}
	b = append(b, '\'')
	for _, ch := range text.Bytes {
		if b = append(b, ch); ch == '\'' || ch == '\\' {
			b = append(b, ch)
		}
	}
	return append(b, '\'')
}

var formatSpecifier = regexp.MustCompile(`^(?:(\d{1,9})\$)?(-?)(\d{0,9})([sIL])`)

func formatText(c *call, a []datum) datum {
	if a[0].Null {
		return value.Null
	}
	b, next := c.buffer, 1
	for rest := a[0].Bytes; ; {
		before, after, found := bytes.Cut(rest, []byte{'%'})
		if b = append(b, before...); !found {
			return c.built(b)
		}
		if bytes.HasPrefix(after, []byte{'%'}) {
			b, rest = append(b, '%'), after[1:]
			continue
		}
		m := formatSpecifier.FindSubmatch(after)
		if m == nil {
			value.Raise(sqlerr.InvalidParameterValue, "unrecognized format() type specifier")
		}
		if rest = after[len(m[0]):]; len(m[1]) > 0 {
			next, _ = strconv.Atoi(string(m[1]))
		}
		if next < 1 || next >= len(a) {
			value.Raise(sqlerr.InvalidParameterValue, "too few arguments for format()")
		}
		text := datum{Null: a[next].Null}
		if !text.Null {
			text.Bytes = c.AppendText(nil, c.types[next], &a[next])
		}
		switch next++; {
		case m[4][0] == 'L':
			text.Bytes = appendLiteral(nil, text)
		case m[4][0] == 'I' && text.Null:
			value.Raise(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
		case m[4][0] == 'I':
			text = value.String(column.QuoteName(text.Text()))
		}
		width, _ := strconv.Atoi(string(m[3]))
		c.expect(int64(len(b) + len(text.Bytes) + width))
		padding := bytes.Repeat([]byte{' '}, max(0, width-utf8.RuneCount(text.Bytes)))
		if len(m[2]) > 0 {
			text.Bytes, padding = padding, text.Bytes
		}
		b = append(append(b, padding...), text.Bytes...)
	}
}
