package ddl

import (
	"context"
	"maps"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func planComment(s plan.Session, stmt *pg.CommentStmt, _ plan.Input) (*plan.Plan, error) {
	path, name := pgtree.Words(stmt.Object.GetList().GetItems()), ""
	switch stmt.Objtype {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW:
	case pg.ObjectType_OBJECT_COLUMN:
		if len(path) < 2 {
			return nil, sqlerr.New(sqlerr.SyntaxError, "column name must be qualified").WithHint("Write table.column.")
		}
		path, name = path[:len(path)-1], path[len(path)-1]
	default:
		return nil, plan.Unsupported("this kind of COMMENT", "Tables, views and their columns can have comments.")
	}
	relation := relationAt(path)
	set := func(comments catalog.Comments, columns column.Schema) error {
		number := columns.Index(name) + 1
		if name != "" && number == 0 {
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, relation.Relname).
				Suggest(name, columns.Pick(columns.Visible()).Names(), "")
		}
		if comments[number] = stmt.Comment; stmt.Comment == "" {
			delete(comments, number)
		}
		return nil
	}
	return plan.Change(s, "COMMENT", func(ctx context.Context) ([]sqlerr.Notice, error) {
		if _, err := plan.RelationName(relation); err != nil {
			return nil, err
		}
		return untilSettled(func() ([]sqlerr.Notice, error) {
			objects := s.DB().Catalog()
			v := objects.Views[relation.Relname]
			if v == nil && stmt.Objtype == pg.ObjectType_OBJECT_VIEW {
				return nil, objects.Find(catalog.Reference{Kind: catalog.ViewObject, Name: relation.Relname})
			}
			if v == nil || stmt.Objtype == pg.ObjectType_OBJECT_TABLE {
				return alter(ctx, s, relation, false, func(d *draft) error { return set(d.New.Comments, d.New.Columns) })
			}
			comments := catalog.Comments{}
			maps.Copy(comments, v.Comments)
			if err := set(comments, v.Columns); err != nil {
				return nil, err
			}
			return nil, s.DB().Define.CommentOnView(ctx, v, comments)
		})
	}), nil
}
