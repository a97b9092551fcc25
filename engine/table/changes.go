package table

import (
	"iter"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/memory"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Changes to keyed rows wait in memory and are committed as one write, so they
// have a limit of their own: a commit takes several times as much at its peak.
func maxKeyedBytes() int64 { return min(512<<20, memory.Machine()/16) }

// Each change costs this much besides its bytes.
const changeOverhead = 128

// ChangeKind says what a statement does to the rows that it names.
type ChangeKind uint8

// The kinds of change.
const (
	// Insert refuses a duplicate key in a Primary table, and replaces the row of a Keyed one.
	Insert ChangeKind = iota
	// PutNew refuses a duplicate key in any table. If another transaction adds the key
	// meanwhile, that is a conflict, as with Put.
	PutNew
	// Put inserts or replaces.
	Put
	// Delete reads only the rows' keys.
	Delete
)

// Change gives a key a row, or none.
type Change struct {
	Table *catalog.Table
	Key   string
	Row   storage.Row
	// Unique is set if Key is a value of that constraint. Row is then the key of the row that has it.
	Unique *catalog.Unique
	// guarded changes hold only if the key still has the version seen. A
	// violation is a duplicate key if the first of them was an insert.
	guarded, inserted bool
	seen              uint64
	// previous is the place of the key's change before this one, or -1.
	previous int
}

func (c *Change) size() int64 { return int64(len(c.Key) + len(c.Row) + changeOverhead) }

// Check refuses the change if another transaction has changed the key, whose row in t now has this version.
func (c *Change) Check(t *catalog.Table, version uint64) error {
	if !c.guarded || version == c.seen {
		return nil
	}
	rows := column.NewBatch(t.Columns)
	if c.inserted && c.Row != nil && c.Unique != nil {
		return errTaken(t, c.Unique.Name)
	}
	if c.inserted && c.Row != nil && t.Layout().AppendRow(rows, c.Row) == nil {
		return errDuplicate(t, t.PrimaryKeyName(), t.Key, rows, 0)
	}
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
		WithDetail("Another transaction changed a row of %q meanwhile.", t.Name).WithHint("Run the transaction again.")
}

// Changes is what a transaction does to tables with a primary key. The zero value is empty.
type Changes struct {
	list []Change
	// latest has the place of each key's last change.
	latest map[string]int
	size   int64
	tables []storage.ID
}

// List returns the changes in order. Later calls leave it as it is.
func (k *Changes) List() []Change { return k.list }

// Tables lists at least the tables that are changed.
func (k *Changes) Tables() []storage.ID { return k.tables }

// Net visits the last change of each key.
func (k *Changes) Net() iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for i := range k.list {
			latest, ok := k.latest[k.list[i].Key]
			if ok && latest == i && !yield(&k.list[i]) {
				return
			}
		}
	}
}

// Truncate keeps the first n changes.
func (k *Changes) Truncate(n int) {
	if n == 0 {
		*k = Changes{}
	}
	if n >= len(k.list) {
		return
	}
	for _, change := range slices.Backward(k.list[n:]) {
		k.size -= change.size()
		if change.previous < 0 {
			delete(k.latest, change.Key)
		} else {
			k.latest[change.Key] = change.previous
		}
	}
	k.list = slices.Clip(k.list[:n]) // a scan may hold the rest
}

// Discard blanks a table's changes in place, so that counts for Truncate stay valid.
func (k *Changes) Discard(table storage.ID) {
	k.list = slices.Clone(k.list) // a scan may hold the list
	for i, change := range k.list {
		if change.Table.ID == table {
			delete(k.latest, change.Key)
			k.list[i] = Change{Table: &catalog.Table{}, previous: -1}
			k.size += k.list[i].size() - change.size()
		}
	}
}
