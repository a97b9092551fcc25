package ddl

import (
	"context"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

const noIndexHint = "There are no indexes: a scan passes over blocks by their minimum and maximum."

// planCreateIndex makes a unique index a constraint. It lets pass what could only change a
// query's speed, since tools such as pandas index the tables that they create.
func planCreateIndex(s plan.Session, stmt *pg.IndexStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE INDEX", func(ctx context.Context) ([]sqlerr.Notice, error) {
		if stmt.Unique {
			return alter(ctx, s, stmt.Relation, false, func(d *draft) error { return d.addUniqueIndex(stmt) })
		}
		t, err := plan.TableOf(s, stmt.Relation)
		if err != nil {
			return nil, err
		}
		for _, element := range stmt.IndexParams {
			if name := element.GetIndexElem().GetName(); name != "" && t.Schema().Index(name) < 0 {
				return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", name)
			}
		}
		return []sqlerr.Notice{sqlerr.Noticef("no index was created on %q", t.Name).WithHint(noIndexHint)}, nil
	}), nil
}

func (d *draft) addUniqueIndex(stmt *pg.IndexStmt) (err error) {
	if stmt.IfNotExists && d.isTaken(stmt.Idxname) {
		d.notices = append(d.notices, noticeOfExisting(stmt.Idxname))
		return nil
	}
	u := catalog.Unique{Name: stmt.Idxname, Index: true}
	for _, node := range stmt.IndexParams {
		element := node.GetIndexElem()
		if element.Name == "" || element.Collation != nil || element.Opclass != nil || stmt.WhereClause != nil || stmt.NullsNotDistinct {
			return plan.Unsupported("this kind of unique index", "A unique index is on plain columns, and covers every row.")
		}
		if u.Places, err = plan.AddPlace(u.Places, d.New, element.Name, 0); err != nil {
			return err
		}
	}
	return d.addUnique(u)
}

// dropIndexes drops unique indexes. Any other name may be that of one which was never created.
func dropIndexes(ctx context.Context, s plan.Session, names []string) (notices []sqlerr.Notice, err error) {
	for _, name := range names {
		objects := s.DB().Catalog()
		if kind := objects.KindOf(name); kind != "" {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", name).WithHint("Use DROP %s.", strings.ToUpper(string(kind)))
		}
		t := tableOfIndex(objects, name)
		if t == nil {
			notices = append(notices, sqlerr.Noticef("there is no index %q to drop", name).WithHint(noIndexHint))
			continue
		}
		if !slices.ContainsFunc(t.Uniques, func(u catalog.Unique) bool { return u.Index && u.Name == name }) {
			return nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop index %[1]s because constraint %[1]s on table %[2]s requires it", name, t.Name).
				WithHint("Use ALTER TABLE ... DROP CONSTRAINT.")
		}
		if _, err := alter(ctx, s, named(t.Name), false, func(d *draft) error { return d.dropConstraint(name, false) }); err != nil {
			return nil, err
		}
	}
	return notices, nil
}

// named returns the name of a relation that the user did not write.
func named(name string) *pg.RangeVar { return &pg.RangeVar{Relname: name, Location: pgtree.Nowhere} }
