package storage

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Log is the one way in which anything is written. A single server's is the
// Store itself; a cluster's carries each write through Raft first. Both calls
// take ownership of the write, and any error from them is final for the log.
type Log interface {
	// Stage applies a write that nothing refers to yet. It is durable once a
	// later commit is. It may be called concurrently.
	Stage(w *Write) error
	// Commit starts to make a write durable, after those before it. It is called
	// by one goroutine at a time, and the results are awaited in the same order.
	Commit(w *Write) Pending
}

// Pending waits until a commit is durable, and returns the store as it was
// right after that commit.
type Pending func() (*Snapshot, error)

// unsynced is what Pebble has that may not be durable.
type unsynced struct {
	// commits counts those that have not been awaited.
	commits atomic.Int64
	// staged is set by a write that no commit has set out to sync.
	staged atomic.Bool
}

// Stage implements Log.
func (s *Store) Stage(w *Write) error {
	s.space.spend(w.Size())
	if err := s.health.watchLog(func() error { return s.db.Apply(w.batch, pebble.NoSync) }); err != nil {
		return err
	}
	s.unsynced.staged.Store(true)
	return w.batch.Close()
}

// Commit implements Log. The journal takes a commit that fits, if all before it is durable.
func (s *Store) Commit(w *Write) Pending {
	s.space.spend(w.Size())
	s.journal.stamp(w)
	alone, staged := s.unsynced.commits.Add(1) == 1, s.unsynced.staged.Swap(false)
	if !alone || staged || !s.journal.fits(w) || !s.openJournal() {
		s.journal.rewind()
		return s.commit(w, s.health.watchLog, func() error { return s.db.ApplyNoSyncWait(w.batch, pebble.Sync) }, w.batch.SyncWait)
	}
	call := s.health.watchLog
	if s.journal.direct != nil {
		// Another goroutine would cost more than the commit. If the disk fails, Pebble
		// may then keep this one for good, but the process is about to exit.
		call = s.health.writeLog
	}
	return s.commit(w, call, func() error {
		if err := s.journal.start(w); err != nil {
			return err
		}
		return s.db.Apply(w.batch, pebble.NoSync)
	}, s.journal.wait)
}

// commit holds its snapshot back until wait returns, since Pebble shows a batch before it is durable.
func (s *Store) commit(w *Write, call func(func() error) error, start, wait func() error) Pending {
	var snapshot *Snapshot
	if err := call(func() (err error) {
		if err = start(); err == nil {
			snapshot = s.Snapshot()
		}
		return err
	}); err != nil {
		return func() (*Snapshot, error) { return nil, err }
	}
	return func() (*Snapshot, error) {
		if err := call(wait); err != nil {
			return nil, err
		}
		s.unsynced.commits.Add(-1)
		return snapshot, w.batch.Close()
	}
}
