package anomaly

import (
	"slices"

	"tocsin/engine/clauses"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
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
	// aggregates lists those that either condition reads, and evidence has the items of both.
	aggregates []int
	evidence   []expr.Evidence
	// The durations of FOR, CLEAR AFTER, COOLDOWN and silent.
	wait, clear, cooldown, silence clauses.Duration
	// editable is set if an edit to a looked-up table may change its alerts.
	editable bool

	severity spec.Severity
	message  message
}

// condition is an expression with the shape of its evidence.
type condition struct {
	*expr.Expression
	evidence keystate.Object
}

func (m *metric) onRows() bool { return m.kind <= mixedKind }

// stateless is true of a metric whose alert needs nothing but the row.
func (m *metric) stateless() bool {
	return m.kind == rowKind && !m.holds.HasSequence && m.until == nil && !m.wait.Given() && !m.clear.Given() && !m.cooldown.Given()
}

// reads reports whether it depends on one of these looked-up columns, other than through a call.
func (m *metric) reads(numbers []int) bool {
	return m.holds.Reads(numbers) || m.until != nil && m.until.Reads(numbers) ||
		m.wait.Reads(numbers) || m.clear.Reads(numbers) || m.cooldown.Reads(numbers) || m.silence.Reads(numbers)
}

// builder compiles the parts of a definition.
type builder struct {
	*expr.Compiler
	options *clauses.Options
	carried []carried
}

func (b *builder) metrics(def *spec.Definition) ([]metric, error) {
	if len(def.Metrics) == 0 {
		return nil, spec.Refuse(def.Name, "an anomaly engine needs METRICS").WithHint("Add a clause such as METRICS (temperature > 40).")
	}
	metrics := make([]metric, len(def.Metrics))
	labels, alarms := map[string]bool{}, map[string]bool{}
	for i, written := range def.Metrics {
		m := &metrics[i]
		m.index = int16(i)
		if err := b.metric(m, written); err != nil {
			return nil, err
		}
		if label := written.Label; label.Given() {
			if labels[label.Value] {
				return nil, spec.Refuse(label, "label %q is used more than once", label.Value).
					WithHint("Give each metric a label of its own: a replacement knows it by that.")
			}
			m.name, labels[label.Value] = label.Value, true
		}
		if err := b.alarm(m, written); err != nil {
			return nil, err
		}
		if m.severity == spec.NoSeverity {
			continue
		}
		if alarms[m.name] {
			return nil, spec.Refuse(written.Expression, "two metrics with a severity are named %q", m.name).
				WithHint("Give each a label of its own: its alarms are known by that.")
		}
		alarms[m.name] = true
	}
	return metrics, nil
}

func (b *builder) metric(m *metric, written spec.Metric) (err error) {
	if m.holds, err = b.condition(written.Expression); err != nil {
		return err
	}
	m.name = m.holds.Text
	if m.holds.IsSilent() {
		for _, clause := range []spec.Text{written.For, written.Until, written.ClearAfter, written.Cooldown} {
			if clause.Given() {
				return spec.Refuse(clause, "silent takes no FOR, UNTIL, CLEAR AFTER or COOLDOWN").
					WithHint("One silence gives one alert, which the key's next row ends. Only SEVERITY, MESSAGE and AS may follow.")
			}
		}
		m.kind, m.editable = silentKind, m.holds.Silent.Column
		m.silence, err = b.options.KeyDuration("silent", m.holds.Silent, b.Compiler)
		return err
	}
	if err := b.durations(m, written); err != nil {
		return err
	}
	readsRow := m.holds.ReadsRow
	m.aggregates, m.evidence = m.holds.Aggregates, m.holds.Evidence
	if written.Until.Given() {
		if m.until, err = b.condition(written.Until); err != nil {
			return err
		}
		if m.until.IsSilent() {
			return spec.Refuse(written.Until, "silent cannot follow UNTIL").WithHint("Make it a metric of its own.")
		}
		readsRow = readsRow || m.until.ReadsRow
		m.aggregates, m.evidence = slices.Concat(m.aggregates, m.until.Aggregates), slices.Concat(m.evidence, m.until.Evidence)
	}
	m.editable = m.editable || slices.ContainsFunc(m.evidence, expr.Evidence.IsLookedUp)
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

func (b *builder) durations(m *metric, written spec.Metric) (err error) {
	for _, clause := range []struct {
		name string
		text spec.Text
		to   *clauses.Duration
	}{{"FOR", written.For, &m.wait}, {"CLEAR AFTER", written.ClearAfter, &m.clear}, {"COOLDOWN", written.Cooldown, &m.cooldown}} {
		if *clause.to, err = b.options.KeyDuration(clause.name, clause.text, b.Compiler); err != nil {
			return err
		}
		m.editable = m.editable || clause.text.Column
	}
	if written.Until.Given() && written.For.Position > written.Until.Position {
		b.options.Notices = append(b.options.Notices, sqlerr.Noticef("FOR delays the firing of %s, although it follows UNTIL", m.name).
			WithHint("To delay the end of an alert, write CLEAR AFTER."))
	}
	return nil
}

// alarm compiles SEVERITY and MESSAGE.
func (b *builder) alarm(m *metric, written spec.Metric) (err error) {
	m.severity = spec.SeverityNamed(written.Severity.Value)
	switch {
	case written.Severity.Given() && m.severity == spec.NoSeverity:
		return spec.Refuse(written.Severity, "there is no severity %q", written.Severity.Value).WithHint("Use 'info', 'minor', 'major' or 'critical'.")
	case written.Message.Given() && m.severity == spec.NoSeverity:
		b.options.Notices = append(b.options.Notices, sqlerr.Noticef("the MESSAGE of %s has no effect without a SEVERITY", m.name))
		_, err = b.message(m, written.Message)
	case written.Message.Given():
		m.message, err = b.message(m, written.Message)
	case m.severity != spec.NoSeverity:
		m.message, err = b.defaultMessage(m)
	}
	return err
}

func (b *builder) condition(text spec.Text) (*condition, error) {
	e, err := b.Add(text)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, item := range e.Evidence {
		names = append(names, item.Key)
	}
	return &condition{e, keystate.NewObject(names)}, e.CheckBoolean()
}
