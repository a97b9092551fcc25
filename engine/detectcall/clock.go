package detectcall

import (
	"math"
	"time"

	"tocsin/engine/detect"
	"tocsin/storage/column"
)

const (
	microsecondsInHour = 3_600_000_000
	microsecondsInDay  = 24 * microsecondsInHour
)

// Clock is how an engine tells a row's time.
type Clock struct {
	// Kind is that of the TIME column.
	Kind column.Kind
	// Zone is where a timestamptz has its time of day.
	Zone *time.Location
}

// hasWall is false of an integer column, whose unit has no known length.
func (c Clock) hasWall() bool { return !c.Kind.IsInteger() }

// scale is one step of the TIME column in the unit of detect.Time.Instant.
func (c Clock) scale() int64 {
	if c.Kind == column.Date {
		return microsecondsInDay
	}
	return 1
}

// clockReader remembers the zone's offset, which holds for instants in [from, to).
type clockReader struct {
	Clock
	offset, from, to int64
}

func (c *clockReader) read(t int64) detect.Time {
	switch c.Kind {
	case column.Date:
		const mostDays = math.MaxInt64 / microsecondsInDay
		t = min(max(t, -mostDays), mostDays) * microsecondsInDay
		return detect.Time{Instant: t, Wall: t}
	case column.Timestamp:
		return detect.Time{Instant: t, Wall: t}
	case column.TimestampTZ:
		if t < c.from || t >= c.to {
			c.findOffset(t)
		}
		return detect.Time{Instant: t, Wall: t + c.offset}
	}
	return detect.Time{Instant: t}
}

func (c *clockReader) findOffset(t int64) {
	local := time.UnixMicro(t).In(c.Zone)
	_, seconds := local.Zone()
	start, end := local.ZoneBounds()
	c.offset, c.from, c.to = int64(seconds)*1e6, math.MinInt64, math.MaxInt64
	if !start.IsZero() {
		c.from = start.UnixMicro()
	}
	if !end.IsZero() {
		c.to = end.UnixMicro()
	}
}
