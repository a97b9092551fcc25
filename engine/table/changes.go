package engine

import (
	"slices"
	"strings"
	"time"

	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Changes to keyed rows wait in memory and are committed as one write, so they
// have a limit of their own: a commit takes several times as much at its peak.
func maxKeyedBytes() int64 { return min(512<<20, MachineMemory()/16) }

// Each change costs this much besides its bytes.
const changeOverhead = 128

type changeKind uint8

const (
	insertRow changeKind = iota
	putRow
	deleteRow
)

// rowChange gives a key a row, or none.
type rowChange struct {
	table *Table
	key   string
	row   storage.Row
	// guarded changes hold only if the key still has the version seen. A
	// violation is a duplicate key if the first of them was an insert.
	guarded, inserted bool
	seen              uint64
	// previous is the place of the key's change before this one, or -1.
	previous int
}

func (r *rowChange) size() int64 { return int64(len(r.key) + len(r.row) + changeOverhead) }

// keyedChanges is a transaction's changes in order, and the last for each key.
type keyedChanges struct {
	list   []rowChange
	latest map[string]int
	size   int64
	// tables has at least those of the list.
	tables []storage.ID
}

func (k *keyedChanges) truncate(n int) {
	if n == 0 {
		*k = keyedChanges{}
	}
	if n >= len(k.list) {
		return
	}
	for _, change := range slices.Backward(k.list[n:]) {
		if k.size -= change.size(); change.previous < 0 {
			delete(k.latest, change.key)
		} else {
			k.latest[change.key] = change.previous
		}
	}
	k.list = slices.Clip(k.list[:n]) // a Reader may hold the rest
}

// discard blanks a table's changes in place, so that marks stay valid.
func (k *keyedChanges) discard(table storage.ID) {
	k.list = slices.Clone(k.list) // a Reader may hold the list
	for i, change := range k.list {
		if change.table.ID == table {
			delete(k.latest, change.key)
			k.list[i] = rowChange{table: &Table{}, previous: -1}
			k.size += k.list[i].size() - change.size()
		}
	}
}

// Put inserts or replaces rows. The commit fails with 40001 if one has changed
// since the transaction's snapshot.
func (tx *Txn) Put(t *Table, rows *column.Batch) error {
	if err := checkNulls(t, rows); err != nil {
		return err
	}
	if err := tx.admit(rows); err != nil {
		return err
	}
	return tx.change(t, rows, putRow)
}

// Delete removes the rows with the keys of rows, which has all of t's columns.
// It conflicts as Put does.
func (tx *Txn) Delete(t *Table, rows *column.Batch) error {
	if err := tx.admit(rows); err != nil {
		return err
	}
	return tx.change(t, rows, deleteRow)
}

func (tx *Txn) change(t *Table, rows *column.Batch, kind changeKind) error {
	k := &tx.keyed
	if k.latest == nil {
		k.latest = map[string]int{}
	}
	if !slices.Contains(k.tables, t.ID) {
		k.tables = append(k.tables, t.ID)
	}
	var finder storage.RowFinder
	defer finder.Close()
	for i := range rows.Len() {
		change := rowChange{table: t, key: storage.RowKey(t.ID, rows, t.Key, i), previous: -1}
		var held storage.Row
		if previous, ok := k.latest[change.key]; ok {
			p := k.list[previous]
			held, change.guarded, change.inserted, change.seen, change.previous = p.row, p.guarded, p.inserted, p.seen, previous
		} else if kind != insertRow || t.Kind == Primary {
			s, err := tx.snapshot()
			if err != nil {
				return err
			}
			if change.seen, held, err = finder.Find(s.Snapshot, change.key); err != nil {
				return err
			}
			change.guarded, change.inserted = true, kind == insertRow
		}
		if kind == insertRow && t.Kind == Primary && held != nil {
			return errDuplicate(t, rows, i)
		}
		if kind != deleteRow {
			change.row = storage.PackRow(rows, i)
		}
		if limit := maxKeyedBytes(); k.size+change.size() > limit {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "one transaction may change at most %d MiB of rows in tables with a primary key", limit>>20).
				WithHint("Change them in several transactions.")
		}
		k.latest[change.key], k.list, k.size = len(k.list), append(k.list, change), k.size+change.size()
	}
	return nil
}

