package builtin

import (
	"bytes"
	"strings"

	"tocsin/sqlfront/query/pattern"
	"tocsin/sqlfront/query/value"
)

func init() {
	register([]entry{
		{sig: "~~(T,text) bool for text name bpchar", run: like("", true)},
		{sig: "!~~(T,text) bool for text name bpchar", run: like("", false)},
		{sig: "~~*(T,text) bool for text name bpchar", run: like("i", true)},
		{sig: "!~~*(T,text) bool for text name bpchar", run: like("i", false)},
		{sig: "like_escape(text,text) text", run: func(c *call, a []datum) datum {
			return c.built(pattern.AppendLike(c.buffer, a[0].Text(), a[1].Bytes))
		}},
		{sig: "similar_to_escape(text) text", run: similarToRegexp},
		{sig: "similar_to_escape(text,text) text", run: similarToRegexp},
		{sig: "~(T,text) bool for text name bpchar", run: matches("", true)},
		{sig: "!~(T,text) bool for text name bpchar", run: matches("", false)},
		{sig: "~*(T,text) bool for text name bpchar", run: matches("i", true)},
		{sig: "!~*(T,text) bool for text name bpchar", run: matches("i", false)},
		{sig: "regexp_like(text,text) bool", run: regexpLike}, {sig: "regexp_like(text,text,text) bool", run: regexpLike},
		{sig: "regexp_count(text,text) int4", run: func(c *call, a []datum) datum {
			return value.Int(len(c.regexp(a, 2, false).FindAll(a[0].Bytes, true)))
		}},
		{sig: "substring(text,text) text", run: func(c *call, a []datum) datum { return firstGroup(regexpMatch(c, a)) }},
		{sig: "regexp_substr(text,text) text", run: func(c *call, a []datum) datum {
			return group(a[0].Bytes, c.regexp(a, 2, false).Find(a[0].Bytes, 0), 0)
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
		matches := cache(c, a[1].Bytes, func(text string) func([]byte) bool { return pattern.Like(c.ctx, text, flags) })
		return value.Truth(matches(a[0].Bytes) == wanted)
	}
}

func similarToRegexp(c *call, a []datum) datum {
	escape := []byte{'\\'}
	if len(a) > 1 {
		escape = a[1].Bytes
	}
	return c.built(pattern.AppendSimilar(c.buffer, a[0].Text(), escape))
}

func matches(flags string, wanted bool) impl {
	return func(c *call, a []datum) datum {
		re := cache(c, a[1].Bytes, func(text string) *pattern.Matcher { return pattern.Regexp(c.ctx, text, flags) })
		return value.Truth(re.Matches(a[0].Bytes) == wanted)
	}
}

// regexp compiles a[1] with the flags in a[at], if there are that many arguments.
func (c *call) regexp(a []datum, at int, mayBeGlobal bool) *pattern.Matcher {
	key := c.buffer
	if at < len(a) {
		key = append(key, a[at].Bytes...)
	}
	key = append(append(key, 0), a[1].Bytes...)
	c.buffer = key[:0]
	return cache(c, key, func(key string) *pattern.Matcher {
		flags, text, _ := strings.Cut(key, "\x00")
		if mayBeGlobal {
			flags = strings.ReplaceAll(flags, "g", "")
		}
		return pattern.Regexp(c.ctx, text, flags)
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
	return value.Truth(c.regexp(a, 2, false).Matches(a[0].Bytes))
}

func regexpMatch(c *call, a []datum) datum {
	if match := c.regexp(a, 2, false).Find(a[0].Bytes, 0); match != nil {
		return groups(a[0].Bytes, match)
	}
	return value.Null
}

func regexpMatches(c *call, a []datum) (rows datum) {
	for _, match := range c.regexp(a, 2, true).FindAll(a[0].Bytes, isGlobal(a, 2)) {
		rows.Items = append(rows.Items, groups(a[0].Bytes, match))
	}
	return rows
}

func regexpReplace(c *call, a []datum) datum {
	re := c.regexp(a, 3, true)
	b, text, replacement, done := c.buffer, a[0].Bytes, a[2].Bytes, 0
	for _, match := range re.FindAll(text, isGlobal(a, 3)) {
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
	for _, match := range c.regexp(a, 2, false).FindAll(text, true) {
		if match[0] < match[1] || match[0] > done && match[0] < len(text) {
			parts.Items, done = append(parts.Items, value.Bytes(text[done:match[0]])), match[1]
		}
	}
	return value.List(append(parts.Items, value.Bytes(text[done:])))
}
