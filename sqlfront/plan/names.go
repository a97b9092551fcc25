package plan

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The schemas that are not PostgreSQL's own catalogs.
const (
	PublicSchema = "public"
	SystemSchema = "tocsin"
	// ScratchSchema holds rows that a statement gives to a query of its own.
	ScratchSchema = "pg_temp"
)

// MessageTable is the relation of a handler's new rows.
const MessageTable = "msg"

// ScratchOID is that of each relation in ScratchSchema, and of no other.
const ScratchOID = 1

// Scratch holds the relations of scratchSchema by name.
type Scratch map[string]*column.Rows

// PublicName checks the qualified name of something that a user can make or change.
func PublicName(schema, name string, position int) error {
	switch schema {
	case "", PublicSchema:
		return nil
	case SystemSchema, "pg_catalog", "information_schema":
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %s.%s is in a system schema", schema, name).At(position).
			WithHint("Tables live in the schema public.")
	}
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", schema).At(position).WithHint("Tables live in the schema public.")
}

// RelationName is PublicName for a name in a parse tree.
func RelationName(r *pg.RangeVar) (string, error) {
	return r.Relname, PublicName(r.Schemaname, r.Relname, pgtree.At(r.Location))
}

// Table finds a table that takes rows, which may be the input of a LIKE engine.
func Table(s Session, name string, position int) (*catalog.Table, error) {
	c := s.DB().Catalog()
	switch {
	case s.Temporary(name) != nil:
		return nil, Unsupported("this use of a temporary table", "COPY fills it, and queries read it.").At(position)
	case c.Tables[name] != nil:
		return c.Tables[name], nil
	case c.Views[name] != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a view, not a table", name).At(position).
			WithHint("Name the table behind the view.")
	case c.Sequences[name] != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a sequence, not a table", name).At(position).
			WithHint("setval moves a sequence.")
	case c.Engines[name] != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an engine, not a table", name).At(position).
			WithHint("It reads the stream %q.", c.Engines[name].Definition.Source.Value)
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name).At(position).
		Suggest(name, slices.Sorted(maps.Keys(c.Tables)), "CREATE TABLE makes one.")
}

// TableOf is Table for a name in a parse tree.
func TableOf(s Session, r *pg.RangeVar) (*catalog.Table, error) {
	if _, err := RelationName(r); err != nil {
		return nil, err
	}
	return Table(s, r.Relname, pgtree.At(r.Location))
}

// AddPlace adds the place of a column that a write names to those named before.
func AddPlace(places []int, t *catalog.Table, name string, position int) ([]int, error) {
	i := t.Columns.Index(name)
	switch {
	case i < 0 && name == column.OffsetName && t.Kind == catalog.Stream:
		return nil, Unsupported("writing "+name, "A stream numbers its rows itself.").At(position)
	case i < 0:
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, t.Name).At(position).
			Suggest(name, t.Columns.Pick(t.Columns.Visible()).Names(), "ALTER TABLE ... ADD COLUMN adds one.")
	case slices.Contains(places, i):
		return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name).At(position)
	}
	return append(places, i), nil
}
