package column

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"tocsin/storage/sqlerr"
)

// ParseText appends the value that PostgreSQL's input function reads from
// text, rounded to the type's precision. A timestamptz that names no zone is
// in the one given, where nil is UTC. On an error nothing is appended.
func (v *Vector) ParseText(text []byte, zone *time.Location) error {
	if v.scanAll(text, zone) {
		return nil
	}
	var err error
	switch v.Type.Kind {
	case Bool:
		err = v.parseBool(text)
	case Int2, Int4, Int8:
		err = v.parseInt(text)
	case Float4, Float8:
		err = v.parseFloat(text)
	case Numeric:
		err = v.parseNumeric(text)
	case Text, Varchar:
		return v.parseString(text)
	case Date, Time, Timestamp, TimestampTZ:
		err = v.parseMoment(text, zone)
	case UUID:
		err = v.parseUUID(text)
	case Bytea:
		err = v.parseBytea(text)
	case JSON, JSONB:
		err = v.parseJSON(text)
	case CalendarInterval:
		var parts IntervalParts
		if parts, err = ParseInterval(string(text), "second"); err == nil {
			v.AppendParts(parts)
		}
	case Interval:
		var micros int64
		if micros, err = ParseDuration(string(text)); err == nil {
			v.AppendInt(micros)
		}
	}
	if err != nil {
		if bad := CheckEncoding(text); bad != nil {
			return bad
		}
	}
	return err
}

// FormatText appends the text form of value i, which is not NULL.
func (v *Vector) FormatText(b []byte, i int, zone *time.Location) []byte {
	switch v.Type.Kind {
	case Bool:
		return append(b, "ft"[v.Ints[i]&1])
	case Int2, Int4, Int8:
		return strconv.AppendInt(b, v.Ints[i], 10)
	case Float4:
		return appendFloat(b, v.Floats[i], 32)
	case Float8:
		return appendFloat(b, v.Floats[i], 64)
	case Numeric:
		return v.appendNumeric(b, i)
	case Date:
		return appendDate(b, v.Ints[i])
	case Time:
		return appendClock(b, uint64(v.Ints[i]))
	case Timestamp, TimestampTZ:
		return appendTimestamp(b, v.Ints[i], v.Type.Kind, zone, false)
	case Interval:
		// Whole days are printed apart, as in a difference of timestamps.
		return IntervalParts{Days: int32(v.Ints[i] / day), Micros: v.Ints[i] % day}.appendText(b)
	case CalendarInterval:
		return v.Parts(i).appendText(b)
	case UUID:
		u := v.Bytes(i)
		for _, n := range [...]int{4, 2, 2, 2} {
			b, u = append(hex.AppendEncode(b, u[:n]), '-'), u[n:]
		}
		return hex.AppendEncode(b, u)
	case Bytea:
		return hex.AppendEncode(append(b, `\x`...), v.Bytes(i))
	}
	return append(b, v.Bytes(i)...)
}

// CheckEncoding refuses text that is not UTF-8, or that holds a NUL.
func CheckEncoding(text []byte) error {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return nil
	}
	for {
		r, n := utf8.DecodeRune(text)
		if r == 0 || r == utf8.RuneError && n <= 1 {
			break
		}
		text = text[n:]
	}
	n := 1
	switch c := text[0]; {
	case c&0xe0 == 0xc0:
		n = 2
	case c&0xf0 == 0xe0:
		n = 3
	case c&0xf8 == 0xf0:
		n = 4
	}
	return sqlerr.New(sqlerr.CharacterNotInRepertoire,
		`invalid byte sequence for encoding "UTF8": % #x`, string(text[:min(n, len(text))])).
		WithHint("Text must be UTF-8, without NUL bytes.")
}

// Excerpt returns as much of text as an error should show, as valid UTF-8.
func Excerpt(text []byte) string {
	const limit = 100
	n, more := len(text), ""
	if n > limit {
		for n, more = limit, "..."; n > limit-utf8.UTFMax && !utf8.RuneStart(text[n]); {
			n--
		}
	}
	return strings.ReplaceAll(strings.ToValidUTF8(string(text[:n]), "\uFFFD"), "\x00", "\uFFFD") + more
}

