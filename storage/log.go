package storage

import "github.com/cockroachdb/pebble/v2"

// Log is the one way in which anything is written. A single server's is the
// Store itself; a cluster's carries each write through Raft first. Both calls
// take ownership of the write, and any error from them is final for the log.
type Log interface {
	// Stage applies a write that nothing refers to yet. It is durable once a
	// later commit is. It may be called concurrently.
	Stage(w *Write) error
	// Commit starts to make a write durable, after those before it. It is called
	// by one goroutine, and the results are awaited in the same order.
	Commit(w *Write) Pending
}

// Pending waits until a commit is durable, and returns the store as it was
// right after that commit.
type Pending func() (*Snapshot, error)

// Stage implements Log.
func (s *Store) Stage(w *Write) error {
	s.space.spend(w.Size())
	return s.health.watch(func() error {
		if err := s.health.guard(func() error { return s.db.Apply(w.batch, pebble.NoSync) }); err != nil {
			return err
		}
		return w.batch.Close()
	})
}

// Commit implements Log. Pebble shows a batch before it is synced, so the
// snapshot is held back until then.
func (s *Store) Commit(w *Write) Pending {
	s.space.spend(w.Size())
	if err := s.health.guard(func() error { return s.db.ApplyNoSyncWait(w.batch, pebble.Sync) }); err != nil {
		return func() (*Snapshot, error) { return nil, err }
	}
	snapshot := s.Snapshot()
	return func() (*Snapshot, error) {
		if err := s.health.guard(w.batch.SyncWait); err != nil {
			return nil, err
		}
		return snapshot, w.batch.Close()
	}
}
