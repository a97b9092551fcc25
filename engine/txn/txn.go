package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	// A transaction stages its part-filled batches too once they take this much memory.
	maxBuffered = 32 << 20
	// A bulk load goes round this many batches.
	maxLent = 3
)

var (
	packers = sync.Pool{New: func() any { return new(storage.Packer) }}
	batches sync.Pool
)

// Txn buffers writes until they are committed together. It belongs to one goroutine.
type Txn struct {
	db     *DB
	leader *leader
	// state is what the transaction reads; it is taken when first needed.
	state   state
	streams []*streamWriter
	keyed   keyedChanges
	// size counts the bytes written, and buffered those since the last spill.
	size, buffered int64
	positions      []position
	committed      []*streamWriter
	// lent are the batches from NewBatch that go back to the pool.
	lent []*column.Batch
}

// Mark is a point that a transaction can roll back to.
type Mark struct {
	rows    []int64
	changes int
	size    int64
}

// Begin starts a transaction.
func (db *DB) Begin() *Txn { return &Txn{db: db} }

// Refresh makes later reads see what has been committed by then.
func (tx *Txn) Refresh() {
	if tx.state.Snapshot != nil {
		tx.state.Release()
		tx.state = state{}
	}
}

func (tx *Txn) snapshot() (_ state, err error) {
	if tx.state.Snapshot == nil {
		tx.state, err = tx.db.acquire()
	}
	return tx.state, err
}

// admit counts rows that are about to be written.
func (tx *Txn) admit(rows *column.Batch) (err error) {
	if tx.leader == nil {
		if tx.leader, err = tx.db.writer(); err != nil {
			return err
		}
	}
	size := int64(rows.Size() + rows.Len())
	if limit := tx.db.options.MaxTransaction; tx.size+size > limit {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the rows of one transaction or COPY may take at most %d MiB", limit>>20).
			WithHint("Write them in several transactions, as tocsin load does, or raise --max-transaction.")
	}
	tx.size, tx.buffered = tx.size+size, tx.buffered+size
	return nil
}

func (tx *Txn) stream(table storage.ID) *streamWriter {
	for _, w := range tx.streams {
		if w.table.ID == table {
			return w
		}
	}
	return nil
}

// NewBatch returns an empty batch for Insert, reusing an earlier one's memory if it can.
func (tx *Txn) NewBatch(t *Table) *column.Batch {
	w := tx.stream(t.ID)
	if w != nil && w.spare != nil && len(w.spare.Columns) == len(t.Columns) {
		rows := w.spare
		w.spare = nil
		rows.Reset()
		return rows
	}
	if t.hasKey() || len(tx.lent) == maxLent {
		return column.NewBatch(t.Columns)
	}
	rows, _ := batches.Get().(*column.Batch)
	if rows == nil || !slices.EqualFunc(rows.Columns, t.Columns, func(v *column.Vector, c column.Column) bool { return v.Type == c.Type }) {
		rows = column.NewBatch(t.Columns)
	}
	rows.Reset()
	tx.lent = append(tx.lent, rows)
	return rows
}

// recycle leaves the memory of a committed transaction to later ones.
func (tx *Txn) recycle() {
	for _, rows := range tx.lent {
		if rows.Size() <= 2*column.BatchBytes {
			batches.Put(rows)
		}
	}
}

// Insert adds rows, which have all of t's columns, and takes ownership of them.
// A duplicate key is refused by a Primary table, and replaces the row of a Keyed one.
func (tx *Txn) Insert(_ context.Context, t *Table, rows *column.Batch) error {
	if err := checkNulls(t, rows); err != nil {
		return err
	}
	if err := tx.admit(rows); err != nil || rows.Len() == 0 {
		return err
	}
	if t.hasKey() {
		return tx.change(t, rows, insertRow)
	}
	w := tx.stream(t.ID)
	if w == nil {
		w = &streamWriter{leader: tx.leader, table: t}
		tx.streams = append(tx.streams, w)
	}
	// A column may have been added in the course of the transaction.
	if len(t.Columns) > len(w.table.Columns) {
		for place := len(w.table.Columns); place < len(t.Columns) && w.rows > 0; place++ {
			if t.Columns[place].NotNull && t.layout.Absent.Columns[place].IsNull(0) {
				return errNull(t, place)
			}
		}
		if w.table = t; w.tail != nil {
			t.layout.Widen(w.tail)
		}
	}
	w.table.layout.Widen(rows)
	if err := w.add(rows); err != nil || tx.buffered < maxBuffered || len(tx.streams) == 1 {
		return err
	}
	tx.buffered = 0
	for _, w := range tx.streams {
		if err := w.spill(); err != nil {
			return err
		}
	}
	return nil
}

