package keystate

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// NoSlot stands for a key that is not in the table.
const NoSlot = -1

// MaxSlots is the most keys that a table can hold.
const MaxSlots = 1 << 30

// Table gives each value of the KEY columns a slot: a small number that indexes
// the key's state, and is used again once the key is removed. Slots differ after
// a load or a compaction, so only Compare may order keys.
//
// Methods take a batch of just the KEY columns, as Pick returns.
type Table struct {
	// Columns are the KEY columns. With none, every row has the same key.
	Columns column.Schema
	places  []int
	picked  column.Batch

	// cells is an open-addressed table, at most half full. Its seeds are random, so
	// that no input is slow every time; no result depends on its order.
	cells []keyCell
	seed  maphash.Seed
	salt  uint64
	// A key of one column is looked up as it stands in the vector, with NULL kept
	// outside the table: an integer is its own tag, and bytes are hashed. Any other
	// key is packed first.
	oneInt, oneBytes bool
	nullSlot         int32
	tags             []uint64
	// seconds has the second slots, which are in no cell, by packed key.
	seconds map[string]int32

	// By slot: the key as PackKey writes it, and its place in the order first
	// seen, which is 0 for a free slot.
	packed   [][]byte
	ranks    []uint64
	lastRank uint64
	count    int
	free     []int32
	bytes    int64
	scratch  []byte

	// former has the slot that each key had before the last of the compactions.
	former      []int32
	compactions int
}

type keyCell struct {
	tag uint64
	// entry is one more than the slot, so that an empty cell is zero.
	entry int32
}

// NewTable checks a definition's KEY, and returns an empty table.
func NewTable(def *spec.Definition, input column.Schema) (*Table, error) {
	var places []int
	var columns column.Schema
	for _, name := range def.Keys {
		place, err := def.FindColumn(input, name)
		switch {
		case err != nil:
			return nil, err
		case name.Value == def.Time.Value:
			return nil, spec.Refuse(name, "column %q is both the time and a key", name.Value).WithHint("Take it out of KEY.")
		case slices.Contains(places, place):
			return nil, spec.Refuse(name, "column %q is in KEY more than once", name.Value).WithHint("Name each column once.")
		}
		places = append(places, place)
		columns = append(columns, column.Column{Name: name.Value, Type: input[place].Type})
	}
	k := TableOf(columns)
	k.places = places
	return k, nil
}

// TableOf returns an empty table for keys of these columns. It cannot Pick.
func TableOf(columns column.Schema) *Table {
	k := &Table{Columns: columns, seed: maphash.MakeSeed(), salt: rand.Uint64()}
	k.clear()
	k.oneInt = len(columns) == 1 && k.Columns[0].Type.Kind.Class() == column.IntClass
	k.oneBytes = len(columns) == 1 && k.Columns[0].Type.Kind.Class() == column.BytesClass
	return k
}

// clear removes all keys, and releases their memory. Ranks go on from where they were.
func (k *Table) clear() {
	k.cells, k.nullSlot, k.packed, k.ranks, k.count, k.free, k.bytes = make([]keyCell, 16), NoSlot, nil, nil, 0, nil, 0
	k.seconds = map[string]int32{}
}

// Pick returns the KEY columns of input rows. The result is valid until the next call.
func (k *Table) Pick(rows *column.Batch) *column.Batch {
	k.picked.Columns, k.picked.Count = k.picked.Columns[:0], rows.Len()
	for _, place := range k.places {
		k.picked.Columns = append(k.picked.Columns, rows.Columns[place])
	}
	return &k.picked
}

// Release lets go of the rows that Pick was given.
func (k *Table) Release() { clear(k.picked.Columns) }

// Len is the number of slots in use.
func (k *Table) Len() int { return k.count }

// Slots is one more than the highest slot ever given.
func (k *Table) Slots() int { return len(k.ranks) }

// Live reports whether a slot holds a key.
func (k *Table) Live(slot int32) bool { return k.ranks[slot] != 0 }

