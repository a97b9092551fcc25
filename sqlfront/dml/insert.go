package dml

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// filler decodes rows straight into a batch of all a table's columns.
type filler func(b *column.Batch) (more bool, err error)

// insertAll hands the transaction each batch as it fills, and counts the rows.
func insertAll(ctx context.Context, s plan.Session, t *catalog.Table, fill filler) (n int64, err error) {
	for more := true; more; {
		b := s.Tx().NewBatch(t)
		if more, err = fill(b); err != nil {
			return 0, err
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if b.Len() > 0 {
			n += int64(b.Len())
			if err := s.Tx().Insert(ctx, t, b); err != nil {
				return 0, err
			}
		}
	}
	return n, nil
}

// planValues plans a plain INSERT ... VALUES, which needs no query and no snapshot.
func planValues(s plan.Session, stmt *parse.Insert, input plan.Input) (*plan.Plan, error) {
	t, err := plan.Table(s, stmt.Table.Value, stmt.Table.Position)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(allPlaces(t), func(place int) bool { return isGenerated(s, t, place) && stmt.Fills(t.Columns, place) }) {
		// Only the general way tells DEFAULT from a value.
		tree, err := stmt.Tree()
		if err != nil {
			return nil, err
		}
		return planInsert(s, tree.GetInsertStmt(), input)
	}
	pl := writePlan("INSERT", t, nil)
	if pl.Params, err = stmt.ParameterTypes(t.Columns, input.Params); err != nil {
		return nil, err
	}
	fillDefault := s.Default
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
		rows, err := stmt.Open(t.Columns, parse.Arguments{
			Values: p.Args.Values, Formats: p.Args.Formats, Types: pl.Params,
			Zone: s.Zone(), Now: s.Started(), Default: fillDefault,
		})
		if err != nil {
			return plan.Outcome{}, err
		}
		n, err := insertAll(ctx, s, t, rows.Fill)
		return plan.Affected(plan.InsertTag, n), err
	}
	return pl, nil
}

// insertion is an INSERT whose rows come from a query.
type insertion struct {
	table *catalog.Table
	// source has no Statement for DEFAULT VALUES.
	source plan.Query
	// places are those of the source's columns in the table.
	places    []int
	conflict  *conflict
	returning *returning
}

func planInsert(s plan.Session, stmt *pg.InsertStmt, input plan.Input) (*plan.Plan, error) {
	t, err := plan.TableOf(s, stmt.Relation)
	if err != nil {
		return nil, err
	}
	pl := writePlan("INSERT", t, input.Params)
	in := &insertion{table: t}
	if stmt.SelectStmt != nil {
		if err := prepareSource(s, pl, in, stmt); err != nil {
			return nil, err
		}
	}
	if in.conflict, err = prepareConflict(s, pl, t, stmt); err != nil {
		return nil, err
	}
	if in.returning, err = prepareReturning(s, pl, t, t.Columns, pgtree.AliasOf(stmt.Relation), stmt.ReturningList, false); err != nil {
		return nil, err
	}
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) { return insert(ctx, s, p, in) }
	pl.Explain = explainWrite(s, "Insert on "+t.Name, in.source)
	return checkParams(pl)
}

func prepareSource(s plan.Session, pl *plan.Plan, in *insertion, stmt *pg.InsertStmt) (err error) {
	if in.places, err = targetPlaces(in.table, stmt.Cols); err != nil {
		return err
	}
	if len(stmt.Cols) == 0 {
		in.places = in.table.Columns.Visible()
	}
	source := stmt.SelectStmt.GetSelectStmt()
	if stmt.WithClause != nil {
		source = proto.CloneOf(source)
		source.WithClause = &pg.WithClause{
			Ctes:      slices.Concat(stmt.WithClause.Ctes, source.WithClause.GetCtes()),
			Recursive: stmt.WithClause.Recursive || source.WithClause.GetRecursive(),
		}
	}
	if in.source, err = preparePart(s, pl, source, in.table.Columns.Pick(in.places), nil); err != nil {
		return err
	}
	if slices.Contains(in.source.Uses, query.Name{Schema: plan.ScratchSchema, Name: plan.MessageTable}) {
		keepMessageOrder(s, pl, in, source)
	}
	const hint = "Give one value for each column."
	switch n := len(in.source.Fields); {
	case n > len(in.places):
		return sqlerr.New(sqlerr.SyntaxError, "INSERT has more expressions than target columns").WithHint(hint)
	case n < len(stmt.Cols):
		return sqlerr.New(sqlerr.SyntaxError, "INSERT has more target columns than expressions").
			At(pgtree.At(stmt.Cols[n].GetResTarget().Location)).WithHint(hint)
	default:
		in.places = in.places[:n]
	}
	return checkGenerated(s, in, stmt)
}

// isGenerated is true of a column that is GENERATED ALWAYS.
func isGenerated(s plan.Session, t *catalog.Table, place int) bool {
	return t.Columns[place].Default != nil && s.DB().Catalog().IdentityOf(t, place) == catalog.IdentityAlways
}

// checkGenerated refuses values for columns that are GENERATED ALWAYS.
func checkGenerated(s plan.Session, in *insertion, stmt *pg.InsertStmt) error {
	switch stmt.Override {
	case pg.OverridingKind_OVERRIDING_SYSTEM_VALUE:
		return nil
	case pg.OverridingKind_OVERRIDING_USER_VALUE:
		return plan.Unsupported("OVERRIDING USER VALUE", "Leave the identity column out.")
	}
	rows := stmt.SelectStmt.GetSelectStmt().ValuesLists
	for i, place := range in.places {
		given := func(row *pg.Node) bool { return row.GetList().Items[i].GetSetToDefault() == nil }
		if isGenerated(s, in.table, place) && (rows == nil || slices.ContainsFunc(rows, given)) {
			return sqlerr.New(sqlerr.GeneratedAlways, "cannot insert a non-DEFAULT value into column %q", in.table.Columns[place].Name).
				WithHint("It is GENERATED ALWAYS. Use OVERRIDING SYSTEM VALUE to override.")
		}
	}
	return nil
}

func insert(ctx context.Context, s plan.Session, p *plan.Call, in *insertion) (plan.Outcome, error) {
	t := in.table
	w := &written{returning: in.returning}
	var met keySet
	take := func(given *column.Batch) error {
		b := column.NewBatch(t.Columns)
		for i, c := range t.Columns {
			if from := slices.Index(in.places, i); from >= 0 {
				b.Columns[i] = given.Columns[from]
			} else if err := s.Default(b.Columns[i], c, given.Len()); err != nil {
				return err
			}
		}
		if in.conflict != nil {
			return upsert(ctx, s, p, in.conflict, b, &met, w)
		}
		if err := w.add(b); err != nil {
			return err
		}
		return s.Tx().Insert(ctx, t, b)
	}
	var err error
	if in.source.Statement == nil {
		err = take(&column.Batch{Count: 1})
	} else {
		err = eachBatch(ctx, s, in.source, p.Args, nil, t.Columns.Pick(in.places), take)
	}
	if err != nil {
		return plan.Outcome{}, err
	}
	return finish(ctx, s, p, plan.InsertTag, w)
}
