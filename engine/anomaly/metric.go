package anomaly

import (
	"slices"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/window"
)

type kind uint8

const (
	rowKind kind = iota
	mixedKind
	windowKind
	silentKind
)

// metric is one entry of METRICS, compiled.
type metric struct {
	index int16
	// name is the label, or else the text.
	name string
	kind kind
	// place is its index among the metrics that are evaluated with it.
	place int
	// until is nil without UNTIL.
	holds, until *condition
	// aggregates lists those that either condition reads.
	aggregates []int
	// The durations of FOR, COOLDOWN and silent, or 0.
	wait, cooldown, silence int64
}

// condition is an expression with the shape of its evidence.
type condition struct {
	*expr.Expression
	evidence keystate.Object
}

func (m *metric) onRows() bool { return m.kind <= mixedKind }

// stateless is true of a metric whose alert needs nothing but the row.
func (m *metric) stateless() bool {
	return m.kind == rowKind && !m.holds.HasSequence && m.until == nil && m.wait == 0 && m.cooldown == 0
}

func compile(def *spec.Definition, compiler *expr.Compiler, options *window.Options) ([]metric, error) {
	if len(def.Metrics) == 0 {
		return nil, spec.Refuse(def.Name, "an anomaly engine needs METRICS").WithHint("Add a clause such as METRICS (temperature > 40).")
	}
	metrics := make([]metric, len(def.Metrics))
	labels := map[string]bool{}
	for i, written := range def.Metrics {
		m := &metrics[i]
		m.index = int16(i)
		if err := m.compile(written, compiler, options); err != nil {
			return nil, err
		}
		if label := written.Label; label.Given() {
			if labels[label.Value] {
				return nil, spec.Refuse(label, "label %q is used more than once", label.Value).
					WithHint("Give each metric a label of its own: a replacement knows it by that.")
			}
			m.name, labels[label.Value] = label.Value, true
		}
	}
	return metrics, nil
}

func (m *metric) compile(written spec.Metric, compiler *expr.Compiler, options *window.Options) (err error) {
	if m.holds, err = newCondition(written.Expression, compiler); err != nil {
		return err
	}
	m.name = m.holds.Text
	if m.holds.IsSilent() {
		for _, clause := range []spec.Text{written.For, written.Until, written.Cooldown} {
			if clause.Given() {
				return spec.Refuse(clause, "silent takes no FOR, UNTIL or COOLDOWN").
					WithHint("One silence gives one alert, which the key's next row ends. Only AS may follow.")
			}
		}
		m.kind, m.silence = silentKind, options.Duration("silent", m.holds.Silent)
		return nil
	}
	m.wait, m.cooldown = options.Duration("FOR", written.For), options.Duration("COOLDOWN", written.Cooldown)
	readsRow := m.holds.ReadsRow
	m.aggregates = m.holds.Aggregates
	if written.Until.Given() {
		if m.until, err = newCondition(written.Until, compiler); err != nil {
			return err
		}
		if m.until.IsSilent() {
			return spec.Refuse(written.Until, "silent cannot follow UNTIL").WithHint("Make it a metric of its own.")
		}
		readsRow = readsRow || m.until.ReadsRow
		m.aggregates = slices.Concat(m.aggregates, m.until.Aggregates)
	}
	switch {
	case len(m.aggregates) == 0:
		m.kind = rowKind
	case readsRow:
		m.kind = mixedKind
	default:
		m.kind = windowKind
	}
	return nil
}

func newCondition(text spec.Text, compiler *expr.Compiler) (*condition, error) {
	e, err := compiler.Add(text)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, item := range e.Evidence {
		names = append(names, item.Key)
	}
	return &condition{e, keystate.NewObject(names)}, e.CheckBoolean()
}
