// Package replay rebuilds an engine's state from what the store holds: a checkpoint,
// the rows after it with their commits' clocks, and the events between them. It defines
// the stored form of checkpoints and events, and knows nothing of live commits.
package replay

import (
	"context"
	"math"

	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/deleted"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/column"
)

// StepRows is the most that an engine is given at once. Its memory is measured that often.
const StepRows = 4096

// Replay passes stored rows to an engine as they were first committed. It
// serves recovery, catching up, replacement and backtests alike.
type Replay struct {
	Engine spec.Engine
	Source *catalog.Table
	// Next is the offset of the next row.
	Next int64
	// Out gets the output, and Take empties it when it is full. A muted Out needs no Take.
	Out  *spec.Output
	Take func() error
	// Times, if set, leaves out the blocks with no time within it, and if Exact
	// is set, every such row.
	Times *column.Bound
	Exact bool
	// WithDeleted keeps the rows that have been deleted, for an engine that saw them when they
	// came. Otherwise they are left out, and Skipped is set if there were any.
	WithDeleted, Skipped bool
	// Adjust, if set, comes before each step, and may change its clock or end the replay.
	Adjust func(now *spec.Clock, stored block.Commit) error

	unpacker *storage.Unpacker
	part     *column.Batch
	marks    *deleted.Reader
	picked   []int32
	// open is set from a transaction's first rows until its end, and now is their clock.
	open bool
	now  spec.Clock
}

// TimesFrom bounds an engine's TIME column from below.
func TimesFrom(def *spec.Definition, source *catalog.Table, since int64) *column.Bound {
	return &column.Bound{Column: source.Columns.Index(def.Time.Value), Min: since, Max: math.MaxInt64}
}

// UpTo replays the rows before an offset, which lies between two transactions.
func (r *Replay) UpTo(ctx context.Context, s *storage.Snapshot, to int64) error {
	if err := r.rowsBefore(ctx, s, to); err != nil {
		return err
	}
	return r.endTransaction()
}

// rowsBefore is UpTo for an offset that may lie within a transaction.
func (r *Replay) rowsBefore(ctx context.Context, s *storage.Snapshot, to int64) (err error) {
	if r.Next >= to {
		return nil
	}
	if !r.WithDeleted {
		if r.marks, err = deleted.Read(s, r.Source.ID); err != nil {
			return err
		}
	}
	if r.unpacker == nil {
		r.unpacker = storage.NewUnpacker(r.Source.Layout(), column.Everything(len(r.Source.Columns)).Columns)
		r.part = column.NewBatch(r.Source.Columns)
	}
	return s.EachBlock(r.Source.ID, r.Next, to, func(e *storage.Entry) (bool, error) {
		if r.Times == nil || !e.Zones.Excludes([]column.Bound{*r.Times}) {
			if err := r.block(ctx, s, e, to); err != nil {
				return false, err
			}
		}
		r.Next = min(e.End(), to)
		return true, ctx.Err()
	})
}

func (r *Replay) block(ctx context.Context, s *storage.Snapshot, e *storage.Entry, to int64) error {
	rows, err := r.unpacker.Read(s, e)
	if err != nil {
		return err
	}
	commits, err := r.unpacker.Commits()
	if err != nil {
		return err
	}
	end := e.First
	for _, c := range commits {
		start := end
		end += int64(c.Rows)
		for from, until := max(start, r.Next), min(end, to); from < until && err == nil; from += StepRows {
			if c.Begins && from == start {
				err = r.endTransaction()
			}
			if err == nil {
				err = r.runs(rows, e.First, from, min(from+StepRows, until), c)
			}
			if c.Rows > StepRows && err == nil {
				err = ctx.Err()
			}
		}
	}
	return err
}

// runs applies the rows at offsets [from, to) that are not deleted. rows starts at first.
func (r *Replay) runs(rows *column.Batch, first, from, to int64, stored block.Commit) error {
	for from < to {
		start, end, err := r.marks.Run(from, to)
		if err != nil {
			return err
		}
		r.Skipped, from = r.Skipped || start > from, end
		if err := r.step(rows, int(start-first), int(end-first), start, stored); err != nil {
			return err
		}
	}
	return nil
}

// step applies those of rows [from, to) that are wanted. The first has this offset.
func (r *Replay) step(rows *column.Batch, from, to int, offset int64, stored block.Commit) error {
	if r.Exact {
		rows = r.within(rows, from, to)
		from, to = 0, rows.Len()
	}
	if from == to {
		return nil
	}
	r.now, r.open = clock.Of(stored), true
	if r.Adjust != nil {
		if err := r.Adjust(&r.now, stored); err != nil {
			return err
		}
	}
	first := offset - int64(from)
	return r.Out.Collect(func() {
		r.Engine.At(first + int64(from))
		from = r.Engine.Apply(rows, from, to, r.now, r.Out)
	}, r.Take)
}

// within returns those of rows [from, to) whose time is within Times.
func (r *Replay) within(rows *column.Batch, from, to int) *column.Batch {
	times := rows.Columns[r.Times.Column]
	r.picked = r.picked[:0]
	for i := from; i < to; i++ {
		if t := times.Ints[i]; t >= r.Times.Min && t <= r.Times.Max && !times.IsNull(i) {
			r.picked = append(r.picked, int32(i))
		}
	}
	r.part.Reset()
	r.part.AppendRows(rows, r.picked)
	return r.part
}

func (r *Replay) endTransaction() error {
	if !r.open {
		return nil
	}
	r.open = false
	return r.Out.Collect(func() { r.Engine.EndTransaction(r.now, r.Out) }, r.Take)
}
