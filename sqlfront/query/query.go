// Package query runs PostgreSQL's SELECT on an embedded DuckDB. It knows
// nothing of connections, transactions or the store: an Env supplies rows.
package query

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/host"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// What a caller supplies. Package host describes each.
type (
	Env      = host.Env
	Facts    = host.Facts
	Relation = host.Relation
	Function = host.Function
)

// Engine runs queries, any number at a time.
type Engine struct{}

// Open starts an engine whose queries together use at most memory bytes, and
// spill to tempDir, which the engine owns.
func Open(tempDir string, memory int64) (*Engine, error) { return &Engine{}, nil }

// Close frees the engine. All results must have been closed.
func (e *Engine) Close() {}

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
}

// Name is a relation's name, with the schema that it was found in.
type Name struct{ Schema, Name string }

// Statement is a checked SELECT. It holds no resources and never changes.
type Statement struct {
	// Params has the type OID of each parameter.
	Params []uint32
	Fields []Field
	// Uses lists the relations that the statement itself names, each once.
	Uses []Name
}

// Prepare checks a SELECT (or VALUES) without running anything. params holds
// the declared OIDs, with 0 for one to infer. The tree is kept, and never changed.
func Prepare(stmt *pg.SelectStmt, params []uint32, env Env) (*Statement, error) {
	return PrepareInto(stmt, params, env, nil)
}

// PrepareInto is Prepare for rows that are to be stored. The first columns are
// assignment-cast to the types of into, and untyped literals and parameters
// take those types. DEFAULT, as a whole item of the select list or of VALUES,
// stands for that column's default. The caller compares len(Fields) with len(into).
func PrepareInto(stmt *pg.SelectStmt, params []uint32, env Env, into column.Schema) (*Statement, error) {
	return nil, sqlerr.New(sqlerr.FeatureNotSupported, "SELECT is not available")
}

// TypeOID returns the OID of a type as PREPARE or a cast spells it.
func TypeOID(name *pg.TypeName) (uint32, error) {
	return 0, sqlerr.New(sqlerr.FeatureNotSupported, "SELECT is not available")
}

// Args are the values of a statement's parameters, as a Bind message has them.
type Args struct {
	// Values has nil for NULL.
	Values [][]byte
	// Formats is empty (all text), or has one code for all, or one for each.
	Formats []int16
}

// Run starts a statement. Names are resolved again in env, and it is an error
// if the result's types have changed since Prepare. ctx covers only this call.
// The result must be closed.
func (e *Engine) Run(ctx context.Context, s *Statement, args Args, env Env) (*Result, error) {
	return nil, sqlerr.New(sqlerr.FeatureNotSupported, "SELECT is not available")
}

// Explain returns the lines of a statement's plan. With analyze it runs the statement.
func (e *Engine) Explain(ctx context.Context, s *Statement, args Args, env Env, analyze bool) ([]string, error) {
	return nil, sqlerr.New(sqlerr.FeatureNotSupported, "SELECT is not available")
}

// Result is a stream of rows, for one goroutine at a time. The context of a
// call covers only that call; once one has failed, all later ones do.
type Result struct{}

// Next returns the cells of the next row, with nil for NULL, or a nil row at the
// end. A row without columns is empty but not nil. formats is as in Args, and
// may differ between calls. The cells are valid until the next call.
func (r *Result) Next(ctx context.Context, formats []int16) ([][]byte, error) { return nil, nil }

// Fill appends rows to b until it is Full or they end, and reports whether more
// may follow. b has the types given to PrepareInto, one for each field.
func (r *Result) Fill(ctx context.Context, b *column.Batch) (more bool, err error) { return false, nil }

// Close stops the query and every scan of its sources. It may be called twice.
func (r *Result) Close() {}
