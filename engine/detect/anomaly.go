package detect

import (
	"unsafe"
)

// Anomaly finds anything unusual. It looks at a signal in several views, ranks
// each against its own past, and adds up the surprises, since a real fault shows
// in several at once. It has no answer for its first 100 readings.
type Anomaly struct {
	forecast forecast
	level    levelViews
	noise    noiseViews
}

// findings is the sum of the views' surprises, and the reason of the greatest.
type findings struct {
	sum, most float64
	kind      Kind
	usual     bounds
}

func (f *findings) note(t *tail, v, unit float64, kind Kind, usual bounds) {
	const steepness = 5
	if v <= t.floor() {
		return
	}
	surprise := t.surprise(v, unit, steepness)
	f.sum += surprise
	if surprise > f.most {
		f.most, f.kind, f.usual = surprise, kind, usual
	}
}

// Next judges a reading and learns it.
func (a *Anomaly) Next(t Time, x float64) Verdict {
	x, finite := usable(x)
	if !finite {
		return noVerdict()
	}
	m := a.forecast.next(t.Instant, x)
	f := findings{usual: a.level.extremes.usual()}
	usual, credible := f.usual, a.level.extremes.credible().limit(x)
	a.level.next(&f, &a.forecast, &m, t.Wall, x)
	a.noise.next(&f, &a.forecast, &m, credible, usual)
	if a.forecast.pace.rows <= warmUp {
		return noVerdict()
	}
	score := a.calibrated(f.sum)
	// A jump alone is weaker evidence than views that agree.
	const rareJump = 3.7
	beyond := m.rarity - rareJump
	if jump := min(m.score, 3+float64(2.5*beyond), 3+float64(0.7*beyond)); jump > min(score, 3) {
		return m.verdict(max(jump, score))
	}
	return Verdict{Score: score, Kind: f.kind, Low: f.usual.low, High: f.usual.high}
}

// calibrated turns a sum of surprises into a score. Its constants make the promise
// hold for the signals on which records are most common: young, sparse and wandering ones.
func (a *Anomaly) calibrated(sum float64) float64 {
	const mature = 2048
	if sum == 0 {
		return 0
	}
	if rows := a.forecast.pace.rows; rows < mature {
		sum /= 1 + float64(0.5*log10(mature/float64(rows)))
	}
	sum /= 1 + float64(0.5*square(square(1-a.noise.moving)))
	if sum <= 3 {
		return sum
	}
	return 3 + float64(1.7*log10(sum/3))
}

// Size implements State.
func (a *Anomaly) Size() int64 { return int64(unsafe.Sizeof(*a)) }

func (a *Anomaly) fields(c *coder) { c.parts(&a.forecast, &a.level, &a.noise) }
