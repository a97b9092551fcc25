package flow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/pipeline"
	"tocsin/storage/sqlerr"
)

// Request is one change, which happens whole or not at all.
type Request struct {
	// Streams are those that it brings rows for. Their flows are locked, and while it
	// waits their timers do not count that as silence.
	Streams []storage.ID
	// Tables, if set, names further tables or jobs whose flows it needs under a
	// catalog. It is called again if the catalog changes meanwhile.
	Tables func(*catalog.Catalog) []storage.ID
	// Defines lets it change the catalog. It must have the flow of all that it changes there.
	Defines bool
	// Prepare, if set, is work that needs no lock but counts as waiting.
	Prepare func() error
	// Change runs with the locks held. Unless it Defines, it may be run again after a failure.
	Change func(*Commit) error
	// InMemory says that Change does not read the store. It then runs on the caller's goroutine.
	InMemory bool
	// Undo has engines keep before-images, and lets the request be cancelled between any two
	// steps. Without it, the engines of a request that fails are recovered from the store.
	Undo bool

	stopsEngine bool
}

// Only is Request.Tables for ids that do not depend on the catalog.
func Only(ids ...storage.ID) func(*catalog.Catalog) []storage.ID {
	return func(*catalog.Catalog) []storage.ID { return ids }
}

// Run makes a change, and returns once it is durable, with all that it has read. It
// can be cancelled until it joins a group commit; its outcome is then the disk's.
func (s *Set) Run(ctx context.Context, r Request) ([]sqlerr.Notice, error) {
	if r.InMemory {
		return s.run(ctx, r)
	}
	// A failed disk may keep a goroutine that reads it, and the caller must be answered.
	type answer struct {
		notices []sqlerr.Notice
		err     error
	}
	done := make(chan answer, 1)
	go func() {
		notices, err := s.run(ctx, r)
		done <- answer{notices, err}
	}()
	select {
	case a := <-done:
		return a.notices, a.err
	case <-s.host.Store.Failed():
	}
	select {
	case a := <-done:
		return a.notices, a.err
	case <-time.After(time.Second): // it is stuck for good, and no longer uses what the caller owns
		return nil, s.host.Store.Err()
	}
}

func (s *Set) run(ctx context.Context, r Request) ([]sqlerr.Notice, error) {
	s.requests.Add(1)
	defer s.requests.Add(-1)
	if err := cause(ctx, s.ended); err != nil {
		return nil, err
	}
	c := s.newCommit(ctx, r)
	defer c.close()
	if r.Prepare != nil {
		if err := r.Prepare(); err != nil {
			return nil, err
		}
	}
	for {
		ran, err := c.attempt()
		if c.faulty == nil {
			if err != nil {
				return nil, err
			}
			return c.answer(), nil
		}
		// An engine that has panicked is stopped, and the request then goes on without it.
		if err := s.stopEngine(c.faulty); err != nil {
			return nil, err
		}
		if ran && r.Defines {
			return nil, err
		}
	}
}

// attempt runs the change under its locks, and then waits for the disk without them.
func (c *Commit) attempt() (ran bool, err error) {
	c.faulty = nil
	if err := c.lock(); err != nil {
		return false, err
	}
	c.faulty = c.findFaulty()
	if c.faulty == nil {
		ran, err = true, c.execute()
	}
	var few [4]*pipeline.Group[contents]
	groups := few[:0]
	for _, f := range c.locked {
		groups = append(groups, f.last)
	}
	unlockAll(c.locked)
	if err != nil && c.ctx.Err() != nil {
		return ran, err
	}
	// A refusal waits too: whoever tries again must see the commit that caused it.
	for _, g := range append(groups, c.group) {
		err = cmp.Or(err, g.Wait())
	}
	return ran, err
}

// lock takes the locks of the flows that the request needs, under a layout that is still current then.
func (c *Commit) lock() error {
	for {
		c.findFlows()
		if err := lockAll(c.ctx, c.set.ended, c.locked); err != nil {
			return err
		}
		if c.layout == c.set.layout.Load() {
			return nil
		}
		held := slices.Clone(c.locked)
		c.findFlows()
		if slices.Equal(held, c.locked) {
			return nil
		}
		unlockAll(held)
	}
}

// findFlows looks up the request's flows in the current layout, and moves its waits there.
// An id with no flow is that of something dropped, which Change finds out.
func (c *Commit) findFlows() {
	c.layout, c.locked = c.set.layout.Load(), c.locked[:0]
	add := func(id storage.ID) {
		if f := c.layout.flows[id]; f != nil && !slices.Contains(c.locked, f) {
			c.locked = append(c.locked, f)
		}
	}
	for _, id := range c.request.Streams {
		add(id)
	}
	if c.request.Tables != nil {
		for _, id := range c.request.Tables(c.layout.catalog) {
			if id != catalogLock {
				add(id)
			}
		}
	}
	if c.request.Defines {
		add(catalogLock)
	}
	// All take their locks in one order, with those that everybody shares last.
	slices.SortFunc(c.locked, func(a, b *flow) int { return cmp.Compare(b.id, a.id) })
	for i := range c.waits {
		w := &c.waits[i]
		if f := c.layout.flows[w.stream]; f != nil && f.clock != w.Flow {
			c.set.clock.Move(&w.Wait, f.clock)
		}
	}
}

// answer does the work that was left for when the change is durable.
func (c *Commit) answer() []sqlerr.Notice {
	for _, work := range c.after {
		c.notices = append(c.notices, work()...)
	}
	return c.notices
}
