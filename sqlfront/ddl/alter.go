package ddl

import (
	"context"
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var retentionOptions = []string{"retention", "retention_bytes"}

// retentionChange checks the options of a table, and returns what they do.
func retentionChange(t *catalog.Table, options []*pg.Node, reset bool) (func(*catalog.Retention), error) {
	given := map[string]int64{}
	for _, node := range options {
		option := node.GetDefElem()
		name, position := option.Defname, pgtree.At(option.Location)
		text, _ := pgtree.ConstantText(option.Arg)
		var value int64
		var err error
		switch _, twice := given[name]; {
		case !slices.Contains(retentionOptions, name) || option.Defnamespace != "":
			err = sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", name).
				Suggest(name, retentionOptions, "A stream takes retention and retention_bytes.")
		case twice:
			err = sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", name)
		case t.Kind != catalog.Stream:
			err = plan.Unsupported("retention on a table that is not a stream", "DELETE the rows that are no longer needed.")
		case reset:
		case name == "retention":
			value, err = column.ParseDuration(text)
		default:
			value, err = column.ParseBytes(text)
		}
		const longest = 100 * 365 * 24 * time.Hour
		if err == nil && !reset && (value <= 0 || name == "retention" && value > longest.Microseconds()) {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "%s is out of range", name).
				WithHint("Give more than zero, and at most 100 years. RESET (%s) keeps rows for ever.", name)
		}
		if err != nil {
			return nil, sqlerr.From(err).At(position)
		}
		given[name] = value
	}
	return func(r *catalog.Retention) {
		if age, ok := given["retention"]; ok {
			r.Age = time.Duration(age) * time.Microsecond
		}
		if bytes, ok := given["retention_bytes"]; ok {
			r.Bytes = bytes
		}
	}, nil
}

// planAlterTable checks every action before it takes the first.
func planAlterTable(s plan.Session, stmt *pg.AlterTableStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "ALTER TABLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		if stmt.Objtype != pg.ObjectType_OBJECT_TABLE {
			return nil, plan.Unsupported("this kind of ALTER", "Drop the object and create it again.")
		}
		t, err := alterable(s, stmt)
		if stmt.MissingOk && sqlerr.Is(err, sqlerr.UndefinedTable) {
			return []sqlerr.Notice{sqlerr.Noticef("relation %q does not exist, skipping", stmt.Relation.Relname)}, nil
		}
		if err != nil {
			return nil, err
		}
		altered := *t
		var actions []func() ([]sqlerr.Notice, error)
		for _, node := range stmt.Cmds {
			action, err := alteration(ctx, s, &altered, node.GetAlterTableCmd())
			if err != nil {
				return nil, err
			}
			actions = append(actions, action)
		}
		if err := checkViewsOf(s, &altered); err != nil {
			return nil, err
		}
		var notices []sqlerr.Notice
		for _, action := range actions {
			more, err := action()
			if err != nil {
				return nil, err
			}
			notices = append(notices, more...)
		}
		return notices, nil
	}), nil
}

// alterable finds the table of an ALTER TABLE, which may be the alarm log if only its retention changes.
func alterable(s plan.Session, stmt *pg.AlterTableStmt) (*catalog.Table, error) {
	other := func(node *pg.Node) bool {
		kind := node.GetAlterTableCmd().GetSubtype()
		return kind != pg.AlterTableType_AT_SetRelOptions && kind != pg.AlterTableType_AT_ResetRelOptions
	}
	if r := stmt.Relation; r.Schemaname+"."+r.Relname == catalog.AlarmLog.Name && !slices.ContainsFunc(stmt.Cmds, other) {
		return s.DB().Catalog().TableByID(catalog.AlarmLog.ID), nil
	}
	return plan.TableOf(s, stmt.Relation)
}

// alteration checks one action, and adds to t the column that it will add.
func alteration(ctx context.Context, s plan.Session, t *catalog.Table, cmd *pg.AlterTableCmd) (func() ([]sqlerr.Notice, error), error) {
	db := s.DB()
	switch cmd.Subtype {
	case pg.AlterTableType_AT_AddColumn:
		c, key, err := defineColumn(s, cmd.Def.GetColumnDef())
		switch {
		case err != nil:
			return nil, err
		case key != nil:
			return nil, plan.Unsupported("adding a primary key", "Create a table with the key, and copy the rows with INSERT ... SELECT.")
		case t.Columns.Index(c.Name) < 0:
			t.Columns = append(slices.Clip(t.Columns), c)
		case !cmd.MissingOk:
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", c.Name, t.Name).
				WithHint("Use another name, or ADD COLUMN IF NOT EXISTS.")
		}
		return func() ([]sqlerr.Notice, error) { return db.Define.AddColumn(ctx, t.Name, c, cmd.MissingOk) }, nil
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		change, err := retentionChange(t, cmd.Def.GetList().GetItems(), cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions)
		return func() ([]sqlerr.Notice, error) { return nil, db.Define.SetRetention(ctx, t.Name, change) }, err
	}
	return nil, plan.Unsupported("this action of ALTER TABLE", "ALTER TABLE can ADD COLUMN, and SET or RESET the retention.")
}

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

// planCreateIndex lets pass what could only change a query's speed, since tools
// such as pandas index the tables that they create.
func planCreateIndex(s plan.Session, stmt *pg.IndexStmt, _ plan.Input) (*plan.Plan, error) {
	if stmt.Unique {
		return nil, plan.Unsupported("CREATE UNIQUE INDEX", "Give the table a primary key when you create it.")
	}
	return plan.Change(s, "CREATE INDEX", func(context.Context) ([]sqlerr.Notice, error) {
		t, err := plan.TableOf(s, stmt.Relation)
		if err != nil {
			return nil, err
		}
		for _, element := range stmt.IndexParams {
			if name := element.GetIndexElem().GetName(); name != "" && t.Schema().Index(name) < 0 {
				return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", name)
			}
		}
		return []sqlerr.Notice{sqlerr.Noticef("no index was created on %q", t.Name).
			WithHint("There are no indexes: a scan passes over blocks by their minimum and maximum.")}, nil
	}), nil
}

func planTruncate(s plan.Session, stmt *pg.TruncateStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "TRUNCATE TABLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		var names []string
		for _, node := range stmt.Relations {
			t, err := plan.TableOf(s, node.GetRangeVar())
			if err != nil {
				return nil, err
			}
			names = append(names, t.Name)
		}
		return removingRows(s, names, func() ([]sqlerr.Notice, error) { return nil, s.DB().Define.Truncate(ctx, names) })
	}), nil
}

func planDrop(s plan.Session, stmt *pg.DropStmt, _ plan.Input) (*plan.Plan, error) {
	tag, what := "DROP TABLE", catalog.TableObject
	switch stmt.RemoveType {
	case pg.ObjectType_OBJECT_TABLE:
	case pg.ObjectType_OBJECT_VIEW:
		tag, what = "DROP VIEW", catalog.ViewObject
	default:
		return nil, plan.Unsupported("this kind of DROP", "DROP takes TABLE, VIEW, ENGINE, HANDLER, SOURCE, SINK, MUTE, ROUTE and USER.")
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
		return removingRows(s, names, func() ([]sqlerr.Notice, error) {
			return s.DB().Define.Drop(ctx, what, names, stmt.MissingOk, stmt.Behavior == pg.DropBehavior_DROP_CASCADE)
		})
	}), nil
}
