package sqlfront

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/sequence"
	"tocsin/sqlfront/activity"
	"tocsin/sqlfront/advisory"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// effects is what a query's functions do to a session. It implements pgcatalog.Session.
type effects struct{ s *Session }

func (e effects) Sessions() []activity.Row { return e.s.front.sessions.Rows() }

func (e effects) Locks() []advisory.Row { return e.s.front.locks.Rows() }

func (e effects) Signal(pid uint32, terminate bool) (bool, error) {
	target := e.s.front.sessions.Find(pid)
	if target == nil {
		e.s.notice(sqlerr.Warningf("PID %d is not a session of this server", int32(pid)))
		return false, nil
	}
	role, err := e.s.Role()
	switch {
	case err != nil:
		return false, err
	case role != catalog.AdminRole && target.Row().User != e.s.user:
		return false, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to stop another user's session").
			WithHint("Connect as that user, or as an admin.")
	case terminate:
		target.Terminate(sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command"))
	default:
		target.Cancel()
	}
	return true, nil
}

// Lock leaves any waiting to awaitLocks, so that no query holds its threads meanwhile.
func (e effects) Lock(c advisory.Claim, wait bool) (taken bool, err error) {
	if !wait || len(e.s.wanted) == 0 {
		if taken, err = e.s.locks.Try(c); taken || err != nil || !wait {
			return taken, err
		}
	}
	e.s.wanted = append(e.s.wanted, c)
	return false, nil
}

// awaitLocks waits for the locks that the running statement has asked for, before its client hears of it.
func (s *Session) awaitLocks(ctx context.Context) error {
	for ; len(s.wanted) > 0; s.wanted = s.wanted[1:] {
		waiting, stop := ctx, func() {}
		if limit := s.values.LockTimeout; limit > 0 {
			waiting, stop = context.WithTimeoutCause(ctx, limit, sqlerr.New(sqlerr.LockNotAvailable, "canceling statement due to lock timeout"))
		}
		err := s.locks.Take(waiting, s.wanted[0])
		stop()
		if err != nil {
			return err
		}
	}
	return nil
}

func (e effects) Unlock(c advisory.Claim) bool {
	held := e.s.locks.Release(c)
	if !held {
		e.s.notice(sqlerr.Warningf("this session does not hold that advisory lock"))
	}
	return held
}

func (e effects) UnlockAll() { e.s.locks.ReleaseAll() }

func (e effects) NextValue(q *catalog.Sequence) (int64, error) {
	if err := e.s.permit(&plan.Plan{Name: "nextval()", Needs: catalog.WriterRole, Writes: true}); err != nil {
		return 0, err
	}
	return e.s.draw(q.ID, column.NewVector(column.Of(column.Int8)), 1)
}

func (e effects) SetValue(q *catalog.Sequence, to sequence.State) error {
	if err := e.s.permit(&plan.Plan{Name: "setval()", Needs: catalog.WriterRole, Writes: true}); err != nil {
		return err
	}
	err := e.s.front.db.Sequences.Set(context.Background(), q.ID, to)
	if err == nil && to.Called {
		e.s.noteDrawn(q.ID, to.Last)
	}
	return err
}

func (e effects) LastValue(q *catalog.Sequence) (int64, bool) {
	id := e.s.lastDrawn
	if q != nil {
		id = q.ID
	}
	last, ok := e.s.drawn[id]
	return last, ok
}

func (e effects) Progress(q *catalog.Sequence) (sequence.State, error) {
	return e.s.front.db.Sequences.State(q)
}

// draw appends the next n numbers of a sequence, and returns the last. At most it waits for one commit.
func (s *Session) draw(id uint32, v *column.Vector, n int) (int64, error) {
	last, err := s.front.db.Sequences.Append(context.Background(), id, v, n)
	if err == nil && n > 0 {
		s.lastDrawn = id
		s.noteDrawn(id, last)
	}
	return last, err
}

func (s *Session) noteDrawn(id uint32, number int64) {
	if s.drawn == nil {
		s.drawn = map[uint32]int64{}
	}
	s.drawn[id] = number
}

// Default implements plan.Session.
func (s *Session) Default(v *column.Vector, c column.Column, n int) error {
	if c.Default == nil || c.Default.Sequence == 0 {
		return v.AppendDefault(c, n, s.txn.started, s.values.Zone)
	}
	_, err := s.draw(c.Default.Sequence, v, n)
	return err
}
