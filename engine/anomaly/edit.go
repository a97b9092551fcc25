package anomaly

import "tocsin/engine/spec"

// verdict is the results of a metric and its UNTIL.
type verdict struct{ holds, until truth }

func (o *occasion) verdict(m *metric) verdict {
	v := verdict{holds: o.result(m.holds)}
	if m.until != nil {
		v.until = o.result(m.until)
	}
	return v
}

// lastRead returns the occasion to judge a metric again on what it last read for a key, if it has read anything.
func (e *engine) lastRead(slot int32, m *metric) (o occasion, found bool) {
	o = occasion{slot: slot, edited: true, onRow: m.onRows()}
	if !o.onRow {
		o.frame, o.stamp, found = e.RecallWindow(slot)
		return o, found
	}
	o.frame = e.RecallRow(slot)
	o.stamp, found = e.Newest(slot)
	return o, found && (m.kind != mixedKind || !e.waits || e.Ready(slot))
}

// BeforeEdit notes the results of the alerts that are not ok, to tell which the edit turns to NULL.
func (s *states) BeforeEdit(slot int32) {
	e := (*engine)(s)
	clear(e.before)
	for _, a := range e.alerts[slot] {
		if m := &e.metrics[a.metric]; a.state != ok && m.editable && m.kind != silentKind {
			o, _ := e.lastRead(slot, m)
			e.before[a.metric] = o.verdict(m)
		}
	}
}

func (s *states) AfterEdit(slot int32, changed []int, idle int64, out *spec.Output) int64 {
	e := (*engine)(s)
	e.start(out)
	for i := range e.metrics {
		switch m := &e.metrics[i]; {
		case !m.editable || !m.reads(changed):
		case m.kind == silentKind:
			e.judgeSilence(slot, m, idle)
		default:
			e.judgeAgain(slot, m, changed)
		}
	}
	return e.finish()
}

func (e *engine) judgeAgain(slot int32, m *metric, changed []int) {
	o, found := e.lastRead(slot, m)
	before, active := e.before[m.index]
	after := o.verdict(m)
	// A result that was NULL for the row's sake is lost as well if the limit is now missing.
	lost := func(c *condition, was, is truth) bool {
		return is == isNull && (was != isNull || c.Reads(e.NullAmong(slot, changed)))
	}
	voided := active && lost(m.holds, before.holds, after.holds)
	switch {
	case voided || active && m.until != nil && lost(m.until, before.until, after.until):
		a, read := e.get(slot, m), m.holds
		if !voided {
			read = m.until
		}
		if !found {
			o.stamp, read = a.since, nil
		}
		if a.state == firing {
			e.end(&a, m, read, spec.LookupMissing, o)
		}
		a.state = ok
		e.put(slot, a)
	case found:
		e.evaluate(m, o)
	}
}

// judgeSilence ends a silence that is too short for its new duration. The pipeline reports one that is now long enough.
func (e *engine) judgeSilence(slot int32, m *metric, idle int64) {
	a, span := e.get(slot, m), e.Span(m.silence, slot)
	if a.state != firing || span > 0 && idle > span {
		return
	}
	var cause spec.Cause
	if span == 0 {
		cause = spec.LookupMissing
	}
	e.end(&a, m, nil, cause, occasion{slot: slot, stamp: a.since})
	e.put(slot, a)
}
