package anomaly

import (
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/engine/window"
)

// adoption is the state of a replacement while Adopt lasts.
type adoption struct {
	old *engine
	// successors has, for each old metric, the new one that keeps its alerts, or nil.
	successors []*metric
	// moved is set if the output is another table.
	moved    bool
	resolved int
}

func (e *engine) Succeed(previous spec.Engine) spec.History {
	old := previous.(*engine)
	// What an alarm or a held result says must be found anew if the old engine did not note it.
	var rows, windows []expr.Evidence
	for i, m := range successors(old.metrics, e.metrics) {
		if m == nil || old.stored == 0 || !old.metrics[i].regraded(m) && (old.hold > 0 || e.hold == 0 || !m.onRows()) {
			continue
		}
		rows = append(rows, m.message.reads()...)
		if m.kind == windowKind {
			windows = append(windows, m.evidence...)
		} else {
			rows = append(rows, m.evidence...)
		}
	}
	return e.Pipeline.Succeed(old.Pipeline, rows, windows)
}

// regraded reports whether a metric's successor has a severity that it did not.
func (m *metric) regraded(next *metric) bool {
	return next.severity != spec.NoSeverity && next.severity != m.severity
}

func (e *engine) Adopt(previous spec.Engine, whole bool, now spec.Clock, out *spec.Output) (resolved int) {
	old := previous.(*engine)
	if e.adoption == nil {
		e.adoption = &adoption{old: old, successors: successors(old.metrics, e.metrics), moved: old.withdrawn}
	}
	e.adoption.resolved = 0
	e.Pipeline.Adopt(old.Pipeline, whole, now, out)
	resolved = e.adoption.resolved
	if !out.Full() {
		e.adoption = nil
	}
	return resolved
}

// Withdraw implements spec.Alerter.
func (e *engine) Withdraw(now spec.Clock, out *spec.Output) {
	e.withdrawn = true
	e.WriteEach(now, out, func(slot int32) int64 {
		e.start(out)
		for a, m := range e.each(slot) {
			if a.state == firing && e.changes {
				e.write(m, "resolved", a.since, nil, &occasion{slot: slot, stamp: a.endsAt(m, e.Stamp(slot, now))})
			}
		}
		return e.finish()
	})
}

// adopt moves a key's alerts from the old engine, and ends those that have no place.
func (e *engine) adopt(event *window.Event) {
	from := e.adoption
	for a, was := range from.old.each(event.Slot) {
		m, o := from.successors[a.metric], occasion{slot: event.Slot, stamp: event.Time}
		if a.state == firing {
			o.stamp = a.endsAt(was, o.stamp)
		}
		switch {
		case m != nil && event.Kind == window.Adopted:
			e.inherit(a, was, m, o)
		case a.state == firing:
			from.resolved++
			if from.old.changes && !from.moved {
				e.write(was, "resolved", a.since, nil, &o)
			}
			cause := spec.KeyExcluded
			if m == nil {
				cause = spec.MetricRemoved
			} else if e.Table.IsSecond(event.Slot) && !e.backlog {
				cause = spec.BacklogRemoved
			}
			e.report(&a, was, cause, &o)
		}
	}
}

// inherit makes an alert of the old metric one of the new.
func (e *engine) inherit(a alertState, was, m *metric, o occasion) {
	a.metric, a.hasNote = m.index, false
	if a.state == ok {
		e.put(o.slot, a)
		return
	}
	n := a.noted()
	n.counted, n.clearing = 0, n.clearing && m.clear.Given()
	n.unwritten = n.unwritten && !e.changes && e.hold > 0
	n.inForce = n.inForce && e.hold > 0 && m.onRows() && a.waits()
	recalled := o
	if m.kind != silentKind {
		recalled, _ = e.lastRead(o.slot, m)
	}
	if read := m.holds; !n.inForce && e.adoption.old.hold == 0 {
		if n.clearing && m.until != nil {
			read = m.until
		}
		e.keepInForce(&a, m, read, recalled.stamp, &recalled)
	}
	recalled.stamp = o.stamp
	if a.state == firing {
		if e.adoption.moved && e.changes {
			a.wrote, a.lastWrote = true, o.stamp
			e.write(m, "firing", a.since, nil, &o)
		}
		e.regrade(&a, was, m, &recalled)
	}
	e.put(o.slot, a)
	e.Wake(o.slot)
}

// regrade reports what a replacement does to the severity of a firing alert.
func (e *engine) regrade(a *alertState, was, m *metric, o *occasion) {
	switch {
	case m.severity == spec.NoSeverity:
		e.report(a, was, spec.SeverityRemoved, o)
		a.note.raised, a.note.alarm = false, account{}
	case was.severity == spec.NoSeverity:
		e.raise(spec.Fired, a, m, o)
	case was.regraded(m):
		e.raise(spec.Regraded, a, m, o)
	}
}

// successors returns, for each old metric, the new one of the same name, or nil.
// Metrics that share a text pair off in order. A silence cannot take over from
// an expression, whose alerts its timers know nothing of.
func successors(olds, news []metric) []*metric {
	named := map[string][]*metric{}
	for i := range news {
		named[news[i].name] = append(named[news[i].name], &news[i])
	}
	successors := make([]*metric, len(olds))
	for i := range olds {
		old := &olds[i]
		if same := named[old.name]; len(same) > 0 && (same[0].kind != silentKind || old.kind == silentKind) {
			successors[i], named[old.name] = same[0], same[1:]
		}
	}
	return successors
}
