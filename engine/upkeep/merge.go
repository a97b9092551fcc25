package upkeep

import (
	"context"
	"errors"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/column"
)

const (
	// A block that was written with this many rows would gain too little from being rewritten.
	largeRows = column.BatchRows / 4
	// Merging goes on until a block has this many rows or bytes.
	settledRows  = column.BatchRows / 2
	settledBytes = 256 << 10
	// The small blocks at a stream's end are merged once there are this many.
	minMergeBlocks = 32
	// A merged block is at most this share of a retention by size, which drops whole blocks.
	retentionShare = 8
)

// mergeProgress says that the blocks before settled need no merging, and that
// those before seen have been looked at.
type mergeProgress struct{ settled, seen int64 }

// smallBlock is what choosing blocks to merge needs to know of one.
type smallBlock struct {
	first int64
	rows  int
}

// merge joins runs of a stream's small blocks. A merged block keeps each
// commit's clock, so replays and backtests give what they would have before.
func (u *Upkeep) merge(ctx context.Context, t *catalog.Table, last bool) error {
	s, err := u.host.Latest.Acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	p := u.merged[t.ID]
	extent, err := s.Extent(t.ID)
	t = s.Catalog.TableByID(t.ID)
	if err != nil || t == nil || extent.Next == p.seen && !last {
		return err
	}
	limit := int64(settledBytes)
	if t.Retention.Bytes > 0 {
		limit = min(limit, t.Retention.Bytes/retentionShare)
	}
	var run []smallBlock
	var rows, size int64
	finish := func(end int64) (err error) {
		if len(run) > 1 {
			err = u.join(ctx, s, t, extent.First, run[0].first, end)
		}
		run, rows, size = run[:0], 0, 0
		return err
	}
	// A fault is passed over, so that one damaged block does not stop all merging.
	var faults error
	p.settled = max(p.settled, extent.First)
	err = s.EachBlock(t.ID, p.settled, extent.Next, func(e *storage.Entry) (bool, error) {
		if e.Rows >= largeRows || e.Size() >= limit {
			faults, p.settled = errors.Join(faults, finish(e.First)), e.End()
			return true, ctx.Err()
		}
		// Merging saves most of what a block of a few rows takes.
		run, rows, size = append(run, smallBlock{e.First, e.Rows}), rows+int64(e.Rows), size+e.Size()-min(e.Size()*7/8, 64)
		if rows >= settledRows || size >= limit {
			faults, p.settled = errors.Join(faults, finish(e.End())), e.End()
		}
		return true, ctx.Err()
	})
	// Blocks much larger than all after them wait, so a row is rewritten only a few times.
	for len(run) > 0 && int64(run[0].rows) > 2*(rows-int64(run[0].rows)) {
		run, rows = run[1:], rows-int64(run[0].rows)
	}
	if err == nil && (last || len(run) >= minMergeBlocks) {
		err = finish(extent.Next)
	}
	u.merged[t.ID] = mergeProgress{p.settled, extent.Next}
	return errors.Join(faults, err)
}

// join replaces the blocks of [from, to) by one, or by several if their rows
// take much more memory than disk.
func (u *Upkeep) join(ctx context.Context, s committed.State, t *catalog.Table, first, from, to int64) error {
	unpacker := storage.NewUnpacker(t.Layout(), column.Everything(len(t.Columns)).Columns)
	joined := column.NewBatch(t.Columns)
	var commits []block.Commit
	var old storage.Blocks
	return s.EachBlock(t.ID, from, to, func(e *storage.Entry) (bool, error) {
		rows, err := unpacker.Read(s.Snapshot, e)
		if err != nil {
			return false, err
		}
		arrived, err := unpacker.Commits()
		joined.AppendRange(rows, 0, rows.Len())
		commits = append(commits, arrived...)
		old.Add(e)
		if err != nil || e.End() < to && joined.Size() < column.BatchBytes {
			return true, err
		}
		err = u.replace(ctx, t, first, &old, joined, commits)
		joined.Reset()
		commits, old = commits[:0], storage.Blocks{}
		return true, err
	})
}

// replace publishes a merged block, unless the stream no longer starts at first.
func (u *Upkeep) replace(ctx context.Context, t *catalog.Table, first int64, old *storage.Blocks, rows *column.Batch, commits []block.Commit) error {
	e, err := u.flows.Stager.Pack(t.ID, rows, commits)
	if err != nil {
		return err
	}
	e.First = old.First
	published := false
	err = u.commit(ctx, t.ID, func(c *flow.Commit) error {
		extent := c.Extent(t.ID)
		published = extent.First == first
		if published {
			u.host.Store.NoteGarbage(c.Write.DropBlocks(t.ID, old))
			c.Write.PutEntry(t.ID, &e)
			extent.Bytes += e.Size() - old.Bytes
		}
		return nil
	})
	if u.host.Store.Err() == nil && !published && e.Blob.Size > 0 {
		u.flows.Stager.Discard(t.ID, e.Blob)
	}
	return err
}
