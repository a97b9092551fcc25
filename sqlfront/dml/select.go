package dml

import (
	"context"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/settings"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// preparePart checks one of the queries that make up a write, and adds to the
// plan what it finds out about the parameters and the tables.
func preparePart(s plan.Session, pl *plan.Plan, stmt *pg.SelectStmt, into column.Schema, rows plan.Scratch) (plan.Query, error) {
	used := map[int]bool{}
	pgtree.Walk(stmt, func(p *pg.ParamRef) { used[int(p.Number)-1] = true })
	for i := range used {
		if i >= len(pl.Params) && i < maxParameters {
			pl.Params = append(pl.Params, make([]uint32, i+1-len(pl.Params))...)
		}
	}
	params := slices.Clone(pl.Params)
	var foreign []int
	for i := range params {
		if !used[i] {
			params[i], foreign = column.Text.OID(), append(foreign, i)
		}
	}
	q, err := s.PrepareQuery(stmt, params, into, rows)
	if err != nil {
		return q, err
	}
	for i := range pl.Params {
		if used[i] {
			pl.Params[i] = q.Params[i]
		}
	}
	q.Foreign, pl.Uses = foreign, append(pl.Uses, q.Tables()...)
	return q, nil
}

// maxParameters is the most that a Bind message can carry.
const maxParameters = 1<<16 - 1

// checkParams refuses a write with a parameter that none of its parts gave a type.
func checkParams(pl *plan.Plan) (*plan.Plan, error) {
	if i := slices.Index(pl.Params, 0); i >= 0 {
		return nil, sqlerr.New(sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1).
			WithHint("Number the parameters from $1, without gaps.")
	}
	return pl, nil
}

func planSelect(s plan.Session, stmt *pg.SelectStmt, in plan.Input) (*plan.Plan, error) {
	q, err := s.PrepareQuery(stmt, in.Params, nil, nil)
	if err != nil {
		return nil, err
	}
	return &plan.Plan{
		Params: q.Params, Fields: q.ResultFields(), Reads: true, Uses: q.Tables(),
		Run: func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
			r, err := s.RunQuery(ctx, q, p.Args, nil)
			if err != nil {
				return plan.Outcome{}, err
			}
			return plan.Outcome{Tag: "SELECT", Counting: plan.RowsSent, Rows: r}, nil
		},
		Explain: func(ctx context.Context, p *plan.Call, analyze bool) ([]string, error) {
			return s.ExplainQuery(ctx, q, p.Args, analyze)
		},
	}, nil
}

func planExplain(s plan.Session, stmt *pg.ExplainStmt, in plan.Input) (*plan.Plan, error) {
	analyze, err := explainOptions(stmt.Options)
	if err != nil {
		return nil, err
	}
	inner, err := s.Plan(in.Inner(pgtree.Content(stmt.Query)))
	if err != nil {
		return nil, err
	}
	if inner.Explain == nil || analyze && inner.Writes {
		return nil, plan.Unsupported("this kind of EXPLAIN", "EXPLAIN takes SELECT, INSERT, UPDATE and DELETE, and EXPLAIN ANALYZE only SELECT.")
	}
	pl := plan.Listing("EXPLAIN", []string{"QUERY PLAN"}, func(ctx context.Context, p *plan.Call, rows *plan.StoredRows) error {
		lines, err := inner.Explain(ctx, p, analyze)
		for _, line := range lines {
			rows.AddText(line)
		}
		return err
	})
	pl.Params, pl.Name, pl.Needs, pl.Reads, pl.Volatile = inner.Params, inner.Name, inner.Needs, true, inner.Volatile
	return pl, nil
}

func explainOptions(options []*pg.Node) (analyze bool, err error) {
	for _, node := range options {
		option := node.GetDefElem()
		value, given := pgtree.ConstantText(option.Arg)
		switch option.Defname {
		case "format":
			if !strings.EqualFold(value, "text") {
				return false, plan.Unsupported("EXPLAIN in the format "+value, "Use FORMAT text.")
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
			return false, sqlerr.New(sqlerr.SyntaxError, "unrecognized EXPLAIN option %q", option.Defname).At(pgtree.At(option.Location))
		}
	}
	return analyze, nil
}
