// Package latest remembers what some expressions read of each key's newest row, or
// of its last closed window, so that they can be evaluated again when neither is at
// hand. It knows nothing of why they are.
package latest

import (
	"slices"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Set holds the values of some items of evidence for each key. One with no items costs nothing.
type Set struct {
	items []item
	slots int
	frame *expr.Frame
	// places has those of the KEY columns in the input.
	places []int
	// row is an input row of NULLs. Its KEY columns, also in key, are filled for each Recall.
	row  *column.Batch
	key  []*column.Vector
	slot [1]int32
}

type item struct {
	expr.Evidence
	values *keystate.Values
	// one has the value that was last recalled.
	one *column.Vector
	// borrowed is set on an item that is kept only until a replacement is done.
	borrowed bool
}

// New returns a set of those items that a key and its lookups cannot tell. frame is one for it alone.
func New(items []expr.Evidence, frame *expr.Frame, input, keys column.Schema) *Set {
	s := &Set{frame: frame, row: column.NewBatch(input)}
	for _, v := range s.row.Columns {
		v.AppendNull()
	}
	for _, c := range keys {
		s.places = append(s.places, input.Index(c.Name))
		s.key = append(s.key, s.row.Columns[input.Index(c.Name)])
	}
	s.add(items, false)
	return s
}

func (s *Set) add(items []expr.Evidence, borrowed bool) {
	for _, e := range items {
		if s.lacks(e) {
			s.items = append(s.items, item{e, keystate.NewValues(e.Type), column.NewVector(e.Type), borrowed})
		}
	}
	s.Grow(s.slots)
}

func (s *Set) lacks(e expr.Evidence) bool {
	return !e.IsLookedUp() && !slices.Contains(s.places, e.Column()) && s.find(e) == nil
}

func (s *Set) find(e expr.Evidence) *item {
	for i := range s.items {
		if s.items[i].Identity() == e.Identity() {
			return &s.items[i]
		}
	}
	return nil
}

// Empty reports whether there is nothing to note.
func (s *Set) Empty() bool { return len(s.items) == 0 }

// Has reports whether Recall gives all of these items, which may be another program's.
func (s *Set) Has(items []expr.Evidence) bool { return !slices.ContainsFunc(items, s.lacks) }

// Note remembers a frame's values from a place on, one for each of slots.
func (s *Set) Note(frame *expr.Frame, from int, slots []int32) {
	for i := range s.items {
		s.items[i].values.Scatter(frame.Evidence(s.items[i].Evidence), from, slots)
	}
}

// Recall returns a frame of one row with a key's values, which is valid until the next
// call. Columns and calls that the set does not hold are NULL in it.
func (s *Set) Recall(table *keystate.Table, slot int32) *expr.Frame {
	for _, v := range s.key {
		v.Reset()
	}
	table.Append(s.key, slot)
	s.slot[0] = slot
	s.frame.StartRange(s.row, 0, 1, s.slot[:], nil)
	for _, it := range s.items {
		it.one.Reset()
		it.values.Gather(s.slot[:], it.one)
		s.frame.SetEvidence(it.Evidence, it.one)
	}
	return s.frame
}

// Grow makes room for that many slots.
func (s *Set) Grow(slots int) {
	s.slots = max(s.slots, slots)
	for _, it := range s.items {
		it.values.Grow(slots)
	}
}

// Clear forgets a key's values.
func (s *Set) Clear(slot int32) {
	for _, it := range s.items {
		it.values.Clear(slot)
	}
}

// DropAll forgets all values, and releases their memory.
func (s *Set) DropAll() {
	s.slots = 0
	for i := range s.items {
		s.items[i].values = keystate.NewValues(s.items[i].Type)
	}
}

// Memory estimates the size in bytes of the values of that many keys.
func (s *Set) Memory(keys int) (total int64) {
	for _, it := range s.items {
		total += it.values.Memory(keys)
	}
	return total
}

// Parts describes how the values are saved. what tells this set from the engine's others.
func (s *Set) Parts(what string) (parts []keystate.Part) {
	for _, it := range s.items {
		if !it.borrowed {
			load := func(r *pack.Reader, slot int32, _ int) { it.values.Load(r, slot) }
			parts = append(parts, keystate.Part{Name: what + ":" + it.Identity(), Save: it.values.Save, Load: load})
		}
	}
	return parts
}

// Borrow adds items for the time of a replacement, and Return takes them away.
func (s *Set) Borrow(items []expr.Evidence) { s.add(items, true) }

// Return ends Borrow.
func (s *Set) Return() {
	s.items = slices.DeleteFunc(s.items, func(it item) bool { return it.borrowed })
}

// Missing lists the items that a replacement cannot take from old. usable says whether an item
// that both have means the same in both.
func (s *Set) Missing(old *Set, usable func(expr.Evidence) bool) (missing []expr.Evidence) {
	for _, it := range s.items {
		if old.find(it.Evidence) == nil || !usable(it.Evidence) {
			missing = append(missing, it.Evidence)
		}
	}
	return missing
}

// Adopt moves to old's slots. It takes over the items that are not Missing; for the
// others, refilled gives the slot in which stored rows have left a key's values, or NoSlot.
func (s *Set) Adopt(old *Set, usable func(expr.Evidence) bool, slots []int32, refilled func(expr.Evidence, int32) int32) {
	s.slots = old.slots
	for i := range s.items {
		it := &s.items[i]
		if same := old.find(it.Evidence); same != nil && usable(it.Evidence) {
			it.values = same.values
			continue
		}
		moved := keystate.NewValues(it.Type)
		moved.Grow(s.slots)
		for _, slot := range slots {
			if source := refilled(it.Evidence, slot); source != keystate.NoSlot {
				moved.Copy(slot, it.values, source)
			}
		}
		it.values = moved
	}
}
