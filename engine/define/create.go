package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// A new engine catches up outside the commit loop, in rounds, until it is this
// close or has tried that often. Writers wait only for the rest.
const (
	catchUpRows   = column.BatchRows
	catchUpRounds = 16
)

var errCatalogChanged = errors.New("the catalog changed")

// CreateEngine adds an engine, or replaces one. It returns once the engine has caught up.
func (db *DB) CreateEngine(ctx context.Context, def *spec.Definition, replace, ifNotExists bool) (Notices, error) {
	l, err := db.writer()
	if err != nil {
		return nil, err
	}
	for {
		catalog := db.Catalog()
		if ifNotExists && catalog.Engines[def.Name.Value] != nil {
			return Notices{sqlerr.Noticef("engine %q already exists, skipping", def.Name.Value)}, nil
		}
		p, err := db.plan(catalog, def, replace)
		if err != nil {
			return nil, err
		}
		notices, err := (&creation{plan: p, leader: l}).run(ctx)
		if !errors.Is(err, errCatalogChanged) {
			return notices, err
		}
	}
}

// creation brings an engine from its plan into the commit loop.
type creation struct {
	*plan
	leader *leader
	id     storage.ID
	// fresh lists the tables that are created with the engine.
	fresh  []*Table
	replay replay
	// pinned is the state that is being replayed. The first is that in which the
	// start was found, since retention may have dropped that row from any later one.
	pinned state
	// began is the clock at the start, and identity the database's.
	began    spec.Clock
	identity uint64
	// history is what a replacement asked for, and whole whether it is all there.
	history spec.History
	whole   bool
	// alerts holds the output from catching up, and saving the state after it.
	alerts *streamWriter
	saving *saving
}