// Name is the type's name in PostgreSQL's messages, without modifiers.
func (k Kind) Name() string {
	switch k {
	case Time, Timestamp:
		return kinds[k].name + " without time zone"
	case TimestampTZ:
		return "timestamp with time zone"
	}
	return kinds[k].name
}

func invalidSyntax(k Kind, text []byte) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`, k.Name(), Excerpt(text))
}

// borrow views b as a string, for a call that does not keep it.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' <= '\r'-'\t' }

func trim(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// cutSign removes a leading + or -.
func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// cutDigits splits text after its leading digits.
func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func (v *Vector) parseBool(text []byte) error {
	word := borrow(trim(text))
	for _, s := range [...]struct {
		spelling string
		shortest int
		value    bool
	}{{"true", 1, true}, {"false", 1, false}, {"1", 1, true}, {"0", 1, false},
		{"yes", 1, true}, {"no", 1, false}, {"on", 2, true}, {"off", 2, false}} {
		if n := len(word); n >= s.shortest && n <= len(s.spelling) && strings.EqualFold(word, s.spelling[:n]) {
			v.AppendBool(s.value)
			return nil
		}
	}
	return invalidSyntax(Bool, text)
}

func (v *Vector) parseString(text []byte) error {
	if err := CheckEncoding(text); err != nil {
		return err
	}
	if limit := v.Type.Precision; v.Type.Kind == Varchar && limit != Unspecified && len(text) > limit {
		end := 0
		for n := 0; n < limit && end < len(text); n++ {
			_, size := utf8.DecodeRune(text[end:])
			end += size
		}
		if len(bytes.TrimLeft(text[end:], " ")) > 0 {
			return sqlerr.New(sqlerr.StringDataRightTruncation, "value too long for type %s", v.Type)
		}
		text = text[:end]
	}
	v.AppendBytes(text)
	return nil
}

func (v *Vector) parseUUID(text []byte) error {
	s := text
	if len(s) > 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	var u [16]byte
	for i := 0; i < len(u); i += 2 {
		if i > 0 && len(s) > 0 && s[0] == '-' {
			s = s[1:]
		}
		if len(s) < 4 {
			return invalidSyntax(UUID, text)
		}
		if _, err := hex.Decode(u[i:], s[:4]); err != nil {
			return invalidSyntax(UUID, text)
		}
		s = s[4:]
	}
	if len(s) > 0 {
		return invalidSyntax(UUID, text)
	}
	v.AppendBytes(u[:])
	return nil
}

func (v *Vector) parseBytea(text []byte) error {
	decode := decodeEscapes
	if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		decode, text = decodeHex, digits
	}
	data, err := decode(v.Data, text)
	if err != nil {
		return err
	}
	v.Data = data
	v.EndValue()
	return nil
}

func decodeHex(b, text []byte) ([]byte, error) {
	var pair byte
	half := false
	for i, c := range text {
		switch {
		case !half && (c == ' ' || c == '\n' || c == '\t' || c == '\r'):
			continue
		case isDigit(c):
			pair = pair<<4 | (c - '0')
		case (c|0x20)-'a' < 6:
			pair = pair<<4 | ((c | 0x20) - 'a' + 10)
		default:
			r, _ := utf8.DecodeRune(text[i:])
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, `invalid hexadecimal digit: "%c"`, r)
		}
		if half = !half; !half {
			b = append(b, pair)
		}
	}
	if half {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
	}
	return b, nil
}

func decodeEscapes(b, text []byte) ([]byte, error) {
	for s := text; len(s) > 0; {
		switch {
		case s[0] != '\\':
			b, s = append(b, s[0]), s[1:]
		case len(s) > 1 && s[1] == '\\':
			b, s = append(b, '\\'), s[2:]
		case len(s) > 3 && s[1]-'0' <= 3 && s[2]-'0' <= 7 && s[3]-'0' <= 7:
			b, s = append(b, (s[1]-'0')<<6|(s[2]-'0')<<3|(s[3]-'0')), s[4:]
		default:
			return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
	}
	return b, CheckEncoding(text)
}
