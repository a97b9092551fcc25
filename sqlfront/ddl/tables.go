package ddl

import (
	"context"
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func planCreateTable(s plan.Session, stmt *pg.CreateStmt, in plan.Input) (*plan.Plan, error) {
	parsed := in.Node.(*parse.Postgres)
	return plan.Change(s, "CREATE TABLE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		t, err := defineTable(s, stmt)
		if err != nil {
			return nil, err
		}
		switch {
		case parsed.Keyed && t.Key == nil:
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a KEYED table needs a primary key").WithHint("Add PRIMARY KEY (column, ...).")
		case parsed.Stream && t.Key != nil:
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a stream cannot have a primary key").WithHint("Leave out STREAM or PRIMARY KEY.")
		case parsed.Keyed:
			t.Kind = catalog.Keyed
		case t.Key != nil:
			t.Kind = catalog.Primary
		}
		setRetention, err := retentionChange(&t, stmt.Options, false)
		if err != nil {
			return nil, err
		}
		setRetention(&t.Retention)
		return s.DB().Define.CreateTable(ctx, t, stmt.IfNotExists)
	}), nil
}

func defineTable(s plan.Session, stmt *pg.CreateStmt) (t catalog.Table, err error) {
	const plain = "Create an ordinary table."
	switch {
	case stmt.Relation.Relpersistence != "p", stmt.Oncommit != pg.OnCommitAction_ONCOMMIT_NOOP:
		return t, plan.Unsupported("a temporary or unlogged table", plain)
	case stmt.InhRelations != nil, stmt.Partspec != nil, stmt.OfTypename != nil:
		return t, plan.Unsupported("an inherited, partitioned or typed table", plain)
	case stmt.TableElts == nil:
		return t, plan.Unsupported("a table without columns", "Give it at least one.")
	case stmt.Tablespacename != "", stmt.AccessMethod != "":
		return t, plan.Unsupported("a tablespace or access method", plain)
	}
	t.Kind = catalog.Stream
	if t.Name, err = plan.RelationName(stmt.Relation); err != nil {
		return t, err
	}
	var key *pg.Constraint
	for _, element := range stmt.TableElts {
		constraint := element.GetConstraint()
		switch def := element.GetColumnDef(); {
		case def != nil:
			var c column.Column
			if c, constraint, err = defineColumn(s, def); err != nil {
				return t, err
			}
			t.Columns = append(t.Columns, c)
		case constraint == nil:
			return t, plan.Unsupported("LIKE in CREATE TABLE", "List the columns.")
		case constraint.Contype != pg.ConstrType_CONSTR_PRIMARY || constraint.Deferrable || constraint.Including != nil || constraint.Options != nil:
			return t, refuseConstraint(constraint)
		}
		if constraint != nil && key != nil {
			return t, sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", t.Name).
				At(pgtree.At(constraint.Location)).WithHint("For a key of several columns, write PRIMARY KEY (a, b).")
		}
		if constraint != nil {
			key = constraint
		}
	}
	for _, name := range pgtree.Words(key.GetKeys()) {
		if t.Key, err = plan.AddPlace(t.Key, &t, name, pgtree.At(key.Location)); err != nil {
			return t, err
		}
		t.Columns[t.Columns.Index(name)].NotNull = true
	}
	return t, nil
}

func refuseConstraint(c *pg.Constraint) error {
	return plan.Unsupported("this constraint", "A table can have NOT NULL, DEFAULT and a plain PRIMARY KEY. An anomaly engine can check anything else.").
		At(pgtree.At(c.Location))
}

// defineColumn also returns the primary key that the definition declares, if any.
func defineColumn(s plan.Session, def *pg.ColumnDef) (c column.Column, key *pg.Constraint, err error) {
	c.Name = def.Colname
	if c.Type, err = columnType(def.TypeName); err != nil {
		return c, nil, err
	}
	if def.CollClause != nil || def.Compression != "" || def.StorageName != "" {
		return c, nil, plan.Unsupported("COLLATE, STORAGE or COMPRESSION on a column", "Leave it out: text sorts by its bytes, and all is compressed.").
			At(pgtree.At(def.Location))
	}
	var nullable, hasDefault bool
	for _, node := range def.Constraints {
		switch constraint := node.GetConstraint(); constraint.Contype {
		case pg.ConstrType_CONSTR_NULL:
			nullable = true
		case pg.ConstrType_CONSTR_NOTNULL:
			c.NotNull = true
		case pg.ConstrType_CONSTR_PRIMARY:
			key = &pg.Constraint{Keys: []*pg.Node{pg.MakeStrNode(c.Name)}, Location: constraint.Location}
		case pg.ConstrType_CONSTR_DEFAULT:
			if hasDefault {
				return c, nil, sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q", c.Name).At(pgtree.At(constraint.Location))
			}
			hasDefault = true
			if c.Default, err = columnDefault(s, c, constraint.RawExpr); err != nil {
				return c, nil, sqlerr.From(err).At(pgtree.At(constraint.Location))
			}
		default:
			return c, nil, refuseConstraint(constraint)
		}
	}
	if nullable && c.NotNull {
		return c, nil, sqlerr.New(sqlerr.SyntaxError, "conflicting NULL/NOT NULL declarations for column %q", c.Name).At(pgtree.At(def.Location))
	}
	return c, key, nil
}

