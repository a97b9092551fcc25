package sqlfront

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/txn"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/settings"
	"tocsin/storage/sqlerr"
)

const maxSavepoints = 100_000

// savepoint is all that ROLLBACK TO restores.
type savepoint struct {
	name                    string
	mark                    txn.Mark
	values, lasting         *settings.Values
	readOnly                bool
	changes, listens, locks int
	temporary               []plan.Temporary
}

// endsFailure is true of the statements that a failed transaction accepts.
func endsFailure(st *prepared) bool {
	switch st.tree().GetTransactionStmt().GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK,
		pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return true
	}
	return false
}

func (s *Session) planTransaction(stmt *pg.TransactionStmt, _ plan.Input) (*plan.Plan, error) {
	name := stmt.SavepointName
	switch stmt.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		return plan.Command("BEGIN", func(context.Context) error { return s.beginBlock(stmt.Options) }), nil
	case pg.TransactionStmtKind_TRANS_STMT_START:
		return plan.Command("START TRANSACTION", func(context.Context) error { return s.beginBlock(stmt.Options) }), nil
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return &plan.Plan{Run: func(ctx context.Context, _ *plan.Call) (plan.Outcome, error) {
			tag, err := s.endBlock(ctx, stmt.Kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT, stmt.Chain)
			return plan.Outcome{Tag: tag}, err
		}}, nil
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return plan.Command("SAVEPOINT", func(context.Context) error { return s.addSavepoint(name) }), nil
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		return plan.Command("RELEASE", func(context.Context) error { return s.releaseSavepoint(name) }), nil
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return plan.Command("ROLLBACK", func(context.Context) error { return s.rollbackTo(name) }), nil
	}
	return nil, plan.Unsupported("two-phase commit", "Use COMMIT or ROLLBACK.")
}

func (s *Session) beginBlock(modes []*pg.Node) error {
	if s.txn.block {
		s.notice(sqlerr.Warningf("there is already a transaction in progress").WithCode(sqlerr.ActiveTransaction))
	}
	if err := s.setModes(modes, ""); err != nil {
		return err
	}
	s.txn.block = true
	return nil
}

func (s *Session) endBlock(ctx context.Context, commit, chain bool) (tag string, err error) {
	tag = "ROLLBACK"
	if commit = commit && !s.txn.failed; commit {
		tag = "COMMIT"
	}
	if chain {
		if err := s.needBlock(tag + " AND CHAIN"); err != nil {
			return "", err
		}
	} else if !s.txn.block {
		s.notice(sqlerr.Warningf("there is no transaction in progress").WithCode(sqlerr.NoActiveTransaction))
	}
	readOnly, isolation := s.txn.readOnly, s.txn.isolation
	if !commit {
		s.rollback()
	} else if err := s.commit(ctx); err != nil {
		return "", err
	}
	if chain {
		s.begin()
		s.txn.block, s.txn.readOnly, s.txn.isolation = true, readOnly, isolation
	}
	return tag, nil
}

// setModes applies the modes of BEGIN or SET TRANSACTION, each of which is a
// setting. With the prefix "default_" they are those of later transactions.
func (s *Session) setModes(modes []*pg.Node, prefix string) error {
	for _, node := range modes {
		mode := node.GetDefElem()
		value, _ := pgtree.ConstantText(mode.Arg)
		if err := s.set(prefix+mode.Defname, value, prefix == ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) setIsolation(value string) error {
	level, err := settings.ParseIsolation(settings.TransactionIsolation, value)
	if err != nil {
		return err
	}
	if level != s.txn.isolation && (s.txn.hasRead || len(s.txn.savepoints) > 0) {
		return sqlerr.New(sqlerr.ActiveTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query").
			WithHint("Give the level with BEGIN.")
	}
	s.txn.isolation = level
	return nil
}

func (s *Session) setReadOnly(value string) error {
	readOnly, err := settings.ParseBool(settings.TransactionReadOnly, value)
	if err != nil {
		return err
	}
	if !readOnly && s.txn.readOnly && (s.txn.hasRead || len(s.txn.savepoints) > 0) {
		return sqlerr.New(sqlerr.ActiveTransaction, "transaction read-write mode must be set before any query").
			WithHint("Give the mode with BEGIN.")
	}
	s.txn.readOnly = readOnly
	return nil
}

func (s *Session) addSavepoint(name string) error {
	if err := s.needBlock("SAVEPOINT"); err != nil {
		return err
	}
	t := &s.txn
	if len(t.savepoints) >= maxSavepoints {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction can have at most %d savepoints", maxSavepoints).
			WithHint("RELEASE those that are no longer needed.")
	}
	t.savepoints = append(t.savepoints, savepoint{name, t.tx.Mark(), s.values, s.lasting, t.readOnly, t.changes, len(t.listens), s.locks.Mark(), t.temporary})
	return nil
}

// findSavepoint returns the place of the newest savepoint of that name.
func (s *Session) findSavepoint(command, name string) (int, error) {
	if err := s.needBlock(command); err != nil {
		return 0, err
	}
	for i, sp := range slices.Backward(s.txn.savepoints) {
		if sp.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidSavepoint, "savepoint %q does not exist", name).WithHint("SAVEPOINT makes one.")
}

func (s *Session) releaseSavepoint(name string) error {
	i, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err != nil {
		return err
	}
	s.txn.savepoints = s.txn.savepoints[:i]
	for _, p := range s.portals {
		p.savepoints = min(p.savepoints, i)
	}
	return nil
}

func (s *Session) rollbackTo(name string) error {
	i, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err != nil {
		return err
	}
	t := &s.txn
	if t.doomed != nil {
		return t.doomed
	}
	sp := t.savepoints[i]
	s.dropPortals(func(p *portal) bool { return !p.outlived && p.savepoints > i })
	t.tx.RollbackTo(sp.mark)
	s.locks.ReleaseSince(sp.locks)
	s.setTemporary(sp.temporary)
	s.values, s.lasting = sp.values, sp.lasting
	t.savepoints, t.listens = t.savepoints[:i+1], t.listens[:sp.listens]
	t.readOnly, t.failed = sp.readOnly, false
	s.warnOfChanges(sp.changes)
	return nil
}
