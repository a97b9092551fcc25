// Package pipeline is the group commit. Writers join a group, and while the disk
// syncs one group the next one fills. A group is sealed, synced and published, and
// then its writers are answered. The package has no goroutine of its own, since
// waking one takes longer than a small commit: one of the writers does the work.
// It knows nothing of engines, nor of what a group holds.
package pipeline

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Steps is what a pipeline does with the contents of its groups, which are of type B.
// Only one group is in them at a time, in the order in which the groups were opened.
type Steps[B any] interface {
	// Seal completes a group that nobody can join any more.
	Seal(*B)
	// Sync makes it durable. An error ends the pipeline.
	Sync(*B) error
	// Publish shows it to readers.
	Publish(*B)
	// Unsent returns the error of the groups that were never synced, after that of one that was.
	Unsent(failure error) error
}

// Pipeline commits groups in order. Its methods may be called concurrently.
type Pipeline[B any] struct {
	steps Steps[B]
	// syncStarted is nil unless a group is being synced.
	syncStarted atomic.Pointer[time.Time]

	mu   sync.Mutex
	open *Group[B]
	// busy is set while a writer takes a group through the steps, or has been asked to.
	busy bool
	// unsent is the error of all further groups. It belongs to whoever has set busy.
	unsent error
}

// Group is the changes that share one sync.
type Group[B any] struct {
	pipeline *Pipeline[B]
	contents B
	writers  int
	started  time.Time
	// turn asks one of the writers to commit the group, and says whether the last had several.
	turn chan bool
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// New returns an idle pipeline.
func New[B any](steps Steps[B]) *Pipeline[B] { return &Pipeline[B]{steps: steps} }

// Join has add put a change into the open group, after all that joined before.
// The caller must then Wait for the group.
func (p *Pipeline[B]) Join(add func(*B)) *Group[B] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.open = &Group[B]{pipeline: p, turn: make(chan bool, 1), done: make(chan struct{})}
	}
	g := p.open
	g.writers++
	add(&g.contents)
	if !p.busy {
		p.busy = true
		g.turn <- false
	}
	return g
}

// SyncingFor returns how long the sync under way has lasted by now, or 0.
func (p *Pipeline[B]) SyncingFor(now time.Time) time.Duration {
	if started := p.syncStarted.Load(); started != nil {
		return now.Sub(*started)
	}
	return 0
}

// Done reports whether the group has been answered. A nil group has.
func (g *Group[B]) Done() bool {
	if g == nil {
		return true
	}
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

// Wait returns once the group is durable and published, or has failed. Anyone may
// call it, also on a nil group.
func (g *Group[B]) Wait() error {
	if g == nil {
		return nil
	}
	select {
	case <-g.done:
	case crowded := <-g.turn:
		if crowded {
			// The writers just answered go first: they come back sooner, and so share more syncs.
			runtime.Gosched()
		}
		g.pipeline.commit(g)
	}
	return g.err
}

func (p *Pipeline[B]) commit(g *Group[B]) {
	p.mu.Lock()
	p.open = nil
	p.mu.Unlock()

	g.err = p.unsent
	if g.err == nil {
		g.err = p.sync(g)
	}
	// Whoever remembers the group must not keep its contents in memory.
	var nothing B
	g.contents = nothing
	close(g.done)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy = p.open != nil
	if p.busy {
		p.open.turn <- g.writers > 1
	}
}

func (p *Pipeline[B]) sync(g *Group[B]) error {
	p.steps.Seal(&g.contents)
	g.started = time.Now()
	p.syncStarted.Store(&g.started)
	err := p.steps.Sync(&g.contents)
	p.syncStarted.Store(nil)
	if err != nil {
		p.unsent = p.steps.Unsent(err)
		return err
	}
	p.steps.Publish(&g.contents)
	return nil
}
