package txn

import (
	"context"
	"slices"
	"sync"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/deleted"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Reader is the database at one moment, with a transaction's writes up to then.
// Its sources may be scanned concurrently until it is closed.
type Reader struct {
	host  *flow.Host
	state committed.State
	// own has the transaction's blocks by stream; staged holds their bodies.
	own       map[storage.ID][]storage.Entry
	staged    *storage.Snapshot
	changes   []table.Change
	deletions []deletion
	// newest is the catalog at the time, which knows the tables that the
	// transaction has made or changed since its snapshot.
	newest *catalog.Catalog

	mu       sync.Mutex
	warnings []sqlerr.Notice
}

// Read returns the transaction's snapshot and its own writes so far. The reader
// outlives the transaction until it is closed.
func (tx *Txn) Read() (*Reader, error) {
	if _, err := tx.snapshot(); err != nil {
		return nil, err
	}
	host := tx.config.Host
	r := &Reader{host: host, state: tx.state, changes: tx.keyed.List(), deletions: tx.deletions, newest: host.Latest.Catalog()}
	for _, s := range tx.streams {
		entries, err := s.Uncommitted()
		if err != nil {
			return nil, err
		}
		if r.own == nil {
			r.own = map[storage.ID][]storage.Entry{}
		}
		r.own[s.Table.ID] = entries
	}
	r.state.Hold()
	if r.own != nil {
		r.staged = host.Store.Snapshot()
	}
	return r, nil
}

// Close ends the reader. Scans that are under way may go on.
func (r *Reader) Close() {
	if r.state.Snapshot != nil {
		r.state.Release()
	}
	if r.staged != nil {
		r.staged.Release()
	}
	r.state.Snapshot, r.staged = nil, nil
}

// Catalog returns the objects that the reader knows. As in PostgreSQL these are
// the newest, also when the rows are those of an older snapshot.
func (r *Reader) Catalog() *catalog.Catalog { return r.newest }

// Snapshot returns the committed rows, which are valid until the reader is closed.
func (r *Reader) Snapshot() (*storage.Snapshot, error) {
	if r.state.Snapshot == nil {
		return nil, sqlerr.New(sqlerr.SnapshotTooOld, "the query's snapshot has been closed")
	}
	return r.state.Snapshot, nil
}

// Changes returns the transaction's own changes to tables with a primary key.
func (r *Reader) Changes() []table.Change { return r.changes }

// Warn leaves a warning for whoever runs the query, unless it has the same one already. A scan may call it.
func (r *Reader) Warn(warning sqlerr.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// Warnings returns those left so far.
func (r *Reader) Warnings() []sqlerr.Notice {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

// Source returns a table, or the rows that a cross-section engine holds.
func (r *Reader) Source(name string) (column.Source, error) {
	if e := r.newest.Engines[name]; e != nil && e.Definition.Kind == spec.CrossSection {
		columns := r.newest.TableByID(e.Source).Columns[:e.Width]
		return &column.Gathered{Columns: columns, Gather: func(ctx context.Context) ([]*column.Batch, error) { return r.heldRows(ctx, e) }}, nil
	}
	t, err := r.newest.Table(name)
	if err != nil {
		return nil, err
	}
	return &tableSource{r, t}, nil
}

type tableSource struct {
	reader *Reader
	table  *catalog.Table
}

func (s *tableSource) Schema() column.Schema { return s.table.Schema() }

func (s *tableSource) Scan(_ context.Context, sel column.Selection) (column.Scanner, error) {
	r := s.reader
	snapshot, err := r.Snapshot()
	if err != nil {
		return nil, err
	}
	if s.table.Replaces != 0 && r.state.Catalog.TableByID(s.table.Replaces) != nil {
		return nil, sqlerr.New(sqlerr.SerializationFailure, "the key of %q was changed after the snapshot was taken", s.table.Name).
			WithHint("Run the transaction again.")
	}
	if s.table.HasKey() {
		return table.ScanKeyed(snapshot, s.table, sel, r.changes)
	}
	marks, err := deleted.Read(snapshot, s.table.ID, deletedFrom(r.deletions, s.table.ID)...)
	if err != nil {
		return nil, err
	}
	return marks.Scan(sel, len(s.table.Columns), s.scanStream)
}

func (s *tableSource) scanStream(sel column.Selection) (column.Scanner, error) {
	r, snapshot := s.reader, s.reader.state.Snapshot
	scan, err := table.ScanStream(snapshot, s.table, sel, 0)
	if err != nil {
		return nil, err
	}
	if own := r.own[s.table.ID]; own != nil {
		scan.Continue(own, r.staged)
	}
	return scan, nil
}

// heldRows reads the engine that now has e's name, if that still has the same columns.
func (r *Reader) heldRows(ctx context.Context, e *catalog.Engine) (rows []*column.Batch, err error) {
	flows := r.host.Current()
	for found := flows == nil; !found && err == nil; {
		objects, _ := flows.Engines()
		now := objects.Engines[e.Name()]
		if now == nil || now.Definition.Kind != e.Definition.Kind || now.Source != e.Source || now.Width != e.Width {
			return nil, sqlerr.New(sqlerr.SerializationFailure, "engine %q was changed while it was read", e.Name()).WithHint("Run the query again.")
		}
		if now.Failure != "" {
			return nil, flow.ErrFailed(now)
		}
		found, err = flows.Inspect(ctx, now, func(engine spec.Engine, _ spec.Clock) { rows = engine.(spec.Holder).Held() })
	}
	return rows, err
}

// Extent returns how much a table holds, without the transaction's own writes.
func (r *Reader) Extent(id storage.ID) (storage.Extent, error) {
	if _, err := r.Snapshot(); err != nil {
		return storage.Extent{}, err
	}
	return r.state.Extent(id)
}
