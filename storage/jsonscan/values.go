package jsonscan

import (
	"bytes"
	"encoding/hex"
	"iter"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The letters that may follow a backslash, other than u, and what they stand for.
const escapes, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// Unquote returns the content of a string that a Scanner has passed. That is part of raw, or
// if there are escapes it is built in *scratch. Half a surrogate pair becomes U+FFFD, and
// makes paired false.
func Unquote(raw []byte, scratch *[]byte) (text []byte, paired bool) {
	rest := raw[1 : len(raw)-1]
	i := bytes.IndexByte(rest, '\\')
	if i < 0 {
		return rest, true
	}
	for text, paired = (*scratch)[:0], true; i >= 0; i = bytes.IndexByte(rest, '\\') {
		text, rest = append(text, rest[:i]...), rest[i:]
		r, unicode := codeUnit(rest)
		if !unicode {
			text, rest = append(text, escapedBytes[strings.IndexByte(escapes, rest[1])]), rest[2:]
			continue
		}
		rest = rest[codeUnitLength:]
		if low, _ := codeUnit(rest); utf16.DecodeRune(r, low) != utf8.RuneError {
			r, rest = utf16.DecodeRune(r, low), rest[codeUnitLength:]
		}
		text, paired = utf8.AppendRune(text, r), paired && !utf16.IsSurrogate(r)
	}
	*scratch = append(text, rest...)
	return *scratch, paired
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

// Parts yields the members of the object that comes next, each with its name still quoted,
// or the elements of an array, with no name. A scalar has none. An error ends it, and is left in *err.
func (s *Scanner) Parts(err *error) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, part []byte) bool) {
		opening := s.Peek()
		if opening != '{' && opening != '[' {
			return
		}
		s.At++
		for n := 0; ; n++ {
			var more bool
			var name, part []byte
			if more, *err = s.More(n, Closing(opening)); more && opening == '{' {
				name, *err = s.Name()
			}
			if !more || *err != nil {
				return
			}
			if part, *err = s.Value(); *err != nil || !yield(name, part) {
				return
			}
		}
	}
}
