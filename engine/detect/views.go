package detect

import "math"

// levelViews ask whether a signal is where it has been before.
type levelViews struct {
	extremes extremes
	// quick is the mean of the last 8 values or so, and slow of the last 16.
	quick, slow float64
	// reach has the past of quick, and outside how far it has left that.
	reach   reach
	outside tail
	// hours has the past of slow, and offHour how far it has left that.
	hours   hours
	offHour tail
	// excused counts down the rows in which a level reached in a gap is learned.
	excused int64
}

// next must be the first to note anything in f.
func (l *levelViews) next(f *findings, past *forecast, m *miss, wall int64, x float64) {
	rows, rounding, usual := past.pace.rows, m.rounding, f.usual
	unit := m.unit + float64(0.1*past.spread)
	credible := l.extremes.credible()
	if rows == 1 || m.drifted {
		l.quick, l.slow = x, x
	}
	l.quick = credible.limit(toward(l.quick, credible.limit(x), 8))
	l.slow = credible.limit(toward(l.slow, credible.limit(x), 16))

	f.note(&l.extremes.highs, x-rounding, unit, High, usual)
	f.note(&l.extremes.lows, -x-rounding, unit, Low, usual)
	l.extremes.add(x)
	// leave notes a mean that has left a range. It counts only as far as the row
	// itself is outside, so that one spike does not score for many rows.
	leave := func(t *tail, b bounds, mean float64, up, down Kind, delay int) {
		excess := b.excess(mean)
		size := max(math.Abs(excess)-float64(8*rounding), 0)
		if size > 0 {
			f.note(t, min(size, math.Abs(b.excess(x)))-rounding, unit, signed(excess, up, down), b)
		}
		t.add(size, delay)
	}
	// A signal that often reaches new ground does so in all these views together. One
	// that does not may stray slowly from its hours, and that must not be learned as it grows.
	wandering, delay := max(l.outside.positive()-12, 0), 0
	if wandering <= 10 && l.offHour.rows > 1024 {
		delay = longestDelay
	}
	// Before this a wild value may still be in the means.
	if rows > 3*blockRows {
		if l.reach.rows > 0 {
			leave(&l.outside, l.reach.all, l.quick, High, Low, 0)
		}
		l.reach.add(l.quick)
		known := l.hours.add(wall, l.slow)
		if known {
			leave(&l.offHour, l.hours.usual, l.slow, HighForHour, LowForHour, delay)
		}
	}
	if m.drifted {
		l.excused = 2 * blockRows
	}
	if l.excused > 0 {
		l.excused--
		*f = findings{usual: usual}
	}
	f.sum /= 1 + float64(float64(wandering)/32)
}

func (l *levelViews) fields(c *coder) {
	c.parts(&l.extremes, &l.reach, &l.outside, &l.hours, &l.offHour)
	c.floats(&l.quick, &l.slow)
	c.counts(&l.excused)
}

// noiseViews ask whether a signal moves more or less than it used to.
type noiseViews struct {
	// noise is the mean size of the last 8 errors or so, and noisy its past.
	noise float64
	noisy tail
	// step is the mean size of the last 16 steps or so, and usualStep of the last 256.
	// quiet has the past of their ratio.
	last, step, usualStep float64
	quiet                 tail
	// moving is the share of steps that are not far smaller than usual.
	moving float64
	// still counts the rows since the value last changed.
	still int64
}

func (n *noiseViews) next(f *findings, past *forecast, m *miss, x float64, usual bounds) {
	rows, rounding, size := past.pace.rows, m.rounding, math.Abs(m.error)
	most := float64(10 * past.errors.ordinary())
	n.noise = min(toward(n.noise, min(size, most), 8), most)
	f.note(&n.noisy, min(n.noise, 2*size)-rounding, m.unit/3, Noisy, usual)
	n.noisy.add(n.noise, 0)

	if rows == 1 {
		n.last = x
	}
	step := min(math.Abs(x-n.last), most)
	n.still++
	if x != n.last {
		n.last, n.still = x, 0
	}
	n.step = min(toward(n.step, step, span(rows, 16)), most)
	n.usualStep = min(toward(n.usualStep, step, span(rows, 256)), most)
	n.moving = share(n.moving, step > float64(n.usualStep/4)+rounding, span(rows, 256))
	calm, kind := n.usualStep/(n.step+float64(0.02*n.usualStep)+rounding), Quiet
	if n.still >= 8 {
		kind = Flat
	}
	// A lull means little in a signal that seldom moves. It comes on slowly, so it is learned late.
	f.note(&n.quiet, calm, 0.05/(square(square(n.moving))+1e-6), kind, usual)
	n.quiet.add(calm, 3)
}

func (n *noiseViews) fields(c *coder) {
	c.parts(&n.noisy, &n.quiet)
	c.floats(&n.noise, &n.last, &n.step, &n.usualStep, &n.moving)
	c.counts(&n.still)
}
