package sqlfront

import (
	"context"
	"time"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/sqlfront/ddl"
	"tocsin/sqlfront/dml"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// allStatements returns all that a session can run. Its own are those about itself.
func allStatements() plan.Statements {
	return plan.Join(ddl.Statements, dml.Statements, []plan.Entry{
		plan.For(catalog.ReaderRole, (*Session).planTransaction),
		plan.For(catalog.ReaderRole, (*Session).planDeclare),
		plan.For(catalog.ReaderRole, (*Session).planFetch),
		plan.For(catalog.ReaderRole, (*Session).planClose),
		plan.For(catalog.ReaderRole, (*Session).planListen),
		plan.For(catalog.ReaderRole, (*Session).planUnlisten),
		plan.For(catalog.ReaderRole, (*Session).planPrepare),
		plan.For(catalog.ReaderRole, (*Session).planDeallocate),
		plan.For(catalog.ReaderRole, (*Session).planExecute),
		plan.For(catalog.ReaderRole, (*Session).planSet),
		plan.For(catalog.ReaderRole, (*Session).planShow),
		plan.For(catalog.ReaderRole, (*Session).planDiscard),
	})
}

// Plan implements plan.Session.
func (s *Session) Plan(in plan.Input) (*plan.Plan, error) {
	if in.Statement() == nil {
		return plan.Command("", func(context.Context) error { return nil }), nil // an empty query
	}
	return s.front.statements.Plan(s, in)
}

// permit checks a statement against the user's role and the transaction's mode.
// Every statement passes here, whatever path it came by.
func (s *Session) permit(pl *plan.Plan) error {
	role, err := s.Role()
	if err != nil {
		return err
	}
	if !role.Includes(pl.Needs) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s", pl.Name).
			WithDetail("User %q has the role %s.", s.user, role).WithHint("Connect as a user in the role %s.", pl.Needs)
	}
	if s.txn.readOnly && (pl.Writes || pl.Alters) {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot execute %s in a read-only transaction", pl.Name).
			WithHint("Use BEGIN READ WRITE.")
	}
	if (pl.Writes || pl.Alters) && s.front.db.Standby() {
		return s.front.db.Writable()
	}
	return nil
}

// DB implements plan.Session.
func (s *Session) DB() *engine.DB { return s.front.db }

// Tx implements plan.Session.
func (s *Session) Tx() *txn.Txn { return s.txn.tx }

// Started implements plan.Session.
func (s *Session) Started() time.Time { return s.txn.started }

// InBlock implements plan.Session.
func (s *Session) InBlock() bool { return s.txn.block }

// ReleaseSnapshot implements plan.Session.
func (s *Session) ReleaseSnapshot(reason string) { s.txn.releaseSnapshot(reason) }

// Zone implements plan.Session.
func (s *Session) Zone() *time.Location { return s.values.Zone }

// User implements plan.Session.
func (s *Session) User() string { return s.user }

// Trusted implements plan.Session.
func (s *Session) Trusted() bool { return s.userID == 0 }

// Copier implements plan.Session.
func (s *Session) Copier() plan.Copier { return s.client }

// Changed implements plan.Session.
func (s *Session) Changed(notices []sqlerr.Notice) {
	s.notice(notices...)
	s.txn.changes++
}
