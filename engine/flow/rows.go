package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// flow is the running engines, and the streams that connect them.
type flow struct {
	instances map[storage.ID]*instance
	// order has each engine after all that feed it.
	order   []*instance
	readers map[storage.ID][]*instance
	// stopped names, by source, an engine that has failed.
	stopped map[storage.ID]string
	// memory is the sum of the instances', and saving counts their checkpoints under way.
	memory int64
	saving int
}

// instance is a running engine.
type instance struct {
	*Engine
	core spec.Engine
	// next is the offset of the next row, and sequence the number of the next event.
	next     int64
	sequence uint64
	checkpoints
	out     spec.Output
	mapping *mapping
	// memory is as of the row at offset measured.
	memory, measured int64

	// toucher is the commit that lists the instance. fed is set while it has had
	// rows of that commit's current transaction.
	toucher *commit
	fed     bool
	misfits spec.Misfits
}

// rewire connects the instances as the catalog says, and forgets those that it lacks.
func (l *leader) rewire(catalog *Catalog) error {
	f := flow{instances: map[storage.ID]*instance{}, readers: map[storage.ID][]*instance{}, stopped: map[storage.ID]string{}}
	for _, e := range catalog.flowOrder() {
		in := l.flow.instances[e.ID]
		if in == nil || e.Failure != "" {
			f.stopped[e.Source] = e.Name()
			continue
		}
		f.instances[e.ID], f.order, f.readers[e.Source] = in, append(f.order, in), append(f.readers[e.Source], in)
		f.memory += in.memory
		if in.saving != nil {
			f.saving++
		}
		if e.Output == 0 {
			continue
		}
		m, err := mapOutput(e.Definition, in.core.Output(), catalog.tablesByID[e.Source], catalog.tablesByID[e.Output])
		if err != nil {
			return err
		}
		in.mapping, in.out.Evidence, in.out.Drain = m, m.evidence, func() { l.commit.drain(in) }
		if in.out.Rows == nil {
			in.out.Rows = column.NewBatch(in.core.Output())
		}
	}
	l.flow = f
	return nil
}

func (c *commit) touch(in *instance) {
	if in.toucher != c {
		in.toucher = c
		c.touched = append(c.touched, in)
	}
}

func (c *commit) measure(in *instance) {
	memory := in.core.Stats().Memory
	c.flow.memory += memory - in.memory
	in.memory, in.measured = memory, in.next
}

// publish appends a block to a stream, and passes its rows to the stream's
// engines. rows may be nil if there are none.
func (c *commit) publish(t *Table, e *storage.Entry, rows *column.Batch) error {
	now := c.now
	now.Cramped = c.flow.memory > c.db.options.EngineMemory
	extent := c.extent(t.ID)
	e.First, e.Last = extent.Next, commitAt(now)
	e.Last.Rows = e.Rows
	if e.Last.Begins = !slices.Contains(c.begun, t.ID); e.Last.Begins {
		c.begun = append(c.begun, t.ID)
		if name, ok := c.flow.stopped[t.ID]; ok {
			c.say(sqlerr.Warningf("engine %q has failed, and does not check these rows", name).
				WithHint("See last_error in tocsin.engines, then replace the engine."))
		}
	}
	extent.Next, extent.Bytes = e.End(), extent.Bytes+e.Size()
	c.w.PutEntry(t.ID, e)
	if e.Blob.Size == 0 && len(c.blocks) < maxFreshBlocks && c.db.followed.Load() {
		c.blocks = append(c.blocks, tableBlock{t.ID, *e})
	}
	for _, in := range c.flow.readers[t.ID] {
		c.apply(in, rows, now)
		c.failure = cmp.Or(c.failure, c.keepUp(in, rows.Len()))
	}
	return c.failure
}

func (c *commit) apply(in *instance, rows *column.Batch, now spec.Clock) {
	c.touch(in)
	in.core.At(in.next)
	in.fed, in.next = true, in.next+int64(rows.Len())
	started := time.Now()
	m := in.core.Apply(rows, now, &in.out)
	in.work += time.Since(started) + replayOverhead
	in.misfits = spec.Misfits{
		Late: in.misfits.Late + m.Late, Ahead: in.misfits.Ahead + m.Ahead,
		Skipped: in.misfits.Skipped + m.Skipped, Unfilled: in.misfits.Unfilled + m.Unfilled,
	}
	const measureRows = 1024
	if in.next-in.measured >= measureRows {
		c.measure(in)
	}
}

