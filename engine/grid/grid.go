// Package grid cuts time into the panes and windows that WINDOW, STEP and their options ask
// for, and lists the panes that a key has filled. It knows nothing of rows or aggregates.
package grid

import (
	"slices"
	"time"

	"tocsin/engine/axis"
	"tocsin/engine/calendar"
	"tocsin/engine/clauses"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// MaxPanes is the most steps that a window may have.
const MaxPanes = 100_000

// alignments lists, by the column's unit, what a first row's time may be rounded
// down to. round_time = false stops at a minute.
var alignments = map[int64][]int64{
	axis.Second: {2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600},
	axis.Millisecond: {2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 3000, 5000, 10000, 15000, 20000, 30000, 60000,
		120000, 300000, 600000, 900000, 1200000, 1800000, 3600000},
}

// Grid cuts time into numbered panes of one step. Window number n ends where
// pane n starts. Numbers may wrap at the ends of a bigint's range, so only their
// differences, taken as unsigned, are compared.
type Grid struct {
	// Size and Step count values of the time column. They are 0 without windows.
	Size, Step int64
	Panes      uint64
	// Wall is set if panes differ in length, so that Size and Step are only rough.
	// It counts microseconds, of which one value of the column has scale.
	Wall  *calendar.Grid
	scale int64
	// Right is 1 if a window holds its end rather than its start, and else 0.
	Right int64
	// alignment is 0 where the origin does not depend on the first row.
	alignment int64
	// Given is set if the definition names the origin.
	Given, Fixed  bool
	Origin, Phase int64
}

// Read checks WINDOW, STEP, calendar, round_time and origin, whether or not they are needed.
func Read(o *clauses.Options, zone *time.Location, needed bool) Grid {
	var g Grid
	a, def := &o.Axis, o.Definition
	size, step, inMonths := readLengths(o)
	onCalendar := readCalendar(o, inMonths, size)
	roundTime := o.Bool("round_time", true)
	if origin := o.Text("origin"); origin.Given() {
		v := column.NewVector(a.Type)
		if v.ParseText([]byte(origin.Value), zone) != nil || !a.Finite(v.Ints[0]) {
			o.Invalid("origin", "Use a finite value of type %s.", a.Type)
		} else {
			g.Given, g.Fixed, g.Origin = true, true, v.Ints[0]
		}
	}
	if step == 0 {
		step = size
	}
	const wholeUnits = "Windows on this time column are measured in %ss."
	switch {
	case size == 0 && def.Step.Given():
		o.Fail(spec.Refuse(def.Step, "STEP needs a WINDOW").WithHint("Write WINDOW size STEP step."))
	case size == 0:
	case size%a.Unit != 0:
		o.Fail(spec.Refuse(def.Window, "the window is not a whole number of %ss", a.UnitName).WithHint(wholeUnits, a.UnitName))
	case step%a.Unit != 0:
		o.Fail(spec.Refuse(def.Step, "the step is not a whole number of %ss", a.UnitName).WithHint(wholeUnits, a.UnitName))
	case size%step != 0:
		o.Fail(spec.Refuse(def.Step, "the window is not a multiple of the step").
			WithHint("Choose a step that divides the window, or leave STEP out."))
	case size/step > MaxPanes:
		o.Fail(sqlerr.New(sqlerr.ProgramLimitExceeded, "a window can have at most %d steps, and this one has %d", MaxPanes, size/step).
			At(def.Step.Position).WithHint("Use a longer step or a shorter window."))
	case needed:
		g.Size, g.Step, g.Panes = size/a.Scale, step/a.Scale, uint64(size/step)
		g.alignment = alignment(a, step, roundTime)
		if onCalendar {
			g.layOnCalendar(o, zone, inMonths)
		}
		if g.Given {
			g.Fix(g.Origin)
		} else if a.HasTimers() && step > max(axis.Hour, a.Unit) {
			o.Notices = append(o.Notices, sqlerr.Noticef("windows will be aligned by the first row, since no origin is given").
				WithHint("Set the origin option to make days or shifts start at a time of your choice."))
		}
	}
	return g
}

func alignment(a *axis.Axis, step int64, roundTime bool) int64 {
	if !a.HasTimers() {
		return 0
	}
	if a.Type.Kind == column.Date {
		return 1
	}
	choices := alignments[a.Unit]
	if !roundTime {
		step = min(step, 60*axis.Second)
	}
	i, _ := slices.BinarySearch(choices, step/a.Unit)
	return choices[min(i, len(choices)-1)] * a.Unit
}

// Windowed is false of an engine with no aggregates.
func (g *Grid) Windowed() bool { return g.Step > 0 }

// SameWindows reports whether two grids whose origins agree have the same windows.
func (g *Grid) SameWindows(other *Grid) bool {
	return g.Size == other.Size && g.Step == other.Step && g.Right == other.Right && g.Wall.Equal(other.Wall)
}

// Fix sets the origin.
func (g *Grid) Fix(origin int64) {
	g.Fixed, g.Origin = true, origin
	if g.Windowed() {
		g.Phase = axis.FloorMod(origin, g.Step)
	}
}

// FixBy takes the origin from the first accepted row.
func (g *Grid) FixBy(t int64) {
	if g.alignment == 0 {
		g.Fix(0)
	} else {
		g.Fix(t - axis.FloorMod(t, g.alignment))
	}
}

// Locate returns the pane that holds t, and how far t is from its first time.
func (g *Grid) Locate(t int64) (pane, into int64) {
	if g.Wall != nil {
		pane = g.LastEnded(t - g.Right)
		return pane, t - g.Right - g.End(pane)
	}
	return g.divide(t, g.Phase+g.Right)
}

// Last returns the last time of the pane that Locate has found.
func (g *Grid) Last(pane, t, into int64) int64 {
	if g.Wall != nil {
		return g.Limit(pane, 0, 0)
	}
	return axis.Plus(t, g.Step-1-into)
}

// Limit returns the last time of a pane, given that of the pane n before it.
func (g *Grid) Limit(pane, earlier int64, n uint64) int64 {
	if g.Wall != nil {
		return g.End(pane+1) - 1 + g.Right
	}
	return axis.Plus(earlier, axis.Product(int64(n), g.Step))
}

// LastEnded returns the last window that ends at or before t.
func (g *Grid) LastEnded(t int64) int64 {
	if g.Wall != nil {
		return g.Wall.Index(axis.Product(t, g.scale))
	}
	n, _ := g.divide(t, g.Phase)
	return n
}

func (g *Grid) divide(t, phase int64) (quotient, remainder int64) {
	quotient, remainder = t/g.Step, t%g.Step
	if remainder < 0 {
		quotient, remainder = quotient-1, remainder+g.Step
	}
	remainder -= phase
	if remainder < 0 {
		return quotient - 1, remainder + g.Step
	}
	return quotient, remainder
}

// End returns the end of a window that has been closed, so is within range.
func (g *Grid) End(window int64) int64 {
	if g.Wall != nil {
		return g.Wall.Bound(window) / g.scale
	}
	return window*g.Step + g.Phase
}

// Start returns the start of the window with this end.
func (g *Grid) Start(end int64) int64 {
	if g.Wall != nil {
		return g.End(g.LastEnded(end) - int64(g.Panes))
	}
	return axis.Minus(end, g.Size)
}
