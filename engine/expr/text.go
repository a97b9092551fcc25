package expr

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// measuring binds a function from text to its length.
func measuring(f func([]byte) int) binder {
	return func(c *Compiler, name string, args []operand) *node {
		return c.apply(name, column.Of(column.Int4), byRow(func(in []*column.Vector, i int) int64 {
			return int64(f(in[0].Bytes(i)))
		}), c.text(name, args[0]))
	}
}

// textTest binds a test of two texts.
func textTest(f func(s, t []byte) bool) binder {
	return func(c *Compiler, name string, args []operand) *node {
		return c.apply(name, column.Of(column.Bool), byRow(func(in []*column.Vector, i int) int64 {
			return bit(f(in[0].Bytes(i), in[1].Bytes(i)))
		}), c.text(name, args[0]), c.text(name, args[1]))
	}
}

// mapping binds a function that changes each character.
func mapping(f func(rune) rune) binder {
	return func(c *Compiler, name string, args []operand) *node {
		return c.apply(name, column.Of(column.Text), eachValue(func(out, v *column.Vector, i int) error {
			for s := v.Bytes(i); len(s) > 0; {
				r, n := utf8.DecodeRune(s)
				out.Data, s = utf8.AppendRune(out.Data, f(r)), s[n:]
			}
			out.EndValue()
			return nil
		}), c.text(name, args[0]))
	}
}

// shorten is the kernel that keeps the first characters of a text.
func shorten(characters int) kernel {
	return eachValue(func(out, v *column.Vector, i int) error {
		s, end := v.Bytes(i), 0
		for n := 0; n < characters && end < len(s); n++ {
			_, size := utf8.DecodeRune(s[end:])
			end += size
		}
		out.AppendBytes(s[:end])
		return nil
	})
}

// likeness binds a match against a pattern with %. sql adds _ and the backslash.
// The cost is the product of the two lengths at worst, so a pattern from a
// column that is longer than any literal gives NULL.
func likeness(sql bool) binder {
	return func(c *Compiler, name string, args []operand) *node {
		s, pattern := c.text(name, args[0]), c.text(name, args[1])
		if sql && pattern.isValue() {
			if p := pattern.constant.Bytes(0); (len(p)-len(bytes.TrimRight(p, `\`)))%2 == 1 {
				panic(refusal(sqlerr.InvalidParameterValue, args[1].at, `Write \\ for a backslash.`, "a pattern must not end with an escape character"))
			}
		}
		return c.apply(fmt.Sprint("like ", sql), column.Of(column.Bool), func(out *column.Vector, in []*column.Vector) {
			rs := resize[int64](out, in[0].Len())
			for i := range rs {
				if p := in[1].Bytes(i); len(p) <= 2*maxString {
					rs[i] = bit(like(in[0].Bytes(i), p, sql))
				} else {
					setNull(out, i)
				}
			}
			inheritNulls(out, in)
		}, s, pattern)
	}
}

func bindILike(c *Compiler, name string, args []operand) *node {
	lower := func(x operand) operand {
		c.text(name, x)
		return x.with(mapping(unicode.ToLower)(c, "lower", []operand{x}))
	}
	return likeness(true)(c, name, []operand{lower(args[0]), lower(args[1])})
}

// like backtracks only to the last %, which is all that a match can need.
func like(s, pattern []byte, sql bool) bool {
	retry, from := -1, 0
	for i, p := 0, 0; ; {
		switch {
		case p < len(pattern) && pattern[p] == '%':
			p++
			retry, from = p, i
			continue
		case i == len(s):
			return p == len(pattern)
		case p == len(pattern):
		case sql && pattern[p] == '_':
			_, n := utf8.DecodeRune(s[i:])
			i, p = i+n, p+1
			continue
		default:
			if sql && pattern[p] == '\\' && p+1 < len(pattern) {
				p++
			}
			if pattern[p] == s[i] {
				i, p = i+1, p+1
				continue
			}
		}
		if retry < 0 {
			return false
		}
		_, n := utf8.DecodeRune(s[from:])
		from += n
		i, p = from, retry
	}
}

func bindRegexFind(c *Compiler, name string, args []operand) *node {
	source := string(fixed(name, "pattern", args[1], c.text(name, args[1])).Bytes(0))
	re, err := regexp.Compile(source)
	if err != nil {
		panic(refusal(sqlerr.InvalidRegularExpression, args[1].at, "The syntax is RE2's: it has no back-references and no look-around.",
			"invalid regular expression: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	}
	offset := c.integer(column.Int4, 0)
	if len(args) > 2 {
		offset = c.whole(name, args[2])
	}
	return c.apply("regexFind "+source, column.Of(column.Int4), byRow(func(in []*column.Vector, i int) int64 {
		s, from := in[0].Bytes(i), max(in[1].Ints[i], 0)
		if from <= int64(len(s)) {
			if match := re.FindIndex(s[from:]); match != nil {
				return from + int64(match[0])
			}
		}
		return -1
	}), c.text(name, args[0]), offset)
}
