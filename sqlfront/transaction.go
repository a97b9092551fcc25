package sqlfront

import (
	"context"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/settings"
	"tocsin/storage/sqlerr"
)

// transaction is the session's side of a transaction. The zero value is none.
// An error fails the whole of it, back to a savepoint at best, which is what
// makes each statement atomic.
type transaction struct {
	tx      *txn.Txn
	started time.Time
	// block is set by BEGIN. Without it the transaction is implicit, and ends
	// with the query string or at Sync. several marks a string of statements.
	block, several bool
	// failed refuses all but the ways out, until one is taken.
	failed bool
	// doomed is an error that arose between statements, for the next one.
	doomed error

	readOnly  bool
	isolation string
	// hasRead is set once the isolation level has had an effect.
	hasRead    bool
	statements int
	// changes counts the DDL statements, which no rollback undoes.
	changes int

	// before are the settings that a rollback restores.
	before     *settings.Values
	savepoints []savepoint
	// temporary are the tables that end with it. The list is never changed in place.
	temporary []plan.Temporary
	// listens are the LISTEN and UNLISTEN that take effect at the commit.
	listens []listenChange
}

// startReading gives a statement the view of the data that it is due.
func (t *transaction) startReading() {
	if t.hasRead && t.isolation != settings.RepeatableRead {
		t.tx.Refresh()
	}
	t.hasRead = true
}

// releaseSnapshot lets go of the snapshot ahead of a long wait. A transaction
// that needs it again cannot go on.
func (t *transaction) releaseSnapshot(reason string) {
	t.tx.Refresh()
	if t.hasRead && t.isolation == settings.RepeatableRead {
		t.doomed = sqlerr.New(sqlerr.SnapshotTooOld, "the transaction's snapshot was closed when %s", reason).
			WithHint("Run ROLLBACK, and begin again.")
	}
}

// begin starts an implicit transaction, unless one is open.
func (s *Session) begin() {
	if s.txn.tx == nil {
		s.txn = transaction{
			tx: s.front.db.Begin(), started: s.now(), before: s.lasting,
			readOnly: s.values.DefaultReadOnly, isolation: s.values.DefaultIsolation,
		}
	}
}

// commit ends the transaction, if there is one. It is rolled back on an error.
func (s *Session) commit(ctx context.Context) error {
	if s.txn.tx == nil {
		return nil
	}
	notices, err := []sqlerr.Notice(nil), s.txn.doomed
	if err == nil {
		notices, err = s.txn.tx.Commit(ctx)
	}
	if err != nil {
		s.rollback()
		return err
	}
	s.notice(notices...)
	s.applyListens(s.txn.listens)
	s.values = s.lasting
	s.endTransaction()
	s.dropPortals(func(p *portal) bool {
		p.outlived = p.hold
		return !p.hold
	})
	return nil
}

// rollback ends the transaction, if there is one, and undoes what it can.
func (s *Session) rollback() {
	if s.txn.tx == nil {
		return
	}
	s.dropPortals(func(p *portal) bool { return !p.outlived })
	s.txn.tx.Rollback()
	s.values, s.lasting = s.txn.before, s.txn.before
	s.warnOfChanges(0)
	s.endTransaction()
}

func (s *Session) endTransaction() {
	s.locks.ReleaseSince(0)
	s.setTemporary(nil)
	s.txn = transaction{}
}

// CommitWrites implements plan.Session.
func (s *Session) CommitWrites(ctx context.Context, t *catalog.Table) error {
	if !s.txn.tx.Wrote(t.ID) {
		return nil
	}
	notices, err := s.txn.tx.Commit(ctx)
	s.txn.tx = s.front.db.Begin()
	for i := range s.txn.savepoints {
		s.txn.savepoints[i].mark = txn.Mark{}
	}
	if err != nil {
		s.txn.doomed = err // no savepoint can bring the writes back
		return err
	}
	s.notice(append(notices, sqlerr.Warningf("the transaction's writes so far have been committed").
		WithHint("A new constraint on %q takes effect at once, so the rows that it was checked against must too.", t.Name))...)
	return nil
}

// abort answers an error: it fails a block, and rolls back anything else.
func (s *Session) abort() {
	s.held, s.wanted = nil, nil
	if s.txn.block {
		s.txn.failed = true
		if len(s.txn.savepoints) == 0 {
			s.locks.ReleaseSince(0)
		}
	} else {
		s.rollback()
	}
}

// warnOfChanges says that the DDL after the first kept statements stays in force.
func (s *Session) warnOfChanges(kept int) {
	if s.txn.changes > kept {
		s.notice(sqlerr.Warningf("the rollback does not undo DDL, which took effect at once").
			WithHint("Only the changes to rows and settings were rolled back."))
		s.txn.changes = kept
	}
}

// refuseIfFailed lets only the ways out run in a transaction that has failed.
func (s *Session) refuseIfFailed(st *prepared) error {
	switch {
	case !s.txn.failed && s.txn.doomed == nil, st.node == nil, endsFailure(st):
		return nil
	case !s.txn.failed:
		return s.txn.doomed
	}
	return sqlerr.New(sqlerr.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block").
		WithHint("Run ROLLBACK, or ROLLBACK TO a savepoint.")
}

// needBlock refuses a command that makes no sense as a transaction of its own.
func (s *Session) needBlock(command string) error {
	if s.txn.block {
		return nil
	}
	return sqlerr.New(sqlerr.NoActiveTransaction, "%s can only be used in transaction blocks", command).WithHint("Run BEGIN first.")
}

// warnIfAlone warns of a command whose effect ends with it.
func (s *Session) warnIfAlone(command string) {
	if !s.txn.block && !s.txn.several {
		s.notice(sqlerr.Warningf("%s can only be used in transaction blocks", command).WithCode(sqlerr.NoActiveTransaction))
	}
}
