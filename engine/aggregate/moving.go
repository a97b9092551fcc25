package aggregate

import (
	"slices"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// moving is what row and time windows share: an aggregate in which every row
// is a pane, and a queue with a note about each of those rows.
type moving[T any] struct {
	panes Panes
	notes queues[T]
	// steps has one step for each row, and the row gives NULL unless it emits.
	steps   []Step
	emitted column.Vector
	// taken is the filter that leaves out the rows that seal no pane.
	taken column.Vector
	coder coder
}

func (m *moving[T]) run(in Input, results *column.Vector) {
	// A row has been kept out already, or has room.
	in.KeptOut = nil
	if !slices.ContainsFunc(m.steps, func(s Step) bool { return !s.Emit }) {
		m.panes.Run(in, m.steps, results)
		return
	}
	if slices.ContainsFunc(m.steps, func(s Step) bool { return !s.Seal }) {
		m.taken.Reset()
		for _, step := range m.steps {
			m.taken.AppendBool(step.Seal)
		}
		in.Filter = &m.taken
	}
	m.emitted.Type = results.Type
	m.emitted.Reset()
	m.panes.Run(in, m.steps, &m.emitted)
	next := 0
	for _, step := range m.steps {
		if step.Emit {
			results.AppendValue(&m.emitted, next)
			next++
		} else {
			results.AppendNull()
		}
	}
}

func (m *moving[T]) Grow(slots int) {
	m.panes.Grow(slots)
	m.notes.grow(slots)
}

func (m *moving[T]) Clear(slot int32) {
	m.panes.Clear(slot)
	m.notes.clear(slot)
}

func (m *moving[T]) Memory() int64 { return m.panes.Memory() + m.notes.memory() }

// rowWindow is an aggregate of a key's last width rows. It notes whether each
// row's arguments were all there.
type rowWindow struct {
	moving[bool]
	width int
	// minPeriods is the fewest complete rows that give a result, or fullWindow.
	minPeriods int
	complete   []int32
}

// fullWindow asks for width rows, complete or not.
const fullWindow = -1

func newRowWindow(k kernel, width, minPeriods int) Sequence {
	return &rowWindow{
		moving: moving[bool]{panes: k.newPanes(width), notes: newQueues[bool](width)},
		width:  width, minPeriods: minPeriods,
	}
}

func (w *rowWindow) Run(in Input, results *column.Vector) {
	w.steps = resized(w.steps, len(in.Slots))
	x, y := in.Args[0], in.Args[len(in.Args)-1]
	for i, slot := range in.Slots {
		step := Step{Before: int32(i + 1), Slot: slot, Seal: true}
		if n := w.notes.length(slot); n >= w.width {
			if *w.notes.at(slot, 0) {
				w.complete[slot]--
			}
			w.notes.drop(slot, 1)
			step.Drop = 1
		} else if in.KeptOut != nil && FillsBlock(n) {
			in.KeptOut[i], w.steps[i] = true, Step{Before: step.Before, Slot: slot}
			continue
		}
		complete := !x.IsNull(i) && !y.IsNull(i)
		w.notes.push(slot, complete)
		if complete {
			w.complete[slot]++
		}
		if w.minPeriods == fullWindow {
			step.Emit = w.notes.length(slot) >= w.width
		} else {
			step.Emit = int(w.complete[slot]) >= w.minPeriods
		}
		w.steps[i] = step
	}
	w.run(in, results)
}

func (w *rowWindow) Grow(slots int) {
	w.moving.Grow(slots)
	w.complete = extended(w.complete, slots)
}

func (w *rowWindow) Clear(slot int32) {
	w.moving.Clear(slot)
	w.complete[slot] = 0
}

func (w *rowWindow) code(c *coder, slot int32) { w.notes.code(c, slot, codeBool) }

func (w *rowWindow) Save(b []byte, slot int32) []byte {
	return w.coder.save(w, w.panes.Save(b, slot), slot)
}

func (w *rowWindow) Load(r *pack.Reader, slot int32) {
	w.panes.Load(r, slot)
	w.coder.load(w, r, slot)
	for i := range w.notes.length(slot) {
		if *w.notes.at(slot, i) {
			w.complete[slot]++
		}
	}
}

func (w *rowWindow) Memory() int64 { return w.moving.Memory() + footprint(w.complete) }

// timeWindow is an aggregate of a key's rows that are less than span older than
// this one. It notes each row's time, which is its first argument.
//
// Times should be there and never go back. Here and in timeLag, a row with no
// time gives NULL and is left out; one that goes back by less than span counts
// as of the newest time; and one that goes back further starts afresh, so that
// a single time far in the future cannot hold every later row in the window.
type timeWindow struct {
	moving[int64]
	span int64
}

func newTimeWindow(k kernel, span int64) Sequence {
	return &timeWindow{span: span, moving: moving[int64]{panes: k.newPanes(unlimited), notes: newQueues[int64](unlimited)}}
}

// isOlder reports whether a <= b - span, without overflow.
func isOlder(a, b, span int64) bool { return a < b && uint64(b-a) >= uint64(span) }

func (w *timeWindow) Run(in Input, results *column.Vector) {
	w.steps = resized(w.steps, len(in.Slots))
	times := in.Args[0]
	for i, slot := range in.Slots {
		step := Step{Before: int32(i + 1), Slot: slot}
		switch {
		case times.IsNull(i):
		case in.KeptOut != nil && w.wouldGrow(slot, times.Ints[i]):
			in.KeptOut[i] = true
		default:
			step.Seal, step.Drop, step.Emit = true, int32(w.advance(slot, times.Ints[i])), true
		}
		w.steps[i] = step
	}
	w.run(Input{Slots: in.Slots, Args: in.Args[1:]}, results)
}

// wouldGrow reports whether a row finds its key's block full, and puts no other out of the window.
func (w *timeWindow) wouldGrow(slot int32, time int64) bool {
	n := w.notes.length(slot)
	return FillsBlock(n) && !isOlder(*w.notes.at(slot, 0), time, w.span) && !isOlder(time, *w.notes.at(slot, n-1), w.span)
}

// advance notes a row's time, and returns how many rows it puts out of the window.
func (w *timeWindow) advance(slot int32, time int64) int {
	n, expired := w.notes.length(slot), 0
	if n > 0 {
		if newest := *w.notes.at(slot, n-1); isOlder(time, newest, w.span) {
			expired = n
		} else {
			time = max(time, newest)
		}
	}
	for expired < n && isOlder(*w.notes.at(slot, expired), time, w.span) {
		expired++
	}
	w.notes.drop(slot, expired)
	w.notes.push(slot, time)
	return expired
}

func (w *timeWindow) code(c *coder, slot int32) { w.notes.code(c, slot, codeInt) }

func (w *timeWindow) Save(b []byte, slot int32) []byte {
	return w.coder.save(w, w.panes.Save(b, slot), slot)
}

func (w *timeWindow) Load(r *pack.Reader, slot int32) {
	w.panes.Load(r, slot)
	w.coder.load(w, r, slot)
}