func (n *creation) run(ctx context.Context) (notices Notices, err error) {
	defer func() {
		if n.unpin(); err != nil {
			n.discard()
		}
	}()
	n.replay = replay{core: n.core, source: n.source, out: &spec.Output{}}
	if _, err := n.leader.do(ctx, n.begin); err != nil {
		return nil, err
	}
	if err := n.files.checkDirectory(n.leader.db); err != nil {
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
	notices, err = n.leader.do(ctx, n.install)
	return append(n.notices, notices...), err
}

func (n *creation) discard() {
	if n.alerts != nil {
		n.alerts.truncate(0)
	}
	if n.saving != nil {
		n.leader.discardStaged(n.id, n.saving.pieces)
	}
}

// check makes sure that the plan still holds.
func (n *creation) check(c *commit) error {
	catalog := c.catalog
	same := catalog.Engines[n.def.Name.Value] == n.old && (n.old != nil || catalog.kindOf(n.def.Name.Value) == "")
	for _, t := range []*Table{n.source, n.output, n.expected} {
		switch {
		case t == nil:
		case n.isFresh(t) && t.Kind == Feed:
			same = same && (catalog.Tables[t.Name] == nil || len(catalog.dependents(reference{EngineObject, t.Name})) == 0)
		case t == n.source && n.narrow != nil:
			same = same && catalog.tablesByID[t.ID] == n.narrow && len(catalog.dependents(reference{EngineObject, t.Name})) == 0
		case n.isFresh(t):
			same = same && catalog.kindOf(t.Name) == ""
		default:
			same = same && catalog.tablesByID[t.ID] != nil && len(catalog.tablesByID[t.ID].Columns) == len(t.Columns)
		}
	}
	if !same || n.output != nil && !n.isFresh(n.output) && !n.isFresh(n.source) && catalog.flows(n.output.ID, n.source.ID, n.old) {
		return errCatalogChanged
	}
	return c.db.store.Room()
}

func (n *creation) isFresh(t *Table) bool {
	return t.ID == 0 || t.ID > n.id && n.id != 0
}

// begin runs in the loop. It hands out ids, and finds where the engine starts.
func (n *creation) begin(c *commit) error {
	if err := n.check(c); err != nil {
		return err
	}
	c.storeClock() // so that the ids are never given again
	n.id, n.began, n.identity = c.newID(), c.now, c.progress.identity
	for _, t := range []*Table{n.source, n.output} {
		if t != nil && t.ID == 0 {
			t.ID, n.fresh = c.newID(), append(n.fresh, t)
			if err := t.prepare(); err != nil {
				return err
			}
		}
	}
	var extent storage.Extent
	if !n.isFresh(n.source) {
		extent = *c.extents[n.source.ID]
	}
	n.replay.next = extent.Next
	switch {
	case n.continues():
		n.history = n.core.Succeed(c.flow.instances[n.old.ID].core)
	case n.old != nil && n.old.Source == n.source.ID:
		n.offset = NewRows // the old engine has seen the rows so far
	case n.offset > extent.Next:
		return errOption(n.def.Option(spec.OptionOffset), "stream %q has no offset %d yet", n.source.Name, n.offset).
			WithHint("Its next row will have offset %d.", extent.Next)
	}
	return nil
}

// startAt moves the replay to an offset of the source, where 0 is the oldest row left.
func (n *creation) startAt(offset int64) error {
	if err := n.pin(); err != nil {
		return err
	}
	extent, err := n.pinned.Extent(n.source.ID)
	if offset == 0 {
		offset = extent.First
	}
	n.replay.next = offset
	return err
}

func (n *creation) pin() (err error) {
	if n.pinned.Snapshot == nil {
		n.pinned, err = n.leader.db.acquire()
	}
	return err
}

func (n *creation) unpin() {
	if n.pinned.Snapshot != nil {
		n.pinned.Release()
		n.pinned = state{}
	}
}

// refill gives a replacement the stored rows that it asked for, muted.
func (n *creation) refill(ctx context.Context) error {
	if n.whole = !n.history.Needed || n.replay.next == 0; !n.history.Needed {
		return nil
	}
	n.replay.times = timesFrom(n.def, n.source, n.history.Since)
	if n.source.Kind == Feed {
		return nil
	}
	if err := n.startAt(0); err != nil {
		return err
	}
	var err error
	if n.whole, err = n.reachesBack(); err != nil {
		return err
	}
	return n.rounds(ctx, -1)
}

// reachesBack reports whether the stream still has a row older than those
// asked for, or has lost none.
func (n *creation) reachesBack() (bool, error) {
	if n.replay.next == 0 {
		return true, nil
	}
	scan, err := scanStream(n.pinned.Snapshot, n.source, column.Selection{Columns: []int{n.replay.times.Column}}, 0)
	if err != nil {
		return false, err
	}
	defer scan.Close()
	rows, err := scan.Next()
	return rows != nil && !rows.Columns[0].IsNull(0) && rows.Columns[0].Ints[0] < n.history.Since, err
}

// catchUp runs a new engine from its snapshot file or its offset, stages its
// output, and checkpoints it.
func (n *creation) catchUp(ctx context.Context) error {
	resumed, err := n.resumeSnapshot(ctx)
	if err == nil && !resumed && n.offset != NewRows {
		err = n.startAt(n.offset)
	}
	if err != nil {
		return err
	}
	out := n.replay.out
	if n.output != nil {
		n.alerts = &streamWriter{leader: n.leader, table: n.output}
		var failure error
		out.Rows, out.Evidence = column.NewBatch(n.core.Output()), n.mapping.evidence
		out.Drain = func() {
			if failure == nil && out.Rows.Len() > 0 {
				var rows *column.Batch
				if rows, failure = n.mapping.convert(out.Rows, time.UnixMicro(n.began.Wall)); failure == nil {
					failure = n.alerts.add(rows.Slice(0, rows.Len()))
				}
			}
			out.Rows.Reset()
		}
		n.replay.check = func() error { return failure }
	}
	if err := n.rounds(ctx, -1); err != nil {
		return err
	}
	if n.alerts != nil {
		out.Drain()
		if err := cmp.Or(n.replay.check(), n.alerts.seal()); err != nil {
			return err
		}
	}
	n.saving = startSaving(n.core, n.replay.next, 0, n.began)
	for last := false; !last && err == nil; {
		if err = n.leader.db.store.Room(); err == nil {
			last, err = n.saving.step(n.leader, n.id)
		}
	}
	return err
}

// rounds replays up to an offset, or if that is negative until it is nearly at the end.
func (n *creation) rounds(ctx context.Context, to int64) error {
	db, rebased := n.leader.db, n.replay.adjust
	n.replay.adjust = func(now *spec.Clock) {
		now.Cramped = n.core.Stats().Memory > db.options.EngineMemory
		if rebased != nil {
			rebased(now)
		}
	}
	defer func() { n.replay.adjust = rebased }()
	for range catchUpRounds {
		if err := n.pin(); err != nil {
			return err
		}
		from := n.replay.next
		err := n.replayTo(ctx, n.pinned, to)
		if to < 0 {
			n.unpin()
		}
		if err != nil || n.replay.next-from <= catchUpRows {
			return err
		}
	}
	return nil
}

// replayTo replays up to an offset, or to the end if that is negative.
func (n *creation) replayTo(ctx context.Context, s state, to int64) error {
	if n.isFresh(n.source) {
		return nil
	}
	if s.catalog.tablesByID[n.source.ID] == nil {
		return errCatalogChanged
	}
	extent, err := s.Extent(n.source.ID)
	if err != nil {
		return err
	}
	if n.replay.next < extent.First {
		if n.offset == NewRows && !n.files.loaded {
			return errCatalogChanged
		}
		return errDropped(n.source, n.replay.next, extent.First)
	}
	if to < 0 || to > extent.Next {
		to = extent.Next
	}
	return n.replay.upTo(ctx, s.Snapshot, to)
}

// install runs in the loop, and puts the engine to work between two commits.
func (n *creation) install(c *commit) error {
	if err := n.check(c); err != nil {
		return err
	}
	s, err := c.settle()
	if err != nil {
		return err
	}
	defer s.Release()
	in := &instance{core: n.core, Engine: &Engine{ID: n.id, Definition: n.def, Source: n.source.ID, Width: len(n.source.Columns)}}
	in.files = n.files
	if n.output != nil {
		in.Output = n.output.ID
	}
	if n.expected != nil {
		in.Expected = n.expected.ID
	}
	if n.continues() {
		err = n.takeOver(c, s, in)
	} else {
		err = n.start(c, s, in)
	}
	in.filed = in.core.Stats().RowsIn
	c.measure(in)
	if err != nil || n.expected == nil {
		return err
	}
	return c.listExpected(s, in, n.expected)
}

// enter adds the engine and its tables to the catalog and the flow.
func (n *creation) enter(c *commit, in *instance) error {
	if feed := c.catalog.Tables[in.Name()]; feed != nil && feed.ID != n.source.ID {
		c.remove(reference{EngineObject, feed.Name})
	}
	if n.narrow != nil {
		n.fresh = append(n.fresh, n.source)
	}
	for _, t := range n.fresh {
		if err := c.putTable(t); err != nil {
			return err
		}
	}
	c.touch(in)
	c.flow.instances[in.ID] = in
	return cmp.Or(c.put(object{Engine: in.Engine}), c.rewire(c.catalog))
}

func (n *creation) start(c *commit, s state, in *instance) error {
	// The old engine's last alerts come first. The new one must not miss them if
	// it reads them, so they are held back until it has caught up.
	var last *instance
	if n.old != nil {
		if last = c.flow.instances[n.old.ID]; last != nil && n.old.Output != n.source.ID && !c.catalog.flows(n.old.Output, n.source.ID, nil) {
			c.resolveReplaced(last)
			last = nil
			if err := c.dropEngine(n.old, false); err != nil {
				return err
			}
		} else {
			c.forgetEngine(n.old)
		}
	}
	if err := n.enter(c, in); err != nil {
		return err
	}
	c.publishCheckpoint(in, n.saving)
	if n.alerts != nil {
		if err := c.appendStream(n.alerts); err != nil {
			return err
		}
	}
	n.replay.out, n.replay.adjust, n.replay.check = &in.out, nil, nil
	if err := n.replayTo(c.ctx(), s, -1); err != nil {
		return err
	}
	in.next = n.replay.next
	if last != nil {
		c.resolveReplaced(last)
		c.drain(last)
	}
	return c.endTransaction()
}

func (n *creation) takeOver(c *commit, s state, in *instance) error {
	old := c.flow.instances[n.old.ID]
	if n.history.Needed {
		if err := n.replayTo(c.ctx(), s, -1); err != nil {
			return err
		}
	}
	c.forgetEngine(n.old)
	if err := n.enter(c, in); err != nil {
		return err
	}
	// Alerts are resolved in the table where they fired.
	out := &in.out
	if old.Output != in.Output && old.Output != 0 && in.Definition.Kind == spec.Anomaly {
		out = &old.out
	}
	in.next = old.next
	if resolved := in.core.Adopt(old.core, n.whole, c.now, out); resolved > 0 {
		c.say(sqlerr.Noticef("replacing engine %q resolved %d of its alerts", in.Name(), resolved).
			WithHint("A metric keeps its alerts through an edit if it has a label: write AS 'name' after it."))
	}
	c.drain(old)
	return cmp.Or(c.endTransaction(), c.checkpointNow(in, false))
}
