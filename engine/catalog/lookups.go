package catalog

import (
	"slices"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// BindLookups returns the tables that a definition looks up, and the definition with their
// columns. Those of a stored definition stay as they were when it was created.
func (c *Catalog) BindLookups(def *spec.Definition) (*spec.Definition, []*Table, error) {
	if len(def.Lookups) == 0 {
		return def, nil, nil
	}
	bound := *def
	bound.Lookups = slices.Clone(def.Lookups)
	var tables []*Table
	for i := range bound.Lookups {
		l := &bound.Lookups[i]
		t, refusal := c.Table(l.Table.Value)
		if refusal != nil {
			return nil, nil, refusal.At(l.Table.Position)
		}
		if l.Columns == nil {
			l.Columns, l.Key = t.Columns, t.Key
		}
		tables = append(tables, t)
	}
	return &bound, tables, nil
}

// CheckTruncate refuses to empty a table that an engine looks up, which would end all of its alerts at once.
func (c *Catalog) CheckTruncate(t *Table) error {
	for _, e := range ByName(c.Engines) {
		if slices.Contains(e.Lookups, t.ID) {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot truncate table %q, because engine %q looks it up", t.Name, e.Name()).
				WithHint("DELETE its rows and load the new ones in one transaction: the engine then sees only the difference.")
		}
	}
	return nil
}

// Expected returns the table of a definition's expected_keys, or nil if it has none.
func (c *Catalog) Expected(def *spec.Definition, source *Table) (*Table, error) {
	name := def.Option(spec.OptionExpectedKeys)
	if !name.Given() {
		return nil, nil
	}
	t, refusal := c.Table(name.Value)
	if refusal != nil {
		return nil, refusal.At(name.Position)
	}
	keys := source.KeyColumns(def)
	matches := func(key, listed column.Column) bool {
		a, b := key.Type, listed.Type
		return a == b || a.Kind.IsInteger() && b.Kind.IsInteger() && b.Kind <= a.Kind || a.Kind == column.Text && b.Kind.IsText()
	}
	if len(keys) == 0 || !slices.EqualFunc(keys, t.Columns.Pick(t.Key), matches) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "the primary key of %q does not match the engine's KEY", t.Name).At(name.Position).
			WithHint("expected_keys names a table whose primary key has the types of the KEY columns, in their order.")
	}
	listed := t.Columns.Pick(t.Key)
	for i, key := range keys {
		if at := listed.Index(key.Name); at >= 0 && at != i {
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "the primary key of %q has column %q in another place than the engine's KEY", t.Name, key.Name).
				At(name.Position).WithHint("List the KEY columns in the order of that primary key.")
		}
	}
	return t, nil
}
