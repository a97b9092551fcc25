package storage

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// RowKey returns the key under which row i of a keyed table is stored. Equal
// primary keys give equal bytes, and integers and a last text sort in order.
func RowKey(table ID, rows *column.Batch, key []int, i int) string {
	b := ownerKey(rowPrefix, table)
	for n, place := range key {
		switch v := rows.Columns[place]; {
		case v.Type.Kind.Class() == column.IntClass:
			b = appendIntKey(b, v.Ints[i])
		case v.Type.Kind.Class() == column.BytesClass && n == len(key)-1 && v.Type.Kind != column.CalendarInterval && !v.Type.IsBareNumeric():
			b = append(b, v.Bytes(i)...)
		default:
			b = v.PackKey(b, i)
		}
	}
	return string(b)
}

// appendIntKey appends a form that sorts as the numbers do.
func appendIntKey(b []byte, x int64) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(x^math.MinInt64))
}

// Row is the stored form of a keyed table's row. nil is no row.
type Row []byte

// PackRow returns the stored form of row i.
func PackRow(rows *column.Batch, i int) Row {
	var b []byte
	for _, v := range rows.Columns {
		b = v.Pack(b, i)
	}
	return b
}

// AppendRow adds a stored row to rows, which has all the table's columns.
func (l *Layout) AppendRow(rows *column.Batch, row Row) error {
	r := pack.NewReader(row)
	for place, v := range rows.Columns {
		if r.Remaining() > 0 {
			v.Unpack(r)
		} else {
			l.fill(v, place, 1)
		}
	}
	return r.Err()
}

// PutRow stores a row, or deletes it if it is nil. version, which is not 0,
// tells this write of the key from every other.
func (w *Write) PutRow(key string, version uint64, row Row) {
	if row == nil {
		w.delete([]byte(key))
		return
	}
	w.value = append(pack.Uint(w.value[:0], version), row...)
	w.set([]byte(key), w.value)
}

// DropRows deletes every row of a keyed table.
func (w *Write) DropRows(table ID) { w.deleteSpan(ownerSpan(rowPrefix, table)) }

func splitRow(value []byte) (version uint64, row Row, err error) {
	r := pack.NewReader(value)
	version = r.Uint()
	return version, r.Raw(r.Remaining()), r.Err()
}

// RowFinder looks up rows in one snapshot. It keeps the files open from one key
// to the next, and is quickest if the keys ascend. The zero value is ready.
type RowFinder struct {
	it  *pebble.Iterator
	key []byte
}

// Find reads a row and its version, which is 0 if there is none.
func (f *RowFinder) Find(s *Snapshot, key string) (version uint64, row Row, err error) {
	if f.it == nil {
		if f.it, err = s.iterate(prefixSpan(rowPrefix)); err != nil {
			return 0, nil, err
		}
	}
	// The prefix is the whole key. SeekGE would walk over all the deleted rows that follow.
	if f.key = append(f.key[:0], key...); !f.it.SeekPrefixGE(f.key) {
		return 0, nil, readError(f.it.Error())
	}
	value, err := f.it.ValueAndErr()
	if err != nil {
		return 0, nil, readError(err)
	}
	return splitRow(slices.Clone(value))
}

// Close must be called before the snapshot is released.
func (f *RowFinder) Close() {
	if f.it != nil {
		_ = f.it.Close()
	}
}

// RowCursor walks over a keyed table's rows in the order of their keys.
type RowCursor struct {
	it      *pebble.Iterator
	started bool
}

// Rows returns a cursor before the first row. If the key starts with a column
// of the IntClass, lowest and highest may bound it; else they are int64's limits.
func (s *Snapshot) Rows(table ID, lowest, highest int64) (*RowCursor, error) {
	keys := ownerSpan(rowPrefix, table)
	if lowest > math.MinInt64 {
		keys.start = appendIntKey(ownerKey(rowPrefix, table), lowest)
	}
	if highest < math.MaxInt64 {
		keys.end = appendIntKey(ownerKey(rowPrefix, table), max(lowest, highest+1))
	}
	it, err := s.iterate(keys)
	return &RowCursor{it: it}, err
}

// Next returns the next row, which is valid until the next call, or nil.
func (c *RowCursor) Next() (key []byte, row Row, err error) {
	step := c.it.Next
	if !c.started {
		step, c.started = c.it.First, true
	}
	if !step() {
		return nil, nil, readError(c.it.Error())
	}
	value, err := c.it.ValueAndErr()
	if err != nil {
		return nil, nil, readError(err)
	}
	_, row, err = splitRow(value)
	return c.it.Key(), row, err
}

// Close ends the walk.
func (c *RowCursor) Close() { _ = c.it.Close() }
