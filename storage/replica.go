package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Replica is a store whose writes are made elsewhere, and come as bytes. With
// each it stores a position, so that it knows after a crash which it has. They
// are not synced, since their sender has them. One goroutine writes at a time.
type Replica struct{ store *Store }

// Replica returns the store as one.
func (s *Store) Replica() Replica { return Replica{s} }

// The position is owner 0's, and the parts of an unfinished write are owner 1's.
var (
	positionKey = ownerKey(replicaPrefix, 0)
	partsSpan   = ownerSpan(replicaPrefix, 1)
)

// Bytes returns the write for Replica.Apply. They are valid until it changes.
func (w *Write) Bytes() []byte { return w.batch.Repr() }

// Position returns the position of the last write, or nil.
func (r Replica) Position() ([]byte, error) {
	s := r.store.Snapshot()
	defer s.Release()
	position, _, err := s.get(nil, positionKey)
	return position, err
}

// Apply makes a write, which it does not keep. It may be nil.
func (r Replica) Apply(write, position []byte) error {
	return r.apply(r.store.NewWrite(), write, position)
}

func (r Replica) apply(w *Write, write, position []byte) error {
	if write != nil {
		if err := w.addBytes(write); err != nil {
			return err
		}
	}
	w.set(positionKey, position)
	return r.store.Stage(w)
}

// Hold keeps part n of a write for Finish. Part 0 replaces all that was held.
func (r Replica) Hold(n uint64, part, position []byte) error {
	w := r.store.NewWrite()
	if n == 0 {
		w.deleteSpan(partsSpan)
	}
	w.set(numberKey(replicaPrefix, 1, n), part)
	return r.apply(w, nil, position)
}

// Finish makes the write that consists of the parts held and a last one.
func (r Replica) Finish(last, position []byte) error {
	s := r.store.Snapshot()
	defer s.Release()
	// The write is sized first, and never moved: during one long copy, a garbage
	// collection would hold up the whole process, heartbeats and all.
	size := len(last) + len(position) + 128
	if err := s.each(partsSpan, func(_, part []byte) error { size += len(part); return nil }); err != nil {
		return err
	}
	write := make([]byte, 0, size)
	if err := s.each(partsSpan, func(_, part []byte) error { write = append(write, part...); return nil }); err != nil {
		return err
	}
	w := r.store.NewWrite()
	if err := w.batch.SetRepr(append(write, last...)); err != nil {
		return err
	}
	w.deleteSpan(partsSpan)
	return r.apply(w, nil, position)
}

// Sync makes the writes so far durable.
func (r Replica) Sync() error {
	return r.store.health.watch(func() error { return r.store.db.LogData(nil, pebble.Sync) })
}

// Checkpoint fills a new directory with a copy of the store, made of hard links.
func (r Replica) Checkpoint(dir string) error {
	return r.store.health.watch(func() error { return r.store.db.Checkpoint(dir, pebble.WithFlushedWAL()) })
}

// Install replaces all in the store with another's checkpoint, and leaves
// scraps in its directory. The keys are rewritten as tables that also delete all
// between them, and Pebble ingests those in one step: so a crash leaves the old
// contents or the new, and open snapshots go on showing the old.
func (r Replica) Install(dir string) error {
	s := r.store
	s.space.spend(int(s.space.memTable))
	return s.health.watch(func() error {
		source, err := pebble.Open(dir, &pebble.Options{FS: s.fs, ReadOnly: true, Logger: &s.health,
			EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}}})
		if err != nil {
			return err
		}
		tables, err := r.rewrite(source, dir)
		if err := errors.Join(err, source.Close(), s.db.Flush()); err != nil {
			return err
		}
		return s.db.Ingest(context.Background(), tables)
	})
}

func (r Replica) rewrite(source *pebble.DB, dir string) (tables []string, err error) {
	it, err := source.NewIter(nil)
	if err != nil {
		return nil, err
	}
	it.First()
	for start := []byte{0}; err == nil && (tables == nil || it.Valid()); {
		tables = append(tables, r.store.fs.PathJoin(dir, fmt.Sprint("rewritten-", len(tables))))
		start, err = r.writeTable(tables[len(tables)-1], start, it)
	}
	return tables, errors.Join(err, it.Close())
}

// writeTable writes the iterator's next keys, as all that there is from start to end.
func (r Replica) writeTable(path string, start []byte, it *pebble.Iterator) (end []byte, err error) {
	file, err := r.store.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), sstable.WriterOptions{TableFormat: r.store.db.TableFormat()})
	for size := int64(0); err == nil && it.Valid() && size < r.store.space.memTable/4; it.Next() {
		var value []byte
		if value, err = it.ValueAndErr(); err == nil {
			err = table.Set(it.Key(), value)
		}
		size += int64(len(it.Key()) + len(value))
	}
	if end = []byte{0xff}; it.Valid() {
		end = slices.Clone(it.Key())
	}
	return end, errors.Join(err, table.DeleteRange(start, end), table.Close())
}
