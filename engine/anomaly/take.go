package anomaly

import (
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/engine/window"
)

// take evaluates a chunk column by column, then walks its rows and events in
// order, stopping only where a metric is true or an alert is not ok.
func (e *engine) take(c *window.Chunk, out *spec.Output) int64 {
	e.out, e.written, e.full = out, 0, out.Full()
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
		case window.Stray:
			for m := range e.onStrays.drain(at) {
				e.write(event.Slot, m, "firing", event.Time, event.Time, m.holds, c.Strays, at)
			}
		default:
			e.takeSilence(event)
		}
	}
	e.takeRows(c, len(c.Slots))
	e.out, e.unfinished = nil, e.full
	return e.written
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
	for _, a := range e.alerts[slot] {
		if m := &e.metrics[a.metric]; a.state != ok && m.onRows() {
			e.onRows.mark(row, m.place)
		}
	}
	for m := range e.onRows.drain(row) {
		if m.kind != mixedKind || !e.waits || c.Ready[row] {
			e.evaluate(slot, m, c.Times[row], c.Rows, row)
		}
	}
}

func (e *engine) takeWindow(frame *expr.Frame, at int, event *window.Event) {
	for _, a := range e.alerts[event.Slot] {
		if m := &e.metrics[a.metric]; a.state != ok && m.kind == windowKind {
			e.onWindows.mark(at, m.place)
		}
	}
	for m := range e.onWindows.drain(at) {
		e.evaluate(event.Slot, m, event.Time, frame, at)
	}
}

// takeSilence starts and ends a key's silences. Span is 0 where none is to start.
func (e *engine) takeSilence(event *window.Event) {
	for _, m := range e.silences {
		a := e.get(event.Slot, m)
		if a.state != firing && event.Span > m.silence {
			a.state, a.since = firing, e.silentSince(event, m)
			e.write(event.Slot, m, "firing", a.since, a.since, nil, nil, 0)
		}
		if a.state == firing && (event.Kind == window.Woke || event.Kind == window.Retired) {
			a.state = ok
			e.writeResolved(event.Slot, m, event.Time, a.since, nil, nil, 0)
		}
		e.put(event.Slot, a)
	}
}

func (e *engine) silentSince(event *window.Event, m *metric) int64 {
	newest := event.Time
	switch event.Kind {
	case window.Absent:
		return event.Time
	case window.Woke:
		newest = event.Previous
	}
	return e.Axis.Round(e.Axis.Add(newest, m.silence))
}
