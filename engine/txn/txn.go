// Package txn is a transaction: it holds writes until they are committed together, and
// reads one state of the database with its own writes on top. It knows nothing of SQL.
package txn

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// DefaultMaxSize bounds the rows of one transaction, in bytes.
const DefaultMaxSize = 4 << 30

const (
	// A transaction stages its part-filled batches too once they take this much memory.
	maxBuffered = 32 << 20
	// A bulk load goes round this many batches.
	maxLent = 3
)

var batches sync.Pool

// Config is what the transactions of one database share. Only Host must be set.
type Config struct {
	Host *flow.Host
	// MaxSize is a limit in bytes.
	MaxSize int64
	// UndoRows replaces the number of rows from which a commit keeps before-images.
	UndoRows int64
	// Check refuses rows that break one of their table's CHECK constraints.
	Check func(context.Context, *catalog.Table, *column.Batch) error
	// Observe is told how long each transaction took to commit.
	Observe func(time.Duration)
}

// Txn buffers writes until they are committed together. It belongs to one goroutine.
type Txn struct {
	config *Config
	// flows are those of the first write: a transaction does not outlast a change of leader.
	flows *flow.Set
	// state is what the transaction reads; it is taken when first needed.
	state     committed.State
	streams   []*stream
	keyed     table.Changes
	deletions []deletion
	// size counts the bytes written, and buffered those since the last spill.
	size, buffered int64
	positions      []Position
	committed      []*stream
	// attached are further changes to the store.
	attached []func(*flow.Commit)
	// lent are the batches from NewBatch that go back to the pool.
	lent []*column.Batch
}

// stream is a transaction's rows for one stream.
type stream struct {
	*table.Appender
	// discarded counts the earlier rows that Discard took, which marks include.
	discarded int64
	// first is the offset that the commit gave the rows.
	first int64
}

// Mark is a point that a transaction can roll back to.
type Mark struct {
	rows               []int64
	changes, deletions int
	size               int64
}

// Begin starts a transaction.
func (c *Config) Begin() *Txn { return &Txn{config: c} }

// Refresh makes later reads see what has been committed by then.
func (tx *Txn) Refresh() {
	if tx.state.Snapshot != nil {
		tx.state.Release()
		tx.state = committed.State{}
	}
}

func (tx *Txn) snapshot() (_ *storage.Snapshot, err error) {
	if tx.state.Snapshot == nil {
		tx.state, err = tx.config.Host.Latest.Acquire()
	}
	return tx.state.Snapshot, err
}

// admit counts rows that are about to be written.
func (tx *Txn) admit(rows *column.Batch) (err error) {
	if tx.flows == nil {
		if tx.flows, err = tx.config.Host.Flows(); err != nil {
			return err
		}
	}
	size := int64(rows.Size() + rows.Len())
	if limit := cmp.Or(tx.config.MaxSize, DefaultMaxSize); tx.size+size > limit {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the rows of one transaction or COPY may take at most %d MiB", limit>>20).
			WithHint("Write them in several transactions, as tocsin load does, or raise --max-transaction.")
	}
	tx.size, tx.buffered = tx.size+size, tx.buffered+size
	return nil
}

func find(streams []*stream, id storage.ID) *stream {
	for _, s := range streams {
		if s.Table.ID == id {
			return s
		}
	}
	return nil
}

