package define

import (
	"context"
	"maps"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage/column"
)

// Extension asks for the columns that a stream should have, by the stream's name. They have no defaults.
type Extension map[string]column.Schema

// Extend makes the streams and adds the columns that are not there yet, in one commit. It makes no
// stream if there would then be more than maxTables tables, and adds no column to a stream that would
// then have more than maxColumns. Whoever asked finds out from the catalog.
func (d *Definer) Extend(ctx context.Context, wanted Extension, maxTables, maxColumns int) error {
	names := slices.Sorted(maps.Keys(wanted))
	_, err := d.add(ctx, named(names...), func(c *flow.Commit) error {
		tables := len(c.Catalog.Tables)
		for _, name := range names {
			if c.Catalog.KindOf(name) == "" {
				tables++
			}
		}
		for _, name := range names {
			t := catalog.Table{Name: name, Kind: catalog.Stream}
			if old := c.Catalog.Tables[name]; old != nil {
				t = *old
			} else if c.Catalog.KindOf(name) != "" || c.Catalog.Readable(name) != nil || tables > maxTables {
				continue
			}
			added := slices.DeleteFunc(slices.Clone(wanted[name]), func(c column.Column) bool { return t.Columns.Index(c.Name) >= 0 })
			if t.Kind != catalog.Stream || len(added) == 0 || len(t.Columns)+len(added) > maxColumns {
				continue
			}
			if t.ID == 0 {
				t.ID = c.NewID()
			}
			t.Columns = slices.Concat(t.Columns, added)
			if err := putTable(c, &t); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
