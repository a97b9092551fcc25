package anomaly

import "tocsin/engine/spec"

// raise notes what an alert with a severity has fired with, and reports it.
func (e *engine) raise(kind spec.ChangeKind, a *alertState, m *metric, o *occasion) {
	if m.severity == spec.NoSeverity {
		return
	}
	e.noteAlarm(a, m, o)
	if e.out.Alarms {
		e.appendChange(e.raised(kind, a, m, o))
	}
}

func (e *engine) noteAlarm(a *alertState, m *metric, o *occasion) {
	alarm := account{evidence: o.appendEvidence(nil, m.holds)}
	if o.held != nil {
		alarm.message = append(alarm.message, o.held.message...)
	} else {
		alarm.message = e.appendMessage(nil, m, o)
	}
	a.noted().raised, a.note.alarm = true, alarm
}

// report tells of the end of an alert that has a severity.
func (e *engine) report(a *alertState, m *metric, cause spec.Cause, o *occasion) {
	if m.severity == spec.NoSeverity || !e.out.Alarms {
		return
	}
	c := e.change(spec.Resolved, a, m, o)
	if cause != "" {
		c.Kind, c.Cause = spec.Unwatched, cause
	}
	e.appendChange(c)
}

func (e *engine) appendChange(c spec.Change) {
	e.out.Changes = append(e.out.Changes, c)
	e.full = e.out.Full()
}

func (e *engine) change(kind spec.ChangeKind, a *alertState, m *metric, o *occasion) spec.Change {
	return spec.Change{
		Kind: kind, Metric: m.name, Severity: m.severity, Key: e.Table.JSON(o.slot), Backlog: e.Table.IsSecond(o.slot),
		Time: o.stamp, Since: a.since, TimeType: e.Axis.Type,
	}
}

// raised describes a firing alert in full.
func (e *engine) raised(kind spec.ChangeKind, a *alertState, m *metric, o *occasion) spec.Change {
	c := e.change(kind, a, m, o)
	c.Message, c.Evidence = string(a.note.alarm.message), string(a.note.alarm.evidence)
	c.Fields, c.Values = e.fields, append([]byte(nil), e.Table.Values(o.slot)...)
	if len(e.carried) > 0 {
		frame, at := e.rowOf(o)
		for _, carried := range e.carried {
			c.Values = frame.Value(carried.Expression).Pack(c.Values, at)
		}
	}
	return c
}

// Firing implements spec.Alerter. The carried values are those of each key's newest row.
func (e *engine) Firing(from, limit int) (alerts []spec.Change, next int) {
	next = e.Table.Page(from, limit, func(slot int32) {
		for _, stored := range e.alerts[slot] {
			if a := e.withNote(slot, stored); a.note != nil && a.note.raised {
				m := &e.metrics[a.metric]
				alerts = append(alerts, e.raised(spec.Fired, &a, m, &occasion{slot: slot, stamp: a.endsAt(m, a.since)}))
			}
		}
	})
	return alerts, next
}
