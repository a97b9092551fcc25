package story

import (
	"slices"
	"strconv"
	"strings"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// usualColumns are those of a story that has no ON line. TIME is ts, and KEY k.
const usualColumns = "k int, ts timestamp(0), x int"

// definition reads lines such as "WINDOW 60", "METRIC x > 3", "AS hot" and
// "WITH emit 'changes'". Positions count as if "engine " came first.
func (s *story) definition(text string) (*spec.Definition, column.Schema) {
	def := &spec.Definition{
		Kind: s.kind, Name: spec.Text{Value: "engine", Position: 1}, Source: spec.Text{Value: "readings"},
		Time: spec.Text{Value: "ts"}, Keys: []spec.Text{{Value: "k"}},
	}
	columns, position := usualColumns, len("engine ")+1
	for line := range strings.Lines(text) {
		clause, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		at := position + len(clause) + 1
		position += len(line)
		metric := &spec.Metric{}
		if n := len(def.Metrics); n > 0 {
			metric = &def.Metrics[n-1]
		}
		plain := map[string]*spec.Text{
			"TIME": &def.Time, "WINDOW": &def.Window, "STEP": &def.Step,
			"FOR": &metric.For, "UNTIL": &metric.Until, "COOLDOWN": &metric.Cooldown, "AS": &metric.Label,
			"CLEAR": &metric.ClearAfter, "SEVERITY": &metric.Severity, "MESSAGE": &metric.Message,
		}
		switch clause {
		case "ON":
			columns = rest
		case "KEY":
			def.Keys = nil
			for name := range strings.FieldsSeq(rest) {
				def.Keys = append(def.Keys, literal(name, at))
				at += len(name) + 1
			}
		case "METRIC":
			def.Metrics = append(def.Metrics, spec.Metric{Expression: spec.Text{Value: rest, Position: at}})
		case "PIVOT":
			value, by, _ := strings.Cut(rest, " ")
			def.Pivot = &spec.PivotClause{Value: literal(value, at), By: literal(by, at+len(value)+1)}
		case "TAG":
			tag, name, _ := strings.Cut(rest, " ")
			def.Pivot.Tags = append(def.Pivot.Tags, spec.Tag{Value: literal(tag, at), Name: literal(name, at+len(tag)+1)})
		case "WHERE":
			def.Where = spec.Text{Value: rest, Position: at}
		case "LOOKUP":
			def.Lookups = append(def.Lookups, s.lookup(rest, at))
		case "CARRY":
			text, name, _ := strings.Cut(rest, " AS ")
			def.Carry = append(def.Carry, spec.Carried{Expression: spec.Text{Value: text, Position: at}, Name: literal(name, at)})
		case "FOR", "CLEAR", "COOLDOWN":
			*plain[clause] = literal(rest, at)
			plain[clause].Column = rest[0] >= 'a'
		case "WITH":
			name, value, _ := strings.Cut(rest, " ")
			def.Options = append(def.Options, spec.Option{Name: literal(name, at), Value: literal(value, at+len(name)+1)})
		default:
			*plain[clause] = literal(rest, at)
		}
	}
	return def, s.schema(columns)
}

func (s *story) schema(columns string) (input column.Schema) {
	for c := range strings.SplitSeq(columns, ", ") {
		name, typeName, _ := strings.Cut(c, " ")
		input = append(input, column.Column{Name: name, Type: s.typeNamed(typeName)})
	}
	return input
}

func literal(text string, position int) spec.Text {
	return spec.Text{Value: strings.Trim(text, "'"), Quoted: strings.HasPrefix(text, "'"), Position: position}
}

func (s *story) typeNamed(text string) column.Type {
	name, digits, modified := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	var modifiers []int
	if modified {
		n, err := strconv.Atoi(digits)
		s.check(err)
		modifiers = append(modifiers, n)
	}
	t, err := column.TypeNamed(name, modifiers)
	s.check(err)
	return t
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
