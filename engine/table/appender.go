package engine

import (
	"cmp"
	"slices"

	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// streamWriter holds the rows that are to be appended to a stream: full batches
// as staged blocks, and the rest in memory. It stages one batch in the
// background while its goroutine fills the next.
type streamWriter struct {
	leader *leader
	table  *Table
	// rows counts them all, and first is the offset that the commit gave them.
	rows, first int64
	// discarded counts the earlier rows that Txn.Discard took, which marks include.
	discarded int64
	entries   []storage.Entry
	tail      *column.Batch
	// sealed is the tail as a block.
	sealed storage.Entry

	staging chan staged
	spare   *column.Batch
	failure error
}

type staged struct {
	entry storage.Entry
	rows  *column.Batch
	err   error
}

// add takes ownership of rows.
func (w *streamWriter) add(rows *column.Batch) error {
	n := rows.Len()
	if n > 2*column.BatchRows {
		for from := 0; from < n && w.failure == nil; from += column.BatchRows {
			w.failure = w.add(rows.Slice(from, min(n, from+column.BatchRows)))
		}
		return w.failure
	}
	if w.tail == nil || w.tail.Len() == 0 {
		w.tail = rows
	} else {
		w.tail.AppendRange(rows, 0, n)
	}
	if w.rows += int64(n); w.tail.Full() {
		return w.spill()
	}
	return w.failure
}

// spill starts to stage the tail.
func (w *streamWriter) spill() error {
	db := w.leader.db
	if err := cmp.Or(w.wait(), db.store.Room()); err != nil || w.tail == nil || w.tail.Len() == 0 {
		return err
	}
	s, err := db.acquire() // keeps the store open
	if err != nil {
		return err
	}
	result, done, table := staged{rows: w.tail}, make(chan staged, 1), w.table.ID
	w.tail, w.staging = nil, done
	go func() {
		defer s.Release()
		result.err = db.protect(func() (err error) {
			packer := packers.Get().(*storage.Packer)
			defer packers.Put(packer)
			result.entry, err = packer.Stage(db.store, w.leader.log, table, result.rows)
			return err
		})
		done <- result
	}()
	return nil
}

// wait returns once nothing is being staged. A batch that could not be staged
// is lost, so from then on the writer only fails.
func (w *streamWriter) wait() error {
	if w.staging != nil {
		select {
		case result := <-w.staging:
			w.entries, w.spare, w.failure = append(w.entries, result.entry), result.rows, cmp.Or(w.failure, result.err)
		case <-w.leader.db.Failed():
			w.failure = w.leader.db.Err()
		}
		w.staging = nil
	}
	return w.failure
}

// seal compresses the tail, so that the commit loop does not have to.
func (w *streamWriter) seal() (err error) {
	if err := w.wait(); err != nil || w.tail == nil || w.tail.Len() == 0 {
		return err
	}
	// Staged only to be refused, the retries of writers would use up the reserve.
	if err := w.leader.db.store.Room(); err != nil {
		return err
	}
	packer := packers.Get().(*storage.Packer)
	defer packers.Put(packer)
	w.sealed, err = packer.Pack(w.leader.db.store, w.leader.log, w.table.ID, w.tail, nil)
	return err
}

// truncate keeps the first n rows.
func (w *streamWriter) truncate(n int64) {
	if n >= w.rows {
		return
	}
	_ = w.wait()
	w.rows = n
	var blobs []storage.Blob
	if w.sealed.Blob.Size > 0 {
		blobs = append(blobs, w.sealed.Blob)
	}
	var kept []storage.Entry // a copy, since a Reader may hold the old list
	for _, e := range w.entries {
		if e.Rows = int(min(int64(e.Rows), n)); e.Rows > 0 {
			kept, n = append(kept, e), n-int64(e.Rows)
		} else {
			blobs = append(blobs, e.Blob)
		}
	}
	if w.entries, w.sealed = kept, (storage.Entry{}); w.tail != nil {
		w.tail = w.tail.Slice(0, min(int(n), w.tail.Len()))
	}
	w.leader.discardStaged(w.table.ID, blobs)
}

// discardStaged deletes blobs that no commit will publish. What it cannot
// delete is swept when a server next starts to lead.
func (l *leader) discardStaged(owner storage.ID, blobs []storage.Blob) {
	if len(blobs) == 0 || l.ended.Err() != nil {
		return
	}
	s, err := l.db.acquire()
	if err != nil {
		return
	}
	defer s.Release()
	for some := range slices.Chunk(blobs, 1024) {
		w := l.db.store.NewWrite()
		for _, blob := range some {
			l.discard(w, owner, blob)
		}
		_ = l.log.Stage(w)
	}
}

// current returns the table as it is now, if the rows built for t still fit it.
func (c *commit) current(t *Table) (*Table, error) {
	now := c.catalog.tablesByID[t.ID]
	if now == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q was dropped while the transaction wrote to it", t.Name)
	}
	for place := len(t.Columns); place < len(now.Columns); place++ {
		if now.Columns[place].NotNull && now.layout.Absent.Columns[place].IsNull(0) {
			return nil, errNull(now, place)
		}
	}
	return now, nil
}

// appendStream publishes a sealed writer's rows.
func (c *commit) appendStream(w *streamWriter) error {
	t, err := c.current(w.table)
	if err != nil {
		return err
	}
	w.first = c.extents[t.ID].Next
	if len(w.entries) > 0 {
		if err := c.appendStaged(t, w.entries); err != nil {
			return err
		}
	}
	if w.sealed.Rows == 0 {
		return nil
	}
	t.layout.Widen(w.tail)
	return c.publish(t, &w.sealed, w.tail)
}

// appendStaged publishes staged blocks. If engines read them, each is read back
// and decoded while the one before is evaluated.
func (c *commit) appendStaged(t *Table, entries []storage.Entry) error {
	read := func(int) (*column.Batch, error) { return nil, nil }
	if len(c.flow.readers[t.ID]) > 0 {
		ahead := readAhead(c.db, t, entries)
		defer ahead.close()
		read = ahead.read
	}
	for i, e := range entries {
		rows, err := read(i)
		if err := cmp.Or(err, c.ctx().Err()); err != nil {
			return err
		}
		if err := c.publish(t, &e, rows); err != nil {
			return err
		}
		c.makeWay()
	}
	return nil
}

// lookahead decodes staged blocks one ahead of their reader.
type lookahead struct {
	db        *DB
	snapshot  *storage.Snapshot
	entries   []storage.Entry
	unpackers [2]*storage.Unpacker
	next      chan staged
}

func readAhead(db *DB, t *Table, entries []storage.Entry) *lookahead {
	a := &lookahead{db: db, snapshot: db.store.Snapshot(), entries: entries}
	for i := range a.unpackers {
		a.unpackers[i] = storage.NewUnpacker(&t.layout, column.Everything(len(t.Columns)).Columns)
	}
	a.start(0)
	return a
}

func (a *lookahead) start(i int) {
	if a.next = nil; i == len(a.entries) {
		return
	}
	done := make(chan staged, 1)
	a.next = done
	go func() {
		var result staged
		result.err = a.db.protect(func() (err error) {
			result.rows, err = a.unpackers[i%2].Read(a.snapshot, &a.entries[i])
			return err
		})
		done <- result
	}()
}

// read returns block i, which is valid until the next call.
func (a *lookahead) read(i int) (*column.Batch, error) {
	result := <-a.next
	a.start(i + 1)
	return result.rows, result.err
}

func (a *lookahead) close() {
	if a.next != nil {
		<-a.next
	}
	a.snapshot.Release()
}
