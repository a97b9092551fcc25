package ddl

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/sequence"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// removingRows runs DDL that empties or drops the named tables. What the
// transaction has written to them so far goes too.
func removingRows(s plan.Session, names []string, do func() ([]sqlerr.Notice, error)) ([]sqlerr.Notice, error) {
	before := s.DB().Catalog()
	notices, err := do()
	if err != nil {
		return nil, err
	}
	s.Tx().Refresh() // even under REPEATABLE READ the rows must be seen to be gone
	for _, name := range names {
		if t := before.Tables[name]; t != nil {
			s.Tx().Discard(t.ID)
		}
	}
	return notices, nil
}

func planTruncate(s plan.Session, stmt *pg.TruncateStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "TRUNCATE TABLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names []string
		var restarted []*catalog.Sequence
		for _, node := range stmt.Relations {
			t, err := plan.TableOf(s, node.GetRangeVar())
			if err != nil {
				return nil, err
			}
			names = append(names, t.Name)
			if stmt.RestartSeqs {
				restarted = append(restarted, s.DB().Catalog().OwnedSequences(t.ID)...)
			}
		}
		return removingRows(s, names, func() ([]sqlerr.Notice, error) {
			err := s.DB().Define.Truncate(ctx, names)
			for i := 0; i < len(restarted) && err == nil; i++ {
				err = s.DB().Sequences.Set(ctx, restarted[i].ID, sequence.State{Last: restarted[i].Start})
			}
			return nil, err
		})
	}), nil
}

func planDrop(s plan.Session, stmt *pg.DropStmt, _ plan.Input) (*plan.Plan, error) {
	tag, what := "DROP TABLE", catalog.TableObject
	switch stmt.RemoveType {
	case pg.ObjectType_OBJECT_TABLE:
	case pg.ObjectType_OBJECT_VIEW:
		tag, what = "DROP VIEW", catalog.ViewObject
	case pg.ObjectType_OBJECT_SEQUENCE:
		tag, what = "DROP SEQUENCE", catalog.SequenceObject
	case pg.ObjectType_OBJECT_INDEX:
		tag = "DROP INDEX"
	default:
		return nil, plan.Unsupported("this kind of DROP", "DROP takes TABLE, VIEW, SEQUENCE, INDEX, ENGINE, HANDLER, SOURCE, SINK and USER.")
	}
	return plan.Change(s, tag, func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names []string
		for _, object := range stmt.Objects {
			path := append([]string{""}, pgtree.Words(object.GetList().GetItems())...)
			schema, name := path[len(path)-2], path[len(path)-1]
			if err := plan.PublicName(schema, name, 0); err != nil {
				return nil, err
			}
			names = append(names, name)
		}
		if stmt.RemoveType == pg.ObjectType_OBJECT_INDEX {
			return dropIndexes(ctx, s, names)
		}
		return removingRows(s, names, func() ([]sqlerr.Notice, error) {
			return s.DB().Define.Drop(ctx, what, names, stmt.MissingOk, stmt.Behavior == pg.DropBehavior_DROP_CASCADE)
		})
	}), nil
}
