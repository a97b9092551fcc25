package window

import (
	"tocsin/engine/aggregate"
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Chunk is a stretch of an engine's history, small enough for the processor's
// cache: accepted rows, and the events between them. It is valid until it is taken.
type Chunk struct {
	// Slots and Times describe the accepted rows, and Rows evaluates them, with
	// the aggregates of each key's last closed window.
	Slots []int32
	Times []int64
	Rows  *expr.Frame
	// Ready says, if the Plan asks, whether each row's key had closed a window.
	Ready []bool
	// Events are in the order in which they happened.
	Events []Event
	// Windows evaluates the closed windows, and Strays the rows out of place.
	Windows, Strays *expr.Frame
	// NextRow and NextEvent are where Take has got to, and Resumed is set if it
	// has stopped there before.
	NextRow, NextEvent int
	Resumed            bool
}

// EventKind says what happened to a key.
type EventKind uint8

// The kinds of event. The first four are windows, which end at Time.
const (
	// Closed is a window with rows.
	Closed EventKind = iota
	// Empty is the first window without rows, for empty_windows = 'first'.
	Empty
	// Lasted is a window without rows, in which a value lasts.
	Lasted
	// Filled is a window without rows, for fill.
	Filled
	// Late and Ahead are a row out of place at Time. Skipped is one with no time, in a trace.
	Late
	Ahead
	Skipped
	// Quiet is a key whose newest row, at Time, came Span of running time ago.
	Quiet
	// Absent is Quiet for a key with no accepted row. Time is the server's.
	Absent
	// Woke comes before a row at Time that ends a silence, or reveals one of Span.
	Woke
	// Retired is a key that is no longer watched for silence. Time is its stamp.
	Retired
	// Reached is a key whose clock has come to Time, by a row that follows or by timer.
	Reached
	// Rewound is a key whose clock was wrong, and is put back to Time.
	Rewound
	// Adopted is a key that a replacement takes over, and Dismissed one that it is about
	// to forget. Time is its stamp.
	Adopted
	Dismissed
)

// IsWindow is true of the events that Chunk.Windows has a place for.
func (k EventKind) IsWindow() bool { return k <= Filled }

// IsStray is true of the events that Chunk.Strays has a place for.
func (k EventKind) IsStray() bool { return Late <= k && k <= Skipped }

// Event is something that happens to a key other than an accepted row.
type Event struct {
	Kind EventKind
	Slot int32
	// Before is the index of the accepted row that follows, or the number of rows.
	Before int32
	// Index is the place of a window in Chunk.Windows, or of a row in Chunk.Strays.
	Index int32
	Time  int64
	// Span is a duration, and Previous the time of the row before one that Woke.
	Span, Previous int64
}

// pending is the chunk being planned. Planning changes the keys' own state at
// once; kernels and alerts catch up at the next flush, which may come at any point.
type pending struct {
	Chunk
	steps   []aggregate.Step
	windows int32

	// input is the batch being applied. The accepted rows are its rows from first
	// on, or those in picks if there is a hole among them.
	input *column.Batch
	first int
	picks []int32
	// copied has the accepted rows if they have holes, or were held.
	copied   *column.Batch
	fromHold bool

	strayPicks []int32
	strays     *column.Batch

	// windowSlots and straySlots are set only if something reads them. noted counts the rows
	// that have been remembered.
	windowSlots, straySlots []int32
	noted                   int

	// muted is set if it writes nothing, whatever the output.
	muted bool
	// ending is what happens to a key once the rest has been taken.
	ending ending
}

// ending has a key's alerts resolved, and its kernels cleared.
type ending struct {
	due bool
	// removed is set if the key also leaves the table.
	removed bool
	// keepsAlerts is set if only its calls start afresh.
	keepsAlerts bool
	// cause is empty if the alerts count as resolved.
	cause spec.Cause
	slot  int32
	stamp int64
}

func (c *pending) empty() bool { return len(c.Slots)+len(c.Events)+len(c.steps) == 0 && !c.ending.due }

func (c *pending) reset() {
	c.Slots, c.Times, c.Events, c.steps = c.Slots[:0], nil, c.Events[:0], c.steps[:0]
	if len(c.picks) > 0 || c.fromHold {
		c.copied.Reset()
	}
	if len(c.strayPicks) > 0 {
		c.strays.Reset()
	}
	c.picks, c.strayPicks, c.windows, c.fromHold = c.picks[:0], c.strayPicks[:0], 0, false
	c.NextRow, c.NextEvent, c.Resumed, c.noted, c.ending = 0, 0, false, 0, ending{}
}

// successor returns an empty chunk with the same frames and input.
func (c *pending) successor() pending {
	return pending{
		Chunk: Chunk{Rows: c.Rows, Windows: c.Windows, Strays: c.Strays},
		input: c.input, copied: c.copied.Empty(), strays: c.strays.Empty(),
	}
}

// take appends consecutive rows of the input to the accepted ones.
func (c *pending) take(from int, slots []int32) {
	switch {
	case len(slots) == 0:
		return
	case len(c.Slots) == 0:
		c.first = from
	case len(c.picks) > 0 || c.first+len(c.Slots) != from:
		for i := len(c.picks); i < len(c.Slots); i++ {
			c.picks = append(c.picks, int32(c.first+i))
		}
		for i := range slots {
			c.picks = append(c.picks, int32(from+i))
		}
	}
	if len(slots) == 1 {
		c.Slots = append(c.Slots, slots[0])
	} else {
		c.Slots = append(c.Slots, slots...)
	}
}

// event appends an event, and returns it for the caller to complete.
func (p *Pipeline) event(kind EventKind, slot int32, t int64) *Event {
	c := &p.chunk
	if len(c.Events) >= p.chunkSize {
		p.flush()
	}
	c.Events = append(c.Events, Event{})
	e := &c.Events[len(c.Events)-1]
	e.Kind, e.Slot, e.Before, e.Time = kind, slot, int32(len(c.Slots)), t
	return e
}

// step tells the kernels to move a key's panes before the next row.
func (p *Pipeline) step(slot int32, seal bool, drop int32, emit bool) {
	c := &p.chunk
	if !emit && len(c.steps) >= 2*p.chunkSize {
		p.flush()
	}
	c.steps = append(c.steps, aggregate.Step{})
	s := &c.steps[len(c.steps)-1]
	s.Before, s.Slot, s.Seal, s.Drop, s.Emit = int32(len(c.Slots)), slot, seal, drop, emit
}

// window closes a window of a key.
func (p *Pipeline) window(kind EventKind, slot int32, end int64, seal bool, drop int32) {
	e := p.event(kind, slot, end)
	e.Index = p.chunk.windows
	p.chunk.windows++
	p.step(slot, seal, drop, true)
}

// flush hands the pending chunk to the engine. What the output has no room for
// waits for the repeated call.
func (p *Pipeline) flush() {
	c := &p.chunk
	c.muted = p.muting
	switch {
	case c.empty():
	case !p.behind() && p.run(c):
		c.reset()
	default:
		waiting := *c
		p.call.waiting, *c = append(p.call.waiting, &waiting), c.successor()
	}
}

// run has the engine take as much of a chunk as it can, and reports whether that was all.
func (p *Pipeline) run(c *pending) (done bool) {
	p.grow()
	if len(c.Slots)+len(c.Events)+len(c.steps) > 0 {
		if !c.Resumed {
			p.evaluate(c)
		}
		if p.refill == nil {
			out := p.out
			if c.muted {
				out = &spec.Output{}
			}
			p.taking = c
			p.stats.RowsOut += p.plan.Take(&c.Chunk, out)
			p.taking = nil
			if c.NextRow < len(c.Slots) || c.NextEvent < len(c.Events) {
				c.Resumed = true
				return false
			}
		}
		p.note(c)
	}
	if e := c.ending; e.due {
		if !e.keepsAlerts {
			p.resolve(e.slot, e.stamp, e.cause)
			p.clearAlerts(e.slot)
		}
		p.clearKernels(e.slot)
		if e.removed {
			p.lookups.Detach(e.slot)
			p.store.Remove(e.slot)
		}
	}
	return true
}

// evaluate runs the kernels over a chunk, and starts its frames.
func (p *Pipeline) evaluate(c *pending) {
	rows, from := c.copied, 0
	if len(c.picks) > 0 {
		p.gather(c.copied, c.input, c.picks)
	} else if len(c.Slots) > 0 && !c.fromHold {
		rows, from = c.input, c.first
	}
	to := from + len(c.Slots)
	c.Times = rows.Columns[p.Axis.Place].Ints[from:to]
	c.Rows.LimitGrowth(p.now.Limit, len(c.Slots))
	c.Rows.StartRange(rows, from, to, c.Slots, p.sequences)
	if p.lookups != nil || !p.recall.windows.Empty() {
		c.listEventSlots()
	}
	c.Windows.StartRange(nil, 0, int(c.windows), c.windowSlots, nil)
	for i, a := range p.aggregates {
		a.run(c, c.Rows.Input(i), p)
		a.remember(c, p.plan.Fill == FillPrevious)
		c.Windows.SetAggregate(i, &a.closed)
		if a.mixed {
			c.Rows.SetAggregate(i, &a.byRow)
		}
	}
	p.stats.KeepOut(c.Rows.KeptOut())
	p.noteReady(c)
	if len(c.strayPicks) > 0 {
		p.gather(c.strays, c.input, c.strayPicks)
	}
	c.Strays.StartRange(c.strays, 0, len(c.strayPicks), c.straySlots, nil)
}

func (c *pending) listEventSlots() {
	c.windowSlots, c.straySlots = c.windowSlots[:0], c.straySlots[:0]
	for i := range c.Events {
		if e := &c.Events[i]; e.Kind.IsWindow() {
			c.windowSlots = append(c.windowSlots, e.Slot)
		} else if e.Kind.IsStray() {
			c.straySlots = append(c.straySlots, e.Slot)
		}
	}
}

// gather copies rows of the input, in the columns that are read.
func (p *Pipeline) gather(to, input *column.Batch, rows []int32) {
	for _, place := range p.read {
		to.Columns[place].AppendRows(input.Columns[place], rows)
	}
}

// noteReady records which keys have closed a window.
func (p *Pipeline) noteReady(c *pending) {
	c.Ready = c.Ready[:0]
	upTo := func(row int) {
		for _, slot := range c.Slots[len(c.Ready):row] {
			c.Ready = append(c.Ready, p.ready[slot])
		}
	}
	for i := range c.Events {
		if e := &c.Events[i]; e.Kind == Closed && !p.ready[e.Slot] {
			if p.plan.Ready {
				upTo(int(e.Before))
			}
			p.ready[e.Slot] = true
		}
	}
	if p.plan.Ready {
		upTo(len(c.Slots))
	}
}
