package keystate

import (
	"slices"

	"tocsin/storage/pack"
)

// The before-images are given up once they stand for more than undoFloor bytes
// and more than one part in undoShare of the state.
const (
	undoFloor = 1 << 20
	undoShare = 16
)

// undo is what it takes to return to the state as of Begin.
type undo struct {
	open bool
	// saved is set if a checkpoint has started since.
	saved    bool
	header   []byte
	lastRank uint64
	// images has a key's record for each slot in changed.
	images  []byte
	changed []int32
	// No slot in removed is used again before the end, so each key can return to its own.
	added, removed []int32
	// covered has the slots in changed and added.
	covered slotSet
	// keyBytes is what a key took on average, and limit what the images may stand for.
	keyBytes, limit int64
}

// Begin implements spec.Engine.
func (s *Store) Begin() {
	for _, other := range s.included {
		other.Begin()
	}
	s.endUndo()
	s.nextPeriod()
	u, memory := &s.undo, s.owner.Memory()
	u.open, u.saved, u.lastRank, u.header = true, false, s.table.lastRank, s.header.Save(u.header[:0], NoSlot)
	u.keyBytes, u.limit = memory/int64(max(s.table.Len(), 1)), max(undoFloor, memory/undoShare)
}

// keepImage charges a key its share of memory as well as its packed size, which is
// less: so the work of saving stays a small part of that of loading the engine.
func (s *Store) keepImage(slot int32) {
	u := &s.undo
	if int64(len(u.images)) > u.limit || int64(len(u.changed)+1)*u.keyBytes > u.limit {
		s.endUndo()
		return
	}
	u.covered.add(slot)
	u.images, u.changed = s.appendKey(u.images, slot), append(u.changed, slot)
}

// Commit implements spec.Engine.
func (s *Store) Commit() {
	for _, other := range s.included {
		other.Commit()
	}
	s.endUndo()
	s.Compact()
}

// endUndo forgets the before-images, and frees the slots that were kept for them.
func (s *Store) endUndo() {
	u := &s.undo
	for _, slot := range u.removed {
		s.table.release(slot)
	}
	for _, slot := range u.changed {
		u.covered.remove(slot)
	}
	for _, slot := range u.added {
		u.covered.remove(slot)
	}
	u.open, u.images, u.changed, u.added, u.removed = false, emptied(u.images), emptied(u.changed), emptied(u.added), emptied(u.removed)
}

// emptied keeps a list's memory for the next transaction, unless it is large.
func emptied[T any](list []T) []T {
	const mostKept = 1 << 18
	if cap(list) > mostKept {
		return nil
	}
	return list[:0]
}

// Rollback implements spec.Engine, for an owner that has ended any call that was cut short.
func (s *Store) Rollback() (undone bool) {
	u, t := &s.undo, s.table
	if !u.open {
		return false
	}
	for _, other := range s.included {
		undone = other.Rollback()
		if !undone {
			return false
		}
	}
	for _, slot := range slices.Backward(u.added) {
		if t.Live(slot) {
			s.owner.Drop(slot)
			t.remove(slot)
		}
		t.release(slot)
	}
	for _, slot := range u.changed {
		if t.Live(slot) {
			s.owner.Drop(slot)
		}
	}
	s.header.Load(pack.NewReader(u.header), NoSlot, s.header.Version)
	images := pack.NewReader(u.images)
	for _, slot := range u.changed {
		key := pack.NewReader(images.Bytes())
		rank, packed := key.Uint(), key.Bytes()
		if !t.Live(slot) {
			t.put(slot, packed, rank)
		}
		s.reload(key, slot)
	}
	t.lastRank, u.removed = u.lastRank, nil
	if u.saved {
		// That checkpoint is of a state that never was, so none can build on it.
		s.saving, s.changes = nil, changes{}
	}
	s.Commit()
	return true
}
