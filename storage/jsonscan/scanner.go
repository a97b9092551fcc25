package payload

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// scanner finds the values of a JSON text without building them.
type scanner struct {
	text []byte
	at   int
	// escaped says whether the last string had a backslash.
	escaped  bool
	unquoted []byte
}

// The letters that may follow a backslash, other than u, and what they stand for.
const escapes, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

func (s *scanner) malformed(wanted string) error {
	return fmt.Errorf("malformed JSON: expected %s at byte %d", wanted, s.at+1)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) pass(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// value passes over one valid value, and returns its text.
func (s *scanner) value() (raw []byte, err error) {
	c := s.peek()
	start := s.at
	switch c {
	case '"':
		err = s.quoted()
	case '{', '[':
		err = s.nested()
	case 't':
		err = s.word("true")
	case 'f':
		err = s.word("false")
	case 'n':
		err = s.word("null")
	default:
		err = s.number()
	}
	return s.text[start:s.at], err
}

func (s *scanner) word(w string) error {
	if len(s.text)-s.at < len(w) || string(s.text[s.at:s.at+len(w)]) != w {
		return s.malformed("a value")
	}
	s.at += len(w)
	return nil
}

// take passes the very next byte if it is a or b.
func (s *scanner) take(a, b byte) bool {
	if s.at == len(s.text) || s.text[s.at] != a && s.text[s.at] != b {
		return false
	}
	s.at++
	return true
}

func (s *scanner) digits() bool {
	start, at := s.at, s.at
	for at < len(s.text) && s.text[at]-'0' <= 9 {
		at++
	}
	s.at = at
	return at > start
}

func (s *scanner) number() error {
	s.take('-', '-')
	if !s.take('0', '0') && !s.digits() {
		return s.malformed("a value")
	}
	if s.take('.', '.') && !s.digits() {
		return s.malformed("a digit")
	}
	if s.take('e', 'E') {
		if s.take('+', '-'); !s.digits() {
			return s.malformed("a digit")
		}
	}
	return nil
}

func (s *scanner) quoted() error {
	text, at := s.text, s.at+1
	for s.escaped = false; at < len(text) && text[at] >= ' '; at++ {
		switch text[at] {
		case '"':
			s.at = at + 1
			return nil
		case '\\':
			s.escaped = true
			if _, unicode := codeUnit(text[at:]); !unicode && (at+1 == len(text) || strings.IndexByte(escapes, text[at+1]) < 0) {
				s.at = at
				return s.malformed("a valid escape")
			}
			at++
		}
	}
	s.at = at
	return s.malformed("the end of the string")
}

// nested finds the end of an object or array, and leaves its grammar to the library.
func (s *scanner) nested() error {
	start := s.at
	for depth := 0; s.at < len(s.text); {
		switch s.text[s.at] {
		case '"':
			if err := s.quoted(); err != nil {
				return err
			}
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if s.at++; depth == 0 {
			break
		}
	}
	if !json.Valid(s.text[start:s.at]) {
		s.at = start
		return s.malformed("a valid object or array")
	}
	return nil
}

// unquote returns the content of the string that value has just returned. It
// is valid until the next call. Half a surrogate pair becomes U+FFFD.
func (s *scanner) unquote(raw []byte) []byte {
	rest := raw[1 : len(raw)-1]
	if !s.escaped {
		return rest
	}
	for s.unquoted = s.unquoted[:0]; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			s.unquoted = append(s.unquoted, rest...)
			return s.unquoted
		}
		s.unquoted, rest = append(s.unquoted, rest[:i]...), rest[i:]
		r, unicode := codeUnit(rest)
		if !unicode {
			s.unquoted, rest = append(s.unquoted, escapedBytes[strings.IndexByte(escapes, rest[1])]), rest[2:]
			continue
		}
		rest = rest[codeUnitLength:]
		if low, _ := codeUnit(rest); utf16.DecodeRune(r, low) != utf8.RuneError {
			r, rest = utf16.DecodeRune(r, low), rest[codeUnitLength:]
		}
		s.unquoted = utf8.AppendRune(s.unquoted, r)
	}
}

const codeUnitLength = len(`\u0000`)

// codeUnit reads the \u escape that text starts with, if it does.
func codeUnit(text []byte) (rune, bool) {
	var unit [2]byte
	if len(text) < codeUnitLength || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	if _, err := hex.Decode(unit[:], text[2:codeUnitLength]); err != nil {
		return 0, false
	}
	return rune(unit[0])<<8 | rune(unit[1]), true
}
