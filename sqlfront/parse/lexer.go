package parse

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"tocsin/storage/column"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	stringToken
	numberToken
	parameterToken
	// symbolToken is any other single byte, or "::".
	symbolToken
	// brokenToken is a quote or comment that is never closed. It runs to the end.
	brokenToken
)

type token struct {
	kind       tokenKind
	start, end int
}

// lexer finds tokens by PostgreSQL's rules for quotes and comments. A copy
// can look ahead.
type lexer struct {
	text string
	token
	// passed is the end of the token before this one.
	passed int
}

func newLexer(text string, from int) lexer {
	l := lexer{text: text, token: token{end: from}}
	l.next()
	return l
}

func isDigit(c byte) bool     { return c-'0' <= 9 }
func isSpace(c byte) bool     { return c == ' ' || c-'\t' <= '\r'-'\t' }
func isWordStart(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' || c >= utf8.RuneSelf }

// at returns byte i of the text, or 0 past its end.
func (l *lexer) at(i int) byte {
	if i < len(l.text) {
		return l.text[i]
	}
	return 0
}

func (l *lexer) next() {
	l.passed = l.end
	i := l.end
	for {
		c := l.at(i)
		if c == ',' || c == '(' || c == ')' {
			l.token = token{symbolToken, i, i + 1}
			return
		} else if isSpace(c) {
			i++
		} else if c == '-' && l.at(i+1) == '-' {
			i = l.lineEnd(i)
		} else if c != '/' || l.at(i+1) != '*' {
			break
		} else if end := l.commentEnd(i); end > 0 {
			i = end
		} else {
			l.token = token{brokenToken, i, len(l.text)}
			return
		}
	}
	l.start = i
	if l.kind, l.end = l.scan(i); l.end < 0 {
		l.kind, l.end = brokenToken, len(l.text)
	}
}

// scan returns the kind and end of the token at i. The end is -1 if there is none.
func (l *lexer) scan(i int) (tokenKind, int) {
	switch c := l.at(i); {
	case i == len(l.text):
		return endToken, i
	case isDigit(c) || c == '.' && isDigit(l.at(i+1)):
		return numberToken, l.numberEnd(i)
	case c == '\'':
		return stringToken, l.quoteEnd(i)
	case c == '"':
		return quotedNameToken, l.quoteEnd(i)
	case c|0x20 == 'e' && l.at(i+1) == '\'':
		return stringToken, l.escapedEnd(i + 1)
	case isWordStart(c):
		for isWordStart(c) || isDigit(c) || c == '$' {
			i++
			c = l.at(i)
		}
		return wordToken, i
	case c == '$' && isDigit(l.at(i+1)):
		return parameterToken, l.digitsEnd(i + 1)
	case c == '$':
		return l.dollarQuote(i)
	case c == ':' && l.at(i+1) == ':':
		return symbolToken, i + 2
	}
	return symbolToken, i + 1
}

func (l *lexer) lineEnd(i int) int {
	if n := strings.IndexAny(l.text[i:], "\r\n"); n >= 0 {
		return i + n
	}
	return len(l.text)
}

func (l *lexer) commentEnd(i int) int {
	for depth := 0; i+1 < len(l.text); i++ {
		switch l.text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			if depth--; depth == 0 {
				return i + 2
			}
			i++
		}
	}
	return -1
}

func (l *lexer) digitsEnd(i int) int {
	for isDigit(l.at(i)) {
		i++
	}
	return i
}

func (l *lexer) numberEnd(i int) int {
	if i = l.digitsEnd(i); l.at(i) == '.' {
		i = l.digitsEnd(i + 1)
	}
	if l.at(i)|0x20 != 'e' {
		return i
	}
	exponent := i + 1
	if c := l.at(exponent); c == '+' || c == '-' {
		exponent++
	}
	if isDigit(l.at(exponent)) {
		return l.digitsEnd(exponent)
	}
	return i
}

func (l *lexer) quoteEnd(i int) int {
	for quote := l.text[i]; l.at(i) == quote; {
		n := strings.IndexByte(l.text[i+1:], quote)
		if n < 0 {
			return -1
		}
		i += n + 2
	}
	return i
}

func (l *lexer) escapedEnd(i int) int {
	for i++; i < len(l.text); i++ {
		if c := l.text[i]; c == '\\' || c == '\'' && l.at(i+1) == '\'' {
			i++
		} else if c == '\'' {
			return i + 1
		}
	}
	return -1
}

