package detect

import (
	"math"
	"unsafe"
)

// Cycle gives the usual value at each point of a cycle, and a band around it. The
// value is the profile of the last five cycles on top of a slowly moving level. It
// is known from the second cycle on, and the band from the third.
type Cycle struct {
	period int64
	// onWall is set if the cycle lies on the wall clock.
	onWall  bool
	pace    pace
	profile profile
	level   float64
	band    band
	// echo and power give how much of what was special about the last cycle comes again.
	echo, power float64
	// The signal has been outside the band for that many rows that opened a bin,
	// and for that many bins.
	outsideRows, outsideBins int64
}

// Expectation is what a Cycle expected of a reading. A part that is not known is NaN.
type Expectation struct {
	// The band reaches from Low to High.
	Value, Low, High float64
}

// NewCycle returns a detector for a positive period, in the unit of Time.Instant.
// If there is a wall clock, a cycle that fits into days or is made of them follows it.
func NewCycle(period int64, hasWall bool) *Cycle {
	// Bins are of 5 minutes in a day, and of 15 in a week.
	bins := min(max(period/(hour/4), 288), 672, period)
	return &Cycle{period: period, onWall: hasWall && (day%period == 0 || period%day == 0), profile: profile{bins: make([]bin, bins)}}
}

// Next returns what was expected at a time, with a band that one reading in
// 10^score leaves, and then learns the reading.
func (c *Cycle) Next(t Time, x, score float64) Expectation {
	e := Expectation{math.NaN(), math.NaN(), math.NaN()}
	x, finite := usable(x)
	if !finite {
		return e
	}
	gap := c.pace.advance(t.Instant)
	if !c.onWall {
		t.Wall = t.Instant
	}
	bins := int64(len(c.profile.bins))
	number, place := locate(t.Wall, c.period, bins)
	_, within := divide(number, bins)
	b, sector, moved := c.profile.bin(number), within*sectors/bins, number-c.profile.now
	if b.cycles == 0 {
		c.profile.add(number, point{place, x - c.level}, gap <= 4)
		return e
	}

	plain := c.level + c.profile.usual(number, place)
	special := clamp(b.values[0]-b.usual.value, -c.band.credible(), c.band.credible())
	value := plain
	if c.power > 0 {
		value += float64(special * clamp(c.echo/c.power-0.1, 0, 1))
	}
	rounding := float64(16 * resolution(value))
	if gap > 4 && moved > bins/8 && c.band.persistence() > 4 {
		// A signal that wanders may be anywhere after a long gap.
		c.level += x - value - c.band.last
	} else {
		e.Value = value
		if b.cycles >= 2 {
			width := c.band.width(sector, score) + rounding
			e.Low, e.High = value-width, value+width
		}
		if moved != 0 {
			c.learn(x-value, sector, min(max(moved, 1), bins), rounding)
			c.learnEcho(x-plain, special)
		}
	}
	c.profile.add(number, point{place, x - c.level}, gap <= 4)
	return e
}

// learn takes the error of the first row in a bin, which comes that many bins after the last.
func (c *Cycle) learn(miss float64, sector, moved int64, rounding float64) {
	bins := int64(len(c.profile.bins))
	if math.Abs(miss) <= rounding {
		miss = 0
	}
	if math.Abs(miss) > c.band.width(sector, 3) {
		c.outsideRows, c.outsideBins = c.outsideRows+1, c.outsideBins+min(moved, bins/8+1)
	} else {
		c.outsideRows, c.outsideBins = 0, 0
	}
	// A fault must not widen the band, nor drag it along, until it has lasted a cycle.
	if c.outsideRows <= blockRows/2 {
		c.band.add(sector, miss)
	}
	if c.outsideBins >= bins {
		c.level, c.outsideRows, c.outsideBins = c.level+miss, 0, 0
	} else if c.band.errors.size >= 2 {
		limit := float64(1.5 * c.band.overall.mean)
		c.level = toward(c.level, c.level+clamp(miss, -limit, limit), max(float64(bins)/float64(4*moved), 3))
	}
}

func (c *Cycle) learnEcho(miss, special float64) {
	if c.band.evened.ranks() && c.outsideRows == 0 {
		c.echo, c.power = toward(c.echo, float64(miss*special), 1024), toward(c.power, square(special), 1024)
	}
}

// Size implements State.
func (c *Cycle) Size() int64 {
	return int64(unsafe.Sizeof(*c)) + int64(len(c.profile.bins))*int64(unsafe.Sizeof(bin{}))
}

func (c *Cycle) fields(to *coder) {
	to.parts(&c.pace, &c.profile, &c.band)
	to.floats(&c.level, &c.echo, &c.power)
	to.counts(&c.outsideRows, &c.outsideBins)
}
