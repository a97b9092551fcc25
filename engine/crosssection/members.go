package crosssection

import (
	"iter"
	"slices"
	"time"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// admit returns the slot of a row's key, which may be new, or keystate.NoSlot if
// there is no room for it.
func (e *engine) admit(keys *column.Batch, row int, offset int64, now spec.Clock) int32 {
	slot := e.keys.Find(keys, row)
	if slot == keystate.NoSlot && now.Limit == spec.Unlimited && int64(e.keys.Len()) < e.limits.MaxKeys {
		slot = e.store.Add(keys, row)
		e.enter(slot, member{place: int32(len(e.order)), heard: now.Running, lateSince: keystate.Never, born: offset})
	}
	return slot
}

// enter gives a new key its state.
func (e *engine) enter(slot int32, m member) {
	e.BeforeLoad(slot)
	e.growOrder(int(m.place) + 1)
	row := m.row
	m.row = nil
	e.members[slot], e.order[m.place] = m, slot
	e.lookups.Attach(slot)
	e.hold(slot, row)
	e.watch(slot)
}

func (e *engine) growOrder(places int) {
	for len(e.order) < places {
		e.order = append(e.order, keystate.NoSlot)
	}
}

// hold replaces a key's row. An empty one is none.
func (e *engine) hold(slot int32, row []byte) {
	m := &e.members[slot]
	e.holders += min(len(row), 1) - min(len(m.row), 1)
	e.rowBytes += int64(cap(row) - cap(m.row))
	m.row = row
	e.lookups.SetSent(slot, len(row) > 0)
}

// watch sets a key's timer for key_ttl.
func (e *engine) watch(slot int32) {
	if heard, ttl := e.members[slot].heard, e.limits.KeyTTL; ttl > 0 && heard < keystate.Never-ttl {
		e.expiry.Set(slot, heard+ttl)
	}
}

// expire forgets the keys whose key_ttl is over, and reports whether there were any.
func (e *engine) expire(now spec.Clock) bool {
	before := e.keys.Len()
	for _, slot := range e.expiry.TakeDue(nil, now.Running) {
		switch {
		case !e.keys.Live(slot):
		case now.Running-e.members[slot].heard >= e.limits.KeyTTL:
			e.forget(slot)
		default:
			e.watch(slot)
		}
	}
	e.renumber()
	e.store.Compact()
	return e.keys.Len() < before
}

func (e *engine) Reset(key *column.Batch, _ spec.Clock, _ *spec.Output) {
	if key == nil {
		for _, slot := range e.keys.Ordered() {
			e.forget(slot)
		}
	} else if slot := e.keys.Find(key, 0); slot != keystate.NoSlot {
		e.forget(slot)
	}
	e.renumber()
	e.store.Compact()
}

func (e *engine) forget(slot int32) {
	e.store.Touch(slot)
	e.Drop(slot)
	e.store.Remove(slot)
}

// restart makes the row at an offset its key's first.
func (e *engine) restart(slot int32, offset int64) {
	e.clearSequences(slot)
	delete(e.jumps, slot)
	e.members[slot].accepted, e.members[slot].born = false, offset
}

func (e *engine) clearSequences(slot int32) {
	for _, sequence := range e.sequences {
		sequence.Clear(slot)
	}
}

// renumber renumbers the places once most are empty, so that memory and time
// follow the keys that are left.
func (e *engine) renumber() {
	if len(e.order) <= 2*e.keys.Len() {
		return
	}
	e.order = slices.DeleteFunc(e.order, func(slot int32) bool { return slot == keystate.NoSlot })
	for place, slot := range e.order {
		e.store.Touch(slot)
		e.members[slot].place = int32(place)
	}
	e.across = nil
}

// runs unpacks the rows of a list of slots into held, some at a time, from a place in
// the list on, which it moves. It starts a frame on each run, and yields its slots.
func (e *engine) runs(frame *expr.Frame, list []int32, place *int) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		slots := make([]int32, 0, min(e.holders, len(e.zeros)))
		for *place < len(list) {
			e.held.Reset()
			for slots = slots[:0]; *place < len(list) && len(slots) < len(e.zeros) && !e.held.Full(); *place++ {
				if slot := list[*place]; slot != keystate.NoSlot && len(e.members[slot].row) > 0 {
					slots = append(slots, slot)
					e.unpack(e.members[slot].row)
				}
			}
			frame.Start(e.heldInput, slots, nil)
			for s := range e.sequences {
				frame.SetSequence(s, e.held.Columns[s])
			}
			if len(slots) > 0 && !yield(slots) {
				return
			}
		}
	}
}

func (e *engine) unpack(row []byte) {
	r := pack.NewReader(row)
	for _, v := range e.held.Columns[:len(e.sequences)] {
		v.Unpack(r)
	}
	for i, v := range e.heldInput.Columns {
		if r.Remaining() > 0 {
			v.Unpack(r)
			continue
		}
		// The stream has gained this column since the row came.
		if d := e.input[i].Default; d == nil || d.Now || v.ParseText([]byte(d.Literal), time.UTC) != nil {
			v.AppendNull()
		}
	}
}

// restore computes across from the rows held, if it is missing.
func (e *engine) restore() {
	if e.across != nil || len(e.metrics) == 0 {
		return
	}
	for _, call := range e.calls() {
		e.across = append(e.across, call.NewAcross())
	}
	e.setAcross(e.order)
}

// setAcross gives across the rows of these keys.
func (e *engine) setAcross(list []int32) {
	for slots := range e.runs(e.recalled, list, new(int)) {
		for a, in := range e.gather(e.recalled, slots, e.heldInput.Columns[e.axis.Place].Ints) {
			for i := range slots {
				e.across[a].Set(in, i)
			}
		}
	}
}

func (e *engine) Held() []*column.Batch {
	var batches []*column.Batch
	for slots := range e.runs(e.standing, e.order, new(int)) {
		batches = append(batches, e.heldInput.Slice(0, len(slots)))
	}
	return batches
}