// drain appends what an engine has written to its output table. It is called
// from inside engines, so it leaves its error in c.failure.
func (c *commit) drain(in *instance) {
	if in.out.Rows == nil || in.out.Rows.Len() == 0 {
		return
	}
	if c.failure == nil {
		c.failure = c.appendOutput(in)
	}
	in.out.Rows.Reset()
}

func (c *commit) appendOutput(in *instance) error {
	rows, err := in.mapping.convert(in.out.Rows, time.UnixMicro(c.now.Wall))
	if err != nil {
		return err
	}
	// Only a large output can use up the disk's reserve, and a DROP on a full
	// disk must be able to resolve its alerts.
	if rows.Full() {
		if err := cmp.Or(c.ctx().Err(), c.db.store.Room()); err != nil {
			return err
		}
	}
	t := c.catalog.tablesByID[in.Output]
	e, err := c.packer.Pack(c.db.store, c.log, t.ID, rows, nil)
	if err != nil {
		return err
	}
	if e.Blob.Size > 0 {
		c.staged = append(c.staged, stagedBlob{t.ID, e.Blob})
	}
	return c.publish(t, &e, rows)
}

// endTransaction lets what the engines have written so far run its course.
func (c *commit) endTransaction() error {
	if len(c.touched) > 0 {
		for _, in := range c.flow.order {
			if in.toucher != nil && in.toucher != c {
				continue // it is in the midst of the commit that this one overtakes
			}
			if in.fed {
				in.fed = false
				in.core.EndTransaction(c.now, &in.out)
			}
			c.drain(in)
		}
	}
	c.begun = c.begun[:0]
	return c.failure
}

// warnOfMisfits gives the statement its one WARNING about rows out of place.
func (c *commit) warnOfMisfits() {
	var reports []string
	for _, in := range c.touched {
		if in.misfits == (spec.Misfits{}) {
			continue
		}
		var counts []string
		for _, kind := range []struct {
			n    int64
			what string
		}{
			{in.misfits.Late, "late row%s (older than the newest of the same key)"},
			{in.misfits.Ahead, "row%s too far ahead of the server's clock"},
			{in.misfits.Skipped, "skipped row%s (no time, or no room for another key)"},
			{in.misfits.Unfilled, "empty window%s skipped in too long a gap"},
		} {
			if kind.n == 1 {
				counts = append(counts, "1 "+fmt.Sprintf(kind.what, ""))
			} else if kind.n > 1 {
				counts = append(counts, fmt.Sprintf("%d "+kind.what, kind.n, "s"))
			}
		}
		reports = append(reports, fmt.Sprintf("engine %q: %s", in.Name(), strings.Join(counts, ", ")))
		in.misfits = spec.Misfits{}
	}
	if len(reports) > 0 {
		c.say(sqlerr.Warningf("%s", strings.Join(reports, "; ")).
			WithHint("The rows are stored, but are in no window. tocsin.keys counts them by key."))
	}
}

// tick runs the engines' timers, and stores the clock if that is due.
func (l *leader) tick(ctx context.Context) error {
	l.db.store.Measure()
	var culprit *Engine
	_, err := l.do(ctx, func(c *commit) error {
		defer func() {
			if c.running != nil {
				culprit = c.running.Engine
			}
		}()
		return c.tick()
	})
	if culprit != nil && sqlerr.Is(err, sqlerr.InternalError) {
		// It would fail again at each tick, and hold up the others' timers.
		_, _ = l.do(ctx, func(c *commit) error { c.stopEngine(culprit, err); return nil })
	}
	return err
}

func (c *commit) tick() error {
	if c.db.store.Room() != nil {
		return nil
	}
	for _, in := range c.flow.order {
		if err := c.record(in, event{kind: tickEvent}); err != nil {
			return err
		}
		c.measure(in)
		if err := c.checkpointIfDue(in); err != nil {
			return err
		}
	}
	if c.db.options.Clock != nil || c.now.Running+c.now.Down-c.heartbeat >= heartbeatInterval.Microseconds() {
		c.storeClock()
	}
	return nil
}

// stopEngine takes an engine out of service until it is replaced or dropped.
func (c *commit) stopEngine(e *Engine, cause error) {
	if c.catalog.Engines[e.Name()] != e {
		return
	}
	c.db.log.Error("engine stopped", "engine", e.Name(), "error", cause)
	if in := c.flow.instances[e.ID]; in != nil {
		c.abandonCheckpoint(c.w, in)
	}
	stopped := *e
	stopped.Failure = cause.Error()
	c.failure = cmp.Or(c.failure, c.put(object{Engine: &stopped}), c.rewire(c.catalog))
}
