package duck

import (
	"encoding/binary"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
)

// fill copies values [from, to) of src, which holds them as rep needs, to out.
func fill(out db.Vector, rep value.Rep, src *column.Vector, from, to int) {
	data, n := db.VectorGetData(out), to-from
	switch rep {
	case value.RepBool:
		narrow[uint8](data, src.Ints[from:to])
	case value.RepInt16:
		narrow[int16](data, src.Ints[from:to])
	case value.RepInt32, value.RepDate:
		narrow[int32](data, src.Ints[from:to])
	case value.RepInt64, value.RepTime, value.RepTimestamp:
		copy(unsafe.Slice((*int64)(data), n), src.Ints[from:to])
	case value.RepFloat32:
		narrow[float32](data, src.Floats[from:to])
	case value.RepFloat64:
		copy(unsafe.Slice((*float64)(data), n), src.Floats[from:to])
	case value.RepDecimal, value.RepInterval, value.RepList:
		for i := range n {
			cell := at[[16]byte](data, i)
			if *cell = [16]byte{}; len(src.Ends) > 0 {
				copy(cell[:], src.Bytes(from+i))
			} else {
				at[interval](data, i).micros = src.Ints[from+i]
			}
		}
	case value.RepNumber, value.RepText, value.RepBlob:
		fillText(out, data, src, from, to)
	}
	if from >= len(src.Nulls) {
		return
	}
	allowNulls(out)
	validity := db.VectorGetValidity(out)
	for i, null := range src.Nulls[from:min(to, len(src.Nulls))] {
		if null {
			*at[uint64](validity, i>>6) &^= 1 << (i & 63)
		}
	}
}

func narrow[To uint8 | int16 | int32 | float32, From int64 | float64](data unsafe.Pointer, src []From) {
	dst := unsafe.Slice((*To)(data), len(src))
	for i, x := range src {
		dst[i] = To(x)
	}
}

// fillText hands DuckDB all the bytes as one string, which the vector then owns,
// and points each long value into it: one call into C rather than one a row.
func fillText(out db.Vector, data unsafe.Pointer, src *column.Vector, from, to int) {
	if from == to {
		return
	}
	first := uint32(0)
	if from > 0 {
		first = src.Ends[from-1]
	}
	var heap uintptr
	start := first
	for i, end := range src.Ends[from:to] {
		cell := at[text](data, i)
		if end-start > inlineText && heap == 0 {
			assignString(out, i, src.Data[first:src.Ends[to-1]])
			heap = cell.pointer
		}
		if *cell = (text{length: end - start}); cell.length <= inlineText {
			copy(cell.bytes(), src.Data[start:end])
		} else {
			cell.prefix, cell.pointer = [4]byte(src.Data[start:]), heap+uintptr(start-first)
		}
		start = end
	}
}

// writer collects values, to fill one of DuckDB's vectors.
type writer struct {
	rep    value.Rep
	scale  int
	values column.Vector
	parts  []*writer
}

func newWriter(t *value.Type) *writer {
	w := &writer{rep: t.Rep, scale: t.Scale}
	switch t.Rep {
	case value.RepFloat32, value.RepFloat64:
		w.values.Type.Kind = column.Float8
	case value.RepDecimal, value.RepNumber, value.RepText, value.RepBlob, value.RepInterval, value.RepList:
		w.values.Type.Kind = column.Bytea
	default:
		w.values.Type.Kind = column.Int8
	}
	if t.Rep == value.RepList {
		w.parts = []*writer{newWriter(t.Elem)}
	}
	if t.Rep == value.RepStruct {
		w.parts = []*writer{newWriter(value.Bool)}
		for _, f := range t.Fields {
			w.parts = append(w.parts, newWriter(f.Type))
		}
	}
	return w
}

func (w *writer) add(d *value.Datum) {
	v, order := &w.values, binary.NativeEndian
	if w.rep == value.RepStruct {
		for i, part := range w.parts {
			if i == 0 || d.Null {
				part.add(&value.Datum{Null: d.Null})
			} else {
				part.add(&d.Items[i-1])
			}
		}
	}
	if d.Null {
		v.AppendNull()
		return
	}
	switch w.rep {
	case value.RepFloat32, value.RepFloat64:
		v.AppendFloat(d.Float)
		return
	case value.RepText, value.RepBlob:
		v.Data = append(v.Data, d.Bytes...)
	case value.RepDecimal:
		v.Data = value.AppendUnscaled(v.Data, d.Bytes, w.scale)
	case value.RepNumber:
		v.Data = append(append(value.AppendNumericKey(v.Data, d.Bytes), ' '), d.Bytes...)
	case value.RepInterval:
		v.Data = order.AppendUint64(order.AppendUint32(order.AppendUint32(v.Data, uint32(d.Months)), uint32(d.Days)), uint64(d.Int))
	case value.RepList:
		value.CheckItems(len(d.Items))
		v.Data = order.AppendUint64(order.AppendUint64(v.Data, uint64(w.parts[0].values.Len())), uint64(len(d.Items)))
		for i := range d.Items {
			w.parts[0].add(&d.Items[i])
			value.CheckBytes(len(w.parts[0].values.Data) / (maxBuiltBytes / value.MaxBytes))
		}
	default:
		v.AppendInt(d.Int)
		return
	}
	v.EndValue()
}

func (w *writer) size() int {
	n := w.values.Size()
	for _, part := range w.parts {
		n += part.size()
	}
	return n
}

// flush moves the values to out.
func (w *writer) flush(out db.Vector) {
	fill(out, w.rep, &w.values, 0, w.values.Len())
	w.values.Reset()
	for i, part := range w.parts {
		if w.rep == value.RepStruct {
			part.flush(db.StructVectorGetChild(out, db.IdxT(i)))
			continue
		}
		resizeList(out, part.values.Len())
		part.flush(db.ListVectorGetChild(out))
	}
}
