package table

import (
	"iter"
	"slices"
	"strings"
	"time"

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
	if c.inserted && c.Row != nil && t.Layout().AppendRow(rows, c.Row) == nil {
		return errDuplicate(t, rows, 0)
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

// Add changes the keys of rows, which has all of t's columns. snapshot gives what
// the transaction reads, and is not called if nothing depends on that.
func (k *Changes) Add(kind ChangeKind, t *catalog.Table, rows *column.Batch, snapshot func() (*storage.Snapshot, error)) error {
	if k.latest == nil {
		k.latest = map[string]int{}
	}
	if !slices.Contains(k.tables, t.ID) {
		k.tables = append(k.tables, t.ID)
	}
	var finder storage.RowFinder
	defer finder.Close()
	for i := range rows.Len() {
		change := Change{Table: t, Key: storage.RowKey(t.ID, rows, t.Key, i), previous: -1}
		var held storage.Row
		if previous, ok := k.latest[change.Key]; ok {
			p := k.list[previous]
			held, change.guarded, change.inserted, change.seen, change.previous = p.Row, p.guarded, p.inserted, p.seen, previous
		} else if kind != Insert || t.Kind == catalog.Primary {
			s, err := snapshot()
			if err != nil {
				return err
			}
			if change.seen, held, err = finder.Find(s, change.Key); err != nil {
				return err
			}
			change.guarded, change.inserted = true, kind == Insert
		}
		if kind == Insert && t.Kind == catalog.Primary && held != nil {
			return errDuplicate(t, rows, i)
		}
		if kind != Delete {
			change.Row = storage.PackRow(rows, i)
		}
		if limit := maxKeyedBytes(); k.size+change.size() > limit {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "one transaction may change at most %d MiB of rows in tables with a primary key", limit>>20).
				WithHint("Change them in several transactions.")
		}
		k.latest[change.Key], k.list, k.size = len(k.list), append(k.list, change), k.size+change.size()
	}
	return nil
}

func errDuplicate(t *catalog.Table, rows *column.Batch, i int) error {
	var values []string
	for _, place := range t.Key {
		values = append(values, string(rows.Columns[place].FormatText(nil, i, time.UTC)))
	}
	constraint := t.Name + "_pkey"
	err := sqlerr.New(sqlerr.UniqueViolation, "duplicate key value violates unique constraint %q", constraint).
		WithDetail("Key (%s)=(%s) already exists.", strings.Join(t.Columns.Pick(t.Key).Names(), ", "), strings.Join(values, ", "))
	err.Table, err.Constraint = t.Name, constraint
	return err
}

// Lookup returns the rows that t holds, in s and these changes, under the keys of rows, in the same
// places. Where found is false they are NULL.
func (k *Changes) Lookup(s *storage.Snapshot, t *catalog.Table, rows *column.Batch) (held *column.Batch, found []bool, err error) {
	held, found = column.NewBatch(t.Columns), make([]bool, rows.Len())
	var finder storage.RowFinder
	defer finder.Close()
	for i := range found {
		key := storage.RowKey(t.ID, rows, t.Key, i)
		var row storage.Row
		if place, ok := k.latest[key]; ok {
			row = k.list[place].Row
		} else if _, row, err = finder.Find(s, key); err != nil {
			return nil, nil, err
		}
		found[i] = row != nil
		if row == nil {
			for _, v := range held.Columns {
				v.AppendNull()
			}
		} else if err := t.Layout().AppendRow(held, row); err != nil {
			return nil, nil, err
		}
	}
	return held, found, nil
}