// Compare orders slots by when their keys were first seen.
func (k *Table) Compare(a, b int32) int { return cmp.Compare(k.ranks[a], k.ranks[b]) }

// Ordered returns the slots of all keys, in the order first seen.
func (k *Table) Ordered() []int32 {
	slots := make([]int32, 0, k.Len())
	for slot := range int32(k.Slots()) {
		if k.Live(slot) {
			slots = append(slots, slot)
		}
	}
	slices.SortFunc(slots, k.Compare)
	return slots
}

// Page calls visit for up to limit keys, from the place given on, and returns the place
// to go on from, or 0 at the end. The first place is 0, and a place outlasts a compaction.
func (k *Table) Page(from, limit int, visit func(slot int32)) (next int) {
	slot := int32(from % MaxSlots)
	if from/MaxSlots != k.compactions {
		moved, _ := slices.BinarySearch(k.former, slot)
		slot = int32(moved)
	}
	for limit = max(limit, 1); int(slot) < k.Slots(); slot++ {
		if !k.Live(slot) {
			continue
		}
		if limit == 0 {
			return k.compactions*MaxSlots + int(slot)
		}
		visit(slot)
		limit--
	}
	return 0
}

// Packed returns a key's values as column.Vector.PackKey writes them. They are read-only.
func (k *Table) Packed(slot int32) []byte { return k.packed[slot] }

// Memory estimates the table's size in bytes.
func (k *Table) Memory() int64 { return 64*int64(k.Len()) + k.bytes }

func (k *Table) home(tag uint64) int {
	hi, lo := bits.Mul64(tag^k.salt, 0x9e3779b97f4a7c15)
	return int(((hi^lo)*0xd6e8feb86659fd93)>>32) & (len(k.cells) - 1)
}

// FindAll sets slots to those of the rows that start at from, or to NoSlot.
func (k *Table) FindAll(keys *column.Batch, from int, slots []int32) {
	if !k.oneInt && !k.oneBytes {
		for i := range slots {
			slots[i] = k.Find(keys, from+i)
		}
		return
	}
	v := keys.Columns[0]
	if k.oneInt {
		for i, value := range v.Ints[from : from+len(slots)] {
			slots[i] = k.findTag(uint64(value))
		}
	} else {
		k.findAllBytes(keys, from, slots)
	}
	for i := from; i < min(from+len(slots), len(v.Nulls)); i++ {
		if v.Nulls[i] {
			slots[i-from] = k.nullSlot
		}
	}
}

// findAllBytes makes three short passes, so that the processor overlaps the rows.
func (k *Table) findAllBytes(keys *column.Batch, from int, slots []int32) {
	v := keys.Columns[0]
	k.tags = Extend(k.tags, len(slots))
	tags := k.tags[:len(slots)]
	for i := range tags {
		tags[i] = maphash.Bytes(k.seed, v.Bytes(from+i))
	}
	for i, tag := range tags {
		slots[i] = k.findTag(tag)
	}
	for i, slot := range slots {
		if slot != NoSlot && !bytes.Equal(unpackBytes(k.packed[slot]), v.Bytes(from+i)) {
			slots[i] = k.Find(keys, from+i)
		}
	}
}

// unpackBytes returns the value in a packed key of one BytesClass column that is not NULL.
func unpackBytes(packed []byte) []byte {
	if packed[1] < 0x80 {
		return packed[2:]
	}
	return pack.NewReader(packed[1:]).Bytes()
}

// findTag returns the first slot with a tag, or NoSlot.
func (k *Table) findTag(tag uint64) int32 {
	for at := k.home(tag); ; at = (at + 1) & (len(k.cells) - 1) {
		if c := &k.cells[at]; c.tag == tag || c.entry == 0 {
			return c.entry - 1
		}
	}
}

// Find returns the slot of one row's key, or NoSlot.
func (k *Table) Find(keys *column.Batch, row int) int32 { return k.FindPacked(k.Pack(keys, row)) }

// Pack returns a row's key as Packed would. It is valid until the table's next call with a row.
func (k *Table) Pack(keys *column.Batch, row int) []byte {
	b := k.scratch[:0]
	for _, v := range keys.Columns {
		b = v.PackKey(b, row)
	}
	if cap(b) != cap(k.scratch) {
		k.scratch = b
	}
	return b
}

