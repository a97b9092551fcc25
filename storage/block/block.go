// Package block compresses a batch of rows, column by column, into the form in
// which streams are stored. It does no I/O, and knows nothing of tables.
package block

import (
	"encoding/binary"
	"slices"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// MaxRows is the most that a block holds.
const MaxRows = 4 * column.BatchRows

// Codec holds the scratch memory of one goroutine's encoding and decoding.
// The zero value is ready.
type Codec struct {
	ints, codes []int64
	table       []int32
	compressed  []byte
	dictionary  column.Vector
}

// Append appends the encoded rows, of which there are at most MaxRows, to b.
func (c *Codec) Append(b []byte, rows *column.Batch) []byte {
	b = pack.Len(pack.Len(b, rows.Len()), len(rows.Columns))
	for _, v := range rows.Columns {
		start := len(b)
		b = c.appendColumn(b, v)
		var length [binary.MaxVarintLen64]byte
		b = slices.Insert(b, start, pack.Len(length[:0], len(b)-start)...)
	}
	return b
}

func (c *Codec) appendColumn(b []byte, v *column.Vector) []byte {
	bitmap := (len(v.Nulls) + 7) / 8
	b = append(pack.Len(b, bitmap), make([]byte, bitmap)...)
	for i, null := range v.Nulls {
		if null {
			b[len(b)-bitmap+i/8] |= 1 << (i % 8)
		}
	}
	switch v.Type.Kind.Class() {
	case column.IntClass:
		return appendInts(b, v.Ints)
	case column.FloatClass:
		return c.appendFloats(b, v.Floats, v.Type.Kind == column.Float4)
	}
	return c.appendBytes(b, v)
}

// Encoded is a block split into its columns. It points into the stored bytes.
type Encoded struct {
	Rows    int
	Columns [][]byte
}

// Read takes what Append wrote from r.
func (e *Encoded) Read(r *pack.Reader) {
	rows := r.Uint()
	if rows > MaxRows {
		r.Fail()
	}
	e.Rows, e.Columns = int(rows), e.Columns[:0]
	for range r.Len() {
		e.Columns = append(e.Columns, r.Bytes())
	}
}

// Decode replaces v's values with those of the block's column at place.
func (c *Codec) Decode(v *column.Vector, e *Encoded, place int) error {
	r := pack.NewReader(e.Columns[place])
	v.Reset()
	bitmap := r.Bytes()
	for i := range min(8*len(bitmap), e.Rows) {
		v.Nulls = append(v.Nulls, bitmap[i/8]>>(i%8)&1 != 0)
	}
	switch v.Type.Kind.Class() {
	case column.IntClass:
		v.Ints = readInts(v.Ints, r, e.Rows)
	case column.FloatClass:
		v.Floats = c.readFloats(v.Floats, r, e.Rows, v.Type.Kind == column.Float4)
	case column.BytesClass:
		c.readBytes(v, r, e.Rows)
	}
	if r.Remaining() > 0 {
		r.Fail()
	}
	return r.Err()
}
