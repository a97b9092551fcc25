package aggregate

import (
	"math"
	"strings"

	"tocsin/storage/column"
)

// value is how a value of any type is kept, so that < orders it: the bytes of
// the BytesClass, an integer as it is, and a float as its rank.
type value interface{ int64 | string }

// rank maps a float to an integer, one to one and in order.
func rank(x float64) int64 {
	bits := int64(math.Float64bits(x))
	return bits ^ int64(uint64(bits>>63)>>1)
}

func unrank(r int64) float64 {
	return math.Float64frombits(uint64(r ^ int64(uint64(r>>63)>>1)))
}

// form is how a kernel wants an argument.
type form uint8

const (
	asNothing form = iota // only whether it is NULL
	asFloats
	asValues
	asDistinct // values, with the two zeros of a float made one
)

// reading is what a kernel takes of one argument.
type reading struct {
	form form
	// withNulls lets a row count though this argument is NULL.
	withNulls bool
}

// operand is one argument for a run of rows, in the form that was asked for.
type operand struct {
	ints   []int64
	floats []float64
	// texts share one allocation, so whoever keeps one calls kept.
	texts []string
	nulls []bool

	intSpace   []int64
	floatSpace []float64
}

func (o *operand) isNull(i int) bool { return i < len(o.nulls) && o.nulls[i] }

func valuesOf[V value](o *operand) []V {
	if ints, ok := any(&o.ints).(*[]V); ok {
		return *ints
	}
	return *any(&o.texts).(*[]V)
}

// kept returns x in memory of its own.
func kept[V value](x V) V {
	if text, ok := any(&x).(*string); ok {
		*text = strings.Clone(*text)
	}
	return x
}

func (o *operand) read(v *column.Vector, f form, from, to int, texts *lengths) {
	o.nulls = v.Nulls[min(from, len(v.Nulls)):min(to, len(v.Nulls))]
	switch class := v.Type.Kind.Class(); {
	case f == asNothing:
	case f == asFloats && class == column.FloatClass:
		o.floats = v.Floats[from:to]
	case f == asFloats:
		o.floatSpace = resized(o.floatSpace, to-from)
		o.floats = o.floatSpace
		for i, x := range v.Ints[from:to] {
			o.floats[i] = float64(x)
		}
	case class == column.IntClass:
		o.ints = v.Ints[from:to]
	case class == column.FloatClass:
		o.intSpace = resized(o.intSpace, to-from)
		o.ints = o.intSpace
		for i, x := range v.Floats[from:to] {
			if f == asDistinct && x == 0 {
				x = 0
			}
			o.ints[i] = rank(x)
		}
	default:
		o.readTexts(v, from, to, texts)
	}
}

func (o *operand) readTexts(v *column.Vector, from, to int, texts *lengths) {
	o.texts = o.texts[:0]
	if from == to {
		return
	}
	base := v.Ends[from] - uint32(len(v.Bytes(from)))
	all, start := string(v.Data[base:v.Ends[to-1]]), uint32(0)
	for _, end := range v.Ends[from:to] {
		o.texts = append(o.texts, all[start:end-base])
		start = end - base
	}
	texts.add(len(all), to-from)
}

// rows is a run of an Input, made ready for a kernel and numbered from 0.
type rows struct {
	x, y operand
	// skipped marks the rows that FILTER or a NULL leaves out. It is empty if
	// there are none.
	skipped []bool
	texts   lengths
}

func (r *rows) read(in Input, readings []reading, from, to int) {
	r.skipped = r.skipped[:0]
	for arg, how := range readings {
		o := &r.x
		if arg == 1 {
			o = &r.y
		}
		o.read(in.Args[arg], how.form, from, to, &r.texts)
		if !how.withNulls && len(o.nulls) > 0 {
			r.skipped = extended(r.skipped, to-from)
			for i, null := range o.nulls {
				r.skipped[i] = r.skipped[i] || null
			}
		}
	}
	if in.Filter != nil {
		r.skipped = extended(r.skipped, to-from)
		for i, x := range in.Filter.Ints[from:to] {
			r.skipped[i] = r.skipped[i] || x == 0 || in.Filter.IsNull(from+i)
		}
	}
}

func (r *rows) skips(i int) bool { return i < len(r.skipped) && r.skipped[i] }

// lengths measures texts, to estimate the memory of those that are kept.
type lengths struct{ bytes, count int64 }

func (l *lengths) add(bytes, count int) {
	l.bytes += int64(bytes)
	l.count += int64(count)
}

// textMemory estimates the bytes behind n values, given the texts that were
// read and loaded. It is 0 for other types.
func textMemory(n int64, read, loaded lengths) int64 {
	const rounding = 8
	if count := read.count + loaded.count; count > 0 {
		return n * ((read.bytes+loaded.bytes)/count + rounding)
	}
	return 0
}

func appendValue[V value](out *column.Vector, x V) {
	switch x := any(&x).(type) {
	case *string:
		out.AppendString(*x)
	case *int64:
		if out.Type.Kind.Class() == column.FloatClass {
			out.AppendFloat(unrank(*x))
		} else {
			out.AppendInt(*x)
		}
	}
}

// appendReal appends x, or NULL for NaN.
func appendReal(out *column.Vector, x float64) {
	if math.IsNaN(x) {
		out.AppendNull()
	} else {
		out.AppendFloat(x)
	}
}

// appendCount appends n as an integer, or NULL if it is too large for one.
func appendCount(n int64, out *column.Vector) {
	if n > math.MaxInt32 {
		out.AppendNull()
	} else {
		out.AppendInt(n)
	}
}

func isFinite(x float64) bool { return -math.MaxFloat64 <= x && x <= math.MaxFloat64 }

// checked returns the result of an operation on a and b, or NaN if it
// overflowed: an infinity is a value only if one went in.
func checked(result, a, b float64) float64 {
	if !isFinite(result) && isFinite(a) && isFinite(b) {
		return math.NaN()
	}
	return result
}