func columnType(name *pg.TypeName) (column.Type, error) {
	position := pgtree.At(name.Location)
	if name.ArrayBounds != nil || name.Setof {
		return column.Type{}, plan.Unsupported("an array column", "Use jsonb, or one row for each element.").At(position)
	}
	var modifiers []int
	for _, m := range name.Typmods {
		number := m.GetAConst().GetIval()
		if number == nil {
			return column.Type{}, sqlerr.New(sqlerr.SyntaxError, "type modifiers must be integers").At(position)
		}
		modifiers = append(modifiers, int(number.Ival))
	}
	names := pgtree.Words(name.Names)
	t, err := column.TypeNamed(names[len(names)-1], modifiers)
	if err != nil {
		return t, sqlerr.From(err).At(position)
	}
	return t, nil
}

// columnDefault returns nil for NULL.
func columnDefault(s plan.Session, c column.Column, e *pg.Node) (*column.Default, error) {
	if isNow(e, c.Type) {
		if !column.Assignable(column.TimestampTZ, c.Type.Kind) {
			return nil, errDefaultType(c, column.TimestampTZ)
		}
		return &column.Default{Now: true}, nil
	}
	given := c
	if cast := e.GetTypeCast(); cast != nil {
		var err error
		if given.Type, err = columnType(cast.TypeName); err != nil {
			return nil, err
		}
		if e = cast.Arg; !column.Assignable(given.Type.Kind, c.Type.Kind) {
			return nil, errDefaultType(c, given.Type.Kind)
		}
	}
	constant := e.GetAConst()
	if constant.GetIsnull() {
		return nil, nil
	}
	text, ok := pgtree.ConstantText(e)
	literal := column.NewVector(given.Type)
	var err error
	switch kind := given.Type.Kind; {
	case !ok:
		return nil, plan.Unsupported("this default", "A default is a literal or now().")
	case constant.GetSval() != nil:
		err = literal.ParseText([]byte(text), s.Zone())
	case constant.GetBoolval() != nil && !column.Assignable(column.Bool, kind):
		err = errDefaultType(given, column.Bool)
	case constant.GetBoolval() != nil:
		err = literal.ParseText([]byte(text), s.Zone())
	case !column.Assignable(column.Numeric, kind):
		err = errDefaultType(given, column.Numeric)
	default:
		err = literal.ParseNumber([]byte(text))
	}
	if err != nil {
		return nil, err
	}
	value := column.NewVector(c.Type)
	if err := value.AppendCast(literal, 0, 1, s.Zone()); err != nil {
		return nil, err
	}
	return &column.Default{Literal: string(value.FormatText(nil, 0, time.UTC))}, nil
}

func errDefaultType(c column.Column, given column.Kind) error {
	return sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but default expression is of type %s", c.Name, c.Type, column.Of(given)).
		WithHint("Write the default as a literal of the column's type.")
}

// isNow is true of the expressions that give a column of type t what now() does.
func isNow(e *pg.Node, t column.Type) bool {
	if call := e.GetFuncCall(); call != nil {
		names := pgtree.Words(call.Funcname)
		return call.Args == nil && slices.Contains([]string{"now", "transaction_timestamp"}, names[len(names)-1])
	}
	switch f := e.GetSqlvalueFunction(); f.GetOp() {
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return true
	case pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP:
		return !t.Kind.IsText()
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP_N, pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP_N:
		return t.Kind.IsTimestamp() && int(f.Typmod) == t.Precision
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_DATE:
		return t.Kind == column.Date
	case pg.SQLValueFunctionOp_SVFOP_LOCALTIME:
		return t.Kind == column.Time
	}
	return false
}
