package define

import (
	"context"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Drop removes objects of one kind, and with cascade all that depends on them.
// It works on a full disk too.
func (d *Definer) Drop(ctx context.Context, what catalog.ObjectKind, names []string, ifExists, cascade bool) ([]sqlerr.Notice, error) {
	defer d.Dropped()
	drop := dropping{what, names, ifExists, cascade}
	return d.change(ctx, drop.needs, func(c *flow.Commit) error {
		objects, notices, err := drop.list(c.Catalog)
		if err != nil {
			return err
		}
		c.Say(notices...)
		// Engines go first, since they may still write to a table that is going.
		for _, e := range c.Catalog.FlowOrder() {
			if slices.Contains(objects, catalog.Reference{Kind: catalog.EngineObject, Name: e.Name()}) {
				if err := dropEngine(c, e); err != nil {
					return err
				}
			}
		}
		var sequences []*catalog.Sequence
		for _, r := range objects {
			switch r.Kind {
			case catalog.EngineObject:
				removeFeed(c, r.Name)
			case catalog.SequenceObject:
				sequences = append(sequences, c.Catalog.Sequences[r.Name])
			case catalog.TableObject:
				sequences = append(sequences, c.Catalog.OwnedSequences(c.Catalog.Tables[r.Name].ID)...)
				removeTable(c, c.Catalog.Tables[r.Name])
			default:
				c.Remove(r)
			}
		}
		return removeSequences(c, sequences)
	})
}

// dropping is one DROP statement.
type dropping struct {
	what              catalog.ObjectKind
	names             []string
	ifExists, cascade bool
}

// list returns all that would be dropped.
func (d dropping) list(objects *catalog.Catalog) (listed []catalog.Reference, notices []sqlerr.Notice, err error) {
	isListed := func(r catalog.Reference) bool { return slices.Contains(listed, r) }
	for _, name := range d.names {
		r := catalog.Reference{Kind: d.what, Name: name}
		switch err := objects.Find(r); {
		case err == nil && !isListed(r):
			listed = append(listed, r)
		case err == nil:
		case d.ifExists && err.Code != sqlerr.WrongObjectType:
			notices = append(notices, sqlerr.Noticef("%s, skipping", err.Message))
		default:
			return nil, nil, err
		}
	}
	for i := 0; i < len(listed); i++ {
		dependents := slices.DeleteFunc(objects.Dependents(listed[i]), isListed)
		if len(dependents) > 0 && !d.cascade {
			return nil, nil, catalog.ErrDependents(listed[i], dependents)
		}
		for _, r := range dependents {
			notices = append(notices, sqlerr.Noticef("drop cascades to %s", r))
		}
		listed = append(listed, dependents...)
	}
	return listed, notices, nil
}

// needs names the flows of all that would be dropped. A refusal needs none.
func (d dropping) needs(objects *catalog.Catalog) (ids []storage.ID) {
	listed, _, _ := d.list(objects)
	for _, r := range listed {
		switch r.Kind {
		case catalog.TableObject:
			ids = append(ids, objects.Tables[r.Name].ID)
		case catalog.EngineObject:
			ids = append(ids, objects.Engines[r.Name].Source)
		case catalog.HandlerObject, catalog.SourceObject, catalog.SinkObject:
			ids = append(ids, objects.Jobs[r.Name].ID)
		}
	}
	return ids
}

// dropEngine resolves an engine's alerts and removes it.
func dropEngine(c *flow.Commit, e *catalog.Engine) error {
	if in := c.Instance(e.ID); in != nil {
		if err := c.Call(in, in, in.Engine.Resolve); err != nil {
			return err
		}
		if err := c.EndTransaction(); err != nil {
			return err
		}
		c.SnapshotAfterDrop(in)
	}
	return c.RemoveEngine(e)
}

// removeFeed removes the input of the named engine, if it was defined with LIKE.
func removeFeed(c *flow.Commit, engine string) {
	if c.Catalog.Tables[engine] != nil {
		c.Remove(catalog.Reference{Kind: catalog.TableObject, Name: engine})
	}
}

// removeTable removes a table with the entries of its UNIQUE constraints.
func removeTable(c *flow.Commit, t *catalog.Table) {
	for _, u := range t.Uniques {
		c.Write.DropRows(u.ID)
	}
	c.Remove(catalog.Reference{Kind: catalog.TableObject, Name: t.Name})
}
