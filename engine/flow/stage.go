package flow

import (
	"context"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Stage follows the engines of every flow. The flow of catalog.AlarmLog guards its state,
// and a commit that has nothing for it never takes that.
type Stage interface {
	// Finish comes after the engines, in a commit that has alerts for it, has changed the
	// catalog, or has called LockStage. It must call LockStage before it touches its state.
	Finish(c *Commit, alerts []Alerts) error
	// End follows each commit that has called LockStage, with the lock still held, and says whether it is kept.
	End(kept bool)
}

// Alerts is changes of one engine's alerts that have a severity, in order.
type Alerts struct {
	Engine  string
	Changes []spec.Change
}

// LockStage takes the stage's flow, unless the commit has it. It can wait with the commit's other locks held: any
// other request waits for a second lock only for a while. From then on the commit cannot be cancelled.
func (c *Commit) LockStage() error {
	if c.holdsStage {
		return nil
	}
	if !c.request.Undo && len(c.engines) > 0 {
		c.ctx = context.WithoutCancel(c.ctx) // giving up would mean recovering those engines
	}
	for !slices.Contains(c.locked, c.layout.flows[catalog.AlarmLog.ID]) {
		f := c.set.layout.Load().flows[catalog.AlarmLog.ID]
		acquired := f.lock.acquire(c.ctx, c.set.ended, never)
		if !acquired {
			return c.Err()
		}
		// The flows that the commit holds are in every later layout, and if it defines there is none.
		now := c.set.layout.Load()
		if now.flows[catalog.AlarmLog.ID] != f {
			f.lock.release()
			continue
		}
		if now != c.layout {
			c.layout, c.Catalog = now, now.catalog
		}
		c.flows, c.locked = append(slices.Clip(c.flows), f), append(c.locked, f)
	}
	if faulty := c.findFaulty(); faulty != nil {
		return faulty.fault // the request is run again once that engine has been stopped
	}
	c.holdsStage, c.ctx = true, context.WithoutCancel(c.ctx)
	if c.redefines() {
		return c.regroup()
	}
	return nil
}

// HoldsStage reports whether LockStage has been called.
func (c *Commit) HoldsStage() bool { return c.holdsStage }

// Before returns the catalog without the commit's own changes.
func (c *Commit) Before() *catalog.Catalog { return c.layout.catalog }

func (c *Commit) takeAlerts(in *Instance) {
	if len(in.out.Changes) > 0 {
		c.alerts, in.out.Changes = append(c.alerts, Alerts{in.Def.Name(), in.out.Changes}), nil
	}
}

// EndAlarms tells the stage that an engine no longer watches the key in the one row of key, or any if that is nil.
func (c *Commit) EndAlarms(e *catalog.Engine, key *column.Batch, cause spec.Cause) {
	if !e.Definition.RaisesAlarms() {
		return
	}
	change := spec.Change{Kind: spec.Unwatched, Cause: cause}
	if key != nil {
		names := c.Catalog.TableByID(e.Source).KeyColumns(e.Definition).Names()
		change.Key = string(keystate.NewObject(names).Append(nil, 0, func(i int) *column.Vector { return key.Columns[i] }))
	}
	c.alerts = append(c.alerts, Alerts{e.Name(), []spec.Change{change}})
}

// runStage has the stage finish the commit, and then the engines that read what it has written.
func (c *Commit) runStage() error {
	if c.set.Stage == nil || len(c.alerts) == 0 && !c.holdsStage && !c.redefines() {
		return nil
	}
	if err := c.set.Stage.Finish(c, c.alerts); err != nil {
		return err
	}
	return c.EndTransaction()
}
