package sqlfront

import (
	"sync"
	"time"

	"tocsin/storage/sqlerr"
)

// The SQLSTATEs that end an idle session.
const (
	idleInTransactionTimeout sqlerr.Code = "25P03"
	idleSessionTimeout       sqlerr.Code = "57P05"
)

// pause lends the session to its timer and its listeners while the connection
// waits for the client. Whoever holds mu while on is set has the session.
type pause struct {
	mu sync.Mutex
	on bool
	// changed wakes the listeners that wait for their turn.
	changed  sync.Cond
	watchers sync.WaitGroup
	timer    *time.Timer
	// since is when the pause began, if a deadline needed to know.
	since time.Time
}

// Pause says that the connection is waiting for its client. Until Resume the
// session may use its Client from goroutines of its own, one at a time, and the
// caller must use neither.
func (s *Session) Pause() {
	p := &s.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	p.on = true
	p.changed.Broadcast()
	if s.txn.tx == nil && len(s.portals) == 0 && s.values.IdleSessionTimeout == 0 {
		return
	}
	p.since = time.Now()
	s.expire()
}

// Resume ends a pause, if there is one. It waits for a write in progress.
func (s *Session) Resume() {
	p := &s.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	p.on = false
	if !p.since.IsZero() && p.timer != nil {
		p.timer.Stop()
	}
	p.since = time.Time{}
}

func (s *Session) onTimer() {
	s.pause.mu.Lock()
	defer s.pause.mu.Unlock()
	if !s.pause.since.IsZero() {
		s.expire()
	}
}

// expire ends what has been idle for too long, and sets the timer for the rest.
func (s *Session) expire() {
	now := time.Now()
	var wait time.Duration
	over := func(since time.Time, limit time.Duration) bool {
		left := limit - now.Sub(since)
		if left > 0 && (wait == 0 || left < wait) {
			wait = left
		}
		return left <= 0
	}

	limit, code, what := s.values.IdleSessionTimeout, idleSessionTimeout, "idle-session"
	if s.txn.tx != nil {
		limit, code, what = s.values.IdleInTransactionTimeout, idleInTransactionTimeout, "idle-in-transaction"
	}
	if limit > 0 && over(s.pause.since, limit) {
		s.client.Hangup(sqlerr.New(code, "terminating connection due to %s timeout", what))
		return
	}

	s.dropPortals(func(p *portal) bool {
		return p.outcome.Rows != nil && !p.used.IsZero() && over(p.used, s.front.IdleLimit)
	})
	if t := &s.txn; t.hasRead && t.doomed == nil && over(s.pause.since, s.front.IdleLimit) {
		t.releaseSnapshot("it went unused for " + s.front.IdleLimit.String())
	}

	switch {
	case wait == 0:
	case s.pause.timer == nil:
		s.pause.timer = time.AfterFunc(wait, s.onTimer)
	default:
		s.pause.timer.Reset(wait)
	}
}
