package column

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"tocsin/storage/sqlerr"
)

const (
	maxJSONDepth = 1000
	// maxJSONGrowth bounds what writing out numbers such as 1e100000 may add.
	maxJSONGrowth = 256 << 10
)

// FormatJSON appends value i as to_jsonb prints it. NULL gives null.
func (v *Vector) FormatJSON(b []byte, i int, zone *time.Location) []byte {
	if v.IsNull(i) {
		return append(b, "null"...)
	}
	switch kind := v.Type.Kind; kind {
	case Bool:
		return strconv.AppendBool(b, v.Ints[i] != 0)
	case Int2, Int4, Int8, Numeric, JSONB:
		return v.FormatText(b, i, zone)
	case Float4, Float8:
		if x := v.Floats[i]; !math.IsNaN(x) && !math.IsInf(x, 0) {
			d, _ := scanDecimal(v.FormatText(make([]byte, 0, 32), i, zone))
			b, _ = d.appendPlain(b) // a float is far from its limits
			return b
		}
	case Text, Varchar:
		return AppendJSONString(b, v.Bytes(i))
	case JSON:
		if canonical, err := CanonicalJSON(b, v.Bytes(i)); err == nil {
			return canonical
		}
		return append(b, v.Bytes(i)...)
	case Timestamp, TimestampTZ:
		return append(appendTimestamp(append(b, '"'), v.Ints[i], kind, zone, true), '"')
	case Bytea:
		return append(v.FormatText(append(b, `"\`...), i, zone), '"')
	}
	return append(v.FormatText(append(b, '"'), i, zone), '"')
}

// AppendJSONString appends s in quotes, escaped as PostgreSQL does.
func AppendJSONString(b, s []byte) []byte {
	b = append(b, '"')
	for _, c := range s {
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c >= ' ':
			b = append(b, c)
		case c >= '\b' && c <= '\r' && c != '\v':
			b = append(b, '\\', "btnvfr"[c-'\b'])
		default:
			b = append(b, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
	}
	return append(b, '"')
}

// CanonicalJSON appends jsonb's text form of a JSON text: keys ordered by
// length and then bytes, the last of equal keys kept, numbers written out.
func CanonicalJSON(b, text []byte) ([]byte, error) {
	r := jsonReader{rest: text, out: b, limit: len(b) + 2*len(text) + maxJSONGrowth, canonical: true}
	if err := r.document(); err != nil {
		return b, err
	}
	return r.out, nil
}

func (v *Vector) parseJSON(text []byte) error {
	if v.Type.Kind == JSON {
		r := jsonReader{rest: text, out: v.Data, limit: math.MaxInt}
		if err := r.document(); err != nil {
			return err
		}
		v.AppendBytes(text)
		return nil
	}
	data, err := CanonicalJSON(v.Data, text)
	if err == nil {
		v.Data = data
		v.EndValue()
	}
	return err
}

// jsonReader checks a JSON text. Its output counts only if it is canonical.
type jsonReader struct {
	rest, out []byte
	limit     int
	canonical bool
	// members and keys are stacks that hold those of the open objects.
	members []jsonMember
	keys    []byte
}

// jsonMember locates a key in keys, and the whole printed member in out.
type jsonMember struct{ keyStart, keyEnd, start, end int }

func (r *jsonReader) document() error {
	if err := CheckEncoding(r.rest); err != nil {
		return err
	}
	if err := r.value(0); err != nil {
		return err
	}
	if r.peek() != 0 {
		return r.unexpected("the end of the input")
	}
	return nil
}

func invalidJSON() *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json")
}

func (r *jsonReader) unexpected(wanted string) error {
	if len(r.rest) == 0 {
		return invalidJSON().WithDetail("The input string ended unexpectedly.")
	}
	return invalidJSON().WithDetail(`Expected %s, but found "%s".`, wanted, Excerpt(r.rest))
}

// peek skips white space and returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for ; len(r.rest) > 0; r.rest = r.rest[1:] {
		if c := r.rest[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// pass copies c to the output if it comes next.
func (r *jsonReader) pass(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.rest, r.out = r.rest[1:], append(r.out, c)
	if c == ',' || c == ':' {
		r.out = append(r.out, ' ')
	}
	return true
}

func (r *jsonReader) value(depth int) error {
	switch c := r.peek(); {
	case depth > maxJSONDepth:
		return sqlerr.New(sqlerr.StatementTooComplex, "JSON is nested more than %d deep", maxJSONDepth)
	case r.pass('{'):
		return r.object(depth + 1)
	case r.pass('['):
		return r.array(depth + 1)
	case c == '"':
		mark := len(r.keys)
		err := r.quoted()
		r.keys = r.keys[:mark]
		return err
	case c == '-' || isDigit(c):
		return r.number()
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if rest, ok := bytes.CutPrefix(r.rest, []byte(word)); ok {
			r.rest, r.out = rest, append(r.out, word...)
			return nil
		}
	}
	return r.unexpected("a JSON value")
}

func (r *jsonReader) array(depth int) error {
	for first := true; !r.pass(']'); first = false {
		if !first && !r.pass(',') {
			return r.unexpected(`"," or "]"`)
		}
		if err := r.value(depth); err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) object(depth int) error {
	base, keyBase := len(r.members), len(r.keys)
	for first := true; r.peek() != '}'; first = false {
		if !first && !r.pass(',') {
			return r.unexpected(`"," or "}"`)
		}
		if r.peek() != '"' {
			return r.unexpected("a string")
		}
		m := jsonMember{keyStart: len(r.keys), start: len(r.out)}
		if err := r.quoted(); err != nil {
			return err
		}
		if m.keyEnd = len(r.keys); !r.pass(':') {
			return r.unexpected(`":"`)
		}
		if err := r.value(depth); err != nil {
			return err
		}
		if m.end = len(r.out); r.canonical {
			r.members = append(r.members, m)
		}
	}
	r.order(r.members[base:])
	r.members, r.keys = r.members[:base], r.keys[:keyBase]
	r.pass('}')
	return nil
}

// order rewrites the members, which end the output, in jsonb's order.
func (r *jsonReader) order(members []jsonMember) {
	compare := func(a, b jsonMember) int {
		x, y := r.keys[a.keyStart:a.keyEnd], r.keys[b.keyStart:b.keyEnd]
		return cmp.Or(len(x)-len(y), bytes.Compare(x, y))
	}
	ordered := true
	for i := 1; ordered && i < len(members); i++ {
		ordered = compare(members[i-1], members[i]) < 0
	}
	if ordered {
		return
	}
	start, end := members[0].start, len(r.out)
	slices.SortFunc(members, func(a, b jsonMember) int { return cmp.Or(compare(a, b), a.start-b.start) })
	for i, m := range members {
		if i+1 == len(members) || compare(m, members[i+1]) != 0 {
			r.out = append(append(r.out, r.out[m.start:m.end]...), ", "...)
		}
	}
	r.out = append(r.out[:start], r.out[end:len(r.out)-len(", ")]...)
}

func (r *jsonReader) number() (err error) {
	n := 0
	for n < len(r.rest) && (isDigit(r.rest[n]) || bytes.IndexByte([]byte("+-.eE"), r.rest[n]) >= 0) {
		n++
	}
	d, ok := scanDecimal(r.rest[:n])
	if !ok || len(d.whole) == 0 || len(d.whole) > 1 && d.whole[0] == '0' ||
		len(d.fraction) == 0 && bytes.IndexByte(r.rest[:n], '.') >= 0 {
		return r.unexpected("a number")
	}
	if r.rest = r.rest[n:]; r.canonical {
		r.out, err = d.appendPlain(r.out)
	}
	if len(r.out) > r.limit {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the numbers in this jsonb value are too long when written out")
	}
	return err
}

// quoted reads a string, pushes its value on keys, and prints it.
func (r *jsonReader) quoted() error {
	start := len(r.keys)
	for r.rest = r.rest[1:]; len(r.rest) > 0; {
		switch c := r.rest[0]; {
		case c == '"':
			r.rest, r.out = r.rest[1:], AppendJSONString(r.out, r.keys[start:])
			return nil
		case c < ' ':
			return invalidJSON().WithDetail("Character with value 0x%02x must be escaped.", c)
		case c == '\\':
			if err := r.escape(); err != nil {
				return err
			}
		default:
			r.rest, r.keys = r.rest[1:], append(r.keys, c)
		}
	}
	return r.unexpected("a quote")
}

func (r *jsonReader) escape() error {
	if len(r.rest) > 1 {
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), r.rest[1]); i >= 0 {
			r.rest, r.keys = r.rest[2:], append(r.keys, "\"\\/\b\f\n\r\t"[i])
			return nil
		}
	}
	c, ok := r.codeUnit()
	switch {
	case !ok:
		return r.unexpected("an escape sequence")
	case !r.canonical:
	case c == 0:
		return sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
			WithDetail(`\u0000 cannot be converted to text.`)
	case utf16.IsSurrogate(c):
		low, _ := r.codeUnit()
		if c = utf16.DecodeRune(c, low); c == utf8.RuneError {
			return invalidJSON().WithDetail("Unicode surrogates must come in pairs.")
		}
	}
	r.keys = utf8.AppendRune(r.keys, c)
	return nil
}

func (r *jsonReader) codeUnit() (rune, bool) {
	if len(r.rest) < 6 || r.rest[0] != '\\' || r.rest[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(borrow(r.rest[2:6]), 16, 16)
	if err != nil {
		return 0, false
	}
	r.rest = r.rest[6:]
	return rune(n), true
}
