package engine

import (
	"context"
	"slices"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Reader is the database at one moment, with a transaction's writes up to then.
// Its sources may be scanned concurrently until it is closed.
type Reader struct {
	db *DB
	state
	// own has the transaction's blocks by stream; staged holds their bodies.
	own     map[storage.ID][]storage.Entry
	staged  *storage.Snapshot
	changes []rowChange
	// newest is the catalog at the time, which knows the tables that the
	// transaction has made or changed since its snapshot.
	newest *Catalog
}

// Read returns the transaction's snapshot and its own writes so far. The reader
// outlives the transaction until it is closed.
func (tx *Txn) Read() (*Reader, error) {
	s, err := tx.snapshot()
	if err != nil {
		return nil, err
	}
	r := &Reader{db: tx.db, state: s, changes: tx.keyed.list, newest: tx.db.Catalog()}
	for _, w := range tx.streams {
		if err := w.wait(); err != nil {
			return nil, err
		}
		if r.own == nil {
			r.own = map[storage.ID][]storage.Entry{}
		}
		entries := slices.Clip(w.entries)
		if w.tail != nil && w.tail.Len() > 0 {
			entries = append(entries, storage.InlineEntry(w.tail))
		}
		r.own[w.table.ID] = entries
	}
	if s.Hold(); r.own != nil {
		r.staged = tx.db.store.Snapshot()
	}
	return r, nil
}

// Close ends the reader. Scans that are under way may go on.
func (r *Reader) Close() {
	if r.Snapshot != nil {
		r.Release()
	}
	if r.staged != nil {
		r.staged.Release()
	}
	r.Snapshot, r.staged = nil, nil
}

// Catalog returns the objects that the reader knows. As in PostgreSQL these are
// the newest, also when the rows are those of an older snapshot.
func (r *Reader) Catalog() *Catalog { return r.newest }

// Source returns a table, or the rows that a cross-section engine holds.
func (r *Reader) Source(name string) (column.Source, error) {
	if e := r.newest.Engines[name]; e != nil && e.Definition.Kind == spec.CrossSection {
		return &liveSource{r.newest.tablesByID[e.Source].Columns[:e.Width], func(ctx context.Context, s column.Schema) ([]*column.Batch, error) {
			return r.db.heldRows(ctx, name, s)
		}}, nil
	}
	t, err := r.newest.table(name)
	if err != nil {
		return nil, err
	}
	return &tableSource{r, t}, nil
}

// Schema lists the columns that a query sees: those of a stream end with _offset.
func (t *Table) Schema() column.Schema {
	if t.hasKey() {
		return t.Columns
	}
	return append(slices.Clip(t.Columns), column.Column{Name: column.OffsetName, Type: column.Of(column.Int8), NotNull: true, Hidden: true})
}

type tableSource struct {
	reader *Reader
	table  *Table
}

func (s *tableSource) Schema() column.Schema { return s.table.Schema() }

func (s *tableSource) Scan(_ context.Context, sel column.Selection) (column.Scanner, error) {
	r := s.reader
	if r.Snapshot == nil {
		return nil, errReaderClosed()
	}
	if s.table.hasKey() {
		return scanKeyed(r.Snapshot, s.table, sel, r.changes)
	}
	scan, err := scanStream(r.Snapshot, s.table, sel, 0)
	if err != nil {
		return nil, err
	}
	if scan.own = r.own[s.table.ID]; scan.own != nil {
		scan.staged = r.staged
		scan.staged.Hold()
	}
	return scan, nil
}

func errReaderClosed() error {
	return sqlerr.New(sqlerr.SnapshotTooOld, "the query's snapshot has been closed")
}

// liveSource is a source whose rows are gathered when it is scanned.
type liveSource struct {
	columns column.Schema
	gather  func(context.Context, column.Schema) ([]*column.Batch, error)
}

func (s *liveSource) Schema() column.Schema { return s.columns }

func (s *liveSource) Scan(ctx context.Context, sel column.Selection) (column.Scanner, error) {
	batches, err := s.gather(ctx, s.columns)
	if err != nil {
		return nil, err
	}
	return (&column.Rows{Columns: s.columns, Batches: batches}).Scan(ctx, sel)
}

func (db *DB) heldRows(ctx context.Context, name string, columns column.Schema) (rows []*column.Batch, err error) {
	if db.Standby() {
		return nil, nil
	}
	err = db.exec(ctx, func(c *commit) error {
		e := c.catalog.Engines[name]
		if e == nil || e.Definition.Kind != spec.CrossSection || e.Width != len(columns) {
			return sqlerr.New(sqlerr.SerializationFailure, "engine %q was changed while it was read", name).WithHint("Run the query again.")
		}
		in := c.flow.instances[e.ID]
		if in == nil {
			return errFailed(e)
		}
		rows = in.core.(spec.Holder).Held()
		return nil
	})
	return rows, err
}
