// Package define creates, alters and drops tables, views, engines and users. Each change is
// one commit, which locks only the flows that it concerns. It knows nothing of SQL text.
package define

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Definer changes the definitions of one database. Its methods may be called concurrently.
type Definer struct {
	Host *flow.Host
	// RaftGroup is that of the server's cluster, or 0.
	RaftGroup int64
	// Verify refuses rows that break their table's NOT NULL or CHECK constraints.
	Verify func(context.Context, *catalog.Table, *column.Batch) error
	// Dropped is called after objects may have been dropped.
	Dropped func()
}

// tables is a flow.Request's Tables.
type tables func(*catalog.Catalog) []storage.ID

// change commits a change to the catalog. It works on a full disk too.
func (d *Definer) change(ctx context.Context, needs tables, change func(*flow.Commit) error) ([]sqlerr.Notice, error) {
	return d.Host.Run(ctx, flow.Request{Tables: needs, Defines: true, Change: change})
}

// add is change for one that needs room on the disk.
func (d *Definer) add(ctx context.Context, needs tables, change func(*flow.Commit) error) ([]sqlerr.Notice, error) {
	return d.change(ctx, needs, func(c *flow.Commit) error {
		if err := d.Host.Store.Room(); err != nil {
			return err
		}
		return change(c)
	})
}

// named is the flows of those of the tables that exist.
func named(names ...string) tables {
	return func(objects *catalog.Catalog) (ids []storage.ID) {
		for _, name := range names {
			if t := objects.Readable(name); t != nil {
				ids = append(ids, objects.Reached(t.ID)...)
			}
		}
		return ids
	}
}
