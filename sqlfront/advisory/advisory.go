// Package advisory holds PostgreSQL's advisory locks: locks on numbers, which mean what their
// users agree on. They live in one server's memory. The package knows nothing of SQL or of tables.
package advisory

import (
	"context"
	"slices"
	"sync"

	"tocsin/storage/sqlerr"
)

// maxClaims bounds the locks of one session.
const maxClaims = 10_000

// Key is what is locked: one number, or a pair of smaller ones, which is another key.
type Key struct {
	Number int64
	Pair   bool
}

// Claim is a lock that is held or wanted.
type Claim struct {
	Key
	Shared bool
	// Transaction is set if it ends with the transaction, and not when it is released.
	Transaction bool
}

// Locks are those of one server. The zero value has none.
type Locks struct {
	mu sync.Mutex
	// holders are the sessions that hold or wait for any.
	holders map[*Holder]bool
	// released, if not nil, is closed when a lock is.
	released chan struct{}
}

// Holder is one session's part in the locks. All but PID and Locks belongs to Locks.mu.
type Holder struct {
	Locks *Locks
	PID   uint32
	// held has a claim as often as it was made, in order.
	held    []Claim
	waiting *Claim
	// inTransaction counts those in held that end with the transaction. Only the session
	// changes it, so it may read it without the lock.
	inTransaction int
}

// blockers lists the other sessions that hold what keeps h from a lock.
func (h *Holder) blockers(want Claim) (found []*Holder) {
	conflicts := func(c Claim) bool { return c.Key == want.Key && (!c.Shared || !want.Shared) }
	for other := range h.Locks.holders {
		if other != h && slices.ContainsFunc(other.held, conflicts) {
			found = append(found, other)
		}
	}
	return found
}

// register keeps the list of holders up to date with h.
func (h *Holder) register() {
	l := h.Locks
	if l.holders == nil {
		l.holders = map[*Holder]bool{}
	}
	if l.holders[h] = true; len(h.held) == 0 && h.waiting == nil {
		delete(l.holders, h)
	}
}

// Try takes a lock if it is free.
func (h *Holder) Try(want Claim) (bool, error) {
	h.Locks.mu.Lock()
	defer h.Locks.mu.Unlock()
	return h.try(want)
}

func (h *Holder) try(want Claim) (bool, error) {
	if len(h.held) >= maxClaims {
		return false, sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can hold at most %d advisory locks", maxClaims).
			WithHint("Release those that are no longer needed.")
	}
	if len(h.blockers(want)) > 0 {
		return false, nil
	}
	h.held = append(h.held, want)
	if want.Transaction {
		h.inTransaction++
	}
	h.register()
	return true, nil
}

// Take waits for a lock. It fails at once if that would close a circle of waiting sessions.
func (h *Holder) Take(ctx context.Context, want Claim) error {
	l := h.Locks
	l.mu.Lock()
	defer l.mu.Unlock()
	h.waiting = &want
	h.register()
	defer func() {
		h.waiting = nil
		h.register()
	}()
	for ctx.Err() == nil {
		if taken, err := h.try(want); taken || err != nil {
			return err
		}
		if h.waitsFor(h, map[*Holder]bool{}) {
			return sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").WithHint("Take advisory locks in the same order in every session.")
		}
		if l.released == nil {
			l.released = make(chan struct{})
		}
		released := l.released
		l.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
		}
		l.mu.Lock()
	}
	return context.Cause(ctx)
}

func (h *Holder) waitsFor(target *Holder, seen map[*Holder]bool) bool {
	if h.waiting == nil || seen[h] {
		return false
	}
	seen[h] = true
	return slices.ContainsFunc(h.blockers(*h.waiting), func(b *Holder) bool { return b == target || b.waitsFor(target, seen) })
}

// release gives up the claims that match, which is asked of each from the newest to the oldest.
func (h *Holder) release(match func(Claim) bool) {
	l := h.Locks
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.Reverse(h.held)
	h.held = slices.DeleteFunc(h.held, match)
	slices.Reverse(h.held)
	h.register()
	if l.released != nil {
		close(l.released)
		l.released = nil
	}
}

// Release gives up a session's lock once, and reports whether it was held.
func (h *Holder) Release(c Claim) (held bool) {
	h.release(func(other Claim) bool {
		first := other == c && !held
		held = held || first
		return first
	})
	return held
}

// ReleaseAll gives up the locks that do not end with the transaction.
func (h *Holder) ReleaseAll() { h.release(func(c Claim) bool { return !c.Transaction }) }

// Mark counts the locks that end with the transaction.
func (h *Holder) Mark() int { return h.inTransaction }

// ReleaseSince gives up the transaction's locks since a Mark. With 0 that is all of them.
func (h *Holder) ReleaseSince(mark int) {
	if h.inTransaction <= mark {
		return
	}
	h.release(func(c Claim) bool {
		later := c.Transaction && h.inTransaction > mark
		if later {
			h.inTransaction--
		}
		return later
	})
}

// Row is a lock that a session holds or waits for.
type Row struct {
	Key
	PID             uint32
	Shared, Granted bool
	// Blockers are the pids of those that it waits for.
	Blockers []uint32
}

// Rows lists the locks, each once for a session.
func (l *Locks) Rows() (rows []Row) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for h := range l.holders {
		seen := map[Claim]bool{}
		for _, c := range h.held {
			if c.Transaction = false; !seen[c] {
				seen[c], rows = true, append(rows, Row{Key: c.Key, PID: h.PID, Shared: c.Shared, Granted: true})
			}
		}
		if c := h.waiting; c != nil {
			row := Row{Key: c.Key, PID: h.PID, Shared: c.Shared}
			for _, b := range h.blockers(*c) {
				row.Blockers = append(row.Blockers, b.PID)
			}
			rows = append(rows, row)
		}
	}
	return rows
}
