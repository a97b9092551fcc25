package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The limits of the language.
const (
	maxDepth  = 200
	maxTokens = 20_000
	// maxString bounds a string literal, which a frame may repeat for every row.
	maxString = 4096
	// maxNodes bounds the sub-expressions of a program, and so a frame's memory.
	maxNodes = 50_000
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	numberToken
	stringToken
	symbolToken
)

type token struct {
	kind tokenKind
	// text has no quotes, and a word's is in lower case.
	text string
	// start and end are offsets in the expression.
	start, end int

	// The rest is the work of rewrite.
	role role
	// mysql stands for the token, after the calls that open before it.
	mysql string
	opens []int
	// last is the closing token of a call, a FILTER, a typed literal or a qualified name.
	last int
	// typ is the type that a cast or a typed literal names.
	typ column.Type
}

// is reports whether the token is that keyword or symbol.
func (t *token) is(text string) bool {
	return t.text == text && (t.kind == wordToken || t.kind == symbolToken)
}

func (t *token) isName() bool { return t.kind == wordToken || t.kind == quotedToken }

// reader turns the text of one expression into its syntax.
type reader struct {
	text spec.Text
	// tokens ends with an endToken.
	tokens []token
}

// position turns an offset in the expression into a position in its statement.
func (r *reader) position(offset int) int {
	if r.text.Position == 0 {
		return 0
	}
	return r.text.Position + offset
}

// token returns token i, or the end.
func (r *reader) token(i int) *token { return &r.tokens[min(i, len(r.tokens)-1)] }

func (r *reader) at(i int) int { return r.position(r.token(i).start) }

// unexpected is the syntax error at token i.
func (r *reader) unexpected(i int, hint string) *sqlerr.Error {
	t := r.token(i)
	if t.kind == endToken {
		return refusal(sqlerr.SyntaxError, r.at(i), hint, "syntax error at end of metric")
	}
	return refusal(sqlerr.SyntaxError, r.at(i), hint, `syntax error at or near "%.100s"`, r.text.Value[t.start:t.end])
}

var (
	numberPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	pairedSymbols = []string{"<=", ">=", "<>", "!=", "==", "&&", "||", "::", "->", "->>"}
)

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }

// scan splits the text into tokens, by PostgreSQL's rules.
func (r *reader) scan() {
	s := r.text.Value
	if !utf8.ValidString(s) || strings.Contains(s, "\x00") {
		panic(refusal(sqlerr.CharacterNotInRepertoire, r.position(0), "Send the statement as UTF-8, with no zero byte.",
			"the metric is not valid text"))
	}
	for i := r.skipSpace(0); i < len(s); i = r.skipSpace(i) {
		if len(r.tokens) == maxTokens {
			panic(refusal(sqlerr.StatementTooComplex, r.position(i), "Split it into several metrics.",
				"a metric may have at most %d names, values and operators", maxTokens))
		}
		t := r.scanToken(i)
		r.tokens = append(r.tokens, t)
		i = t.end
	}
	r.tokens = append(r.tokens, token{start: len(s), end: len(s)})
}

func (r *reader) scanToken(start int) token {
	s := r.text.Value
	t := token{kind: symbolToken, start: start, end: start + 1}
	switch c := s[start]; {
	case c == '\'' || c == '"':
		return r.scanQuoted(start)
	case isLetter(c):
		for t.end < len(s) && (isLetter(s[t.end]) || isDigit(s[t.end]) || s[t.end] == '$') {
			t.end++
		}
		t.kind, t.text = wordToken, strings.Map(foldASCII, s[start:t.end])
		return t
	case isDigit(c) || c == '.' && t.end < len(s) && isDigit(s[t.end]):
		t.kind, t.end = numberToken, start+len(numberPattern.FindString(s[start:]))
		if t.end < len(s) && isLetter(s[t.end]) {
			panic(refusal(sqlerr.SyntaxError, r.position(start), "Numbers are decimal, and a duration goes in quotes, as in '5 minutes'.",
				"trailing junk after numeric literal"))
		}
	default:
		for _, symbol := range pairedSymbols {
			if strings.HasPrefix(s[start:], symbol) {
				t.end = start + len(symbol)
			}
		}
	}
	t.text = s[start:t.end]
	return t
}

func foldASCII(r rune) rune {
	if r >= 'A' && r <= 'Z' {
		return r | 0x20
	}
	return r
}

func (r *reader) scanQuoted(start int) token {
	s := r.text.Value
	quote := s[start : start+1]
	end := start
	for strings.HasPrefix(s[end:], quote) {
		n := strings.Index(s[end+1:], quote)
		if n < 0 {
			panic(refusal(sqlerr.SyntaxError, r.position(start), "Close it with "+quote+".", "unterminated quoted text"))
		}
		end += n + 2
	}
	t := token{kind: quotedToken, start: start, end: end, text: strings.ReplaceAll(s[start+1:end-1], quote+quote, quote)}
	if quote == "'" {
		t.kind = stringToken
	}
	if len(t.text) > maxString {
		panic(refusal(sqlerr.ProgramLimitExceeded, r.position(start), "Test a part of the text, with startsWith or LIKE.",
			"quoted text in a metric may have at most %d bytes", maxString))
	}
	return t
}

// skipSpace returns the first offset from i on that is neither space nor comment.
func (r *reader) skipSpace(i int) int {
	s := r.text.Value
	for depth, opened := 0, 0; ; {
		switch rest := s[i:]; {
		case strings.HasPrefix(rest, "/*"):
			if depth == 0 {
				opened = i
			}
			depth, i = depth+1, i+2
		case depth > 0 && rest == "":
			panic(refusal(sqlerr.SyntaxError, r.position(opened), "Close it with */.", "unterminated /* comment"))
		case depth > 0 && strings.HasPrefix(rest, "*/"):
			depth, i = depth-1, i+2
		case depth > 0 || rest != "" && isSpace(rest[0]):
			i++
		case strings.HasPrefix(rest, "--"):
			n := strings.IndexAny(rest, "\r\n")
			if n < 0 {
				return len(s)
			}
			i += n
		default:
			return i
		}
	}
}
