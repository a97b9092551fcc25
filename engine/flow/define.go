package flow

import (
	"encoding/json"
	"maps"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/replay"
	"tocsin/engine/snapshotfile"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// NewID returns an id that nothing has had.
func (c *Commit) NewID() storage.ID {
	c.storesClock = true // so that it is not given again
	return c.set.lastID.Add(1)
}

func (c *Commit) redefines() bool { return c.Catalog != c.layout.catalog }

// edit returns the catalog, for the caller to change.
func (c *Commit) edit() *catalog.Catalog {
	if !c.request.Defines {
		panic("the catalog is not locked")
	}
	if !c.redefines() {
		c.Catalog = c.Catalog.Next()
	}
	return c.Catalog
}

// Put adds an object to the catalog, or replaces it.
func (c *Commit) Put(o catalog.Object) error {
	id, err := c.edit().Add(o)
	if err != nil {
		return err
	}
	if o.Table != nil {
		c.table(id)
	}
	definition, err := json.Marshal(o)
	c.Write.PutObject(id, definition)
	return err
}

// Remove takes an object out of the catalog, and all that it owns out of the store.
// An engine goes through RemoveEngine.
func (c *Commit) Remove(r catalog.Reference) {
	var size int64
	if r.Kind == catalog.TableObject {
		size = c.Extent(c.Catalog.Tables[r.Name].ID).Bytes
	}
	c.erase(c.edit().Remove(r), size)
}

func (c *Commit) erase(id storage.ID, size int64) {
	c.Write.DropObject(id)
	c.set.host.Store.NoteGarbage(storage.AllOf(id, size))
}

// AddEngine puts an engine to work, from an offset of its source on. Its tables must be
// in the catalog, and the caller must see to its first checkpoint.
func (c *Commit) AddEngine(e *catalog.Engine, engine spec.Engine, offset int64) (*Instance, error) {
	in := c.set.newInstance(e)
	in.Engine, in.Offset, in.needsWhole, in.filed = engine, offset, true, engine.Stats().RowsIn
	c.touch(in)
	if err := c.Put(catalog.Object{Engine: e}); err != nil {
		return nil, err
	}
	return in, c.regroup()
}

// RemoveEngine removes an engine, which may have failed. Its instance can still write
// to its output in this commit.
func (c *Commit) RemoveEngine(e *catalog.Engine) error {
	var size int64
	if in := c.Instance(e.ID); in != nil {
		c.touch(in)
		c.abandonCheckpoint(in)
		size = in.Status().Memory
		if err := c.noteDropped(in); err != nil {
			return err
		}
	}
	c.erase(c.edit().Remove(catalog.Reference{Kind: catalog.EngineObject, Name: e.Name()}), size)
	return c.regroup()
}

// noteDropped records how far an engine got, if a snapshot file may bring it back.
func (c *Commit) noteDropped(in *Instance) error {
	dropped := &catalog.DroppedEngine{Name: in.Def.Name(), Source: in.Def.Source, Offset: in.Offset, Clock: c.Now(in.Def.Source)}
	switch earlier := c.Catalog.Dropped[dropped.Name]; {
	case earlier != nil:
		dropped.ID = earlier.ID
	case in.files.Interval > 0:
		dropped.ID = c.NewID()
	default:
		return nil
	}
	return c.Put(catalog.Object{Dropped: dropped})
}

// SnapshotAfterDrop has an engine that keeps snapshot files write one once its drop
// is durable, when nothing else uses its state.
func (c *Commit) SnapshotAfterDrop(in *Instance) {
	if in.files.Interval == 0 {
		return
	}
	files, header := c.set.host.Files, snapshotfile.NewHeader(c.Catalog, in.Def, c.set.identity, in.Offset, c.Now(in.Def.Source))
	c.After(func() []sqlerr.Notice { return files.Save(header, in.Engine) })
}

// CatchUp has a new engine take the stored rows from its offset to another, and writes its output.
func (c *Commit) CatchUp(in *Instance, s *storage.Snapshot, to int64) error {
	r := replay.Replay{
		Engine: in.Engine, Source: c.Catalog.TableByID(in.Def.Source), Next: in.Offset,
		Out: &in.out, Take: func() error { return c.takeOutput(in) },
	}
	in.out.Alarms = false // only what still fires at the end raises one
	err := r.UpTo(c.ctx, s, to)
	in.Offset, in.out.Alarms = r.Next, c.set.Stage != nil
	if r.Skipped && err == nil {
		// A recovery would give it the deleted rows too, so it must start after them.
		if err = c.EndTransaction(); err == nil {
			err = c.CheckpointNow(in)
		}
	}
	return err
}

func (c *Commit) lockedTables() map[storage.ID]*tableState {
	tables := map[storage.ID]*tableState{}
	for _, f := range c.locked {
		maps.Copy(tables, f.tables)
	}
	return tables
}

// regroup makes the flows that the commit's tables form under its catalog.
func (c *Commit) regroup() error {
	tables, instances := c.lockedTables(), map[storage.ID]*Instance{}
	maps.Copy(tables, c.created)
	maps.DeleteFunc(tables, func(id storage.ID, _ *tableState) bool { return c.Catalog.TableByID(id) == nil })
	for _, in := range slices.Concat(slices.Collect(c.instances), c.engines) {
		instances[in.ID] = in
	}
	flows, err := connect(c.Catalog, tables, instances)
	if err == nil {
		c.flows = flows
	}
	return err
}

// retireFlows stops the clocks of the flows that the commit replaces.
func (c *Commit) retireFlows() {
	for _, f := range c.locked {
		if f.clock != nil {
			c.set.clock.Retire(f.clock, func(stream storage.ID) bool { return c.Catalog.TableByID(stream) != nil })
		}
	}
}

// showFlows lets others use the new flows, which nobody holds. Those who wait for the old ones find them.
func (c *Commit) showFlows() {
	for _, f := range c.flows {
		f.last = c.group
	}
	c.set.layout.Store(c.layout.replace(c.Catalog, c.locked, c.flows))
}
