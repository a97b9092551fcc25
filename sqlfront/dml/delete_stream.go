package dml

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/deleted"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// planStreamDelete plans a DELETE whose query finds the offsets of the rows, and their
// columns too if they are returned.
func planStreamDelete(s plan.Session, t *catalog.Table, stmt *pg.DeleteStmt, in plan.Input) (*plan.Plan, error) {
	if t.Kind == catalog.Feed {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an engine, not a table", t.Name).WithHint("ALTER ENGINE ... RESET makes it forget a key.")
	}
	pl, alias := writePlan("DELETE", t, in.Params), pgtree.AliasOf(stmt.Relation)
	columns := t.Schema()
	if len(stmt.ReturningList) == 0 {
		columns = columns[len(t.Columns):]
	}
	found, err := preparePart(s, pl, changedRows(t, columns, nil, deleteClauses(stmt)), columns, nil)
	if err != nil {
		return nil, err
	}
	r, err := prepareReturning(s, pl, t, columns, alias, stmt.ReturningList, len(stmt.UsingClause) > 0)
	if err != nil {
		return nil, err
	}
	pl.Conflicts, pl.Explain = true, explainWrite(s, "Delete on "+t.Name, found)
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
		committed, err := s.Tx().NextOffset(t)
		if err != nil {
			return plan.Outcome{}, err
		}
		w, offsets := &written{returning: r}, deleted.Set{}
		err = eachBatch(ctx, s, found, p.Args, nil, columns, func(b *column.Batch) error {
			var rows []int32
			for i, offset := range b.Columns[len(columns)-1].Ints {
				if offset >= committed {
					return plan.Unsupported("deleting rows that the same transaction has added to a stream",
						"They get their offsets at the commit. Commit first, or delete before you insert.")
				}
				if offsets.Add(offset) {
					rows = append(rows, int32(i))
				}
			}
			return w.add(pickRows(b, rows))
		})
		if err == nil {
			err = s.Tx().DeleteOffsets(t, offsets)
		}
		if err != nil {
			return plan.Outcome{}, err
		}
		return finish(ctx, s, p, "DELETE", w)
	}
	return checkParams(pl)
}
