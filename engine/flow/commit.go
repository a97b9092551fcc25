package flow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/committed"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/pipeline"
	"tocsin/storage/sqlerr"
)

// Commit is a request while it holds its flows. Either all that it changes joins a
// group commit, or none of it does. It must not be used after Change has returned.
type Commit struct {
	// Write takes the changes to the store.
	Write *storage.Write
	// Catalog has the commit's own changes, and all earlier ones to its flows.
	Catalog *catalog.Catalog

	set     *Set
	ctx     context.Context
	request Request
	waits   []streamWait
	layout  *layout
	// locked are the flows held. flows is the same, until a change to the catalog regroups them.
	locked, flows []*flow
	// faulty is an engine that must be stopped before the request can run.
	faulty *Instance
	// group is the one that the commit has joined, if any.
	group *pipeline.Group[contents]
	changes
}

// changes is what one attempt has done.
type changes struct {
	wall int64
	// tables and engines are those that it has touched, and created the tables that are in no flow yet.
	tables  []*tableState
	engines []*Instance
	created map[storage.ID]*tableState
	// running is the engine that is being called.
	running *Instance
	// staged lists the blobs to discard if the commit fails.
	staged []stagedBlob
	rows   []writtenRow
	blocks []committed.TableBlock
	// storesClock has the commit written even if it is empty.
	storesClock bool
	// alerts are for the stage, and holdsStage is set once the commit has the stage's flow.
	alerts     []Alerts
	holdsStage bool
	notices    []sqlerr.Notice
	after      []func() []sqlerr.Notice
}

type streamWait struct {
	stream storage.ID
	clock.Wait
}

type stagedBlob struct {
	owner storage.ID
	blob  storage.Blob
}

// newCommit starts the waits of a request that has just arrived.
func (s *Set) newCommit(ctx context.Context, r Request) *Commit {
	c, _ := s.commits.Get().(*Commit)
	if c == nil {
		c = &Commit{set: s}
	}
	c.ctx, c.request = ctx, r
	for _, id := range r.Streams {
		if f := s.layout.Load().flows[id]; f != nil {
			c.waits = append(c.waits, streamWait{id, s.clock.Arrive(f.clock)})
		}
	}
	return c
}

// close ends the waits, and leaves the commit's memory to a later one.
func (c *Commit) close() {
	for _, w := range c.waits {
		c.set.clock.Answer(w.Wait)
	}
	c.forgetChanges()
	clear(c.locked)
	*c = Commit{Write: c.Write, set: c.set, waits: c.waits[:0], locked: c.locked[:0], changes: c.changes}
	c.set.commits.Put(c)
}

func (c *Commit) forgetChanges() {
	clear(c.tables)
	clear(c.engines)
	clear(c.blocks)
	c.changes = changes{tables: c.tables[:0], engines: c.engines[:0], blocks: c.blocks[:0]}
}

// execute runs the change, and then keeps it or undoes it.
func (c *Commit) execute() error {
	if err := c.Err(); err != nil {
		return err
	}
	c.forgetChanges()
	if c.Write == nil {
		c.Write = c.set.host.Store.NewWrite()
	}
	c.Catalog, c.flows, c.wall = c.layout.catalog, c.locked, c.set.clock.Advance().Wall
	err := sqlerr.Protect(c.set.host.Log, func() error {
		if err := c.request.Change(c); err != nil {
			return err
		}
		return c.finish()
	})
	if c.holdsStage {
		c.set.Stage.End(err == nil)
	}
	if err != nil {
		c.undo(err)
		c.faulty = c.findFaulty()
		return err
	}
	c.keep()
	return nil
}

// finish does what is left that can fail.
func (c *Commit) finish() error {
	if c.redefines() {
		if err := c.regroup(); err != nil {
			return err
		}
	}
	if err := c.EndTransaction(); err != nil {
		return err
	}
	if err := c.runStage(); err != nil {
		return err
	}
	c.warnOfMisfits()
	for _, in := range c.engines {
		if err := c.checkpointIfDue(in); err != nil {
			return err
		}
	}
	if c.request.Undo {
		return c.Err()
	}
	return nil
}

// keep hands the change to the group commit, and shows it to the next holders of the flows.
func (c *Commit) keep() {
	if c.redefines() {
		c.retireFlows()
	}
	changed := func(t *tableState) bool { return t.extent != t.before }
	if c.storesClock || !c.Write.Empty() || slices.ContainsFunc(c.tables, changed) {
		c.group = c.set.pipeline.Join(c.addTo)
		for _, f := range c.locked {
			f.last = c.group
		}
	}
	c.keepRows()
	for _, t := range c.tables {
		t.touched = false
	}
	for _, in := range c.engines {
		c.keepEngine(in)
	}
	if c.redefines() {
		c.showFlows()
	}
}

// Context is the request's.
func (c *Commit) Context() context.Context { return c.ctx }

// Err says why the commit should give up, or is nil.
func (c *Commit) Err() error { return cause(c.ctx, c.set.ended) }

// Say gives the statement notices, if it succeeds.
func (c *Commit) Say(notices ...sqlerr.Notice) { c.notices = append(c.notices, notices...) }

// After leaves work for when the commit is durable and holds no lock.
func (c *Commit) After(work func() []sqlerr.Notice) { c.after = append(c.after, work) }

// StoreClock makes sure that the commit is written, and with it the clock and the counters.
// It cannot fail, and has an error so that it can serve as a Change.
func (c *Commit) StoreClock() error {
	c.storesClock = true
	return nil
}

// Wall is the system's time at the start of the commit.
func (c *Commit) Wall() time.Time { return time.UnixMicro(c.wall) }

// Now returns a stream's clock, which stays the same throughout the commit.
func (c *Commit) Now(stream storage.ID) spec.Clock { return c.table(stream).now }

// Extent returns a table's extent, which the caller may change.
func (c *Commit) Extent(table storage.ID) *storage.Extent { return &c.table(table).extent }

// Read waits until the earlier changes to the commit's flows are durable, and returns
// a state that has them. The caller must release it.
func (c *Commit) Read() (committed.State, error) {
	for _, f := range c.locked {
		if err := f.last.Wait(); err != nil {
			return committed.State{}, err
		}
	}
	return c.set.host.Latest.Acquire()
}

// table returns a table of the commit's flows, or one that it creates, touched.
func (c *Commit) table(id storage.ID) *tableState {
	for _, f := range c.locked {
		if t := f.tables[id]; t != nil {
			return c.touchTable(t)
		}
	}
	if c.layout.flows[id] != nil {
		panic(fmt.Sprintf("the flow of table %d is not locked", id))
	}
	if c.created[id] == nil {
		if c.created == nil {
			c.created = map[storage.ID]*tableState{}
		}
		c.created[id] = &tableState{id: id}
	}
	return c.touchTable(c.created[id])
}

// touchTable notes a table's extent and reads its clock, the first time. Rows get the
// clock of their arrival, and all else one that is ahead of no row that still waits.
func (c *Commit) touchTable(t *tableState) *tableState {
	if t.touched {
		return t
	}
	t.touched, t.begun, t.before = true, false, t.extent
	c.tables = append(c.tables, t)
	var now spec.Clock
	if i := slices.IndexFunc(c.waits, func(w streamWait) bool { return w.Flow == t.clock }); i >= 0 {
		now = c.set.clock.AtArrival(t.id, c.waits[i].Wait)
	} else {
		now = c.set.clock.BeforeWaiting(t.id, t.clock)
	}
	t.now = spec.Clock{Wall: c.wall, Running: max(now.Running, t.now.Running), Down: now.Down}
	return t
}
