// Package pgcatalog shows the database's catalog as PostgreSQL's: the relations
// of pg_catalog and information_schema, and the functions that go with them.
// Queries read them like any table. It never sees a query's text, and knows
// nothing of sessions or of how queries are run.
package pgcatalog

import (
	"context"
	_ "embed" // relations.txt and types.csv
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/query/host"
	"tocsin/storage/column"
)

// State is what one statement sees. Its functions are called only when a value
// depends on them, one at a time, and not always from the statement's goroutine.
type State struct {
	Catalog *catalog.Catalog
	// User is the session's. A name that is no user's counts as an admin's.
	User    string
	Session Session
	// ForDump leaves out what PostgreSQL could not restore: the schema tocsin, engines, and
	// the kinds and retention of tables.
	ForDump  bool
	Settings func() []Setting
	Prepared func() []Prepared
	Cursors  func() []Cursor
	// Describe returns the columns of a view or of a cross-section engine.
	Describe func(name string) ([]Attribute, error)
	// ViewQuery returns the query of a view as another server can take it.
	ViewQuery func(v *catalog.View) (string, error)
	// Tables returns the view tocsin.tables.
	Tables func() (column.Source, error)
}

// Setting is a row of pg_settings.
type Setting struct{ Name, Value, Unit, Description string }

// Prepared is a row of pg_prepared_statements.
type Prepared struct {
	Name, Statement string
	FromSQL         bool
}

// Cursor is a row of pg_cursors.
type Cursor struct {
	Name, Statement  string
	Holdable, Binary bool
}

// Attribute is a column of a view.
type Attribute struct {
	Name   string
	Type   uint32
	Typmod int32
}

// Catalog is PostgreSQL's picture of one State. It works out only what is asked for.
type Catalog struct {
	state   State
	classes func() classes
	// asking is held around the calls of State's functions, which may scan
	// this catalog in turn, though only for names and OIDs.
	asking sync.Mutex
	usage  func() (map[string]usage, error)
}

// New returns the catalog of a statement.
func New(state State) *Catalog {
	c := &Catalog{state: state}
	c.classes = sync.OnceValue(c.listClasses)
	c.usage = sync.OnceValues(c.readUsage)
	return c
}

// Relation returns a relation of pg_catalog or information_schema, or nil. As
// in PostgreSQL, a name without a schema is looked for in pg_catalog.
func (c *Catalog) Relation(schema, name string) *host.Relation {
	if schema == "" {
		schema = catalogSchema.name
	}
	l := layouts().byName[schema+"."+name]
	if l == nil {
		return nil
	}
	return &host.Relation{Schema: schema, Name: name, OID: l.oid, Source: source{c, l}, Types: l.types}
}

// contents names what fills each relation. Any other is empty, since the
// database has no such objects: no triggers or extensions, say.
var contents = map[string]func(*Catalog) ([]row, error){
	"pg_am":                  (*Catalog).pgAM,
	"pg_attrdef":             (*Catalog).pgAttrdef,
	"pg_attribute":           (*Catalog).pgAttribute,
	"pg_auth_members":        (*Catalog).pgAuthMembers,
	"pg_class":               (*Catalog).pgClass,
	"pg_collation":           (*Catalog).pgCollation,
	"pg_constraint":          (*Catalog).pgConstraint,
	"pg_cursors":             (*Catalog).pgCursors,
	"pg_database":            (*Catalog).pgDatabase,
	"pg_depend":              (*Catalog).pgDepend,
	"pg_description":         (*Catalog).pgDescription,
	"pg_locks":               (*Catalog).pgLocks,
	"pg_sequence":            (*Catalog).pgSequence,
	"pg_sequences":           (*Catalog).pgSequences,
	"pg_stat_activity":       (*Catalog).pgStatActivity,
	"pg_stat_database":       (*Catalog).pgStatDatabase,
	"pg_index":               (*Catalog).pgIndex,
	"pg_indexes":             (*Catalog).pgIndexes,
	"pg_language":            (*Catalog).pgLanguage,
	"pg_namespace":           (*Catalog).pgNamespace,
	"pg_prepared_statements": (*Catalog).pgPreparedStatements,
	"pg_proc":                (*Catalog).pgProc,
	"pg_rewrite":             (*Catalog).pgRewrite,
	"pg_roles":               (*Catalog).pgRoles,
	"pg_settings":            (*Catalog).pgSettings,
	"pg_stat_user_tables":    (*Catalog).pgStatUserTables,
	"pg_tables":              (*Catalog).pgTables,
	"pg_tablespace":          (*Catalog).pgTablespace,
	"pg_type":                (*Catalog).pgType,
	"pg_user":                (*Catalog).pgUser,
	"pg_views":               (*Catalog).pgViews,

	"character_sets":          (*Catalog).characterSets,
	"check_constraints":       (*Catalog).checkConstraints,
	"sequences":               (*Catalog).sequences,
	"columns":                 (*Catalog).columns,
	"constraint_column_usage": (*Catalog).keyColumns,
	"key_column_usage":        (*Catalog).keyColumns,
	"schemata":                (*Catalog).schemata,
	"table_constraints":       (*Catalog).tableConstraints,
	"table_privileges":        (*Catalog).tablePrivileges,
	"tables":                  (*Catalog).tables,
	"views":                   (*Catalog).views,
}

