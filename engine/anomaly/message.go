package anomaly

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// longestValue is the most bytes of one value that a message shows.
const longestValue = 1000

// message is a MESSAGE, compiled.
type message []segment

// segment is some text, and then an item of the metric's evidence, a value of the row, or neither.
type segment struct {
	text     string
	evidence *expr.Evidence
	value    *expr.Expression
}

// reads lists what a message takes from the row.
func (m message) reads() (items []expr.Evidence) {
	for _, s := range m {
		if s.value != nil {
			items = append(items, s.value.Evidence...)
		}
	}
	return items
}

func (b *builder) message(m *metric, template spec.Text) (message, error) {
	var compiled message
	var text strings.Builder
	for rest := template.Value; rest != ""; {
		if rest[0] != '{' || strings.HasPrefix(rest, "{{") {
			text.WriteByte(rest[0])
			if strings.HasPrefix(rest, "{{") || strings.HasPrefix(rest, "}}") {
				rest = rest[1:]
			}
			rest = rest[1:]
			continue
		}
		name, after, closed := strings.Cut(rest[1:], "}")
		if !closed {
			return nil, spec.Refuse(template, "a { in the message is never closed").WithHint("Write {name} for a value, and {{ for a brace.")
		}
		s, err := b.segment(m, strings.Join(strings.Fields(name), " "), template)
		if err != nil {
			return nil, err
		}
		s.text, rest = text.String(), after
		compiled = append(compiled, s)
		text.Reset()
	}
	return append(compiled, segment{text: text.String()}), nil
}

// segment finds what a name in braces stands for.
func (b *builder) segment(m *metric, name string, template spec.Text) (segment, error) {
	var known []string
	for _, spelling := range []string{name, strings.ToLower(name)} {
		if i := slices.IndexFunc(b.carried, func(c carried) bool { return c.name == spelling }); i >= 0 {
			return segment{value: b.carried[i].Expression}, nil
		}
		if i := slices.IndexFunc(m.evidence, func(e expr.Evidence) bool { return e.Key == spelling }); i >= 0 {
			return segment{evidence: &m.evidence[i]}, nil
		}
	}
	for _, spelling := range []string{column.QuoteName(name), name} {
		e, err := b.AddPlain(spec.Text{Value: spelling}, "MESSAGE")
		if err == nil && e.Name != "" {
			return segment{value: e}, nil
		}
		if sqlerr.Is(err, sqlerr.AmbiguousColumn) {
			return segment{}, sqlerr.From(err).At(template.Position)
		}
	}
	for _, item := range m.evidence {
		known = append(known, item.Key)
	}
	for _, c := range b.carried {
		known = append(known, c.name)
	}
	return segment{}, sqlerr.New(sqlerr.UndefinedColumn, "the message names %q, which does not exist", name).At(template.Position).
		Suggest(name, append(known, b.options.Keys.Columns.Names()...), "In braces, name a column, or a call just as the metric has it. Write {{ for a brace.")
}

// defaultMessage is the metric's name and the key, as in "warm (freezer 7)".
func (b *builder) defaultMessage(m *metric) (compiled message, err error) {
	text, end := m.name+" (", m.name
	for _, key := range b.options.Keys.Columns {
		s := segment{text: text + key.Name + " "}
		if s.value, err = b.AddPlain(spec.Text{Value: column.QuoteName(key.Name)}, "MESSAGE"); err != nil {
			return nil, err
		}
		compiled, text, end = append(compiled, s), ", ", ")"
	}
	return append(compiled, segment{text: end}), nil
}

// appendMessage renders a metric's message.
func (e *engine) appendMessage(b []byte, m *metric, o *occasion) []byte {
	for _, s := range m.message {
		b = append(b, s.text...)
		switch {
		case s.value != nil:
			frame, at := e.rowOf(o)
			b = appendValue(b, frame.Value(s.value), at, e.zone)
		case s.evidence != nil:
			b = appendValue(b, o.frame.Evidence(*s.evidence), o.at, e.zone)
		}
	}
	return b
}

func appendValue(b []byte, v *column.Vector, i int, zone *time.Location) []byte {
	switch {
	case v.IsNull(i):
		return append(b, "NULL"...)
	case v.Type.Kind == column.Bool:
		return v.FormatJSON(b, i, zone)
	}
	end := len(b) + longestValue
	b = v.FormatText(b, i, zone)
	if len(b) <= end {
		return b
	}
	for !utf8.RuneStart(b[end]) {
		end--
	}
	return append(b[:end], "…"...)
}
