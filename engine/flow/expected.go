package flow

import (
	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
)

// edit is the keys that a transaction added to and removed from a table of
// expected keys, as whole rows.
type edit struct {
	table           *catalog.Table
	listed, retired *column.Batch
}

// newEdits returns an empty edit for each table that an engine watches.
func (c *Commit) newEdits() (byTable map[storage.ID]*edit) {
	for in := range c.instances {
		if t := c.Catalog.TableByID(in.Def.Expected); t != nil {
			if byTable == nil {
				byTable = map[storage.ID]*edit{}
			}
			byTable[t.ID] = &edit{t, column.NewBatch(t.Columns), column.NewBatch(t.Columns)}
		}
	}
	return byTable
}

// note takes one key's change. A nil edit ignores it.
func (d *edit) note(before, after storage.Row) error {
	switch {
	case d != nil && before == nil && after != nil:
		return d.table.Layout().AppendRow(d.listed, after)
	case d != nil && before != nil && after == nil:
		return d.table.Layout().AppendRow(d.retired, before)
	}
	return nil
}

func (c *Commit) announce(edits map[storage.ID]*edit) error {
	for in := range c.instances {
		d := edits[in.Def.Expected]
		if d == nil {
			continue
		}
		for _, e := range []replay.Event{{Kind: replay.RetireEvent, Keys: d.retired.Pick(d.table.Key)}, {Kind: replay.ListEvent, Keys: d.listed.Pick(d.table.Key)}} {
			if e.Keys.Len() == 0 {
				continue
			}
			if err := c.Record(in, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// retireUnlisted retires the keys that an engine brought along, from a snapshot
// file or its predecessor, and that its table lacks.
func (c *Commit) retireUnlisted(s committed.State, in *Instance, t *catalog.Table) error {
	keys := in.Engine.(spec.Lister).Listed()
	gone, places := keys.Empty(), column.Everything(len(keys.Columns)).Columns
	var finder storage.RowFinder
	defer finder.Close()
	for i := range keys.Len() {
		_, row, err := finder.Find(s.Snapshot, storage.RowKey(t.ID, keys, places, i))
		if err != nil {
			return err
		}
		if row == nil {
			gone.AppendRange(keys, i, i+1)
		}
	}
	if gone.Len() == 0 {
		return nil
	}
	return c.Record(in, replay.Event{Kind: replay.RetireEvent, Keys: gone})
}

// ListExpected makes an engine expect exactly the keys of its table.
func (c *Commit) ListExpected(s committed.State, in *Instance, t *catalog.Table) error {
	if err := c.retireUnlisted(s, in, t); err != nil {
		return err
	}
	scan, err := table.ScanKeyed(s.Snapshot, t, column.Selection{Columns: t.Key}, nil)
	if err != nil {
		return err
	}
	defer scan.Close()
	for {
		keys, err := scan.Next()
		if keys == nil {
			return err
		}
		if err := c.Record(in, replay.Event{Kind: replay.ListEvent, Keys: keys}); err != nil {
			return err
		}
	}
}

// retireAll tells the engines that expect a table's keys that it is empty.
func (c *Commit) retireAll(t *catalog.Table) error {
	for in := range c.instances {
		if in.Def.Expected != t.ID {
			continue
		}
		if err := c.Record(in, replay.Event{Kind: replay.RetireEvent}); err != nil {
			return err
		}
	}
	return nil
}
