// Package storage keeps everything in one Pebble store: streams as blocks,
// keyed rows, the catalog's objects and engines' checkpoints. It does not know
// what an engine or a statement is, and stores objects as bytes.
package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage/sqlerr"
)

// Store is an open data directory. Its methods may be called concurrently.
type Store struct {
	fs       vfs.FS
	dir      string
	log      *slog.Logger
	lock     *pebble.Lock
	db       *pebble.DB
	space    space
	health   health
	unsynced unsynced
	journal  journal
	garbage  garbageList
	blobIDs  atomic.Uint64
	// damaged says by id what is wrong with a blob, since Pebble spends seconds
	// on each read of one, looking for a flipped bit.
	damaged sync.Map

	// readers counts the open snapshots, which Close waits for.
	readers atomic.Int64
}

const (
	closePatience = 10 * time.Second
	// flushBytes bounds a memtable, and so the log that a recovery reads. Blocks
	// gain nothing from a larger one, since their files do not overlap.
	flushBytes = 8 << 20
)

// Open opens the directory, which it creates if it is missing.
func Open(fs vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	s := &Store{fs: fs, dir: dir, log: log}
	s.health.init(log)
	if err := prepareDirectory(fs, dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(fs.PathJoin(dir, storeName), fs)
	if err != nil {
		if errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EROFS) {
			return nil, err
		}
		return nil, sqlerr.New(sqlerr.ObjectInUse, "data directory %q is in use by another server (%v)", dir, err).
			WithHint("Stop that server, or choose another directory with --data.")
	}
	s.lock = lock
	s.space.init(fs, dir)
	s.journal.init(fs, fs.PathJoin(dir, storeName), s.space.memTable/journalShare)
	if err := s.health.watch(s.recover); err != nil {
		s.space.close()
		_ = lock.Close()
		return nil, fmt.Errorf("opening data directory %q: %w", dir, err)
	}
	return s, nil
}

func (s *Store) recover() error {
	if err := upgradeFormat(s.fs, s.dir); err != nil {
		return err
	}
	if err := s.openPebble(); err != nil {
		return err
	}
	if err := s.replayJournal(); err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

func (s *Store) openPebble() (err error) {
	dir, flushAt := s.fs.PathJoin(s.dir, storeName), min(s.space.memTable, flushBytes)
	options := &pebble.Options{
		FS:                 vitalFS{&logFS{FS: s.fs}, dir, &s.health, &s.space},
		Lock:               s.lock,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		MemTableSize:       uint64(flushAt),
		CacheSize:          max(s.space.memTable, 4*flushAt), // the memtables are charged to it
		Logger:             &s.health,
		EventListener:      s.health.listener(s.space.lend),
		// Blocks are few and large, and seldom overlap: many files in the top
		// level slow no read, so they should stop no write.
		L0StopWritesThreshold:       1000,
		MemTableStopWritesThreshold: max(2, int(s.space.memTable/flushAt/2)),
		LBaseMaxBytes:               s.space.memTable,
		// Each read after a range deletion goes over all those in the memtable.
		FlushDelayDeleteRange: time.Minute,
	}
	// A compaction may take in ten files or so, and must fit into the reserve.
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = s.space.memTable / 4
	}
	options.Experimental.SpanPolicyFunc = splitFiles
	s.db, err = pebble.Open(dir, options)
	return err
}

// Close waits for every snapshot to be released, then leaves the directory as
// small as it can. A store that has failed, or is still being read after
// closePatience, is left open: all that was committed is on disk either way.
func (s *Store) Close() error {
	s.space.close()
	return s.health.watch(func() error {
		for deadline := time.Now().Add(closePatience); s.readers.Load() > 0; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				return fmt.Errorf("%d snapshots of the store are still being read", s.readers.Load())
			}
		}
		if err := errors.Join(s.db.Flush(), s.db.Close()); err != nil {
			return err
		}
		if err := s.journal.remove(); err != nil {
			return err
		}
		// Pebble keeps its old logs for reuse, and deletes them when it opens.
		if err := s.openPebble(); err != nil {
			return err
		}
		return errors.Join(s.db.Close(), s.lock.Close())
	})
}

// Failed is closed when the disk has failed in a way that only a restart mends.
func (s *Store) Failed() <-chan struct{} { return s.health.failed }

// Err says why Failed was closed, or is nil.
func (s *Store) Err() error { return s.health.reason() }

// Fail gives up on the store, as a failed log write does.
func (s *Store) Fail(cause error) { s.health.fail(cause) }

// readError classifies an error of Pebble's.
func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err):
		return errDamaged(err)
	}
	return sqlerr.New(sqlerr.IOError, "could not read stored data: %v", err)
}

func errDamaged(detail any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "stored data is damaged").WithDetail("%v", detail).
		WithHint("Restore the data from a backup.")
}