func checkNulls(t *Table, rows *column.Batch) error {
	for place, v := range rows.Columns {
		if t.Columns[place].NotNull && slices.Contains(v.Nulls, true) {
			return errNull(t, place)
		}
	}
	return nil
}

func errNull(t *Table, place int) error {
	name := t.Columns[place].Name
	err := sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", name, t.Name)
	err.Table, err.Column = t.Name, name
	return err
}

// Mark returns the point that the transaction has reached.
func (tx *Txn) Mark() Mark {
	m := Mark{changes: len(tx.keyed.list), size: tx.size}
	for _, w := range tx.streams {
		m.rows = append(m.rows, w.discarded+w.rows)
	}
	return m
}

// RollbackTo undoes the writes since m.
func (tx *Txn) RollbackTo(m Mark) {
	for i, w := range tx.streams {
		if i < len(m.rows) {
			w.truncate(max(0, m.rows[i]-w.discarded))
		} else {
			w.truncate(0)
		}
	}
	tx.streams, tx.size = tx.streams[:min(len(m.rows), len(tx.streams))], m.size
	tx.keyed.truncate(m.changes)
}

// Discard forgets the writes to a table for good, as its TRUNCATE or DROP does.
func (tx *Txn) Discard(table uint32) {
	if w := tx.stream(table); w != nil {
		w.discarded += w.rows
		w.truncate(0)
	}
	tx.keyed.discard(table)
}

// Rollback ends the transaction, and undoes whatever was not committed.
func (tx *Txn) Rollback() {
	tx.RollbackTo(Mark{})
	tx.Refresh()
	tx.positions, tx.leader, tx.lent = nil, nil, nil
}

// Commit ends the transaction. If it succeeds, the writes and the alerts that
// they caused are on disk.
func (tx *Txn) Commit(ctx context.Context) (Notices, error) {
	defer tx.Rollback()
	tx.Refresh()
	if tx.leader == nil {
		return nil, nil
	}
	if observe := tx.db.options.ObserveCommit; observe != nil {
		defer func(started time.Time) { observe(time.Since(started)) }(time.Now())
	}
	down := tx.leader.clock.downSoFar()
	for _, w := range tx.streams {
		if err := w.seal(); err != nil {
			return nil, err
		}
	}
	tx.streams = slices.DeleteFunc(tx.streams, func(w *streamWriter) bool { return w.rows == 0 })
	streams, keyed, positions := tx.streams, tx.keyed, tx.positions
	notices, err := tx.submit(ctx, func(c *commit) error {
		// A pause that held these rows up lies after them, where a client that waits leaves a gap.
		c.now.Down = min(c.now.Down, down)
		// A sink that could not save its position would deliver the same rows again.
		if err := c.db.store.Room(); err != nil && len(streams)+len(keyed.list) > 0 {
			return err
		}
		if err := c.savePositions(positions); err != nil {
			return err
		}
		// All that can be refused is, before an engine has changed.
		for _, w := range streams {
			if _, err := c.current(w.table); err != nil {
				return err
			}
		}
		if err := c.changeRows(&keyed); err != nil {
			return err
		}
		for _, w := range streams {
			if err := c.appendStream(w); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		tx.committed = streams
		tx.recycle()
		for _, p := range positions {
			p.run.position = p.value
		}
	}
	// Unless the loop refused them, the blocks may be in use.
	if err == nil || tx.leader.ended.Err() != nil || tx.db.Err() != nil {
		tx.streams = nil
	}
	return notices, err
}

// submit has the transaction's change run, in the quickest way that its size allows.
func (tx *Txn) submit(ctx context.Context, change func(*commit) error) (Notices, error) {
	r := newRequest(ctx, change)
	r.tables, r.small = slices.Clip(tx.keyed.tables), len(tx.keyed.list) <= column.BatchRows
	for _, w := range tx.streams {
		r.tables, r.small = append(r.tables, w.table.ID), r.small && len(w.entries) == 0
	}
	if r.small && len(tx.keyed.list) == 0 {
		return tx.leader.runHere(r)
	}
	return tx.leader.queue(r)
}

// Committed returns the offset of the first row that Commit appended to t.
func (tx *Txn) Committed(t *Table) (firstOffset int64) {
	for _, w := range tx.committed {
		if w.table.ID == t.ID {
			return w.first
		}
	}
	return 0
}
