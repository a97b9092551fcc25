package plan

import (
	"slices"

	"tocsin/engine/txn"
	"tocsin/sqlfront/query"
	"tocsin/storage/sqlerr"
)

// Query is a SELECT that is a statement, or a part of one.
type Query struct {
	*query.Statement
	// Foreign lists the parameters that only other parts of the statement use.
	Foreign []int
}

// Tables lists the user's relations that the query names.
func (q Query) Tables() (names []string) {
	for _, use := range q.Uses {
		if use.Schema == PublicSchema {
			names = append(names, use.Name)
		}
	}
	return names
}

// ResultFields describes the columns of the result.
func (q Query) ResultFields() []Field {
	fields := make([]Field, len(q.Fields))
	for i, f := range q.Fields {
		fields[i] = Field{Name: f.Name, Table: f.Table, Column: f.Column, Type: f.Type, Size: f.Size, Typmod: f.Typmod}
	}
	return fields
}

// OwnArgs leaves the query only the arguments that it uses.
func (q Query) OwnArgs(args query.Args) query.Args {
	n := min(len(q.Params), len(args.Values))
	args.Values = slices.Clone(args.Values[:n])
	args.Formats = args.Formats[:min(n, len(args.Formats))]
	for _, i := range q.Foreign {
		args.Values[i] = nil
	}
	return args
}

// Result is a running query, with the snapshot that it reads.
type Result struct {
	*query.Result
	Reader *txn.Reader
	// Warn is given the reader's warnings at the end.
	Warn func(...sqlerr.Notice)
}

// Close ends the query and releases the snapshot.
func (r *Result) Close() {
	r.Result.Close()
	if r.Reader != nil {
		r.Warn(r.Reader.Warnings()...)
		r.Reader.Close()
		r.Reader = nil
	}
}
