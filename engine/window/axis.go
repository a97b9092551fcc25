// Package window takes an engine's rows through their keys, the hold of lateness,
// the grid and the aggregates, and runs their timers. It also reads what all
// engines share of a definition: the time column and the options. It knows
// nothing of alerts or of the shape of an output.
package window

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
	millisecond = 1000
	second      = 1000 * millisecond
	hour        = 3600 * second
	day         = 24 * hour
)

// Axis is the TIME column. A time is a value of that column. A duration counts
// microseconds, or the column's own unit if it is an integer. Arithmetic stops
// at the ends of the column's range.
type Axis struct {
	column.Column
	// Place is the column's index in the input.
	Place int
	// unit is the duration that a bare integer counts, and scale that of one value.
	unit, scale int64
	unitName    string
	// The finite times lie in [lowest, highest].
	lowest, highest int64
}

// NewAxis checks a definition's TIME.
func NewAxis(def *spec.Definition, input column.Schema) (Axis, error) {
	if !def.Time.Given() {
		return Axis{}, spec.Refuse(def.Name, "an engine needs a time column").WithHint("Add TIME and the column's name.")
	}
	place, err := def.FindColumn(input, def.Time)
	if err != nil {
		return Axis{}, err
	}
	const firstDay = -2440588 // 4714-11-24 BC, as in PostgreSQL
	a := Axis{Column: column.Column{Name: input[place].Name, Type: input[place].Type}, Place: place, unit: 1, scale: 1}
	switch a.Type.Kind {
	case column.Int2:
		a.lowest, a.highest = math.MinInt16, math.MaxInt16
	case column.Int4:
		a.lowest, a.highest = math.MinInt32, math.MaxInt32
	case column.Int8:
		a.lowest, a.highest = math.MinInt64, math.MaxInt64
	case column.Date:
		a.unit, a.scale, a.unitName = day, day, "day"
		a.lowest, a.highest = firstDay, column.InfiniteDate-1
	case column.Timestamp, column.TimestampTZ:
		a.unit, a.unitName = millisecond, "millisecond"
		if a.Type.Precision == 0 {
			a.unit, a.unitName = second, "second"
		}
		a.lowest, a.highest = firstDay*day, column.InfiniteTimestamp-1
	default:
		return Axis{}, sqlerr.New(sqlerr.DatatypeMismatch, "time column %q is of type %s", a.Name, a.Type).
			At(def.Time.Position).WithHint("TIME takes a timestamp, timestamptz, date or integer column.")
	}
	return a, nil
}

// HasTimers is false of an integer column, whose unit has no known length.
func (a *Axis) HasTimers() bool { return !a.Type.Kind.IsInteger() }

// Finite is false of the two infinite times.
func (a *Axis) Finite(t int64) bool { return a.lowest <= t && t <= a.highest }

// Elapsed is the duration from one time to another.
func (a *Axis) Elapsed(from, to int64) int64 { return product(minus(to, from), a.scale) }

// Add returns the time that is a duration after t.
func (a *Axis) Add(t, duration int64) int64 { return a.clamp(plus(t, duration/a.scale)) }

// Round drops the digits of a time that the column's precision does not keep.
func (a *Axis) Round(t int64) int64 {
	if !a.Type.Kind.IsTimestamp() || a.Type.Precision == column.Unspecified {
		return t
	}
	return t - floorMod(t, int64(math.Pow10(6-a.Type.Precision)))
}

// Now returns the server's time as a time of the column, which is read as UTC
// if it has no zone. For an integer column it is 0.
func (a *Axis) Now(now spec.Clock) int64 {
	if !a.HasTimers() {
		return 0
	}
	return a.Round(a.clamp(floorDiv(now.Wall, a.scale)))
}

// After returns the first time of the column that is a duration or more after t, or Never if it has none.
func (a *Axis) After(t, duration int64) int64 {
	after := plus(t, floorDiv(duration-1, a.scale)+1)
	if rounded := a.Round(after); rounded < after {
		after = plus(rounded, int64(math.Pow10(6-a.Type.Precision)))
	}
	if !a.Finite(after) {
		return keystate.Never
	}
	return after
}

// Bounds are the first and the last time that a row may have to be in place.
type Bounds struct{ First, Last int64 }

// Bounds returns those that max_behind and max_ahead set on the rows of a commit.
func (a *Axis) Bounds(now spec.Clock, limits Limits) Bounds {
	b := Bounds{a.lowest, a.highest}
	if a.HasTimers() {
		b.Last = a.clamp(floorDiv(plus(now.Wall, limits.MaxAhead), a.scale))
	}
	if limits.MaxBehind > 0 {
		b.First = min(a.clamp(floorDiv(minus(now.Wall-1, limits.MaxBehind), a.scale)+1), b.Last)
	}
	return b
}

// Format returns a time's text form, in UTC.
func (a *Axis) Format(t int64) string {
	v := column.Vector{Type: a.Type, Ints: []int64{t}}
	return string(v.FormatText(nil, 0, time.UTC))
}

func (a *Axis) clamp(t int64) int64 { return min(max(t, a.lowest), a.highest) }

// count spells a number of the column's units.
func (a *Axis) count(n int64) string {
	if n == 1 {
		return "1 " + a.unitName
	}
	return strconv.FormatInt(n, 10) + " " + a.unitName + "s"
}

// plus, minus and product stop at the ends of int64's range.

func plus(a, b int64) int64 {
	sum := a + b
	if (sum < a) != (b < 0) {
		return math.MaxInt64 ^ (b >> 63)
	}
	return sum
}

func minus(a, b int64) int64 {
	difference := a - b
	if (difference > a) != (b < 0) {
		return math.MinInt64 ^ (b >> 63)
	}
	return difference
}

func product(a, positive int64) int64 {
	if p := a * positive; positive == 1 || p/positive == a {
		return p
	}
	return math.MaxInt64 ^ (a >> 63)
}

func floorDiv(a, positive int64) int64 { return a/positive + (a%positive)>>63 }

func floorMod(a, positive int64) int64 {
	r := a % positive
	return r + positive&(r>>63)
}
