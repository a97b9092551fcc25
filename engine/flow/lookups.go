package flow

import (
	"tocsin/engine/catalog"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
)

// lookupEdits is what a transaction has done to the tables that engines look up, as whole rows.
type lookupEdits map[storage.ID][]spec.TableEdit

// newLookupEdits has an empty entry for each such table of the commit's engines, or is nil.
func (c *Commit) newLookupEdits() (edits lookupEdits) {
	for in := range c.instances {
		for _, id := range in.Def.Lookups {
			if edits == nil {
				edits = lookupEdits{}
			}
			edits[id] = nil
		}
	}
	return edits
}

// note takes the net change to one key of any table.
func (edits lookupEdits) note(t *catalog.Table, before, after storage.Row) error {
	list, lookedUp := edits[t.ID]
	kind, row := spec.RowsWritten, after
	if after == nil {
		kind, row = spec.RowsDeleted, before
	}
	if !lookedUp || row == nil {
		return nil
	}
	// Each key comes once, so a row may join any batch of its kind.
	i := len(list) - 1
	for i >= 0 && list[i].Kind != kind {
		i--
	}
	if i < 0 || list[i].Rows.Full() {
		i, list = len(list), append(list, spec.TableEdit{Kind: kind, Rows: column.NewBatch(t.Columns)})
		edits[t.ID] = list
	}
	return t.Layout().AppendRow(list[i].Rows, row)
}

// announceEdits gives each engine the edits to all of its tables, as one event.
func (c *Commit) announceEdits(edits lookupEdits) error {
	for in := range c.instances {
		event := replay.Event{Kind: replay.EditEvent}
		for lookup, id := range in.Def.Lookups {
			for _, e := range edits[id] {
				e.Lookup, e.Rows = lookup, e.Rows.Pick(in.Engine.(spec.TableReader).LookedUp(lookup))
				event.Edits = append(event.Edits, e)
			}
		}
		if len(event.Edits) == 0 {
			continue
		}
		if err := c.Record(in, event); err != nil {
			return err
		}
	}
	return nil
}

// Edits returns a number that changes whenever a transaction changes a table with a primary key, or tries to.
func (c *Commit) Edits(id storage.ID) uint64 { return c.table(id).edits }

// WholeTables returns the edits that make an engine's copies of the tables it looks up what
// they are in s, with a transaction's own changes on top.
func WholeTables(s *storage.Snapshot, own []table.Change, engine spec.Engine, tables []*catalog.Table) (edits []spec.TableEdit, err error) {
	for lookup, t := range tables {
		places := engine.(spec.TableReader).LookedUp(lookup)
		scan, err := table.ScanKeyed(s, t, column.Selection{Columns: places}, own)
		if err != nil {
			return nil, err
		}
		edits = append(edits, spec.TableEdit{Lookup: lookup, Kind: spec.TableEmptied, Rows: column.NewBatch(t.Columns.Pick(places))})
		rows, err := scan.Next()
		for ; rows != nil; rows, err = scan.Next() {
			edits = append(edits, spec.TableEdit{Lookup: lookup, Kind: spec.RowsWritten, Rows: rows.Slice(0, rows.Len())})
		}
		scan.Close()
		if err != nil {
			return nil, err
		}
	}
	return edits, nil
}
