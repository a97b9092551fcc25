package detect

import (
	"math"
	"unsafe"
)

// changeWarmUp is the number of readings for which Change has no answer.
const changeWarmUp = 400

// The rows in a block of each of Change's contrasts.
const shortBlock, longBlock = 8, 32

// Change finds lasting shifts of level: small ones by contrasts of means, and
// sudden ones as jumps that the next rows confirm.
type Change struct {
	forecast forecast
	// latest has the newest value first.
	latest [9]float64
	// moving is the share of rows on which the value changes.
	moving      float64
	short, long contrast
	step        step
}

// Next judges a reading and learns it.
func (c *Change) Next(t Time, x float64) Verdict {
	x, finite := usable(x)
	if !finite {
		return noVerdict()
	}
	m := c.forecast.next(t.Instant, x)
	rows := c.forecast.pace.rows
	c.moving = share(c.moving, x != c.latest[0], span(rows, 256))
	copy(c.latest[1:], c.latest[:])
	c.latest[0] = x
	v := c.step.next(&c.forecast, &m, x)
	if rows > 2*blockRows {
		found := c.compareLevels(&m, x)
		if found.Score >= v.Score {
			v = found
		}
	}
	if rows <= changeWarmUp {
		return noVerdict()
	}
	return v
}

func (c *Change) compareLevels(m *miss, x float64) Verdict {
	// A value counts only as far as the noise could take it from its neighbors.
	sorted, room := c.latest, float64(4*m.deviation)
	middle := median(sorted[:])
	x = clamp(x, middle-room, middle+room)
	// A signal that seldom moves does so in bursts, which are not shifts.
	doubt := 0.0
	if c.moving < 0.4 {
		doubt = float64(4 * log10(0.4/max(c.moving, 1e-3)))
	}
	if m.drifted {
		c.short.excuse(shortBlock)
		c.long.excuse(longBlock)
	}
	// The forecast's errors are a little larger than the noise.
	noise := float64(0.92 * m.deviation)
	short := c.short.next(x, noise, doubt, shortBlock)
	if short.Score > plainShift {
		c.long.cede(longBlock)
	}
	long := c.long.next(x, noise, doubt, longBlock)
	short.Score = max(short.Score, 0)
	if long.Score > short.Score {
		return long
	}
	return short
}

// Size implements State.
func (c *Change) Size() int64 { return int64(unsafe.Sizeof(*c)) }

func (c *Change) fields(to *coder) {
	to.parts(&c.forecast, &c.step, &c.short, &c.long)
	to.list(c.latest[:])
	to.floats(&c.moving)
}

// step is a jump that may turn out to last.
type step struct {
	// age counts the rows since the jump, itself included. It is 0 if there is none.
	age  int64
	jump miss
	// trend is the mean step before it.
	trend float64
}

// next gives the jump's score once, when four more rows have stayed with it.
func (s *step) next(past *forecast, m *miss, x float64) Verdict {
	switch {
	case m.score > 2 && (s.age == 0 || math.Abs(m.error) > math.Abs(s.jump.error)):
		*s = step{1, *m, meanOf(past.steps[1:])}
	case s.age == 0:
	case (x-s.jump.forecast-float64(s.trend*float64(s.age)))/s.jump.error < 0.3:
		s.age = 0
	case s.age < 4:
		s.age++
	default:
		s.age = 0
		v := s.jump.verdict(s.jump.score)
		v.Kind = signed(s.jump.error, ShiftUp, ShiftDown)
		return v
	}
	return Verdict{}
}

func (s *step) fields(c *coder) {
	c.counts(&s.age)
	c.floats(&s.jump.forecast, &s.jump.deviation, &s.jump.error, &s.jump.score, &s.trend)
}
