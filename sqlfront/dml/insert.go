package sqlfront

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const insertTag = "INSERT 0"

// filler decodes rows straight into a batch of all a table's columns.
type filler func(b *column.Batch) (more bool, err error)

// insertAll hands the transaction each batch as it fills, and counts the rows.
func (s *Session) insertAll(ctx context.Context, t *catalog.Table, fill filler) (n int64, err error) {
	for more := true; more; {
		b := s.txn.tx.NewBatch(t)
		if more, err = fill(b); err != nil {
			return 0, err
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if b.Len() > 0 {
			n += int64(b.Len())
			if err := s.txn.tx.Insert(ctx, t, b); err != nil {
				return 0, err
			}
		}
	}
	return n, nil
}

// planValues plans a plain INSERT ... VALUES, which needs no query and no snapshot.
func (s *Session) planValues(stmt *parse.Insert, params []uint32) (*plan, error) {
	t, err := s.table(stmt.Table.Value, stmt.Table.Position)
	if err != nil {
		return nil, err
	}
	pl := writePlan("INSERT", t, nil)
	if pl.params, err = stmt.ParameterTypes(t.Columns, params); err != nil {
		return nil, err
	}
	fillDefault := s.fillDefault
	pl.run = func(ctx context.Context, p *portal) (outcome, error) {
		rows, err := stmt.Open(t.Columns, parse.Arguments{
			Values: p.args.Values, Formats: p.args.Formats, Types: pl.params,
			Zone: s.values.Zone, Now: s.txn.started, Default: fillDefault,
		})
		if err != nil {
			return outcome{}, err
		}
		n, err := s.insertAll(ctx, t, rows.Fill)
		return affected(insertTag, n), err
	}
	return pl, nil
}

// insertion is an INSERT whose rows come from a query.
type insertion struct {
	table *catalog.Table
	// source has no Statement for DEFAULT VALUES.
	source checkedQuery
	// places are those of the source's columns in the table.
	places    []int
	conflict  *conflict
	returning *returning
}

func (s *Session) planInsert(stmt *pg.InsertStmt, params []uint32) (*plan, error) {
	t, err := s.tableOf(stmt.Relation)
	if err != nil {
		return nil, err
	}
	pl := writePlan("INSERT", t, params)
	in := &insertion{table: t}
	if stmt.SelectStmt != nil {
		if err := s.prepareSource(pl, in, stmt); err != nil {
			return nil, err
		}
	}
	if in.conflict, err = s.prepareConflict(pl, t, stmt); err != nil {
		return nil, err
	}
	if in.returning, err = s.prepareReturning(pl, t, aliasOf(stmt.Relation), stmt.ReturningList, false); err != nil {
		return nil, err
	}
	pl.run = func(ctx context.Context, p *portal) (outcome, error) { return s.insert(ctx, p, in) }
	pl.explain = s.explainWrite("Insert on "+t.Name, in.source)
	return checkParams(pl)
}

func (s *Session) prepareSource(pl *plan, in *insertion, stmt *pg.InsertStmt) (err error) {
	if in.places, err = targetPlaces(in.table, stmt.Cols); err != nil {
		return err
	}
	if len(stmt.Cols) == 0 {
		in.places = allPlaces(in.table)
	}
	source := stmt.SelectStmt.GetSelectStmt()
	if stmt.WithClause != nil {
		source = proto.CloneOf(source)
		source.WithClause = &pg.WithClause{
			Ctes:      slices.Concat(stmt.WithClause.Ctes, source.WithClause.GetCtes()),
			Recursive: stmt.WithClause.Recursive || source.WithClause.GetRecursive(),
		}
	}
	if in.source, err = s.preparePart(pl, source, in.table.Columns.Pick(in.places), nil); err != nil {
		return err
	}
	const hint = "Give one value for each column."
	switch n := len(in.source.Fields); {
	case n > len(in.places):
		return sqlerr.New(sqlerr.SyntaxError, "INSERT has more expressions than target columns").WithHint(hint)
	case n < len(stmt.Cols):
		return sqlerr.New(sqlerr.SyntaxError, "INSERT has more target columns than expressions").
			At(at(stmt.Cols[n].GetResTarget().Location)).WithHint(hint)
	default:
		in.places = in.places[:n]
	}
	return nil
}

func (s *Session) insert(ctx context.Context, p *portal, in *insertion) (outcome, error) {
	t := in.table
	w := &written{returning: in.returning}
	var met keySet
	take := func(given *column.Batch) error {
		b := column.NewBatch(t.Columns)
		for i, c := range t.Columns {
			if from := slices.Index(in.places, i); from >= 0 {
				b.Columns[i] = given.Columns[from]
			} else if err := s.fillDefault(b.Columns[i], c, given.Len()); err != nil {
				return err
			}
		}
		if in.conflict != nil {
			return s.upsert(ctx, p, in.conflict, b, &met, w)
		}
		if err := w.add(b); err != nil {
			return err
		}
		return s.txn.tx.Insert(ctx, t, b)
	}
	var err error
	if in.source.Statement == nil {
		err = take(&column.Batch{Count: 1})
	} else {
		err = s.eachBatch(ctx, in.source, p.args, nil, t.Columns.Pick(in.places), take)
	}
	if err != nil {
		return outcome{}, err
	}
	return s.finish(ctx, p, insertTag, w)
}
