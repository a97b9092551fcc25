package flow

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/committed"
	"tocsin/engine/deleted"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxRecentBlocks bounds what one commit adds to committed.Recent.
const maxRecentBlocks = 16

// Current returns a table as it is now, if the rows built for t still fit it.
func (c *Commit) Current(t *catalog.Table) (*catalog.Table, error) {
	now := c.Catalog.TableByID(t.ID)
	if now == nil {
		return nil, c.ErrGone(t)
	}
	if now.Revision != t.Revision {
		return nil, errConstrained(t)
	}
	return now, now.CheckAdded(len(t.Columns))
}

func errConstrained(t *catalog.Table) error {
	return sqlerr.New(sqlerr.SerializationFailure, "relation %q got a constraint while the transaction wrote to it", t.Name).
		WithHint("Run the transaction again.")
}

// ErrGone refuses the commit of a write to a table whose ID no longer exists.
func (c *Commit) ErrGone(t *catalog.Table) error {
	if next := c.Catalog.Tables[t.Name]; next != nil && next.Replaces == t.ID {
		return errConstrained(t)
	}
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q was dropped while the transaction wrote to it", t.Name)
}

// Append appends a sealed appender's rows to their stream, passes them to its engines,
// and returns the offset of the first.
func (c *Commit) Append(a *table.Appender) (first int64, err error) {
	t, err := c.Current(a.Table)
	if err != nil {
		return 0, err
	}
	stream := c.table(t.ID)
	first = stream.extent.Next
	return first, a.Each(t, len(stream.readers) > 0, func(e storage.Entry, rows *column.Batch) error {
		return c.appendBlock(stream, &e, rows)
	})
}

// AppendRows is Append for rows that the commit has made itself. It keeps no reference to them.
func (c *Commit) AppendRows(stream storage.ID, rows *column.Batch) error {
	// Only a large output can use up the disk's reserve, and a DROP on a full
	// disk must be able to resolve its alerts.
	if rows.Full() {
		if err := cmp.Or(c.Err(), c.set.host.Store.Room()); err != nil {
			return err
		}
	}
	e, err := c.set.Stager.Pack(stream, rows, nil)
	if err != nil {
		return err
	}
	if e.Blob.Size > 0 {
		c.staged = append(c.staged, stagedBlob{stream, e.Blob})
	}
	return c.appendBlock(c.table(stream), &e, rows)
}

// appendBlock gives a block its offsets and clock, and its rows to the stream's
// engines. rows may be nil if there are none.
func (c *Commit) appendBlock(t *tableState, e *storage.Entry, rows *column.Batch) error {
	e.First, e.Last = t.extent.Next, clock.Commit(t.now)
	e.Last.Rows, e.Last.Begins = e.Rows, !t.begun
	if !t.begun && t.failed != "" {
		c.Say(sqlerr.Warningf("engine %q has failed, and does not check these rows", t.failed).
			WithHint("See last_error in tocsin.engines, then replace the engine."))
	}
	t.begun, t.extent.Next, t.extent.Bytes = true, e.End(), t.extent.Bytes+e.Size()
	c.Write.PutEntry(t.id, e)
	if e.Blob.Size == 0 && len(c.blocks) < maxRecentBlocks && c.set.host.Latest.Awaited() {
		c.blocks = append(c.blocks, committed.TableBlock{Table: t.id, Entry: *e})
	}
	for _, in := range t.readers {
		for from := 0; from < rows.Len(); from += replay.StepRows {
			if err := c.apply(in, rows, from, min(from+replay.StepRows, rows.Len())); err != nil {
				return err
			}
		}
	}
	return nil
}

