package model

import (
	"cmp"
	"slices"
)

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
	state     State
	since     int64
	announced bool    // it has had a firing row since then
	wrote     *int64  // the stamp of its last firing row
	last      *int64  // the stamp of its last row
	clearing  *int64  // the start of a run of results that would end it
	held      *result // under hold, the result that it is waiting on
	unread    bool    // it has not been judged since a replacement changed it
}

// A result is one judgement of a metric.
type result struct {
	at       int64
	evidence map[string]Value
}

func (e *Engine) alert(k *key, metric int) *alert {
	name := e.def.MetricName(e.def.Metrics[metric])
	if k.alerts[name] == nil {
		k.alerts[name] = &alert{state: Resolved}
	}
	return k.alerts[name]
}

// Active returns the live alerts that are pending or firing. They have no Time, and carry nothing.
func (e *Engine) Active() []Output {
	var active []Output
	for _, k := range e.keys {
		for i, m := range e.def.Metrics {
			if a := e.alert(k, i); a.state != Resolved {
				active = append(active, Output{Key: k.values, Type: i, Metric: e.def.MetricName(m), State: a.state, Since: a.since})
			}
		}
	}
	return active
}

// report returns an alert's row, which carries the values of row.
func (e *Engine) report(k *key, metric int, state State, stamp, since int64, evidence map[string]Value, row entry) Output {
	name := e.def.MetricName(e.def.Metrics[metric])
	out := Output{Time: stamp, Key: k.values, Type: metric, Metric: name, State: state, Since: since, Evidence: evidence, Backlog: k.isBacklog}
	for _, carried := range e.def.Carry {
		v := scope{Engine: e, rows: []entry{row}}.eval(carried)
		e.noteIf(v != nil, carriedValue)
		out.Values = append(out.Values, v)
	}
	return out
}

func (s scope) evidence(e *Expr) map[string]Value {
	evidence := map[string]Value{}
	for _, read := range e.reads() {
		evidence[read.String()] = s.eval(read)
	}
	return evidence
}

// duration returns a literal duration, or that which the key has in a looked-up column.
func (e *Engine) duration(k *key, literal int64, column string) int64 {
	if column == "" {
		return literal
	}
	d, _ := e.look(e.latest(k).values)[bare(column)].(int64)
	return max(d, 0)
}

// rowScope returns what row and mixed metrics read.
func (e *Engine) rowScope(k *key) scope {
	s := scope{Engine: e, rows: k.rows, at: len(k.rows) - 1}
	if e.def.Aggregates() {
		s.window = e.lastWindow(k)
	}
	return s
}

// takes reports whether the metric is judged on the scope of a row.
func (s scope) takes(m Metric) bool {
	kind := s.kind(m)
	return kind == rowMetric || kind == mixedMetric && (s.window != nil || !s.def.DolphinDB)
}

// checkRow evaluates the row and mixed metrics on the key's newest row.
func (e *Engine) checkRow(k *key) {
	s := e.rowScope(k)
	for i, m := range e.def.Metrics {
		if s.takes(m) {
			e.judge(k, i, s, k.newest().time, false)
		}
	}
}

// notBefore returns a stamp that is no earlier than another, if there is one.
func (e *Engine) notBefore(stamp int64, other *int64) int64 {
	if other == nil || *other <= stamp {
		return stamp
	}
	e.note(redated)
	return *other
}

// judge moves an alert by the table of states. again says that an edit is the cause.
func (e *Engine) judge(k *key, metric int, s scope, at int64, again bool) {
	m, a, stamp := e.def.Metrics[metric], e.alert(k, metric), at
	if again || e.kind(m) != windowMetric {
		stamp = e.notBefore(at, a.last)
	} else if e.def.Hold > 0 && a.last != nil && at < *a.last {
		e.doubt("under hold, a window ended before its metric's last row")
	}
	holds, read := s.eval(m.Expr), m.Expr
	ends := s.scalar("!", []Value{holds})
	if holds != true && a.state == Firing && m.Until != nil {
		ends, read = s.eval(m.Until), m.Until
	}
	evidence := func() map[string]Value { return s.evidence(read) }
	if e.holds(m) && ends != nil {
		a.held = &result{at, evidence()}
	}
	a.unread = false
	switch {
	case holds == true:
		if e.Fault != UnbrokenClear {
			e.breakRun(a)
		}
		if a.state == Resolved {
			a.state, a.since, a.announced = Pending, stamp, false
		}
		if !again || a.state == Pending {
			e.fire(k, metric, stamp, evidence)
		}
	case ends == true:
		e.clear(k, metric, stamp, evidence)
	case ends == false:
		e.breakRun(a)
		a.held = nil
	case holds == false && a.clearing == nil:
		a.held = nil
	}
	e.trace(k, metric, at, holds, func() map[string]Value { return s.evidence(m.Expr) })
}

