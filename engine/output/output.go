// Package output fits an engine's rows to the columns of its output table.
package output

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The sources of a column of the output table, besides the engine's columns.
const (
	fromDefault = -1
	fromName    = -2
)

// These columns of an anomaly engine are matched by name, as are those after them, and "engine".
var namedOutputs = []string{"state", "since", "evidence"}

// Mapping turns an engine's rows into rows of its output table.
type Mapping struct {
	engine  string
	columns column.Schema
	from    []int
	// Evidence is set if the table has a column for it.
	Evidence bool
	own      *column.Batch
	shared   column.Batch
}

// Map refuses a table that could not take every row that the engine may write.
func Map(def *spec.Definition, produced column.Schema, source, output *catalog.Table) (*Mapping, error) {
	m := &Mapping{engine: def.Name.Value, columns: output.Columns, own: column.NewBatch(output.Columns)}
	refuse := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.DatatypeMismatch, "table %q cannot be the output of engine %q: %s",
			output.Name, m.engine, fmt.Sprintf(format, args...)).At(def.Output.Position).
			WithHint("This table would fit, and is created if it is missing: %s", createStatement(output.Name, produced))
	}
	if len(output.Checks) > 0 {
		return nil, refuse("it has the CHECK constraint %q, and nothing may refuse an engine's rows", output.Checks[0].Name)
	}
	positional := len(produced)
	if def.Kind == spec.Anomaly {
		positional = positionalColumns(def)
	}
	if len(output.Columns) < positional {
		return nil, refuse("it has %d columns, and needs %d", len(output.Columns), positional)
	}
	for place, c := range output.Columns {
		from := place
		if place >= positional {
			from = namedSource(def, produced, output.Columns[positional:], c.Name, positional)
		}
		m.from = append(m.from, from)
		if c.Hidden && from != fromDefault {
			return nil, refuse("its column %d has been dropped", place+1)
		}
		if from == fromDefault && c.Default != nil && c.Default.Sequence != 0 {
			return nil, refuse("its column %q draws from a sequence, where _offset numbers the rows already", c.Name)
		}
		if from == fromDefault {
			if c.NotNull && c.Default == nil {
				return nil, refuse("its column %q is NOT NULL and has no default", c.Name)
			}
			continue
		}
		v := describeOutput(def, produced, source, from)
		if !v.fits(c.Type) {
			return nil, refuse("column %d, %q, is %s, but takes %s, which is %s", place+1, c.Name, c.Type, v.what, v.Type)
		}
		if c.NotNull && v.nullable {
			return nil, refuse("its column %q is NOT NULL, but takes %s, which may be NULL", c.Name, v.what)
		}
	}
	if def.Kind == spec.Anomaly {
		m.Evidence = slices.Contains(m.from, positional+len(namedOutputs)-1)
		for from := positional + len(namedOutputs); from < len(produced); from++ {
			if c := produced[from]; !slices.Contains(m.from, from) {
				return nil, sqlerr.From(refuse("it has no column %q", c.Name)).
					WithHint("Add it: ALTER TABLE %s ADD COLUMN %s %s", column.QuoteName(output.Name), column.QuoteName(c.Name), c.Type)
			}
		}
		if strings.EqualFold(def.Option("emit").Value, "changes") && !slices.Contains(m.from, positional) {
			return nil, refuse(`emit = 'changes' needs a text column named "state"`)
		}
	}
	return m, nil
}

// positionalColumns counts an anomaly engine's first columns: the time, the keys, the type and the metric.
func positionalColumns(def *spec.Definition) int { return len(def.Keys) + 3 }

// Lacking lists the carried columns, and backlog, for which a table that has the shape
// of a created output has no column. It lists none for a table of another shape.
func Lacking(def *spec.Definition, produced column.Schema, output *catalog.Table) (lacking column.Schema) {
	usual := positionalColumns(def) + len(namedOutputs)
	if def.Kind != spec.Anomaly || len(output.Columns) < usual || !slices.Equal(output.Columns[:usual].Names(), produced[:usual].Names()) {
		return nil
	}
	for _, c := range produced[usual:] {
		if output.Columns.Index(c.Name) < 0 {
			lacking = append(lacking, c)
		}
	}
	return lacking
}

// namedSource finds what fills a column that follows the positional ones.
func namedSource(def *spec.Definition, produced, rest column.Schema, name string, positional int) int {
	if from := produced.Index(name); from >= positional+len(namedOutputs) {
		return from
	}
	bare, prefixed := strings.CutPrefix(name, "alert_")
	if def.Kind != spec.Anomaly || !prefixed && rest.Index("alert_"+name) >= 0 {
		return fromDefault
	}
	if bare == "engine" {
		return fromName
	}
	if i := slices.Index(namedOutputs, bare); i >= 0 {
		return positional + i
	}
	return fromDefault
}