// apply gives an engine one step of rows, under the limit that its memory now calls for.
func (c *Commit) apply(in *Instance, rows *column.Batch, from, to int) error {
	if c.request.Undo {
		if err := c.Err(); err != nil {
			return err
		}
	}
	c.touch(in)
	c.updateLimit(in)
	n, before, started := to-from, in.Engine.Stats().Misfits, time.Now()
	in.fed = true
	err := c.Call(in, in, func(now spec.Clock, out *spec.Output) {
		in.Engine.At(in.Offset)
		next := in.Engine.Apply(rows, from, to, now, out)
		from, in.Offset = next, in.Offset+int64(next-from)
	})
	if err != nil {
		return err
	}
	in.work += time.Since(started) + replayOverhead
	after := in.Engine.Stats()
	in.misfits.Add(after.Misfits, before)
	in.account.Hold(after.Memory)
	return c.keepUp(in, n)
}

// Call repeats a call that changes the engine of in until it is done. What it writes goes to
// the output of writer, which is in but for a replacement, by the end of the transaction.
func (c *Commit) Call(in, writer *Instance, call func(now spec.Clock, out *spec.Output)) error {
	c.touch(in)
	c.touch(writer)
	in.changed = true
	now := c.clockOf(in)
	return writer.out.Collect(func() {
		c.running = in
		call(now, &writer.out)
		c.running = nil
	}, func() error { return c.takeOutput(writer) })
}

func (c *Commit) clockOf(in *Instance) spec.Clock {
	now := c.touchTable(in.source).now
	now.Limit = in.Limit
	return now
}

// takeOutput appends what an engine has written to its output table.
func (c *Commit) takeOutput(in *Instance) error {
	c.takeAlerts(in)
	if in.out.Rows == nil || in.out.Rows.Len() == 0 {
		return nil
	}
	defer in.out.Rows.Reset()
	rows, err := in.mapping.Convert(in.out.Rows, c.Wall())
	if err != nil {
		return err
	}
	return c.AppendRows(in.Def.Output, rows)
}

// EndTransaction lets what the engines have written so far run its course.
// A commit ends with it, and has one after each event.
func (c *Commit) EndTransaction() error {
	if len(c.engines) > 0 {
		if err := c.endEngines(); err != nil {
			return err
		}
	}
	for _, t := range c.tables {
		t.begun = false
	}
	return nil
}

func (c *Commit) endEngines() error {
	for i := 0; i < len(c.engines) && c.redefines(); i++ {
		// One that has been removed is in no flow, and may have written its last alerts.
		if in := c.engines[i]; !c.runs(in) {
			if err := c.takeOutput(in); err != nil {
				return err
			}
		}
	}
	for in := range c.instances {
		if !in.touched {
			continue
		}
		if in.fed {
			in.fed = false
			if err := c.Call(in, in, in.Engine.EndTransaction); err != nil {
				return err
			}
		}
		if err := c.takeOutput(in); err != nil {
			return err
		}
	}
	return nil
}

// warnOfMisfits gives the statement its one WARNING about rows out of place.
func (c *Commit) warnOfMisfits() {
	var reports []string
	for _, in := range c.engines {
		if in.misfits != (spec.Misfits{}) {
			reports = append(reports, fmt.Sprintf("engine %q: %s", in.Def.Name(), in.misfits.Describe()))
			if in.misfits.Late > 0 && in.Def.Definition.Option("max_behind").Given() {
				reports[len(reports)-1] += "; a row older than max_behind is late too"
			}
		}
	}
	if len(reports) > 0 {
		c.Say(sqlerr.Warningf("%s", strings.Join(reports, "; ")).
			WithHint("The rows are stored, but are in no window. tocsin.keys counts them by key."))
	}
}

// DropRows moves a stream's first offset, and deletes the blocks before it.
func (c *Commit) DropRows(stream storage.ID, blocks *storage.Blocks, first int64) error {
	extent := c.Extent(stream)
	if extent.Deleted > 0 {
		s, err := c.Read()
		if err != nil {
			return err
		}
		defer s.Release()
		if err := deleted.Drop(c.Write, s.Snapshot, stream, extent, first); err != nil {
			return err
		}
	}
	extent.First, extent.Bytes = first, extent.Bytes-blocks.Bytes
	c.set.host.Store.NoteGarbage(c.Write.DropBlocks(stream, blocks))
	return nil
}
