package upkeep

import (
	"cmp"
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/deleted"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/column"
)

// A round erases at most this many pages of one stream, so that the others get their turn.
const erasedPerRound = 64

// erase rewrites the blocks that hold deleted rows, without their values. It waits for
// the stream's engines to have checkpoints beyond them, since a recovery replays them.
func (u *Upkeep) erase(ctx context.Context, t *catalog.Table) error {
	s, err := u.host.Latest.Acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	extent, err := s.Extent(t.ID)
	if t = s.Catalog.TableByID(t.ID); err != nil || t == nil || extent.Deleted == 0 {
		return err
	}
	pages, err := s.Unerased(t.ID)
	if err != nil || len(pages) == 0 {
		return err
	}
	pages = pages[:min(len(pages), erasedPerRound)]
	marks, err := deleted.Read(s.Snapshot, t.ID)
	if err != nil {
		return err
	}
	blocks, err := blocksToErase(s, t, extent, marks, pages)
	if err != nil {
		return err
	}
	if len(blocks) > 0 {
		if safe, err := u.beyondRecovery(ctx, t.ID, blocks[len(blocks)-1].End); !safe || err != nil {
			return err
		}
	}
	for _, old := range blocks {
		if err := u.blank(ctx, s, t, extent.First, &old, marks); err != nil {
			return err
		}
	}
	return u.commit(ctx, t.ID, func(c *flow.Commit) error { return noteErased(c, s, t.ID, extent.First, pages) })
}

// blocksToErase lists, one by one, the blocks that have a deleted row in one of the pages.
func blocksToErase(s committed.State, t *catalog.Table, extent storage.Extent, marks *deleted.Reader, pages []int64) (blocks []storage.Blocks, err error) {
	next := extent.First
	for _, page := range pages {
		to := min((page+1)*storage.PageRows, extent.Next)
		from := max(next, page*storage.PageRows)
		err = s.EachBlock(t.ID, from, to, func(e *storage.Entry) (bool, error) {
			n, err := marks.Count(max(from, e.First), e.End())
			if next = e.End(); n > 0 {
				var one storage.Blocks
				one.Add(e)
				blocks = append(blocks, one)
			}
			return true, err
		})
		if err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

// beyondRecovery reports whether no recovery needs the rows before an offset, and else sees to it.
func (u *Upkeep) beyondRecovery(ctx context.Context, stream storage.ID, offset int64) (safe bool, err error) {
	var noRoom error
	err = u.commit(ctx, stream, func(c *flow.Commit) (err error) {
		noRoom, err = c.StartCheckpoints(stream, offset)
		safe = c.ReplayedFrom(stream, offset) == offset
		return err
	})
	return safe, cmp.Or(err, noRoom)
}

// blank replaces one block by a copy without the values of its deleted rows.
func (u *Upkeep) blank(ctx context.Context, s committed.State, t *catalog.Table, first int64, old *storage.Blocks, marks *deleted.Reader) error {
	unpacker := storage.NewUnpacker(t.Layout(), column.Everything(len(t.Columns)).Columns)
	return s.EachBlock(t.ID, old.First, old.End, func(e *storage.Entry) (bool, error) {
		rows, err := unpacker.Read(s.Snapshot, e)
		if err != nil {
			return false, err
		}
		commits, err := unpacker.Commits()
		if err != nil {
			return false, err
		}
		if rows, err = marks.Blank(rows, e.First); err != nil {
			return false, err
		}
		return false, u.replace(ctx, t, first, old, rows, commits)
	})
}

// noteErased takes those pages off the list that have not changed since they were read in before.
func noteErased(c *flow.Commit, before committed.State, stream storage.ID, first int64, pages []int64) error {
	if c.Extent(stream).First != first {
		return nil // the new blocks were not published
	}
	now, err := c.Read()
	if err != nil {
		return err
	}
	defer now.Release()
	for _, page := range pages {
		was, err := before.Marks(stream, page)
		if err != nil {
			return err
		}
		is, err := now.Marks(stream, page)
		if err != nil {
			return err
		}
		if was == nil || is == nil || *was == *is {
			c.Write.PutErased(stream, page)
		}
	}
	return nil
}
