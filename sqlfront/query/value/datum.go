package value

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"unicode/utf8"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Limits on single values, which DuckDB's memory limit does not cover.
const (
	MaxBytes = 64 << 20
	MaxItems = 1 << 20
)

// Datum is one value. Its type's Rep says which fields count. Dates and times
// are counted as in a column.Vector.
type Datum struct {
	Int          int64
	Float        float64
	Bytes        []byte
	Items        []Datum
	Months, Days int32
	Null         bool
}

// Evaluator computes one row's result, which need only last until its next
// call. It belongs to one goroutine, and may raise errors.
type Evaluator func(args []Datum, result *Datum)

// Starter makes an Evaluator for one thread. ctx ends when the statement does.
// reserve raises an error unless there is memory for a result of that size.
type Starter func(ctx context.Context, reserve func(bytes int)) Evaluator

// Null is NULL, of any type.
var Null = Datum{Null: true}

// Int returns an integer, a date or a time.
func Int[T ~int | ~int32 | ~int64 | ~uint32](x T) Datum { return Datum{Int: int64(x)} }

// Float returns a floating-point number.
func Float(x float64) Datum { return Datum{Float: x} }

// Bytes returns a value that shares b.
func Bytes(b []byte) Datum { return Datum{Bytes: b} }

// String returns a text.
func String(s string) Datum { return Datum{Bytes: []byte(s)} }

// List returns an array or a record that shares items.
func List(items []Datum) Datum { return Datum{Items: items} }

// Truth returns a boolean.
func Truth(x bool) Datum {
	if x {
		return Datum{Int: 1}
	}
	return Datum{}
}

// Text returns a copy of the bytes.
func (d Datum) Text() string { return string(d.Bytes) }

// Infinite is true of infinity and -infinity, for a timestamp.
func Infinite(t int64) bool { return t == column.InfiniteTimestamp || t == -column.InfiniteTimestamp }

// InfiniteDate is Infinite for a date.
func InfiniteDate(d int64) bool { return d == column.InfiniteDate || d == -column.InfiniteDate }

// Compare orders two values as ORDER BY does: NULL last, and NaN just before.
func Compare(t *Type, a, b *Datum) int {
	if a.Null || b.Null {
		return cmp.Compare(Truth(a.Null).Int, Truth(b.Null).Int)
	}
	switch t.Rep {
	case RepFloat32, RepFloat64:
		if math.IsNaN(a.Float) || math.IsNaN(b.Float) {
			return cmp.Compare(b.Float, a.Float)
		}
		return cmp.Compare(a.Float, b.Float)
	case RepDecimal, RepNumber:
		var x, y [64]byte
		return bytes.Compare(AppendNumericKey(x[:0], a.Bytes), AppendNumericKey(y[:0], b.Bytes))
	case RepText, RepBlob:
		if t == JSONB {
			return bytes.Compare(AppendJSONKey(nil, a.Bytes), AppendJSONKey(nil, b.Bytes))
		}
		if t == Bpchar {
			return bytes.Compare(bytes.TrimRight(a.Bytes, " "), bytes.TrimRight(b.Bytes, " "))
		}
		return bytes.Compare(a.Bytes, b.Bytes)
	case RepInterval:
		return compareIntervals(a, b)
	case RepList, RepStruct:
		for i := range min(len(a.Items), len(b.Items)) {
			if order := Compare(t.Part(i), &a.Items[i], &b.Items[i]); order != 0 {
				return order
			}
		}
		return cmp.Compare(len(a.Items), len(b.Items))
	}
	return cmp.Compare(a.Int, b.Int)
}

// Part returns the type of item i of an array or a record.
func (t *Type) Part(i int) *Type {
	if t.Rep == RepList {
		return t.Elem
	}
	return t.Fields[i].Type
}

// Clone returns a value that shares no memory with d.
func (d Datum) Clone() Datum {
	d.Bytes, d.Items = bytes.Clone(d.Bytes), slices.Clone(d.Items)
	for i := range d.Items {
		d.Items[i] = d.Items[i].Clone()
	}
	return d
}

// Raise ends the statement with an error, which Catch returns.
func Raise(code sqlerr.Code, format string, args ...any) { panic(sqlerr.New(code, format, args...)) }

// Check raises err, unless it is nil.
func Check(err error) {
	if err != nil {
		panic(sqlerr.From(err))
	}
}

// Must returns x, or raises err.
func Must[T any](x T, err error) T {
	Check(err)
	return x
}

// Catch is deferred, and stores what was raised in err. Any other panic becomes
// an internal error, so that it ends only its own statement.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case *sqlerr.Error:
		*err = p
	default:
		*err = sqlerr.New(sqlerr.InternalError, "internal error in a query: %v", p).WithDetail("%s", debug.Stack())
	}
}

// Try returns what f raises.
func Try(f func()) (err error) {
	defer Catch(&err)
	f()
	return nil
}

// Unsupported returns the refusal of something that PostgreSQL has.
func Unsupported(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...)).
		WithHint("docs/queries.md lists what a query may use.")
}

// CheckBytes refuses a string of more than MaxBytes.
func CheckBytes[T int | int64](n T) {
	if n > MaxBytes {
		panic(sqlerr.New(sqlerr.ProgramLimitExceeded, "requested length too large").
			WithHint("A value built by a query may take at most %d MiB.", MaxBytes>>20))
	}
}

// CheckItems refuses an array of more than MaxItems.
func CheckItems(n int) {
	if n > MaxItems {
		panic(sqlerr.New(sqlerr.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", MaxItems).
			WithHint("Return rows rather than one array. In FROM, generate_series with constant arguments has no such limit."))
	}
}

// CheckInt raises the error of an integer that its type cannot hold.
func CheckInt(t *Type, x int64) Datum {
	if t.Rep == RepInt16 && x != int64(int16(x)) || t.Rep == RepInt32 && x != int64(int32(x)) {
		OutOfRange(t)
	}
	return Int(x)
}

// OutOfRange raises the error of a result that its type cannot hold.
func OutOfRange(t *Type) {
	if t.Category == 'D' || t.Category == 'T' {
		Raise(sqlerr.DatetimeFieldOverflow, "%s out of range", strings.TrimSuffix(t.Name, "tz"))
	}
	Raise(sqlerr.NumericValueOutOfRange, "%s out of range", t.Title)
}

// Add returns a+b, or raises that t is out of range.
func Add(t *Type, a, b int64) int64 {
	sum := a + b
	if (sum > a) != (b > 0) {
		OutOfRange(t)
	}
	return sum
}

// Mul returns a*b, or raises that t is out of range.
func Mul(t *Type, a, b int64) int64 {
	product := a * b
	if a != 0 && (product/a != b || a == -1 && b == math.MinInt64) {
		OutOfRange(t)
	}
	return product
}

// FloorDiv divides, rounding down. b is positive.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// RuneOffset returns where character n starts, or the text's length.
func RuneOffset(text []byte, n int) int {
	at := 0
	for ; n > 0 && at < len(text); n-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return at
}

// CheckFloat rounds x to t, and refuses an infinity or a zero that the operands do not explain.
func CheckFloat(t *Type, x float64, mayBeInf, mayBeZero bool) Datum {
	if t == Float4 {
		x = float64(float32(x))
	}
	if math.IsInf(x, 0) && !mayBeInf {
		Raise(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	}
	if x == 0 && !mayBeZero {
		Raise(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
	}
	return Float(x)
}
