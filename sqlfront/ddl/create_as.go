package ddl

import (
	"context"
	"errors"
	"fmt"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// planCreateTableAs creates the table at once, and fills it in the transaction.
func planCreateTableAs(s plan.Session, stmt *pg.CreateTableAsStmt, in plan.Input) (*plan.Plan, error) {
	source := stmt.Query.GetSelectStmt()
	if stmt.Objtype != pg.ObjectType_OBJECT_TABLE || source == nil {
		return nil, plan.Unsupported("a materialized view, or a table from EXECUTE", "Use CREATE TABLE AS SELECT. A time-series engine keeps a roll-up current.")
	}
	q, err := s.PrepareQuery(source, in.Params, nil, nil)
	if err != nil {
		return nil, err
	}
	columns, err := storedColumns(q.Fields, pgtree.Words(stmt.Into.ColNames))
	if err != nil {
		return nil, err
	}
	const tag = "CREATE TABLE AS"
	into := stmt.Into
	create := &pg.CreateStmt{Relation: into.Rel, Options: into.Options, Oncommit: into.OnCommit, Tablespacename: into.TableSpaceName, AccessMethod: into.AccessMethod}
	in.Params = q.Params
	run := func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
		d, err := newTable(s, create)
		if err != nil {
			return plan.Outcome{}, err
		}
		if stmt.IfNotExists && d.Objects.KindOf(d.New.Name) != "" {
			s.Changed([]sqlerr.Notice{noticeOfExisting(d.New.Name)})
			return plan.Outcome{Tag: tag}, nil
		}
		d.New.Columns = columns
		if _, err := d.create(ctx, create); err != nil {
			return plan.Outcome{}, err
		}
		out := plan.Outcome{Tag: tag}
		if !into.SkipData {
			out, err = fill(ctx, s, in.Inner(&pg.InsertStmt{Relation: into.Rel, SelectStmt: stmt.Query}), p)
		}
		if err != nil {
			_, undoing := s.DB().Define.Drop(context.WithoutCancel(ctx), catalog.TableObject, []string{d.New.Name}, true, false)
			return plan.Outcome{}, errors.Join(err, undoing)
		}
		s.Changed(nil)
		return out, nil
	}
	return &plan.Plan{Name: tag, Params: q.Params, Reads: true, Alters: true, Run: run}, nil
}

func fill(ctx context.Context, s plan.Session, insert plan.Input, p *plan.Call) (plan.Outcome, error) {
	pl, err := s.Plan(insert)
	if err != nil {
		return plan.Outcome{}, err
	}
	out, err := pl.Run(ctx, p)
	return plan.Affected("SELECT", out.Count), err
}

// storedColumns returns the columns that hold a query's result, the first ones under the names given.
func storedColumns(fields []query.Field, names []string) (columns column.Schema, err error) {
	if len(names) > len(fields) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "too many column names were specified")
	}
	for i, f := range fields {
		if i < len(names) {
			f.Name = names[i]
		}
		t, ok := column.TypeOf(f.Type, f.Typmod)
		if !ok {
			return nil, plan.Unsupported(fmt.Sprintf("a table with a column of the type of %q", f.Name), "Cast it to text or jsonb.")
		}
		columns = append(columns, column.Column{Name: f.Name, Type: t})
	}
	return columns, nil
}
