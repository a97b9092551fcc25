package builtin

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

const invalidEscape sqlerr.Code = "22025"

func init() {
	register([]entry{
		{sig: "~~(T,text) bool for text name bpchar", run: like("", true)},
		{sig: "!~~(T,text) bool for text name bpchar", run: like("", false)},
		{sig: "~~*(T,text) bool for text name bpchar", run: like("i", true)},
		{sig: "!~~*(T,text) bool for text name bpchar", run: like("i", false)},
		{sig: "like_escape(text,text) text", run: likeEscape},
		{sig: "similar_to_escape(text) text", run: similarToRegexp},
		{sig: "similar_to_escape(text,text) text", run: similarToRegexp},
		{sig: "~(T,text) bool for text name bpchar", run: matches("", true)},
		{sig: "!~(T,text) bool for text name bpchar", run: matches("", false)},
		{sig: "~*(T,text) bool for text name bpchar", run: matches("i", true)},
		{sig: "!~*(T,text) bool for text name bpchar", run: matches("i", false)},
		{sig: "regexp_like(text,text) bool", run: regexpLike}, {sig: "regexp_like(text,text,text) bool", run: regexpLike},
		{sig: "regexp_count(text,text) int4", run: func(c *call, a []datum) datum {
			return value.Int(len(c.regexp(a, 2, false).findAll(a[0].Bytes, true)))
		}},
		{sig: "substring(text,text) text", run: func(c *call, a []datum) datum { return firstGroup(regexpMatch(c, a)) }},
		{sig: "regexp_substr(text,text) text", run: func(c *call, a []datum) datum {
			return group(a[0].Bytes, c.regexp(a, 2, false).find(a[0].Bytes, 0), 0)
		}},
		{sig: "regexp_match(text,text) text[]", run: regexpMatch}, {sig: "regexp_match(text,text,text) text[]", run: regexpMatch},
		{sig: "regexp_matches(text,text) text[]", kind: Set, run: regexpMatches}, {sig: "regexp_matches(text,text,text) text[]", kind: Set, run: regexpMatches},
		{sig: "regexp_replace(text,text,text) text", run: regexpReplace}, {sig: "regexp_replace(text,text,text,text) text", run: regexpReplace},
		{sig: "regexp_split_to_array(text,text) text[]", run: regexpSplit}, {sig: "regexp_split_to_array(text,text,text) text[]", run: regexpSplit},
		{sig: "regexp_split_to_table(text,text) text", kind: Set, run: regexpSplit},
	})
}

func like(flags string, wanted bool) impl {
	return func(c *call, a []datum) datum {
		matches := cache(c, a[1].Bytes, func(pattern string) func([]byte) bool { return c.compileLike(pattern, flags) })
		return value.Truth(matches(a[0].Bytes) == wanted)
	}
}

func (c *call) compileLike(pattern, flags string) func([]byte) bool {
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
		return c.compile("(?s"+flags+")^"+re.String()+"$", false).matches
	}
	// PostgreSQL notices the fault only in a text that gets that far.
	reaches := c.compile("(?s"+flags+")^"+re.String()+".", false)
	return func(text []byte) bool {
		if reaches.matches(text) {
			value.Raise(invalidEscape, "LIKE pattern must not end with escape character")
		}
		return false
	}
}

// escapeOf returns the escape character, or -1 for none.
func escapeOf(d datum) rune {
	r, size := utf8.DecodeRune(d.Bytes)
	if size < len(d.Bytes) {
		panic(sqlerr.New(invalidEscape, "invalid escape string").WithHint("Escape string must be empty or one character."))
	}
	if size == 0 {
		return -1
	}
	return r
}

// likeEscape rewrites a pattern to use the backslash as its escape.
func likeEscape(c *call, a []datum) datum {
	b, escape, escaped := c.buffer, escapeOf(a[1]), false
	for _, r := range a[0].Text() {
		if !escaped && (r == escape || r == '\\') {
			b = append(b, '\\')
		}
		if escaped = !escaped && r == escape; !escaped {
			b = utf8.AppendRune(b, r)
		}
	}
	return c.built(b)
}

