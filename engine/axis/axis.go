// Package axis is an engine's TIME column: its unit, its range, arithmetic that stays within
// it, and what a key's times say of its clock. It knows nothing of windows or alerts.
package axis

import (
	"math"
	"strconv"
	"time"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Lengths of time in microseconds.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Hour        = 3600 * Second
	Day         = 24 * Hour
)

// Axis is the TIME column. A time is a value of that column. A duration counts
// microseconds, or the column's own unit if it is an integer. Arithmetic stops
// at the ends of the column's range.
type Axis struct {
	column.Column
	// Place is the column's index in the input.
	Place int
	// Unit is the duration that a bare integer counts, and Scale that of one value.
	Unit, Scale int64
	UnitName    string
	// The finite times lie in [Lowest, Highest].
	Lowest, Highest int64
}

// New checks a definition's TIME.
func New(def *spec.Definition, input column.Schema) (Axis, error) {
	if !def.Time.Given() {
		return Axis{}, spec.Refuse(def.Name, "an engine needs a time column").WithHint("Add TIME and the column's name.")
	}
	place, err := def.FindColumn(input, def.Time)
	if err != nil {
		return Axis{}, err
	}
	const firstDay = -2440588 // 4714-11-24 BC, as in PostgreSQL
	a := Axis{Column: column.Column{Name: input[place].Name, Type: input[place].Type}, Place: place, Unit: 1, Scale: 1}
	switch a.Type.Kind {
	case column.Int2:
		a.Lowest, a.Highest = math.MinInt16, math.MaxInt16
	case column.Int4:
		a.Lowest, a.Highest = math.MinInt32, math.MaxInt32
	case column.Int8:
		a.Lowest, a.Highest = math.MinInt64, math.MaxInt64
	case column.Date:
		a.Unit, a.Scale, a.UnitName = Day, Day, "day"
		a.Lowest, a.Highest = firstDay, column.InfiniteDate-1
	case column.Timestamp, column.TimestampTZ:
		a.Unit, a.UnitName = Millisecond, "millisecond"
		if a.Type.Precision == 0 {
			a.Unit, a.UnitName = Second, "second"
		}
		a.Lowest, a.Highest = firstDay*Day, column.InfiniteTimestamp-1
	default:
		return Axis{}, sqlerr.New(sqlerr.DatatypeMismatch, "time column %q is of type %s", a.Name, a.Type).
			At(def.Time.Position).WithHint("TIME takes a timestamp, timestamptz, date or integer column.")
	}
	return a, nil
}

// HasTimers is false of an integer column, whose unit has no known length.
func (a *Axis) HasTimers() bool { return !a.Type.Kind.IsInteger() }

// Finite is false of the two infinite times.
func (a *Axis) Finite(t int64) bool { return a.Lowest <= t && t <= a.Highest }

// Elapsed is the duration from one time to another.
func (a *Axis) Elapsed(from, to int64) int64 { return Product(Minus(to, from), a.Scale) }

// Add returns the time that is a duration after t.
func (a *Axis) Add(t, duration int64) int64 { return a.Clamp(Plus(t, duration/a.Scale)) }

// Round drops the digits of a time that the column's precision does not keep.
func (a *Axis) Round(t int64) int64 {
	if !a.Type.Kind.IsTimestamp() || a.Type.Precision == column.Unspecified {
		return t
	}
	return t - FloorMod(t, int64(math.Pow10(6-a.Type.Precision)))
}

// Now returns the server's time as a time of the column, which is read as UTC
// if it has no zone. For an integer column it is 0.
func (a *Axis) Now(now spec.Clock) int64 {
	if !a.HasTimers() {
		return 0
	}
	return a.Round(a.Clamp(floorDiv(now.Wall, a.Scale)))
}

// After returns the first time of the column that is a duration or more after t, or Never if it has none.
func (a *Axis) After(t, duration int64) int64 {
	after := Plus(t, floorDiv(duration-1, a.Scale)+1)
	if rounded := a.Round(after); rounded < after {
		after = Plus(rounded, int64(math.Pow10(6-a.Type.Precision)))
	}
	if !a.Finite(after) {
		return keystate.Never
	}
	return after
}

// Bounds are the first and the last time that a row may have to be in place.
type Bounds struct{ First, Last int64 }

// Bounds returns those that max_behind and max_ahead set on the rows of a commit.
func (a *Axis) Bounds(now spec.Clock, maxBehind, maxAhead int64) Bounds {
	b := Bounds{a.Lowest, a.Highest}
	if a.HasTimers() {
		b.Last = a.Clamp(floorDiv(Plus(now.Wall, maxAhead), a.Scale))
	}
	if maxBehind > 0 {
		b.First = min(a.Clamp(floorDiv(Minus(now.Wall-1, maxBehind), a.Scale)+1), b.Last)
	}
	return b
}

// Format returns a time's text form, in UTC.
func (a *Axis) Format(t int64) string {
	v := column.Vector{Type: a.Type, Ints: []int64{t}}
	return string(v.FormatText(nil, 0, time.UTC))
}

// Clamp returns the finite time that is nearest to t.
func (a *Axis) Clamp(t int64) int64 { return min(max(t, a.Lowest), a.Highest) }

// Count spells a number of the column's units.
func (a *Axis) Count(n int64) string {
	if n == 1 {
		return "1 " + a.UnitName
	}
	return strconv.FormatInt(n, 10) + " " + a.UnitName + "s"
}

// Plus adds. Like Minus and Product, it stops at the ends of int64's range.
func Plus(a, b int64) int64 {
	sum := a + b
	if (sum < a) != (b < 0) {
		return math.MaxInt64 ^ (b >> 63)
	}
	return sum
}

// Minus subtracts.
func Minus(a, b int64) int64 {
	difference := a - b
	if (difference > a) != (b < 0) {
		return math.MinInt64 ^ (b >> 63)
	}
	return difference
}

// Product multiplies.
func Product(a, positive int64) int64 {
	if p := a * positive; positive == 1 || p/positive == a {
		return p
	}
	return math.MaxInt64 ^ (a >> 63)
}

func floorDiv(a, positive int64) int64 { return a/positive + (a%positive)>>63 }

// FloorMod is the remainder of a division that rounds down.
func FloorMod(a, positive int64) int64 {
	r := a % positive
	return r + positive&(r>>63)
}
