package crosssection

import (
	"tocsin/engine/aggregate"
	"tocsin/engine/axis"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// engine implements spec.Engine and spec.Holder.
type engine struct {
	*plan
	keys  *keystate.Table
	store *keystate.Store
	// members and sequences are indexed by slot.
	members   []member
	sequences []aggregate.Sequence
	// lookups and filter are nil without their clauses.
	lookups *lookup.Keys
	filter  *where.Filter
	// met has the looked-up values that calls read, as each key's row met them.
	met metValues
	// jumps has the last jump of the clocks of the few keys that have made one.
	jumps map[int32]*axis.Jump
	// order gives the slot at each place, or keystate.NoSlot where a key has gone.
	// Aggregates know a key by its place: first and last follow the order, and so
	// does the rounding of a sum, so unlike a slot a place survives a checkpoint.
	order []int32
	// holders counts the keys that have a row, and rowBytes the rows' memory.
	holders  int
	rowBytes int64
	// newRows is set when rows have come since the running time triggered.
	newRows   bool
	triggered int64
	stats     spec.Stats
	// offset is the next row's. births has those of the rows with which the keys
	// of a predecessor began, while stored rows fill its successor.
	offset int64
	births map[int64]bool

	// across has the program's aggregates, then the newest time. It follows from
	// the rows held, so it is never saved: it is nil until it is next needed.
	across []aggregate.Across
	// reloaded has the keys that a rollback has brought back, and across still lacks.
	reloaded []int32
	expiry   keystate.Timers
	// slotBytes is what the sequence calls count for a slot that has no key.
	slotBytes int64
	// writing is set while a trigger has still to write the keys from nextPlace on, and
	// ticking if the last Tick was cut short.
	writing, ticking bool
	nextPlace        int

	// The rest is scratch. arriving evaluates new rows, standing those held, and
	// recalled those held with the values that they met.
	arriving, standing, recalled *expr.Frame
	slots, places, zeros         []int32
	inputs                       []aggregate.Input
	times                        [1]*column.Vector
	// held has the values of the sequence calls, then the input's columns.
	held, heldInput   *column.Batch
	results, repeated []*column.Vector
}

// member is what is known of a key.
type member struct {
	// row is the columns of engine.held, packed. It is empty until a row is accepted.
	row    []byte
	newest int64
	// heard is the running time of the last row in place, or of the key's making.
	heard int64
	// lateSince is when an unbroken run of late rows began, or keystate.Never.
	lateSince   int64
	late, ahead int64
	// born is the offset of the row with which its sequence calls began.
	born     int64
	place    int32
	accepted bool
}

func newEngine(p *plan, keys *keystate.Table) *engine {
	e := &engine{plan: p, keys: keys, lookups: lookup.NewKeys(p.tables, keys), met: metValues{}, held: &column.Batch{}}
	e.arriving, e.standing, e.recalled = p.program.NewFrame(e.lookups), p.program.NewFrame(e.lookups), p.program.NewFrame(e.met)
	e.filter = where.NewFilter(p.where, p.program, e.lookups)
	e.times[0] = column.NewVector(p.axis.Type)
	e.zeros = make([]int32, p.program.RunRows())
	for _, call := range p.program.Sequences {
		e.slotBytes += aggregate.SlotMemory(call.NewSequence())
		e.held.Columns = append(e.held.Columns, column.NewVector(call.Result))
	}
	e.heldInput = column.NewBatch(p.input)
	e.held.Columns = append(e.held.Columns, e.heldInput.Columns...)
	for _, call := range p.calls() {
		e.results = append(e.results, column.NewVector(call.Result))
		e.repeated = append(e.repeated, column.NewVector(call.Result))
	}
	e.DropAll()
	e.newStore()
	return e
}

func (e *engine) newStore() {
	e.store = keystate.NewStore(e.keys, e)
	e.store.Include(e.tables.Stores()...)
}

// calls lists what engine.across computes.
func (p *plan) calls() []*aggregate.Call {
	if len(p.metrics) == 0 {
		return nil
	}
	var calls []*aggregate.Call
	for _, call := range p.program.Aggregates {
		calls = append(calls, call.Call)
	}
	return append(calls, p.newest)
}

func (e *engine) Output() column.Schema { return e.output }

func (e *engine) At(offset int64) { e.offset = offset }

func (e *engine) Apply(rows *column.Batch, from, to int, now spec.Clock, out *spec.Output) (next int) {
	e.restore()
	e.writeKeys(out)
	step := e.program.RunRows()
	if e.everyRow && e.perKey && out.Rows != nil {
		// One row may fill the output.
		step = 1
	}
	for from < to && !out.Full() {
		end := min(from+step, to)
		e.applyRun(rows, from, end, now, out)
		e.offset += int64(end - from)
		from = end
	}
	e.keys.Release()
	e.arriving.Release()
	return from
}

// applyRun takes rows [from, to), of which the first has the offset e.offset.
func (e *engine) applyRun(rows *column.Batch, from, to int, now spec.Clock, out *spec.Output) {
	keys, times := e.keys.Pick(rows), rows.Columns[e.axis.Place]
	inPlace := e.axis.Bounds(now, e.limits.MaxBehind, e.limits.MaxAhead)
	e.slots = keystate.Extend(e.slots, to-from)
	slots := e.slots[:to-from]
	e.keys.FindAll(keys, from, slots)
	e.filter.Exclude(rows, keys, from, slots)
	// The rows from run on have been accepted, but not yet taken in.
	run := from
	take := func(end, next int) {
		e.take(rows, run, end, slots[run-from:end-from], now, out)
		run = next
	}
	for i := from; i < to; i++ {
		slot, offset := &slots[i-from], e.offset+int64(i-from)
		if *slot == where.Excluded {
			take(i, i+1)
			continue
		}
		e.stats.RowsIn++
		if !times.IsNull(i) && *slot == keystate.NoSlot {
			*slot = e.admit(keys, i, offset, now)
		}
		if times.IsNull(i) || *slot == keystate.NoSlot {
			if times.IsNull(i) {
				e.stats.Skipped++
			} else {
				e.stats.KeepOut(1)
			}
			take(i, i+1)
			continue
		}
		e.store.Touch(*slot)
		if e.births != nil && e.births[offset] {
			take(i, i)
			e.restart(*slot, offset)
		}
		t := times.Ints[i]
		switch e.place(*slot, t, inPlace, now) {
		case outOfPlace:
			take(i, i+1)
			continue
		case afresh:
			take(i, i)
			e.restart(*slot, offset)
		}
		m := &e.members[*slot]
		m.accepted, m.newest, m.heard, m.lateSince = true, t, now.Running, keystate.Never
	}
	take(to, to)
}

// placing is what becomes of a row of a known key.
type placing uint8

const (
	inOrder placing = iota
	outOfPlace
	// afresh is a row that shows that its key's clock has been put back.
	afresh
)

// place decides on a row at t, and counts it if it is out of place.
func (e *engine) place(slot int32, t int64, inPlace axis.Bounds, now spec.Clock) placing {
	m, jump := &e.members[slot], e.jumps[slot]
	switch {
	case t > inPlace.Last:
		jump.Interrupt()
		m.ahead++
		e.stats.Ahead++
		return outOfPlace
	case t < inPlace.First:
		jump.Interrupt()
	case !m.accepted:
		return inOrder
	case t >= m.newest:
		jump = jump.Then(e.axis.JumpTo(t, m.newest, now.Running-m.heard, now))
		if jump != nil {
			e.jumps[slot] = jump
		}
		return inOrder
	default:
		m.lateSince = min(m.lateSince, now.Running)
		right := jump.PutsRight(t, m.newest, now)
		if right || now.Running-m.lateSince >= axis.SetBackAfter {
			return afresh
		}
	}
	m.late++
	e.stats.Late++
	return outOfPlace
}

// take makes accepted rows [from, to) the rows of their keys.
func (e *engine) take(rows *column.Batch, from, to int, slots []int32, now spec.Clock, out *spec.Output) {
	if from == to {
		return
	}
	e.arriving.LimitGrowth(now.Limit, len(slots))
	e.arriving.StartRange(rows, from, to, slots, e.sequences)
	e.stats.KeepOut(e.arriving.KeptOut())
	inputs := e.gather(e.arriving, slots, rows.Columns[e.axis.Place].Ints[from:to])
	for i, slot := range slots {
		row := e.members[slot].row[:0]
		for s := range e.sequences {
			row = e.arriving.Sequence(s).Pack(row, i)
		}
		for _, v := range rows.Columns[:len(e.input)] {
			row = v.Pack(row, from+i)
		}
		e.hold(slot, row)
		e.meet(slot)
		for a, across := range e.across {
			across.Set(inputs[a], i)
		}
		switch {
		case !e.everyRow:
		case e.perKey || out.Rows == nil:
			e.write(out)
		default:
			e.emit()
		}
	}
	if e.everyRow && !e.perKey {
		e.writeTotals(out)
	}
	if e.everyRow {
		e.triggered = now.Running
	}
	e.newRows = !e.everyRow
}

// gather returns what each of across takes from a frame's rows.
func (e *engine) gather(f *expr.Frame, slots []int32, times []int64) []aggregate.Input {
	e.places, e.inputs = e.places[:0], e.inputs[:0]
	for _, slot := range slots {
		e.places = append(e.places, e.members[slot].place)
	}
	for i := range e.program.Aggregates {
		in := f.Input(i)
		in.Slots = e.places
		e.inputs = append(e.inputs, in)
	}
	e.times[0].Ints = append(e.times[0].Ints[:0], times...)
	e.inputs = append(e.inputs, aggregate.Input{Slots: e.places, Args: e.times[:]})
	return e.inputs
}

func (e *engine) EndTransaction(now spec.Clock, out *spec.Output) {
	e.writeKeys(out)
	if e.interval == 0 {
		e.trigger(now.Running, out)
	}
}

func (e *engine) Tick(now spec.Clock, out *spec.Output) bool {
	changed := e.ticking || e.expire(now)
	e.writeKeys(out)
	if e.interval > 0 && e.newRows && now.Running-e.triggered >= e.interval {
		e.trigger(now.Running, out)
		changed = true
	}
	e.ticking = out.Full()
	return changed
}

// Finish stands in for the tick that a backtest's last rows never get.
func (e *engine) Finish(out *spec.Output) {
	e.writeKeys(out)
	e.trigger(e.triggered, out)
}

// Expect and Resolve are about alerts, of which there are none.

func (e *engine) Expect(*column.Batch, bool, spec.Clock, *spec.Output) {}

func (e *engine) Resolve(spec.Clock, *spec.Output) {}

func (e *engine) Stats() spec.Stats {
	s := e.stats
	s.Keys, s.Unmatched, s.Memory = int64(e.keys.Len()), e.lookups.Unmatched(), e.Memory()
	return s
}

func (e *engine) Keys(from, limit int, now spec.Clock) (keys []spec.KeyStatus, next int) {
	next = e.keys.Page(from, limit, func(slot int32) {
		m := &e.members[slot]
		keys = append(keys, spec.KeyStatus{
			Key: e.keys.JSON(slot), Newest: m.newest, Accepted: m.accepted, Idle: now.Running - m.heard, Late: m.late, Ahead: m.ahead,
			Lookups: e.lookups.JSON(slot),
		})
	})
	return keys, next
}
