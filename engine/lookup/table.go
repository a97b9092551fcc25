package lookup

import (
	"bytes"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// table is the engine's copy of one looked-up table. It is a keystate.Owner whose keys are its rows.
type table struct {
	spec.Lookup
	// using has an origin for each column of the primary key.
	using []origin
	// read has the numbers of the columns that the engine reads, in the table's order.
	read []int

	keys  *keystate.Table
	store *keystate.Store
	// rows has each slot's values of those columns, packed, and rowBytes their memory.
	rows     [][]byte
	rowBytes int64
}

func newTable(clause spec.Lookup, using []origin) *table {
	t := &table{Lookup: clause, using: using, keys: keystate.TableOf(clause.Columns.Pick(clause.Key))}
	t.store = keystate.NewStore(t.keys, t)
	return t
}

func (t *table) qualify(name string) string {
	return column.QuoteName(t.Name().Value) + "." + column.QuoteName(name)
}

func (t *table) Parts() (header keystate.Part, keys []keystate.Part) {
	header = keystate.Part{Name: "lookup", Save: func(b []byte, _ int32) []byte { return b }, Load: func(*pack.Reader, int32, int) {}}
	return header, []keystate.Part{{
		Name: "row",
		Save: func(b []byte, slot int32) []byte { return pack.Bytes(b, t.rows[slot]) },
		Load: func(r *pack.Reader, slot int32, _ int) { t.set(slot, r.Bytes()) },
	}}
}

func (t *table) BeforeLoad(int32) {}
func (t *table) AfterLoad(int32)  {}
func (t *table) Drop(slot int32)  { t.set(slot, nil) }
func (t *table) DropAll()         { t.rows, t.rowBytes = nil, 0 }
func (t *table) Memory() int64    { return t.keys.Memory() + 24*int64(t.keys.Len()) + t.rowBytes }

func (t *table) set(slot int32, row []byte) {
	t.rows = keystate.Extend(t.rows, int(slot)+1)
	t.rowBytes -= int64(cap(t.rows[slot]))
	t.rows[slot] = bytes.Clone(row)
	t.rowBytes += int64(cap(t.rows[slot]))
}

// edit writes or deletes rows, and tells changed the packed primary key of each that makes a difference.
func (t *table) edit(e spec.TableEdit, changed func(key []byte)) {
	keys, values := &column.Batch{Columns: e.Rows.Columns[:len(t.Key)]}, e.Rows.Columns[len(t.Key):]
	var row []byte
	for i := range e.Rows.Len() {
		row = row[:0]
		for _, v := range values {
			row = v.Pack(row, i)
		}
		slot := t.keys.Find(keys, i)
		switch absent := slot == keystate.NoSlot; {
		case absent && e.Deleted, !absent && !e.Deleted && bytes.Equal(row, t.rows[slot]):
			continue
		case absent:
			slot = t.store.Add(keys, i)
		default:
			t.store.Touch(slot)
		}
		changed(t.keys.Packed(slot))
		if e.Deleted {
			t.Drop(slot)
			t.store.Remove(slot)
		} else {
			t.set(slot, row)
		}
	}
	t.store.Compact()
}

// Stores returns the stores of the tables, for the engine's own to include. t may be nil.
func (t *Tables) Stores() (stores []*keystate.Store) {
	if t != nil {
		for _, table := range t.tables {
			stores = append(stores, table.store)
		}
	}
	return stores
}

// LookedUp implements spec.TableReader: the primary key, and then the columns that are read.
func (t *Tables) LookedUp(lookup int) []int {
	table := t.tables[lookup]
	places := append([]int(nil), table.Key...)
	for _, number := range table.read {
		places = append(places, t.columns[number].place)
	}
	return places
}

// Edit changes the tables, where no Keys have to follow.
func (t *Tables) Edit(edits []spec.TableEdit) {
	for _, e := range edits {
		t.tables[e.Lookup].edit(e, func([]byte) {})
	}
}

// Memory estimates the size of the tables in bytes. t may be nil.
func (t *Tables) Memory() (total int64) {
	if t != nil {
		for _, table := range t.tables {
			total += table.Memory()
		}
	}
	return total
}

// Join looks up some rows of given, which has the columns that the lookups were bound
// to. It returns a vector for each column, by number, which is valid until the next call.
func (t *Tables) Join(given *column.Batch, rows []int32) []*column.Vector {
	for _, v := range t.joined {
		v.Reset()
	}
	t.missing = keystate.Extend(t.missing[:0], len(rows))
	for n, table := range t.tables {
		for i, row := range rows {
			slot := table.keys.FindPacked(t.usingKey(table, given, int(row), i))
			if slot == keystate.NoSlot {
				t.missing[i] |= 1 << n
				for _, number := range table.read {
					t.joined[number].AppendNull()
				}
				continue
			}
			r := pack.NewReader(table.rows[slot])
			for _, number := range table.read {
				t.joined[number].Unpack(r)
			}
		}
	}
	return t.joined
}

// usingKey packs the values of a table's USING, from a row of given and place i of joined.
func (t *Tables) usingKey(table *table, given *column.Batch, row, i int) []byte {
	b := t.scratch[:0]
	for _, from := range table.using {
		if from.lookedUp {
			b = t.joined[from.place].PackKey(b, i)
		} else {
			b = given.Columns[from.place].PackKey(b, row)
		}
	}
	t.scratch = b
	return b
}
