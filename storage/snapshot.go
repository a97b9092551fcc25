package storage

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Snapshot is the store at one moment. It may be read concurrently, and lives
// until each holder has released it.
type Snapshot struct {
	store   *Store
	pebble  *pebble.Snapshot
	holders atomic.Int64
	// extent is the one last read: each follower of a stream asks for it several times.
	extent atomic.Pointer[tableExtent]
}

// Snapshot returns the store as it is now, writes that are not yet durable
// included. What clients read comes from Log.Commit instead.
func (s *Store) Snapshot() *Snapshot {
	s.readers.Add(1)
	snapshot := &Snapshot{store: s, pebble: s.db.NewSnapshot()}
	snapshot.holders.Store(1)
	return snapshot
}

// Hold adds a holder. The caller must be one already.
func (s *Snapshot) Hold() { s.holders.Add(1) }

// Release removes a holder.
func (s *Snapshot) Release() {
	// A store that has failed may hold Pebble's lock for ever.
	if s.holders.Add(-1) == 0 && s.store.Err() == nil {
		_ = s.pebble.Close()
		s.store.readers.Add(-1)
	}
}

// get appends a key's value to b.
func (s *Snapshot) get(b, key []byte) (value []byte, found bool, err error) {
	stored, closer, err := s.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return b, false, nil
	} else if err != nil {
		return b, false, readError(err)
	}
	defer closer.Close()
	return append(b, stored...), true, nil
}

func (s *Snapshot) iterate(keys span) (*pebble.Iterator, error) {
	it, err := s.pebble.NewIter(&pebble.IterOptions{LowerBound: keys.start, UpperBound: keys.end})
	return it, readError(err)
}

// each visits a span in order. The key and value are valid during the visit.
func (s *Snapshot) each(keys span, visit func(key, value []byte) error) error {
	it, err := s.iterate(keys)
	if err != nil {
		return err
	}
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return readError(err)
		}
		if err := visit(it.Key(), value); err != nil {
			return err
		}
	}
	return readError(it.Error())
}

// Objects visits every object's definition, in the order of their ids.
func (s *Snapshot) Objects(visit func(definition []byte) error) error {
	return s.each(prefixSpan(objectPrefix), func(_, value []byte) error { return visit(value) })
}

// Progress returns what PutProgress stored, or nil.
func (s *Snapshot) Progress(id ID) ([]byte, error) {
	value, _, err := s.get(nil, ownerKey(progressPrefix, id))
	return value, err
}

// Events visits an engine's events in order, from a sequence number on.
func (s *Snapshot) Events(engine ID, from uint64, visit func(event []byte) error) error {
	keys := span{numberKey(eventPrefix, engine, from), ownerKey(eventPrefix, engine+1)}
	return s.each(keys, func(_, value []byte) error { return visit(slices.Clone(value)) })
}
