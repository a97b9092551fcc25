package dml

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// assignments returns the columns that a SET list names, and their values.
func assignments(s plan.Session, t *catalog.Table, list []*pg.Node) (places []int, values []*pg.Node, err error) {
	if places, err = targetPlaces(t, list); err != nil {
		if e := sqlerr.From(err); e.Code == sqlerr.DuplicateColumn {
			e.Code = sqlerr.SyntaxError
		}
		return nil, nil, err
	}
	for i, node := range list {
		target := node.GetResTarget()
		value := target.Val
		if multi := value.GetMultiAssignRef(); multi != nil {
			row := multi.Source.GetRowExpr()
			if row == nil {
				return nil, nil, plan.Unsupported("setting several columns from one subquery", "Use UPDATE ... FROM.").At(pgtree.At(target.Location))
			}
			if len(row.Args) != int(multi.Ncolumns) {
				return nil, nil, sqlerr.New(sqlerr.SyntaxError, "number of columns does not match number of values").At(pgtree.At(row.Location))
			}
			value = row.Args[multi.Colno-1]
		}
		if value.GetSetToDefault() == nil && isGenerated(s, t, places[i]) {
			return nil, nil, sqlerr.New(sqlerr.GeneratedAlways, "column %q can only be updated to DEFAULT", target.Name).WithHint("It is GENERATED ALWAYS.")
		}
		values = append(values, value)
	}
	return places, values, nil
}

// change is an UPDATE or a DELETE. Its query gives the rows as they are,
// followed by the new values of the columns at places.
type change struct {
	table     *catalog.Table
	query     plan.Query
	columns   column.Schema
	places    []int
	returning *returning
}

// changeClauses are what UPDATE and DELETE have in common.
type changeClauses struct {
	relation             *pg.RangeVar
	set, from, returning []*pg.Node
	where                *pg.Node
	with                 *pg.WithClause
}

func deleteClauses(stmt *pg.DeleteStmt) changeClauses {
	return changeClauses{relation: stmt.Relation, from: stmt.UsingClause, where: stmt.WhereClause, returning: stmt.ReturningList, with: stmt.WithClause}
}

// changedRows returns the query for those columns of the rows to change, and then the values.
func changedRows(t *catalog.Table, columns column.Schema, values []*pg.Node, stmt changeClauses) *pg.SelectStmt {
	alias := pgtree.AliasOf(stmt.relation)
	var list []*pg.Node
	for _, c := range columns {
		list = append(list, pgtree.ColumnOf(alias, c.Name))
	}
	q := pgtree.SelectOf(append(list, values...)...)
	q.WithClause, q.WhereClause = stmt.with, stmt.where
	q.FromClause = append([]*pg.Node{pgtree.TableNode(plan.PublicSchema, t.Name, alias)}, stmt.from...)
	q.FromClause[0].GetRangeVar().Alias = stmt.relation.Alias
	return q
}

func prepareChange(s plan.Session, command string, t *catalog.Table, stmt changeClauses, params []uint32) (*plan.Plan, *change, error) {
	places, values, err := assignments(s, t, stmt.set)
	if err != nil {
		return nil, nil, err
	}
	alias, q := pgtree.AliasOf(stmt.relation), changedRows(t, t.Columns, values, stmt)
	pl := writePlan(command, t, params)
	c := &change{table: t, places: places, columns: slices.Concat(t.Columns, t.Columns.Pick(places))}
	if c.query, err = preparePart(s, pl, q, c.columns, nil); err != nil {
		return nil, nil, err
	}
	if err := checkPerRow(s, pl, command, q, nil); err != nil {
		return nil, nil, err
	}
	if len(c.query.Fields) != len(c.columns) {
		return nil, nil, sqlerr.New(sqlerr.SyntaxError, "number of columns does not match number of values")
	}
	if c.returning, err = prepareReturning(s, pl, t, t.Columns, alias, stmt.returning, len(stmt.from) > 0); err != nil {
		return nil, nil, err
	}
	pl, err = checkParams(pl)
	return pl, c, err
}

