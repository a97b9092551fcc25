package engine

import (
	"context"
	"sync"
	"time"

	"tocsin/storage"
)

// request is one change, and its answer.
type request struct {
	ctx    context.Context
	change func(*commit) error
	// tables are all that it writes to, if it leaves the catalog alone. A small one may overtake a long one.
	tables []storage.ID
	small  bool

	done    chan struct{}
	err     error
	notices Notices
	// after is work for the requester's goroutine once the change is durable.
	after []func() Notices

	// running is held while change runs, which it never does once abandoned is set.
	running   sync.Mutex
	abandoned bool
}

// abandon takes a request back when the disk has failed, so that its sender may
// use what change refers to. A change that does not end soon is stuck on that disk for good.
func (r *request) abandon() {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if r.running.TryLock() {
			r.abandoned = true
			r.running.Unlock()
			return
		}
	}
}

// do has the loop run a change, and returns once its writes are durable.
func (l *leader) do(ctx context.Context, change func(*commit) error) (Notices, error) {
	return l.queue(newRequest(ctx, change))
}

func newRequest(ctx context.Context, change func(*commit) error) *request {
	return &request{ctx: ctx, change: change, done: make(chan struct{})}
}

func (l *leader) queue(r *request) (Notices, error) {
	select {
	case l.requests <- r:
	default:
		select {
		case l.requests <- r:
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		case <-l.ended.Done():
			return nil, context.Cause(l.ended)
		case <-l.db.Failed():
			return nil, l.db.Err()
		}
	}
	return l.await(r)
}

// runHere is queue, but on the caller's goroutine if the turn is free: waking another
// takes longer than a small change does. It is for changes that need not read the
// store to succeed, since a caller that a failed disk holds there cannot be answered.
func (l *leader) runHere(r *request) (Notices, error) {
	if len(l.requests) > 0 || !l.turn.TryLock() {
		return l.queue(r)
	}
	if l.ended.Err() != nil || l.needsLoop() || len(l.passed) > 0 {
		l.turn.Unlock()
		return l.queue(r)
	}
	if l.execute(r); l.needsLoop() {
		l.stir()
	} else if l.airborne.Load() == 0 {
		f, _ := l.launch()
		l.landing.Lock()
		l.turn.Unlock()
		l.land(f, true)
		return r.answer()
	}
	l.turn.Unlock()
	return l.await(r)
}

func (l *leader) await(r *request) (Notices, error) {
	select {
	case <-r.done:
	case <-l.landed:
		select {
		case <-r.done:
		default:
			return nil, context.Cause(l.ended)
		}
	case <-l.db.Failed():
		r.abandon()
		return nil, l.db.Err()
	}
	return r.answer()
}

func (r *request) answer() (Notices, error) {
	if r.err != nil {
		return nil, r.err
	}
	for _, work := range r.after {
		r.notices = append(r.notices, work()...)
	}
	return r.notices, nil
}