func errDuplicate(t *Table, rows *column.Batch, i int) error {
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

// Lookup returns the rows that t now holds under the keys of rows, in the same
// places. Where found is false they are NULL.
func (tx *Txn) Lookup(t *Table, rows *column.Batch) (held *column.Batch, found []bool, err error) {
	s, err := tx.snapshot()
	if err != nil {
		return nil, nil, err
	}
	held, found = column.NewBatch(t.Columns), make([]bool, rows.Len())
	var finder storage.RowFinder
	defer finder.Close()
	for i := range found {
		key := storage.RowKey(t.ID, rows, t.Key, i)
		var row storage.Row
		if place, ok := tx.keyed.latest[key]; ok {
			row = tx.keyed.list[place].row
		} else if _, row, err = finder.Find(s.Snapshot, key); err != nil {
			return nil, nil, err
		}
		if found[i] = row != nil; !found[i] {
			for _, v := range held.Columns {
				v.AppendNull()
			}
		} else if err := t.layout.AppendRow(held, row); err != nil {
			return nil, nil, err
		}
	}
	return held, found, nil
}

// writtenRow is a key's row as a commit left it.
type writtenRow struct {
	key     string
	version uint64
	row     storage.Row
}

// recentRows holds the keyed rows that the loop has written but that may not be
// published yet, so that checking a change need not wait for a sync.
type recentRows struct {
	rows map[string]writtenRow
	// incomplete is set when rows have changed that it does not list.
	incomplete bool
}

const maxRecentRows = 1 << 16

func (r *recentRows) add(rows []writtenRow) {
	if len(r.rows)+len(rows) > maxRecentRows {
		*r = recentRows{incomplete: true}
		return
	}
	for _, row := range rows {
		if r.rows == nil {
			r.rows = map[string]writtenRow{}
		}
		r.rows[row.key] = row
	}
}

// keyedState returns the state which, with l.recent on top, has every keyed row.
func (l *leader) keyedState() (state, error) {
	if l.airborne.Load() == 0 && l.group.Empty() {
		l.recent = recentRows{}
	}
	if l.recent.incomplete {
		return l.settle()
	}
	return l.db.acquire()
}

// changeRows checks and writes a transaction's changes, then tells the engines
// that expect those keys.
func (c *commit) changeRows(k *keyedChanges) error {
	if len(k.list) == 0 {
		return nil
	}
	s, err := c.keyedState()
	if err != nil {
		return err
	}
	defer s.Release()
	c.progress.rowVersion++
	// The commits that overtake this one may move on to a later state.
	version, recent, listings := c.progress.rowVersion, c.recent.rows, c.listings()
	var finder storage.RowFinder
	defer finder.Close()
	for i, change := range k.list {
		if i > 0 && i%column.BatchRows == 0 {
			if err := c.ctx().Err(); err != nil {
				return err
			}
			c.makeWay()
		}
		if latest, ok := k.latest[change.key]; !ok || latest != i {
			continue
		}
		t, err := c.current(change.table)
		if err != nil {
			return err
		}
		held, ok := recent[change.key]
		if !ok {
			if held.version, held.row, err = finder.Find(s.Snapshot, change.key); err != nil {
				return err
			}
		}
		if change.guarded && held.version != change.seen {
			return errConflict(t, change)
		}
		written := writtenRow{change.key, version, change.row}
		if change.row == nil {
			written.version = 0
		}
		c.w.PutRow(written.key, written.version, written.row)
		c.rows = append(c.rows, written)
		c.count(t, held.row, -1)
		c.count(t, written.row, 1)
		if err := listings[t.ID].note(held.row, written.row); err != nil {
			return err
		}
	}
	return c.announce(listings)
}

func (c *commit) count(t *Table, row storage.Row, sign int64) {
	const keyAndVersion = 24
	if row != nil {
		extent := c.extent(t.ID)
		extent.Next, extent.Bytes = extent.Next+sign, extent.Bytes+sign*int64(len(row)+keyAndVersion)
	}
}

func errConflict(t *Table, change rowChange) error {
	if rows := column.NewBatch(t.Columns); change.inserted && change.row != nil && t.layout.AppendRow(rows, change.row) == nil {
		return errDuplicate(t, rows, 0)
	}
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
		WithDetail("Another transaction changed a row of %q meanwhile.", t.Name).WithHint("Run the transaction again.")
}

func (c *commit) truncateKeyed(t *Table) error {
	extent := c.extent(t.ID)
	c.w.DropRows(t.ID)
	c.upkeep.note(storage.Garbage{Owner: t.ID}, extent.Bytes)
	*extent, c.recent.incomplete = storage.Extent{}, true
	for _, in := range c.flow.order {
		if in.Expected == t.ID {
			if err := c.record(in, event{kind: retireEvent}); err != nil {
				return err
			}
		}
	}
	return nil
}
