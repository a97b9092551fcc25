package sqlfront

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
)

// PrepareQuery checks a SELECT. With into, its rows are to be stored.
func (s *Session) PrepareQuery(stmt *pg.SelectStmt, params []uint32, into column.Schema, rows plan.Scratch) (plan.Query, error) {
	e, err := s.checkingEnv(rows)
	if err != nil {
		return plan.Query{}, err
	}
	defer e.reader.Close()
	st, err := query.PrepareInto(stmt, params, e, into)
	return plan.Query{Statement: st}, err
}

// RunQuery starts a query in the session's transaction.
func (s *Session) RunQuery(ctx context.Context, q plan.Query, args query.Args, rows plan.Scratch) (r *plan.Result, err error) {
	e, err := s.newEnv(s.txn.tx, rows)
	if err != nil {
		return nil, err
	}
	defer func() {
		if r == nil {
			e.reader.Close()
		}
	}()
	running, err := s.front.queries.Run(ctx, q.Statement, q.OwnArgs(args), e)
	if err != nil {
		return nil, err
	}
	return &plan.Result{Result: running, Reader: e.reader, Warn: s.notice}, nil
}

// ExplainQuery returns the lines of a query's plan. With analyze it runs the query.
func (s *Session) ExplainQuery(ctx context.Context, q plan.Query, args query.Args, analyze bool) ([]string, error) {
	e, err := s.newEnv(s.txn.tx, nil)
	if err != nil {
		return nil, err
	}
	defer e.reader.Close()
	return s.front.queries.Explain(ctx, q.Statement, q.OwnArgs(args), e, analyze)
}

// PrepareUnder checks a SELECT against a catalog that need not be the database's.
func (s *Session) PrepareUnder(objects *catalog.Catalog, stmt *pg.SelectStmt) (plan.Query, error) {
	e, err := s.checkingEnv(nil)
	if err != nil {
		return plan.Query{}, err
	}
	defer e.reader.Close()
	e.catalog = objects
	st, err := query.Prepare(stmt, nil, e)
	return plan.Query{Statement: st}, err
}
