// Package host says what a query needs from the connection that runs it:
// relations, catalog functions and settings. It knows nothing of how queries
// are run. Package query repeats its names, for callers.
package host

import (
	"time"

	"tocsin/storage/column"
)

// OrderColumn names a column of a subquery that a star leaves out, so that a caller can add
// one to a query and sort by it.
const OrderColumn = "(order)"

// Env is one statement's view of the database and of its connection. Its
// methods are called one at a time, only during Prepare, Run and the methods of
// Run's result, but not always from the caller's goroutine.
type Env interface {
	// Relation returns a table or view, or nil if there is none of that name.
	// The schema is "" if the query gave none. Prepare uses only a source's
	// Schema; a source given to Run must stay valid until the result is closed.
	Relation(schema, name string) (*Relation, error)
	// TableFunction returns the rows of a function in FROM, or nil if there is
	// no such function. The arguments are in text form, and nil for NULL.
	// Prepare passes nil for every parameter, and does not scan the source.
	TableFunction(schema, name string, args []*string) (column.Source, error)
	// Functions returns the catalog functions of that name, in whatever schema.
	// They are tried together with the built-in ones, and win a tie.
	Functions(name string) []Function
	// Setting is current_setting. An unknown name is an UndefinedObject.
	Setting(name string) (string, error)
	// SetConfig is set_config, and returns the setting's new value.
	SetConfig(name, value string, local bool) (string, error)
	Facts() Facts
}

// Facts are what does not change while a statement runs.
type Facts struct {
	Zone           *time.Location
	User, Database string
	// Version is the result of version().
	Version    string
	BackendPID uint32
	// Transaction is now(), and Statement is statement_timestamp().
	Transaction, Statement time.Time
	// Standby is pg_is_in_recovery().
	Standby bool
}

// Relation is a table, which has a Source, or a view, which has a Query.
type Relation struct {
	// Schema is where the relation was found.
	Schema, Name string
	OID          uint32

	Source column.Source
	// Types gives columns, by name, the OID of a type that column.Kind lacks.
	// The source holds oid, xid and the reg types as integers, and any other
	// type (name, "char", pg_node_tree, int2vector, arrays) as Text in
	// PostgreSQL's text form.
	Types map[string]uint32
	// Labels gives text columns, by name, their values in the order in which they sort. Each has at most nine.
	Labels map[string][]string
	// Key lists the places of the primary key's columns, if there is one.
	Key []int
	// Rows estimates the number of rows, to order joins. Zero is unknown.
	Rows int64

	// Query is a SELECT in PostgreSQL's dialect.
	Query string
	// Columns, if any, names the columns of Query. Any beyond them are left out.
	Columns []string
}

// Function is a scalar function that the catalog supplies. It has a Call or a
// Body. Call is much the cheaper of the two when the body would be a subquery.
type Function struct {
	// Args and Result are type OIDs.
	Args   []uint32
	Result uint32
	// Call takes and returns text forms, with nil for NULL. It sees NULL
	// arguments too. It is called as the methods of Env are.
	Call func(args []*string) (*string, error)
	// Volatile is set if Call has an effect, and so must be made once for each row.
	Volatile bool
	// Body is "SELECT ..." in PostgreSQL's dialect, with $1, $2 for the
	// arguments, and gives one column and at most one row. It is inlined.
	Body string
}
