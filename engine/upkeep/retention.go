package upkeep

import (
	"cmp"
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage"
)

// expired returns the offset of the oldest row that a stream's retention keeps.
// Age is exact. Size goes by whole blocks, and spares the newest.
func expired(s *storage.Snapshot, t *catalog.Table, extent storage.Extent, wall int64) (first int64, err error) {
	switch {
	case t.Kind == catalog.Feed:
		return extent.Next, nil
	case t == catalog.Rejected:
		return extent.Next - catalog.KeptRejections, nil
	}
	first, size, cutoff := extent.First, extent.Bytes, wall-t.Retention.Age.Microseconds()
	err = s.EachBlock(t.ID, extent.First, extent.Next, func(e *storage.Entry) (bool, error) {
		tooLarge := t.Retention.Bytes > 0 && size > t.Retention.Bytes && e.End() < extent.Next
		if tooLarge || t.Retention.Age > 0 && e.Last.Wall < cutoff {
			first, size = e.End(), size-e.Size()
			return true, nil
		}
		if t.Retention.Age == 0 || e.Last.Rows == e.Rows {
			return false, nil
		}
		unpacker := storage.NewUnpacker(t.Layout(), nil)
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
func (u *Upkeep) retain(ctx context.Context, t *catalog.Table) error {
	if t.Kind == catalog.Stream && t != catalog.Rejected && t.Retention == (catalog.Retention{}) {
		return nil
	}
	s, err := u.host.Latest.Acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	extent, err := s.Extent(t.ID)
	if err != nil {
		return err
	}
	first, err := expired(s.Snapshot, t, extent, u.host.Now().UnixMicro())
	if err != nil || first <= extent.First {
		return err
	}
	var noRoom error
	err = u.commit(ctx, t.ID, func(c *flow.Commit) (err error) {
		// A feed only waits for its engine's next checkpoint.
		if t.Kind != catalog.Feed {
			noRoom, err = c.StartCheckpoints(t.ID, first)
		}
		first = c.ReplayedFrom(t.ID, first)
		return err
	})
	if err != nil || first <= extent.First {
		return cmp.Or(err, noRoom)
	}
	blocks, err := s.BlocksBefore(t.ID, extent, first)
	if err != nil {
		return err
	}
	return u.commit(ctx, t.ID, func(c *flow.Commit) error {
		same := c.Catalog.TableByID(t.ID).Retention == t.Retention && c.Extent(t.ID).First == extent.First
		if same && c.ReplayedFrom(t.ID, first) == first {
			return c.DropRows(t.ID, &blocks, first)
		}
		return nil
	})
}
