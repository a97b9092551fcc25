package lookup

import (
	"bytes"
	"slices"
	"strings"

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
	// places has those of the columns that the engine reads, in order, and read their numbers.
	places, read []int

	keys  *keystate.Table
	store *keystate.Store
	// rows has each slot's values of those columns, packed, and rowBytes their memory.
	rows     [][]byte
	rowBytes int64
}

func newTable(clause spec.Lookup, using []origin) *table {
	return &table{Lookup: clause, using: using, keys: keystate.TableOf(clause.Columns.Pick(clause.Key))}
}

func (t *table) qualify(name string) string {
	return column.QuoteName(t.Name().Value) + "." + column.QuoteName(name)
}

func (t *table) Parts() (header keystate.Part, keys []keystate.Part) {
	header = keystate.Part{Name: "lookup", Save: func(b []byte, _ int32) []byte { return b }, Load: func(*pack.Reader, int32, int) {}}
	return header, []keystate.Part{{
		Name: "row:" + t.shape(),
		Save: func(b []byte, slot int32) []byte { return pack.Bytes(b, t.rows[slot]) },
		Load: func(r *pack.Reader, slot int32, _ int) { t.set(slot, r.Bytes()) },
	}}
}

// shape spells the names and types of the columns that a row's bytes have, so that a snapshot
// file is never read as that of a table with other ones.
func (t *table) shape() string {
	var columns []string
	for _, c := range t.Columns.Pick(slices.Concat(t.Key, t.places)) {
		columns = append(columns, c.Name+" "+c.Type.String())
	}
	return strings.Join(columns, ", ")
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

// edit applies the edits to lookup number n, and tells changed the packed primary key of each row that makes a difference.
func (t *table) edit(edits []spec.TableEdit, n int, changed func(key []byte)) {
	// stale has the slots of the rows that go unless they are written again.
	var stale []bool
	for _, e := range edits {
		switch {
		case e.Lookup != n:
		case e.Kind == spec.TableEmptied:
			stale = slices.Repeat([]bool{true}, t.keys.Slots())
		default:
			t.editRows(e, stale, changed)
		}
	}
	for slot, gone := range stale {
		if gone && t.keys.Live(int32(slot)) {
			t.remove(int32(slot), changed)
		}
	}
	t.store.Compact()
}

func (t *table) editRows(e spec.TableEdit, stale []bool, changed func(key []byte)) {
	keys, values := &column.Batch{Columns: e.Rows.Columns[:len(t.Key)]}, e.Rows.Columns[len(t.Key):]
	var row []byte
	for i := range e.Rows.Len() {
		slot := t.keys.Find(keys, i)
		isNew := slot == keystate.NoSlot
		if e.Kind == spec.RowsDeleted {
			if !isNew {
				t.remove(slot, changed)
			}
			continue
		}
		row = row[:0]
		for _, v := range values {
			row = v.Pack(row, i)
		}
		if isNew {
			slot = t.store.Add(keys, i)
		}
		if int(slot) < len(stale) {
			stale[slot] = false
		}
		if isNew || !bytes.Equal(row, t.rows[slot]) {
			t.store.Touch(slot)
			t.set(slot, row)
			changed(t.keys.Packed(slot))
		}
	}
}

func (t *table) remove(slot int32, changed func(key []byte)) {
	t.store.Touch(slot)
	changed(t.keys.Packed(slot))
	t.Drop(slot)
	t.store.Remove(slot)
}

// Stores returns the stores of the tables, for the engine's own to include. The first call
// must come after the last Find, and before the first Edit. t may be nil.
func (t *Tables) Stores() (stores []*keystate.Store) {
	if t != nil {
		for _, table := range t.tables {
			if table.store == nil {
				table.store = keystate.NewStore(table.keys, table)
			}
			stores = append(stores, table.store)
		}
	}
	return stores
}

// LookedUp implements spec.TableReader: the primary key, and then the columns that are read.
func (t *Tables) LookedUp(lookup int) []int {
	return slices.Concat(t.tables[lookup].Key, t.tables[lookup].places)
}

// Edit changes the tables, where no Keys have to follow.
func (t *Tables) Edit(edits []spec.TableEdit) {
	for n, table := range t.tables {
		table.edit(edits, n, func([]byte) {})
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
