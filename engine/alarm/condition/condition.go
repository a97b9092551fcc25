// Package condition is conditions on alarms: the language of metrics, over columns that
// differ from one engine's alarms to another's. It finds which of many conditions are true
// of an alarm without trying them all, and knows nothing of mutes or routes.
package condition

import (
	"maps"
	"slices"
	"strconv"

	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Condition is a parsed condition. One goroutine uses it at a time.
type Condition struct {
	text spec.Text
	// outline is nil if there is no text, which is true of every alarm.
	outline   *expr.Outline
	withState bool
	// ranks has the replacements that make comparisons of the severity go by its order.
	ranks map[int]string
	bound map[*Shape]*bound
}

// bound is a condition compiled for one shape.
type bound struct {
	expression *expr.Expression
	frame      *expr.Frame
}

// Parse reads a condition, which need not be given. withState lets it read id and state.
func Parse(text spec.Text, withState bool) (c *Condition, err error) {
	c = &Condition{text: text, withState: withState, ranks: map[int]string{}, bound: map[*Shape]*bound{}}
	if !text.Given() {
		return c, nil
	}
	if c.outline, err = expr.ReadOutline(text); err != nil {
		return nil, err
	}
	for _, compared := range c.outline.Comparisons {
		if compared[0].Value != "severity" {
			continue
		}
		c.ranks[compared[0].Position] = `"` + rankColumn + `"`
		for _, literal := range compared[1:] {
			severity := spec.SeverityNamed(literal.Value)
			if severity == spec.NoSeverity {
				return nil, spec.Refuse(c.placed(literal), "%q is not a severity", literal.Value).
					WithHint("The severities are 'info', 'minor', 'major' and 'critical'.")
			}
			c.ranks[literal.Position] = strconv.Itoa(int(severity))
		}
	}
	return c, nil
}

// placed gives a piece of the outline its position in the statement.
func (c *Condition) placed(piece spec.Text) spec.Text {
	piece.Position = (piece.Position + c.text.Position - 1) * min(c.text.Position, 1)
	return piece
}

// Says reports whether the condition has, outside any NOT, a test by = or IN that a column equals a text.
func (c *Condition) Says(name, text string) bool {
	return c.outline != nil && slices.Contains(c.outline.Sought[name], text)
}

// names lists the columns that the condition reads.
func (c *Condition) names() (names []string) {
	for _, mention := range c.outline.Columns {
		if !slices.Contains(names, mention.Value) {
			names = append(names, mention.Value)
		}
	}
	return names
}

// compile takes the columns that a shape lacks, and those that are hidden, to be NULL.
func (c *Condition) compile(shape *Shape, hidden ...string) (*bound, error) {
	columns, replaced := shape.columns(c.withState), map[int]string{}
	for _, mention := range c.outline.Columns {
		if columns.Index(mention.Value) < 0 || slices.Contains(hidden, mention.Value) {
			replaced[mention.Position] = "NULL"
		}
	}
	for position, text := range c.ranks {
		replaced[position] = text
	}
	text := c.text
	if len(replaced) > 0 {
		// A bare NULL has no type. Positions in this text would not be the statement's, so it has none.
		text = spec.Text{Value: "(" + c.outline.Replace(replaced) + "\n) AND TRUE"}
	}
	compiler := expr.NewCompiler(columns, expr.Options{})
	e, err := compiler.AddPlain(text, "a condition on alarms")
	if err == nil {
		err = e.CheckCondition("a condition")
	}
	if err != nil {
		return nil, err
	}
	return &bound{e, compiler.Program().NewFrame(nil)}, nil
}

// bind returns the condition for a shape, or nil if it is true of none of its alarms.
// A field whose type does not fit the condition counts as one that the alarm lacks.
func (c *Condition) bind(shape *Shape) *bound {
	b, known := c.bound[shape]
	if known {
		return b
	}
	fields := slices.DeleteFunc(c.names(), func(name string) bool { return builtIn.Index(name) >= 0 })
	attempts := [][]string{nil}
	for _, name := range fields {
		attempts = append(attempts, []string{name})
	}
	for _, hidden := range append(attempts, fields) {
		if b, _ = c.compile(shape, hidden...); b != nil {
			break
		}
	}
	c.bound[shape] = b
	return b
}

// Check refuses a condition that fits none of the engines that have its columns, and warns
// of names that no engine has. engines has the fields of each, by name.
func (c *Condition) Check(engines map[string]column.Schema) (warnings []sqlerr.Notice, err error) {
	if c.outline == nil {
		return nil, nil
	}
	fields := slices.DeleteFunc(c.names(), func(name string) bool { return NewShape(nil).columns(c.withState).Index(name) >= 0 })
	warnings = CheckNames(fields, engines)
	var misfit error
	fits := false
	for _, engine := range sortedNames(engines) {
		if !slices.ContainsFunc(fields, func(name string) bool { return engines[engine].Index(name) >= 0 }) {
			continue
		}
		_, err := c.compile(NewShape(engines[engine]))
		if err == nil {
			fits = true
		} else if required, given := c.outline.Equal["engine"]; !given || required.Value == engine {
			misfit = err
			warnings = append(warnings, sqlerr.Warningf("the condition does not fit the alarms of engine %q: %v", engine, err).
				WithHint("A column of another type counts as NULL."))
		}
	}
	if misfit == nil && !fits {
		_, misfit = c.compile(NewShape(nil))
	}
	if fits {
		return warnings, nil
	}
	return warnings, misfit
}

// CheckNames warns of the columns that are not built in, and that no engine has.
func CheckNames(names []string, engines map[string]column.Schema) (warnings []sqlerr.Notice) {
	known := builtIn.Names()
	for _, engine := range sortedNames(engines) {
		known = append(known, engines[engine].Names()...)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			hint := new(sqlerr.Error).Suggest(name, known, "Make it a KEY column of an engine, or CARRY it.").Hint
			warnings = append(warnings, sqlerr.Warningf("no engine has a key or carried column %q, so it is NULL in every alarm", name).WithHint("%s", hint))
		}
	}
	return warnings
}

func sortedNames(engines map[string]column.Schema) []string { return slices.Sorted(maps.Keys(engines)) }
