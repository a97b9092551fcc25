package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Check is a CHECK constraint.
type Check struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	// Expression is in PostgreSQL's dialect, and is worked out in the time zone Zone.
	Expression string `json:"expression"`
	Zone       string `json:"zone"`
	// Places are those of the columns that it reads.
	Places []int `json:"places,omitempty"`
}

// Unique is a UNIQUE constraint. Each value that is in use has an entry in the store, under its ID.
type Unique struct {
	ID     uint32 `json:"id"`
	Name   string `json:"name"`
	Places []int  `json:"places"`
	// Index is set if CREATE UNIQUE INDEX made it.
	Index bool `json:"index,omitempty"`
}

// Comments holds the comments on a relation's columns by their numbers, which count from 1,
// and at 0 that on the relation itself.
type Comments map[int]string

// HiddenName is the name of a hidden column at a place. It is too long for any statement to spell.
func HiddenName(place int) string {
	return fmt.Sprintf("........pg.dropped.%d%s", place+1, strings.Repeat(".", 48))
}

// HasPrimaryKey reports whether the table has a key that the user declared. One that only has
// UNIQUE constraints is stored under a hidden key.
func (t *Table) HasPrimaryKey() bool { return len(t.Key) > 0 && !t.Columns[t.Key[0]].Hidden }

// PrimaryKeyName is the name of the key's constraint.
func (t *Table) PrimaryKeyName() string { return cmp.Or(t.KeyName, t.Name+"_pkey") }

// IndexNames lists the constraints that share their names with relations.
func (t *Table) IndexNames() (names []string) {
	if t.HasPrimaryKey() {
		names = append(names, t.PrimaryKeyName())
	}
	for _, u := range t.Uniques {
		names = append(names, u.Name)
	}
	return names
}

// HasUnique reports whether the table has the UNIQUE constraint with that ID.
func (t *Table) HasUnique(id storage.ID) bool {
	return slices.ContainsFunc(t.Uniques, func(u Unique) bool { return u.ID == id })
}

// Clone returns a copy of which any part may be changed.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns, c.Key, c.Checks, c.Uniques = slices.Clone(t.Columns), slices.Clone(t.Key), slices.Clone(t.Checks), slices.Clone(t.Uniques)
	c.Absent, c.Comments = map[string]string{}, Comments{}
	maps.Copy(c.Absent, t.Absent)
	maps.Copy(c.Comments, t.Comments)
	return &c
}

// ErrViolation is the error of a row that breaks one of the table's constraints.
func (t *Table) ErrViolation(code sqlerr.Code, constraint, format string, args ...any) *sqlerr.Error {
	err := sqlerr.New(code, format, args...)
	err.Table, err.Constraint = t.Name, constraint
	return err
}