// row holds values by column name: strings, booleans, integers of any type, times, or
// a later. A column that is left out is NULL, or zero if it is NOT NULL.
type row map[string]any

// later is a value that is worked out only if its column is read.
type later func() (any, error)

// tableOID is the hidden column that has the OID of a row's relation.
const tableOID = "tableoid"

// layout is the shape of a built-in relation.
type layout struct {
	class
	columns column.Schema
	types   map[string]uint32 // of the columns whose type no column.Kind has
}

type layoutIndex struct {
	all    []*layout
	byName map[string]*layout // "schema.name"
}

//go:embed relations.txt
var relationsFile string

var layouts = sync.OnceValue(func() layoutIndex {
	index := layoutIndex{byName: map[string]*layout{}}
	for _, entry := range strings.Split(relationsFile, "\n\n")[1:] {
		words := strings.Fields(entry)
		schema, name, _ := strings.Cut(words[0], ".")
		l := &layout{class: class{oid: mustOID(words[1]), schema: catalogSchema, name: name, kind: words[2]}, types: map[string]uint32{}}
		if schema == informationSchema.name {
			l.schema = informationSchema
		}
		for _, word := range words[3:] {
			word, notNull := strings.CutSuffix(word, "!")
			name, typeName, _ := strings.Cut(word, ":")
			l.add(name, types().byName[typeName], notNull)
		}
		if l.kind == tableKind {
			l.columns, l.types[tableOID] = append(l.columns, column.Column{Name: tableOID, Type: column.Of(column.Int8), Hidden: true}), pgtype.OIDOID
		}
		index.all = append(index.all, l)
		index.byName[words[0]] = l
	}
	return index
})

func (l *layout) add(name string, t *pgType, notNull bool) {
	kind, known := column.KindOf(t.oid)
	if !known {
		l.types[name] = t.oid
		kind = column.Text
		if t.name == "oid" || t.name == "xid" || strings.HasPrefix(t.name, "reg") {
			kind = column.Int8
		}
	}
	l.columns = append(l.columns, column.Column{Name: name, Type: column.Of(kind), NotNull: notNull})
	l.attributes = append(l.attributes, attribute{Attribute: Attribute{name, t.oid, -1}, number: len(l.columns), notNull: notNull})
}

// mustOID reads a number of the embedded files.
func mustOID(text string) uint32 {
	oid, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		panic(err)
	}
	return uint32(oid)
}

// source builds a relation's rows when it is scanned.
type source struct {
	catalog *Catalog
	layout  *layout
}

func (s source) Schema() column.Schema { return s.layout.columns }

func (s source) Scan(ctx context.Context, sel column.Selection) (column.Scanner, error) {
	var rows []row
	if fill := contents[s.layout.name]; fill != nil {
		var err error
		if rows, err = fill(s.catalog); err != nil {
			return nil, err
		}
	}
	table := &column.Rows{Columns: s.layout.columns.Pick(sel.Columns)}
	var batch *column.Batch
	for _, r := range rows {
		if batch == nil || batch.Full() {
			batch = column.NewBatch(table.Columns)
			table.Batches = append(table.Batches, batch)
		}
		batch.Count++
		r[tableOID] = s.layout.oid
		for i, c := range table.Columns {
			if err := appendValue(batch.Columns[i], r[c.Name], c.NotNull); err != nil {
				return nil, err
			}
		}
	}
	return table.Scan(ctx, column.Everything(len(sel.Columns)))
}

func appendValue(v *column.Vector, value any, notNull bool) error {
	if compute, ok := value.(later); ok {
		var err error
		if value, err = compute(); err != nil {
			return err
		}
	}
	class := v.Type.Kind.Class()
	var number int64
	switch x := reflect.ValueOf(value); {
	case value == nil && !notNull:
		v.AppendNull()
		return nil
	case x.Kind() == reflect.Struct:
		v.AppendInt(value.(time.Time).UnixMicro())
		return nil
	case value == nil && class == column.BytesClass:
		v.EndValue()
		return nil
	case x.Kind() == reflect.String && class == column.BytesClass:
		v.AppendString(x.String())
		return nil
	case class == column.BytesClass, x.Kind() == reflect.String:
		return fmt.Errorf("the catalog holds %v for a column of type %s", value, v.Type)
	case x.CanInt():
		number = x.Int()
	case x.CanUint():
		number = int64(x.Uint())
	case value == true:
		number = 1
	}
	if class == column.FloatClass {
		v.AppendFloat(float64(float32(number)))
	} else {
		v.AppendInt(number)
	}
	return nil
}

// each makes one row of each item.
func each[T any](items []T, describe func(T) row) ([]row, error) {
	rows := make([]row, len(items))
	for i, item := range items {
		rows[i] = describe(item)
	}
	return rows, nil
}

// orNull returns nil for the zero value.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// ask calls one of State's functions.
func ask[T any](c *Catalog, f func() T) T {
	c.asking.Lock()
	defer c.asking.Unlock()
	return f()
}
