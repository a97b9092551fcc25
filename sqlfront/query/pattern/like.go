package pattern

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

const invalidEscape sqlerr.Code = "22025"

// Like compiles a pattern of LIKE. The flag "i" ignores case.
func Like(ctx context.Context, pattern, flags string) func([]byte) bool {
	if core := []byte(strings.Trim(pattern, "%")); flags == "" && !bytes.ContainsAny(core, `%_\`) {
		test := [2][2]func(text, part []byte) bool{{bytes.Equal, bytes.HasPrefix}, {bytes.HasSuffix, bytes.Contains}}[value.Truth(strings.HasPrefix(pattern, "%")).Int][value.Truth(strings.HasSuffix(pattern, "%")).Int]
		return func(text []byte) bool { return test(text, core) }
	}
	var re strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`%_\`, r):
			re.WriteString(regexp.QuoteMeta(string(r)))
		case r == '%':
			re.WriteString(".*")
		case r == '_':
			re.WriteString(".")
		}
		escaped = !escaped && r == '\\'
	}
	if !escaped {
		return compile(ctx, "(?s"+flags+")^"+re.String()+"$", false).Matches
	}
	// PostgreSQL notices the fault only in a text that gets that far.
	reaches := compile(ctx, "(?s"+flags+")^"+re.String()+".", false)
	return func(text []byte) bool {
		if reaches.Matches(text) {
			value.Raise(invalidEscape, "LIKE pattern must not end with escape character")
		}
		return false
	}
}

// escapeOf returns the escape character, or -1 for none.
func escapeOf(text []byte) rune {
	r, size := utf8.DecodeRune(text)
	if size < len(text) {
		panic(sqlerr.New(invalidEscape, "invalid escape string").WithHint("Escape string must be empty or one character."))
	}
	if size == 0 {
		return -1
	}
	return r
}

// AppendLike appends a pattern of LIKE, rewritten to use the backslash as its escape.
func AppendLike(b []byte, pattern string, escapeText []byte) []byte {
	escape, escaped := escapeOf(escapeText), false
	for _, r := range pattern {
		if !escaped && (r == escape || r == '\\') {
			b = append(b, '\\')
		}
		if escaped = !escaped && r == escape; !escaped {
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

// AppendSimilar appends the regular expression for a pattern of SIMILAR TO.
func AppendSimilar(b []byte, pattern string, escapeText []byte) []byte {
	b = append(b, "^(?:"...)
	escape, escaped, inClass := escapeOf(escapeText), false, false
	for _, r := range pattern {
		switch {
		case escaped:
			b = utf8.AppendRune(append(b, '\\'), r)
		case r == escape:
		case r == '\\' || !inClass && strings.ContainsRune(".^$", r):
			b = append(b, '\\', byte(r))
		case inClass || !strings.ContainsRune("%_(", r):
			b, inClass = utf8.AppendRune(b, r), r == '[' || inClass && r != ']'
		default:
			b = append(b, map[rune]string{'%': ".*", '_': ".", '(': "(?:"}[r]...)
		}
		escaped = !escaped && r == escape
	}
	return append(b, ")$"...)
}
