package column

import (
	"bytes"
	"math"
	"slices"

	"tocsin/storage/pack"
)

// Vector holds one column's values in the slice that its type's Class names.
// The place of a NULL holds zero, or no bytes. Kernels may fill the slices
// directly.
type Vector struct {
	Type   Type
	Ints   []int64
	Floats []float64
	// Value i of the BytesClass is Data[Ends[i-1]:Ends[i]], starting from 0.
	Ends []uint32
	Data []byte
	// Nulls marks the NULLs. It may be shorter than the vector, and is empty
	// when there are none: values past its end are not NULL.
	Nulls []bool
}

// NewVector returns an empty vector.
func NewVector(t Type) *Vector { return &Vector{Type: t} }

// Len is the number of values.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Ends) }

// Size is the memory that the values take, in bytes.
func (v *Vector) Size() int {
	return 8*(len(v.Ints)+len(v.Floats)) + 4*len(v.Ends) + len(v.Data) + len(v.Nulls)
}

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool { return i < len(v.Nulls) && v.Nulls[i] }

// Bytes returns value i of the BytesClass. The result points into the vector.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.start(i):v.Ends[i]] }

func (v *Vector) start(i int) uint32 {
	if i == 0 {
		return 0
	}
	return v.Ends[i-1]
}

// AppendInt adds a value of the IntClass.
func (v *Vector) AppendInt(x int64) { v.Ints = append(v.Ints, x) }

// AppendFloat adds a value of the FloatClass.
func (v *Vector) AppendFloat(x float64) { v.Floats = append(v.Floats, x) }

// AppendBool adds a boolean.
func (v *Vector) AppendBool(x bool) {
	if x {
		v.AppendInt(1)
	} else {
		v.AppendInt(0)
	}
}

// AppendBytes adds a copy of a value of the BytesClass.
func (v *Vector) AppendBytes(x []byte) {
	v.Data = append(v.Data, x...)
	v.EndValue()
}

// AppendString is AppendBytes for a string.
func (v *Vector) AppendString(x string) {
	v.Data = append(v.Data, x...)
	v.EndValue()
}

// EndValue makes a value of what was appended to Data since the last one.
func (v *Vector) EndValue() { v.Ends = append(v.Ends, uint32(len(v.Data))) }

// AppendNull adds a NULL.
func (v *Vector) AppendNull() {
	switch v.Type.Kind.Class() {
	case IntClass:
		v.AppendInt(0)
	case FloatClass:
		v.AppendFloat(0)
	case BytesClass:
		v.EndValue()
	}
	v.MarkNull(v.Len() - 1)
}

// MarkNull marks value i as NULL, and leaves its place as it is.
func (v *Vector) MarkNull(i int) {
	if i >= len(v.Nulls) {
		v.Nulls = append(v.Nulls, make([]bool, i+1-len(v.Nulls))...)
	}
	v.Nulls[i] = true
}

// AppendValue adds value i of src, which has the same class.
func (v *Vector) AppendValue(src *Vector, i int) {
	if src.IsNull(i) {
		v.AppendNull()
		return
	}
	switch v.Type.Kind.Class() {
	case IntClass:
		v.AppendInt(src.Ints[i])
	case FloatClass:
		v.AppendFloat(src.Floats[i])
	case BytesClass:
		v.AppendBytes(src.Bytes(i))
	}
}

// AppendRange adds values [from, to) of src, which has the same class.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	if from == to {
		return
	}
	base := v.Len()
	switch v.Type.Kind.Class() {
	case IntClass:
		v.Ints = append(v.Ints, src.Ints[from:to]...)
	case FloatClass:
		v.Floats = append(v.Floats, src.Floats[from:to]...)
	case BytesClass:
		shift := uint32(len(v.Data)) - src.start(from)
		v.Data = append(v.Data, src.Data[src.start(from):src.Ends[to-1]]...)
		for _, end := range src.Ends[from:to] {
			v.Ends = append(v.Ends, end+shift)
		}
	}
	for i := from; i < min(to, len(src.Nulls)); i++ {
		if src.Nulls[i] {
			v.MarkNull(base + i - from)
		}
	}
}

// AppendRows adds the given values of src, which has the same class.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	base := v.Len()
	switch v.Type.Kind.Class() {
	case IntClass:
		v.Ints = gather(v.Ints, src.Ints, rows)
	case FloatClass:
		v.Floats = gather(v.Floats, src.Floats, rows)
	case BytesClass:
		for _, r := range rows {
			v.AppendBytes(src.Bytes(int(r)))
		}
	}
	if len(src.Nulls) == 0 {
		return
	}
	for i, r := range rows {
		if src.IsNull(int(r)) {
			v.MarkNull(base + i)
		}
	}
}

func gather[T any](dst, src []T, rows []int32) []T {
	base := len(dst)
	dst = slices.Grow(dst, len(rows))[:base+len(rows)]
	for i, r := range rows {
		dst[base+i] = src[r]
	}
	return dst
}

// Truncate keeps the first n values, and the memory of the rest.
func (v *Vector) Truncate(n int) {
	v.Ints = v.Ints[:min(n, len(v.Ints))]
	v.Floats = v.Floats[:min(n, len(v.Floats))]
	v.Ends = v.Ends[:min(n, len(v.Ends))]
	v.Data = v.Data[:v.start(len(v.Ends))]
	v.Nulls = v.Nulls[:min(n, len(v.Nulls))]
}

// Reset empties the vector, and keeps its memory.
func (v *Vector) Reset() { v.Truncate(0) }

// Pack appends value i to b, for Unpack. Values of one type give the same
// bytes exactly when they have the same bits.
func (v *Vector) Pack(b []byte, i int) []byte {
	if v.IsNull(i) {
		return pack.Bool(b, false)
	}
	b = pack.Bool(b, true)
	switch v.Type.Kind.Class() {
	case IntClass:
		return pack.Int(b, v.Ints[i])
	case FloatClass:
		return pack.Float(b, v.Floats[i])
	}
	return pack.Bytes(b, v.Bytes(i))
}

// PackKey is Pack for a value used as a key: the two zeros give the same
// bytes, and so do all NaNs, 1.0 and 1.00, and intervals of one length.
func (v *Vector) PackKey(b []byte, i int) []byte {
	if v.Type.IsBareNumeric() && !v.IsNull(i) && bytes.IndexByte(v.Bytes(i), '.') >= 0 {
		return pack.Bytes(pack.Bool(b, true), bytes.TrimSuffix(bytes.TrimRight(v.Bytes(i), "0"), []byte(".")))
	}
	if v.Type.Kind == CalendarInterval && !v.IsNull(i) {
		return pack.Bytes(pack.Bool(b, true), v.Parts(i).canonical().appendBytes(make([]byte, 0, 16)))
	}
	if v.Type.Kind.Class() != FloatClass || v.IsNull(i) {
		return v.Pack(b, i)
	}
	x := v.Floats[i]
	switch {
	case x == 0:
		x = 0
	case math.IsNaN(x):
		x = math.NaN()
	}
	return pack.Float(pack.Bool(b, true), x)
}

// Unpack adds the value that Pack or PackKey wrote.
func (v *Vector) Unpack(r *pack.Reader) {
	if !r.Bool() {
		v.AppendNull()
		return
	}
	switch v.Type.Kind.Class() {
	case IntClass:
		v.AppendInt(r.Int())
	case FloatClass:
		v.AppendFloat(r.Float())
	case BytesClass:
		v.AppendBytes(r.Bytes())
	}
}
