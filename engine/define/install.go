package define

import (
	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
)

// install puts the engine to work between two commits of its flow.
func (n *creation) install(c *flow.Commit) error {
	if err := n.check(c); err != nil {
		return err
	}
	s, err := c.Read()
	if err != nil {
		return err
	}
	defer s.Release()
	var in *flow.Instance
	if n.continues() {
		in, err = n.takeOver(c, s)
	} else {
		in, err = n.start(c, s)
	}
	if err != nil || n.expected == nil {
		return err
	}
	return c.ListExpected(s, in, n.expected)
}

// enter adds the engine and its tables to the catalog, and starts it at an offset.
func (n *creation) enter(c *flow.Commit, offset int64) (*flow.Instance, error) {
	e := &catalog.Engine{ID: n.id, Definition: n.def, Source: n.source.ID, Width: len(n.source.Columns)}
	if n.output != nil {
		e.Output = n.output.ID
		e.OwnOutput = !n.isNew(n.output) && (n.old == nil || n.old.Output != e.Output || n.old.OwnOutput)
	}
	for _, t := range n.lookups {
		e.Lookups = append(e.Lookups, t.ID)
	}
	if n.narrowOutput != nil {
		n.created = append(n.created, n.output)
	}
	if n.expected != nil {
		e.Expected = n.expected.ID
	}
	if feed := c.Catalog.Tables[e.Name()]; feed != nil && feed.ID != n.source.ID {
		removeFeed(c, e.Name())
	}
	if n.narrow != nil {
		n.created = append(n.created, n.source)
	}
	for _, t := range n.created {
		if err := putTable(c, t); err != nil {
			return nil, err
		}
	}
	return c.AddEngine(e, n.engine, offset)
}

// start installs an engine that takes nothing over from an old one.
func (n *creation) start(c *flow.Commit, s committed.State) (*flow.Instance, error) {
	end, err := n.end(s)
	if err != nil {
		return nil, err
	}
	// The old engine's last alerts come first. The new one must not miss them if
	// it reads them, so they are then held back until it has caught up.
	var heldBack *flow.Instance
	if n.old != nil {
		old := c.Instance(n.old.ID)
		if c.Catalog.Feeds(n.old.Output, n.source.ID, nil) {
			heldBack = old
		} else if err := resolveReplaced(c, old); err != nil {
			return nil, err
		}
		if err := c.RemoveEngine(n.old); err != nil {
			return nil, err
		}
	}
	in, err := n.enter(c, n.replay.Next)
	if err != nil {
		return nil, err
	}
	c.PublishCheckpoint(in, n.saving)
	if n.alerts != nil {
		if _, err := c.Append(n.alerts); err != nil {
			return nil, err
		}
	}
	if err := n.recordTables(c, s, in); err != nil {
		return nil, err
	}
	if err := c.CatchUp(in, s.Snapshot, end); err != nil {
		return nil, err
	}
	if err := resolveReplaced(c, heldBack); err != nil {
		return nil, err
	}
	return in, c.EndTransaction()
}

// resolveReplaced resolves the alerts of an engine, if any, whose replacement starts afresh.
func resolveReplaced(c *flow.Commit, old *flow.Instance) error {
	if old == nil {
		return nil
	}
	before := old.Engine.Stats().RowsOut
	if err := c.Call(old, old, old.Engine.Resolve); err != nil {
		return err
	}
	if resolved := old.Engine.Stats().RowsOut - before; resolved > 0 {
		c.Say(sqlerr.Noticef("replacing engine %q resolved %d of its alerts", old.Def.Name(), resolved).
			WithHint("Alerts last through an edit only if the source, TIME and KEY stay the same."))
	}
	return c.EndTransaction()
}

// takeOver installs a replacement that goes on with the old engine's keys.
func (n *creation) takeOver(c *flow.Commit, s committed.State) (*flow.Instance, error) {
	old := c.Instance(n.old.ID)
	if n.tablesChanged(c) {
		if err := n.loadTablesFrom(s); err != nil {
			return nil, err
		}
	}
	if n.history.Needed {
		end, err := n.end(s)
		if err == nil {
			err = n.replay.UpTo(c.Context(), s.Snapshot, end)
		}
		if err != nil {
			return nil, err
		}
	}
	// Alerts that move to another table are resolved in the one where they fired.
	if alerter, ok := old.Engine.(spec.Alerter); ok && old.Def.Output != n.output.ID {
		if err := c.Call(old, old, alerter.Withdraw); err != nil {
			return nil, err
		}
		if err := c.EndTransaction(); err != nil {
			return nil, err
		}
	}
	if err := c.RemoveEngine(n.old); err != nil {
		return nil, err
	}
	in, err := n.enter(c, old.Offset)
	if err != nil {
		return nil, err
	}
	resolved := 0
	err = c.Call(old, in, func(now spec.Clock, out *spec.Output) { resolved += in.Engine.Adopt(old.Engine, n.whole, now, out) })
	if err != nil {
		return nil, err
	}
	if resolved > 0 {
		c.Say(sqlerr.Noticef("replacing engine %q resolved %d of its alerts", in.Def.Name(), resolved).
			WithHint("A metric keeps its alerts through an edit if it has a label: write AS 'name' after it."))
	}
	if err := c.EndTransaction(); err != nil {
		return nil, err
	}
	return in, c.CheckpointNow(in)
}
