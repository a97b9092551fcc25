package lineprotocol

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"tocsin/storage/column"
)

// Kind is the type of a field's value.
type Kind uint8

// The kinds, each with where a Field holds it.
const (
	Float    Kind = iota // Float
	Integer              // Int
	Unsigned             // Int, as the bits of a uint64
	Boolean              // Int: 0 or 1
	String               // Text: valid UTF-8
)

func (k Kind) String() string {
	return [...]string{"float", "integer", "unsigned", "boolean", "string"}[k]
}

// Field is one of a line's values.
type Field struct {
	Key   string
	Kind  Kind
	Int   int64
	Float float64
	Text  []byte
}

// AppendText appends the value as text that column.Vector's ParseText reads.
func (f *Field) AppendText(b []byte) []byte {
	switch f.Kind {
	case Float:
		return strconv.AppendFloat(b, f.Float, 'f', -1, 64)
	case Integer:
		return strconv.AppendInt(b, f.Int, 10)
	case Unsigned:
		return strconv.AppendUint(b, uint64(f.Int), 10)
	case Boolean:
		return strconv.AppendBool(b, f.Int != 0)
	}
	return append(b, f.Text...)
}

// fieldKey is a key, and how it was spelled, with its "=".
type fieldKey struct{ key, spelled string }

func (p *Parser) fields() error {
	p.Fields = p.Fields[:0]
	expected := p.Shape.expected
	for n := 0; n < MaxNames; n++ {
		if rest := p.text[p.at:]; n < len(expected) && len(rest) >= len(expected[n].spelled) && string(rest[:len(expected[n].spelled)]) == expected[n].spelled {
			p.at += len(expected[n].spelled)
		} else {
			if err := p.learnKey(n); err != nil {
				return err
			}
			expected = p.Shape.expected
		}
		if n == cap(p.Fields) {
			p.Fields = append(p.Fields, Field{})
		}
		p.Fields = p.Fields[:n+1]
		f := &p.Fields[n]
		f.Key = expected[n].key
		if err := p.value(f); err != nil {
			return fmt.Errorf("field %q: %w", column.Excerpt([]byte(f.Key)), err)
		}
		if p.at == len(p.text) || p.text[p.at] != ',' {
			return nil
		}
		p.at++
	}
	return fmt.Errorf("the line has more than %d fields", MaxNames)
}

// learnKey reads the key of the nth field, and expects it there from now on.
func (p *Parser) learnKey(n int) error {
	text, start, end := p.text, p.at, p.at
	for end < len(text) && text[end] != '\n' && (text[end] != '=' && text[end] != ',' && text[end] != ' ' || text[end-1] == '\\') {
		end++
	}
	if end == start || end == len(text) || text[end] != '=' {
		return fmt.Errorf("expected a field as key=value at %q", column.Excerpt(text[start:p.lineEnd(start)]))
	}
	p.at = end + 1
	// Lines with one field each often take turns, and need no new strings for that.
	spelled := text[start:p.at]
	k, known := p.series.keys[string(spelled)]
	if !known {
		if err := column.CheckEncoding(spelled); err != nil {
			return err
		}
		k = fieldKey{key: string(appendUnescaped(nil, text[start:end], nameEscapes)), spelled: string(spelled)}
		p.series.keys[k.spelled] = k
		p.series.size += 2*len(spelled) + 80
	}
	if n == len(p.Shape.expected) {
		p.Shape.expected = append(p.Shape.expected, k)
		p.series.size += 32
	}
	p.Shape.expected[n] = k
	return nil
}

// endsValue marks the bytes that may follow a value.
var endsValue = [256]bool{',': true, ' ': true, '\n': true, '\r': true}

// digits goes on reading digits into x from place at, and returns the place after them.
func digits(text []byte, at int, x uint64) (int, uint64) {
	for ; uint(at) < uint(len(text)) && text[at]-'0' <= 9; at++ {
		x = x*10 + uint64(text[at]-'0')
	}
	return at, x
}

// overflows reports whether digits would have wrapped around.
func overflows(digits []byte) bool {
	const safe = 19
	return len(digits) > safe && len(bytes.TrimLeft(digits, "0")) > safe
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// value reads a short plain number itself: one division of two exact numbers rounds correctly.
func (p *Parser) value(f *Field) error {
	text, first, sign := p.text, p.at, int64(1)
	if first < len(text) && text[first] == '-' {
		first, sign = first+1, -1
	}
	point, x := digits(text, first, 0)
	end, decimals, integer := point, 0, false
	if end < len(text) {
		switch text[end] {
		case '.':
			end, x = digits(text, end+1, x)
			decimals = end - point - 1
		case 'i':
			end, integer = end+1, true
		}
	}
	switch {
	case point == first || point-first+decimals >= len(powersOfTen) || end < len(text) && !endsValue[text[end]]:
		return p.otherValue(f)
	case integer:
		f.Kind, f.Int = Integer, sign*int64(x)
	default:
		f.Kind, f.Float = Float, float64(sign)*float64(int64(x))/powersOfTen[decimals]
	}
	p.at = end
	return nil
}

func (p *Parser) otherValue(f *Field) (err error) {
	text, start := p.text, p.at
	if start < len(text) && text[start] == '"' {
		return p.quoted(f)
	}
	for p.at < len(text) && !endsValue[text[p.at]] {
		p.at++
	}
	word := text[start:p.at]
	switch string(word) {
	case "":
		return errors.New("it has no value")
	case "t", "T", "true", "True", "TRUE":
		f.Kind, f.Int = Boolean, 1
		return nil
	case "f", "F", "false", "False", "FALSE":
		f.Kind, f.Int = Boolean, 0
		return nil
	}
	switch last := len(word) - 1; {
	case word[0] == '+':
		err = strconv.ErrSyntax
	case word[last] == 'i':
		f.Kind = Integer
		f.Int, err = strconv.ParseInt(string(word[:last]), 10, 64)
	case word[last] == 'u':
		var x uint64
		x, err = strconv.ParseUint(string(word[:last]), 10, 64)
		f.Kind, f.Int = Unsigned, int64(x)
	case len(bytes.Trim(word, "0123456789+-.eE")) > 0:
		err = strconv.ErrSyntax
	default:
		f.Kind = Float
		f.Float, err = strconv.ParseFloat(string(word), 64)
	}
	if errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("%s is out of range", column.Excerpt(word))
	} else if err != nil {
		return fmt.Errorf("%s is not a number, a boolean or a string in double quotes", column.Excerpt(word))
	}
	return nil
}

// closingQuote returns the place where the string that starts at from ends, or -1.
func closingQuote(text []byte, from int) (end int, escapes bool) {
	for at := from; at < len(text); at++ {
		switch text[at] {
		case '"':
			return at, escapes
		case '\\':
			at, escapes = at+1, true
		}
	}
	return -1, escapes
}

func (p *Parser) quoted(f *Field) error {
	end, escapes := closingQuote(p.text, p.at+1)
	if end < 0 {
		return errors.New("its string has no closing quote")
	}
	f.Kind, f.Text, p.at = String, p.text[p.at+1:end], end+1
	if p.at < len(p.text) && !endsValue[p.text[p.at]] {
		return errors.New("its string has a quote with no backslash before it")
	}
	if escapes {
		start := len(p.unescaped)
		p.unescaped = appendUnescaped(p.unescaped, f.Text, stringEscapes)
		f.Text = p.unescaped[start:]
	}
	return column.CheckEncoding(f.Text)
}
