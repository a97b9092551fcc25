package model

import "slices"

// A State is that of an alert, or of a row that reports one.
type State string

// The states. An alert that is ok is Resolved.
const (
	Resolved State = "resolved"
	Pending  State = "pending"
	Firing   State = "firing"
)

// An alert is one metric on one key.
type alert struct {
	state State
	since int64
	wrote *int64 // the stamp of its last firing row
}

func (e *Engine) alert(k *key, metric int) *alert {
	name := e.def.MetricName(e.def.Metrics[metric])
	if k.alerts[name] == nil {
		k.alerts[name] = &alert{state: Resolved}
	}
	return k.alerts[name]
}

// Active returns the alerts that are pending or firing. They have no Time.
func (e *Engine) Active() []Output {
	var active []Output
	for _, k := range e.keys {
		for i := range e.def.Metrics {
			if a := e.alert(k, i); a.state != Resolved {
				active = append(active, e.report(k, i, a.state, 0, a.since, nil))
			}
		}
	}
	return active
}

func (e *Engine) report(k *key, metric int, state State, stamp, since int64, evidence map[string]Value) Output {
	name := e.def.MetricName(e.def.Metrics[metric])
	return Output{Time: stamp, Key: k.values, Type: metric, Metric: name, State: state, Since: since, Evidence: evidence}
}

func (s scope) evidence(e *Expr) map[string]Value {
	evidence := map[string]Value{}
	for _, read := range e.reads() {
		evidence[read.String()] = s.eval(read)
	}
	return evidence
}

// checkRow evaluates the row and mixed metrics on the key's newest row.
func (e *Engine) checkRow(k *key) {
	s := scope{Engine: e, rows: k.rows, at: len(k.rows) - 1}
	if e.def.Aggregates() {
		s.window = e.lastWindow(k)
	}
	for i, m := range e.def.Metrics {
		if m.kind() == rowMetric || m.kind() == mixedMetric && (s.window != nil || !e.def.DolphinDB) {
			e.evaluate(k, i, s, k.newest().time)
		}
	}
}

// checkMisfit evaluates, on a late or ahead row, the metrics that need no state.
func (e *Engine) checkMisfit(k *key, row entry) {
	if e.def.Kind != Anomaly || e.def.Changes {
		return
	}
	s := scope{Engine: e, rows: []entry{row}}
	for i, m := range e.def.Metrics {
		plain := m.kind() == rowMetric && len(m.Expr.Calls()) == 0 && m.For == 0 && m.Until == nil && m.Cooldown == 0
		if plain && s.eval(m.Expr) == true {
			e.Outputs = append(e.Outputs, e.report(k, i, Firing, row.time, row.time, s.evidence(m.Expr)))
		}
	}
}

// evaluate moves an alert by the table of states.
func (e *Engine) evaluate(k *key, metric int, s scope, stamp int64) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	switch holds := s.eval(m.Expr); {
	case holds == true:
		if a.state == Resolved {
			a.state, a.since = Pending, stamp
		}
		if a.state == Pending && stamp-a.since < m.For && m.For > 0 {
			return
		}
		cooling := m.Cooldown > 0 && a.wrote != nil && stamp-*a.wrote < m.Cooldown
		if e.def.Changes && (cooling || a.state == Firing) {
			return
		}
		if a.state = Firing; !cooling {
			a.wrote = &stamp
			e.Outputs = append(e.Outputs, e.report(k, metric, Firing, stamp, a.since, s.evidence(m.Expr)))
		}
	case a.state == Firing && m.Until != nil:
		if s.eval(m.Until) == true {
			e.resolve(k, metric, stamp, s.evidence(m.Until))
		}
	case holds == false:
		e.resolve(k, metric, stamp, s.evidence(m.Expr))
	}
}

func (e *Engine) resolve(k *key, metric int, stamp int64, evidence map[string]Value) {
	a := e.alert(k, metric)
	if a.state == Firing && e.def.Changes {
		e.Outputs = append(e.Outputs, e.report(k, metric, Resolved, stamp, a.since, evidence))
	}
	a.state = Resolved
}

func (e *Engine) resolveAll(k *key) {
	for i := range e.def.Metrics {
		e.resolve(k, i, e.newestOrNow(k), nil)
	}
}

func (e *Engine) newestOrNow(k *key) int64 {
	if len(k.rows) > 0 {
		return k.newest().time
	}
	if e.def.TimeType() == Zoned {
		return e.Wall
	}
	return floorTo(e.Wall, e.def.TimeType().Unit())
}

// reportSilence fires the silent metrics of a key that has been quiet for this long.
func (e *Engine) reportSilence(k *key, quiet int64) {
	for i := range e.def.Metrics {
		e.checkSilence(k, i, quiet)
	}
}

func (e *Engine) checkSilence(k *key, metric int, quiet int64) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	if m.Silent == 0 || quiet <= m.Silent || a.state == Firing || e.def.ExpectedKeys != "" && !e.listed[k.id] {
		return
	}
	if a.state, a.since = Firing, e.newestOrNow(k); len(k.rows) > 0 {
		a.since += m.Silent
	}
	e.Outputs = append(e.Outputs, e.report(k, metric, Firing, a.since, a.since, nil))
}

// endSilence ends the silences before a row, and reports those that only it reveals.
func (e *Engine) endSilence(k *key, row entry) {
	for i, m := range e.def.Metrics {
		if m.Silent == 0 {
			continue
		}
		if len(k.rows) > 0 {
			outage := max(0, row.arrived.Down-k.newest().arrived.Down)
			if !e.def.TimeType().Calendar() {
				outage = 0 // its unit is not known
			}
			e.checkSilence(k, i, row.time-k.newest().time-outage)
		}
		e.resolve(k, i, row.time, nil)
	}
}

// Expect lists a key in the table of expected keys, or takes it off.
func (e *Engine) Expect(values []Value, listed bool) {
	id := identify(values)
	if e.listed[id] == listed {
		return
	}
	e.listed[id] = listed
	k := e.key(slices.Clone(values))
	if listed && len(k.rows) == 0 {
		k.heard = e.Running
	}
	for i, m := range e.def.Metrics {
		if m.Silent > 0 {
			e.resolve(k, i, e.newestOrNow(k), nil)
		}
	}
}
