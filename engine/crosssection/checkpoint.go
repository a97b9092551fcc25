package crosssection

import (
	"bytes"
	"math"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

func (e *engine) Save() spec.Saver { return e.checkpoints.Save() }

func (e *engine) Load(piece []byte) error {
	e.across = nil
	return e.checkpoints.Load(piece)
}

func (e *engine) SaveHeader(b []byte) []byte {
	b = pack.Len(pack.Int(pack.Int(pack.Bool(b, e.fresh), e.triggered), e.offset), len(e.order))
	return keystate.SaveStats(b, &e.stats)
}

func (e *engine) LoadHeader(r *pack.Reader) {
	e.fresh, e.triggered, e.offset = r.Bool(), r.Int(), r.Int()
	places := r.Uint()
	if keystate.LoadStats(r, &e.stats); places > math.MaxInt32 || places > uint64(e.stats.RowsIn) {
		r.Fail()
		return
	}
	e.growOrder(int(places))
}

func (e *engine) SaveKey(b []byte, slot int32) []byte {
	m := &e.members[slot]
	b = pack.Bytes(pack.Uint(b, uint64(m.place)), m.row)
	for _, number := range m.numbers() {
		b = pack.Int(b, *number)
	}
	for _, sequence := range e.sequences {
		b = sequence.Save(b, slot)
	}
	return b
}

func (e *engine) LoadKey(r *pack.Reader, slot int32) {
	place := r.Uint()
	if place >= uint64(len(e.order)) || e.order[place] != keystate.NoSlot {
		r.Fail()
		return
	}
	m := member{place: int32(place), row: bytes.Clone(r.Bytes())}
	m.accepted = len(m.row) > 0
	for _, number := range m.numbers() {
		*number = r.Int()
	}
	e.seat(slot, m)
	for _, sequence := range e.sequences {
		sequence.Load(r, slot)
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
		m := &e.members[slot]
		if m.heard += shift; m.lateSince != keystate.Never {
			m.lateSince += shift
		}
		e.watch(slot)
	}
}
