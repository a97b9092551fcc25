package model

// holds reports whether the metric's results stay in force between rows.
func (e *Engine) holds(m Metric) bool {
	return e.def.Hold > 0 && (e.kind(m) == rowMetric || e.kind(m) == mixedMetric)
}

// runOn moves the key's clock on to a time. The results that it holds fall due in their order.
func (e *Engine) runOn(k *key, clock int64, cause Effect) {
	for e.def.Hold > 0 {
		next, first := -1, clock+1
		for i, m := range e.def.Metrics {
			if !e.holds(m) {
				continue
			}
			e.expire(k, i, clock)
			if due, waiting := e.due(k, i); waiting && due < first {
				next, first = i, due
			}
		}
		if next < 0 {
			return
		}
		e.note(cause)
		e.endWait(k, next, first)
	}
}

// due returns when the wait of an alert ends, if it has one.
func (e *Engine) due(k *key, metric int) (at int64, waiting bool) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	cooled := a.since
	if cooldown := e.duration(k, m.Cooldown, m.CooldownBy); cooldown > 0 && a.wrote != nil {
		cooled = max(cooled, *a.wrote+cooldown)
	}
	switch ripe := a.since + e.duration(k, m.For, m.ForBy); {
	case a.held == nil:
		return 0, false
	case a.clearing != nil:
		return *a.clearing + e.duration(k, m.ClearAfter, m.ClearAfterBy), true
	case a.state == Pending && e.def.Changes:
		return max(ripe, cooled), true
	case a.state == Pending:
		return ripe, true
	}
	return cooled, a.state == Firing && !a.announced
}

// expire ends a wait whose result has run out before both the clock and the due time.
func (e *Engine) expire(k *key, metric int, clock int64) {
	a := e.alert(k, metric)
	if due, waiting := e.due(k, metric); !waiting || a.held.at+e.def.Hold >= min(due, clock) || e.Fault == EndlessHold {
		return
	}
	e.note(holdRanOut)
	if a.state == Pending {
		a.state = Resolved
	}
	a.clearing, a.held = nil, nil
}

func (e *Engine) endWait(k *key, metric int, due int64) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	stamp, held := e.notBefore(due, a.last), a.held
	evidence := func() map[string]Value { return held.evidence }
	if a.clearing != nil {
		e.note(heldCleared)
		e.resolve(k, metric, stamp, held.evidence)
	} else {
		e.noteIf(due > a.since+e.duration(k, m.For, m.ForBy), heldCooled)
		e.fire(k, metric, stamp, evidence)
	}
	e.trace(k, metric, stamp, a.state != Resolved, evidence)
}
