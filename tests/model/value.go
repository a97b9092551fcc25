// Package model is a naive rendering of the engines' contract, against which
// the product is tested. It keeps every row, recomputes every window, and shares
// no code with the product, which it must never import.
//
// The short way in is Run: a Definition and rows give the output. Engine adds
// the clock, edits of tables, resets, replacements, backtests and traces.
package model

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Value is nil for NULL, a bool, an int64, a float64, an Inexact or a string.
// Timestamps and dates are int64 microseconds since 1970.
type Value = any

// A Row has one value for each column of the input.
type Row []Value

// Inexact is a number whose last digits depend on the order of the arithmetic,
// which the contract leaves open.
type Inexact float64

// Durations, for time columns other than integers and for the clock.
const (
	Millisecond int64 = 1000
	Second            = 1000 * Millisecond
	Minute            = 60 * Second
	Hour              = 60 * Minute
	Day               = 24 * Hour
)

// A Type is a column's type, as CREATE TABLE spells it.
type Type string

// The types that the model knows.
const (
	Bool         Type = "bool"
	Int          Type = "int"
	Bigint       Type = "bigint"
	Real         Type = "real" // its values must be float64(float32(x))
	Float        Type = "float8"
	Text         Type = "text"
	Date         Type = "date"
	Seconds      Type = "timestamp(0)"
	Milliseconds Type = "timestamp(3)"
	Zoned        Type = "timestamptz"
	Interval     Type = "interval" // its values are microseconds
)

// Unit returns what a bare integer means as a duration on a time column of this type.
func (t Type) Unit() int64 {
	switch t {
	case Date:
		return Day
	case Seconds:
		return Second
	case Milliseconds, Zoned:
		return Millisecond
	}
	return 1
}

// floor rounds a time down to one that a column of this type can hold.
func (t Type) floor(at int64) int64 {
	if t == Zoned {
		return at
	}
	return floorTo(at, t.Unit())
}

// Calendar reports whether the type is a date or a timestamp.
func (t Type) Calendar() bool { return t.Unit() > 1 }

// Format returns a value of this type as the server prints it in UTC, or "NULL".
func (t Type) Format(v Value) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case bool:
		return strconv.FormatBool(v)[:1]
	case float64:
		if t == Real {
			return strconv.FormatFloat(v, 'f', -1, 32)
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	case int64:
		switch at := time.UnixMicro(v).UTC(); t {
		case Interval:
			return fmt.Sprintf("%d months %d microseconds", v/(30*Day), v%(30*Day))
		case Date:
			return at.Format(time.DateOnly)
		case Seconds, Milliseconds:
			return at.Format("2006-01-02 15:04:05.999999")
		case Zoned:
			return at.Format("2006-01-02 15:04:05.999999-07")
		}
	}
	return fmt.Sprint(v)
}

// At returns the value of a timestamp such as "2024-03-04 08:00:00.5", and panics on anything else.
func At(text string) int64 {
	at, err := time.Parse(time.DateTime, text)
	if err != nil {
		panic(err)
	}
	return at.UnixMicro()
}

// Alike reports whether got is the value want, or the short form in which
// that is printed as a real, give or take rounding if it is Inexact.
func Alike(got, want Value) bool {
	_, gotText := got.(string)
	_, wantText := want.(string)
	if got == nil || want == nil || gotText || wantText {
		return got == want
	}
	if whole(got) && whole(want) {
		return integer(got) == integer(want)
	}
	x, y := number(got), number(want)
	return x == y || math.IsNaN(x) && math.IsNaN(y) || float64(float32(x)) == y || inexact(want) && near(x, y)
}

// near leaves room for a result that was rounded to real on its way.
func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(a), math.Abs(b)) }

func inexact(v Value) bool {
	_, is := v.(Inexact)
	return is
}

func number(v Value) float64 {
	switch v := v.(type) {
	case float64:
		return v
	case Inexact:
		return float64(v)
	}
	return float64(integer(v))
}

func integer(v Value) int64 {
	switch v {
	case true:
		return 1
	case false:
		return 0
	}
	return v.(int64)
}

func whole(v Value) bool {
	switch v.(type) {
	case bool, int64:
		return true
	}
	return false
}

// computed returns x, which was worked out from inputs. It is exact if they and
// it are all short binary fractions, on which arithmetic never rounds.
func computed(x float64, inputs ...Value) Value {
	if math.IsNaN(x) {
		return nil
	}
	short := func(x float64) bool { return math.Abs(x) < 1<<14 && x*1024 == math.Trunc(x*1024) }
	for _, v := range inputs {
		if inexact(v) || !short(number(v)) || !short(x) {
			return Inexact(x)
		}
	}
	return x
}

// rough returns x as an Inexact, or NULL if it is not a finite number.
func rough(x float64) Value {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return Inexact(x)
}

// order compares two values that are not NULL.
func order(a, b Value) int {
	if text, ok := a.(string); ok {
		return strings.Compare(text, b.(string))
	}
	if whole(a) && whole(b) {
		return cmp.Compare(integer(a), integer(b))
	}
	return cmp.Compare(number(a), number(b))
}

// floorTo rounds x down to a multiple of m, below zero too.
func floorTo(x, m int64) int64 { return x - (x%m+m)%m }
