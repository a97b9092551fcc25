package model

import (
	"slices"
	"time"
	_ "time/tzdata" // the zones are the same on every machine
)

// alignments lists, for a unit of time, the alignments and those that round_time adds.
var alignments = map[int64][2][]int64{
	Second: {{2, 3, 5, 10, 15, 20, 30, 60}, {120, 180, 300, 600, 900, 1200, 1800, 3600}},
	Millisecond: {
		{2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 3000, 5000, 10000, 15000, 20000, 30000, 60000},
		{120000, 300000, 600000, 900000, 1200000, 1800000, 3600000},
	},
	Day: {{1}},
}

func (d *Definition) onCalendar() bool { return d.Calendar || d.Months }

// panes returns the number of steps in a window.
func (d *Definition) panes() int64 { return d.Window / d.step() }

// zone returns the zone whose wall clock the time column's values must be read in.
func (d *Definition) zone() *time.Location {
	if d.Zone == "" || d.TimeType() != Zoned {
		return time.UTC
	}
	if at, err := time.Parse("-07:00", d.Zone); err == nil {
		_, east := at.Zone()
		return time.FixedZone(d.Zone, east)
	}
	zone, err := time.LoadLocation(d.Zone)
	if err != nil {
		panic(err)
	}
	return zone
}

// wall returns what the wall clock shows at an instant.
func (e *Engine) wall(at int64) int64 {
	_, east := time.UnixMicro(at).In(e.zone).Zone()
	return at + int64(east)*Second
}

// instant returns the first one at which the wall clock shows this time, or has passed it.
func (e *Engine) instant(wall int64) int64 {
	for _, near := range []int64{wall - Day, wall + Day} {
		if at := wall - (e.wall(near) - near); e.wall(at) == wall {
			return at
		}
	}
	_, change := time.UnixMicro(wall - Day).In(e.zone).ZoneBounds()
	return change.UnixMicro()
}

func (e *Engine) fixOrigin(first int64) {
	if e.origin != nil {
		return
	}
	if e.def.onCalendar() {
		e.origin = new(e.instant(At("2001-01-01 00:00:00")))
		return
	}
	e.origin = new(int64(0))
	unit := e.def.TimeType().Unit()
	choices := alignments[unit][0]
	if !e.def.NoRoundTime {
		choices = slices.Concat(choices, alignments[unit][1])
	}
	for _, alignment := range choices {
		if *e.origin = floorTo(first, alignment*unit); alignment*unit >= e.def.step() {
			break
		}
	}
}

// bound returns the time that is n steps after the origin. A calendar's step of an hour
// or less must divide every change of its clocks.
func (e *Engine) bound(n int64) int64 {
	switch step := e.def.step(); {
	case e.def.Months:
		return e.instant(time.UnixMicro(e.wall(*e.origin)).UTC().AddDate(0, int(n*step), 0).UnixMicro())
	case e.def.Calendar && step > Hour:
		return e.instant(e.wall(*e.origin) + n*step)
	default:
		return *e.origin + n*step
	}
}

// shift returns the bound that is n steps after the last one at or before a time.
func (e *Engine) shift(at, n int64) int64 {
	usual := e.def.step()
	if e.def.Months {
		usual *= 730 * Hour
	}
	steps := (at - *e.origin) / usual
	for e.bound(steps) > at {
		steps--
	}
	for e.bound(steps+1) <= at {
		steps++
	}
	return e.bound(steps + n)
}

// beyond returns the end of the first window that holds the time.
func (e *Engine) beyond(at int64) int64 {
	if e.def.ClosedRight {
		at--
	}
	return e.shift(at, 1)
}

// lastEnd returns the end of the last window that holds the time.
func (e *Engine) lastEnd(at int64) int64 { return e.shift(e.beyond(at), e.def.panes()-1) }
