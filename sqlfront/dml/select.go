package sqlfront

import (
	"context"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/txn"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/query"
	"tocsin/sqlfront/settings"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// checkedQuery is a SELECT that is a statement, or a part of one.
type checkedQuery struct {
	*query.Statement
	// foreign lists the parameters that only other parts of the statement use.
	foreign []int
}

// prepareQuery checks a SELECT. With into, its rows are to be stored.
func (s *Session) prepareQuery(stmt *pg.SelectStmt, params []uint32, into column.Schema, rows scratch) (checkedQuery, error) {
	e, err := s.checkingEnv(rows)
	if err != nil {
		return checkedQuery{}, err
	}
	defer e.reader.Close()
	st, err := query.PrepareInto(stmt, params, e, into)
	return checkedQuery{Statement: st}, err
}

// preparePart checks one of the queries that make up a write, and adds to the
// plan what it finds out about the parameters and the tables.
func (s *Session) preparePart(pl *plan, stmt *pg.SelectStmt, into column.Schema, rows scratch) (checkedQuery, error) {
	used := map[int]bool{}
	walk(stmt, func(p *pg.ParamRef) { used[int(p.Number)-1] = true })
	for i := range used {
		if i >= len(pl.params) && i < maxParameters {
			pl.params = append(pl.params, make([]uint32, i+1-len(pl.params))...)
		}
	}
	params := slices.Clone(pl.params)
	var foreign []int
	for i := range params {
		if !used[i] {
			params[i], foreign = column.Text.OID(), append(foreign, i)
		}
	}
	q, err := s.prepareQuery(stmt, params, into, rows)
	if err != nil {
		return q, err
	}
	for i := range pl.params {
		if used[i] {
			pl.params[i] = q.Params[i]
		}
	}
	q.foreign, pl.uses = foreign, append(pl.uses, q.tables()...)
	return q, nil
}

// maxParameters is the most that a Bind message can carry.
const maxParameters = 1<<16 - 1

// checkParams refuses a write with a parameter that none of its parts gave a type.
func checkParams(pl *plan) (*plan, error) {
	if i := slices.Index(pl.params, 0); i >= 0 {
		return nil, sqlerr.New(sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1).
			WithHint("Number the parameters from $1, without gaps.")
	}
	return pl, nil
}

// tables lists the user's relations that the query names.
func (q checkedQuery) tables() (names []string) {
	for _, use := range q.Uses {
		if use.Schema == publicSchema {
			names = append(names, use.Name)
		}
	}
	return names
}

func (q checkedQuery) fields() []Field {
	fields := make([]Field, len(q.Fields))
	for i, f := range q.Fields {
		fields[i] = Field{Name: f.Name, Table: f.Table, Column: f.Column, Type: f.Type, Size: f.Size, Typmod: f.Typmod}
	}
	return fields
}

// ownArgs leaves the query only the arguments that it uses.
func (q checkedQuery) ownArgs(args query.Args) query.Args {
	n := min(len(q.Params), len(args.Values))
	args.Values = slices.Clone(args.Values[:n])
	args.Formats = args.Formats[:min(n, len(args.Formats))]
	for _, i := range q.foreign {
		args.Values[i] = nil
	}
	return args
}

// result is a running query, with the snapshot that it reads.
type result struct {
	*query.Result
	reader *txn.Reader
}

func (r *result) Close() {
	r.Result.Close()
	if r.reader != nil {
		r.reader.Close()
		r.reader = nil
	}
}

// runQuery starts a query in the session's transaction.
func (s *Session) runQuery(ctx context.Context, q checkedQuery, args query.Args, rows scratch) (r *result, err error) {
	e, err := s.newEnv(s.txn.tx, rows)
	if err != nil {
		return nil, err
	}
	defer func() {
		if r == nil {
			e.reader.Close()
		}
	}()
	running, err := s.front.queries.Run(ctx, q.Statement, q.ownArgs(args), e)
	if err != nil {
		return nil, err
	}
	return &result{running, e.reader}, nil
}

func (s *Session) explainQuery(ctx context.Context, q checkedQuery, args query.Args, analyze bool) ([]string, error) {
	e, err := s.newEnv(s.txn.tx, nil)
	if err != nil {
		return nil, err
	}
	defer e.reader.Close()
	return s.front.queries.Explain(ctx, q.Statement, q.ownArgs(args), e, analyze)
}

func (s *Session) planSelect(stmt *pg.SelectStmt, params []uint32) (*plan, error) {
	q, err := s.prepareQuery(stmt, params, nil, nil)
	if err != nil {
		return nil, err
	}
	return &plan{
		params: q.Params, fields: q.fields(), reads: true, uses: q.tables(),
		run: func(ctx context.Context, p *portal) (outcome, error) {
			r, err := s.runQuery(ctx, q, p.args, nil)
			if err != nil {
				return outcome{}, err
			}
			return outcome{tag: "SELECT", counting: rowsSent, rows: r}, nil
		},
		explain: func(ctx context.Context, p *portal, analyze bool) ([]string, error) {
			return s.explainQuery(ctx, q, p.args, analyze)
		},
	}, nil
}

// planInner plans the statement inside an EXPLAIN or a COPY.
func (s *Session) planInner(outer *prepared, tree *pg.Node) (*plan, error) {
	return s.plan(&prepared{text: outer.text, node: &parse.Postgres{Tree: tree}, params: outer.params})
}

func (s *Session) planExplain(st *prepared, stmt *pg.ExplainStmt) (*plan, error) {
	analyze, err := explainOptions(stmt.Options)
	if err != nil {
		return nil, err
	}
	inner, err := s.planInner(st, stmt.Query)
	if err != nil {
		return nil, err
	}
	if inner.explain == nil || analyze && inner.writes {
		return nil, unsupported("this kind of EXPLAIN", "EXPLAIN takes SELECT, INSERT, UPDATE and DELETE, and EXPLAIN ANALYZE only SELECT.")
	}
	pl := listing("EXPLAIN", []string{"QUERY PLAN"}, func(ctx context.Context, p *portal, rows *storedRows) error {
		lines, err := inner.explain(ctx, p, analyze)
		for _, line := range lines {
			rows.addText(line)
		}
		return err
	})
	pl.params, pl.name, pl.needs, pl.reads, pl.volatile = inner.params, inner.name, inner.needs, true, inner.volatile
	return pl, nil
}

func explainOptions(options []*pg.Node) (analyze bool, err error) {
	for _, node := range options {
		option := node.GetDefElem()
		value, given := constantText(option.Arg)
		switch option.Defname {
		case "format":
			if !strings.EqualFold(value, "text") {
				return false, unsupported("EXPLAIN in the format "+value, "Use FORMAT text.")
			}
		case "analyze", "verbose", "costs", "settings", "buffers", "wal", "timing", "summary":
			on := true
			if given {
				if on, err = settings.ParseBool(option.Defname, value); err != nil {
					return false, err
				}
			}
			if option.Defname == "analyze" {
				analyze = on
			}
		default:
			return false, sqlerr.New(sqlerr.SyntaxError, "unrecognized EXPLAIN option %q", option.Defname).At(at(option.Location))
		}
	}
	return analyze, nil
}
