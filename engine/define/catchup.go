package define

import (
	"context"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/engine/table"
	"tocsin/storage/block"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// A new engine catches up with no lock held, in rounds, until it is this
// close or has tried that often. Writers wait only for the rest.
const (
	catchUpRows   = column.BatchRows
	catchUpRounds = 16
)

// adjust keeps an engine that is catching up within the memory that live engines leave.
func (n *creation) adjust(now *spec.Clock, _ block.Commit) error {
	if n.rebased {
		now.Running, now.Down = max(now.Running, n.began.Running), max(now.Down, n.began.Down)
	}
	n.memory.Hold(n.engine.Stats().Memory)
	switch {
	case n.memory.Fits():
	case n.continues():
		return sqlerr.New(sqlerr.OutOfMemory, "the new metrics of engine %q need more than the %d MiB that other engines leave", n.def.Name.Value, n.memory.Room()>>20).
			WithHint("Give them a shorter window, or raise --engine-memory.")
	default:
		now.Limit = spec.NoGrowth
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
	n.replay.Next = offset
	return err
}

func (n *creation) pin() (err error) {
	if n.pinned.Snapshot == nil {
		n.pinned, err = n.host.Latest.Acquire()
	}
	return err
}

func (n *creation) unpin() {
	if n.pinned.Snapshot != nil {
		n.pinned.Release()
		n.pinned = committed.State{}
	}
}

// refill gives a replacement the stored rows that it asked for, muted.
func (n *creation) refill(ctx context.Context) error {
	n.whole = !n.history.Needed || n.replay.Next == 0
	if err := n.loadTables(); err != nil || !n.history.Needed {
		return err
	}
	n.replay.Times = replay.TimesFrom(n.def, n.source, n.history.Since)
	if n.source.Kind == catalog.Feed {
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
	if n.replay.Next == 0 {
		return true, nil
	}
	scan, err := table.ScanStream(n.pinned.Snapshot, n.source, column.Selection{Columns: []int{n.replay.Times.Column}}, 0)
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
	if err == nil && !resumed && n.offset != subscribe.NewRows {
		err = n.startAt(n.offset)
	}
	if err != nil {
		return err
	}
	if n.output != nil {
		n.alerts = n.flows.Stager.NewAppender(n.output)
		n.replay.Out, n.replay.Take = &spec.Output{Rows: column.NewBatch(n.engine.Output()), Evidence: n.mapping.Evidence}, n.stageOutput
	}
	if err := n.loadTables(); err != nil {
		return err
	}
	skipped := n.engine.Stats().Skipped
	if err := n.rounds(ctx, -1); err != nil {
		return err
	}
	skipped = n.engine.Stats().Skipped - skipped
	if skipped > 0 && !n.memory.Fits() {
		n.notices = append(n.notices, sqlerr.Warningf("engine %q ran out of memory while catching up, and skipped %d rows", n.def.Name.Value, skipped).
			WithHint("Raise --engine-memory, and create it again."))
	}
	if n.alerts != nil {
		if err := n.stageOutput(); err != nil {
			return err
		}
		if err := n.alerts.Seal(); err != nil {
			return err
		}
	}
	n.saving = flow.StartSaving(n.engine, n.id, replay.Position{Offset: n.replay.Next}, n.began, spec.WholeState)
	for last := false; !last; {
		if err := n.host.Store.Room(); err != nil {
			return err
		}
		if last, err = n.saving.Step(n.flows.Stager); err != nil {
			return err
		}
	}
	return nil
}

// stageOutput takes away the rows that the engine has written so far.
func (n *creation) stageOutput() error {
	written := n.replay.Out.Rows
	if written.Len() == 0 {
		return nil
	}
	defer written.Reset()
	rows, err := n.mapping.Convert(written, time.UnixMicro(n.began.Wall))
	if err != nil {
		return err
	}
	return n.alerts.Add(n.output, rows.Slice(0, rows.Len()))
}

// rounds replays up to an offset, or if that is negative until it is nearly at the end.
func (n *creation) rounds(ctx context.Context, to int64) error {
	for range catchUpRounds {
		if err := n.pin(); err != nil {
			return err
		}
		from := n.replay.Next
		end, err := n.end(n.pinned)
		if to >= 0 {
			end = min(end, to)
		}
		if err == nil {
			err = n.replay.UpTo(ctx, n.pinned.Snapshot, end)
		}
		if to < 0 {
			n.unpin()
		}
		if err != nil || n.replay.Next-from <= catchUpRows {
			return err
		}
	}
	return nil
}

// end returns the offset after the source's last row in s, if that has all that are still to be replayed.
func (n *creation) end(s committed.State) (int64, error) {
	if n.isNew(n.source) {
		return 0, nil
	}
	if s.Catalog.TableByID(n.source.ID) == nil {
		return 0, ErrChanged
	}
	extent, err := s.Extent(n.source.ID)
	switch {
	case err != nil || n.replay.Next >= extent.First:
		return extent.Next, err
	case n.offset == subscribe.NewRows && !n.fromFile:
		return 0, ErrChanged
	}
	return 0, subscribe.ErrDropped(n.source, n.replay.Next, extent.First)
}

// resumeSnapshot loads a new engine's snapshot file, and reports whether that
// also settled the offset to start at.
func (n *creation) resumeSnapshot(ctx context.Context) (resumed bool, err error) {
	if n.files.Interval == 0 || n.old != nil {
		return false, nil
	}
	file, err := n.host.Files.Load(n.def, n.source.Columns)
	if file == nil || err != nil {
		return false, err
	}
	n.engine, n.replay.Engine, n.fromFile = file.Engine, file.Engine, true
	n.notices = append(append(n.notices, file.Notices...), sqlerr.Noticef("engine %q goes on from its snapshot file", n.def.Name.Value))
	n.rebased = file.Database != n.flows.Identity() || file.Source != n.source.ID || file.Offset > n.replay.Next || file.Running > n.began.Running
	if n.rebased {
		n.engine.Rebase(spec.Clock{Wall: file.Wall, Running: file.Running, Down: file.Down}, n.began)
		return false, nil
	}
	if err := n.startAt(0); err != nil {
		return false, err
	}
	if first := n.replay.Next; first > file.Offset {
		n.notices = append(n.notices, sqlerr.Warningf("the rows of %q at offsets %d to %d were dropped before the engine could read them",
			n.source.Name, file.Offset, first-1))
	}
	n.replay.Next = max(n.replay.Next, file.Offset)
	// The engine's namesake has written the alerts up to where it was dropped.
	if d := n.host.Latest.Catalog().Dropped[n.def.Name.Value]; d != nil && d.Source == file.Source && d.Offset >= file.Offset {
		err = n.rounds(ctx, d.Offset)
		if d.Clock.Running > file.Running {
			n.engine.Tick(d.Clock, n.replay.Out)
		}
		n.engine.Resolve(n.began, n.replay.Out)
	}
	return true, err
}
