package window

import (
	"slices"
	"time"

	"tocsin/engine/calendar"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxPanes is the most steps that a window may have.
const maxPanes = 100_000

// alignments lists, by the column's unit, what a first row's time may be rounded
// down to. round_time = false stops at a minute.
var alignments = map[int64][]int64{
	second: {2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600},
	millisecond: {2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 3000, 5000, 10000, 15000, 20000, 30000, 60000,
		120000, 300000, 600000, 900000, 1200000, 1800000, 3600000},
}

// grid cuts time into numbered panes of one step. Window number n ends where
// pane n starts. Numbers may wrap at the ends of a bigint's range, so only their
// differences, taken as unsigned, are compared.
type grid struct {
	// size and step count values of the time column. They are 0 without windows.
	size, step int64
	panes      uint64
	// wall is set if panes differ in length, so that size and step are only rough.
	// It counts microseconds, of which one value of the column has scale.
	wall  *calendar.Grid
	scale int64
	// right is 1 if a window holds its end rather than its start, and else 0.
	right int64
	// alignment is 0 where the origin does not depend on the first row.
	alignment int64
	// given is set if the definition names the origin.
	given, fixed  bool
	origin, phase int64
}

// readGrid checks WINDOW, STEP, calendar, round_time and origin, whether or not they are needed.
func readGrid(o *Options, zone *time.Location, needed bool) grid {
	var g grid
	a, def := &o.Axis, o.def
	size, step, inMonths := readLengths(o)
	onCalendar := readCalendar(o, inMonths, size)
	roundTime := o.Bool("round_time", true)
	if origin := o.Text("origin"); origin.Given() {
		v := column.NewVector(a.Type)
		if v.ParseText([]byte(origin.Value), zone) != nil || !a.Finite(v.Ints[0]) {
			o.Invalid("origin", "Use a finite value of type %s.", a.Type)
		} else {
			g.given, g.fixed, g.origin = true, true, v.Ints[0]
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
	case size%a.unit != 0:
		o.Fail(spec.Refuse(def.Window, "the window is not a whole number of %ss", a.unitName).WithHint(wholeUnits, a.unitName))
	case step%a.unit != 0:
		o.Fail(spec.Refuse(def.Step, "the step is not a whole number of %ss", a.unitName).WithHint(wholeUnits, a.unitName))
	case size%step != 0:
		o.Fail(spec.Refuse(def.Step, "the window is not a multiple of the step").
			WithHint("Choose a step that divides the window, or leave STEP out."))
	case size/step > maxPanes:
		o.Fail(sqlerr.New(sqlerr.ProgramLimitExceeded, "a window can have at most %d steps, and this one has %d", maxPanes, size/step).
			At(def.Step.Position).WithHint("Use a longer step or a shorter window."))
	case needed:
		g.size, g.step, g.panes = size/a.scale, step/a.scale, uint64(size/step)
		g.alignment = alignment(a, step, roundTime)
		if onCalendar {
			g.layOnCalendar(o, zone, inMonths)
		}
		if g.given {
			g.fix(g.origin)
		} else if a.HasTimers() && step > max(hour, a.unit) {
			o.Notices = append(o.Notices, sqlerr.Noticef("windows will be aligned by the first row, since no origin is given").
				WithHint("Set the origin option to make days or shifts start at a time of your choice."))
		}
	}
	return g
}

func alignment(a *Axis, step int64, roundTime bool) int64 {
	if !a.HasTimers() {
		return 0
	}
	if a.Type.Kind == column.Date {
		return 1
	}
	choices := alignments[a.unit]
	if !roundTime {
		step = min(step, 60*second)
	}
	i, _ := slices.BinarySearch(choices, step/a.unit)
	return choices[min(i, len(choices)-1)] * a.unit
}

func (g *grid) windowed() bool { return g.step > 0 }

// sameWindows reports whether two grids whose origins agree have the same windows.
func (g *grid) sameWindows(other *grid) bool {
	return g.size == other.size && g.step == other.step && g.right == other.right && g.wall.Equal(other.wall)
}

func (g *grid) fix(origin int64) {
	g.fixed, g.origin = true, origin
	if g.windowed() {
		g.phase = floorMod(origin, g.step)
	}
}

// fixBy takes the origin from the first accepted row.
func (g *grid) fixBy(t int64) {
	if g.alignment == 0 {
		g.fix(0)
	} else {
		g.fix(t - floorMod(t, g.alignment))
	}
}

// locate returns the pane that holds t, and how far t is from its first time.
func (g *grid) locate(t int64) (pane, into int64) {
	if g.wall != nil {
		pane = g.lastEnded(t - g.right)
		return pane, t - g.right - g.end(pane)
	}
	return g.divide(t, g.phase+g.right)
}

// last returns the last time of the pane that locate has found.
func (g *grid) last(pane, t, into int64) int64 {
	if g.wall != nil {
		return g.limit(pane, 0, 0)
	}
	return plus(t, g.step-1-into)
}

// limit returns the last time of a pane, given that of the pane n before it.
func (g *grid) limit(pane, earlier int64, n uint64) int64 {
	if g.wall != nil {
		return g.end(pane+1) - 1 + g.right
	}
	return plus(earlier, product(int64(n), g.step))
}

// lastEnded returns the last window that ends at or before t.
func (g *grid) lastEnded(t int64) int64 {
	if g.wall != nil {
		return g.wall.Index(product(t, g.scale))
	}
	n, _ := g.divide(t, g.phase)
	return n
}

func (g *grid) divide(t, phase int64) (quotient, remainder int64) {
	quotient, remainder = t/g.step, t%g.step
	if remainder < 0 {
		quotient, remainder = quotient-1, remainder+g.step
	}
	remainder -= phase
	if remainder < 0 {
		return quotient - 1, remainder + g.step
	}
	return quotient, remainder
}

// end returns the end of a window that has been closed, so is within range.
func (g *grid) end(window int64) int64 {
	if g.wall != nil {
		return g.wall.Bound(window) / g.scale
	}
	return window*g.step + g.phase
}

// start returns the start of the window with this end.
func (g *grid) start(end int64) int64 {
	if g.wall != nil {
		return g.end(g.lastEnded(end) - int64(g.panes))
	}
	return minus(end, g.size)
}
