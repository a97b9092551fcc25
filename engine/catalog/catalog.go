package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Objects' ids start where PostgreSQL's do, so that they can serve as OIDs.
const firstID = 16384

// Catalog is every object at one moment, by name. Neither it nor its objects
// are ever changed.
type Catalog struct {
	// Version grows with every change.
	Version uint64
	Tables  map[string]*Table
	Views   map[string]*View
	Engines map[string]*Engine
	Jobs    map[string]*Job
	Users   map[string]*User

	tablesByID map[storage.ID]*Table
	dropped    map[string]*droppedEngine
}

// TableKind says how a table takes writes.
type TableKind string

// The kinds of table.
const (
	// Stream is append-only.
	Stream TableKind = "stream"
	// Primary has a primary key, and refuses a duplicate.
	Primary TableKind = "table"
	// Keyed has a primary key, and a duplicate replaces the row.
	Keyed TableKind = "keyed"
	// Feed is the input of a LIKE engine, and has its name. It cannot be read.
	Feed TableKind = "feed"
)

// Table is a table's definition.
type Table struct {
	ID   uint32    `json:"id"`
	Name string    `json:"name"`
	Kind TableKind `json:"kind"`
	// Columns leaves out _offset. It only ever grows, at its end.
	Columns column.Schema `json:"columns"`
	// Key holds the places of the primary key's columns.
	Key       []int     `json:"key,omitempty"`
	Retention Retention `json:"retention,omitzero"`
	// Absent holds, by name, the text form of what an added column has in the
	// rows older than it, where that is not NULL.
	Absent map[string]string `json:"absent,omitempty"`

	layout storage.Layout
}

// Retention bounds a stream. Zero is no bound.
type Retention struct {
	Age   time.Duration `json:"age,omitempty"`
	Bytes int64         `json:"bytes,omitempty"`
}

// View is a named query.
type View struct {
	ID      uint32        `json:"id"`
	Name    string        `json:"name"`
	Query   string        `json:"query"`
	Columns column.Schema `json:"columns"`
	// Uses names the tables, views and engines that the query reads.
	Uses []string `json:"uses,omitempty"`
}

// Engine is an engine's definition, with what its names stood for.
type Engine struct {
	ID         uint32           `json:"id"`
	Definition *spec.Definition `json:"definition"`
	// Source, Output and Expected are tables' ids. The last two may be 0.
	Source   uint32 `json:"source"`
	Output   uint32 `json:"output,omitempty"`
	Expected uint32 `json:"expected,omitempty"`
	// Width is the number of columns that the source had.
	Width int `json:"width"`
	// Failure, if not empty, says why the engine has stopped for good.
	Failure string `json:"failure,omitempty"`
}

// Name is the engine's name.
func (e *Engine) Name() string { return e.Definition.Name.Value }

// droppedEngine is how far an engine had got when it was dropped or replaced,
// if it or an earlier one of its name has left snapshot files.
type droppedEngine struct {
	ID     uint32     `json:"id"`
	Name   string     `json:"name"`
	Source uint32     `json:"source"`
	Offset int64      `json:"offset"`
	Clock  spec.Clock `json:"clock"`
}

// object is the stored form of one entry of the catalog. One field is set.
type object struct {
	Table   *Table         `json:"table,omitempty"`
	View    *View          `json:"view,omitempty"`
	Engine  *Engine        `json:"engine,omitempty"`
	Job     *Job           `json:"job,omitempty"`
	User    *User          `json:"user,omitempty"`
	Dropped *droppedEngine `json:"dropped,omitempty"`
}

func (t *Table) hasKey() bool { return t.Kind == Primary || t.Kind == Keyed }

func (t *Table) prepare() error {
	t.layout = storage.Layout{Table: t.ID, Columns: t.Columns, Absent: column.NewBatch(t.Columns)}
	for place, v := range t.layout.Absent.Columns {
		if text, ok := t.Absent[t.Columns[place].Name]; !ok {
			v.AppendNull()
		} else if err := v.ParseText([]byte(text), time.UTC); err != nil {
			return err
		}
	}
	return nil
}

func readCatalog(s *storage.Snapshot, version uint64) (*Catalog, error) {
	c := &Catalog{
		Version: version, Tables: map[string]*Table{}, Views: map[string]*View{}, Engines: map[string]*Engine{},
		Jobs: map[string]*Job{}, Users: map[string]*User{}, dropped: map[string]*droppedEngine{},
		tablesByID: map[storage.ID]*Table{rejectedTable.ID: rejectedTable},
	}
	return c, s.Objects(func(definition []byte) error {
		var o object
		if err := json.Unmarshal(definition, &o); err != nil {
			return sqlerr.New(sqlerr.DataCorrupted, "the catalog is damaged: %v", err)
		}
		_, err := c.add(o)
		return err
	})
}

