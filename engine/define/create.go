package define

import (
	"context"
	"errors"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/engine/memory"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// CreateEngine adds an engine, or replaces one. It returns once the engine has caught up.
func (d *Definer) CreateEngine(ctx context.Context, def *spec.Definition, replace, ifNotExists bool) ([]sqlerr.Notice, error) {
	flows, err := d.Host.Flows()
	if err != nil {
		return nil, err
	}
	for {
		objects := d.Host.Latest.Catalog()
		if ifNotExists && objects.Engines[def.Name.Value] != nil {
			return []sqlerr.Notice{sqlerr.Noticef("engine %q already exists, skipping", def.Name.Value).WithCode(sqlerr.DuplicateTable)}, nil
		}
		p, err := d.plan(objects, def, replace)
		if err != nil {
			return nil, err
		}
		notices, err := (&creation{plan: p, host: d.Host, flows: flows}).run(ctx)
		if !errors.Is(err, ErrChanged) {
			return notices, err
		}
	}
}

// creation takes an engine from its plan into its flow: a commit that finds where it
// starts, catching up with no lock held, and a commit that installs it.
type creation struct {
	*plan
	host  *flow.Host
	flows *flow.Set
	id    storage.ID
	// created lists the tables that are created with the engine.
	created []*catalog.Table
	replay  replay.Replay
	memory  *memory.Trial
	// pinned is the state that is being replayed. The first is that in which the
	// start was found, since retention may have dropped that row from any later one.
	pinned committed.State
	// began is the source's clock at the start.
	began spec.Clock
	// edits has flow.Commit.Edits of each looked-up table at the start.
	edits []uint64
	// fromFile is set if the state came from a snapshot file, and rebased if from another stream's.
	fromFile, rebased bool
	// history is what a replacement asked for, and whole whether it is all there.
	history spec.History
	whole   bool
	// alerts holds the output from catching up, and saving the state after it.
	alerts *table.Appender
	saving *flow.Saving
}

func (n *creation) run(ctx context.Context) (notices []sqlerr.Notice, err error) {
	n.replay = replay.Replay{Engine: n.engine, Source: n.source, Out: &spec.Output{}, Adjust: n.adjust}
	if _, err := n.flows.Run(ctx, flow.Request{Tables: n.needs, Defines: true, Change: n.begin}); err != nil {
		return nil, err
	}
	defer func() {
		n.unpin()
		n.memory.Close()
		if err != nil {
			n.discard()
		}
	}()
	if err := n.host.Files.CheckDirectory(n.files); err != nil {
		return nil, err
	}
	if n.continues() {
		err = n.refill(ctx)
	} else {
		err = n.catchUp(ctx)
	}
	if err != nil {
		return nil, err
	}
	notices, err = n.flows.Run(ctx, flow.Request{Tables: n.needs, Defines: true, Change: n.install})
	return append(n.notices, notices...), err
}

// needs names the tables that the engine and the one that it replaces read, write or watch.
func (n *creation) needs(*catalog.Catalog) (ids []storage.ID) {
	for _, t := range append([]*catalog.Table{n.source, n.output, n.expected}, n.lookups...) {
		if t != nil {
			ids = append(ids, t.ID)
		}
	}
	if n.old != nil {
		ids = append(ids, n.old.Source)
	}
	return ids
}

func (n *creation) discard() {
	if n.alerts != nil {
		n.alerts.Truncate(0)
	}
	if n.saving != nil {
		n.saving.Discard(n.flows.Stager)
	}
}

// check makes sure that the plan still holds.
func (n *creation) check(c *flow.Commit) error {
	objects := c.Catalog
	same := objects.Engines[n.def.Name.Value] == n.old && (n.old != nil || objects.KindOf(n.def.Name.Value) == "")
	for _, t := range append([]*catalog.Table{n.source, n.output, n.expected}, n.lookups...) {
		switch {
		case t == nil:
		case n.isNew(t) && t.Kind == catalog.Feed:
			same = same && (objects.Tables[t.Name] == nil || len(objects.Dependents(catalog.Reference{Kind: catalog.EngineObject, Name: t.Name})) == 0)
		case t == n.source && n.narrow != nil:
			same = same && objects.TableByID(t.ID) == n.narrow && len(objects.Dependents(catalog.Reference{Kind: catalog.EngineObject, Name: t.Name})) == 0
		case t == n.output && n.narrowOutput != nil:
			same = same && objects.TableByID(t.ID) == n.narrowOutput
		case n.isNew(t):
			same = same && objects.KindOf(t.Name) == ""
		default:
			same = same && objects.TableByID(t.ID) != nil && len(objects.TableByID(t.ID).Columns) == len(t.Columns)
		}
	}
	if !same || n.output != nil && !n.isNew(n.output) && !n.isNew(n.source) && objects.Feeds(n.output.ID, n.source.ID, n.old) {
		return ErrChanged
	}
	return n.host.Store.Room()
}

// isNew reports whether a table is to be created with the engine.
func (n *creation) isNew(t *catalog.Table) bool {
	return t.ID == 0 || t.ID > n.id && n.id != 0
}

// begin hands out ids, and finds where the engine starts.
func (n *creation) begin(c *flow.Commit) error {
	if err := n.check(c); err != nil {
		return err
	}
	n.id = c.NewID()
	for _, t := range []*catalog.Table{n.source, n.output} {
		if t != nil && t.ID == 0 {
			t.ID, n.created = c.NewID(), append(n.created, t)
			if err := t.Prepare(); err != nil {
				return err
			}
		}
	}
	next := c.Extent(n.source.ID).Next
	n.edits = n.countEdits(c)
	n.began, n.replay.Next, n.memory = c.Now(n.source.ID), next, n.host.Memory.Trial(0)
	switch {
	case n.continues():
		old := c.Instance(n.old.ID)
		n.history, n.memory = n.engine.Succeed(old.Engine), n.host.Memory.Trial(old.Status().Memory)
	case n.old != nil && n.old.Source == n.source.ID:
		n.offset = subscribe.NewRows // the old engine has seen the rows so far
	case n.offset > next:
		return spec.Refuse(n.def.Option(spec.OptionOffset), "stream %q has no offset %d yet", n.source.Name, n.offset).
			WithHint("Its next row will have offset %d.", next)
	}
	return nil
}
