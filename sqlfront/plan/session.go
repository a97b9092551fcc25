package plan

import (
	"context"
	"io"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Session is what a statement may ask of the session that it runs in. Tx, Started and the
// running of queries are for a plan's Run, since only that has a transaction.
type Session interface {
	DB() *engine.DB
	Tx() *txn.Txn
	// Started is when the transaction began.
	Started() time.Time
	// InBlock reports whether BEGIN is in force.
	InBlock() bool
	// ReleaseSnapshot lets go of the transaction's snapshot ahead of a long wait.
	ReleaseSnapshot(reason string)
	// CommitWrites commits what the transaction has written so far, with a warning, if any of
	// it is in that table. The transaction goes on.
	CommitWrites(ctx context.Context, t *catalog.Table) error
	// Default appends n values of a column's default.
	Default(v *column.Vector, c column.Column, n int) error
	Zone() *time.Location

	User() string
	// Trusted reports whether User is only a name that a client gave, and not a user's.
	Trusted() bool
	// Role is the user's role now. It is an error if the user has been dropped.
	Role() (catalog.Role, error)

	// Changed records a change that no rollback undoes, and sends its notices.
	Changed(notices []sqlerr.Notice)
	Copier() Copier
	// Temporary returns one of the transaction's temporary tables, or nil. PutTemporary adds
	// one, or gives it other rows.
	Temporary(name string) *Temporary
	PutTemporary(t Temporary) error

	// Plan checks a statement, such as one inside another.
	Plan(in Input) (*Plan, error)
	// PrepareQuery checks a SELECT. With into, its rows are to be stored.
	PrepareQuery(stmt *pg.SelectStmt, params []uint32, into column.Schema, rows Scratch) (Query, error)
	// PrepareUnder checks a SELECT against a catalog that need not be the database's.
	PrepareUnder(objects *catalog.Catalog, stmt *pg.SelectStmt) (Query, error)
	RunQuery(ctx context.Context, q Query, args query.Args, rows Scratch) (*Result, error)
	ExplainQuery(ctx context.Context, q Query, args query.Args, analyze bool) ([]string, error)
	// CheckHandler plans the body of a new handler, and returns the relations that it names.
	CheckHandler(job *catalog.Job, stream *catalog.Table) (uses []string, err error)
}

// Temporary is a table that lives in memory, and ends with its transaction.
type Temporary struct {
	Table   *catalog.Table
	Batches []*column.Batch
}

// Copier is the client's side of a COPY.
type Copier interface {
	// CopyIn asks for the data of a COPY, and flushes. The reader gives io.EOF
	// when the client is done, and an error if it gives up or the statement is
	// cancelled. The session may stop reading early only by failing.
	CopyIn(ctx context.Context, binary bool, columns int) (io.Reader, error)
	// CopyOut starts the data of a COPY.
	CopyOut(binary bool, columns int) error
	// CopyData sends one row of it.
	CopyData(row []byte) error
	CopyDone() error

	Flush() error
}