// successor returns a copy that may be changed until it is published.
func (c *Catalog) successor() *Catalog {
	return &Catalog{
		c.Version + 1, maps.Clone(c.Tables), maps.Clone(c.Views), maps.Clone(c.Engines), maps.Clone(c.Jobs),
		maps.Clone(c.Users), maps.Clone(c.tablesByID), maps.Clone(c.dropped),
	}
}

func (c *Catalog) add(o object) (storage.ID, error) {
	switch {
	case o.Table != nil:
		c.Tables[o.Table.Name], c.tablesByID[o.Table.ID] = o.Table, o.Table
		return o.Table.ID, o.Table.prepare()
	case o.View != nil:
		c.Views[o.View.Name] = o.View
		return o.View.ID, nil
	case o.Engine != nil:
		c.Engines[o.Engine.Name()] = o.Engine
		return o.Engine.ID, nil
	case o.Job != nil:
		c.Jobs[o.Job.Name] = o.Job
		return o.Job.ID, nil
	case o.User != nil:
		c.Users[o.User.Name] = o.User
		return o.User.ID, nil
	case o.Dropped != nil:
		c.dropped[o.Dropped.Name] = o.Dropped
		return o.Dropped.ID, nil
	}
	return 0, sqlerr.New(sqlerr.DataCorrupted, "the catalog holds an object of an unknown kind")
}

// kindOf says what has a name that tables, views and engines share, or is empty.
func (c *Catalog) kindOf(name string) ObjectKind {
	switch {
	case c.Engines[name] != nil:
		return EngineObject
	case c.Tables[name] != nil:
		return TableObject
	case c.Views[name] != nil:
		return ViewObject
	}
	return ""
}

func (c *Catalog) checkNameFree(name string) error {
	if kind := c.kindOf(name); kind != "" {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name).
			WithHint("Tables, views and engines share their names. Choose another, or drop the %s.", kind)
	}
	return nil
}

// table returns the named table, which is not a Feed.
func (c *Catalog) table(name string) (*Table, *sqlerr.Error) {
	switch kind := c.kindOf(name); kind {
	case TableObject:
		return c.Tables[name], nil
	case "":
		return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name).
			Suggest(name, slices.Sorted(maps.Keys(c.Tables)), "Create it with CREATE TABLE.")
	case EngineObject:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an engine, not a table", name).
			WithHint("An engine's results are in its output table; see tocsin.engines.")
	default:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a %s, not a table", name, kind).WithHint("Name a table.")
	}
}

// stream returns the named stream.
func (c *Catalog) stream(name string) (*Table, *sqlerr.Error) {
	t, err := c.table(name)
	if err == nil && t.Kind != Stream {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream", name).
			WithHint("A stream is a table without a primary key.")
	}
	return t, err
}

// byName returns a map's values in the order of their names.
func byName[T any](objects map[string]T) []T {
	sorted := make([]T, 0, len(objects))
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		sorted = append(sorted, objects[name])
	}
	return sorted
}

// flowOrder lists the engines so that each comes after all that feed it, and
// otherwise by name.
func (c *Catalog) flowOrder() []*Engine {
	writers := map[storage.ID][]*Engine{}
	for _, e := range c.Engines {
		writers[e.Output] = append(writers[e.Output], e)
	}
	depths := map[storage.ID]int{}
	var depth func(table storage.ID) int
	depth = func(table storage.ID) int {
		d, known := depths[table]
		if !known {
			for _, e := range writers[table] {
				d = max(d, depth(e.Source)+1)
			}
			depths[table] = d
		}
		return d
	}
	engines := byName(c.Engines)
	slices.SortStableFunc(engines, func(a, b *Engine) int { return cmp.Compare(depth(a.Source), depth(b.Source)) })
	return engines
}

// flows reports whether rows of one table lead to rows of another, through any
// engine but except.
func (c *Catalog) flows(from, to storage.ID, except *Engine) bool {
	reached := map[storage.ID]bool{from: true}
	for _, e := range c.flowOrder() {
		if e != except && reached[e.Source] {
			reached[e.Output] = true
		}
	}
	return reached[to]
}
