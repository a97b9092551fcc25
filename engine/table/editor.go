package table

import (
	"slices"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// editor adds to Changes what one statement does to one table.
type editor struct {
	*Changes
	table    *catalog.Table
	kind     ChangeKind
	snapshot func() (*storage.Snapshot, error)
	finder   storage.RowFinder
	// old holds a row as it was.
	old *column.Batch
}

func (k *Changes) edit(kind ChangeKind, t *catalog.Table, snapshot func() (*storage.Snapshot, error)) editor {
	if k.latest == nil {
		k.latest = map[string]int{}
	}
	if !slices.Contains(k.tables, t.ID) {
		k.tables = append(k.tables, t.ID)
	}
	return editor{Changes: k, table: t, kind: kind, snapshot: snapshot}
}

// Add changes the keys of rows, which has all of t's columns. snapshot gives what
// the transaction reads, and is not called if nothing depends on that.
func (k *Changes) Add(kind ChangeKind, t *catalog.Table, rows *column.Batch, snapshot func() (*storage.Snapshot, error)) error {
	e := k.edit(kind, t, snapshot)
	defer e.finder.Close()
	strict := kind == PutNew || kind == Insert && t.Kind == catalog.Primary
	for i := range rows.Len() {
		change, held, err := e.open(storage.RowKey(t.ID, rows, t.Key, i), strict || kind != Insert || len(t.Uniques) > 0)
		if err != nil {
			return err
		}
		if strict && held != nil {
			return errDuplicate(t, t.PrimaryKeyName(), t.Key, rows, i)
		}
		if change.previous < 0 {
			change.inserted = strict && kind == Insert
		}
		if kind != Delete {
			change.Row = storage.PackRow(rows, i)
		}
		if err := e.moveUniques(held, &change, rows, i); err != nil {
			return err
		}
		if err := e.push(change); err != nil {
			return err
		}
	}
	return nil
}

// Index gives rows that t already holds their entries in a constraint that is new.
func (k *Changes) Index(t *catalog.Table, u *catalog.Unique, rows *column.Batch, s *storage.Snapshot) error {
	e := k.edit(Insert, t, func() (*storage.Snapshot, error) { return s, nil })
	defer e.finder.Close()
	for i := range rows.Len() {
		if err := e.claim(u, storage.RowKey(t.ID, rows, t.Key, i), rows, i); err != nil {
			return err
		}
	}
	return nil
}

// open starts a change of a key, and returns the row that it has. Unless read is set, it
// looks only among the transaction's own changes.
func (e *editor) open(key string, read bool) (change Change, held storage.Row, err error) {
	change = Change{Table: e.table, Key: key, previous: -1}
	if previous, ok := e.latest[key]; ok {
		p := e.list[previous]
		change.guarded, change.inserted, change.seen, change.previous = p.guarded, p.inserted, p.seen, previous
		return change, p.Row, nil
	}
	if !read {
		return change, nil, nil
	}
	s, err := e.snapshot()
	if err != nil {
		return change, nil, err
	}
	change.guarded = true
	change.seen, held, err = e.finder.Find(s, key)
	return change, held, err
}

func (e *editor) push(change Change) error {
	if limit := maxKeyedBytes(); e.size+change.size() > limit {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "one transaction may change at most %d MiB of rows in tables with a primary key", limit>>20).
			WithHint("Change them in several transactions.")
	}
	e.latest[change.Key], e.list, e.size = len(e.list), append(e.list, change), e.size+change.size()
	return nil
}

// uniqueKey returns the key of the entry for row i, or "" if a NULL exempts it.
func uniqueKey(u *catalog.Unique, rows *column.Batch, i int) string {
	if slices.ContainsFunc(u.Places, func(place int) bool { return rows.Columns[place].IsNull(i) }) {
		return ""
	}
	return storage.RowKey(u.ID, rows, u.Places, i)
}

// moveUniques frees the unique values of the row held, and takes those of row i, which change puts in its place.
func (e *editor) moveUniques(held storage.Row, change *Change, rows *column.Batch, i int) error {
	if len(e.table.Uniques) == 0 {
		return nil
	}
	if held != nil {
		if e.old == nil {
			e.old = rows.Empty()
		}
		e.old.Reset()
		if err := e.table.Layout().AppendRow(e.old, held); err != nil {
			return err
		}
	}
	for n := range e.table.Uniques {
		u, was := &e.table.Uniques[n], ""
		if held != nil {
			was = uniqueKey(u, e.old, 0)
		}
		if change.Row != nil && uniqueKey(u, rows, i) == was {
			continue
		}
		if err := e.free(u, was); err != nil {
			return err
		}
		if change.Row == nil {
			continue
		}
		if err := e.claim(u, change.Key, rows, i); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) free(u *catalog.Unique, key string) error {
	if key == "" {
		return nil
	}
	change, _, err := e.open(key, true)
	if err != nil {
		return err
	}
	change.Unique = u
	return e.push(change)
}

func (e *editor) claim(u *catalog.Unique, owner string, rows *column.Batch, i int) error {
	key := uniqueKey(u, rows, i)
	if key == "" {
		return nil
	}
	change, held, err := e.open(key, true)
	if err != nil {
		return err
	}
	if held != nil {
		return errDuplicate(e.table, u.Name, u.Places, rows, i)
	}
	if change.previous < 0 {
		change.inserted = e.kind == Insert
	}
	change.Unique, change.Row = u, storage.Row(owner)
	return e.push(change)
}

func errTaken(t *catalog.Table, constraint string) *sqlerr.Error {
	return t.ErrViolation(sqlerr.UniqueViolation, constraint, "duplicate key value violates unique constraint %q", constraint)
}

func errDuplicate(t *catalog.Table, constraint string, places []int, rows *column.Batch, i int) error {
	var values []string
	for _, place := range places {
		values = append(values, string(rows.Columns[place].FormatText(nil, i, time.UTC)))
	}
	return errTaken(t, constraint).
		WithDetail("Key (%s)=(%s) already exists.", strings.Join(t.Columns.Pick(places).Names(), ", "), strings.Join(values, ", "))
}

// Lookup returns the rows that t holds, in s and these changes, under the keys of rows, or with
// their values of u if that is not nil, in the same places. Where found is false they are NULL.
func (k *Changes) Lookup(s *storage.Snapshot, t *catalog.Table, u *catalog.Unique, rows *column.Batch) (held *column.Batch, found []bool, err error) {
	held, found = column.NewBatch(t.Columns), make([]bool, rows.Len())
	e := editor{Changes: k, table: t, snapshot: func() (*storage.Snapshot, error) { return s, nil }}
	defer e.finder.Close()
	for i := range found {
		row, err := e.find(u, rows, i)
		if err != nil {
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

func (e *editor) find(u *catalog.Unique, rows *column.Batch, i int) (row storage.Row, err error) {
	if u == nil {
		_, row, err = e.open(storage.RowKey(e.table.ID, rows, e.table.Key, i), true)
		return row, err
	}
	if key := uniqueKey(u, rows, i); key != "" {
		_, row, err = e.open(key, true)
	}
	if row != nil {
		_, row, err = e.open(string(row), true)
	}
	return row, err
}
