package grid

import (
	"time"

	"tocsin/engine/axis"
	"tocsin/engine/calendar"
	"tocsin/engine/clauses"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// readLengths reads WINDOW and STEP as durations, in which a month is as long as any.
func readLengths(o *clauses.Options) (size, step int64, inMonths bool) {
	def := o.Definition
	months := func(text spec.Text) int64 {
		parts, err := column.ParseInterval(text.Value, "second")
		if err != nil || parts.Months <= 0 || !o.Axis.HasTimers() {
			return 0
		}
		if parts.Days != 0 || parts.Micros != 0 {
			o.Fail(spec.Refuse(text, "a length in months or years cannot have smaller parts").WithHint("Write whole months, or days alone."))
		}
		return min(int64(parts.Months), calendar.Longest/calendar.LongestMonth+1) * calendar.LongestMonth
	}
	size, step = months(def.Window), months(def.Step)
	if size == 0 && step == 0 {
		return o.Duration("WINDOW", def.Window), o.Duration("STEP", def.Step), false
	}
	if def.Window.Given() && def.Step.Given() && min(size, step) == 0 {
		o.Fail(spec.Refuse(def.Step, "WINDOW and STEP must both be in months or years, or neither").
			WithHint("Write WINDOW '3 months' STEP '1 month', or WINDOW '30 days' STEP '1 day'."))
	}
	return size, step, true
}

// readCalendar reports whether windows of that size lie on the wall clock.
func readCalendar(o *clauses.Options, inMonths bool, size int64) bool {
	on := o.Bool("calendar", inMonths)
	switch {
	case inMonths && !on:
		o.Invalid("calendar", "Months follow the calendar. Leave the option out, or give the window in days.")
	case on && !o.Axis.HasTimers():
		o.Invalid("calendar", "An integer time column has no calendar. Leave the option out.")
	case on && size > calendar.Longest:
		o.Fail(spec.Refuse(o.Definition.Window, "a calendar window can last at most 1,000 years").WithHint("Use a shorter one."))
	default:
		return on
	}
	return false
}

// layOnCalendar gives the grid its origin, and its bounds unless they are evenly spaced.
func (g *Grid) layOnCalendar(o *clauses.Options, zone *time.Location, inMonths bool) {
	a := &o.Axis
	zoned := a.Type.Kind == column.TimestampTZ
	if !zoned {
		zone = time.UTC
	}
	// A zone that has since moved by part of an hour, as Sri Lanka's has, gets the hours that it has now.
	const recentNewYear = calendar.Monday + 8400*axis.Day
	wall := calendar.Monday
	switch {
	case !g.Given && !inMonths && g.Step <= axis.Hour && zoned:
		g.Origin = calendar.Reaches(wall, zone) + (calendar.Offset(wall, zone)-calendar.Offset(recentNewYear, zone))%axis.Hour
	case !g.Given:
		g.Origin = calendar.Reaches(wall, zone) / a.Scale
	case max(g.Origin, -g.Origin) > calendar.Last/a.Scale:
		o.Invalid("origin", "Use an earlier time.")
	default:
		wall = wallClock(o.Definition.Option("origin").Value, g.Origin*a.Scale, zone)
	}
	g.Given, g.scale = true, a.Scale
	if inMonths {
		g.Wall = calendar.Monthly(g.Step*a.Scale/calendar.LongestMonth, wall, zone)
		if g.Wall == nil {
			o.Invalid("origin", "Windows of months start on a day that every month has. Use one from the 1st to the 28th.")
		}
	} else if zoned && g.Step > axis.Hour {
		g.Wall = calendar.Every(g.Step, wall, zone)
	}
}

// wallClock returns what a zone's clocks show at an origin, or the time that its text
// names if they skipped that.
func wallClock(text string, origin int64, zone *time.Location) int64 {
	written, instant := column.NewVector(column.Of(column.Timestamp)), column.NewVector(column.Of(column.TimestampTZ))
	if written.ParseText([]byte(text), nil) == nil && instant.AppendCast(written, 0, 1, zone) == nil && instant.Ints[0] == origin {
		return written.Ints[0]
	}
	return origin + calendar.Offset(origin, zone)
}
