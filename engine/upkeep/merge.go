package engine

import (
	"context"
	"errors"

	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/column"
)

const (
	// A block with this many rows or bytes is left as it is.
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
func (u *upkeep) merge(ctx context.Context, t *Table, last bool) error {
	if u.merged == nil {
		u.merged = map[storage.ID]mergeProgress{}
	}
	s, err := u.leader.db.acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	p := u.merged[t.ID]
	extent, err := s.Extent(t.ID)
	if t = s.catalog.tablesByID[t.ID]; err != nil || t == nil || extent.Next == p.seen && !last {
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
	err = eachBlock(s.Snapshot, t.ID, p.settled, extent.Next, func(e *storage.Entry) (bool, error) {
		if e.Rows >= settledRows || e.Size() >= limit {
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
func (u *upkeep) join(ctx context.Context, s state, t *Table, first, from, to int64) error {
	unpacker := storage.NewUnpacker(&t.layout, column.Everything(len(t.Columns)).Columns)
	joined := column.NewBatch(t.Columns)
	var commits []block.Commit
	var old storage.Blocks
	return eachBlock(s.Snapshot, t.ID, from, to, func(e *storage.Entry) (bool, error) {
		rows, err := unpacker.Read(s.Snapshot, e)
		if err != nil {
			return false, err
		}
		arrived, err := unpacker.Commits()
		joined.AppendRange(rows, 0, rows.Len())
		commits = append(commits, arrived...)
		if old.Add(e); err != nil || e.End() < to && joined.Size() < column.BatchBytes {
			return true, err
		}
		err = u.replace(ctx, t, first, &old, joined, commits)
		joined.Reset()
		commits, old = commits[:0], storage.Blocks{}
		return true, err
	})
}

// replace publishes a merged block, unless the stream no longer starts at first.
func (u *upkeep) replace(ctx context.Context, t *Table, first int64, old *storage.Blocks, rows *column.Batch, commits []block.Commit) error {
	l := u.leader
	e, err := u.packer.Pack(l.db.store, l.log, t.ID, rows, commits)
	if err != nil {
		return err
	}
	e.First = old.First
	published := false
	_, err = l.do(ctx, func(c *commit) error {
		if c.catalog.tablesByID[t.ID] != nil && c.extents[t.ID].First == first {
			c.upkeep.note(c.w.DropBlocks(t.ID, old), old.Bytes)
			c.w.PutEntry(t.ID, &e)
			c.extent(t.ID).Bytes += e.Size() - old.Bytes
			published = true
		}
		return nil
	})
	if l.db.Err() == nil && !published && e.Blob.Size > 0 {
		l.discardStaged(t.ID, []storage.Blob{e.Blob})
	}
	return err
}
