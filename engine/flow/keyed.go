package flow

import (
	"cmp"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
)

// writtenRow is a key's row as a commit left it.
type writtenRow struct {
	table   *tableState
	key     string
	version uint64
	row     storage.Row
}

// recentRows holds the keyed rows that have been written but may not be published
// yet, so that checking a change need not wait for a sync.
type recentRows struct {
	rows map[string]writtenRow
	// incomplete is set when rows have changed that it does not list.
	incomplete bool
}

const maxRecentRows = 1 << 16

// keepRows lets the next commits see the keyed rows of this one.
func (c *Commit) keepRows() {
	for _, row := range c.rows {
		switch r := &row.table.recent; {
		case r.incomplete:
		case len(r.rows)+len(c.rows) > maxRecentRows:
			*r = recentRows{incomplete: true}
		case r.rows == nil:
			r.rows = map[string]writtenRow{row.key: row}
		default:
			r.rows[row.key] = row
		}
	}
}

// keyedState returns the state which, with the tables' recent rows on top, has all their rows.
func (c *Commit) keyedState(tables []storage.ID) (committed.State, error) {
	for _, f := range c.locked {
		for id, t := range f.tables {
			if !slices.Contains(tables, id) || !t.recent.incomplete && !f.last.Done() {
				continue
			}
			if err := f.last.Wait(); err != nil {
				return committed.State{}, err
			}
			t.recent = recentRows{}
		}
	}
	return c.set.host.Latest.Acquire()
}

// ChangeRows checks and writes a transaction's changes to tables with a primary key,
// and then tells the engines that watch those. The request must have what Catalog.Reached names.
func (c *Commit) ChangeRows(changes *table.Changes) error {
	if len(changes.List()) == 0 {
		return nil
	}
	s, err := c.keyedState(changes.Tables())
	if err != nil {
		return err
	}
	defer s.Release()
	version, edits, lookedUp := c.set.rowVersion.Add(1), c.newEdits(), c.newLookupEdits()
	var finder storage.RowFinder
	defer finder.Close()
	for change := range changes.Net() {
		if len(c.rows)%column.BatchRows == column.BatchRows-1 && c.Err() != nil {
			return c.Err()
		}
		t, err := c.Current(change.Table)
		if err != nil {
			return err
		}
		if change.Unique != nil && !t.HasUnique(change.Unique.ID) {
			continue
		}
		state := c.table(t.ID)
		held, ok := state.recent.rows[change.Key]
		if !ok {
			if held.version, held.row, err = finder.Find(s.Snapshot, change.Key); err != nil {
				return err
			}
		}
		if err := change.Check(t, held.version); err != nil {
			return err
		}
		written := writtenRow{state, change.Key, version, change.Row}
		if change.Row == nil {
			written.version = 0
		}
		c.Write.PutRow(written.key, written.version, written.row)
		c.rows = append(c.rows, written)
		if change.Unique != nil {
			continue
		}
		state.count(held.row, -1)
		state.count(written.row, 1)
		state.edits = version
		if err := cmp.Or(edits[t.ID].note(held.row, written.row), lookedUp.note(t, held.row, written.row)); err != nil {
			return err
		}
	}
	if err := c.announceEdits(lookedUp); err != nil {
		return err
	}
	return c.announce(edits)
}

func (t *tableState) count(row storage.Row, sign int64) {
	const keyAndVersion = 24
	if row != nil {
		t.extent.Next, t.extent.Bytes = t.extent.Next+sign, t.extent.Bytes+sign*int64(len(row)+keyAndVersion)
	}
}

// TruncateKeyed deletes every row of a table with a primary key.
func (c *Commit) TruncateKeyed(t *catalog.Table) error {
	state := c.table(t.ID)
	c.Write.DropRows(t.ID)
	for _, u := range t.Uniques {
		c.Write.DropRows(u.ID)
	}
	c.set.host.Store.NoteGarbage(storage.Garbage{Owner: t.ID, Size: state.extent.Bytes})
	state.extent, state.recent = storage.Extent{}, recentRows{incomplete: true}
	state.edits = c.set.rowVersion.Add(1)
	return c.retireAll(t)
}