// NewBatch returns an empty batch for Insert, reusing an earlier one's memory if it can.
func (tx *Txn) NewBatch(t *catalog.Table) *column.Batch {
	if s := find(tx.streams, t.ID); s != nil {
		if rows := s.Spare(t); rows != nil {
			return rows
		}
	}
	if t.HasKey() || len(tx.lent) == maxLent {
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

// Verify refuses rows that break a constraint which each row keeps by itself.
func (c *Config) Verify(ctx context.Context, t *catalog.Table, rows *column.Batch) error {
	if err := t.CheckNulls(rows); err != nil || len(t.Checks) == 0 || rows.Len() == 0 {
		return err
	}
	if c.Check == nil {
		return sqlerr.New(sqlerr.FeatureNotSupported, "this server cannot work out the CHECK constraints of %q", t.Name)
	}
	return c.Check(ctx, t, rows)
}

// Insert adds rows, which have all of t's columns, and takes ownership of them.
// A duplicate key is refused by a Primary table, and replaces the row of a Keyed one.
func (tx *Txn) Insert(ctx context.Context, t *catalog.Table, rows *column.Batch) error {
	if err := tx.config.Verify(ctx, t, rows); err != nil {
		return err
	}
	if err := tx.admit(rows); err != nil || rows.Len() == 0 {
		return err
	}
	if t.HasKey() {
		return tx.keyed.Add(table.Insert, t, rows, tx.snapshot)
	}
	s := find(tx.streams, t.ID)
	if s == nil {
		s = &stream{Appender: tx.flows.Stager.NewAppender(t)}
		tx.streams = append(tx.streams, s)
	}
	if err := s.Add(t, rows); err != nil || tx.buffered < maxBuffered || len(tx.streams) == 1 {
		return err
	}
	tx.buffered = 0
	for _, s := range tx.streams {
		if err := s.Spill(); err != nil {
			return err
		}
	}
	return nil
}

// Put inserts or replaces rows. The commit fails with 40001 if one has changed
// since the transaction's snapshot.
func (tx *Txn) Put(ctx context.Context, t *catalog.Table, rows *column.Batch) error {
	return tx.put(ctx, table.Put, t, rows)
}

// PutNew is Put for rows whose keys must not be in use, whatever the kind of the table.
func (tx *Txn) PutNew(ctx context.Context, t *catalog.Table, rows *column.Batch) error {
	return tx.put(ctx, table.PutNew, t, rows)
}

func (tx *Txn) put(ctx context.Context, kind table.ChangeKind, t *catalog.Table, rows *column.Batch) error {
	if err := tx.config.Verify(ctx, t, rows); err != nil {
		return err
	}
	if err := tx.admit(rows); err != nil {
		return err
	}
	return tx.keyed.Add(kind, t, rows, tx.snapshot)
}

// Delete removes the rows with the keys of rows, which has all of t's columns.
// It conflicts as Put does.
func (tx *Txn) Delete(t *catalog.Table, rows *column.Batch) error {
	if err := tx.admit(rows); err != nil {
		return err
	}
	return tx.keyed.Add(table.Delete, t, rows, tx.snapshot)
}

// Lookup returns the rows that t now holds under the keys of rows, or with their values
// of u if that is not nil, in the same places. Where found is false they are NULL.
func (tx *Txn) Lookup(t *catalog.Table, u *catalog.Unique, rows *column.Batch) (held *column.Batch, found []bool, err error) {
	s, err := tx.snapshot()
	if err != nil {
		return nil, nil, err
	}
	return tx.keyed.Lookup(s, t, u, rows)
}

// Wrote reports whether the transaction has changed rows of a table.
func (tx *Txn) Wrote(id storage.ID) bool {
	s := find(tx.streams, id)
	return s != nil && s.Rows() > 0 || deletedFrom(tx.deletions, id) != nil ||
		slices.ContainsFunc(tx.keyed.List(), func(c table.Change) bool { return c.Table.ID == id })
}

// Mark returns the point that the transaction has reached.
func (tx *Txn) Mark() Mark {
	m := Mark{changes: len(tx.keyed.List()), deletions: len(tx.deletions), size: tx.size}
	for _, s := range tx.streams {
		m.rows = append(m.rows, s.discarded+s.Rows())
	}
	return m
}

// RollbackTo undoes the writes since m.
func (tx *Txn) RollbackTo(m Mark) {
	for i, s := range tx.streams {
		if i < len(m.rows) {
			s.Truncate(max(0, m.rows[i]-s.discarded))
		} else {
			s.Truncate(0)
		}
	}
	tx.streams, tx.size = tx.streams[:min(len(m.rows), len(tx.streams))], m.size
	tx.keyed.Truncate(m.changes)
	tx.deletions = slices.Clip(tx.deletions[:min(m.deletions, len(tx.deletions))]) // a scan may hold the rest
}

// Discard forgets the writes to a table for good, as its TRUNCATE or DROP does.
func (tx *Txn) Discard(id storage.ID) {
	if s := find(tx.streams, id); s != nil {
		s.discarded += s.Rows()
		s.Truncate(0)
	}
	tx.keyed.Discard(id)
	tx.deletions = slices.Clone(tx.deletions)
	for i, d := range tx.deletions {
		if d.table.ID == id {
			tx.deletions[i] = deletion{table: &catalog.Table{}} // in place, so that marks stay valid
		}
	}
}

// Rollback ends the transaction, and undoes whatever was not committed.
func (tx *Txn) Rollback() {
	tx.RollbackTo(Mark{})
	tx.Refresh()
	tx.positions, tx.attached, tx.flows, tx.lent = nil, nil, nil, nil
}
