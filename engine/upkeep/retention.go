package engine

import (
	"cmp"
	"context"

	"tocsin/storage"
)

// blocksBefore lists a stream's blocks that end at or before an offset.
func blocksBefore(s *storage.Snapshot, table storage.ID, extent storage.Extent, offset int64) (blocks storage.Blocks, err error) {
	err = eachBlock(s, table, extent.First, offset, func(e *storage.Entry) (bool, error) {
		if e.End() <= offset {
			blocks.Add(e)
		}
		return true, nil
	})
	return blocks, err
}

// eachBlock visits the blocks that hold the offsets [from, to), until visit says no more.
func eachBlock(s *storage.Snapshot, table storage.ID, from, to int64, visit func(*storage.Entry) (more bool, err error)) error {
	cursor, err := s.Cursor(table, from, to)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for more := true; more && err == nil; {
		var e *storage.Entry
		if e, err = cursor.Next(); e == nil {
			break
		}
		more, err = visit(e)
	}
	return err
}

// expired returns the offset of the oldest row that a stream's retention keeps.
// Age is exact. Size goes by whole blocks, and spares the newest.
func expired(s *storage.Snapshot, t *Table, extent storage.Extent, wall int64) (first int64, err error) {
	switch {
	case t.Kind == Feed:
		return extent.Next, nil
	case t == rejectedTable:
		return extent.Next - keptRejections, nil
	}
	first, size, cutoff := extent.First, extent.Bytes, wall-t.Retention.Age.Microseconds()
	err = eachBlock(s, t.ID, extent.First, extent.Next, func(e *storage.Entry) (bool, error) {
		tooLarge := t.Retention.Bytes > 0 && size > t.Retention.Bytes && e.End() < extent.Next
		if tooLarge || t.Retention.Age > 0 && e.Last.Wall < cutoff {
			first, size = e.End(), size-e.Size()
			return true, nil
		}
		if t.Retention.Age == 0 || e.Last.Rows == e.Rows {
			return false, nil
		}
		unpacker := storage.NewUnpacker(&t.layout, nil)
		if err := unpacker.Open(s, e); err != nil {
			return false, err
		}
		commits, err := unpacker.Commits()
		for end, i := e.First, 0; i < len(commits) && commits[i].Wall < cutoff; i++ {
			end += int64(commits[i].Rows)
			first = max(first, end)
		}
		return false, err
	})
	return first, err
}

// retain drops a stream's expired rows, but none that a recovery would replay.
func (u *upkeep) retain(ctx context.Context, t *Table) error {
	if t.Kind == Stream && t != rejectedTable && t.Retention == (Retention{}) {
		return nil
	}
	l := u.leader
	s, err := l.db.acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	extent, err := s.Extent(t.ID)
	if err != nil {
		return err
	}
	first, err := expired(s.Snapshot, t, extent, l.db.Now().UnixMicro())
	if err != nil || first <= extent.First {
		return err
	}
	var cramped error
	_, err = l.do(ctx, func(c *commit) error {
		for _, in := range c.flow.readers[t.ID] {
			// A feed only waits for its engine's next checkpoint.
			if in.saved.offset < first && in.saving == nil && t.Kind != Feed {
				if cramped = c.roomToSave(in); cramped != nil {
					break
				}
				c.startCheckpoint(in, false)
				if err := c.continueCheckpoint(in); err != nil {
					return err
				}
			}
		}
		first = c.replayedFrom(t.ID, first)
		return nil
	})
	if err != nil || first <= extent.First {
		return cmp.Or(err, cramped)
	}
	blocks, err := blocksBefore(s.Snapshot, t.ID, extent, first)
	if err != nil {
		return err
	}
	_, err = l.do(ctx, func(c *commit) error {
		now := c.catalog.tablesByID[t.ID]
		if now != nil && now.Retention == t.Retention && c.extents[t.ID].First == extent.First && c.replayedFrom(t.ID, first) == first {
			c.dropRows(t.ID, &blocks, first)
		}
		return nil
	})
	return err
}

// replayedFrom lowers an offset of a stream to the oldest that a recovery needs.
func (c *commit) replayedFrom(table storage.ID, offset int64) int64 {
	for _, in := range c.flow.readers[table] {
		offset = min(offset, in.saved.offset)
	}
	return offset
}
