// Package query runs PostgreSQL's SELECT on an embedded DuckDB. It knows
// nothing of connections, transactions or the store: an Env supplies rows.
package query

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/duck"
	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/translate"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

type (
	// Env is a statement's view of the database and of its connection.
	Env = host.Env
	// Facts are what does not change while a statement runs.
	Facts = host.Facts
	// Relation is a table or a view.
	Relation = host.Relation
	// Function is a scalar function that the catalog supplies.
	Function = host.Function
)

// Engine runs queries. Any number may be open, and they take turns.
type Engine struct{ database *duck.Database }

// Open starts an engine whose queries together use at most memory bytes, and
// spill to tempDir, which the engine owns.
func Open(tempDir string, memory int64) (*Engine, error) {
	database, err := duck.Open(tempDir, memory)
	if err != nil {
		return nil, err
	}
	return &Engine{database}, nil
}

// Close frees the engine. All results must have been closed.
func (e *Engine) Close() {
	e.database.Close()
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
}

// Name is a relation's name, with the schema that it was found in.
type Name = translate.Name

// Statement is a checked SELECT. It holds no resources and never changes.
type Statement struct {
	// Params has the type OID of each parameter.
	Params []uint32
	Fields []Field
	// Uses lists the relations that the statement itself names, each once.
	Uses []Name

	tree  *pg.SelectStmt
	types []*value.Type
	into  column.Schema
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
	types := make([]*value.Type, len(params))
	for i, oid := range params {
		if oid == 0 || oid == value.Unknown.OID {
			continue
		}
		if types[i] = value.ByOID(oid); types[i] == nil || types[i].Category == 'P' && types[i] != value.Void {
			return nil, value.Unsupported("a parameter of the type with OID %d", oid)
		}
	}
	plan, err := translate.Translate(translate.Request{Statement: stmt, Env: env, Params: types, Into: into})
	if err != nil {
		return nil, err
	}
	s := &Statement{Fields: []Field{}, Uses: plan.Uses, tree: stmt, types: plan.Params, into: into}
	for _, t := range plan.Params {
		s.Params = append(s.Params, t.OID)
	}
	for _, c := range plan.Columns {
		s.Fields = append(s.Fields, Field{c.Name, c.Table, c.Number, c.Type.OID, c.Type.Size, c.Typmod})
	}
	return s, nil
}

// TypeOID returns the OID of a type as PREPARE or a cast spells it.
func TypeOID(name *pg.TypeName) (oid uint32, err error) {
	defer value.Catch(&err)
	t, _ := syntax.TypeNamed(name)
	return t.OID, nil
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
// The result, which goes on using env, must be closed.
func (e *Engine) Run(ctx context.Context, s *Statement, args Args, env Env) (*Result, error) {
	started, repeatable := time.Now(), false
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		r, err := e.start(ctx, s, args, env, func(r *Result, plan *translate.Plan) error {
			if plan.Rows != nil {
				r.known, r.ended = plan.Rows, true
				return nil
			}
			repeatable = !plan.Builder.CallsVolatile
			return r.job.Start(ctx, r.job.Weighed(plan.SQL, r.types))
		})
		if !repeatable || !duck.IsCrowdedOut(err) || time.Since(started)+pause > memoryPatience {
			return r, err
		}
		time.Sleep(pause)
	}
}

// A query that runs out of memory this soon is started again, since another may have taken it all and be about to fail.
const memoryPatience = time.Second

// Explain returns the lines of a statement's plan. With analyze it runs the statement.
func (e *Engine) Explain(ctx context.Context, s *Statement, args Args, env Env, analyze bool) ([]string, error) {
	command := "EXPLAIN "
	if analyze {
		command += "ANALYZE "
	}
	r, err := e.start(ctx, s, args, env, func(r *Result, plan *translate.Plan) error {
		r.expect(value.Text, value.Text)
		return r.job.Start(ctx, command+plan.SQL)
	})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var lines []string
	for {
		row, err := r.Next(ctx, nil)
		if row == nil {
			return lines, err
		}
		lines = append(lines, strings.Split(strings.Trim(string(row[1]), "\n"), "\n")...)
	}
}

// start translates a statement with its arguments as constants, and has begin run it.
func (e *Engine) start(ctx context.Context, s *Statement, args Args, env Env, begin func(*Result, *translate.Plan) error) (*Result, error) {
	r := &Result{job: e.database.NewJob()}
	err := value.Try(func() {
		value.Check(context.Cause(ctx))
		if len(args.Values) != len(s.types) || len(args.Formats) > 1 && len(args.Formats) != len(s.types) {
			value.Raise(sqlerr.ProtocolViolation, "bind message supplies %d parameters, but the prepared statement requires %d", len(args.Values), len(s.types))
		}
		plan := value.Must(translate.Translate(translate.Request{
			Statement: s.tree, Env: env, Params: s.types, Into: s.into, Runtime: r.job,
			Argument: func(codec *value.Codec, i int) value.Datum {
				switch {
				case args.Values[i] == nil:
					return value.Null
				case isBinary(args.Formats, i):
					return codec.ParseBinary(s.types[i], bytes.Clone(args.Values[i]))
				}
				return codec.ParseText(s.types[i], bytes.Clone(args.Values[i]))
			},
		}))
		if !slices.EqualFunc(plan.Columns, s.Fields, func(c translate.Column, f Field) bool { return c.Type.OID == f.Type }) {
			panic(sqlerr.ResultChanged())
		}
		var types []*value.Type
		for _, c := range plan.Columns {
			types = append(types, c.Type)
			plan.Builder.LoadNames(c.Type)
		}
		r.codec = plan.Builder.Codec()
		r.expect(types...)
		value.Check(begin(r, plan))
	})
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func isBinary(formats []int16, i int) bool {
	return len(formats) > 0 && formats[min(i, len(formats)-1)] == 1
}
