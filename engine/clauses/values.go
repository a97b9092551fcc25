package clauses

import (
	"strconv"

	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// ValueColumns compiles metrics that give values rather than alerts, and appends
// their columns, named by AS or else by number, to an output's first columns.
func ValueColumns(def *spec.Definition, compiler *expr.Compiler, first column.Schema) ([]*expr.Expression, column.Schema, error) {
	var values []*expr.Expression
	output := append(column.Schema(nil), first...)
	if len(def.Carry) > 0 {
		return nil, nil, spec.Refuse(def.Carry[0].Expression, "CARRY belongs to anomaly engines").
			WithHint("Make it a metric: a looked-up column as it is, or an input column as last(column).")
	}
	for i, m := range def.Metrics {
		for _, clause := range []spec.Text{m.For, m.Until, m.ClearAfter, m.Cooldown, m.Severity, m.Message} {
			if clause.Given() {
				return nil, nil, spec.Refuse(clause, "FOR, UNTIL, CLEAR AFTER, COOLDOWN, SEVERITY and MESSAGE belong to anomaly engines").
					WithHint("Put an anomaly engine on this engine's output.")
			}
		}
		e, err := compiler.Add(m.Expression)
		if err != nil {
			return nil, nil, err
		}
		if e.IsSilent() {
			return nil, nil, spec.Refuse(m.Expression, "silent belongs to anomaly engines").WithHint("Put an anomaly engine on the same stream.")
		}
		name, at := "metric_"+strconv.Itoa(i), m.Expression
		if m.Label.Given() {
			name, at = m.Label.Value, m.Label
		}
		if name == "" || name == column.OffsetName || output.Index(name) >= 0 {
			return nil, nil, spec.Refuse(at, "the output cannot have another column named %q", name).WithHint("Give the metric another name with AS.")
		}
		values, output = append(values, e), append(output, column.Column{Name: name, Type: e.Type})
	}
	return values, output, nil
}
