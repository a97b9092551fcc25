package flow

import (
	"context"
	"sync"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/memory"
	"tocsin/engine/output"
	"tocsin/engine/replay"
	"tocsin/engine/snapshotfile"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Instance is a running engine. All but ID and Status need the lock of its flow.
type Instance struct {
	ID     storage.ID
	Def    *catalog.Engine
	Engine spec.Engine

	progress
	source  *tableState
	out     spec.Output
	mapping *output.Mapping
	account *memory.Account
	files   snapshotfile.Options
	// fault, if set, is why Engine must not be called again.
	fault error
	// continued is set while a goroutine takes the checkpoint under way to its end.
	continued bool

	// touched is set while a commit lists the instance, which had the progress before until then.
	// changed says that it has changed Engine, and fed that its current transaction has given it rows.
	touched, changed, fed bool
	before                progress
	misfits               spec.Misfits

	mu     sync.Mutex
	status Status
}

// progress is how far an engine and its checkpoints have come.
type progress struct {
	replay.Position
	checkpoints
}

// Status is an engine as of its last commit.
type Status struct {
	spec.Stats
	replay.Position
	// Checkpointed is the offset of its last checkpoint.
	Checkpointed int64
}

func (s *Set) newInstance(e *catalog.Engine) *Instance {
	in := &Instance{ID: e.ID, Def: e, account: s.host.Memory.Account()}
	in.out.Alarms = s.Stage != nil
	in.files, in.fault = snapshotfile.ReadOptions(e.Definition)
	return in
}

// load recovers the engine from the store. Stored state that is beyond recovery is
// the instance's fault; the error is one of the disk.
func (in *Instance) load(state committed.State, host *Host) error {
	var found replay.Recovered
	err := sqlerr.Protect(host.Log, func() (err error) {
		found, err = replay.Recover(context.Background(), state, in.Def)
		return err
	})
	if sqlerr.Is(err, sqlerr.IOError) {
		return err
	}
	if err != nil {
		in.fault = err
		return nil
	}
	in.Engine = found.Engine
	in.progress = progress{found.Position, checkpoints{saved: found.Saved, filed: found.SavedRows, cost: in.cost}}
	if in.unsaved() {
		in.work = maxReplay
	}
	return nil
}

// measure brings the account of memory and the status up to date.
func (in *Instance) measure() {
	if in.fault != nil {
		return
	}
	status := Status{in.Engine.Stats(), in.Position, in.saved.Offset}
	in.account.Hold(status.Memory)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.status = status
}

// Status never waits for a commit.
func (in *Instance) Status() Status {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.status
}

// Engines returns the newest catalog, and those of its engines that run, by id. The map must not be changed.
func (s *Set) Engines() (*catalog.Catalog, map[storage.ID]*Instance) {
	l := s.layout.Load()
	return l.catalog, l.instances
}

// Inspect has look read an engine between two commits, if it is still running.
func (s *Set) Inspect(ctx context.Context, e *catalog.Engine, look func(spec.Engine, spec.Clock)) (found bool, err error) {
	_, err = s.Run(ctx, Request{Tables: Only(e.Source), InMemory: true, Change: func(c *Commit) error {
		in := c.Instance(e.ID)
		found = in != nil
		if found {
			look(in.Engine, c.Now(e.Source))
		}
		return nil
	}})
	return found, err
}

// Instance returns a running engine of the commit's flows, or nil.
func (c *Commit) Instance(id storage.ID) *Instance {
	for in := range c.instances {
		if in.ID == id {
			return in
		}
	}
	return nil
}

// instances visits the running engines of the commit's flows, each after all that feed it.
func (c *Commit) instances(yield func(*Instance) bool) {
	for _, f := range c.flows {
		for _, in := range f.engines {
			if !yield(in) {
				return
			}
		}
	}
}

// touch must come before the commit changes anything of an instance.
func (c *Commit) touch(in *Instance) {
	if in.touched {
		return
	}
	in.touched, in.changed, in.fed, in.before, in.misfits = true, false, false, in.progress, spec.Misfits{}
	c.engines = append(c.engines, in)
	if c.request.Undo {
		in.Engine.Begin()
	}
}

// keepEngine ends the commit for an engine that it has touched.
func (c *Commit) keepEngine(in *Instance) {
	in.touched, in.before = false, progress{}
	if c.request.Undo {
		in.Engine.Commit()
	}
	if !c.runs(in) {
		in.account.Close()
		return
	}
	in.measure()
	if in.saving != nil && !in.continued {
		in.continued = true
		set := c.set
		set.goWork(func() { set.continueCheckpoint(in) })
	}
}

// runs reports whether an instance is in the commit's catalog, and has not been stopped there.
func (c *Commit) runs(in *Instance) bool { return c.Catalog.Engines[in.Def.Name()] == in.Def }

// ErrFailed is the error of a statement that needs an engine which has stopped.
func ErrFailed(e *catalog.Engine) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "engine %q has failed: %s", e.Name(), e.Failure).
		WithHint("Start it afresh with CREATE OR REPLACE.")
}
