package dml

import (
	"cmp"
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The relations that DO UPDATE reads: the rows that the table holds, and those
// that met them. rowColumn pairs them, by their place in the batch inserted.
const (
	heldName     = "held"
	excludedName = "excluded"
)

var rowColumn = column.Column{Name: "(row)", Type: column.Of(column.Int8), Hidden: true}

// conflict is an ON CONFLICT clause.
type conflict struct {
	table  *catalog.Table
	update bool
	// arbiters are the constraints whose conflicts are handled, with nil for the primary key.
	// DO UPDATE has one.
	arbiters []*catalog.Unique
	// places are those of the columns that DO UPDATE sets.
	places []int
	// query gives those columns and rowColumn. It has no Statement if each
	// column is simply set to its excluded value.
	query plan.Query
}

// prepareConflict returns nil if no conflict is to be handled.
func prepareConflict(s plan.Session, pl *plan.Plan, t *catalog.Table, stmt *pg.InsertStmt) (*conflict, error) {
	clause := stmt.OnConflictClause
	if clause == nil {
		return nil, nil
	}
	c := &conflict{table: t, update: clause.Action == pg.OnConflictAction_ONCONFLICT_UPDATE}
	var err error
	if c.arbiters, err = findArbiters(t, clause, c.update); err != nil || len(t.Key) == 0 {
		return nil, err
	}
	if !c.update {
		return c, nil
	}
	places, values, err := assignments(s, t, clause.TargetList)
	if err != nil {
		return nil, err
	}
	c.places = places
	alias := pgtree.AliasOf(stmt.Relation)
	plain := clause.WhereClause == nil && alias != excludedName
	for i, place := range places {
		copied := slices.Equal(pgtree.Words(values[i].GetColumnRef().GetFields()), []string{excludedName, t.Columns[place].Name})
		if (!copied || c.arbiters[0] != nil) && slices.Contains(t.Key, place) {
			return nil, plan.Unsupported("changing the primary key in ON CONFLICT", "Use UPDATE.").At(pgtree.At(clause.TargetList[i].GetResTarget().Location))
		}
		plain = plain && copied
	}
	if plain {
		return c, nil
	}
	row := pgtree.ColumnOf(excludedName, rowColumn.Name)
	q := pgtree.SelectOf(append(values, row)...)
	q.WithClause, q.WhereClause = stmt.WithClause, clause.WhereClause
	q.FromClause = []*pg.Node{pg.MakeJoinExprNode(pg.JoinType_JOIN_INNER,
		pgtree.TableNode(plan.ScratchSchema, heldName, alias), pgtree.TableNode(plan.ScratchSchema, excludedName, excludedName),
		pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, []*pg.Node{pg.MakeStrNode("=")}, pgtree.ColumnOf(alias, rowColumn.Name), row, pgtree.Nowhere))}
	if c.query, err = preparePart(s, pl, q, c.results(), c.relations(nil, nil)); err != nil {
		return nil, err
	}
	return c, checkPerRow(s, pl, "UPDATE", q, c.relations(nil, nil))
}

