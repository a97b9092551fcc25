package anomaly

import "tocsin/engine/keystate"

// With the option hold, an alert that waits for FOR, CLEAR AFTER or COOLDOWN keeps its last
// result in force. When its key's clock reaches the due time, that result is taken again.

// keepInForce follows a result of that time which was true, or would end the alert.
func (e *engine) keepInForce(a *alertState, m *metric, read *condition, at int64, o *occasion) {
	if e.hold == 0 || !m.onRows() {
		return
	}
	if !a.waits() {
		if a.note != nil {
			a.note.inForce = false
		}
		return
	}
	n := a.noted()
	n.inForce, n.resultAt = true, at
	n.result = account{o.appendEvidence(n.result.evidence[:0], read), e.appendMessage(n.result.message[:0], m, o)}
}

// waits reports whether the alert would change if its last result came again later.
func (a *alertState) waits() bool {
	return a.state == pending || a.state == firing && a.note != nil && (a.note.clearing || a.note.unwritten)
}

// due returns the time at which an alert with a result in force changes, and whether
// that is because hold runs out first.
func (e *engine) due(slot int32, a *alertState, m *metric) (at int64, lapses bool) {
	n := a.note
	cooled := e.Axis.After(a.lastWrote, e.Span(m.cooldown, slot))
	switch {
	case n.clearing:
		at = e.Axis.After(n.clearSince, e.Span(m.clear, slot))
	case a.state == firing:
		at = cooled
	default:
		at = e.Axis.After(a.since, e.Span(m.wait, slot))
		if e.changes && a.wrote {
			at = max(at, cooled)
		}
	}
	if last := e.Axis.Add(n.resultAt, e.hold); e.hold != keystate.Never && last < at {
		return e.Axis.After(last, 1), true
	}
	return at, false
}

// nextDue returns the alert of a key that is due first, and when. at is Never if there is none.
func (e *engine) nextDue(slot int32) (first alertState, at int64, lapses bool) {
	at = keystate.Never
	for _, stored := range e.alerts[slot] {
		if a := e.withNote(slot, stored); a.note != nil && a.note.inForce {
			if due, late := e.due(slot, &a, &e.metrics[a.metric]); due < at {
				first, at, lapses = a, due, late
			}
		}
	}
	return first, at, lapses
}

func (s *states) Due(slot int32) int64 {
	if int(slot) >= len(s.active) || s.active[slot].rows == 0 {
		return keystate.Never
	}
	_, at, _ := (*engine)(s).nextDue(slot)
	return at
}

// reach makes the changes that are due when a key's clock comes to t, from the earliest on.
func (e *engine) reach(slot int32, t int64) {
	for e.active[slot].rows != 0 {
		a, at, lapses := e.nextDue(slot)
		if at > t || at == keystate.Never {
			return
		}
		m, n := &e.metrics[a.metric], a.note
		o := occasion{slot: slot, stamp: max(at, a.lastOutput()), held: &n.result}
		result := isTrue
		switch {
		case lapses:
			o.held, result, n.clearing = nil, isNull, false
			if a.state == pending {
				a.state = ok
			}
		case n.clearing:
			result = isFalse
			e.end(&a, m, nil, "", o)
		default:
			e.rise(&a, m, &o)
		}
		n.inForce = !lapses && a.waits()
		e.put(slot, a)
		e.trace(m, result, a.state, nil, &o)
	}
}
