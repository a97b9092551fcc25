package pattern

import (
	"context"
	"errors"
	"io"
	"regexp"
	"regexp/syntax"
	"unicode/utf8"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

const (
	maxPattern = 64 << 10
	// quickMatch is the greatest product of a text's and a pattern's lengths
	// that is matched without watching for a cancellation.
	quickMatch = 1 << 16
)

// Matcher is a regular expression, in Go's syntax, whose matching can be cancelled.
type Matcher struct {
	ctx     context.Context
	longest bool
	// shifted is re after any one character. It finds a match past the start of a
	// text and still sees what comes before it.
	re, shifted *regexp.Regexp
	// tree, unless nil, is what settles the end of a match and its groups.
	tree *syntax.Regexp
}

func compile(ctx context.Context, pattern string, longest bool) *Matcher {
	if len(pattern) > maxPattern {
		value.Raise(sqlerr.ProgramLimitExceeded, "a pattern may take at most %d kB", maxPattern>>10)
	}
	m := &Matcher{ctx: ctx, longest: longest}
	m.re = m.compile(pattern)
	return m
}

func (m *Matcher) compile(pattern string) *regexp.Regexp {
	re, err := regexp.Compile(pattern)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		value.Raise(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", fault.Code)
	}
	if m.longest {
		re.Longest()
	}
	return re
}

// watchedText is a text that raises an error when it is read after ctx has ended.
type watchedText struct {
	ctx  context.Context
	rest []byte
}

func (w *watchedText) ReadRune() (r rune, size int, err error) {
	if w.ctx.Err() != nil {
		value.Check(context.Cause(w.ctx))
	}
	if r, size = utf8.DecodeRune(w.rest); size == 0 {
		return 0, 0, io.EOF
	}
	w.rest = w.rest[size:]
	return r, size, nil
}

func (m *Matcher) quick(text []byte) bool { return len(text)*len(m.re.String()) <= quickMatch }

// Matches reports whether some part of text matches.
func (m *Matcher) Matches(text []byte) bool {
	if m.quick(text) {
		return m.re.Match(text)
	}
	return m.re.MatchReader(&watchedText{m.ctx, text})
}

func (m *Matcher) search(re *regexp.Regexp, text []byte) []int {
	if m.quick(text) && m.ctx.Err() == nil {
		return re.FindSubmatchIndex(text)
	}
	return re.FindReaderSubmatchIndex(&watchedText{m.ctx, text})
}

// Find returns where the first match at or after from and its groups start and end, or nil.
func (m *Matcher) Find(text []byte, from int) []int {
	match := m.locate(text, from)
	if match != nil && m.tree != nil {
		(&division{ctx: m.ctx, text: text, match: match}).settle(m.tree)
	}
	return match
}

// locate is Find by Go's rules.
func (m *Matcher) locate(text []byte, from int) []int {
	if from == 0 {
		return m.search(m.re, text)
	}
	if m.shifted == nil {
		m.shifted = m.compile("(?s:.)(" + m.re.String() + ")")
	}
	_, before := utf8.DecodeLastRune(text[:from])
	match := m.search(m.shifted, text[from-before:])
	for i := range match {
		if match[i] >= 0 {
			match[i] += from - before
		}
	}
	return match[min(2, len(match)):]
}

// FindAll returns the first match, or all. Unlike Go, PostgreSQL also finds an
// empty match right after another.
func (m *Matcher) FindAll(text []byte, all bool) (found [][]int) {
	for from := 0; from <= len(text) && (all || found == nil); {
		match := m.Find(text, from)
		if match == nil {
			break
		}
		found = append(found, match)
		value.CheckItems(len(found) * (len(match) / 2))
		if from = match[1]; match[0] == from {
			_, size := utf8.DecodeRune(text[from:])
			from += max(size, 1)
		}
	}
	return found
}
