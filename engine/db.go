// Package engine is the database: the catalog, transactions, the commit loop
// that runs the engines, recovery, subscriptions and jobs. It knows nothing of
// SQL text or sockets.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage"
	"tocsin/storage/cluster"
	"tocsin/storage/sqlerr"
)

// FormatVersion numbers the layout of a data directory.
const FormatVersion = storage.FormatVersion

// DefaultMaxTransaction bounds the rows of one transaction, in bytes.
const DefaultMaxTransaction = 4 << 30

// Notices is what a statement that succeeded has to say.
type Notices = []sqlerr.Notice

// Options configure a database. Only Dir must be set.
type Options struct {
	Dir string
	// FS holds the directory, backups and snapshot files; nil is the real disk.
	FS  vfs.FS
	Log *slog.Logger
	// MaxTransaction and EngineMemory are limits in bytes; 0 is the default.
	MaxTransaction, EngineMemory int64
	// Clock, if set, replaces the system's. Timers and upkeep then run only in Tick.
	Clock *ManualClock
	// CheckpointRows, if set, checkpoints an engine after that many rows too.
	CheckpointRows int64
	// Cluster, if set, makes this server one of its nodes, on the real disk. Open
	// then waits for a new node to join, or for the end of Joining if that is set.
	Cluster *cluster.Config
	Joining context.Context
	// ObserveCommit, if set, is told how long each transaction took to commit.
	ObserveCommit func(time.Duration)
}

// DB is an open database. Its methods may be called concurrently.
type DB struct {
	options Options
	log     *slog.Logger
	store   *storage.Store
	// leader is nil while this server takes no writes.
	leader atomic.Pointer[leader]
	jobs   supervisor
	// node is nil for a single server.
	node *cluster.Node
	left sync.Once
	// snapshotFiles lets one snapshot file be written at a time.
	snapshotFiles sync.Mutex

	mu      sync.Mutex
	current state
	closed  bool
	// changed, if not nil, is closed when current is replaced.
	changed chan struct{}
	// followed is set if anyone waited for the last commit.
	followed atomic.Bool
}

// state is the database after one durable commit.
type state struct {
	*storage.Snapshot
	catalog *Catalog
	fresh   fresh
}

// Open opens or creates a database, and recovers its engines.
func Open(options Options) (*DB, error) {
	options.FS = cmp.Or(options.FS, vfs.Default)
	options.MaxTransaction = cmp.Or(options.MaxTransaction, DefaultMaxTransaction)
	options.EngineMemory = cmp.Or(options.EngineMemory, MachineMemory()/2)
	db := &DB{options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	db.jobs.db = db
	var err error
	if db.store, err = storage.Open(options.FS, options.Dir, db.log); err != nil {
		return nil, err
	}
	if err = db.follow(db.store.Snapshot()); err == nil {
		err = db.begin()
	}
	if err != nil {
		db.retire()
		_ = db.store.Close()
		return nil, err
	}
	return db, nil
}

// Close checkpoints the engines and closes the store. Every Txn and Reader
// must have ended.
func (db *DB) Close() error {
	db.jobs.stop()
	err := db.leaveCluster()
	if l := db.leader.Load(); l != nil {
		err = l.close()
	}
	if !db.retire() {
		return nil
	}
	return errors.Join(err, db.store.Close())
}

// Failed is closed when the disk has failed. The process must then exit with
// Err; the next start recovers.
func (db *DB) Failed() <-chan struct{} { return db.store.Failed() }

// Err says why Failed was closed, or is nil.
func (db *DB) Err() error { return db.store.Err() }

// Now is the database's wall clock.
func (db *DB) Now() time.Time {
	if db.options.Clock != nil {
		return db.options.Clock.Now()
	}
	return time.Now()
}

// Standby reports whether this server refuses writes, as a cluster's follower does.
func (db *DB) Standby() bool { return db.leader.Load() == nil }

// Writable says why a write would be refused now, or is nil.
func (db *DB) Writable() error {
	_, err := db.writer()
	return cmp.Or(db.Err(), err, db.store.Room())
}

// Catalog returns the objects as of the last commit.
func (db *DB) Catalog() *Catalog {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.current.catalog
}

// Tick runs the timers that are due, and one round of merges and retention.
func (db *DB) Tick(ctx context.Context) error {
	l, err := db.writer()
	if err != nil {
		return err
	}
	if err := l.tick(ctx); err != nil {
		return err
	}
	return l.upkeep.round(ctx, false)
}

// Backup writes a consistent copy of the database to dir, while writes go on.
func (db *DB) Backup(_ context.Context, dir string) error {
	s, err := db.acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	return db.store.Backup(dir)
}

func errShutdown() error {
	return sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down")
}

// acquire returns the last durable state, which the caller must release.
func (db *DB) acquire() (state, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return state{}, errShutdown()
	}
	db.current.Hold()
	return db.current, nil
}

// Commits returns a channel that is closed when another commit is durable.
func (db *DB) Commits() <-chan struct{} {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.changed == nil {
		db.changed = make(chan struct{})
	}
	return db.changed
}

// replace shows s to readers, and takes over the caller's hold on it. It returns a
// snapshot, or nil, that the caller must release instead, and whether it woke anyone.
func (db *DB) replace(s state) (old *storage.Snapshot, woke bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !db.closed {
		db.current, s = s, db.current
	}
	woke = db.changed != nil
	db.followed.Store(woke)
	db.wake()
	return s.Snapshot, woke
}

func (db *DB) wake() {
	if db.changed != nil {
		close(db.changed)
		db.changed = nil
	}
}

// follow publishes a snapshot that this server's commit loop did not make.
func (db *DB) follow(snapshot *storage.Snapshot) error {
	catalog := db.Catalog()
	p, err := readProgress(snapshot)
	if err == nil && (catalog == nil || catalog.Version != p.catalogVersion) {
		catalog, err = readCatalog(snapshot, p.catalogVersion)
	}
	if err != nil {
		snapshot.Release()
		return err
	}
	if old, _ := db.replace(state{Snapshot: snapshot, catalog: catalog}); old != nil {
		old.Release()
	}
	return nil
}

// retire ends all reading, and reports whether it was the first call to do so.
func (db *DB) retire() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return false
	}
	db.closed = true
	db.wake()
	if db.current.Snapshot != nil {
		db.current.Release()
	}
	return true
}

// writer returns the commit loop, if this server has one.
func (db *DB) writer() (*leader, error) {
	if l := db.leader.Load(); l != nil {
		return l, nil
	}
	return nil, db.errStandby()
}

// do runs change in the commit loop, and returns once its writes are durable.
func (db *DB) do(ctx context.Context, change func(*commit) error) (Notices, error) {
	l, err := db.writer()
	if err != nil {
		return nil, err
	}
	return l.do(ctx, change)
}

// exec is do for a change that has nothing to say.
func (db *DB) exec(ctx context.Context, change func(*commit) error) error {
	_, err := db.do(ctx, change)
	return err
}
