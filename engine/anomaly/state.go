package anomaly

import (
	"math"

	"tocsin/engine/spec"
)

type state uint8

const (
	ok state = iota
	pending
	firing
)

func (s state) String() string { return [...]string{"ok", "pending", "firing"}[s] }

// truth is a condition's result.
type truth uint8

const (
	isFalse truth = iota
	isTrue
	isNull
)

func (o *occasion) result(c *condition) truth {
	values := o.frame.Value(c.Expression)
	if values.IsNull(o.at) {
		return isNull
	}
	return truth(values.Ints[o.at])
}

// evaluate moves an alert on by its metric's value. The occasion's stamp is that of the row or the window.
func (e *engine) evaluate(m *metric, o occasion) {
	a, at := e.get(o.slot, m), o.stamp
	if e.reorders || o.onRow {
		o.stamp = max(o.stamp, a.lastOutput())
	}
	result := o.result(m.holds)
	switch {
	case result == isTrue:
		e.rise(&a, m, &o)
		e.keepInForce(&a, m, m.holds, at, &o)
	case a.state == firing:
		end, read := isNull, m.holds
		if result == isFalse {
			end = isTrue
		}
		if m.until != nil {
			end, read = o.result(m.until), m.until
		}
		if end == isTrue {
			e.fall(&a, m, read, &o)
			e.keepInForce(&a, m, read, at, &o)
		} else if a.note != nil && (end == isFalse || result == isFalse && !a.note.clearing) {
			a.note.clearing, a.note.inForce = false, false
		}
	case result == isFalse:
		a.state = ok
	}
	e.put(o.slot, a)
	e.trace(m, result, a.state, m.holds, &o)
}

// lastOutput returns a time that is no earlier than the alert's last row, and no later than it need be.
func (a *alert) lastOutput() int64 {
	switch {
	case !a.wrote:
		return math.MinInt64
	case a.state == firing:
		return a.lastWrote
	}
	return max(a.since, a.lastWrote)
}

// rise takes a result that is true.
func (e *engine) rise(a *alertState, m *metric, o *occasion) {
	if a.note != nil {
		a.note.clearing = false
	}
	if a.state == ok {
		a.state, a.since = pending, o.stamp
	}
	was := a.state
	if wait := e.Span(m.wait, o.slot); was == pending && wait > 0 && e.Axis.Elapsed(a.since, o.stamp) < wait {
		return
	}
	cooldown := e.Span(m.cooldown, o.slot)
	cooling := cooldown > 0 && a.wrote && e.Axis.Elapsed(a.lastWrote, o.stamp) < cooldown
	if e.changes && cooling || was == firing && (e.changes || o.edited) {
		return
	}
	a.state = firing
	if !cooling {
		a.wrote, a.lastWrote = true, o.stamp
		e.write(m, "firing", a.since, m.holds, o)
	}
	if cooling && was != firing && e.hold > 0 {
		a.noted().unwritten = true
	} else if !cooling && a.note != nil {
		a.note.unwritten = false
	}
	if was != firing {
		e.raise(spec.Fired, a, m, o)
	}
}

// fall takes a result that ends a firing alert, at once or after CLEAR AFTER.
func (e *engine) fall(a *alertState, m *metric, read *condition, o *occasion) {
	if span := e.Span(m.clear, o.slot); span > 0 {
		n := a.noted()
		if !n.clearing {
			n.clearing, n.clearSince = true, o.stamp
		}
		if e.Axis.Elapsed(n.clearSince, o.stamp) < span {
			return
		}
	}
	e.end(a, m, read, "", *o)
}

// end makes a firing alert ok. cause is empty if its condition has ended.
func (e *engine) end(a *alertState, m *metric, read *condition, cause spec.Cause, o occasion) {
	o.stamp = a.endsAt(m, o.stamp)
	if e.changes {
		e.write(m, "resolved", a.since, read, &o)
	}
	e.report(a, m, cause, &o)
	if a.note != nil && a.note.rewound {
		// Its rows were dated by a wrong clock, and must hold up no later ones.
		a.wrote = false
	} else if e.changes {
		a.since = o.stamp
	}
	a.state = ok
}

// endsAt dates the end of a firing alert: never before its firing row.
func (a *alertState) endsAt(m *metric, stamp int64) int64 {
	if m.kind == silentKind || !a.wrote {
		stamp = max(stamp, a.since)
	}
	if a.note != nil && a.note.rewound {
		stamp = max(stamp, a.note.firedAt)
	}
	return max(stamp, a.lastOutput())
}

// rewind takes the times of a wrong clock out of a key's alerts, so that none waits for them.
func (e *engine) rewind(slot int32, to int64) {
	for a, m := range e.each(slot) {
		if a.state == firing && a.wrote && a.lastWrote > to {
			firedAt := a.endsAt(m, to)
			a.noted().rewound, a.note.firedAt = true, firedAt
		}
		if a.state != firing {
			a.since = min(a.since, to)
		}
		a.lastWrote = min(a.lastWrote, to)
		if n := a.note; n != nil {
			n.clearSince, n.resultAt = min(n.clearSince, to), min(n.resultAt, to)
		}
		e.put(slot, a)
	}
}
