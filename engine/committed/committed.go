// Package committed is what readers see: the database after its last durable commit.
// It does not know how commits are made, here or on another node.
package committed

import (
	"sync"
	"sync/atomic"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// State is the database after one durable commit.
type State struct {
	*storage.Snapshot
	Catalog *catalog.Catalog
	Recent  Recent
}

// Latest holds the newest State. Its methods may be called concurrently.
type Latest struct {
	mu     sync.Mutex
	state  State
	closed bool
	// changed, if not nil, is closed when state is replaced.
	changed chan struct{}
	awaited atomic.Bool
}

// ErrShutdown is the error of work that comes too late.
func ErrShutdown() error { return sqlerr.New(sqlerr.AdminShutdown, "the server is shutting down") }

// Acquire returns the state, which the caller must release.
func (l *Latest) Acquire() (State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return State{}, ErrShutdown()
	}
	l.state.Hold()
	return l.state, nil
}

// Catalog returns the state's catalog.
func (l *Latest) Catalog() *catalog.Catalog {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Catalog
}

// Changed returns a channel that is closed when the state is next replaced.
func (l *Latest) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

// Awaited reports whether anyone was waiting when the state was last replaced.
func (l *Latest) Awaited() bool { return l.awaited.Load() }

// Publish shows s to readers, and takes over the caller's hold on it. It returns
// a snapshot, or nil, that the caller must release instead.
func (l *Latest) Publish(s State) *storage.Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.state, s = s, l.state
	}
	l.awaited.Store(l.changed != nil)
	l.wake()
	return s.Snapshot
}

func (l *Latest) wake() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// Load publishes a snapshot that no commit of this server made, as at a start or on a follower.
func (l *Latest) Load(snapshot *storage.Snapshot) error {
	objects := l.Catalog()
	p, err := ReadProgress(snapshot)
	if err == nil && (objects == nil || objects.Version != p.CatalogVersion) {
		objects, err = catalog.Read(snapshot, p.CatalogVersion)
	}
	if err != nil {
		snapshot.Release()
		return err
	}
	old := l.Publish(State{Snapshot: snapshot, Catalog: objects})
	if old != nil {
		old.Release()
	}
	return nil
}

// Close ends all reading, and reports whether it was the first call to do so.
func (l *Latest) Close() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	l.closed = true
	l.wake()
	if l.state.Snapshot != nil {
		l.state.Release()
	}
	return true
}
