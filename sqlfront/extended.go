package sqlfront

import (
	"context"
	"slices"

	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// Parse prepares a statement. paramTypes has 0 for a type to infer.
func (s *Session) Parse(_ context.Context, name, sql string, paramTypes []uint32) (err error) {
	defer s.settle(&err)
	if err := s.enter(sql); err != nil {
		return err
	}
	if name == "" {
		delete(s.statements, "")
	}
	statements, err := split(sql)
	if err != nil {
		return err
	}
	st := &prepared{text: sql}
	switch len(statements) {
	case 0:
	case 1:
		st = statements[0]
	default:
		return sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement").
			WithHint("Send them one by one, or as a simple query.")
	}
	st.params = slices.Clone(paramTypes)
	if err := s.check(st); err != nil {
		return err
	}
	return s.keepStatement(name, st)
}

// Bind makes a portal of a statement and its arguments, which it copies.
func (s *Session) Bind(_ context.Context, name, statement string, paramFormats []int16, params [][]byte, resultFormats []int16) (err error) {
	defer s.settle(&err)
	st, err := s.enterStatement(statement)
	if err != nil {
		return err
	}
	if len(params) != len(st.params) {
		return sqlerr.New(sqlerr.ProtocolViolation, "bind message supplies %d parameters, but prepared statement %q requires %d",
			len(params), statement, len(st.params))
	}
	if err := checkFormats(paramFormats, len(params), "parameter"); err != nil {
		return err
	}
	if st.plan.Fields != nil {
		if err := checkFormats(resultFormats, len(st.plan.Fields), "result"); err != nil {
			return err
		}
	}
	s.begin()
	p := &portal{statement: st, plan: st.plan, Call: plan.Call{Formats: slices.Clone(resultFormats)}}
	p.Args, p.Bytes = plan.CopyArgs(params, paramFormats)
	return s.keepPortal(name, p)
}

func checkFormats(formats []int16, n int, what string) error {
	if len(formats) > 1 && len(formats) != n {
		return sqlerr.New(sqlerr.ProtocolViolation, "bind message has %d %s formats, but the statement needs %d", len(formats), what, n)
	}
	for _, f := range formats {
		if f != plan.TextFormat && f != plan.BinaryFormat {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", f)
		}
	}
	return nil
}

// enterStatement starts a call that is about a prepared statement.
func (s *Session) enterStatement(name string) (*prepared, error) {
	if err := s.enter(""); err != nil {
		return nil, err
	}
	st, err := s.statement(name)
	if err != nil {
		return nil, err
	}
	s.text = st.text
	return st, s.check(st)
}

// enterPortal starts a call that is about a portal.
func (s *Session) enterPortal(name string) (*portal, error) {
	if err := s.enter(""); err != nil {
		return nil, err
	}
	p, err := s.portal(name, "portal")
	if err != nil {
		return nil, err
	}
	s.text = p.statement.text
	return p, s.refuseIfFailed(p.statement)
}

// DescribeStatement returns a statement's parameter types, and its columns, or
// nil if it returns no rows.
func (s *Session) DescribeStatement(_ context.Context, name string) (paramTypes []uint32, fields []plan.Field, err error) {
	defer s.settle(&err)
	st, err := s.enterStatement(name)
	if err != nil {
		return nil, nil, err
	}
	return st.params, st.plan.Fields, nil
}

// DescribePortal returns a portal's columns, or nil if it returns no rows.
func (s *Session) DescribePortal(_ context.Context, name string) (fields []plan.Field, err error) {
	defer s.settle(&err)
	p, err := s.enterPortal(name)
	if err != nil {
		return nil, err
	}
	return p.describe(), nil
}

// Execute runs a portal, or goes on with it. With maxRows above zero it stops
// after that many rows, and reports that the portal is suspended.
func (s *Session) Execute(ctx context.Context, name string, maxRows int) (suspended bool, err error) {
	defer s.settle(&err)
	p, err := s.enterPortal(name)
	if err != nil {
		return false, err
	}
	if p.statement.node == nil {
		return false, s.client.EmptyQuery()
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	s.entry.Begin(p.statement.shown)
	s.begin()
	if p.started && p.plan.Fields == nil {
		return false, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be run", name).
			WithHint("It has run already. Bind the statement again.")
	}
	if !p.started {
		if err := s.start(ctx, p); err != nil {
			return false, err
		}
		if p.plan.Writes && !s.txn.block && (maxRows <= 0 || p.outcome.Count < int64(maxRows)) {
			s.held = p
			return false, nil
		}
	}
	return s.answer(ctx, p, maxRows)
}

func (s *Session) answer(ctx context.Context, p *portal, maxRows int) (suspended bool, err error) {
	n, suspended, err := s.sendRows(ctx, p, int64(maxRows))
	if err != nil || suspended {
		return suspended, err
	}
	return false, s.client.CommandComplete(p.tag(n))
}

// release answers the write that is held, since something other than Sync has
// followed it. Its rows are in memory, so this cannot block on a query.
func (s *Session) release() error {
	p := s.held
	if p == nil {
		return nil
	}
	s.held = nil
	_, err := s.answer(context.Background(), p, 0)
	return err
}

// CloseStatement forgets a prepared statement, if there is one of that name.
func (s *Session) CloseStatement(name string) {
	s.releaseQuietly()
	s.dropStatement(name)
}

// ClosePortal closes a portal, if there is one of that name.
func (s *Session) ClosePortal(name string) {
	s.releaseQuietly()
	s.dropPortal(name)
}

// releaseQuietly is release for a call that cannot fail. The next one does.
func (s *Session) releaseQuietly() {
	if err := s.release(); err != nil {
		s.txn.doomed = err
	}
}

// Flush sends all that the client is owed.
func (s *Session) Flush() (err error) {
	defer s.settle(&err)
	if err := s.release(); err != nil {
		return err
	}
	return s.client.Flush()
}

// Sync ends a pipeline, and commits its statements unless BEGIN is in force.
func (s *Session) Sync(ctx context.Context) (err error) {
	defer s.settle(&err)
	if s.txn.block {
		return nil
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	p := s.held
	if p == nil {
		return s.commit(ctx)
	}
	if err := s.commitAfter(ctx, p); err != nil {
		return err
	}
	_, err = s.answer(ctx, p, 0)
	return err
}