// tag returns a packed key's tag. Only NULL, of a key of one column, has none.
func (k *Table) tag(packed []byte) (tag uint64, ok bool) {
	if !k.oneInt && !k.oneBytes {
		return maphash.Bytes(k.seed, packed), true
	}
	r := pack.NewReader(packed)
	ok = r.Bool()
	if k.oneBytes {
		return maphash.Bytes(k.seed, r.Bytes()), ok
	}
	return uint64(r.Int()), ok
}

// FindPacked is Find for a key as Packed gives it.
func (k *Table) FindPacked(packed []byte) int32 {
	if isSecond(packed) {
		return k.Second(packed[1:])
	}
	tag, ok := k.tag(packed)
	if !ok {
		return k.nullSlot
	}
	for at := k.home(tag); ; at = (at + 1) & (len(k.cells) - 1) {
		if c := &k.cells[at]; c.entry == 0 || c.tag == tag && bytes.Equal(k.packed[c.entry-1], packed) {
			return c.entry - 1
		}
	}
}

func (k *Table) add(packed []byte, rank uint64) int32 {
	slot := int32(len(k.ranks))
	if last := len(k.free) - 1; last >= 0 {
		slot, k.free = k.free[last], k.free[:last]
	} else {
		k.packed, k.ranks = append(k.packed, nil), append(k.ranks, 0)
	}
	k.put(slot, packed, rank)
	return slot
}

// put gives a key a slot that is neither in use nor free.
func (k *Table) put(slot int32, packed []byte, rank uint64) {
	k.count++
	k.packed[slot], k.ranks[slot], k.lastRank = bytes.Clone(packed), rank, max(k.lastRank, rank)
	k.bytes += int64(cap(k.packed[slot]))
	// A small table is kept emptier, since a second probe costs a mispredicted branch.
	if 2*k.Len() > len(k.cells) || 16*k.Len() > len(k.cells) && len(k.cells) < 1<<15 {
		old := k.cells
		k.cells = make([]keyCell, 2*len(old))
		for _, c := range old {
			if c.entry != 0 {
				k.place(c)
			}
		}
	}
	if isSecond(packed) {
		k.seconds[string(packed[1:])] = slot
	} else if tag, ok := k.tag(packed); ok {
		k.place(keyCell{tag, slot + 1})
	} else {
		k.nullSlot = slot
	}
}

func (k *Table) place(c keyCell) {
	at := k.home(c.tag)
	for k.cells[at].entry != 0 {
		at = (at + 1) & (len(k.cells) - 1)
	}
	k.cells[at] = c
}

// remove takes a key out of the table. Its slot is not given again until it is released.
func (k *Table) remove(slot int32) {
	if k.IsSecond(slot) {
		delete(k.seconds, string(k.packed[slot][1:]))
	} else if tag, ok := k.tag(k.packed[slot]); ok {
		mask, hole := len(k.cells)-1, k.home(tag)
		for k.cells[hole].entry != slot+1 {
			hole = (hole + 1) & mask
		}
		// Cells that were pushed past the hole move back into it.
		for at := (hole + 1) & mask; k.cells[at].entry != 0; at = (at + 1) & mask {
			if (at-k.home(k.cells[at].tag))&mask >= (at-hole)&mask {
				k.cells[hole], hole = k.cells[at], at
			}
		}
		k.cells[hole] = keyCell{}
	} else {
		k.nullSlot = NoSlot
	}
	k.bytes -= int64(cap(k.packed[slot]))
	k.packed[slot], k.ranks[slot] = nil, 0
	k.count--
}

func (k *Table) release(slot int32) { k.free = append(k.free, slot) }

// Append adds a key's values to vectors that have the types of Columns.
func (k *Table) Append(vectors []*column.Vector, slot int32) {
	r := pack.NewReader(k.Values(slot))
	for _, v := range vectors {
		v.Unpack(r)
	}
}