// eachChange calls take with the rows to change, as they are and as they are to
// be. A row that a join matches more than once is changed once.
func eachChange(ctx context.Context, s plan.Session, p *plan.Call, c *change, take func(old, changed *column.Batch) error) error {
	var met keySet
	width := len(c.table.Columns)
	return eachBatch(ctx, s, c.query, p.Args, nil, c.columns, func(b *column.Batch) error {
		keys := b.Pick(c.table.Key)
		var rows []int32
		for i := range b.Len() {
			first, err := met.add(keys, i)
			if err != nil {
				return err
			}
			if first {
				rows = append(rows, int32(i))
			}
		}
		if rows == nil {
			return nil
		}
		b = pickRows(b, rows)
		changed := allPlaces(c.table)
		for i, place := range c.places {
			changed[place] = width + i
		}
		return take(b.Pick(allPlaces(c.table)), b.Pick(changed))
	})
}

func planDelete(s plan.Session, stmt *pg.DeleteStmt, in plan.Input) (*plan.Plan, error) {
	t, err := plan.TableOf(s, stmt.Relation)
	if err != nil {
		return nil, err
	}
	if !t.HasKey() {
		return planStreamDelete(s, t, stmt, in)
	}
	pl, c, err := prepareChange(s, "DELETE", t, deleteClauses(stmt), in.Params)
	if err != nil {
		return nil, err
	}
	pl.Explain = explainWrite(s, "Delete on "+c.table.Name, c.query)
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
		w := &written{returning: c.returning}
		err := eachChange(ctx, s, p, c, func(old, _ *column.Batch) error {
			if err := w.add(old); err != nil {
				return err
			}
			return s.Tx().Delete(c.table, old)
		})
		if err != nil {
			return plan.Outcome{}, err
		}
		return finish(ctx, s, p, "DELETE", w)
	}
	return pl, nil
}

func planUpdate(s plan.Session, stmt *pg.UpdateStmt, in plan.Input) (*plan.Plan, error) {
	t, err := plan.TableOf(s, stmt.Relation)
	if err != nil {
		return nil, err
	}
	if !t.HasKey() {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "UPDATE is not supported on %q, since a stream's rows never change", t.Name).
			WithHint("DELETE the rows and insert new ones, or use a table with a primary key.")
	}
	pl, c, err := prepareChange(s, "UPDATE", t, changeClauses{
		relation: stmt.Relation, set: stmt.TargetList, from: stmt.FromClause, where: stmt.WhereClause,
		returning: stmt.ReturningList, with: stmt.WithClause,
	}, in.Params)
	if err != nil {
		return nil, err
	}
	pl.Explain = explainWrite(s, "Update on "+c.table.Name, c.query)
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) { return update(ctx, s, p, c) }
	return pl, nil
}

func update(ctx context.Context, s plan.Session, p *plan.Call, c *change) (plan.Outcome, error) {
	t, tx := c.table, s.Tx()
	w := &written{returning: c.returning}
	setsKey := slices.ContainsFunc(c.places, func(place int) bool { return slices.Contains(t.Key, place) })
	// Rows with new keys wait until all the old keys are gone, so that they can swap.
	var moved []*column.Batch
	var held budget
	err := eachChange(ctx, s, p, c, func(old, changed *column.Batch) error {
		if err := w.add(changed); err != nil {
			return err
		}
		if !setsKey {
			return tx.Put(ctx, t, changed)
		}
		moved = append(moved, changed.Slice(0, changed.Len()))
		if err := held.spend(changed.Size(), "rows whose keys change"); err != nil {
			return err
		}
		return tx.Delete(t, old)
	})
	for i := 0; i < len(moved) && err == nil; i++ {
		err = tx.PutNew(ctx, t, moved[i])
	}
	if err != nil {
		return plan.Outcome{}, err
	}
	return finish(ctx, s, p, "UPDATE", w)
}
