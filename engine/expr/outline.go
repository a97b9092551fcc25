package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"

	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
)

// Outline is what can be said of a condition before its columns have types.
type Outline struct {
	// Columns has each mention of a column, in order.
	Columns []spec.Text
	// Equal has, by column, a literal that it must equal for the condition to be true.
	Equal map[string]spec.Text
	// Sought has, by column, the literals that = or IN compares it with, outside any NOT.
	Sought map[string][]string
	// Comparisons lists those of one column with string literals, which follow it. BETWEEN and IN count.
	Comparisons [][]spec.Text

	reader *reader
}

// ReadOutline parses a condition. The positions in the outline are those of Replace, not of the statement.
func ReadOutline(text spec.Text) (o *Outline, err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *sqlerr.Error:
			fault.Position = max(0, fault.Position+text.Position-1) * min(text.Position, 1)
			o, err = nil, fault
		default:
			panic(fault)
		}
	}()
	o = &Outline{Equal: map[string]spec.Text{}, Sought: map[string][]string{}, reader: &reader{text: spec.Text{Value: text.Value, Position: 1}}}
	o.reader.scan()
	o.visit(parse(parser.New(), o.reader.text), true, false)
	return o, nil
}

// visit notes what s has. needed says that the condition is true only if s is, and negated that s is under a NOT.
func (o *Outline) visit(s *syntax, needed, negated bool) {
	text := func(s *syntax) spec.Text {
		return spec.Text{Value: s.name, Quoted: s.form == stringForm, Position: s.at}
	}
	if s.form == columnForm {
		o.Columns = append(o.Columns, text(s))
	}
	place := slices.IndexFunc(s.args, func(arg *syntax) bool { return arg.form == columnForm })
	if place >= 0 && (s.form == chainForm || s.form == operatorForm && (s.name == "BETWEEN" || s.name == "IN")) {
		compared := []spec.Text{text(s.args[place])}
		name, equality := compared[0].Value, slices.Equal(s.relations, []relation{equal})
		for _, arg := range s.args {
			if arg.form != stringForm && arg.form != numberForm {
				continue
			}
			if arg.form == stringForm {
				compared = append(compared, text(arg))
			}
			if needed && equality {
				o.Equal[name] = text(arg)
			}
			if !negated && (equality || s.name == "IN") {
				o.Sought[name] = append(o.Sought[name], arg.name)
			}
		}
		if len(compared) == len(s.args) {
			o.Comparisons = append(o.Comparisons, compared)
		}
	}
	for _, arg := range s.args {
		o.visit(arg, needed && s.form == operatorForm && s.name == "AND", negated || s.form == operatorForm && s.name == "NOT")
	}
	if s.filter != nil {
		o.visit(s.filter, false, negated)
	}
}

// Replace returns the condition with other text for the names and literals at some positions.
func (o *Outline) Replace(byPosition map[int]string) string {
	var b strings.Builder
	text, done := o.reader.text.Value, 0
	for _, position := range slices.Sorted(maps.Keys(byPosition)) {
		i, _ := slices.BinarySearchFunc(o.reader.tokens, position-1, func(t token, start int) int { return t.start - start })
		t := o.reader.token(i)
		b.WriteString(text[done:t.start] + " " + byPosition[position] + " ")
		done = t.end
	}
	return b.String() + text[done:]
}
