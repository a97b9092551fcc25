package keystate

import (
	"bytes"
	"math"
	"slices"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Values holds one value of a type for each slot, which is NULL until it is set.
type Values struct {
	class  column.Class
	ints   []int64
	floats []float64
	texts  [][]byte
	valid  []bool
	// textBytes counts the memory behind texts.
	textBytes int64
}

// NewValues returns values with no slots.
func NewValues(t column.Type) *Values { return &Values{class: t.Kind.Class()} }

// Grow makes room for that many slots.
func (v *Values) Grow(slots int) {
	v.valid = Extend(v.valid, slots)
	switch v.class {
	case column.IntClass:
		v.ints = Extend(v.ints, slots)
	case column.FloatClass:
		v.floats = Extend(v.floats, slots)
	case column.BytesClass:
		v.texts = Extend(v.texts, slots)
	}
}

// Clear makes a slot NULL.
func (v *Values) Clear(slot int32) {
	v.valid[slot] = false
	switch v.class {
	case column.IntClass:
		v.ints[slot] = 0
	case column.FloatClass:
		v.floats[slot] = 0
	case column.BytesClass:
		v.textBytes -= int64(cap(v.texts[slot]))
		v.texts[slot] = nil
	}
}

// Scatter gives slots[i] the value at from+i of src, in order.
func (v *Values) Scatter(src *column.Vector, from int, slots []int32) {
	switch v.class {
	case column.IntClass:
		scatter(v.ints, src.Ints[from:], slots)
	case column.FloatClass:
		scatter(v.floats, src.Floats[from:], slots)
	case column.BytesClass:
		for i, slot := range slots {
			v.setText(slot, src.Bytes(from+i))
		}
	}
	valid, nulls := v.valid, src.Nulls[min(from, len(src.Nulls)):]
	for i, slot := range slots {
		valid[slot] = i >= len(nulls) || !nulls[i]
	}
}

// Set is Scatter for one value.
func (v *Values) Set(slot int32, src *column.Vector, i int) { v.Scatter(src, i, []int32{slot}) }

// Copy gives a slot the value that another has in src.
func (v *Values) Copy(slot int32, src *Values, from int32) {
	v.valid[slot] = src.valid[from]
	switch v.class {
	case column.IntClass:
		v.ints[slot] = src.ints[from]
	case column.FloatClass:
		v.floats[slot] = src.floats[from]
	case column.BytesClass:
		v.setText(slot, src.texts[from])
	}
}

func scatter[T any](bySlot, values []T, slots []int32) {
	values = values[:len(slots)]
	for i, slot := range slots {
		bySlot[slot] = values[i]
	}
}

func (v *Values) setText(slot int32, text []byte) {
	kept := &v.texts[slot]
	v.textBytes -= int64(cap(*kept))
	if cap(*kept) > 2*len(text)+32 {
		*kept = nil
	}
	*kept = append((*kept)[:0], text...)
	v.textBytes += int64(cap(*kept))
}

// Gather appends the values of slots to out.
func (v *Values) Gather(slots []int32, out *column.Vector) {
	base := out.Len()
	v.GatherValid(slots, out)
	for i, slot := range slots {
		if !v.valid[slot] {
			out.MarkNull(base + i)
		}
	}
}

// GatherValid is Gather for slots of which none is NULL.
func (v *Values) GatherValid(slots []int32, out *column.Vector) {
	switch v.class {
	case column.IntClass:
		out.Ints = gather(out.Ints, v.ints, slots)
	case column.FloatClass:
		out.Floats = gather(out.Floats, v.floats, slots)
	case column.BytesClass:
		for _, slot := range slots {
			out.AppendBytes(v.texts[slot])
		}
	}
}

func gather[T any](out, bySlot []T, slots []int32) []T {
	out = slices.Grow(out, len(slots))[:len(out)+len(slots)]
	added := out[len(out)-len(slots):][:len(slots)]
	for i, slot := range slots {
		added[i] = bySlot[slot]
	}
	return out
}

// IsNull reports whether a slot has no value.
func (v *Values) IsNull(slot int32) bool { return !v.valid[slot] }

// Int returns a value of the IntClass, or 0 for NULL.
func (v *Values) Int(slot int32) int64 { return v.ints[slot] }

// Equal reports whether a slot has the same bits as value i of src.
func (v *Values) Equal(slot int32, src *column.Vector, i int) bool {
	switch {
	case v.IsNull(slot) || src.IsNull(i):
		return v.IsNull(slot) == src.IsNull(i)
	case v.class == column.IntClass:
		return v.ints[slot] == src.Ints[i]
	case v.class == column.FloatClass:
		return math.Float64bits(v.floats[slot]) == math.Float64bits(src.Floats[i])
	}
	return bytes.Equal(v.texts[slot], src.Bytes(i))
}

// Save appends a slot's value as column.Vector.Pack would.
func (v *Values) Save(b []byte, slot int32) []byte {
	b = pack.Bool(b, v.valid[slot])
	switch {
	case v.IsNull(slot):
		return b
	case v.class == column.IntClass:
		return pack.Int(b, v.ints[slot])
	case v.class == column.FloatClass:
		return pack.Float(b, v.floats[slot])
	}
	return pack.Bytes(b, v.texts[slot])
}

// Load reads what Save wrote into a clear slot.
func (v *Values) Load(r *pack.Reader, slot int32) {
	v.valid[slot] = r.Bool()
	switch {
	case v.IsNull(slot):
	case v.class == column.IntClass:
		v.ints[slot] = r.Int()
	case v.class == column.FloatClass:
		v.floats[slot] = r.Float()
	default:
		v.setText(slot, r.Bytes())
	}
}

// Memory estimates the size in bytes of the values of that many keys.
func (v *Values) Memory(keys int) int64 {
	if v.class == column.BytesClass {
		return 25*int64(keys) + v.textBytes
	}
	return 9 * int64(keys)
}
