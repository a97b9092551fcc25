package define

import (
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/engine/output"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
)

// A new engine gets the tables that it looks up before it catches up, with no lock held.
// Only if one of them changes meanwhile does it get them again when it is installed.

func (n *creation) countEdits(c *flow.Commit) (counts []uint64) {
	for _, t := range n.lookups {
		counts = append(counts, c.Edits(t.ID))
	}
	return counts
}

func (n *creation) tablesChanged(c *flow.Commit) bool { return !slices.Equal(n.edits, n.countEdits(c)) }

// loadTables gives the engine its tables as they are now.
func (n *creation) loadTables() error {
	if len(n.lookups) == 0 {
		return nil
	}
	s, err := n.host.Latest.Acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	return n.loadTablesFrom(s)
}

func (n *creation) loadTablesFrom(s committed.State) error {
	edits, err := flow.WholeTables(s.Snapshot, nil, n.engine, n.lookups)
	if err != nil {
		return err
	}
	out := n.replay.Out
	return out.Collect(func() { n.engine.(spec.TableReader).Edit(edits, n.began, out) }, n.replay.Take)
}

// recordTables is loadTablesFrom for an engine that has its first checkpoint.
func (n *creation) recordTables(c *flow.Commit, s committed.State, in *flow.Instance) error {
	if !n.tablesChanged(c) {
		return nil
	}
	edits, err := flow.WholeTables(s.Snapshot, nil, n.engine, n.lookups)
	if err != nil {
		return err
	}
	return c.Record(in, replay.Event{Kind: replay.EditEvent, Edits: edits})
}

// widenOutput adds the carried columns, and backlog, that an output lacks which the engine
// being replaced has created.
func (p *plan) widenOutput() error {
	if p.old == nil || p.old.Output != p.output.ID || p.old.OwnOutput || p.output.Kind != catalog.Stream {
		return nil
	}
	added := output.Lacking(p.def, p.engine.Output(), p.output)
	if len(added) == 0 {
		return nil
	}
	wider := *p.output
	wider.Columns = slices.Concat(wider.Columns, added.Stored())
	p.narrowOutput, p.output = p.output, &wider
	return wider.Prepare()
}
