package table

import (
	"cmp"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Appender holds the rows that are to be appended to a stream: full batches
// as staged blocks, and the rest in memory. It belongs to one goroutine, and stages
// one batch in the background while that fills the next.
type Appender struct {
	// Table is the widest form of the stream that rows were added for.
	Table *catalog.Table

	stager  *Stager
	rows    int64
	entries []storage.Entry
	tail    *column.Batch
	// sealed is the tail as a block.
	sealed storage.Entry

	staging chan stagedBlock
	spare   *column.Batch
	failure error
}

type stagedBlock struct {
	entry storage.Entry
	rows  *column.Batch
	err   error
}

// NewAppender returns an appender with no rows.
func (s *Stager) NewAppender(t *catalog.Table) *Appender { return &Appender{Table: t, stager: s} }

// Rows counts the rows held.
func (a *Appender) Rows() int64 { return a.rows }

// InMemory reports whether no block has to be read back from the store.
func (a *Appender) InMemory() bool { return len(a.entries) == 0 && a.staging == nil }

// Spare returns a batch that has been staged, empty, if there is one with t's columns.
func (a *Appender) Spare(t *catalog.Table) *column.Batch {
	rows := a.spare
	if rows == nil || len(rows.Columns) != len(t.Columns) {
		return nil
	}
	a.spare = nil
	rows.Reset()
	return rows
}

// Add takes ownership of rows, which have the columns of t. Columns may have been
// added to the stream since the earlier rows.
func (a *Appender) Add(t *catalog.Table, rows *column.Batch) error {
	if len(t.Columns) > len(a.Table.Columns) || a.rows == 0 && t.Revision > a.Table.Revision {
		if err := t.CheckAdded(len(a.Table.Columns)); err != nil && a.rows > 0 {
			return err
		}
		if a.rows > 0 && t.Revision != a.Table.Revision {
			// The earlier rows were checked under the earlier revision, and the commit must know.
			wider := *t
			wider.Revision = a.Table.Revision
			t = &wider
		}
		a.Table = t
		if a.tail != nil {
			t.Layout().Widen(a.tail)
		}
	}
	a.Table.Layout().Widen(rows)
	return a.add(rows)
}

func (a *Appender) add(rows *column.Batch) error {
	n := rows.Len()
	if n > 2*column.BatchRows {
		for from := 0; from < n && a.failure == nil; from += column.BatchRows {
			a.failure = a.add(rows.Slice(from, min(n, from+column.BatchRows)))
		}
		return a.failure
	}
	if a.tail == nil || a.tail.Len() == 0 {
		a.tail = rows
	} else {
		a.tail.AppendRange(rows, 0, n)
	}
	a.rows += int64(n)
	if a.tail.Full() {
		return a.Spill()
	}
	return a.failure
}

// Spill starts to stage the rows that are in memory.
func (a *Appender) Spill() error {
	s := a.stager
	err := cmp.Or(a.wait(), s.Store.Room())
	if err != nil || a.tail == nil || a.tail.Len() == 0 {
		return err
	}
	state, err := s.Latest.Acquire() // keeps the store open
	if err != nil {
		return err
	}
	result, done, table := stagedBlock{rows: a.tail}, make(chan stagedBlock, 1), a.Table.ID
	a.tail, a.staging = nil, done
	go func() {
		defer state.Release()
		result.err = sqlerr.Protect(s.Logger, func() (err error) {
			packer := packers.Get().(*storage.Packer)
			defer packers.Put(packer)
			result.entry, err = packer.Stage(s.Store, s.Log, table, result.rows)
			return err
		})
		done <- result
	}()
	return nil
}

// wait returns once nothing is being staged. A batch that could not be staged
// is lost, so from then on the appender only fails.
func (a *Appender) wait() error {
	if a.staging != nil {
		select {
		case result := <-a.staging:
			a.entries, a.spare, a.failure = append(a.entries, result.entry), result.rows, cmp.Or(a.failure, result.err)
		case <-a.stager.Store.Failed():
			a.failure = a.stager.Store.Err()
		}
		a.staging = nil
	}
	return a.failure
}

// Seal compresses the last rows, so that no lock is held for that. No more may be added.
func (a *Appender) Seal() error {
	err := a.wait()
	if err != nil || a.tail == nil || a.tail.Len() == 0 {
		return err
	}
	// Staged only to be refused, the retries of writers would use up the reserve.
	if err := a.stager.Store.Room(); err != nil {
		return err
	}
	a.sealed, err = a.stager.Pack(a.Table.ID, a.tail, nil)
	return err
}

// Truncate keeps the first n rows.
func (a *Appender) Truncate(n int64) {
	if n >= a.rows {
		return
	}
	_ = a.wait()
	a.rows = n
	var blobs []storage.Blob
	if a.sealed.Blob.Size > 0 {
		blobs = append(blobs, a.sealed.Blob)
	}
	var kept []storage.Entry // a copy, since a scan may hold the old list
	for _, e := range a.entries {
		e.Rows = int(min(int64(e.Rows), n))
		if e.Rows > 0 {
			kept, n = append(kept, e), n-int64(e.Rows)
		} else {
			blobs = append(blobs, e.Blob)
		}
	}
	a.entries, a.sealed = kept, storage.Entry{}
	if a.tail != nil {
		a.tail = a.tail.Slice(0, min(int(n), a.tail.Len()))
	}
	a.stager.Discard(a.Table.ID, blobs...)
}

// Uncommitted returns the rows so far as blocks that have no offsets, for a scan.
func (a *Appender) Uncommitted() ([]storage.Entry, error) {
	if err := a.wait(); err != nil {
		return nil, err
	}
	entries := slices.Clip(a.entries)
	if a.tail != nil && a.tail.Len() > 0 {
		entries = append(entries, storage.InlineEntry(a.tail))
	}
	return entries, nil
}

// Each visits the blocks of a sealed appender. If decode is set, it gives their rows too,
// with the columns of t, and reads each staged block back while the one before is visited.
func (a *Appender) Each(t *catalog.Table, decode bool, visit func(storage.Entry, *column.Batch) error) error {
	var ahead *lookahead
	if decode && len(a.entries) > 0 {
		ahead = readAhead(a.stager, t, a.entries)
		defer ahead.close()
	}
	for i, e := range a.entries {
		var block stagedBlock
		if ahead != nil {
			block = ahead.read(i)
		}
		if block.err != nil {
			return block.err
		}
		if err := visit(e, block.rows); err != nil {
			return err
		}
	}
	if a.sealed.Rows == 0 {
		return nil
	}
	t.Layout().Widen(a.tail)
	return visit(a.sealed, a.tail)
}
