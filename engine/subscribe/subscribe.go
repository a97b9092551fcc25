// Package subscribe reads a stream as it grows. It reads only what is committed, so it
// works on a cluster's followers too, and no writer ever waits for it.
package subscribe

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/table"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// NewRows is the offset of the first row that is committed from now on.
const NewRows = -1

// Subscriber reads a stream for one goroutine. It is only an offset:
// between calls it holds nothing, and nothing queues for it.
type Subscriber struct {
	latest *committed.Latest
	table  *catalog.Table
	next   int64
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
	return &Subscriber{latest: latest, table: t, next: from}, nil
}

// Table is the stream as it was when the subscriber started, or was last widened.
// Rows have its columns.
func (s *Subscriber) Table() *catalog.Table { return s.table }

// Widen gives the rows from now on the columns that were added to the stream.
func (s *Subscriber) Widen() {
	if t := s.latest.Catalog().TableByID(s.table.ID); t != nil {
		s.table = t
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
	rows, err = state.RecentRows(s.table, first)
	if rows == nil && err == nil {
		rows, err = s.stored(state)
	}
	if rows != nil {
		s.next += int64(rows.Len())
	}
	return rows, first, err
}

func (s *Subscriber) stored(state committed.State) (*column.Batch, error) {
	scan, err := table.ScanStream(state.Snapshot, s.table, column.Everything(len(s.table.Columns)), s.next)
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
