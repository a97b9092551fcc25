// Package plan is what stands between a session and its statements: the plan that a
// statement is checked into, and what it may ask of its session. It knows no statement
// in particular, and nothing of connections.
package plan

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Plan is a statement checked against one catalog, for one session.
type Plan struct {
	Params []uint32
	// Fields is nil if the statement returns no rows.
	Fields []Field
	// Formats are those of the rows in a simple query.
	Formats []int16

	// Name is what refusals call a statement that needs more than a reader.
	Name  string
	Needs catalog.Role
	// Reads is set if the statement looks at rows, Writes if it changes rows in
	// its transaction, and Alters if it changes anything outside it.
	Reads, Writes, Alters bool
	// Table is the one that is written.
	Table *catalog.Table
	// Conflicts marks a write that fails if another transaction has changed its rows meanwhile.
	Conflicts bool
	// Once marks a write that cannot run again, since its input is gone.
	Once bool
	// Volatile marks a plan that depends on the session's cursors or statements.
	Volatile bool
	// Uses lists the tables, views and engines that the statement names.
	Uses []string

	Run func(context.Context, *Call) (Outcome, error)
	// Explain is nil for a statement that has no plan to show.
	Explain func(ctx context.Context, p *Call, analyze bool) ([]string, error)
}

// Command is the plan of a statement that only has an effect.
func Command(tag string, do func(context.Context) error) *Plan {
	return &Plan{Run: func(ctx context.Context, _ *Call) (Outcome, error) { return Outcome{Tag: tag}, do(ctx) }}
}

// Listing is the plan of a statement that returns a few rows of text.
func Listing(tag string, names []string, list func(context.Context, *Call, *StoredRows) error) *Plan {
	pl := &Plan{Run: func(ctx context.Context, p *Call) (Outcome, error) {
		rows := new(StoredRows)
		return Outcome{Tag: tag, Rows: rows}, list(ctx, p, rows)
	}}
	for _, name := range names {
		pl.Fields = append(pl.Fields, Field{Name: name, Type: column.Text.OID(), Size: -1, Typmod: -1})
	}
	return pl
}

// Field describes one column of a result.
type Field struct {
	Name string
	// Table and Column are those that the values come from, or zero.
	Table  uint32
	Column uint16
	Type   uint32
	// Size is the type's length in bytes, or negative if it varies.
	Size   int16
	Typmod int32
	// Format is 0 for text and 1 for binary.
	Format int16
}

// Unsupported refuses something that PostgreSQL has, and says what to do instead.
func Unsupported(what, hint string) *sqlerr.Error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "%s is not supported", what).WithHint("%s", hint)
}

// Call is what one run of a plan is given.
type Call struct {
	Args query.Args
	// Formats are those of the result: no code (all text), one for all columns, or one for each.
	Formats []int16
	// Bytes is the size of the arguments.
	Bytes int
}

// Change is the plan of a statement that takes effect at once, outside the transaction.
func Change(s Session, tag string, do func(context.Context) ([]sqlerr.Notice, error)) *Plan {
	pl := Command(tag, func(ctx context.Context) error {
		notices, err := do(ctx)
		if err != nil {
			return err
		}
		s.Changed(notices)
		return nil
	})
	pl.Name, pl.Alters = tag, true
	return pl
}
