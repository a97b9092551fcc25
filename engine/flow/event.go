package flow

import (
	"context"
	"time"

	"tocsin/engine/replay"
	"tocsin/engine/spec"
)

// The clock is stored this often even if nothing else is.
const heartbeatInterval = time.Second

// Record makes an event happen to an engine now, as a transaction of its own, and stores it for replays.
func (c *Commit) Record(in *Instance, e replay.Event) error {
	c.touch(in)
	wasChanged, changed, started := in.changed, false, time.Now()
	err := c.Call(in, in, func(now spec.Clock, out *spec.Output) {
		e.Offset, e.Now = in.Offset, now
		changed = e.Happen(in.Engine, out) || changed
	})
	in.changed = wasChanged || changed
	if err != nil || !changed {
		return err
	}
	in.work += time.Since(started)
	c.putEvent(in, &e)
	return c.EndTransaction()
}

func (c *Commit) putEvent(in *Instance, e *replay.Event) {
	c.Write.PutEvent(in.ID, in.Sequence, e.Append(nil))
	in.Sequence++
	in.work += eventOverhead
}

// updateLimit records a change in what an engine must do without. That depends on other
// engines' memory, so a replay could not work it out.
func (c *Commit) updateLimit(in *Instance) {
	limit := in.account.Limit()
	if limit == in.Limit {
		return
	}
	c.touch(in)
	in.Limit = limit
	c.putEvent(in, &replay.Event{Kind: replay.LimitEvent, Offset: in.Offset, Now: c.clockOf(in)})
}

// startTicks has each flow run its timers, on a goroutine of its own, unless it is still at the last run.
func (s *Set) startTicks(ctx context.Context) error {
	s.host.Store.Measure()
	s.clock.Advance()
	for _, f := range s.layout.Load().withEngines {
		wasTicking := f.ticking.Swap(true)
		if wasTicking {
			continue
		}
		s.goWork(func() {
			defer f.ticking.Store(false)
			_, err := s.run(ctx, Request{Tables: Only(f.id), Change: (*Commit).tick})
			f.tickFaults.set, f.tickFaults.what = s, "timers"
			f.tickFaults.note(err)
		})
	}
	return nil
}

// Tick runs the timers of one flow after another, and stores the clock.
func (s *Set) Tick(ctx context.Context) error {
	s.host.Store.Measure()
	for _, f := range s.layout.Load().withEngines {
		if _, err := s.Run(ctx, Request{Tables: Only(f.id), Change: (*Commit).tick}); err != nil {
			return err
		}
	}
	return s.heartbeat(ctx)
}

func (c *Commit) tick() error {
	if c.set.host.Store.Room() != nil {
		return nil
	}
	for in := range c.instances {
		c.updateLimit(in)
		if err := c.Record(in, replay.Event{Kind: replay.TickEvent}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) heartbeat(ctx context.Context) error {
	if s.host.Store.Room() != nil {
		return nil
	}
	_, err := s.Run(ctx, Request{Change: (*Commit).StoreClock})
	return err
}
