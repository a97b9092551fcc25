package model

import (
	"math"
	"slices"
	"sort"
)

// maxInGap is how many windows without rows one gap may have.
const maxInGap = 100_000

// windowAt returns the window with this end.
func (e *Engine) windowAt(k *key, end int64) window {
	start := e.shift(end, -e.def.panes())
	switch {
	case e.Fault == WindowBound:
		start += e.def.TimeType().Unit()
	case e.Fault == DroppedPane && e.def.panes() > 1:
		start = e.shift(start, 1)
	}
	before := func(bound int64) int {
		return sort.Search(len(k.rows), func(i int) bool {
			return k.rows[i].time > bound || k.rows[i].time == bound && !e.def.ClosedRight
		})
	}
	return window{span{before(start), before(end)}, start, end}
}

func (w window) hasRows() bool { return w.from < w.to }

// empty reports whether a window has neither a row nor a value that lasts.
func (e *Engine) empty(k *key, end int64) bool {
	w := e.windowAt(k, end)
	return !w.hasRows() && !scope{Engine: e, rows: k.rows, window: &w, inCall: true}.anyLasts()
}

// skipped reports whether partial_windows leaves out a window that has rows.
func (e *Engine) skipped(k *key, w window) bool {
	if !e.def.NoPartialWindows {
		return false
	}
	// Only the window's first row can follow an empty window and its start too.
	first := k.rows[w.from].time
	return w.start < first && (w.from == 0 || e.empty(k, e.shift(e.beyond(first), -1)))
}

// closeWindows closes the key's windows that end at or before limit. byRow says
// that a row follows them, rather than a timer running out.
func (e *Engine) closeWindows(k *key, limit int64, byRow bool) {
	if len(k.rows) == 0 {
		return
	}
	end, last := e.beyond(k.newest().time), e.lastEnd(k.newest().time)
	if k.closed != math.MinInt64 {
		end = max(end, e.shift(k.closed, 1))
	}
	for ; end <= limit; end = e.shift(end, 1) {
		switch w := e.windowAt(k, end); {
		case w.hasRows():
			if !e.skipped(k, w) {
				e.closeWindow(k, w)
			}
		case end <= last: // only under a Fault
		case e.shift(end, -maxInGap) > last:
			return
		case !e.empty(k, end):
			e.note(valueLasted)
			e.closeWindow(k, w)
		case e.def.Fill != nil && byRow:
			e.fill(k, end, last)
		case e.def.FirstEmptyWindow && !e.empty(k, e.shift(end, -1)):
			e.closeWindow(k, w)
		default:
			return
		}
		k.closed = end
	}
}

func (e *Engine) closeWindow(k *key, w window) {
	e.noteIf(e.def.Months, monthWindow)
	e.noteIf(e.def.Calendar && !e.def.Months && w.end-w.start != e.def.Window, unevenWindow)
	s := scope{Engine: e, rows: k.rows, window: &w}
	if k.judged = &w.end; e.def.Kind == TimeSeries {
		e.writeWindow(k, w.end, s.values())
		return
	}
	for i, m := range e.def.Metrics {
		if e.kind(m) == windowMetric {
			e.judge(k, i, s, w.end, false)
		}
	}
}

// lastWindow returns the window that a mixed metric's aggregates see, if any.
func (e *Engine) lastWindow(k *key) *window {
	closed := e.shift(e.beyond(k.newest().time), -1)
	for _, row := range slices.Backward(k.rows) {
		if row.time >= closed {
			continue
		}
		for end := min(e.lastEnd(row.time), closed); end > row.time; end = e.shift(end, -1) {
			if w := e.windowAt(k, end); w.hasRows() && !e.skipped(k, w) {
				return &w
			}
		}
	}
	return nil
}
