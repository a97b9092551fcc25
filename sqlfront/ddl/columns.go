package ddl

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/check"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var serialTypes = map[string]column.Kind{
	"smallserial": column.Int2, "serial2": column.Int2, "serial": column.Int4, "serial4": column.Int4, "bigserial": column.Int8, "serial8": column.Int8,
}

// addColumn adds a last column, and returns those of its constraints that belong to the table.
func (d *draft) addColumn(def *pg.ColumnDef) (constraints []*pg.Constraint, err error) {
	position := pgtree.At(def.Location)
	if def.CollClause != nil || def.Compression != "" || def.StorageName != "" {
		return nil, plan.Unsupported("COLLATE, STORAGE or COMPRESSION on a column", "Leave it out: text sorts by its bytes, and all is compressed.").At(position)
	}
	place := len(d.New.Columns)
	d.New.Columns = append(d.New.Columns, column.Column{Name: def.Colname})
	c := &d.New.Columns[place]
	defaults, nullable := 0, false
	if kind, serial := serialTypes[strings.Join(pgtree.Words(def.TypeName.Names), ".")]; serial && def.TypeName.ArrayBounds == nil && def.TypeName.Typmods == nil {
		c.Type, defaults = column.Of(kind), 1
		err = d.addSequence(place, "", nil)
	} else {
		c.Type, err = columnType(def.TypeName)
	}
	for i := 0; i < len(def.Constraints) && err == nil; i++ {
		switch constraint := def.Constraints[i].GetConstraint(); constraint.Contype {
		case pg.ConstrType_CONSTR_NULL:
			nullable = true
		case pg.ConstrType_CONSTR_NOTNULL:
			c.NotNull = true
		case pg.ConstrType_CONSTR_DEFAULT:
			defaults++
			if c.Default, err = columnDefault(d.s, *c, constraint.RawExpr); err != nil {
				err = sqlerr.From(err).At(pgtree.At(constraint.Location))
			}
		case pg.ConstrType_CONSTR_IDENTITY:
			defaults++
			err = d.addSequence(place, catalog.Identity(constraint.GeneratedWhen), constraint.Options)
		case pg.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE, pg.ConstrType_CONSTR_ATTR_IMMEDIATE:
		default:
			constraint = proto.CloneOf(constraint)
			constraint.Keys = []*pg.Node{pg.MakeStrNode(c.Name)}
			constraints = append(constraints, constraint)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case defaults > 1:
		return nil, sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q", c.Name).At(position)
	case nullable && c.NotNull:
		return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting NULL/NOT NULL declarations for column %q", c.Name).At(position)
	}
	return constraints, nil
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

// place finds a column that a statement names.
func (d *draft) place(name string) (int, error) {
	if name == column.OffsetName && !d.New.HasKey() {
		return 0, plan.Unsupported("altering the system column "+name, "Every stream has it.")
	}
	places, err := plan.AddPlace(nil, d.New, name, 0)
	if err != nil {
		return 0, err
	}
	return places[0], nil
}

// alterColumn takes one action of ALTER COLUMN, or DROP COLUMN.
func (d *draft) alterColumn(cmd *pg.AlterTableCmd) error {
	place, err := d.place(cmd.Name)
	if cmd.Subtype == pg.AlterTableType_AT_DropColumn && cmd.MissingOk && sqlerr.Is(err, sqlerr.UndefinedColumn) {
		d.notices = append(d.notices, sqlerr.Noticef("column %q of relation %q does not exist, skipping", cmd.Name, d.New.Name))
		return nil
	}
	if err != nil {
		return err
	}
	c := &d.New.Columns[place]
	identity := d.identity(place) != nil
	switch cmd.Subtype {
	case pg.AlterTableType_AT_DropColumn:
		return d.dropColumn(place)
	case pg.AlterTableType_AT_SetNotNull:
		c.NotNull = true
	case pg.AlterTableType_AT_DropNotNull:
		switch {
		case slices.Contains(d.New.Key, place):
			return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is in a primary key", c.Name)
		case identity:
			return errIdentity(c.Name, d.New)
		}
		c.NotNull = false
	case pg.AlterTableType_AT_ColumnDefault:
		if identity {
			return errIdentity(c.Name, d.New)
		}
		if c.Default = nil; cmd.Def != nil {
			c.Default, err = columnDefault(d.s, *c, cmd.Def)
		}
	default:
		return d.alterIdentity(place, cmd)
	}
	return err
}

// dropColumn hides a column for good, and drops the constraints and sequences that go with it.
func (d *draft) dropColumn(place int) error {
	t := d.New
	if err := d.checkUnused(place, ""); err != nil {
		return err
	}
	t.Checks = slices.DeleteFunc(t.Checks, func(c catalog.Check) bool { return slices.Contains(c.Places, place) })
	t.Uniques = slices.DeleteFunc(t.Uniques, func(u catalog.Unique) bool { return slices.Contains(u.Places, place) })
	if slices.Contains(t.Key, place) {
		t.Key = nil
	}
	d.dropSequences(place)
	d.hide(place)
	return nil
}

func (d *draft) hide(place int) {
	t := d.New
	delete(t.Absent, t.Columns[place].Name)
	delete(t.Comments, place+1)
	t.Columns[place] = column.Column{Name: catalog.HiddenName(place), Type: t.Columns[place].Type, Hidden: true}
}

func (d *draft) renameColumn(from, to string) error {
	t := d.New
	place, err := d.place(from)
	if err != nil {
		return err
	}
	if t.Columns.Index(to) >= 0 {
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", to, t.Name).WithHint("Use another name.")
	}
	if err := d.checkUnused(place, to); err != nil {
		return err
	}
	if absent, ok := t.Absent[from]; ok {
		delete(t.Absent, from)
		t.Absent[to] = absent
	}
	t.Columns[place].Name = to
	for i, c := range t.Checks {
		expression, err := check.Parse(c)
		if err != nil {
			return err
		}
		pgtree.Walk(expression, func(ref *pg.ColumnRef) {
			if name := ref.Fields[0].GetString_(); name.GetSval() == from {
				name.Sval = to
			}
		})
		if t.Checks[i].Expression, err = expressionText(expression); err != nil {
			return err
		}
	}
	return nil
}
