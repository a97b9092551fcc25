// Package catalog holds the definitions of tables, views, engines, jobs and users,
// and how they depend on each other. A Catalog is an immutable value. The package
// knows nothing of rows, commits or running engines.
package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// FirstID is where objects' ids start. It is where PostgreSQL's do, so that they can serve as OIDs.
const FirstID = 16384

// Catalog is every object at one moment, by name. Once it has been shown to
// anyone, neither it nor its objects are ever changed.
type Catalog struct {
	// Version grows with every change.
	Version   uint64
	Tables    map[string]*Table
	Views     map[string]*View
	Engines   map[string]*Engine
	Jobs      map[string]*Job
	Users     map[string]*User
	Dropped   map[string]*DroppedEngine
	Mutes     map[string]*Mute
	Routes    map[string]*Route
	Sequences map[string]*Sequence

	// tablesByID has the system's own tables too.
	tablesByID    map[storage.ID]*Table
	sequencesByID map[storage.ID]*Sequence
}

// Object is the stored form of one entry of the catalog. One field is set.
type Object struct {
	Table    *Table         `json:"table,omitempty"`
	View     *View          `json:"view,omitempty"`
	Engine   *Engine        `json:"engine,omitempty"`
	Job      *Job           `json:"job,omitempty"`
	User     *User          `json:"user,omitempty"`
	Dropped  *DroppedEngine `json:"dropped,omitempty"`
	Mute     *Mute          `json:"mute,omitempty"`
	Route    *Route         `json:"route,omitempty"`
	Sequence *Sequence      `json:"sequence,omitempty"`
}

// New returns the catalog of an empty database.
func New() *Catalog {
	c := &Catalog{
		Tables:        map[string]*Table{},
		Views:         map[string]*View{},
		Engines:       map[string]*Engine{},
		Jobs:          map[string]*Job{},
		Users:         map[string]*User{},
		Dropped:       map[string]*DroppedEngine{},
		Mutes:         map[string]*Mute{},
		Routes:        map[string]*Route{},
		tablesByID:    map[storage.ID]*Table{},
		Sequences:     map[string]*Sequence{},
		sequencesByID: map[storage.ID]*Sequence{},
	}
	for _, t := range systemTables {
		c.tablesByID[t.ID] = t
	}
	return c
}

// Read returns the stored catalog, whose version is stored elsewhere.
func Read(s *storage.Snapshot, version uint64) (*Catalog, error) {
	c := New()
	c.Version = version
	return c, s.Objects(func(definition []byte) error {
		var o Object
		if err := json.Unmarshal(definition, &o); err != nil {
			return sqlerr.New(sqlerr.DataCorrupted, "the catalog is damaged: %v", err)
		}
		if o.Job != nil && o.Job.Kind == Handler {
			o.Job.respellZone()
		}
		_, err := c.Add(o)
		return err
	})
}

// Next returns a copy with the next version, which may be changed until it is shown.
func (c *Catalog) Next() *Catalog {
	return &Catalog{
		Version:       c.Version + 1,
		Tables:        maps.Clone(c.Tables),
		Views:         maps.Clone(c.Views),
		Engines:       maps.Clone(c.Engines),
		Jobs:          maps.Clone(c.Jobs),
		Users:         maps.Clone(c.Users),
		Dropped:       maps.Clone(c.Dropped),
		Mutes:         maps.Clone(c.Mutes),
		Routes:        maps.Clone(c.Routes),
		tablesByID:    maps.Clone(c.tablesByID),
		Sequences:     maps.Clone(c.Sequences),
		sequencesByID: maps.Clone(c.sequencesByID),
	}
}

