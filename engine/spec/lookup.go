package spec

import "tocsin/storage/column"

// Lookup is one LOOKUP clause.
type Lookup struct {
	Table Text   `json:"table"`
	Alias Text   `json:"alias,omitzero"`
	Using []Text `json:"using"`
	// Columns are the table's, and Key the places of its primary key among them. The
	// database sets both before it first builds the engine, and stores them, so that
	// a column added later never changes what a name means.
	Columns column.Schema `json:"columns,omitempty"`
	Key     []int         `json:"key,omitempty"`
}

// Name is the alias, or else the table's name.
func (l *Lookup) Name() Text {
	if l.Alias.Given() {
		return l.Alias
	}
	return l.Table
}

// EditKind says what an edit does. Its values are stored.
type EditKind uint8

// The kinds of edit.
const (
	RowsWritten EditKind = iota
	RowsDeleted
	// TableEmptied has no rows. It deletes all that the edits after it do not write again.
	TableEmptied
)

// TableEdit is some rows that were written to, or deleted from, a looked-up table.
type TableEdit struct {
	// Lookup is a place in Definition.Lookups.
	Lookup int
	Kind   EditKind
	// Rows has the columns that LookedUp lists.
	Rows *column.Batch
}

// TableReader is an engine that takes LOOKUP. It keeps its own copy of each
// table, which starts empty and is part of its state.
type TableReader interface {
	// LookedUp lists the places of the columns that it needs of a lookup's table.
	LookedUp(lookup int) []int
	// Edit applies all of a transaction's edits in order, and then acts on their net
	// effect. It is cut short like any call that takes an Output.
	Edit(edits []TableEdit, now Clock, out *Output)
}
