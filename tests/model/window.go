package model

import (
	"slices"
	"sort"
)

// alignments lists, for a unit of time, the alignments and those that round_time adds.
var alignments = map[int64][2][]int64{
	Second: {{2, 3, 5, 10, 15, 20, 30, 60}, {120, 180, 300, 600, 900, 1200, 1800, 3600}},
	Millisecond: {
		{2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 3000, 5000, 10000, 15000, 20000, 30000, 60000},
		{120000, 300000, 600000, 900000, 1200000, 1800000, 3600000},
	},
	Day: {{1}},
}

const maxFilled = 100_000

func (e *Engine) fixOrigin(first int64) {
	if e.origin != nil {
		return
	}
	e.origin = new(int64(0))
	unit := e.def.TimeType().Unit()
	choices := alignments[unit][0]
	if !e.def.NoRoundTime {
		choices = slices.Concat(choices, alignments[unit][1])
	}
	for _, alignment := range choices {
		if *e.origin = floorTo(first, alignment*unit); alignment*unit >= e.def.step() {
			break
		}
	}
}

// beyond returns the end of the first window that holds the time.
func (e *Engine) beyond(at int64) int64 {
	if e.def.ClosedRight {
		at--
	}
	return *e.origin + floorTo(at-*e.origin, e.def.step()) + e.def.step()
}

// rowsOf returns the rows of the window with this end.
func (e *Engine) rowsOf(k *key, end int64) span {
	start := end - e.def.Window
	switch {
	case e.Fault == WindowBound:
		start += e.def.TimeType().Unit()
	case e.Fault == DroppedPane && e.def.Window > e.def.step():
		start += e.def.step()
	}
	before := func(bound int64) int {
		return sort.Search(len(k.rows), func(i int) bool {
			return k.rows[i].time > bound || k.rows[i].time == bound && !e.def.ClosedRight
		})
	}
	return span{before(start), before(end)}
}

// lastEnd returns the end of the last window that holds the time.
func (e *Engine) lastEnd(at int64) int64 { return e.beyond(at) + e.def.Window - e.def.step() }

// skipped reports whether partial_windows leaves out a window that has rows.
func (e *Engine) skipped(k *key, end int64) bool {
	if !e.def.NoPartialWindows {
		return false
	}
	// Only the window's first row can follow an empty window and its start too.
	i := e.rowsOf(k, end).from
	afterEmpty := i == 0 || e.lastEnd(k.rows[i-1].time)+e.def.step() < e.beyond(k.rows[i].time)
	return afterEmpty && end-e.def.Window < k.rows[i].time
}

// closeWindows closes the key's windows that end at or before limit. byRow says
// that a row follows them, rather than a timer running out.
func (e *Engine) closeWindows(k *key, limit int64, byRow bool) {
	if len(k.rows) == 0 {
		return
	}
	step, last := e.def.step(), e.lastEnd(k.newest().time)
	for end := max(e.beyond(k.newest().time), k.closed+step); end <= limit; end += step {
		rows := e.rowsOf(k, end)
		switch empties := (end - last) / step; {
		case rows.from < rows.to:
			if !e.skipped(k, end) {
				e.closeWindow(k, end, rows)
			}
		case empties <= 0: // only under a Fault
		case e.def.Fill != nil && byRow && empties <= maxFilled:
			e.fill(k, end, last)
		case e.def.FirstEmptyWindow && empties == 1:
			e.closeWindow(k, end, rows)
		default:
			return
		}
		k.closed = end
	}
}

func (e *Engine) closeWindow(k *key, end int64, rows span) {
	s := scope{Engine: e, rows: k.rows, window: &rows}
	if e.def.Kind == TimeSeries {
		e.writeWindow(k, end, s.values())
		return
	}
	for i, m := range e.def.Metrics {
		if m.kind() == windowMetric {
			e.evaluate(k, i, s, end)
		}
	}
}

// lastWindow returns the rows that a mixed metric's aggregates see, if any.
func (e *Engine) lastWindow(k *key) *span {
	for _, row := range slices.Backward(k.rows) {
		for end := min(e.lastEnd(row.time), e.beyond(k.newest().time)-e.def.step()); end >= e.beyond(row.time); end -= e.def.step() {
			if rows := e.rowsOf(k, end); rows.from < rows.to && !e.skipped(k, end) {
				return &rows
			}
		}
	}
	return nil
}
