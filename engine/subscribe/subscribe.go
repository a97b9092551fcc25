package engine

import (
	"context"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// NewRows is the offset of the first row that is committed from now on.
const NewRows = -1

// Follower reads a stream as it grows, for one goroutine. It is only an offset:
// between calls it holds nothing, and nothing queues for it.
type Follower struct {
	db    *DB
	table *Table
	next  int64
}

// Overtaken is the error of a follower whose next rows were dropped. Its next
// call goes on from Oldest.
type Overtaken struct {
	From, Oldest int64
	cause        error
}

func (o *Overtaken) Error() string { return o.cause.Error() }

func (o *Overtaken) Unwrap() error { return o.cause }

func errDropped(t *Table, from, oldest int64) error {
	return &Overtaken{from, oldest, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
		"the rows of %q at offsets %d to %d have been dropped; the oldest left is %d", t.Name, from, oldest-1, oldest).
		WithHint("Go on from offset %d, or give the stream a longer retention.", oldest)}
}

// Follow starts at an offset, or at NewRows. An offset that was dropped is *Overtaken.
func (db *DB) Follow(stream string, from int64) (*Follower, error) {
	s, err := db.acquire()
	if err != nil {
		return nil, err
	}
	defer s.Release()
	t, refusal := s.catalog.stream(stream)
	if refusal != nil {
		return nil, refusal
	}
	extent, err := s.Extent(t.ID)
	switch {
	case err != nil:
		return nil, err
	case from == NewRows:
		from = extent.Next
	case from < extent.First:
		return nil, errDropped(t, from, extent.First)
	}
	return &Follower{db: db, table: t, next: from}, nil
}

// Table is the stream as it was when the follower started, or was last widened.
// Rows have its columns.
func (f *Follower) Table() *Table { return f.table }

// Widen gives the rows from now on the columns that were added to the stream.
func (f *Follower) Widen() {
	if t := f.db.Catalog().tablesByID[f.table.ID]; t != nil {
		f.table = t
	}
}

// Offset is that of the next row.
func (f *Follower) Offset() int64 { return f.next }

// Waiting counts the committed rows that have not been read.
func (f *Follower) Waiting() int64 {
	waiting, _ := f.waiting()
	return waiting
}

func (f *Follower) acquire() (state, error) {
	s, err := f.db.acquire()
	if err == nil && s.catalog.tablesByID[f.table.ID] == nil {
		s.Release()
		return s, sqlerr.New(sqlerr.UndefinedTable, "stream %q was dropped", f.table.Name)
	}
	return s, err
}

func (f *Follower) waiting() (int64, error) {
	s, err := f.acquire()
	if err != nil {
		return 0, err
	}
	defer s.Release()
	extent, err := s.extent(f.table.ID)
	return max(0, extent.Next-f.next), err
}

// Wait returns when there are rows to read.
func (f *Follower) Wait(ctx context.Context) error { return f.WaitFor(ctx, 1) }

// WaitFor returns when there are at least n rows to read.
func (f *Follower) WaitFor(ctx context.Context, n int64) error {
	for {
		committed := f.db.Commits()
		if waiting, err := f.waiting(); waiting >= n || err != nil {
			return err
		}
		select {
		case <-committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Poll returns the next rows and the offset of the first, or nil if there are
// none now. The caller owns them.
func (f *Follower) Poll() (rows *column.Batch, first int64, err error) {
	s, err := f.acquire()
	if err != nil {
		return nil, 0, err
	}
	defer s.Release()
	extent, err := s.extent(f.table.ID)
	if first = f.next; err != nil || first >= extent.Next {
		return nil, 0, err
	} else if first < extent.First {
		f.next = extent.First
		return nil, 0, errDropped(f.table, first, f.next)
	}
	if rows, err = s.freshRows(f.table, first); rows == nil && err == nil {
		rows, err = s.storedRows(f.table, first)
	}
	if rows != nil {
		f.next += int64(rows.Len())
	}
	return rows, first, err
}

func (s state) storedRows(t *Table, from int64) (*column.Batch, error) {
	scan, err := scanStream(s.Snapshot, t, column.Everything(len(t.Columns)), from)
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	return scan.Next()
}

// Next is Poll, but waits for rows.
func (f *Follower) Next(ctx context.Context) (rows *column.Batch, first int64, err error) {
	for rows == nil && err == nil {
		if err = f.Wait(ctx); err == nil {
			rows, first, err = f.Poll()
		}
	}
	return rows, first, err
}
