// Package parse turns a query string into statements. It reads tocsin's own
// statements and plain INSERT ... VALUES by hand, and hands the rest to
// PostgreSQL's parser. It knows nothing of the catalog, and runs nothing.
//
// Every position, in errors, in spec.Text and in the locations of a parse tree,
// refers to the whole query string.
package parse

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/spec"
)

// Statement is one statement of a query string.
type Statement struct {
	// Text runs from its first token to its last, without the semicolon.
	Text string
	// Offset is the number of bytes before Text in the query string.
	Offset int
	Node   Node
}

// Node is a pointer to one of Postgres, Insert, CreateEngine, ResetEngine,
// ShowEngines, ShowCreateEngine, CreateJob, Drop, Subscribe, Backup and
// AlterCluster.
type Node interface{ node() }

// Postgres is a statement in PostgreSQL's grammar.
type Postgres struct {
	Tree *pg.Node
	// Stream and Keyed tell which word, if any, stood before TABLE in CREATE TABLE.
	Stream, Keyed bool
	// IfNotExists is set for CREATE USER IF NOT EXISTS.
	IfNotExists bool
}

// CreateEngine is CREATE [OR REPLACE] kind ENGINE [IF NOT EXISTS].
type CreateEngine struct {
	Definition           *spec.Definition
	Replace, IfNotExists bool
}

// ResetEngine is ALTER ENGINE name RESET [KEY (value, ...)].
type ResetEngine struct {
	Name spec.Text
	// Key holds text forms, with nil for NULL. It is nil for every key.
	Key []*string
}

// ShowEngines is SHOW ENGINES.
type ShowEngines struct{}

// ShowDefinitions is SHOW DEFINITIONS.
type ShowDefinitions struct{}

// ShowCreateEngine is SHOW CREATE ENGINE name.
type ShowCreateEngine struct{ Name spec.Text }

// Object is a kind of object that PostgreSQL does not have.
type Object string

// The kinds of object, in lower case.
const (
	Engine  Object = "engine"
	Handler Object = "handler"
	Source  Object = "source"
	Sink    Object = "sink"
	Mute    Object = "mute"
	Route   Object = "route"
)

// CreateJob is CREATE HANDLER, SOURCE or SINK.
type CreateJob struct {
	Kind                   Object
	OrReplace, IfNotExists bool
	Name                   spec.Text
	// Stream is the table after ON or INTO.
	Stream spec.Text
	// Connector is the word after a source's FROM or a sink's TO, in lower case.
	Connector spec.Text
	// Rows, Columns and Where are the clauses of those names.
	Rows, Where spec.Text
	Columns     []spec.Mapped
	// Options has no name twice.
	Options []spec.Option
	// Body is a handler's statements. Its Position is that of their first byte.
	Body spec.Text
}

// Drop is DROP ENGINE, HANDLER, SOURCE, SINK, MUTE or ROUTE.
type Drop struct {
	What Object
	// EngineKind is set if the statement has a word before ENGINE.
	EngineKind        spec.Kind
	Names             []spec.Text
	IfExists, Cascade bool
}

// NewRows is the From of a subscription that names no offset.
const NewRows = -1

// Subscribe is COPY (SUBSCRIBE stream [FROM offset]) TO STDOUT.
type Subscribe struct {
	Stream spec.Text
	From   int64
	// Copy holds the destination and the options. Its Relation means nothing.
	Copy *pg.CopyStmt
}

// Backup is BACKUP TO 'directory'.
type Backup struct{ Directory string }

// AlterCluster is ALTER CLUSTER ADD NODE id AT 'address', or DROP NODE id.
type AlterCluster struct {
	Add           bool
	Node, Address string
}

func (*Postgres) node()         {}
func (*Insert) node()           {}
func (*CreateEngine) node()     {}
func (*ResetEngine) node()      {}
func (*ShowEngines) node()      {}
func (*ShowDefinitions) node()  {}
func (*ShowCreateEngine) node() {}
func (*CreateJob) node()        {}
func (*Drop) node()             {}
func (*Subscribe) node()        {}
func (*Backup) node()           {}
func (*AlterCluster) node()     {}
