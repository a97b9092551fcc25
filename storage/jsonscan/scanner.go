// Package jsonscan finds the values of a JSON text, and checks its grammar, without
// building or allocating anything. It knows nothing of types, and leaves the check
// for UTF-8 to whoever keeps a value.
package jsonscan

import (
	"bytes"
	"fmt"
	"strings"
)

// MaxDepth is how deep a value may be nested.
const MaxDepth = 1000

// ErrTooDeep is the error for a value nested more than MaxDepth deep.
var ErrTooDeep = fmt.Errorf("malformed JSON: nested more than %d deep", MaxDepth)

// SyntaxError says what should have come at a place in the text, counted from 0.
type SyntaxError struct {
	Wanted string
	At     int
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("malformed JSON: expected %s at byte %d", e.Wanted, e.At+1)
}

// Scanner reads Text from At on. Its user may move At back to read a value again.
type Scanner struct {
	Text []byte
	At   int
	// NaN makes a value of a bare NaN, in any case and with or without a minus.
	NaN bool
}

// Expected returns the error for what is at At.
func (s *Scanner) Expected(wanted string) error { return &SyntaxError{wanted, s.At} }

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.At < len(s.Text); s.At++ {
		if c := s.Text[s.At]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// Pass skips white space, and passes over c if it comes next.
func (s *Scanner) Pass(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.At++
	return true
}

// End refuses anything but white space.
func (s *Scanner) End() error {
	if s.Peek(); s.At < len(s.Text) {
		return s.Expected("the end of the input")
	}
	return nil
}

// More reports whether the object or array that closes with closing has a part after its
// first n. It passes over the comma before that part, or over the closing bracket.
func (s *Scanner) More(n int, closing byte) (bool, error) {
	switch c := s.Peek(); {
	case c == closing:
		s.At++
		return false, nil
	case n == 0:
		return true, nil
	case c == ',':
		s.At++
		return true, nil
	}
	return false, s.Expected(`"," or "` + string(closing) + `"`)
}

// Name passes over a member's name and its colon, and returns the name with its quotes.
func (s *Scanner) Name() ([]byte, error) {
	if s.Peek() != '"' {
		return nil, s.Expected("a field's name")
	}
	start := s.At
	if err := s.quoted(); err != nil {
		return nil, err
	}
	name := s.Text[start:s.At]
	if !s.Pass(':') {
		return nil, s.Expected(`":"`)
	}
	return name, nil
}

// Value passes over one value, and returns its text.
func (s *Scanner) Value() ([]byte, error) {
	c := s.Peek()
	start := s.At
	err := s.value(c, 0)
	return s.Text[start:s.At], err
}

func (s *Scanner) value(first byte, depth int) error {
	switch first {
	case '"':
		return s.quoted()
	case '{', '[':
		return s.nested(first, depth+1)
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n', 'N':
		if s.nan() {
			return nil
		}
		return s.word("null")
	}
	return s.number()
}

// Closing returns the bracket that closes an object or an array.
func Closing(opening byte) byte { return opening + ('}' - '{') }

func (s *Scanner) nested(opening byte, depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	s.At++
	for n := 0; ; n++ {
		more, err := s.More(n, Closing(opening))
		if more && opening == '{' {
			_, err = s.Name()
		}
		if !more || err != nil {
			return err
		}
		if err := s.value(s.Peek(), depth); err != nil {
			return err
		}
	}
}

func (s *Scanner) word(w string) error {
	if len(s.Text)-s.At < len(w) || string(s.Text[s.At:s.At+len(w)]) != w {
		return s.Expected("a value")
	}
	s.At += len(w)
	return nil
}

func (s *Scanner) nan() bool {
	end := s.At + len("nan")
	if !s.NaN || end > len(s.Text) || !IsNaN(s.Text[s.At:end]) {
		return false
	}
	s.At = end
	return true
}

// IsNaN reports whether a value is a bare NaN.
func IsNaN(raw []byte) bool {
	return len(raw) > 0 && raw[len(raw)-1]|0x20 == 'n' && bytes.EqualFold(bytes.TrimPrefix(raw, []byte("-")), []byte("nan"))
}

// take passes the very next byte if it is a or b.
func (s *Scanner) take(a, b byte) bool {
	if s.At == len(s.Text) || s.Text[s.At] != a && s.Text[s.At] != b {
		return false
	}
	s.At++
	return true
}

func (s *Scanner) digits() bool {
	start, at := s.At, s.At
	for at < len(s.Text) && s.Text[at]-'0' <= 9 {
		at++
	}
	s.At = at
	return at > start
}

func (s *Scanner) number() error {
	s.take('-', '-')
	if !s.take('0', '0') && !s.digits() {
		if s.nan() {
			return nil
		}
		return s.Expected("a value")
	}
	if s.take('.', '.') && !s.digits() {
		return s.Expected("a digit")
	}
	if s.take('e', 'E') {
		if s.take('+', '-'); !s.digits() {
			return s.Expected("a digit")
		}
	}
	return nil
}

func (s *Scanner) quoted() error {
	text, at := s.Text, s.At+1
	for ; at < len(text) && text[at] >= ' '; at++ {
		switch text[at] {
		case '"':
			s.At = at + 1
			return nil
		case '\\':
			if _, unicode := codeUnit(text[at:]); !unicode && (at+1 == len(text) || strings.IndexByte(escapes, text[at+1]) < 0) {
				s.At = at
				return s.Expected("a valid escape")
			}
			at++
		}
	}
	s.At = at
	return s.Expected("the end of the string")
}
