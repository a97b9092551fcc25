package crosssection

import (
	"bytes"
	"math"
	"slices"

	"tocsin/engine/axis"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// The versions of the header and of a key's own record. The first release's, 0, lack
// some counters and the jump.
const (
	headerVersion = 1
	keyVersion    = 1
)

func (e *engine) Begin() { e.store.Begin() }

func (e *engine) Commit() { e.store.Commit() }

func (e *engine) Rollback() (undone bool) {
	e.writing, e.ticking = false, false
	reset(e.results)
	undone = e.store.Rollback()
	if e.across != nil {
		e.setAcross(e.reloaded)
	}
	e.reloaded = nil
	return undone
}

func (e *engine) Save(extent spec.SaveExtent) spec.Saver { return e.store.Save(extent) }

func (e *engine) Load(piece []byte) error {
	e.across = nil
	return e.store.Load(piece)
}

// Parts implements keystate.Owner, as do the next five methods.
func (e *engine) Parts() (header keystate.Part, keys []keystate.Part) {
	keys = []keystate.Part{{Name: "key", Version: keyVersion, Save: e.saveKey, Load: e.loadKey}}
	for i, c := range e.program.Sequences {
		keys = append(keys, keystate.CallPart(c.Identity, c.Call, e.sequences[i]))
	}
	return keystate.Part{Name: "cross-section", Version: headerVersion, Save: e.saveHeader, Load: e.loadHeader}, append(keys, e.metParts()...)
}

func (e *engine) BeforeLoad(slot int32) {
	e.members = keystate.Extend(e.members, int(slot)+1)
	for _, sequence := range e.sequences {
		sequence.Grow(len(e.members))
	}
	for _, values := range e.met {
		values.Grow(len(e.members))
	}
}

func (e *engine) AfterLoad(slot int32) {
	if e.across != nil {
		e.reloaded = append(e.reloaded, slot)
	}
}

// Drop leaves alone a place that a checkpoint of changes has already given to another key.
func (e *engine) Drop(slot int32) {
	if place := e.members[slot].place; int(place) < len(e.order) && e.order[place] == slot {
		e.order[place] = keystate.NoSlot
		for _, across := range e.across {
			across.Remove(place)
		}
	}
	e.clearSequences(slot)
	e.hold(slot, nil)
	e.lookups.Detach(slot)
	delete(e.jumps, slot)
	for _, values := range e.met {
		values.Clear(slot)
	}
}

func (e *engine) DropAll() {
	e.members, e.sequences, e.across, e.holders, e.rowBytes, e.expiry = nil, nil, nil, 0, 0, keystate.Timers{}
	e.lookups.Restart(e.keys)
	e.jumps = map[int32]*axis.Jump{}
	for _, number := range e.program.CallLookups {
		e.met[number] = keystate.NewValues(e.tables.Type(number))
	}
	e.order = slices.Repeat([]int32{keystate.NoSlot}, len(e.order))
	for _, call := range e.program.Sequences {
		e.sequences = append(e.sequences, call.NewSequence())
	}
}

// Memory leaves out the slots that have no key: they are used again, or released.
func (e *engine) Memory() int64 {
	const memberBytes = 80
	keys := int64(e.keys.Len())
	if keys == 0 {
		return e.tables.Memory()
	}
	across, others := int64(0), e.lookups.Memory()+64*int64(len(e.jumps))
	for _, number := range e.program.CallLookups {
		others += e.met[number].Memory(int(keys))
	}
	for _, a := range e.across {
		across += a.Memory()
	}
	sequences := -e.slotBytes * (int64(len(e.members)) - keys)
	for _, sequence := range e.sequences {
		sequences += sequence.Memory()
	}
	return e.keys.Memory() + e.expiry.Memory(int(keys)) + memberBytes*keys + e.rowBytes + others +
		max(sequences, 0) + across/int64(max(len(e.order), 1))*keys
}

func (e *engine) saveHeader(b []byte, _ int32) []byte {
	b = pack.Len(pack.Int(pack.Int(pack.Bool(b, e.newRows), e.triggered), e.offset), len(e.order))
	return keystate.SaveStats(b, &e.stats)
}

func (e *engine) loadHeader(r *pack.Reader, _ int32, version int) {
	e.newRows, e.triggered, e.offset = r.Bool(), r.Int(), r.Int()
	places := r.Uint()
	keystate.LoadStats(r, &e.stats, version)
	if places > math.MaxInt32 || places > uint64(e.stats.RowsIn) {
		r.Fail()
		return
	}
	e.growOrder(int(places))
	e.order = e.order[:places]
}

func (e *engine) saveKey(b []byte, slot int32) []byte {
	m := &e.members[slot]
	b = pack.Bytes(pack.Uint(b, uint64(m.place)), m.row)
	for _, number := range m.numbers() {
		b = pack.Int(b, *number)
	}
	return e.jumps[slot].Save(b)
}

func (e *engine) loadKey(r *pack.Reader, slot int32, version int) {
	place := r.Uint()
	if place >= uint64(len(e.order)) {
		r.Fail()
		return
	}
	m := member{place: int32(place), row: bytes.Clone(r.Bytes())}
	m.accepted = len(m.row) > 0
	for _, number := range m.numbers() {
		*number = r.Int()
	}
	e.enter(slot, m)
	if version == 0 {
		return
	}
	if jump := axis.LoadJump(r); jump != nil {
		e.jumps[slot] = jump
	}
}

func (m *member) numbers() [6]*int64 {
	return [...]*int64{&m.newest, &m.heard, &m.lateSince, &m.late, &m.ahead, &m.born}
}

func (e *engine) Rebase(saved, now spec.Clock) {
	shift := now.Running - saved.Running
	e.triggered += shift
	for _, slot := range e.order {
		if slot == keystate.NoSlot {
			continue
		}
		e.store.Touch(slot)
		m := &e.members[slot]
		m.heard += shift
		if m.lateSince != keystate.Never {
			m.lateSince += shift
		}
		e.watch(slot)
	}
}
