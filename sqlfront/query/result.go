package query

import (
	"context"

	"tocsin/sqlfront/query/duck"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const maxRowBytes = 4 * value.MaxBytes

// Result is a stream of rows, for one goroutine at a time. The context of a
// call covers only that call; once one has failed, all later ones do.
type Result struct {
	job   *duck.Job
	codec value.Codec
	err   error

	// The rows come from known, or else from the readers, which have held rows
	// of which used are read. ended says that there is nothing more to fetch.
	known      [][]value.Datum
	types      []*value.Type
	readers    []duck.Reader
	held, used int
	ended      bool

	row   []value.Datum
	cells [][]byte
	text  []byte
}

func (r *Result) expect(types ...*value.Type) {
	r.readers, r.row, r.cells = make([]duck.Reader, len(types)), make([]value.Datum, len(types)), make([][]byte, len(types))
	r.types = types
	for i, t := range types {
		r.readers[i].Type = t
	}
	r.text = make([]byte, 0, 256)
}

// advance reads the next row, if there is one.
func (r *Result) advance(ctx context.Context) bool {
	if len(r.known) > 0 {
		r.row, r.known = r.known[0], r.known[1:]
		return true
	}
	if r.used == r.held && !r.ended {
		r.held, r.used = value.Must(r.job.Fetch(ctx, r.readers)), 0
		r.ended = r.held == 0
	}
	if r.ended {
		return false
	}
	for i := range r.readers {
		r.readers[i].Read(r.used, &r.row[i])
	}
	r.used++
	return true
}

// Next returns the cells of the next row, with nil for NULL, or a nil row at the
// end. A row without columns is empty but not nil. formats is as in Args, and
// may differ between calls. The cells are valid until the next call.
func (r *Result) Next(ctx context.Context, formats []int16) (row [][]byte, err error) {
	if r.err != nil {
		return nil, r.err
	}
	defer func() { err = r.err }()
	defer value.Catch(&r.err)
	if !r.advance(ctx) {
		return nil, nil
	}
	b := r.text[:0]
	for i := range r.row {
		start, t, d := len(b), r.readers[i].Type, &r.row[i]
		switch {
		case d.Null:
			r.cells[i] = nil
			continue
		case isBinary(formats, i):
			b = r.codec.AppendBinary(b, t, d)
		default:
			b = r.codec.AppendText(b, t, d)
		}
		if r.cells[i] = b[start:len(b):len(b)]; len(b) > maxRowBytes {
			panic(sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of the result takes more than %d MiB", maxRowBytes>>20).WithHint("Select fewer columns."))
		}
	}
	r.text = b
	return r.cells, nil
}

// Fill appends rows to b until it is Full or they end, and reports whether more
// may follow. b has the types given to PrepareInto, one for each field.
func (r *Result) Fill(ctx context.Context, b *column.Batch) (more bool, err error) {
	if r.err != nil {
		return false, r.err
	}
	defer func() { err = r.err }()
	defer value.Catch(&r.err)
	// Full takes a pass over the columns, so it is asked only when it may have changed.
	for n, grown := 0, 0; n%64 != 0 && grown < 4096 && b.Len() < column.BatchRows || !b.Full(); n++ {
		grown = 0
		if !r.advance(ctx) {
			return false, nil
		}
		for i, v := range b.Columns {
			grown += len(r.row[i].Bytes)
			switch d := &r.row[i]; {
			case d.Null:
				v.AppendNull()
			case v.Type.Kind == column.Numeric:
				value.Check(v.ParseText(d.Bytes, r.codec.Zone))
			default:
				value.Store(v, d)
			}
		}
		if len(b.Columns) == 0 {
			b.Count++
		}
	}
	return true, nil
}

// Close stops the query and every scan of its sources. It may be called twice.
func (r *Result) Close() {
	r.job.Close()
	if r.err == nil {
		r.err = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the result is closed")
	}
}
