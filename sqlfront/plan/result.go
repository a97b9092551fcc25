package plan

import (
	"context"
	"slices"

	"tocsin/sqlfront/query"
)

// Outcome is what running a statement gave.
type Outcome struct {
	// Tag is the command tag, or its words before the count.
	Tag      string
	Counting Counting
	Count    int64
	// Rows is nil if the statement returns none, or they have all been read.
	Rows Rows
	// AfterCommit, if set, gives the rows, which are not known until then.
	AfterCommit func(context.Context) (Rows, error)
}

// Counting says which number ends a command tag.
type Counting uint8

// A tag ends in no number, in Count, or in the number of rows that were sent.
const (
	NoCount Counting = iota
	RowsAffected
	RowsSent
)

// The protocol's format codes.
const (
	TextFormat   = 0
	BinaryFormat = 1
)

// Affected is the outcome of a statement that has dealt with n rows.
func Affected(tag string, n int64) Outcome {
	return Outcome{Tag: tag, Counting: RowsAffected, Count: n}
}

// Rows is a result, with the contract of query.Result.
type Rows interface {
	Next(ctx context.Context, formats []int16) ([][]byte, error)
	Close()
}

// StoredRows is a result in memory, already in the formats that it is sent in.
type StoredRows [][][]byte

// Next implements Rows.
func (r *StoredRows) Next(context.Context, []int16) ([][]byte, error) {
	if len(*r) == 0 {
		return nil, nil
	}
	row := (*r)[0]
	*r = (*r)[1:]
	return row, nil
}

// Close implements Rows.
func (r *StoredRows) Close() { *r = nil }

// AddText adds a row of text columns, whose two formats are the same.
func (r *StoredRows) AddText(cells ...string) {
	row := make([][]byte, len(cells))
	for i, c := range cells {
		row[i] = append([]byte{}, c...)
	}
	*r = append(*r, row)
}

// CopyArgs copies the values into one allocation, and returns its size.
func CopyArgs(params [][]byte, formats []int16) (query.Args, int) {
	size := 0
	for _, p := range params {
		size += len(p)
	}
	data := make([]byte, 0, size)
	values := make([][]byte, len(params))
	for i, p := range params {
		if p != nil {
			data = append(data, p...)
			values[i] = data[len(data)-len(p) : len(data) : len(data)]
		}
	}
	return query.Args{Values: values, Formats: slices.Clone(formats)}, size
}

// InsertTag is the command tag of INSERT, before the count.
const InsertTag = "INSERT 0"

// ErrOffsetsUnknown refuses an outcome with AfterCommit where no commit comes next.
func ErrOffsetsUnknown() error {
	return Unsupported("RETURNING _offset in a transaction of several statements", "Offsets are given at the commit. Send the INSERT on its own.")
}
