package detect

import "math"

// order is the number of steps from which the next is forecast.
const order = 16

// forecast predicts each value from the steps before it, with weights that it
// learns by normalized least mean squares. So it follows trends, short cycles
// and the pull of noise back to its mean.
type forecast struct {
	pace pace
	// steps has the newest first.
	weights, steps [order]float64
	// last is the previous value. If that was an outlier, excess is the part of
	// it that was not believed; the next value shows whether it lasts.
	last, excess float64
	// variance is that of recent errors, and errors has the greatest.
	variance float64
	errors   tail
	// center and spread are the mean of the values and their mean distance from it.
	center, spread float64
}

// miss is how a value differed from its forecast.
type miss struct {
	// forecast and deviation are what was expected of the value and of the error.
	forecast, deviation float64
	// error is less than the plain difference after a gap, and 0 within rounding.
	error float64
	// rounding is a difference that means nothing for this signal, and unit one that is
	// small for it and for this error. Neither is 0.
	rounding, unit float64
	// rarity is that of the error among all in the horizon. score is the same, or less
	// if the error is ordinary beside the latest ones.
	rarity, score float64
	// drifted is set if the signal moved far in a gap, but no farther than it may.
	drifted bool
}

// next judges a value and learns it.
func (f *forecast) next(time int64, x float64) miss {
	const learningRate = 0.05
	gap := f.pace.advance(time)
	if f.pace.rows == 1 {
		f.last, f.center = x, x
	}
	var predicted, energy float64
	for i, step := range &f.steps {
		predicted += float64(f.weights[i] * step)
		energy += square(step)
	}
	m := miss{forecast: f.last + predicted, deviation: math.Sqrt(f.variance)}
	if back := m.forecast - f.excess; math.Abs(x-back) < math.Abs(x-m.forecast) {
		m.forecast = back
	}
	m.error = x - m.forecast
	limit := max(4*m.deviation, f.errors.ordinary())
	if gap > 1.5 {
		far := math.Abs(m.error) > 3*m.deviation
		m.error = f.acrossGap(m.error, predicted, gap)
		m.drifted = far && math.Abs(m.error) <= limit
	}
	m.rounding = resolution(max(math.Abs(x), math.Abs(f.last))) + float64(1e-4*m.deviation)
	f.judge(&m)
	f.errors.add(math.Abs(m.error), 0)

	believed := clamp(m.error, -limit, limit)
	if believed != 0 {
		gain := learningRate * believed / (energy + square(believed))
		for i, step := range &f.steps {
			f.weights[i] += float64(gain * step)
		}
	}
	copy(f.steps[1:], f.steps[:])
	// No step is believed that is far beyond all before it, so the forecasts cannot run away.
	most := float64(1e3*limit) + math.Abs(x-f.last)
	f.steps[0] = clamp(predicted+believed, -most, most)
	if x == f.last {
		f.steps[0] = 0
	}
	f.last, f.excess = x, m.error-believed
	f.learnSpread(x-f.excess, believed)
	return m
}

// acrossGap is the error of a value that comes gap usual steps after the last.
// The trend may have gone on, and a signal that wanders has had time to.
func (f *forecast) acrossGap(plain, predicted, gap float64) float64 {
	if onward := plain - float64(predicted*(gap-1)); math.Abs(onward) < math.Abs(plain) {
		plain = onward
	}
	wander := 3*f.spread/(math.Sqrt(f.variance)+resolution(f.last)) - 1.5
	return plain / max(min(gap/2, wander), 1)
}

// judge completes a miss that has its error.
func (f *forecast) judge(m *miss) {
	if math.Abs(m.error) <= m.rounding {
		m.error = 0
	}
	size := math.Abs(m.error)
	// The peaks of a signal that is mostly still say little about how large an event may be.
	still := clamp(1.2-f.errors.floor()/(m.deviation+m.rounding), 0.05, 1)
	m.unit = float64(0.3*m.deviation) + float64(0.2*still*size) + m.rounding
	// An event that repeats exactly must not set a record each time by a hair.
	m.rarity = f.errors.rarity(float64(0.98*size)-m.rounding, m.unit)
	if m.rarity > 0 {
		// The tail of Student's t with 16 degrees of freedom. The rest of a burst is no news.
		z := min(size/max(m.deviation, f.errors.latest()/5), 1e6)
		m.score = min(m.rarity, 8*log10(1+float64(square(z)/16)))
	}
}

func (f *forecast) learnSpread(x, believed float64) {
	rows, ordinary := f.pace.rows, f.errors.ordinary()
	f.variance = toward(f.variance, square(believed), span(rows, 200))
	most := float64(10 * (f.spread + ordinary))
	away := clamp(x-f.center, -most, most)
	f.center = toward(f.center, f.center+away, span(rows, 1024))
	f.spread = toward(f.spread, math.Abs(away), span(rows, 1024))
	// A wild value among the first rows had nothing to be compared with. Undo it now.
	f.variance = min(f.variance, square(ordinary))
	if rows == 4*blockRows && f.spread > 1e3*ordinary {
		f.center, f.spread = x, ordinary
	}
}

// verdict takes the miss for a jump.
func (m *miss) verdict(score float64) Verdict {
	room := float64(3 * m.deviation)
	v := Verdict{Score: score, Low: m.forecast - room, High: m.forecast + room}
	if score > 0 {
		v.Kind = signed(m.error, JumpUp, JumpDown)
	}
	return v
}

func (f *forecast) fields(c *coder) {
	c.parts(&f.pace, &f.errors)
	c.list(f.weights[:])
	c.list(f.steps[:])
	c.floats(&f.last, &f.excess, &f.variance, &f.center, &f.spread)
}
