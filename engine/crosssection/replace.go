package crosssection

import (
	"math"
	"slices"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// sameRows reports whether a successor has the same WHERE and LOOKUP.
func (e *engine) sameRows(next *engine) bool {
	return where.Same(e.where, next.where) && e.tables.Same(next.tables)
}

// sequenceLike returns the place of a sequence call whose state a successor's call can keep, or -1.
func (e *engine) sequenceLike(next *engine, call *expr.Call) int {
	if !e.sameRows(next) {
		return -1
	}
	return slices.IndexFunc(e.program.Sequences, func(own *expr.Call) bool { return own.Identity == call.Identity })
}

// Succeed asks for stored rows only to fill new sequence calls: aggregates
// follow from the rows that old holds.
func (e *engine) Succeed(old spec.Engine) spec.History {
	needed := slices.ContainsFunc(e.program.Sequences, func(call *expr.Call) bool {
		return !call.Unbounded && old.(*engine).sequenceLike(e, call) < 0
	})
	if needed {
		// What a key sent before it was last reset or dropped must stay forgotten.
		e.births = map[int64]bool{}
		for _, m := range old.(*engine).members {
			e.births[m.born] = true
		}
	}
	return spec.History{Needed: needed, Since: math.MinInt64}
}

func (e *engine) Adopt(predecessor spec.Engine, _ bool, _ spec.Clock, _ *spec.Output) (resolved int) {
	old, filled := predecessor.(*engine), *e
	*e = *newEngine(e.plan, old.keys)
	// The copy's store still points at the engine that it was made from.
	e.newStore()
	e.stats, e.newRows, e.triggered, e.offset = old.stats, old.newRows, old.triggered, old.offset
	e.jumps = old.jumps
	e.growOrder(len(old.order))

	key := column.NewBatch(e.keys.Columns)
	for _, slot := range old.order {
		if slot == keystate.NoSlot {
			continue
		}
		m := old.members[slot]
		e.enter(slot, m)
		if !m.accepted {
			continue
		}
		e.adoptMet(old, slot)
		key.Reset()
		e.keys.Append(key.Columns, slot)
		refilled := filled.keys.Find(key, 0)
		columns := old.open(slot)
		if refilled != keystate.NoSlot {
			filled.open(refilled)
		}
		var row []byte
		for s, call := range e.program.Sequences {
			from, fromSlot, place := old, slot, old.sequenceLike(e, call)
			if place < 0 {
				from, fromSlot, place = &filled, refilled, s
			}
			if from != old && (call.Unbounded || refilled == keystate.NoSlot) {
				row = null(row, call.Result)
				continue
			}
			e.sequences[s].Load(pack.NewReader(from.sequences[place].Save(nil, fromSlot)), slot)
			row = from.held.Columns[place].Pack(row, 0)
		}
		e.hold(slot, append(row, columns...))
	}
	if !old.sameRows(e) {
		e.forgetExcluded(e.keys.Ordered())
	}
	return 0
}

// open unpacks a key's values of the sequence calls into held, and returns the
// rest of its row.
func (e *engine) open(slot int32) (columns []byte) {
	e.held.Reset()
	r := pack.NewReader(e.members[slot].row)
	for _, v := range e.held.Columns[:len(e.sequences)] {
		v.Unpack(r)
	}
	return r.Raw(r.Remaining())
}

// null appends a packed NULL.
func null(row []byte, t column.Type) []byte {
	v := column.Vector{Type: t}
	v.AppendNull()
	return v.Pack(row, 0)
}