func similarToRegexp(c *call, a []datum) datum {
	b, escape, escaped, inClass := append(c.buffer, "^(?:"...), '\\', false, false
	if len(a) > 1 {
		escape = escapeOf(a[1])
	}
	for _, r := range a[0].Text() {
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
	return c.built(append(b, ")$"...))
}

var embeddedFlags = regexp.MustCompile(`^\(\?([a-z]+)\)`)

// compileRegexp takes PostgreSQL's syntax, as far as it can be matched in linear time.
func (c *call) compileRegexp(pattern, flags string) *matcher {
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
	translated, lazy := translateRegexp(pattern, lines == "m")
	return c.compile("(?"+fold+lines+")"+translated, !lazy)
}

var regexpEscapes = map[byte]string{'y': `\b`, 'Y': `\B`, 'Z': `\z`, 'b': `\x08`, 'B': `\\`, 'e': `\x1b`, 's': `[[:space:]]`}

// translateRegexp returns Go's spelling, and whether a quantifier is lazy.
func translateRegexp(pattern string, byLine bool) (translated string, lazy bool) {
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

func matches(flags string, wanted bool) impl {
	return func(c *call, a []datum) datum {
		re := cache(c, a[1].Bytes, func(pattern string) *matcher { return c.compileRegexp(pattern, flags) })
		return value.Truth(re.matches(a[0].Bytes) == wanted)
	}
}

// regexp compiles a[1] with the flags in a[at], if there are that many arguments.
func (c *call) regexp(a []datum, at int, mayBeGlobal bool) *matcher {
	key := c.buffer
	if at < len(a) {
		key = append(key, a[at].Bytes...)
	}
	key = append(append(key, 0), a[1].Bytes...)
	c.buffer = key[:0]
	return cache(c, key, func(key string) *matcher {
		flags, pattern, _ := strings.Cut(key, "\x00")
		if mayBeGlobal {
			flags = strings.ReplaceAll(flags, "g", "")
		}
		return c.compileRegexp(pattern, flags)
	})
}

func isGlobal(a []datum, at int) bool { return at < len(a) && bytes.IndexByte(a[at].Bytes, 'g') >= 0 }

func group(text []byte, match []int, n int) datum {
	if 2*n >= len(match) || match[2*n] < 0 {
		return value.Null
	}
	return value.Bytes(text[match[2*n]:match[2*n+1]])
}

// groups returns the parenthesised parts of a match, or else the whole.
func groups(text []byte, match []int) datum {
	var items []datum
	for n := min(1, len(match)/2-1); n < len(match)/2; n++ {
		items = append(items, group(text, match, n))
	}
	return value.List(items)
}

func firstGroup(groups datum) datum {
	if groups.Null {
		return groups
	}
	return groups.Items[0]
}

func regexpLike(c *call, a []datum) datum {
	return value.Truth(c.regexp(a, 2, false).matches(a[0].Bytes))
}

func regexpMatch(c *call, a []datum) datum {
	if match := c.regexp(a, 2, false).find(a[0].Bytes, 0); match != nil {
		return groups(a[0].Bytes, match)
	}
	return value.Null
}

func regexpMatches(c *call, a []datum) (rows datum) {
	for _, match := range c.regexp(a, 2, true).findAll(a[0].Bytes, isGlobal(a, 2)) {
		rows.Items = append(rows.Items, groups(a[0].Bytes, match))
	}
	return rows
}

func regexpReplace(c *call, a []datum) datum {
	re := c.regexp(a, 3, true)
	b, text, replacement, done := c.buffer, a[0].Bytes, a[2].Bytes, 0
	for _, match := range re.findAll(text, isGlobal(a, 3)) {
		b, done = append(b, text[done:match[0]]...), match[1]
		for i := 0; i < len(replacement); i++ {
			n := -1
			if replacement[i] == '\\' && i+1 < len(replacement) {
				n = strings.IndexByte(`&123456789\`, replacement[i+1])
			}
			if n >= 0 {
				i++
			}
			if n >= 0 && n <= 9 {
				b = append(b, group(text, match, n).Bytes...)
			} else {
				b = append(b, replacement[i])
			}
			value.CheckBytes(len(b))
		}
	}
	return c.built(append(b, text[done:]...))
}

func regexpSplit(c *call, a []datum) (parts datum) {
	text, done := a[0].Bytes, 0
	for _, match := range c.regexp(a, 2, false).findAll(text, true) {
		if match[0] < match[1] || match[0] > done && match[0] < len(text) {
			parts.Items, done = append(parts.Items, value.Bytes(text[done:match[0]])), match[1]
		}
	}
	return value.List(append(parts.Items, value.Bytes(text[done:])))
}