// outputValue is what is known of one of an engine's columns.
type outputValue struct {
	column.Type
	what     string
	nullable bool
	// longest bounds a text's length in characters, if it is not 0.
	longest int
	// measured is set on a result that may be rounded to another number type.
	measured bool
}

func describeOutput(def *spec.Definition, produced column.Schema, source *catalog.Table, from int) outputValue {
	if from == fromName {
		return outputValue{Type: column.Of(column.Text), what: "the engine's name", longest: utf8.RuneCountInString(def.Name.Value)}
	}
	v := outputValue{Type: produced[from].Type}
	keys := len(def.Keys)
	if def.Kind != spec.Anomaly && def.Kind != spec.Pivot {
		keys = len(produced) - len(def.Metrics) - 1
	}
	switch after := from - keys; {
	case from == 0:
		v.what = "the time"
	case after <= 0:
		name := def.Keys[from-1].Value
		place := source.Columns.Index(name)
		v.what, v.nullable = fmt.Sprintf("the key %q", name), place < 0 || !source.Columns[place].NotNull
	case def.Kind == spec.Pivot:
		v.what, v.nullable, v.measured = fmt.Sprintf("the tag %q", def.Pivot.Tags[after-1].Value.Value), true, true
	case def.Kind != spec.Anomaly:
		v.what, v.nullable, v.measured = "the metric "+def.Metrics[after-1].Expression.Value, true, true
	case after == 1:
		v.what, v.Type = "the metric's index", column.Of(column.Int2)
	case after == 2:
		v.what = "the metric's label or text"
		for _, m := range def.Metrics {
			text := m.Label.Value
			if !m.Label.Given() {
				text = m.Expression.Value
			}
			v.longest = max(v.longest, utf8.RuneCountInString(text))
		}
	case after == 3:
		v.what, v.longest = "the alert's state", len("resolved")
	case after == 4:
		v.what = "the time when the alert began"
	case after == 5:
		v.what, v.nullable = "the evidence", true
	case from < len(produced)-len(def.Carry):
		v.what = "whether the alert is a backlog's"
	default:
		v.what, v.nullable, v.measured = fmt.Sprintf("the carried column %q", produced[from].Name), true, true
	}
	return v
}

func (v outputValue) fits(t column.Type) bool {
	isNumber := func(k column.Kind) bool { return k >= column.Int2 && k <= column.Numeric }
	const fullPrecision = 6
	switch {
	case v.Stored() == t, v.measured && isNumber(v.Kind) && isNumber(t.Kind):
		return true
	case v.Kind.IsInteger():
		return t.Kind.IsInteger() && t.Kind >= v.Kind
	case v.Kind == column.Float4:
		return t.Kind == column.Float8
	case v.Kind == column.JSONB:
		return t.Kind == column.JSON || t.Kind == column.Text
	case v.Kind.IsText():
		longest := max(v.longest, v.Precision)
		return t.Kind.IsText() && (t.Precision == column.Unspecified || longest > 0 && t.Precision >= longest)
	case v.Kind.IsTimestamp(), v.Kind == column.Time:
		return t.Kind == v.Kind && (t.Precision == column.Unspecified || t.Precision == fullPrecision ||
			v.Precision != column.Unspecified && t.Precision >= v.Precision)
	}
	return false
}

func createStatement(name string, columns column.Schema) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = column.QuoteName(c.Name) + " " + c.Type.String()
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", column.QuoteName(name), strings.Join(parts, ", "))
}

// Convert returns the table's rows, which are valid until rows changes or the
// next call. A value that its column cannot hold is NULL, as any overflow is.
func (m *Mapping) Convert(rows *column.Batch, now time.Time) (*column.Batch, error) {
	n := rows.Len()
	m.own.Reset()
	m.shared.Columns = append(m.shared.Columns[:0], m.own.Columns...)
	for place, v := range m.own.Columns {
		switch from := m.from[place]; {
		case from == fromDefault:
			if err := v.AppendDefault(m.columns[place], n, now, time.UTC); err != nil {
				return nil, err
			}
		case from == fromName:
			for range n {
				v.AppendString(m.engine)
			}
		case rows.Columns[from].Type == v.Type:
			m.shared.Columns[place] = rows.Columns[from]
		case v.AppendCast(rows.Columns[from], 0, n, time.UTC) != nil:
			v.Reset()
			for i := range n {
				if v.AppendCast(rows.Columns[from], i, i+1, time.UTC) != nil {
					v.Truncate(i)
					v.AppendNull()
				}
			}
		}
	}
	return &m.shared, nil
}
