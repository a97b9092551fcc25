// Package keystate keeps an engine's keys: it gives each a slot, times it, and
// follows its changes so that they can be checkpointed or undone. It knows what
// a key's state means only as bytes, and nothing of rows, windows or alerts.
package keystate

import (
	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Part is a piece of an engine's state that is saved under a name, with a
// version of its own, so that changing one piece leaves the others readable.
type Part struct {
	Name    string
	Version int
	Save    func(b []byte, slot int32) []byte
	// Load reads what Save wrote, in this version or an earlier one, into a clear
	// slot. It reports damage through the reader.
	Load func(r *pack.Reader, slot int32, version int)
}

// CallPart describes the state of an aggregate or a sequence call.
func CallPart(identity string, call *aggregate.Call, state aggregate.State) Part {
	return Part{identity, call.Version, state.Save, func(r *pack.Reader, slot int32, version int) { call.Load(state, r, slot, version) }}
}

// Owner is an engine as its Store sees it.
type Owner interface {
	// Parts describes the state that belongs to no key, whose slot is NoSlot and
	// which is saved in constant time, and the state of each key.
	Parts() (header Part, keys []Part)
	// BeforeLoad and AfterLoad come round the loading of a key's parts. Keys are
	// loaded in any order.
	BeforeLoad(slot int32)
	AfterLoad(slot int32)
	// Drop clears a key's state, and writes nothing.
	Drop(slot int32)
	// DropAll clears the state of all keys, and releases its memory.
	DropAll()
	// Memory estimates the size of the state in bytes, in constant time.
	Memory() int64
}

// Store follows the changes to a table's keys. The owner adds and removes keys
// through it, and calls Touch before it changes one.
type Store struct {
	table  *Table
	owner  Owner
	header Part
	parts  []Part
	period uint32

	changes changes
	// saving is the checkpoint being handed out, if any.
	saving *checkpoint
	// loading is nil until a checkpoint's header has been read.
	loading *layout
	undo    undo
	scratch []byte

	// included are as Include says. section is this store's place among another's, from 1.
	included []*Store
	section  byte
}

// NewStore returns the store of a table and its owner's state.
func NewStore(table *Table, owner Owner) *Store {
	s := &Store{table: table, owner: owner, period: 1}
	s.header, s.parts = owner.Parts()
	return s
}

// Period is a number other than 0. While it stays the same, touching a key again
// does nothing, so an owner that notes it beside the key can skip the call.
func (s *Store) Period() uint32 { return s.period }

func (s *Store) nextPeriod() { s.period = max(s.period+1, 1) }

// Touch must come before a key's state is changed.
func (s *Store) Touch(slot int32) {
	if s.saving != nil {
		s.saving.save(slot)
	}
	if s.undo.open && !s.undo.covered.has(slot) {
		s.keepImage(slot)
	}
	s.changes.slots.add(slot)
}

// Add gives a slot to a row's key, which must have none.
func (s *Store) Add(keys *column.Batch, row int) int32 { return s.AddPacked(s.table.Pack(keys, row)) }

// AddPacked is Add for a key as Table.Packed gives it.
func (s *Store) AddPacked(packed []byte) int32 {
	slot := s.table.add(packed, s.table.lastRank+1)
	s.changes.slots.add(slot)
	if u := &s.undo; u.open {
		u.covered.add(slot)
		u.added = append(u.added, slot)
	}
	return slot
}

// Remove forgets a key that has been touched, and whose state the owner has cleared.
func (s *Store) Remove(slot int32) {
	s.changes.forget(s.table, slot)
	s.table.remove(slot)
	if s.undo.open {
		s.undo.removed = append(s.undo.removed, slot)
	} else {
		s.table.release(slot)
	}
}

// Compact gives memory back once most slots are free, by moving the keys that
// are left to the first ones. It waits while a checkpoint or a transaction is
// under way, so the owner offers it a turn whenever it is between two calls
// that could have forgotten keys.
func (s *Store) Compact() {
	t := s.table
	if t.Slots() <= 4*t.Len() || s.saving != nil || s.undo.open {
		return
	}
	var records []byte
	former := make([]int32, 0, t.Len())
	for slot := range int32(t.Slots()) {
		if t.Live(slot) {
			records, former = s.appendKey(records, slot), append(former, slot)
		}
	}
	s.dropAll()
	for r := pack.NewReader(records); r.Remaining() > 0; {
		key := pack.NewReader(r.Bytes())
		rank, packed := key.Uint(), key.Bytes()
		s.reload(key, t.add(packed, rank))
	}
	t.former, t.compactions = former, t.compactions+1
	s.changes, s.undo, s.scratch = changes{}, undo{}, nil
}

func (s *Store) dropAll() {
	s.table.clear()
	s.owner.DropAll()
	s.header, s.parts = s.owner.Parts()
}

// appendKey appends a key's record after its length: its rank, its value and its parts.
func (s *Store) appendKey(records []byte, slot int32) []byte {
	const keptScratch = 1 << 16
	b := pack.Bytes(pack.Uint(s.scratch[:0], s.table.ranks[slot]), s.table.packed[slot])
	for i := range s.parts {
		b = s.parts[i].Save(b, slot)
	}
	if cap(b) <= keptScratch {
		s.scratch = b
	}
	return pack.Bytes(records, b)
}

// reload reads the parts that this store has saved itself.
func (s *Store) reload(r *pack.Reader, slot int32) {
	s.owner.BeforeLoad(slot)
	for i := range s.parts {
		s.parts[i].Load(r, slot, s.parts[i].Version)
	}
	s.owner.AfterLoad(slot)
}

// slotSet is a set of slots. The zero value is empty.
type slotSet []uint64

func (s slotSet) has(slot int32) bool { return int(slot>>6) < len(s) && s[slot>>6]&(1<<(slot&63)) != 0 }

func (s *slotSet) add(slot int32) {
	if int(slot>>6) >= len(*s) {
		*s = Extend(*s, int(slot>>6)+1)
	}
	(*s)[slot>>6] |= 1 << (slot & 63)
}

func (s slotSet) remove(slot int32) { s[slot>>6] &^= 1 << (slot & 63) }
