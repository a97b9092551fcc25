// Package pattern matches text as PostgreSQL's LIKE, SIMILAR TO and regular
// expressions do, in a way that can be cancelled. It knows nothing of SQL's
// functions or of DuckDB, and raises its errors as package value does.
package pattern

import (
	"context"
	"regexp"
	"strings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

var embeddedFlags = regexp.MustCompile(`^\(\?([a-z]+)\)`)

// Regexp takes PostgreSQL's syntax, as far as it can be matched in linear time.
func Regexp(ctx context.Context, pattern, flags string) *Matcher {
	if m := embeddedFlags.FindStringSubmatch(pattern); m != nil {
		pattern, flags = pattern[len(m[0]):], flags+m[1]
	}
	fold, lines := "", "s"
	for _, flag := range flags {
		switch flag {
		case 'i':
			fold = "i"
		case 'c':
			fold = ""
		case 'n', 'm':
			lines = "m"
		case 's':
			lines = "s"
		case 'q':
			pattern = regexp.QuoteMeta(pattern)
		case 'b', 'e', 'p', 't', 'w', 'x':
			panic(value.Unsupported("the regular expression option %q", flag))
		default:
			value.Raise(sqlerr.InvalidParameterValue, `invalid regular expression option: "%c"`, flag)
		}
	}
	translated, lazy := translateRegexp(pattern, lines == "m", "|")
	m := compile(ctx, "(?"+fold+lines+")"+translated, true)
	if lazy || m.re.NumSubexp() > 0 && choosesGroups(translated) {
		// An empty group in each branch keeps Go's parser from merging them.
		translated, _ = translateRegexp(pattern, lines == "m", "|(?P<branch>)")
		m.tree = parseTree("(?" + fold + lines + ")" + translated)
	}
	if m.tree != nil && preference(m.tree) == shorter {
		tree := m.tree
		m = compile(ctx, m.re.String(), false) // its match is no shorter than the shortest
		m.tree = tree
	}
	return m
}

// choosesGroups is false of a pattern whose groups Go finds as PostgreSQL does.
var choosesGroups = regexp.MustCompile(`\||\)[*+?{]`).MatchString

var regexpEscapes = map[byte]string{'y': `\b`, 'Y': `\B`, 'Z': `\z`, 'b': `\x08`, 'B': `\\`, 'e': `\x1b`, 's': `[[:space:]]`}

// translateRegexp returns Go's spelling, and whether a quantifier is lazy. Branches are joined by or.
func translateRegexp(pattern string, byLine bool, or string) (translated string, lazy bool) {
	var b strings.Builder
	class := -1 // where the open bracket expression's items start
	for i := 0; i < len(pattern); i++ {
		ch, rest := pattern[i], pattern[i+1:]
		switch {
		case ch == '\\' && rest != "":
			i++
			switch next := rest[0]; {
			case next == 'm' && startsWord(rest[1:]), next == 'M' && i > 1 && endsWord(pattern[:i-1]):
				b.WriteString(`\b`)
			case strings.IndexByte("123456789mMcuU", next) >= 0:
				panic(value.Unsupported(`\%c in a regular expression`, next))
			case strings.IndexByte("zpPQEC", next) >= 0:
				value.Raise(sqlerr.InvalidRegularExpression, `invalid regular expression: invalid escape \ sequence`)
			case regexpEscapes[next] != "" && (class < 0 || next != 's'):
				b.WriteString(regexpEscapes[next])
			default:
				b.Write([]byte{ch, next})
			}
			continue
		case class >= 0 && ch == '[' && strings.HasPrefix(rest, ":") && strings.Contains(rest, ":]"):
			end := i + strings.Index(rest, ":]") + 2
			b.WriteString(pattern[i:end])
			i = end
		case class >= 0:
			if ch == ']' && i > class {
				class = -1
			}
		case ch == '[':
			if class = i + 1; strings.HasPrefix(rest, "^") {
				if class++; byLine && !strings.HasPrefix(rest, "^]") && !strings.HasPrefix(rest, "^-") {
					b.WriteString(`[^\n`)
					i++
					continue
				}
			}
		case ch == '|':
			b.WriteString(or)
			continue
		case ch == '(' && strings.HasPrefix(rest, "?") && !strings.HasPrefix(rest, "?:"):
			panic(value.Unsupported("lookahead or lookbehind in a regular expression"))
		case strings.IndexByte("*+?}", ch) >= 0 && strings.HasPrefix(rest, "?"):
			lazy = true
		}
		b.WriteByte(pattern[i])
	}
	return b.String(), lazy
}

// Beside a word character, the start and the end of a word are plain boundaries.
var (
	startsWord = regexp.MustCompile(`^\(?(\w|\\w|\\d)`).MatchString
	endsWord   = regexp.MustCompile(`(\w|\\[wd]\+)\)?$`).MatchString
)
