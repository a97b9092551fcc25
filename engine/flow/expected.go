package engine

import (
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
)

// listing is the keys that a transaction added to and removed from a table of
// expected keys, as whole rows.
type listing struct {
	table           *Table
	listed, retired *column.Batch
}

// listings returns an empty listing for each table that an engine watches.
func (c *commit) listings() (byTable map[storage.ID]*listing) {
	for _, in := range c.flow.order {
		if t := c.catalog.tablesByID[in.Expected]; t != nil {
			if byTable == nil {
				byTable = map[storage.ID]*listing{}
			}
			byTable[t.ID] = &listing{t, column.NewBatch(t.Columns), column.NewBatch(t.Columns)}
		}
	}
	return byTable
}

// note takes one key's change. A nil listing ignores it.
func (l *listing) note(before, after storage.Row) error {
	switch {
	case l != nil && before == nil && after != nil:
		return l.table.layout.AppendRow(l.listed, after)
	case l != nil && before != nil && after == nil:
		return l.table.layout.AppendRow(l.retired, before)
	}
	return nil
}

func (c *commit) announce(listings map[storage.ID]*listing) error {
	for _, in := range c.flow.order {
		l := listings[in.Expected]
		if l == nil {
			continue
		}
		for _, e := range []event{{kind: retireEvent, keys: l.retired.Pick(l.table.Key)}, {kind: listEvent, keys: l.listed.Pick(l.table.Key)}} {
			if e.keys.Len() == 0 {
				continue
			}
			if err := c.record(in, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// retireUnlisted retires the keys that an engine brought along, from a snapshot
// file or its predecessor, and that its table lacks.
func (c *commit) retireUnlisted(s state, in *instance, t *Table) error {
	keys := in.core.(spec.Lister).Listed()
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
	return c.record(in, event{kind: retireEvent, keys: gone})
}

// listExpected makes an engine expect exactly the keys of its table.
func (c *commit) listExpected(s state, in *instance, t *Table) error {
	if err := c.retireUnlisted(s, in, t); err != nil {
		return err
	}
	scan, err := scanKeyed(s.Snapshot, t, column.Selection{Columns: t.Key}, nil)
	if err != nil {
		return err
	}
	defer scan.Close()
	for {
		keys, err := scan.Next()
		if keys == nil {
			return err
		}
		if err := c.record(in, event{kind: listEvent, keys: keys}); err != nil {
			return err
		}
	}
}