func findArbiters(t *catalog.Table, clause *pg.OnConflictClause, update bool) ([]*catalog.Unique, error) {
	var all []*catalog.Unique
	if t.HasPrimaryKey() {
		all = append(all, nil)
	}
	for i := range t.Uniques {
		all = append(all, &t.Uniques[i])
	}
	const hint = "Name the columns of the table's primary key, or of a UNIQUE constraint. A stream has none."
	target := clause.Infer
	switch {
	case target == nil && update:
		return nil, sqlerr.New(sqlerr.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			At(pgtree.At(clause.Location)).WithHint("For example, ON CONFLICT (column_name).")
	case target == nil:
		return all, nil
	case target.Conname != "":
		if i := slices.Index(t.IndexNames(), target.Conname); i >= 0 {
			return all[i : i+1], nil
		}
		return nil, sqlerr.New(sqlerr.UndefinedObject, "constraint %q for table %q does not exist", target.Conname, t.Name).WithHint(hint)
	}
	var places []int
	for _, element := range target.IndexElems {
		name := element.GetIndexElem().Name
		if name != "" && t.Columns.Index(name) < 0 {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", name).At(pgtree.At(target.Location)).
				Suggest(name, t.Columns.Names(), hint)
		}
		places = append(places, t.Columns.Index(name))
	}
	slices.Sort(places)
	places = slices.Compact(places)
	for i, u := range all {
		if slices.Equal(places, slices.Sorted(slices.Values(placesOf(t, u)))) {
			return all[i : i+1], nil
		}
	}
	return nil, sqlerr.New(sqlerr.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification").WithHint(hint)
}

func placesOf(t *catalog.Table, arbiter *catalog.Unique) []int {
	if arbiter == nil {
		return t.Key
	}
	return arbiter.Places
}

// insertUnlessTaken is DO NOTHING under any number of constraints. It goes a row at a time,
// since a row that one of them turns away takes no value of the others.
func insertUnlessTaken(ctx context.Context, s plan.Session, c *conflict, b *column.Batch, w *written) error {
	for i := range b.Len() {
		row, taken := b.Slice(i, i+1), false
		for _, u := range c.arbiters {
			_, found, err := s.Tx().Lookup(c.table, u, row)
			if err != nil {
				return err
			}
			taken = taken || found[0]
		}
		if taken {
			continue
		}
		if err := cmp.Or(ctx.Err(), w.add(row)); err != nil {
			return err
		}
		if err := s.Tx().PutNew(ctx, c.table, row); err != nil {
			return err
		}
	}
	return nil
}

func (c *conflict) results() column.Schema { return append(c.table.Columns.Pick(c.places), rowColumn) }

func (c *conflict) relations(held, excluded []*column.Batch) plan.Scratch {
	columns := append(slices.Clip(c.table.Columns), rowColumn)
	return plan.Scratch{heldName: {Columns: columns, Batches: held}, excludedName: {Columns: columns, Batches: excluded}}
}

// upsert writes a batch under ON CONFLICT. met has the keys that the statement
// has written so far.
func upsert(ctx context.Context, s plan.Session, p *plan.Call, c *conflict, b *column.Batch, met *keySet, w *written) error {
	if len(c.arbiters) != 1 {
		return insertUnlessTaken(ctx, s, c, b, w)
	}
	t, arbiter := c.table, c.arbiters[0]
	held, found, err := s.Tx().Lookup(t, arbiter, b)
	if err != nil {
		return err
	}
	// Row i takes the columns that are set from row source[i] of changed.
	changed, source, err := conflictChanges(ctx, s, p, c, b, held, found)
	if err != nil {
		return err
	}
	keys, out := b.Pick(placesOf(t, arbiter)), column.NewBatch(t.Columns)
	var added, replaced []int32
	for i := range b.Len() {
		if found[i] && source[i] < 0 {
			continue
		}
		first := true
		if !slices.ContainsFunc(keys.Columns, func(v *column.Vector) bool { return v.IsNull(i) }) {
			first, err = met.add(keys, i)
		}
		switch {
		case err != nil:
			return err
		case !first && c.update:
			return sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		case !first:
		case !found[i]:
			added = append(added, int32(out.Len()))
			out.AppendRange(b, i, i+1)
		default:
			replaced = append(replaced, int32(out.Len()))
			for place, v := range out.Columns {
				if set := slices.Index(c.places, place); set >= 0 {
					v.AppendValue(changed.Columns[set], source[i])
				} else {
					v.AppendValue(held.Columns[place], i)
				}
			}
		}
	}
	if err := w.add(out); err != nil || out.Len() == 0 {
		return err
	}
	if err := s.Tx().Put(ctx, t, pickRows(out, replaced)); err != nil {
		return err
	}
	return s.Tx().PutNew(ctx, t, pickRows(out, added))
}

// conflictChanges returns the new values of the columns that are set, and for
// each row of b which of them it takes, or -1.
func conflictChanges(ctx context.Context, s plan.Session, p *plan.Call, c *conflict, b, held *column.Batch, found []bool) (*column.Batch, []int, error) {
	source := slices.Repeat([]int{-1}, b.Len())
	var rows []int32
	for i, ok := range found {
		if ok && c.update {
			rows = append(rows, int32(i))
		}
	}
	if c.query.Statement == nil || rows == nil {
		for _, i := range rows {
			source[i] = int(i)
		}
		return b.Pick(c.places), source, nil
	}
	pair := WithOffsets([]*column.Batch{held}, 0)
	pair = append(pair, WithOffsets([]*column.Batch{b}, 0)...)
	relations := c.relations([]*column.Batch{pickRows(pair[0], rows)}, []*column.Batch{pickRows(pair[1], rows)})
	changed := column.NewBatch(c.results())
	var size budget
	err := eachBatch(ctx, s, c.query, p.Args, relations, c.results(), func(more *column.Batch) error {
		changed.AppendRange(more, 0, more.Len())
		return size.spend(more.Size(), "ON CONFLICT")
	})
	for from, i := range changed.Columns[len(c.places)].Ints {
		source[i] = from
	}
	return changed, source, err
}
