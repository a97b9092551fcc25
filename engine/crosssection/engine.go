package crosssection

import (
	"tocsin/engine/aggregate"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/window"
	"tocsin/storage/column"
)

// engine implements spec.Engine and spec.Holder.
type engine struct {
	*plan
	keys        *keystate.Table
	checkpoints *keystate.Checkpoints
	// members and sequences are indexed by slot.
	members   []member
	sequences []aggregate.Sequence
	// order gives the slot at each place, or keystate.NoSlot where a key has gone.
	// Aggregates know a key by its place: first and last follow the order, and so
	// does the rounding of a sum, so unlike a slot a place survives a checkpoint.
	order []int32
	// holders counts the keys that have a row, and rowBytes the rows' memory.
	holders  int
	rowBytes int64
	// fresh is set when rows have come since the running time triggered.
	fresh     bool
	triggered int64
	stats     spec.Stats
	// offset is the next row's. births has those of the rows with which the keys
	// of a predecessor began, while stored rows fill its successor.
	offset int64
	births map[int64]bool

	// across has the program's aggregates, then the newest time. It follows from
	// the rows held, so it is never saved: it is nil until it is next needed.
	across []aggregate.Across
	expiry keystate.Timers

	// The rest is scratch. arriving evaluates new rows, and standing those held.
	arriving, standing   *expr.Frame
	slots, places, zeros []int32
	inputs               []aggregate.Input
	times                [1]*column.Vector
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
	e := &engine{plan: p, keys: keys, arriving: p.program.NewFrame(), standing: p.program.NewFrame(), held: &column.Batch{}}
	e.checkpoints = keystate.NewCheckpoints(keys, e)
	e.times[0] = column.NewVector(p.axis.Type)
	e.zeros = make([]int32, p.program.RunRows())
	for _, call := range p.program.Sequences {
		e.sequences = append(e.sequences, call.NewSequence())
		e.held.Columns = append(e.held.Columns, column.NewVector(call.Result))
	}
	e.heldInput = column.NewBatch(p.input)
	e.held.Columns = append(e.held.Columns, e.heldInput.Columns...)
	for _, call := range p.calls() {
		e.results = append(e.results, column.NewVector(call.Result))
		e.repeated = append(e.repeated, column.NewVector(call.Result))
	}
	return e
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

// At gives the _offset of the first row of the next Apply.
func (e *engine) At(offset int64) { e.offset = offset }

func (e *engine) Apply(rows *column.Batch, now spec.Clock, out *spec.Output) spec.Misfits {
	var misfits spec.Misfits
	e.restore()
	keys, times := e.keys.Pick(rows), rows.Columns[e.axis.Place]
	horizon := e.axis.Horizon(now, e.limits.MaxAhead)
	for from, step := 0, e.program.RunRows(); from < rows.Len(); from += step {
		to := min(from+step, rows.Len())
		e.slots = keystate.Extend(e.slots, to-from)
		slots := e.slots[:to-from]
		e.keys.FindAll(keys, from, slots)
		// The rows from run on have been accepted, but not yet taken in.
		run := from
		take := func(end, next int) {
			e.take(rows, run, end, slots[run-from:end-from], now, out)
			run = next
		}
		for i := from; i < to; i++ {
			slot := &slots[i-from]
			if !times.IsNull(i) && *slot == keystate.NoSlot {
				*slot = e.admit(keys, i, now)
			}
			if times.IsNull(i) || *slot == keystate.NoSlot {
				misfits.Skipped++
				take(i, i+1)
				continue
			}
			e.checkpoints.Touch(*slot)
			m, t := &e.members[*slot], times.Ints[i]
			if e.births != nil && e.births[e.offset+int64(i)] {
				take(i, i)
				e.restart(*slot, i)
			}
			switch {
			case t > horizon:
				m.ahead++
				misfits.Ahead++
				take(i, i+1)
				continue
			case m.accepted && t < m.newest || !e.axis.Finite(t):
				if m.lateSince = min(m.lateSince, now.Running); now.Running-m.lateSince < window.SetBackAfter || !e.axis.Finite(t) {
					m.late++
					misfits.Late++
					take(i, i+1)
					continue
				}
				take(i, i)
				e.restart(*slot, i)
			}
			m.accepted, m.newest, m.heard, m.lateSince = true, t, now.Running, keystate.Never
		}
		take(to, to)
	}
	e.keys.Release()
	e.arriving.Release()
	e.offset += int64(rows.Len())
	e.stats.RowsIn += int64(rows.Len())
	e.stats.Late += misfits.Late
	e.stats.Ahead += misfits.Ahead
	e.stats.Skipped += misfits.Skipped
	return misfits
}

// take makes accepted rows [from, to) the rows of their keys.
func (e *engine) take(rows *column.Batch, from, to int, slots []int32, now spec.Clock, out *spec.Output) {
	if from == to {
		return
	}
	e.arriving.StartRange(rows, from, to, slots, e.sequences)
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
	if e.everyRow {
		e.writeTotals(out)
		e.triggered = now.Running
	}
	e.fresh = !e.everyRow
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
	if e.interval == 0 {
		e.trigger(now.Running, out)
	}
}

func (e *engine) Tick(now spec.Clock, out *spec.Output) bool {
	changed := e.expire(now)
	if e.interval > 0 && e.fresh && now.Running-e.triggered >= e.interval {
		e.trigger(now.Running, out)
		return true
	}
	return changed
}

// Finish stands in for the tick that a backtest's last rows never get.
func (e *engine) Finish(out *spec.Output) { e.trigger(e.triggered, out) }

// Expect and Resolve are about alerts, of which there are none.

func (e *engine) Expect(*column.Batch, bool, spec.Clock, *spec.Output) {}

func (e *engine) Resolve(spec.Clock, *spec.Output) {}

func (e *engine) Stats() spec.Stats {
	const memberBytes = 80
	s := e.stats
	s.Keys = int64(e.keys.Len())
	s.Memory = e.keys.Memory() + e.expiry.Memory() + memberBytes*s.Keys + e.rowBytes
	for _, across := range e.across {
		s.Memory += across.Memory()
	}
	for _, sequence := range e.sequences {
		s.Memory += sequence.Memory()
	}
	return s
}

func (e *engine) Keys(from, limit int, now spec.Clock) (keys []spec.KeyStatus, next int) {
	for slot := int32(from); int(slot) < e.keys.Slots(); slot++ {
		if !e.keys.Live(slot) {
			continue
		}
		if len(keys) >= max(limit, 1) {
			return keys, int(slot)
		}
		m := &e.members[slot]
		keys = append(keys, spec.KeyStatus{
			Key: e.keys.JSON(slot), Newest: m.newest, Accepted: m.accepted, Idle: now.Running - m.heard, Late: m.late, Ahead: m.ahead,
		})
	}
	return keys, 0
}
