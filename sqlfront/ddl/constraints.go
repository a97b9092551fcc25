package ddl

import (
	"slices"
	"strconv"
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

// addConstraints adds the primary key first, since a UNIQUE on the same columns adds nothing to it.
func (d *draft) addConstraints(constraints []*pg.Constraint) error {
	for _, primary := range []bool{true, false} {
		for _, c := range constraints {
			if primary != (c.Contype == pg.ConstrType_CONSTR_PRIMARY) {
				continue
			}
			if err := d.addConstraint(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) addConstraint(c *pg.Constraint) (err error) {
	position := pgtree.At(c.Location)
	known := slices.Contains([]pg.ConstrType{pg.ConstrType_CONSTR_PRIMARY, pg.ConstrType_CONSTR_UNIQUE, pg.ConstrType_CONSTR_CHECK}, c.Contype)
	if !known || c.Deferrable || c.SkipValidation || c.NullsNotDistinct || c.Including != nil || c.Options != nil || c.Indexname != "" || c.Indexspace != "" {
		return plan.Unsupported("this constraint", "A table can have NOT NULL, DEFAULT, and plain PRIMARY KEY, UNIQUE and CHECK constraints.").At(position)
	}
	if c.Contype == pg.ConstrType_CONSTR_CHECK {
		return d.addCheck(c)
	}
	var places []int
	for _, name := range pgtree.Words(c.Keys) {
		if places, err = plan.AddPlace(places, d.New, name, position); err != nil {
			return err
		}
	}
	t := d.New
	if c.Contype == pg.ConstrType_CONSTR_UNIQUE {
		if d.Old == nil && c.Conname == "" && slices.Equal(places, t.Key) {
			return nil
		}
		return d.addUnique(catalog.Unique{Name: c.Conname, Places: places})
	}
	if t.HasPrimaryKey() {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", t.Name).
			At(position).WithHint("For a key of several columns, write PRIMARY KEY (a, b).")
	}
	for _, hidden := range t.Key {
		d.hide(hidden)
	}
	t.Key = nil
	if t.KeyName, err = d.indexName(c.Conname, nil, "pkey"); err != nil {
		return err
	}
	for _, place := range places {
		t.Columns[place].NotNull = true
	}
	if t.Key = places; t.Kind == catalog.Stream {
		t.Kind = catalog.Primary
	}
	return nil
}

func (d *draft) addUnique(u catalog.Unique) (err error) {
	suffix := "key"
	if u.Index {
		suffix = "idx"
	}
	u.Name, err = d.indexName(u.Name, u.Places, suffix)
	d.New.Uniques = append(d.New.Uniques, u)
	if d.New.Kind == catalog.Stream {
		d.New.Kind = catalog.Primary
	}
	return err
}

func (d *draft) addCheck(c *pg.Constraint) (err error) {
	t := d.New
	if err := check.Validate(t, c.RawExpr, d.s.Zone()); err != nil {
		return err
	}
	added := catalog.Check{Name: c.Conname, Zone: "UTC"}
	expression := proto.CloneOf(c.RawExpr)
	pgtree.Walk(expression, func(ref *pg.ColumnRef) {
		ref.Fields = ref.Fields[len(ref.Fields)-1:] // so that the table can be renamed
		if place := t.Columns.Index(pgtree.Words(ref.Fields)[0]); place < 0 {
			err = plan.Unsupported("a whole row in a check constraint", "Name its columns.").At(pgtree.At(ref.Location))
		} else if !slices.Contains(added.Places, place) {
			added.Places = append(added.Places, place)
		}
	})
	if err != nil {
		return err
	}
	if check.PinTimes(t, expression, d.s.Zone()) {
		added.Zone = d.s.Zone().String()
	}
	if added.Expression, err = expressionText(expression); err != nil {
		return err
	}
	switch {
	case d.hasConstraint(added.Name):
		return errConstraintExists(added.Name, t)
	case added.Name == "" && len(added.Places) == 1:
		added.Name = d.freeName(added.Places, "check", d.hasConstraint)
	case added.Name == "":
		added.Name = d.freeName(nil, "check", d.hasConstraint)
	}
	t.Checks = append(t.Checks, added)
	return nil
}

func expressionText(expression *pg.Node) (string, error) {
	text, err := deparse(&pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: pgtree.SelectOf(expression)}})
	return strings.TrimPrefix(text, "SELECT "), err
}

func errConstraintExists(name string, t *catalog.Table) error {
	return sqlerr.New(sqlerr.DuplicateObject, "constraint %q for relation %q already exists", name, t.Name).WithHint("Use another name.")
}

func (d *draft) hasConstraint(name string) bool {
	return slices.Contains(d.New.IndexNames(), name) || slices.ContainsFunc(d.New.Checks, func(c catalog.Check) bool { return c.Name == name })
}

// isTaken reports whether a relation or an index has a name, or will have it.
func (d *draft) isTaken(name string) bool {
	owner := tableOfIndex(d.Objects, name)
	return name == d.New.Name || d.Objects.KindOf(name) != "" || owner != nil && owner != d.Old || d.hasConstraint(name) ||
		slices.ContainsFunc(d.Sequences, func(q catalog.Sequence) bool { return q.Name == name })
}

// tableOfIndex returns the table that has a primary key or UNIQUE constraint of that name, or nil.
func tableOfIndex(objects *catalog.Catalog, name string) *catalog.Table {
	for _, t := range objects.Tables {
		if slices.Contains(t.IndexNames(), name) {
			return t
		}
	}
	return nil
}

// indexName checks the name given to an index or a sequence, or else makes one.
func (d *draft) indexName(given string, places []int, suffix string) (string, error) {
	if given == "" {
		return d.freeName(places, suffix, d.isTaken), nil
	}
	if d.isTaken(given) {
		return "", sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", given).WithHint("Use another name.")
	}
	return given, nil
}

// freeName names something as PostgreSQL does: table_column_suffix, with a number if that is taken.
func (d *draft) freeName(places []int, suffix string, taken func(string) bool) string {
	const longest = 63
	stem := strings.Join(append([]string{d.New.Name}, d.New.Columns.Pick(places).Names()...), "_")
	for n, end := 1, "_"+suffix; ; n, end = n+1, "_"+suffix+strconv.Itoa(n) {
		if name := strings.ToValidUTF8(stem[:min(len(stem), longest-len(end))], "") + end; !taken(name) {
			return name
		}
	}
}

func (d *draft) dropConstraint(name string, ifExists bool) error {
	t := d.New
	switch {
	case !d.hasConstraint(name) && ifExists:
		d.notices = append(d.notices, sqlerr.Noticef("constraint %q of relation %q does not exist, skipping", name, t.Name))
	case !d.hasConstraint(name):
		return errNoConstraint(name, t)
	case t.HasPrimaryKey() && t.PrimaryKeyName() == name:
		t.Key = nil
	}
	t.Checks = slices.DeleteFunc(t.Checks, func(c catalog.Check) bool { return c.Name == name })
	t.Uniques = slices.DeleteFunc(t.Uniques, func(u catalog.Unique) bool { return u.Name == name })
	return nil
}

func errNoConstraint(name string, t *catalog.Table) error {
	return sqlerr.New(sqlerr.UndefinedObject, "constraint %q of relation %q does not exist", name, t.Name).
		WithHint(`In psql, \d %s lists them.`, column.QuoteName(t.Name))
}

func (d *draft) renameConstraint(from, to string) error {
	t := d.New
	if !d.hasConstraint(from) {
		return errNoConstraint(from, t)
	}
	if i := slices.IndexFunc(t.Checks, func(c catalog.Check) bool { return c.Name == from }); i >= 0 {
		if d.hasConstraint(to) {
			return errConstraintExists(to, t)
		}
		t.Checks[i].Name = to
		return nil
	}
	if _, err := d.indexName(to, nil, ""); err != nil {
		return err
	}
	if i := slices.IndexFunc(t.Uniques, func(u catalog.Unique) bool { return u.Name == from }); i >= 0 {
		t.Uniques[i].Name = to
	} else {
		t.KeyName = to
	}
	return nil
}
