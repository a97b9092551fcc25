package sqlfront

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// keyedTable finds the table of an UPDATE or a DELETE.
func (s *Session) keyedTable(command string, r *pg.RangeVar) (*catalog.Table, error) {
	t, err := s.tableOf(r)
	if err == nil && len(t.Key) == 0 {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "%s is not supported on %q, since a stream is append-only", command, t.Name).
			WithHint("Use TRUNCATE or retention to remove rows, or a table with a primary key to change them.")
	}
	return t, err
}

// assignments returns the columns that a SET list names, and their values.
func assignments(t *catalog.Table, list []*pg.Node) (places []int, values []*pg.Node, err error) {
	if places, err = targetPlaces(t, list); err != nil {
		if e := sqlerr.From(err); e.Code == sqlerr.DuplicateColumn {
			e.Code = sqlerr.SyntaxError
		}
		return nil, nil, err
	}
	for _, node := range list {
		target := node.GetResTarget()
		value := target.Val
		if multi := value.GetMultiAssignRef(); multi != nil {
			row := multi.Source.GetRowExpr()
			if row == nil {
				return nil, nil, unsupported("setting several columns from one subquery", "Use UPDATE ... FROM.").At(at(target.Location))
			}
			if len(row.Args) != int(multi.Ncolumns) {
				return nil, nil, sqlerr.New(sqlerr.SyntaxError, "number of columns does not match number of values").At(at(row.Location))
			}
			value = row.Args[multi.Colno-1]
		}
		values = append(values, value)
	}
	return places, values, nil
}

// change is an UPDATE or a DELETE. Its query gives the rows as they are,
// followed by the new values of the columns at places.
type change struct {
	table     *catalog.Table
	query     checkedQuery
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

func (s *Session) prepareChange(command string, stmt changeClauses, params []uint32) (*plan, *change, error) {
	t, err := s.keyedTable(command, stmt.relation)
	if err != nil {
		return nil, nil, err
	}
	places, values, err := assignments(t, stmt.set)
	if err != nil {
		return nil, nil, err
	}
	alias := aliasOf(stmt.relation)
	var list []*pg.Node
	for _, c := range t.Columns {
		list = append(list, columnOf(alias, c.Name))
	}
	q := selectOf(append(list, values...)...)
	q.WithClause, q.WhereClause = stmt.with, stmt.where
	q.FromClause = append([]*pg.Node{tableNode(publicSchema, t.Name, alias)}, stmt.from...)
	q.FromClause[0].GetRangeVar().Alias = stmt.relation.Alias

	pl := writePlan(command, t, params)
	c := &change{table: t, places: places, columns: slices.Concat(t.Columns, t.Columns.Pick(places))}
	if c.query, err = s.preparePart(pl, q, c.columns, nil); err != nil {
		return nil, nil, err
	}
	if err := s.checkPerRow(pl, command, q, nil); err != nil {
		return nil, nil, err
	}
	if len(c.query.Fields) != len(c.columns) {
		return nil, nil, sqlerr.New(sqlerr.SyntaxError, "number of columns does not match number of values")
	}
	if c.returning, err = s.prepareReturning(pl, t, alias, stmt.returning, len(stmt.from) > 0); err != nil {
		return nil, nil, err
	}
	pl, err = checkParams(pl)
	return pl, c, err
}

// eachChange calls take with the rows to change, as they are and as they are to
// be. A row that a join matches more than once is changed once.
func (s *Session) eachChange(ctx context.Context, p *portal, c *change, take func(old, changed *column.Batch) error) error {
	var met keySet
	width := len(c.table.Columns)
	return s.eachBatch(ctx, c.query, p.args, nil, c.columns, func(b *column.Batch) error {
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

func (s *Session) planDelete(stmt *pg.DeleteStmt, params []uint32) (*plan, error) {
	pl, c, err := s.prepareChange("DELETE", changeClauses{
		relation: stmt.Relation, from: stmt.UsingClause, where: stmt.WhereClause, returning: stmt.ReturningList, with: stmt.WithClause,
	}, params)
	if err != nil {
		return nil, err
	}
	pl.explain = s.explainWrite("Delete on "+c.table.Name, c.query)
	pl.run = func(ctx context.Context, p *portal) (outcome, error) {
		w := &written{returning: c.returning}
		err := s.eachChange(ctx, p, c, func(old, _ *column.Batch) error {
			if err := w.add(old); err != nil {
				return err
			}
			return s.txn.tx.Delete(c.table, old)
		})
		if err != nil {
			return outcome{}, err
		}
		return s.finish(ctx, p, "DELETE", w)
	}
	return pl, nil
}

func (s *Session) planUpdate(stmt *pg.UpdateStmt, params []uint32) (*plan, error) {
	pl, c, err := s.prepareChange("UPDATE", changeClauses{
		relation: stmt.Relation, set: stmt.TargetList, from: stmt.FromClause, where: stmt.WhereClause,
		returning: stmt.ReturningList, with: stmt.WithClause,
	}, params)
	if err != nil {
		return nil, err
	}
	pl.explain = s.explainWrite("Update on "+c.table.Name, c.query)
	pl.run = func(ctx context.Context, p *portal) (outcome, error) { return s.update(ctx, p, c) }
	return pl, nil
}

func (s *Session) update(ctx context.Context, p *portal, c *change) (outcome, error) {
	t, tx := c.table, s.txn.tx
	w := &written{returning: c.returning}
	setsKey := slices.ContainsFunc(c.places, func(place int) bool { return slices.Contains(t.Key, place) })
	// Rows with new keys wait until all the old keys are gone, so that they can swap.
	var moved []*column.Batch
	var held budget
	err := s.eachChange(ctx, p, c, func(old, changed *column.Batch) error {
		if err := w.add(changed); err != nil {
			return err
		}
		if !setsKey {
			return tx.Put(t, changed)
		}
		moved = append(moved, changed.Slice(0, changed.Len()))
		if err := held.spend(changed.Size(), "rows whose keys change"); err != nil {
			return err
		}
		return tx.Delete(t, old)
	})
	// A KEYED table replaces rows on INSERT, but not on UPDATE.
	strict := *t
	strict.Kind = catalog.Primary
	for i := 0; i < len(moved) && err == nil; i++ {
		err = tx.Insert(ctx, &strict, moved[i])
	}
	if err != nil {
		return outcome{}, err
	}
	return s.finish(ctx, p, "UPDATE", w)
}