func (l *lexer) dollarQuote(start int) (tokenKind, int) {
	i := start + 1
	for isWordStart(l.at(i)) || isDigit(l.at(i)) {
		i++
	}
	if l.at(i) != '$' {
		return symbolToken, start + 1
	}
	tag := l.text[start : i+1]
	if n := strings.Index(l.text[i+1:], tag); n >= 0 {
		return stringToken, i + 1 + n + len(tag)
	}
	return stringToken, -1
}

// raw is the token as typed.
func (l *lexer) raw() string { return l.text[l.start:l.end] }

// is reports whether the token is this symbol, or this keyword in any case.
// The keyword is given in lower case.
func (l *lexer) is(s string) bool {
	if l.end-l.start != len(s) {
		return false
	}
	for i := range len(s) {
		if lower(l.text[l.start+i]) != s[i] {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}

// take passes the token if it is s.
func (l *lexer) take(s string) bool {
	if !l.is(s) {
		return false
	}
	l.next()
	return true
}

// takeAll passes all the tokens given, or none.
func (l *lexer) takeAll(tokens ...string) bool {
	ahead := *l
	for _, s := range tokens {
		if !ahead.take(s) {
			return false
		}
	}
	*l = ahead
	return true
}

func (l *lexer) atStatementEnd() bool { return l.kind == endToken || l.is(";") }

// identifier returns the name that the token spells, cut to PostgreSQL's
// length, or "" if it is no name.
func (l *lexer) identifier() string {
	const longest = 63
	name := l.raw()
	switch {
	case l.kind == quotedNameToken:
		name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	case l.kind != wordToken:
		return ""
	default:
		name = strings.Map(func(r rune) rune {
			if r < utf8.RuneSelf {
				return rune(lower(byte(r)))
			}
			return r
		}, name)
	}
	if len(name) > longest {
		return strings.ToValidUTF8(name[:longest], "")
	}
	return name
}

// view returns the bytes of s, which must not be changed.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// unquote returns the value of a string token, which is a view of the token
// or of *scratch. It fails on an escape that PostgreSQL refuses.
func unquote(raw string, scratch *[]byte) ([]byte, bool) {
	if raw[0] == '$' {
		tag := strings.IndexByte(raw[1:], '$') + 2
		return view(raw[tag : len(raw)-tag]), true
	}
	escapes, body := raw[0] != '\'', raw[1:len(raw)-1]
	if escapes {
		body = body[1:]
	} else if strings.IndexByte(body, '\'') < 0 {
		return view(body), true
	}
	b, ok := (*scratch)[:0], true
	for ok && body != "" {
		switch c := body[0]; {
		case c == '\'':
			b, body = append(b, c), body[2:]
		case c == '\\' && escapes:
			b, body, ok = unescape(b, body[1:])
		default:
			b, body = append(b, c), body[1:]
		}
	}
	*scratch = b
	return b, ok && column.CheckEncoding(b) == nil
}

// unescape appends the value of the escape that s starts with, after its backslash.
func unescape(b []byte, s string) (_ []byte, rest string, ok bool) {
	switch c := s[0]; {
	case c == 'u' || c == 'U':
		r, rest := codePoint(s)
		if utf16.IsSurrogate(r) && strings.HasPrefix(rest, `\`) {
			var low rune
			low, rest = codePoint(rest[1:])
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return b, rest, false
			}
		}
		return utf8.AppendRune(b, r), rest, utf8.ValidRune(r)
	case c-'0' <= 7:
		n, size := leadingNumber(s, 8, 3)
		return append(b, byte(n)), s[size:], true
	case c == 'x':
		if n, size := leadingNumber(s[1:], 16, 2); size > 0 {
			return append(b, byte(n)), s[1+size:], true
		}
	}
	if i := strings.IndexByte("bfnrtv", s[0]); i >= 0 {
		return append(b, "\b\f\n\r\t\v"[i]), s[1:], true
	}
	return append(b, s[0]), s[1:], true
}

// codePoint reads uXXXX or UXXXXXXXX, or returns -1.
func codePoint(s string) (rune, string) {
	width := 4
	if s[0] == 'U' {
		width = 8
	}
	n, size := leadingNumber(s[1:], 16, width)
	if s[0]|0x20 != 'u' || size < width {
		return -1, s
	}
	return rune(n), s[1+size:]
}

func leadingNumber(s string, base, longest int) (n uint64, size int) {
	for size < min(longest, len(s)) && strings.IndexByte("0123456789abcdef"[:base], lower(s[size])) >= 0 {
		size++
	}
	if size > 0 {
		n, _ = strconv.ParseUint(s[:size], base, 64)
	}
	return n, size
}
