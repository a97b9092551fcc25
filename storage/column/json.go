package column

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"tocsin/storage/jsonscan"
	"tocsin/storage/sqlerr"
)

// maxJSONGrowth bounds what writing out numbers such as 1e100000 may add.
const maxJSONGrowth = 256 << 10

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
	r := canonicalizer{Scanner: jsonscan.Scanner{Text: text}, out: b, limit: len(b) + 2*len(text) + maxJSONGrowth}
	if err := CheckEncoding(text); err != nil {
		return b, err
	}
	if err := endJSON(&r.Scanner, r.value(0)); err != nil {
		return b, err
	}
	return r.out, nil
}

func (v *Vector) parseJSON(text []byte) error {
	if v.Type.Kind == JSON {
		s := jsonscan.Scanner{Text: text}
		_, err := s.Value()
		if err = cmp.Or(CheckEncoding(text), endJSON(&s, err)); err == nil {
			v.AppendBytes(text)
		}
		return err
	}
	data, err := CanonicalJSON(v.Data, text)
	if err == nil {
		v.Data = data
		v.EndValue()
	}
	return err
}

// endJSON takes the outcome of reading a text's value, and returns what is wrong with the text.
func endJSON(s *jsonscan.Scanner, err error) error {
	if err == nil {
		err = s.End()
	}
	syntax, malformed := errors.AsType[*jsonscan.SyntaxError](err)
	switch {
	case errors.Is(err, jsonscan.ErrTooDeep):
		return sqlerr.New(sqlerr.StatementTooComplex, "JSON is nested more than %d deep", jsonscan.MaxDepth)
	case !malformed:
		return err
	case syntax.At == len(s.Text):
		return invalidJSON().WithDetail("The input string ended unexpectedly.")
	case s.Text[syntax.At] < ' ':
		return invalidJSON().WithDetail("Character with value 0x%02x must be escaped.", s.Text[syntax.At])
	}
	return invalidJSON().WithDetail(`Expected %s, but found "%s".`, syntax.Wanted, Excerpt(s.Text[syntax.At:]))
}

func invalidJSON() *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json")
}

// canonicalizer prints a JSON text as jsonb does.
type canonicalizer struct {
	jsonscan.Scanner
	out   []byte
	limit int
	// members and keys are stacks that hold those of the open objects.
	members        []jsonMember
	keys, unquoted []byte
}

// jsonMember locates a key in keys, and the whole printed member in out.
type jsonMember struct{ keyStart, keyEnd, start, end int }

func (r *canonicalizer) value(depth int) error {
	if c := r.Peek(); c == '{' || c == '[' {
		return r.nested(c, depth+1)
	}
	raw, err := r.Value()
	switch {
	case err != nil:
	case raw[0] == '"':
		_, err = r.quoted(raw)
	case raw[0] == '-' || isDigit(raw[0]):
		d, _ := scanDecimal(raw) // JSON's numbers are among SQL's
		if r.out, err = d.appendPlain(r.out); len(r.out) > r.limit {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the numbers in this jsonb value are too long when written out")
		}
	default:
		r.out = append(r.out, raw...)
	}
	return err
}

func (r *canonicalizer) nested(opening byte, depth int) error {
	if depth > jsonscan.MaxDepth {
		return jsonscan.ErrTooDeep
	}
	base, keyBase, closing := len(r.members), len(r.keys), jsonscan.Closing(opening)
	r.At, r.out = r.At+1, append(r.out, opening)
	for n := 0; ; n++ {
		more, err := r.More(n, closing)
		if err != nil {
			return err
		} else if !more {
			break
		}
		if n > 0 {
			r.out = append(r.out, ", "...)
		}
		if opening == '{' {
			err = r.member(depth)
		} else {
			err = r.value(depth)
		}
		if err != nil {
			return err
		}
	}
	r.order(r.members[base:])
	r.members, r.keys, r.out = r.members[:base], r.keys[:keyBase], append(r.out, closing)
	return nil
}

func (r *canonicalizer) member(depth int) error {
	m := jsonMember{keyStart: len(r.keys), start: len(r.out)}
	key, err := r.Name()
	if err == nil {
		key, err = r.quoted(key)
	}
	if err != nil {
		return err
	}
	r.keys, r.out = append(r.keys, key...), append(r.out, ": "...)
	m.keyEnd = len(r.keys)
	err = r.value(depth)
	m.end = len(r.out)
	r.members = append(r.members, m)
	return err
}

// quoted prints a string, and returns its content.
func (r *canonicalizer) quoted(raw []byte) ([]byte, error) {
	text, paired := jsonscan.Unquote(raw, &r.unquoted)
	switch {
	case len(text) == len(raw)-len(`""`):
		r.out = append(r.out, raw...)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
			WithDetail(`\u0000 cannot be converted to text.`)
	case !paired:
		return nil, invalidJSON().WithDetail("Unicode surrogates must come in pairs.")
	default:
		r.out = AppendJSONString(r.out, text)
	}
	return text, nil
}

// order rewrites the members, which end the output, in jsonb's order.
func (r *canonicalizer) order(members []jsonMember) {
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
