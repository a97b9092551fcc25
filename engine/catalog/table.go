package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// MaxColumns is the most that a table has.
const MaxColumns = 1600

// TableKind says how a table takes writes.
type TableKind string

// The kinds of table.
const (
	// Stream has rows that are numbered, and never change.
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
	// Columns leaves out _offset. It only ever grows, at its end: a dropped column stays, hidden.
	Columns column.Schema `json:"columns"`
	// Key holds the places of the primary key's columns.
	Key       []int     `json:"key,omitempty"`
	Retention Retention `json:"retention,omitzero"`
	// Absent holds, by name, the text form of what an added column has in the
	// rows older than it, where that is not NULL.
	Absent map[string]string `json:"absent,omitempty"`

	// KeyName is empty if the key's constraint has the usual name.
	KeyName string   `json:"key_name,omitempty"`
	Checks  []Check  `json:"checks,omitempty"`
	Uniques []Unique `json:"uniques,omitempty"`
	// Revision counts the changes after which rows that were checked before may no longer fit.
	Revision int `json:"revision,omitempty"`
	// Replaces is the ID that the table had until its key was changed.
	Replaces uint32   `json:"replaces,omitempty"`
	Comments Comments `json:"comments,omitempty"`

	layout storage.Layout
}

// HasKey reports whether the table has a primary key.
func (t *Table) HasKey() bool { return t.Kind == Primary || t.Kind == Keyed }

// Layout is what reading the table's rows takes. The table must have been prepared.
func (t *Table) Layout() *storage.Layout { return &t.layout }

// Prepare works out the layout of a table that has its id. Catalog.Add calls it.
func (t *Table) Prepare() error {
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

// Schema lists the columns that a query sees: those of a stream end with _offset.
func (t *Table) Schema() column.Schema {
	if t.HasKey() {
		return t.Columns
	}
	return append(slices.Clip(t.Columns), column.Column{Name: column.OffsetName, Type: column.Of(column.Int8), NotNull: true, Hidden: true})
}

// Visible returns the table without its dropped columns, as subscribers see it. That is t itself if it has none.
func (t *Table) Visible() *Table {
	places := t.Columns.Visible()
	if len(places) == len(t.Columns) {
		return t
	}
	narrow := *t
	narrow.Columns = t.Columns.Pick(places)
	return &narrow
}

// KeyColumns returns the columns that an engine's KEY names.
func (t *Table) KeyColumns(def *spec.Definition) column.Schema {
	places := make([]int, len(def.Keys))
	for i, key := range def.Keys {
		places[i] = t.Columns.Index(key.Value)
	}
	return t.Columns.Pick(places)
}

// EngineKeys is KeyColumns for an engine that has been built, whose keys may be looked-up columns.
func (t *Table) EngineKeys(def *spec.Definition, engine spec.Engine) column.Schema {
	if def.Kind == spec.Pivot {
		return engine.Output()[1 : 1+len(def.Keys)]
	}
	return t.KeyColumns(def)
}

// CheckColumns refuses columns that no table may have.
func (t *Table) CheckColumns() error {
	if len(t.Columns) > MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", MaxColumns)
	}
	seen := map[string]bool{}
	for _, c := range t.Columns {
		if c.Name == column.OffsetName {
			return sqlerr.New(sqlerr.DuplicateColumn, "column name %q conflicts with a system column name", c.Name).
				WithHint("Every stream has a hidden %s. Choose another name.", column.OffsetName)
		}
		if seen[c.Name] {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", c.Name).
				WithHint("Give each column of %q its own name.", t.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

// CheckNulls refuses rows that have a NULL in a NOT NULL column.
func (t *Table) CheckNulls(rows *column.Batch) error {
	for place, v := range rows.Columns {
		if t.Columns[place].NotNull && slices.Contains(v.Nulls, true) {
			return t.errNull(place)
		}
	}
	return nil
}

// CheckAdded refuses rows that were built when the table had only width columns,
// if one of the others has nothing to put in them.
func (t *Table) CheckAdded(width int) error {
	for place := width; place < len(t.Columns); place++ {
		if t.Columns[place].NotNull && t.layout.Absent.Columns[place].IsNull(0) {
			return t.errNull(place)
		}
	}
	return nil
}

func (t *Table) errNull(place int) error {
	name := t.Columns[place].Name
	err := sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", name, t.Name)
	err.Table, err.Column = t.Name, name
	return err
}

// Retention bounds a stream. Zero is no bound.
type Retention struct {
	Age   time.Duration `json:"age,omitempty"`
	Bytes int64         `json:"bytes,omitempty"`
}

// String spells the bounds in their largest whole units: "30 days, 50 GB".
func (r Retention) String() string {
	var parts []string
	add := func(n int64, names []string, units []int64) {
		if i := slices.IndexFunc(units, func(unit int64) bool { return n%unit == 0 }); n > 0 {
			name := names[i]
			if n == units[i] {
				name = strings.TrimSuffix(name, "s")
			}
			parts = append(parts, fmt.Sprintf("%d %s", n/units[i], name))
		}
	}
	add(r.Age.Microseconds(), []string{"days", "hours", "minutes", "seconds", "milliseconds", "microseconds"},
		[]int64{(24 * time.Hour).Microseconds(), time.Hour.Microseconds(), time.Minute.Microseconds(), 1e6, 1e3, 1})
	add(r.Bytes, []string{"TB", "GB", "MB", "kB", "bytes"}, []int64{1 << 40, 1 << 30, 1 << 20, 1 << 10, 1})
	return strings.Join(parts, ", ")
}
