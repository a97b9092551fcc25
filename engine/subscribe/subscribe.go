// Package subscribe reads a stream as it grows. It reads only what is committed, so it
// works on a cluster's followers too, and no writer ever waits for it.
package subscribe

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/deleted"
	"tocsin/engine/table"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// NewRows is the offset of the first row that is committed from now on.
const NewRows = -1

// Subscriber reads a stream for one goroutine. It is little more than an offset:
// between calls it holds no snapshot, and nothing queues for it. It passes over deleted rows.
type Subscriber struct {
	latest *committed.Latest
	// table is stored without its hidden columns; shown has the places of the rest.
	stored, table *catalog.Table
	shown         []int
	next          int64
	// rest is a batch that deleted rows cut short, so that it is not decoded again
	// for each run of rows. It starts at restFirst, and is never changed.
	rest      *column.Batch
	restFirst int64
}

// RowsDropped is the error of a subscriber whose next rows were dropped. Its next
// call goes on from Oldest.
type RowsDropped struct {
	From, Oldest int64
	cause        error
}

func (d *RowsDropped) Error() string { return d.cause.Error() }

func (d *RowsDropped) Unwrap() error { return d.cause }

// ErrDropped returns a *RowsDropped.
func ErrDropped(t *catalog.Table, from, oldest int64) error {
	return &RowsDropped{from, oldest, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
		"the rows of %q at offsets %d to %d have been dropped; the oldest left is %d", t.Name, from, oldest-1, oldest).
		WithHint("Go on from offset %d, or give the stream a longer retention.", oldest)}
}

// Start subscribes at an offset, or at NewRows. An offset that was dropped is *RowsDropped.
func Start(latest *committed.Latest, stream string, from int64) (*Subscriber, error) {
	state, err := latest.Acquire()
	if err != nil {
		return nil, err
	}
	defer state.Release()
	t, refusal := state.Catalog.Stream(stream)
	if refusal != nil {
		return nil, refusal
	}
	extent, err := state.Extent(t.ID)
	switch {
	case err != nil:
		return nil, err
	case from == NewRows:
		from = extent.Next
	case from < extent.First:
		return nil, ErrDropped(t, from, extent.First)
	}
	s := &Subscriber{latest: latest, next: from}
	s.follow(t)
	return s, nil
}

func (s *Subscriber) follow(t *catalog.Table) {
	s.stored, s.table, s.shown, s.rest = t, t.Visible(), t.Columns.Visible(), nil
}

// Table is the stream as it was when the subscriber started, or was last widened.
// Rows have its columns.
func (s *Subscriber) Table() *catalog.Table { return s.table }

// Widen gives the rows from now on the columns that the stream now has.
func (s *Subscriber) Widen() {
	if t := s.latest.Catalog().TableByID(s.table.ID); t != nil && t != s.stored {
		s.follow(t)
	}
}

// Offset is that of the next row.
func (s *Subscriber) Offset() int64 { return s.next }

// Waiting counts the committed rows that have not been read.
func (s *Subscriber) Waiting() int64 {
	waiting, _ := s.waiting()
	return waiting
}

func (s *Subscriber) acquire() (committed.State, error) {
	state, err := s.latest.Acquire()
	if err == nil && state.Catalog.TableByID(s.table.ID) == nil {
		state.Release()
		return state, sqlerr.New(sqlerr.UndefinedTable, "stream %q was dropped", s.table.Name)
	}
	return state, err
}

func (s *Subscriber) waiting() (int64, error) {
	state, err := s.acquire()
	if err != nil {
		return 0, err
	}
	defer state.Release()
	extent, err := state.Extent(s.table.ID)
	return max(0, extent.Next-s.next), err
}

// Wait returns when there are rows to read.
func (s *Subscriber) Wait(ctx context.Context) error { return s.WaitFor(ctx, 1) }

// WaitFor returns when there are at least n rows to read.
func (s *Subscriber) WaitFor(ctx context.Context, n int64) error {
	for {
		changed := s.latest.Changed()
		if waiting, err := s.waiting(); waiting >= n || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Poll returns the next rows and the offset of the first, or nil if there are
// none now. The caller owns them.
func (s *Subscriber) Poll() (rows *column.Batch, first int64, err error) {
	state, err := s.acquire()
	if err != nil {
		return nil, 0, err
	}
	defer state.Release()
	first = s.next
	extent, err := state.Extent(s.table.ID)
	if err != nil || first >= extent.Next {
		return nil, 0, err
	}
	if first < extent.First {
		s.next = extent.First
		return nil, 0, ErrDropped(s.table, first, s.next)
	}
	var marks *deleted.Reader
	if extent.Deleted > 0 {
		if marks, err = deleted.Read(state.Snapshot, s.table.ID); err != nil {
			return nil, 0, err
		}
	}
	if s.next, err = marks.Skip(s.next, extent.Next); err != nil || s.next == extent.Next {
		return nil, 0, err
	}
	first = s.next
	if rows, err = s.run(state, marks); rows == nil || err != nil {
		return nil, 0, err
	}
	s.next += int64(rows.Len())
	if s.table != s.stored {
		rows = rows.Pick(s.shown)
	}
	return rows, first, nil
}

// run returns the next rows, up to one that is deleted.
func (s *Subscriber) run(state committed.State, marks *deleted.Reader) (rows *column.Batch, err error) {
	rows, first, shared := s.rest, s.restFirst, true
	if s.rest = nil; rows == nil || s.next >= first+int64(rows.Len()) {
		first, shared = s.next, false
		if rows, err = s.read(state); rows == nil || err != nil {
			return nil, err
		}
	}
	_, end, err := marks.Run(s.next, first+int64(rows.Len()))
	if err != nil {
		return nil, err
	}
	if end < first+int64(rows.Len()) {
		s.rest, s.restFirst = rows, first
	} else if !shared {
		return rows, nil
	}
	return rows.Slice(int(s.next-first), int(end-first)), nil
}

func (s *Subscriber) read(state committed.State) (*column.Batch, error) {
	if rows, err := state.RecentRows(s.stored, s.next); rows != nil || err != nil {
		return rows, err
	}
	scan, err := table.ScanStream(state.Snapshot, s.stored, column.Everything(len(s.stored.Columns)), s.next)
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	return scan.Next()
}

// Next is Poll, but waits for rows.
func (s *Subscriber) Next(ctx context.Context) (rows *column.Batch, first int64, err error) {
	for rows == nil && err == nil {
		if err := s.Wait(ctx); err != nil {
			return nil, 0, err
		}
		rows, first, err = s.Poll()
	}
	return rows, first, err
}
