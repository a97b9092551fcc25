// Package calendar cuts time at bounds that lie on a wall clock, such as local
// midnights, shifts and the firsts of months. It knows nothing of rows, keys or
// windows. Times count microseconds since 1970.
package calendar

import (
	"math"
	"time"
)

const day = int64(24 * time.Hour / time.Microsecond)

// LongestMonth is 31 days.
const LongestMonth = 31 * day

// Longest is the longest step, 1,000 years. It keeps all arithmetic within 64 bits.
const Longest = 12_000 * LongestMonth

// Last is the last time that is told apart from those after it.
const Last = math.MaxInt64 - 4*Longest

// Monday is midnight on Monday 2001-01-01, on any wall clock.
const Monday = 11323 * day

// Grid numbers the bounds of a wall clock. A bound that the clock skips lies where
// the skipped time ends, and one that it shows twice counts the first time.
type Grid struct {
	zone *time.Location
	// Bound n is at n*step+phase, in months or else in microseconds.
	step, phase int64
	inMonths    bool
	// intoMonth is how long after the start of its month a bound comes.
	intoMonth int64
}

// Every returns the grid with a bound at origin, a time on the zone's clock, and after each step of that clock.
func Every(step, origin int64, zone *time.Location) *Grid {
	return &Grid{zone: zone, step: step, phase: origin - floorDiv(origin, step)*step}
}

// Monthly is Every for a step of months. It returns nil if some month lacks origin's day.
func Monthly(months, origin int64, zone *time.Location) *Grid {
	month := monthOf(origin)
	g := Every(months, month, zone)
	g.inMonths, g.intoMonth = true, origin-startOf(month)
	if g.intoMonth >= 28*day {
		return nil
	}
	return g
}

// Equal reports whether two grids, either of which may be nil, have the same bounds.
func (g *Grid) Equal(other *Grid) bool {
	if g == nil || other == nil {
		return g == other
	}
	a, b := *g, *other
	a.zone, b.zone = nil, nil
	return a == b && g.zone.String() == other.zone.String()
}

// Bound returns the time of bound n. It never falls as n rises.
func (g *Grid) Bound(n int64) int64 {
	wall := n*g.step + g.phase
	if g.inMonths {
		wall = startOf(wall) + g.intoMonth
	}
	return Reaches(wall, g.zone)
}

// Index returns the number of the last bound at or before t.
func (g *Grid) Index(t int64) int64 {
	t = min(t, Last)
	wall := t + Offset(t, g.zone)
	if g.inMonths {
		wall = monthOf(wall - g.intoMonth)
	}
	n := floorDiv(wall-g.phase, g.step)
	// A clock that has been put back has passed later times than it shows.
	for g.Bound(n+1) <= t {
		n++
	}
	return n
}

// Offset is how far a zone's clocks are ahead of UTC at a time.
func Offset(t int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(t).In(zone).Zone()
	return int64(seconds) * 1e6
}

// Reaches returns the first time at which a zone's clocks show wall, or have passed it.
func Reaches(wall int64, zone *time.Location) int64 {
	before, after := Offset(wall-day, zone), Offset(wall+day, zone)
	switch {
	case before == after, Offset(wall-before, zone) == before:
		return wall - before
	case Offset(wall-after, zone) == after:
		return wall - after
	}
	change, _ := time.UnixMicro(wall - before).In(zone).ZoneBounds()
	return change.UnixMicro()
}

// monthOf counts the months from the start of year 0.
func monthOf(wall int64) int64 {
	year, month, _ := time.UnixMicro(wall).UTC().Date()
	return int64(year)*12 + int64(month) - 1
}

func startOf(month int64) int64 {
	return time.Date(0, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

func floorDiv(a, positive int64) int64 { return a/positive + (a%positive)>>63 }