func (e *Engine) breakRun(a *alert) {
	e.noteIf(a.clearing != nil, clearBroken)
	a.clearing = nil
}

// fire takes a true result of an alert that is pending or firing.
func (e *Engine) fire(k *key, metric int, stamp int64, evidence func() map[string]Value) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	if wait := e.duration(k, m.For, m.ForBy); a.state == Pending && wait > 0 && stamp-a.since < wait {
		e.noteIf(m.ForBy != "", lookedUpDelay)
		return
	}
	cooldown := e.duration(k, m.Cooldown, m.CooldownBy)
	cooling := cooldown > 0 && a.wrote != nil && stamp-*a.wrote < cooldown
	if e.def.Changes && (cooling || a.state == Firing) {
		return
	}
	if a.state = Firing; !cooling {
		e.announce(k, metric, stamp, evidence())
	}
}

func (e *Engine) announce(k *key, metric int, stamp int64, evidence map[string]Value) {
	a := e.alert(k, metric)
	a.wrote, a.last, a.announced = &stamp, &stamp, true
	e.write(e.report(k, metric, Firing, stamp, a.since, evidence, e.latest(k)))
}

// clear takes a result that ends an alert, unless CLEAR AFTER wants more of them.
func (e *Engine) clear(k *key, metric int, stamp int64, evidence func() map[string]Value) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	if wait := e.duration(k, m.ClearAfter, m.ClearAfterBy); a.state == Firing && wait > 0 {
		a.clearing = cmp.Or(a.clearing, &stamp)
		if stamp-*a.clearing < wait {
			e.note(clearWaited)
			return
		}
		e.note(clearEnded)
	}
	if a.state == Firing {
		e.resolve(k, metric, stamp, evidence())
	}
	a.state, a.held = Resolved, nil
}

func (e *Engine) resolve(k *key, metric int, stamp int64, evidence map[string]Value) {
	a := e.alert(k, metric)
	if a.state == Firing && e.def.Changes {
		// A firing row from before a clock was put right dates this row, and no later one.
		a.last = new(max(stamp, *cmp.Or(a.last, &stamp)))
		e.write(e.report(k, metric, Resolved, e.notBefore(stamp, a.wrote), a.since, evidence, e.latest(k)))
	}
	a.state, a.clearing, a.held = Resolved, nil, nil
}

// cutShort resolves an alert that no result has ended.
func (e *Engine) cutShort(k *key, metric int) {
	e.resolve(k, metric, e.newestOrNow(k), nil)
}

func (e *Engine) resolveAll(k *key) {
	for i := range e.def.Metrics {
		e.cutShort(k, i)
	}
}

func (e *Engine) newestOrNow(k *key) int64 {
	if len(k.rows) > 0 {
		return k.newest().time
	}
	return e.def.TimeType().floor(e.Wall)
}

// reportSilence fires the silent metrics of a key that has been quiet for this long.
func (e *Engine) reportSilence(k *key, quiet int64) {
	for i := range e.def.Metrics {
		e.checkSilence(k, i, quiet)
	}
}

func (e *Engine) checkSilence(k *key, metric int, quiet int64) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	limit := e.duration(k, m.Silent, m.SilentBy)
	if limit == 0 || quiet <= limit || a.state == Firing || e.def.ExpectedKeys != "" && !e.listed[k.id] {
		return
	}
	if a.state, a.since = Firing, e.newestOrNow(k); len(k.rows) > 0 {
		a.since += limit
	}
	e.noteIf(m.SilentBy != "", lookedUpSilence)
	e.announce(k, metric, a.since, nil)
	e.trace(k, metric, a.since, true, noEvidence)
}

func noEvidence() map[string]Value { return nil }

// endSilence ends the silences before a row, and reports those that only it reveals.
func (e *Engine) endSilence(k *key, row entry) {
	for i, m := range e.def.Metrics {
		if !m.IsSilent() || k.isBacklog {
			continue
		}
		if len(k.rows) > 0 {
			outage := max(0, row.arrived.Down-k.newest().arrived.Down)
			if !e.def.TimeType().Calendar() {
				outage = 0 // its unit is not known
			}
			gap, limit := row.time-k.newest().time-outage, e.duration(k, m.Silent, m.SilentBy)
			if gap > limit && (!e.def.TimeType().Calendar() || !e.jumped(k, row)) {
				e.checkSilence(k, i, gap)
			}
		}
		if e.alert(k, i).state == Firing {
			e.resolve(k, i, row.time, nil)
			e.trace(k, i, row.time, false, noEvidence)
		}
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
		if m.IsSilent() {
			e.cutShort(k, i)
		}
	}
}
