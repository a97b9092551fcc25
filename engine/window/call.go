package window

import (
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/expr"
	"tocsin/engine/grid"
	"tocsin/engine/keystate"
	"tocsin/engine/overtime"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// call is one aggregate's state for every key: its panes, and its value in the
// last closed window that had rows.
type call struct {
	bound *aggregate.Call
	// state is kernel for an aggregate over time, and else panes.
	state  aggregate.State
	panes  aggregate.Panes
	kernel *overtime.Kernel
	// mixed is set if the value is read on rows.
	mixed bool

	// The last values, by slot, in the slice of the result's class.
	ints   []int64
	floats []float64
	texts  []string
	nulls  []bool
	// textBytes counts the bytes in texts.
	textBytes int64
	// lacks has the keys whose rows a replacement could not find. It is never ranged over.
	lacks map[int32]lack

	// closed has a chunk's value for each window, and byRow for each row.
	closed, byRow column.Vector
	steps         []aggregate.Step
	windows       []overtime.Window
	closedTexts   []string
}

// lack is what an aggregate has missed of a key's past.
type lack struct {
	// panes counts those at the front of the key's queue that the kernel does not have.
	panes int32
	// A window that starts before from is NULL.
	from int64
}

func newCall(c *expr.Call, g *grid.Grid) *call {
	a := &call{bound: c.Call, lacks: map[int32]lack{}}
	if c.OverTime != nil {
		a.kernel = c.OverTime.NewKernel(int(g.Panes))
		a.state = a.kernel
	} else {
		a.panes = c.NewPanes(int(g.Panes))
		a.state = a.panes
	}
	a.closed.Type, a.byRow.Type = c.Result, c.Result
	return a
}

func (a *call) class() column.Class { return a.closed.Type.Kind.Class() }

// Grow implements aggregate.State, as do the next four methods.
func (a *call) Grow(slots int) {
	a.state.Grow(slots)
	switch a.class() {
	case column.IntClass:
		a.ints = keystate.Extend(a.ints, slots)
	case column.FloatClass:
		a.floats = keystate.Extend(a.floats, slots)
	case column.BytesClass:
		a.texts = keystate.Extend(a.texts, slots)
	}
	for len(a.nulls) < slots {
		a.nulls = append(a.nulls, true)
	}
}

func (a *call) Clear(slot int32) {
	a.state.Clear(slot)
	a.clearLast(slot)
	delete(a.lacks, slot)
}

func (a *call) clearLast(slot int32) {
	a.nulls[slot] = true
	switch a.class() {
	case column.IntClass:
		a.ints[slot] = 0
	case column.FloatClass:
		a.floats[slot] = 0
	case column.BytesClass:
		a.textBytes -= int64(len(a.texts[slot]))
		a.texts[slot] = ""
	}
}

func (a *call) Save(b []byte, slot int32) []byte {
	l, lacking := a.lacks[slot]
	b = pack.Bool(a.state.Save(b, slot), lacking)
	if lacking {
		b = pack.Int(pack.Int(b, int64(l.panes)), l.from)
	}
	b = pack.Bool(b, a.nulls[slot])
	switch {
	case a.nulls[slot]:
		return b
	case a.class() == column.IntClass:
		return pack.Int(b, a.ints[slot])
	case a.class() == column.FloatClass:
		return pack.Float(b, a.floats[slot])
	}
	return pack.Bytes(b, a.texts[slot])
}

func (a *call) Load(r *pack.Reader, slot int32) { a.loadVersion(r, slot, a.bound.Version) }

func (a *call) loadVersion(r *pack.Reader, slot int32, version int) {
	a.bound.Load(a.state, r, slot, version)
	if r.Bool() {
		a.lacks[slot] = lack{panes: int32(r.Int()), from: r.Int()}
	}
	a.nulls[slot] = r.Bool()
	switch {
	case a.nulls[slot]:
	case a.class() == column.IntClass:
		a.ints[slot] = r.Int()
	case a.class() == column.FloatClass:
		a.floats[slot] = r.Float()
	default:
		a.texts[slot] = string(r.Bytes())
		a.textBytes += int64(len(a.texts[slot]))
	}
}

func (a *call) Memory() int64 {
	return a.state.Memory() + 9*int64(len(a.nulls)) + a.textBytes + 32*int64(len(a.lacks))
}

// run adds a chunk's rows, and leaves its windows' values in closed.
func (a *call) run(c *pending, in aggregate.Input, p *Pipeline) {
	a.closed.Reset()
	if len(a.lacks) == 0 {
		a.compute(c, in, c.steps, p, &a.closed)
		return
	}
	a.steps = append(a.steps[:0], c.steps...)
	for i := range a.steps {
		s := &a.steps[i]
		if l := a.lacks[s.Slot]; l.panes > 0 {
			absent := min(l.panes, s.Drop)
			s.Drop -= absent
			a.lacks[s.Slot] = lack{l.panes - absent, l.from}
		}
	}
	// byRow is free until remember fills it.
	computed := &a.byRow
	computed.Reset()
	a.compute(c, in, a.steps, p, computed)
	for _, e := range c.Events {
		if !e.Kind.IsWindow() {
			continue
		}
		l, lacking := a.lacks[e.Slot]
		if lacking && p.grid.Start(e.Time) < l.from {
			a.closed.AppendNull()
			continue
		}
		a.closed.AppendValue(computed, int(e.Index))
		if l.panes == 0 {
			delete(a.lacks, e.Slot)
		}
	}
}

// compute runs the kernel. One over time has panes of its own, so takes no steps.
func (a *call) compute(c *pending, in aggregate.Input, steps []aggregate.Step, p *Pipeline, results *column.Vector) {
	if a.kernel == nil {
		a.panes.Run(in, steps, results)
		return
	}
	a.windows = a.windows[:0]
	for i := range c.Events {
		if e := &c.Events[i]; e.Kind.IsWindow() {
			a.windows = append(a.windows, overtime.Window{Before: e.Before, Slot: e.Slot, End: e.Time})
		}
	}
	run := overtime.Run{Input: in, Times: c.Times, Windows: a.windows, NoGrowth: p.now.Limit == spec.NoGrowth}
	p.stats.KeepOut(a.kernel.Run(&p.timeline, run, results))
}

// remember keeps the values of the windows just closed and, for a mixed metric,
// leaves in byRow what each row sees. With repeat, Filled windows take the last values.
func (a *call) remember(c *pending, repeat bool) {
	var slots []int32
	if a.mixed {
		slots = c.Slots
	} else if c.windows == 0 {
		return
	}
	a.closed.Nulls = keystate.Extend(a.closed.Nulls, int(c.windows))
	a.byRow.Nulls = spread(a.byRow.Nulls, a.nulls, a.closed.Nulls, slots, c.Events, repeat)
	switch a.class() {
	case column.IntClass:
		a.byRow.Ints = spread(a.byRow.Ints, a.ints, a.closed.Ints, slots, c.Events, repeat)
	case column.FloatClass:
		a.byRow.Floats = spread(a.byRow.Floats, a.floats, a.closed.Floats, slots, c.Events, repeat)
	case column.BytesClass:
		a.rememberTexts(c, slots, repeat)
	}
	for _, v := range []*column.Vector{&a.closed, &a.byRow} {
		if !slices.Contains(v.Nulls, true) {
			v.Nulls = v.Nulls[:0]
		}
	}
}

func (a *call) rememberTexts(c *pending, slots []int32, repeat bool) {
	a.closedTexts = a.closedTexts[:0]
	for i := range int(c.windows) {
		a.closedTexts = append(a.closedTexts, string(a.closed.Bytes(i)))
	}
	a.byRow.Data, a.byRow.Ends = a.byRow.Data[:0], a.byRow.Ends[:0]
	// One event at a time, to count the bytes that each adds.
	row := 0
	for i, e := range c.Events {
		for ; row < min(int(e.Before), len(slots)); row++ {
			a.byRow.AppendString(a.texts[slots[row]])
		}
		before := len(a.texts[e.Slot])
		spread(nil, a.texts, a.closedTexts, nil, c.Events[i:i+1], repeat)
		a.textBytes += int64(len(a.texts[e.Slot]) - before)
	}
	for _, slot := range slots[row:] {
		a.byRow.AppendString(a.texts[slot])
	}
	a.closed.Data, a.closed.Ends = a.closed.Data[:0], a.closed.Ends[:0]
	for _, text := range a.closedTexts {
		a.closed.AppendString(text)
	}
}

// spread walks rows and events in order. It moves closed windows' values into
// last, and returns byRow filled with what last held for each row's key.
func spread[T any](byRow, last, closed []T, slots []int32, events []Event, repeat bool) []T {
	byRow = slices.Grow(byRow[:0], len(slots))[:len(slots)]
	row := 0
	for i := range events {
		e := &events[i]
		for before := min(int(e.Before), len(slots)); row < before; row++ {
			byRow[row] = last[slots[row]]
		}
		if e.Kind == Closed {
			last[e.Slot] = closed[e.Index]
		} else if e.Kind == Filled && repeat {
			closed[e.Index] = last[e.Slot]
		}
	}
	for ; row < len(slots); row++ {
		byRow[row] = last[slots[row]]
	}
	return byRow
}
