package overtime

import (
	"math"
	"unsafe"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Forever is the Hold of values that last until the next one.
const Forever = math.MaxInt64

// Grid cuts time into numbered panes. Window n ends where pane n starts. Numbers
// may wrap, so only their differences count.
type Grid interface {
	// Pane returns the pane that holds t, and Limit the last time that it holds.
	Pane(t int64) (pane, limit int64)
	// End returns the end of a window, and Ended the last window that ends at or before t.
	End(window int64) int64
	Ended(t int64) int64
}

// Timeline is how an engine measures time.
type Timeline struct {
	Grid
	// Panes is the number of panes in a window.
	Panes uint64
	// Scale is the duration from one time to the next, and Second that of a second.
	Scale  int64
	Second float64
	// Hold is the longest duration that a value lasts.
	Hold int64
}

// Window is a window of a key that closes before the row with index Before.
type Window struct {
	Before, Slot int32
	End          int64
}

// Run is a stretch of an engine's history.
type Run struct {
	aggregate.Input
	// Times has the rows' times, which never fall within a key.
	Times []int64
	// Windows are sorted by Before.
	Windows []Window
	// NoGrowth keeps a key from taking room for more panes. Its windows do without their oldest.
	NoGrowth bool
}

// Kernel is one call's state for every key, and implements aggregate.State. Its panes are
// its own, so what other calls an engine has, or once had, makes no difference to it.
type Kernel struct {
	call *Call
	keys []key
	sums aggregate.Panes

	// The rest serves one Run. terms and steps are what sums has yet to take.
	line     *Timeline
	noGrowth bool
	dropped  int64
	terms    aggregate.Input
	steps    []aggregate.Step
	totals   column.Vector
}

// key is a key's newest value, and its place on the grid. Without a value it has no place.
type key struct {
	value reading
	// since is the value's time, and counted the time up to which it has made terms.
	since, counted int64
	// open is the open pane, and limit the last time that it holds.
	open, limit int64
	// queued counts the sealed panes, which are those just before the open one.
	queued  uint32
	started bool
}

// mostPending bounds the terms and steps that wait to be added up.
const mostPending = 4096

// NewKernel returns a kernel with no keys, for windows of that many panes.
func (c *Call) NewKernel(panes int) *Kernel {
	k := &Kernel{call: c, sums: c.NewPanes(panes), totals: column.Vector{Type: c.total}}
	for _, t := range c.terms {
		k.terms.Args = append(k.terms.Args, column.NewVector(t))
	}
	return k
}

// Run takes the rows, and appends each window's value to results. It returns the
// number of panes that NoGrowth has cost.
func (k *Kernel) Run(line *Timeline, run Run, results *column.Vector) (dropped int64) {
	k.line, k.noGrowth, k.dropped = line, run.NoGrowth, 0
	k.totals.Reset()
	row := 0
	for _, w := range run.Windows {
		for ; row < int(w.Before); row++ {
			k.takeRow(&run, row)
		}
		if k.keys[w.Slot].started {
			k.advance(w.Slot, line.Ended(w.End))
		}
		k.step(aggregate.Step{Slot: w.Slot, Emit: true})
	}
	for ; row < len(run.Slots); row++ {
		k.takeRow(&run, row)
	}
	k.addUp()
	k.line = nil
	if k.call.formula != rate {
		results.AppendRange(&k.totals, 0, k.totals.Len())
		return k.dropped
	}
	for i, w := range run.Windows {
		length := float64(uint64(w.End-line.End(line.Ended(w.End)-int64(line.Panes)))) * float64(line.Scale)
		if k.totals.IsNull(i) || length == 0 {
			results.AppendNull()
		} else {
			results.AppendFloat(floatAt(&k.totals, i) / (length / line.Second))
		}
	}
	return k.dropped
}

func (k *Kernel) takeRow(run *Run, row int) {
	if run.Args[0].IsNull(row) || run.Filter != nil && run.Filter.Ints[row] != 1 {
		return
	}
	slot, t := run.Slots[row], run.Times[row]
	s, value := &k.keys[slot], k.call.read(run.Args, row)
	switch {
	case !s.started:
		s.open, s.limit = k.line.Pane(t)
	case t > s.limit:
		pane, _ := k.line.Pane(t)
		k.advance(slot, pane)
	}
	switch {
	case !s.started:
	case k.call.Lasts():
		k.countUpTo(slot, t)
	default:
		k.countStep(slot, s.value, value)
	}
	s.value, s.since, s.counted, s.started = value, t, t, true
}

// advance seals a key's panes before that one, in time proportional to those that a window can hold.
func (k *Kernel) advance(slot int32, pane int64) {
	s, line := &k.keys[slot], k.line
	if pane == s.open {
		return
	}
	if uint64(pane-s.open) > line.Panes {
		k.step(aggregate.Step{Slot: slot, Seal: true, Drop: int32(s.queued) + 1})
		s.open, s.queued = pane-int64(line.Panes), 0
		s.counted = line.End(s.open)
	}
	for s.open != pane {
		s.open++
		if k.call.Lasts() {
			k.countUpTo(slot, line.End(s.open))
		}
		step := aggregate.Step{Slot: slot, Seal: true}
		switch {
		case uint64(s.queued) == line.Panes:
			step.Drop = 1
		case k.noGrowth && aggregate.FillsBlock(int(s.queued)):
			step.Drop = 1
			k.dropped++
		default:
			s.queued++
		}
		k.step(step)
	}
	s.limit = k.limitOf(pane)
}

// limitOf returns the last time that a pane holds. Its start belongs to it or to the one before.
func (k *Kernel) limitOf(pane int64) int64 {
	holder, limit := k.line.Pane(k.line.End(pane))
	if holder != pane && limit < math.MaxInt64 {
		_, limit = k.line.Pane(limit + 1)
	}
	return limit
}

func (k *Kernel) step(s aggregate.Step) {
	s.Before = int32(len(k.terms.Slots))
	k.steps = append(k.steps, s)
	if len(k.steps) >= mostPending {
		k.addUp()
	}
}

func (k *Kernel) addUp() {
	k.sums.Run(k.terms, k.steps, &k.totals)
	k.terms.Slots, k.steps = k.terms.Slots[:0], k.steps[:0]
	for _, v := range k.terms.Args {
		v.Reset()
	}
}

// LastsUntil returns the time at which a key's newest value stops, unless another comes first.
func (k *Kernel) LastsUntil(line *Timeline, slot int32) (t int64, hasValue bool) {
	s := &k.keys[slot]
	t = s.since + (line.Hold-1)/line.Scale + 1
	if line.Hold == Forever || t < s.since {
		t = math.MaxInt64
	}
	return t, s.started && k.call.Lasts()
}

// Grow implements aggregate.State.
func (k *Kernel) Grow(slots int) {
	k.keys = append(k.keys, make([]key, max(slots-len(k.keys), 0))...)
	k.sums.Grow(slots)
}

// Clear implements aggregate.State.
func (k *Kernel) Clear(slot int32) {
	k.keys[slot] = key{}
	k.sums.Clear(slot)
}

// Save implements aggregate.State.
func (k *Kernel) Save(b []byte, slot int32) []byte {
	s := &k.keys[slot]
	if b = pack.Bool(b, s.started); !s.started {
		return b
	}
	b = pack.Float(pack.Int(b, s.value.bits), s.value.residual)
	for _, n := range [...]int64{s.since, s.counted - s.since, s.limit - s.since, s.open, int64(s.queued)} {
		b = pack.Int(b, n)
	}
	return k.sums.Save(b, slot)
}

// Load implements aggregate.State.
func (k *Kernel) Load(r *pack.Reader, slot int32) {
	if !r.Bool() {
		return
	}
	s := &k.keys[slot]
	s.started, s.value, s.since = true, reading{r.Int(), r.Float()}, r.Int()
	s.counted, s.limit, s.open, s.queued = s.since+r.Int(), s.since+r.Int(), r.Int(), uint32(r.Int())
	k.sums.Load(r, slot)
}

// Memory implements aggregate.State.
func (k *Kernel) Memory() int64 {
	return k.sums.Memory() + int64(len(k.keys))*int64(unsafe.Sizeof(key{}))
}
