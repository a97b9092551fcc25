package load

import (
	"context"
	"slices"
	"sort"
	"time"

	"tocsin/storage/column"
)

// offsets returns how far east a zone is, in microseconds, at the instants when
// its clocks show local. There are two, the earlier first, in the hour that
// repeats when they go back, and none in the hour that they skip.
func offsets(local int64, zone *time.Location) (east [2]int64, n int) {
	const day = 86400e6
	at := func(instant int64) int64 {
		_, seconds := time.UnixMicro(instant).In(zone).Zone()
		return int64(seconds) * 1e6
	}
	before, after := at(local-day), at(local+day)
	if before == after {
		return [2]int64{before}, 1
	}
	east[0] = before
	for _, offset := range [...]int64{before, after} {
		if at(local-offset) == offset {
			east[n] = offset
			n++
		}
	}
	return east, n
}

// rowRange is from one row of a file to another, both included.
type rowRange struct{ first, last int64 }

func covers(ranges []rowRange, row int64) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].last >= row })
	return i < len(ranges) && ranges[i].first <= row
}

// settleClocks reads a file again, if it has local times of a zone whose clocks
// change. It refuses those that are no instant, and decides those that are two.
func (l *loader) settleClocks(ctx context.Context, f *file) error {
	if since, until := time.Now().In(l.zone).ZoneBounds(); since.IsZero() && until.IsZero() {
		return nil
	}
	var clocks []*clock
	for i, d := range f.fields {
		if d.target != nil && d.target.Type.Kind == column.TimestampTZ && !d.verbatim &&
			(d.kinds[column.Timestamp] > 0 || d.clock != nil || l.Epoch == "excel") {
			clocks = append(clocks, &clock{loader: l, field: d, place: i})
		}
	}
	if clocks == nil {
		return nil
	}
	err := f.scan(ctx, func(number int64, row []cell) error {
		for _, c := range clocks {
			if err := c.take(number, row); err != nil {
				return err
			}
		}
		return nil
	})
	for i := 0; i < len(clocks) && err == nil; i++ {
		err = clocks[i].settle(nil)
	}
	return err
}

// clock follows one column of local times.
type clock struct {
	loader *loader
	field  *field
	place  int

	// previous is the last time that was one instant, and repeats counts its rows.
	previous int64
	repeats  int
	// run has the rows since then, which are all in one repeated hour of length shift.
	run   []reading
	shift int64
	first spot
	// level has the run's rows in full, for as long as they all have the same time.
	level []record
}

type reading struct{ row, local int64 }

func (c *clock) take(number int64, row []cell) error {
	l, d := c.loader, c.field
	written, problem := l.cellOf(d, c.place, row)
	text := ""
	if problem == "" && written.shape != absent {
		text, problem = l.spellMoment(d, written.text)
	}
	if problem != "" {
		return spot{number, written.text}.refuse(d.name, "%s", problem)
	}
	if momentKind(text, &d.scratch) != column.Timestamp {
		return nil
	}
	local := localMicros(text, &d.scratch)
	east, instants := offsets(local, l.zone)
	if instants == 0 {
		return spot{number, written.text}.refuse(d.name, "does not exist in %s, whose clocks went forward then\n"+
			"Correct the row or the zone; a clock that never changes has an offset, such as --timezone=%s",
			l.zone, time.Unix(0, 0).In(time.FixedZone("", int(east[0]/1e6))).Format("-07:00"))
	}
	if len(c.run) > 0 && (instants == 1 || max(local-c.run[0].local, c.run[0].local-local) > c.shift) {
		if err := c.settle(&local); err != nil {
			return err
		}
	}
	if instants == 1 {
		if local != c.previous {
			c.previous, c.repeats = local, 0
		}
		c.repeats++
		return nil
	}
	c.first.keep(number, written.text)
	if len(c.level) == len(c.run) && (len(c.run) == 0 || local == c.run[0].local) {
		c.level = append(c.level, newRecord(number, row))
	}
	c.run, c.shift = append(c.run, reading{number, local}), east[0]-east[1]
	return nil
}

// settle ends the run, given the time that follows it if there is one.
func (c *clock) settle(next *int64) error {
	if len(c.run) == 0 {
		return nil
	}
	var earlier []reading
	direction := c.direction(next)
	switch turn := c.turn(direction, next); {
	case turn > 0 && direction > 0:
		earlier = c.run[:turn]
	case turn > 0:
		earlier = c.run[turn:]
	case c.loader.RepeatedHour == "earlier":
		earlier = c.run
	case c.loader.RepeatedHour == "":
		return c.first.refuse(c.field.name, "occurs twice in %s, whose clocks went back then, and the order of the rows does not show which is meant\n"+
			"Say which with --repeated-hour earlier or --repeated-hour later", c.loader.zone)
	}
	if len(earlier) > 0 {
		c.field.earlier = append(c.field.earlier, rowRange{earlier[0].row, earlier[len(earlier)-1].row})
	}
	c.run, c.level, c.first, c.repeats = nil, nil, spot{}, 0
	return nil
}

// direction is 1 if the rows around the run are oldest first, -1 if newest first, and else 0.
func (c *clock) direction(next *int64) int64 {
	sign := func(x int64) int64 { return max(-1, min(x, 1)) }
	var votes int64
	if c.repeats > 0 {
		votes += sign(c.run[0].local - c.previous)
	}
	if next != nil {
		votes += sign(*next - c.run[0].local)
	}
	if c.repeats == 0 && next == nil {
		for i := 1; i < len(c.run); i++ {
			votes += sign(c.run[i].local - c.run[i-1].local)
		}
	}
	return sign(votes)
}

// turn returns the place in the run where the clocks changed, or 0 if it does not show.
func (c *clock) turn(direction int64, next *int64) int {
	var steps, leaps []int // against the direction; a leap is too long for mere disorder
	for i := 1; i < len(c.run); i++ {
		back := direction * (c.run[i-1].local - c.run[i].local)
		if back > 0 {
			steps = append(steps, i)
		}
		if back > c.shift/2 {
			leaps = append(leaps, i)
		}
	}
	switch half, local := len(c.run)/2, c.run[0].local; {
	case direction == 0:
	case len(leaps) == 1:
		return leaps[0]
	case len(steps) == 1 && direction*(c.run[steps[0]-1].local-c.run[steps[0]].local) >= c.shift/6:
		return steps[0]
	// What remains is hourly readings, of which each source has two.
	case len(c.level) != 2*half || len(c.run) != 2*half:
	case c.repeats > 0 && (c.repeats != half || local-c.previous != direction*c.shift):
	case next != nil && *next-local != direction*c.shift:
	case half == 1 || c.sourcesRepeat():
		return half
	}
	return 0
}

// sourcesRepeat reports whether some column names different sources in the first
// half of the run, and the same ones again in the second.
func (c *clock) sourcesRepeat() bool {
	half := len(c.level) / 2
	for i := range c.level[0].texts {
		var names []string
		for _, r := range c.level {
			names = append(names, r.at(i))
		}
		first, second := slices.Sorted(slices.Values(names[:half])), slices.Sorted(slices.Values(names[half:]))
		if slices.Equal(first, second) && len(slices.Compact(first)) == half {
			return true
		}
	}
	return false
}
