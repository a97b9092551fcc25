package flow

import (
	"fmt"

	"tocsin/engine/catalog"
	"tocsin/storage/sqlerr"
)

// undo takes back a request that has failed.
func (c *Commit) undo(failure error) {
	if c.running != nil {
		c.running.fault = failure // it has panicked
	}
	c.Write.Reset()
	for _, t := range c.tables {
		t.extent, t.touched = t.before, false
	}
	for _, s := range c.staged {
		c.set.Stager.Discard(s.owner, s.blob)
	}
	redefined := c.redefines()
	c.Catalog, c.flows = c.layout.catalog, c.locked
	var err error
	for _, in := range c.engines {
		if err == nil {
			err = c.undoEngine(in)
		}
	}
	if redefined && err == nil {
		// This gives the tables their readers back, and the engines their outputs.
		_, err = connect(c.Catalog, c.lockedTables(), c.layout.instances)
	}
	if err != nil && c.set.ended.Err() == nil {
		c.set.host.Store.Fail(fmt.Errorf("recovering an engine: %w", err))
		c.set.end(c.set.host.Store.Err())
	}
}

// undoEngine rolls an engine back to its before-images or, if it has none, recovers it from the store.
func (c *Commit) undoEngine(in *Instance) error {
	in.touched, in.out.Changes = false, nil
	if in.out.Rows != nil {
		in.out.Rows.Reset()
	}
	restored := false
	if in.fault == nil {
		in.fault = sqlerr.Protect(c.set.host.Log, func() error {
			restored = c.rollBack(in)
			return nil
		})
	}
	if !restored {
		c.abandonCheckpoint(in)
	}
	if !c.runs(in) {
		in.account.Close()
		return nil
	}
	if !restored && in.fault == nil && c.set.ended.Err() == nil {
		state, err := c.Read()
		if err != nil {
			return err
		}
		defer state.Release()
		if err := in.load(state, c.set.host); err != nil {
			return err
		}
	}
	in.measure()
	return nil
}

// rollBack reports whether the instance is as it was before the commit.
func (c *Commit) rollBack(in *Instance) bool {
	// A checkpoint that the commit started or ended goes with it.
	lost := in.saving != in.before.saving || in.published != in.before.published
	if lost {
		c.abandonCheckpoint(in)
	}
	in.progress, in.before = in.before, progress{}
	if lost {
		in.saving, in.needsWhole, in.work = nil, true, max(in.work, maxReplay)
	}
	if c.request.Undo {
		return in.Engine.Rollback()
	}
	return !in.changed
}

// findFaulty returns an engine of the locked flows that has a fault and has not been stopped, or nil.
func (c *Commit) findFaulty() *Instance {
	if c.request.stopsEngine {
		return nil
	}
	for _, f := range c.locked {
		for _, in := range f.engines {
			if in.fault != nil {
				return in
			}
		}
	}
	return nil
}

// stopEngine takes an engine with a fault out of service until it is replaced or dropped.
// No row passes it by before that is stored, so a restart cannot hide that it missed some.
func (s *Set) stopEngine(in *Instance) error {
	_, err := s.Run(s.ended, Request{Tables: Only(in.Def.Source), Defines: true, stopsEngine: true, Change: func(c *Commit) error {
		if !c.runs(in) {
			return nil
		}
		s.host.Log.Error("engine stopped", "engine", in.Def.Name(), "error", in.fault)
		c.touch(in)
		c.abandonCheckpoint(in)
		stopped := *in.Def
		stopped.Failure = in.fault.Error()
		return c.Put(catalog.Object{Engine: &stopped})
	}})
	return err
}