// Add adds an object or replaces it, and returns its id.
func (c *Catalog) Add(o Object) (storage.ID, error) {
	switch {
	case o.Table != nil && o.Table.ID == AlarmLog.ID:
		c.tablesByID[o.Table.ID] = o.Table
		return o.Table.ID, o.Table.Prepare()
	case o.Table != nil:
		if old := c.tablesByID[o.Table.ID]; old != nil {
			delete(c.Tables, old.Name)
		}
		c.Tables[o.Table.Name], c.tablesByID[o.Table.ID] = o.Table, o.Table
		return o.Table.ID, o.Table.Prepare()
	case o.Sequence != nil:
		if old := c.sequencesByID[o.Sequence.ID]; old != nil {
			delete(c.Sequences, old.Name)
		}
		c.Sequences[o.Sequence.Name], c.sequencesByID[o.Sequence.ID] = o.Sequence, o.Sequence
		return o.Sequence.ID, nil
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
		c.Dropped[o.Dropped.Name] = o.Dropped
		return o.Dropped.ID, nil
	case o.Mute != nil:
		c.Mutes[o.Mute.Name] = o.Mute
		return o.Mute.ID, nil
	case o.Route != nil:
		c.Routes[o.Route.Name] = o.Route
		return o.Route.ID, nil
	}
	return 0, sqlerr.New(sqlerr.DataCorrupted, "the catalog holds an object of an unknown kind")
}

// Remove takes out an object that is there, and returns its id.
func (c *Catalog) Remove(r Reference) (id storage.ID) {
	switch r.Kind {
	case TableObject:
		id = c.Tables[r.Name].ID
		delete(c.Tables, r.Name)
		delete(c.tablesByID, id)
	case EngineObject:
		id = c.Engines[r.Name].ID
		delete(c.Engines, r.Name)
	case SequenceObject:
		id = c.Sequences[r.Name].ID
		delete(c.Sequences, r.Name)
		delete(c.sequencesByID, id)
	case ViewObject:
		id = c.Views[r.Name].ID
		delete(c.Views, r.Name)
	case MuteObject:
		id = c.Mutes[r.Name].ID
		delete(c.Mutes, r.Name)
	case RouteObject:
		id = c.Routes[r.Name].ID
		delete(c.Routes, r.Name)
	case UserObject:
		id = c.Users[r.Name].ID
		delete(c.Users, r.Name)
	case HandlerObject, SourceObject, SinkObject:
		id = c.Jobs[r.Name].ID
		delete(c.Jobs, r.Name)
	}
	return id
}

// TableByID returns a table, which may be one of the system's own, or nil.
func (c *Catalog) TableByID(id storage.ID) *Table { return c.tablesByID[id] }

// AllTables lists the tables, with the system's own, in the order of their ids.
func (c *Catalog) AllTables() []*Table {
	return slices.SortedFunc(maps.Values(c.tablesByID), func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
}

// KindOf says what has a name that tables, views, sequences and engines share, or is empty.
func (c *Catalog) KindOf(name string) ObjectKind {
	switch {
	case c.Engines[name] != nil:
		return EngineObject
	case c.Tables[name] != nil:
		return TableObject
	case c.Views[name] != nil:
		return ViewObject
	case c.Sequences[name] != nil:
		return SequenceObject
	}
	return ""
}

// CheckNameFree refuses a name that a table, view or engine has.
func (c *Catalog) CheckNameFree(name string) error {
	if kind := c.KindOf(name); kind != "" {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name).
			WithHint("Tables, views and engines share their names. Choose another, or drop the %s.", kind)
	}
	return nil
}

// Table returns the named table, which is not a Feed.
func (c *Catalog) Table(name string) (*Table, *sqlerr.Error) {
	switch kind := c.KindOf(name); kind {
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

// Readable returns a table as Tables has it, or the alarm log by its name, or nil.
func (c *Catalog) Readable(name string) *Table {
	if name == AlarmLog.Name && c.Tables[name] == nil {
		return c.tablesByID[AlarmLog.ID]
	}
	return c.Tables[name]
}

// Stream returns the named stream, which may be the alarm log.
func (c *Catalog) Stream(name string) (*Table, *sqlerr.Error) {
	if t := c.Readable(name); t != nil && t.ID == AlarmLog.ID {
		return t, nil
	}
	t, err := c.Table(name)
	if err == nil && t.Kind != Stream {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream", name).
			WithHint("A stream is a table without a primary key.")
	}
	return t, err
}

// ByName returns a map's values in the order of their names.
func ByName[T any](objects map[string]T) []T {
	sorted := make([]T, 0, len(objects))
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		sorted = append(sorted, objects[name])
	}
	return sorted
}
