package payload

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/jsonscan"
	"tocsin/storage/sqlerr"
)

const maxSteps = 32

// path is the part of JSONPath (RFC 9535) that has names, indexes and wildcards.
type path struct {
	// relative is set if it starts with @.
	relative bool
	steps    []step
}

type step struct {
	kind stepKind
	name string
	// index counts from the end if it is negative.
	index int
}

type stepKind int

const (
	member stepKind = iota
	index
	wildcard
)

const blanks = " \t\r\n"

func parsePath(text spec.Text) (p path, err error) {
	rest := text.Value
	if p.relative = strings.HasPrefix(rest, "@"); p.relative || strings.HasPrefix(rest, "$") {
		rest = strings.TrimLeft(rest[1:], blanks)
	} else {
		err = errors.New("it must start with $ or @")
	}
	for err == nil && rest != "" {
		var s step
		if s, rest, err = cutStep(rest); len(p.steps) == maxSteps {
			err = errors.New("it has more than " + strconv.Itoa(maxSteps) + " steps")
		}
		p.steps, rest = append(p.steps, s), strings.TrimLeft(rest, blanks)
	}
	if err != nil {
		return p, sqlerr.New(sqlerr.SyntaxError, "the path %s is not valid: %v", column.QuoteLiteral(column.Excerpt([]byte(text.Value))), err).
			At(text.Position).WithHint(`Paths look like '$.params.ts', '$["switch:0"].apower', '@.values[0]' and, in ROWS, '$.values[*]'.`)
	}
	return p, nil
}

func cutStep(text string) (s step, rest string, err error) {
	switch {
	case strings.HasPrefix(text, ".."):
		return s, "", errors.New(".. is not supported; spell out each level")
	case strings.HasPrefix(text, ".*"):
		return step{kind: wildcard}, text[2:], nil
	case text[0] == '.':
		if n := shorthandLength(text[1:]); n > 0 {
			return step{name: text[1 : 1+n]}, text[1+n:], nil
		}
	case text[0] == '[':
		s, rest, err = cutSelector(strings.TrimLeft(text[1:], blanks))
		rest, closed := strings.CutPrefix(strings.TrimLeft(rest, blanks), "]")
		if err == nil && !closed {
			err = errSelector
		}
		return s, rest, err
	}
	return s, "", errors.New(`a name that has more than letters, digits and _, or starts with a digit, is written ["so"]`)
}

var errSelector = errors.New("brackets hold one name in quotes, one index or *; filters, slices and lists are not supported")

// shorthandLength measures the name that text starts with, as far as it needs no quotes.
func shorthandLength(text string) (n int) {
	for ; n < len(text); n++ {
		if c := text[n]; c != '_' && c < utf8.RuneSelf && c|0x20-'a' >= 26 && (n == 0 || c-'0' > 9) {
			break
		}
	}
	return n
}

func cutSelector(text string) (s step, rest string, err error) {
	switch {
	case strings.HasPrefix(text, "*"):
		return step{kind: wildcard}, text[1:], nil
	case strings.HasPrefix(text, `"`), strings.HasPrefix(text, "'"):
		return cutQuoted(text)
	}
	rest = strings.TrimLeft(text, "-0123456789")
	digits := text[:len(text)-len(rest)]
	n, err := strconv.Atoi(digits)
	if err != nil || strconv.Itoa(n) != digits {
		return s, "", errSelector
	}
	return step{kind: index, index: n}, rest, nil
}

// cutQuoted reads a name in either kind of quotes, by spelling it as a JSON string.
func cutQuoted(text string) (s step, rest string, err error) {
	spelled := []byte{'"'}
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == text[0]:
			raw, err := (&jsonscan.Scanner{Text: append(spelled, '"')}).Value()
			if err != nil {
				return s, "", errors.New("a name has a control character or an unknown escape")
			}
			name, _ := jsonscan.Unquote(raw, new([]byte))
			return step{name: string(name)}, text[i+1:], nil
		case c == '"':
			spelled = append(spelled, '\\', c)
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\'' {
				spelled = append(spelled, c)
			}
			spelled = append(spelled, text[i])
		default:
			spelled = append(spelled, c)
		}
	}
	return s, "", errors.New("a name lacks its closing quote")
}

func (p path) String() string {
	text := []byte("$")
	if p.relative {
		text[0] = '@'
	}
	for _, s := range p.steps {
		switch {
		case s.kind == wildcard:
			text = append(text, "[*]"...)
		case s.kind == index:
			text = append(strconv.AppendInt(append(text, '['), int64(s.index), 10), ']')
		case s.name != "" && shorthandLength(s.name) == len(s.name):
			text = append(append(text, '.'), s.name...)
		default:
			text = append(column.AppendJSONString(append(text, '['), []byte(s.name)), ']')
		}
	}
	return string(text)
}
