package copydata

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// MaxRowBytes is the longest row that COPY FROM takes, as it is sent.
const MaxRowBytes = 64 << 20

// The buffer doubles up to usualBuffer while reads fill it, and further only for a long row.
const firstBuffer, usualBuffer = 2 << 10, 128 << 10

// Target is the table that a COPY FROM fills.
type Target struct {
	Name string
	// Columns are all the table's columns.
	Columns column.Schema
	// Places holds the place in Columns of each column given to ReadOptions.
	Places []int
	Zone   *time.Location
	// Default appends the default of c, which the data leaves out, to v, n times.
	Default func(v *column.Vector, c column.Column, n int) error
}

// Decoder reads the data of a COPY FROM.
type Decoder struct {
	Options
	target Target
	input  io.Reader
	// unread is the part of buffer that has arrived and has not been decoded.
	buffer, unread []byte
	filled         bool
	// drained is set once the input has ended, and ended once the rows have.
	started, drained, ended bool
	// line is the number of the line being read, or last read; in binary, of the row.
	line   int64
	fields []field
	// required is a column that is left out, has no default and cannot be NULL.
	required *column.Column

	// lineEnd is the first line's ending, which the others must repeat.
	lineEnd string
	// special marks the bytes that end a run of plain ones.
	special [256]bool
	// scannable says that no value which ScanText reads can mean anything else.
	scannable bool
	cells     []cell
	unescaped []byte
}

// field is one of the columns in the data.
type field struct {
	*column.Column
	vector *column.Vector
	// stamp is the previous row's timestamp and separator, within one plainRows.
	// Rows in time order mostly repeat it.
	stamp []byte
}

// NewDecoder returns a decoder that reads r to its end. An error from r is
// returned as it is.
func NewDecoder(r io.Reader, target Target, o *Options) *Decoder {
	d := &Decoder{Options: *o, target: target, input: r, buffer: make([]byte, firstBuffer)}
	if o.charset != nil && !o.Binary {
		d.input = o.charset.NewDecoder().Reader(r)
	}
	for _, place := range target.Places {
		d.fields = append(d.fields, field{Column: &target.Columns[place]})
	}
	for place, c := range slices.Backward(target.Columns) {
		if c.NotNull && c.Default == nil && !slices.Contains(target.Places, place) {
			d.required = &c
		}
	}
	for _, c := range []byte{'\n', '\r', o.delimiter, o.quote} {
		d.special[c] = true
	}
	d.scannable = !strings.ContainsAny(column.ScannedBytes, string([]byte{o.delimiter, o.quote})) &&
		(o.null == "" || strings.Trim(o.null, column.ScannedBytes) != "")
	return d
}

// Fill appends whole rows to b, which is empty and has all the table's columns,
// until it is full, and reports whether there may be more. The last batch may
// get no rows. After an error, b and the decoder are of no use.
func (d *Decoder) Fill(b *column.Batch) (more bool, err error) {
	start, rows := d.startText, d.textRows
	if d.Binary {
		start, rows = d.startBinary, d.binaryRows
	}
	if len(d.fields) == 0 {
		return false, sqlerr.New(sqlerr.FeatureNotSupported, "COPY needs at least one column")
	}
	if !d.started {
		d.started = true
		if err := start(); err != nil {
			return false, err
		}
	}
	for i, place := range d.target.Places {
		d.fields[i].vector = b.Columns[place]
	}
	rowsBetweenChecks := 256
	// A jsonb value can be far longer than its text.
	if d.required != nil || slices.ContainsFunc(d.fields, func(f field) bool { return f.Type.Kind == column.JSONB }) {
		rowsBetweenChecks = 1
	}
	most, first := d.target.Columns.RowsThatFit(d.target.Places), d.fields[0].vector
	for !d.ended && first.Len() < most && b.Size() < column.BatchBytes {
		if err := rows(min(rowsBetweenChecks, most-first.Len())); err != nil {
			return false, err
		}
		if d.required != nil && first.Len() > 0 {
			return false, d.blameRow(d.nullViolation(d.required), nil)
		}
	}
	if d.ended && !d.drained {
		if _, err := io.Copy(io.Discard, d.input); err != nil {
			return false, err
		}
	}
	return !d.ended, b.Complete(d.target.Columns, d.target.Default)
}

// need reads until n bytes are unread or the input ends. It may move them.
func (d *Decoder) need(n int) error {
	if len(d.unread) >= n || d.drained {
		return nil
	}
	if n > MaxRowBytes {
		return d.blameRow(sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of COPY data is longer than the limit of 64 MiB").
			WithHint("Look for a quote that is never closed."), nil)
	}
	if cap(d.unread) != len(d.buffer) {
		d.unread = d.buffer[:copy(d.buffer, d.unread)]
	}
	for len(d.unread) < n && !d.drained {
		held := len(d.unread)
		if size := len(d.buffer); held == size || d.filled && size < usualBuffer {
			d.buffer = append(make([]byte, 0, 2*size), d.unread...)[:2*size]
		}
		read, err := d.input.Read(d.buffer[held:])
		d.unread, d.filled = d.buffer[:held+read], held+read == len(d.buffer)
		if d.drained = errors.Is(err, io.EOF); err != nil && !d.drained {
			return err
		}
	}
	return nil
}

// dropPartialRow takes back the values of the first n fields.
func (d *Decoder) dropPartialRow(n int) {
	for _, f := range d.fields[:n] {
		f.vector.Truncate(f.vector.Len() - 1)
	}
}

func badFormat(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

func (d *Decoder) nullViolation(c *column.Column) *sqlerr.Error {
	e := sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", c.Name, d.target.Name)
	e.Table, e.Column = d.target.Name, c.Name
	return e
}

// blameRow says where the error is, with the line's text unless that is nil.
func (d *Decoder) blameRow(e *sqlerr.Error, text []byte) error { return d.blame(e, "", text) }

func (d *Decoder) blameValue(err error, f field, text []byte) error {
	return d.blame(sqlerr.From(err), ", column "+f.Name, text)
}

func (d *Decoder) blame(e *sqlerr.Error, place string, text []byte) error {
	e.Where = fmt.Sprintf("COPY %s, line %d%s", d.target.Name, d.line, place)
	if text != nil {
		e.Where += `: "` + column.Excerpt(text) + `"`
	}
	return e
}
