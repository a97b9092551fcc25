package ddl

import (
	"cmp"
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"tocsin/engine/catalog"
	"tocsin/engine/define"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// draft is a table while a statement creates or changes it. Old is nil for a new one.
type draft struct {
	define.Alteration
	s       plan.Session
	notices []sqlerr.Notice
	// restarts holds, by the place of its column, where an identity is to go on from.
	restarts map[int]int64
}

func planCreateTable(s plan.Session, stmt *pg.CreateStmt, in plan.Input) (*plan.Plan, error) {
	if stmt.Relation.Relpersistence == "t" && stmt.Oncommit == pg.OnCommitAction_ONCOMMIT_DROP {
		return plan.Command("CREATE TABLE", func(context.Context) error { return createTemporary(s, stmt) }), nil
	}
	parsed := in.Node.(*parse.Postgres)
	return plan.Change(s, "CREATE TABLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		d, err := newTable(s, stmt)
		if err != nil {
			return nil, err
		}
		if stmt.IfNotExists && d.Objects.KindOf(d.New.Name) != "" {
			return []sqlerr.Notice{noticeOfExisting(d.New.Name)}, nil
		}
		if err := d.addElements(stmt.TableElts); err != nil {
			return nil, err
		}
		switch t := d.New; {
		case parsed.Keyed && !t.HasPrimaryKey():
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a KEYED table needs a primary key").WithHint("Add PRIMARY KEY (column, ...).")
		case parsed.Stream && t.HasKey():
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a stream cannot have a primary key or a UNIQUE constraint").
				WithHint("Leave out STREAM or the constraint.")
		case parsed.Keyed:
			t.Kind = catalog.Keyed
		}
		return d.create(ctx, stmt)
	}), nil
}

func createTemporary(s plan.Session, stmt *pg.CreateStmt) error {
	ordinary := proto.CloneOf(stmt)
	ordinary.Relation.Relpersistence, ordinary.Oncommit = "p", pg.OnCommitAction_ONCOMMIT_NOOP
	d, err := newTable(s, ordinary)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.addElements(stmt.TableElts), d.complete(), d.Objects.CheckNameFree(d.New.Name)); err != nil {
		return err
	}
	switch t := d.New; {
	case s.Temporary(t.Name) != nil:
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", t.Name).WithHint("It ends with the transaction.")
	case t.HasKey() || t.Checks != nil || d.Sequences != nil || stmt.Options != nil:
		return plan.Unsupported("a temporary table with constraints, sequences or options", "Its columns can have NOT NULL and DEFAULT.")
	}
	return s.PutTemporary(plan.Temporary{Table: d.New})
}

func noticeOfExisting(name string) sqlerr.Notice {
	return sqlerr.Noticef("relation %q already exists, skipping", name).WithCode(sqlerr.DuplicateTable)
}

// newTable starts a table that has no columns yet.
func newTable(s plan.Session, stmt *pg.CreateStmt) (*draft, error) {
	const plain = "Create an ordinary table."
	switch {
	case stmt.Relation.Relpersistence != "p", stmt.Oncommit != pg.OnCommitAction_ONCOMMIT_NOOP:
		return nil, plan.Unsupported("an unlogged table, or a temporary one that outlasts its transaction", "Create an ordinary table, or add ON COMMIT DROP.")
	case stmt.InhRelations != nil, stmt.Partspec != nil, stmt.OfTypename != nil:
		return nil, plan.Unsupported("an inherited, partitioned or typed table", plain)
	case stmt.Tablespacename != "", stmt.AccessMethod != "":
		return nil, plan.Unsupported("a tablespace or access method", plain)
	}
	name, err := plan.RelationName(stmt.Relation)
	t := &catalog.Table{Name: name, Kind: catalog.Stream}
	return &draft{s: s, Alteration: define.Alteration{Objects: s.DB().Catalog(), New: t.Clone()}}, err
}

func (d *draft) create(ctx context.Context, stmt *pg.CreateStmt) ([]sqlerr.Notice, error) {
	if err := d.complete(); err != nil {
		return nil, err
	}
	setRetention, err := retentionChange(d.New, stmt.Options, false)
	if err != nil {
		return nil, err
	}
	setRetention(&d.New.Retention)
	return d.s.DB().Define.CreateTable(ctx, *d.New, stmt.IfNotExists, d.Sequences...)
}

// addElements adds the columns, and then the constraints, which may name any of them.
func (d *draft) addElements(elements []*pg.Node) error {
	var constraints []*pg.Constraint
	for _, element := range elements {
		var more []*pg.Constraint
		var err error
		switch e := element.Node.(type) {
		case *pg.Node_ColumnDef:
			more, err = d.addColumn(e.ColumnDef)
		case *pg.Node_Constraint:
			more = []*pg.Constraint{e.Constraint}
		case *pg.Node_TableLikeClause:
			err = d.addLike(e.TableLikeClause)
		}
		if err != nil {
			return err
		}
		constraints = append(constraints, more...)
	}
	if err := d.New.CheckColumns(); err != nil {
		return err
	}
	return d.addConstraints(constraints)
}

func (d *draft) addLike(like *pg.TableLikeClause) error {
	if like.Options != 0 {
		return plan.Unsupported("LIKE with INCLUDING", "List the columns with their defaults and constraints.")
	}
	t, err := plan.TableOf(d.s, like.Relation)
	if err != nil {
		return err
	}
	for _, c := range t.Columns.Pick(t.Columns.Visible()) {
		d.New.Columns = append(d.New.Columns, column.Column{Name: c.Name, Type: c.Type, NotNull: c.NotNull})
	}
	return nil
}

// complete gives the table a hidden key if it needs one, and refuses one without columns.
func (d *draft) complete() error {
	t := d.New
	if len(t.Columns.Visible()) == 0 {
		return plan.Unsupported("a table without columns", "Give it at least one.")
	}
	if len(t.Key) == 0 && t.HasKey() {
		d.hideKey()
	}
	return nil
}

// hideKey has the rows of a table with no primary key stored under a random one.
func (d *draft) hideKey() {
	t := d.New
	place := len(t.Columns)
	t.Columns = append(t.Columns, column.Column{
		Name: catalog.HiddenName(place), Type: column.Of(column.UUID), NotNull: true, Default: &column.Default{Random: true}, Hidden: true,
	})
	t.Kind, t.Key, t.KeyName = catalog.Primary, []int{place}, ""
}
