package anomaly

import (
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/engine/window"
)

// take evaluates a chunk column by column, then walks its rows and events in
// order, stopping only where a metric is true or an alert is not ok.
func (e *engine) take(c *window.Chunk, out *spec.Output) int64 {
	e.start(out)
	if !c.Resumed {
		e.onRows.find(c.Rows, e.unfinished)
		e.onWindows.find(c.Windows, e.unfinished)
		e.onStrays.find(c.Strays, e.unfinished)
	}
	for ; c.NextEvent < len(c.Events); c.NextEvent++ {
		event := &c.Events[c.NextEvent]
		if before := int(event.Before); before > c.NextRow {
			e.takeRows(c, before)
		}
		if e.full {
			break
		}
		switch at := int(event.Index); event.Kind {
		case window.Closed, window.Empty, window.Lasted:
			if e.onWindows.any[at] || e.active[event.Slot].windows != 0 {
				e.takeWindow(c.Windows, at, event)
			}
		case window.Late, window.Ahead, window.Skipped:
			e.takeStray(c.Strays, at, event)
		case window.Reached:
			e.reach(event.Slot, event.Time)
			e.Wake(event.Slot)
		case window.Rewound:
			e.rewind(event.Slot, event.Time)
		case window.Adopted, window.Dismissed:
			e.adopt(event)
		default:
			e.takeSilence(event)
		}
	}
	e.takeRows(c, len(c.Slots))
	e.unfinished = e.full
	return e.finish()
}

// takeRows takes the chunk's next rows up to that one, or until the output is full.
func (e *engine) takeRows(c *window.Chunk, to int) {
	from := c.NextRow
	if e.full {
		return
	}
	c.NextRow = to
	if len(e.onRows.metrics) == 0 {
		return
	}
	slots, marked, active := c.Slots[from:to], e.onRows.any[from:to], e.active
	for i, slot := range slots {
		if marked[i] || active[slot].rows != 0 {
			e.takeRow(c, from+i)
			if e.full {
				c.NextRow = from + i + 1
				return
			}
		}
	}
}

func (e *engine) takeRow(c *window.Chunk, row int) {
	slot := c.Slots[row]
	if e.hold > 0 {
		// What is due comes before the row, and carries the values of the one before.
		to := c.NextRow
		c.NextRow = row
		e.reach(slot, c.Times[row])
		c.NextRow = to
	}
	for _, a := range e.alerts[slot] {
		if m := &e.metrics[a.metric]; a.state != ok && m.onRows() {
			e.onRows.mark(row, m.place)
		}
	}
	for m := range e.onRows.drain(row) {
		if m.kind != mixedKind || !e.waits || c.Ready[row] {
			e.evaluate(m, occasion{slot: slot, stamp: c.Times[row], frame: c.Rows, at: row, onRow: true})
		}
	}
	if e.hold > 0 {
		e.Wake(slot)
	}
}

// takeStray checks a row out of place by the plain limits.
func (e *engine) takeStray(frame *expr.Frame, at int, event *window.Event) {
	if e.tracing != nil {
		e.traceStray(event)
		return
	}
	for m := range e.onStrays.drain(at) {
		e.write(m, "firing", event.Time, m.holds, &occasion{slot: event.Slot, stamp: event.Time, frame: frame, at: at, onRow: true})
	}
}

func (e *engine) takeWindow(frame *expr.Frame, at int, event *window.Event) {
	for _, a := range e.alerts[event.Slot] {
		if m := &e.metrics[a.metric]; a.state != ok && m.kind == windowKind {
			e.onWindows.mark(at, m.place)
		}
	}
	for m := range e.onWindows.drain(at) {
		e.evaluate(m, occasion{slot: event.Slot, stamp: event.Time, frame: frame, at: at})
	}
}

// takeSilence starts and ends a key's silences. Span is 0 where none is to start.
func (e *engine) takeSilence(event *window.Event) {
	for _, m := range e.silences {
		a, span := e.get(event.Slot, m), e.Span(m.silence, event.Slot)
		if a.state != firing && span > 0 && event.Span > span {
			a.state, a.since = firing, e.silentSince(event, span)
			o := occasion{slot: event.Slot, stamp: a.since}
			e.write(m, "firing", a.since, nil, &o)
			e.raise(spec.Fired, &a, m, &o)
			e.trace(m, isTrue, firing, nil, &o)
		}
		if o := (occasion{slot: event.Slot, stamp: event.Time}); a.state == firing && (event.Kind == window.Woke || event.Kind == window.Retired) {
			var cause spec.Cause
			if event.Kind == window.Retired {
				cause = spec.KeyRetired
			}
			e.end(&a, m, nil, cause, o)
			e.trace(m, isFalse, ok, nil, &o)
		}
		e.put(event.Slot, a)
	}
}

func (e *engine) silentSince(event *window.Event, span int64) int64 {
	newest := event.Time
	switch event.Kind {
	case window.Absent:
		return event.Time
	case window.Woke:
		newest = event.Previous
	}
	return e.Axis.Round(e.Axis.Add(newest, span))
}
