package payload

import (
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/expr"
	"tocsin/storage/column"
)

// filter is a source's WHERE.
type filter struct {
	condition *expr.Expression
	frame     *expr.Frame
	// reads has the places of its columns. topicOnly is set if the topic fills them all.
	reads     []int
	topicOnly bool
}

// newFilter returns nil for a mapping that has no WHERE.
func newFilter(m *Mapping, t *catalog.Table) (*filter, error) {
	if !m.Where.Given() {
		return nil, nil
	}
	compiler := expr.NewCompiler(t.Columns, expr.Options{Source: t.Name, Zone: m.Zone})
	condition, err := compiler.AddPlain(m.Where, "WHERE")
	if err != nil {
		return nil, err
	}
	program := compiler.Program()
	f := &filter{condition: condition, frame: program.NewFrame(nil), reads: program.Columns}
	f.topicOnly = !slices.ContainsFunc(f.reads, func(place int) bool { return !slices.Contains(m.FromTopic, place) })
	return f, condition.CheckCondition("WHERE")
}

// holds has 1 for each row from one on of which the condition is true, and 0 for the others.
// It is valid until the batch changes.
func (f *filter) holds(rows *column.Batch, from int) []int64 {
	f.frame.StartRange(rows, from, rows.Len(), nil, nil)
	return f.frame.Value(f.condition).Ints[:rows.Len()-from]
}
