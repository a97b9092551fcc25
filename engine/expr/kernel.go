package expr

import (
	"math"
	"slices"

	"tocsin/storage/column"
)

type number interface{ int64 | float64 }

// storage returns the slice in which a vector holds values of type T.
func storage[T number](v *column.Vector) *[]T {
	if ints, ok := any(&v.Ints).(*[]T); ok {
		return ints
	}
	return any(&v.Floats).(*[]T)
}

func values[T number](v *column.Vector) []T { return *storage[T](v) }

// resize gives out n values, which the caller must all set.
func resize[T number](out *column.Vector, n int) []T {
	s := storage[T](out)
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

// bit compiles to no branch.
func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// setNull makes a NULL of value i of a vector of numbers.
func setNull(out *column.Vector, i int) {
	if i < len(out.Ints) {
		out.Ints[i] = 0
	} else {
		out.Floats[i] = 0
	}
	out.MarkNull(i)
}

// inheritNulls makes a vector of numbers NULL wherever an operand is. Kernels
// compute on the zeros in the places of NULLs, and call it last.
func inheritNulls(out *column.Vector, in []*column.Vector) {
	for _, v := range in {
		for i, null := range v.Nulls {
			if null {
				setNull(out, i)
			}
		}
	}
}

// unary is the kernel of a function of a number, which is NULL where not ok.
//
//go:noinline
func unary[A, R number](f func(A) (r R, ok bool)) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		xs := values[A](in[0])
		rs := resize[R](out, len(xs))
		for i, x := range xs {
			var ok bool
			rs[i], ok = f(x)
			if !ok {
				setNull(out, i)
			}
		}
		inheritNulls(out, in)
	}
}

// binary is unary for a function of two numbers.
//
//go:noinline
func binary[A, B, R number](f func(A, B) (r R, ok bool)) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		xs := values[A](in[0])
		ys, rs := values[B](in[1])[:len(xs)], resize[R](out, len(xs))
		for i, x := range xs {
			var ok bool
			rs[i], ok = f(x, ys[i])
			if !ok {
				setNull(out, i)
			}
		}
		inheritNulls(out, in)
	}
}

// byRow is the kernel that has f give each row's integer or boolean.
//
//go:noinline
func byRow(f func(in []*column.Vector, i int) int64) kernel {
	return func(out *column.Vector, in []*column.Vector) {
		rs := resize[int64](out, in[0].Len())
		for i := range rs {
			rs[i] = f(in, i)
		}
		inheritNulls(out, in)
	}
}

// isFinite is false of NaN too.
func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// valid reports whether r, computed from x and y, is a value. An infinity is
// one only if it came from another, and not from an overflow.
func valid(r, x, y float64) bool {
	return isFinite(r) || !math.IsNaN(r) && (!isFinite(x) || !isFinite(y))
}
