package detect

import "math"

const (
	// horizon is the number of rows after which a detector has forgotten a value.
	horizon = 8192
	// warmUp is the number of rows that a tail needs before it ranks one.
	warmUp = 100
	// A tail keeps the peaks of tailSize blocks, of blockRows each.
	tailSize  = 32
	blockRows = 16
	// longestDelay is the most blocks for which a tail can put off learning.
	longestDelay = 4
)

// tail is the upper end of a quantity's distribution over the horizon. Ranking
// against it assumes no shape, which is what lets one threshold suit all signals.
// A block of rows gives only its peak, so that one long event cannot fill the tail.
type tail struct {
	rows int64
	// peaks are in descending order. born has the low bits of their blocks' numbers.
	peaks [tailSize]float64
	born  [tailSize]uint16
	size  int
	// waiting has the peak of the open block, and then those not yet learned.
	waiting [longestDelay + 1]float64
}

// add takes a value, which counts once its block and delay more have ended.
func (t *tail) add(v float64, delay int) {
	if t.rows%blockRows == 0 || v > t.waiting[0] {
		t.waiting[0] = v
	}
	t.rows++
	if t.rows%blockRows == 0 {
		t.endBlock(delay)
	}
}

func (t *tail) endBlock(delay int) {
	block, peak := t.rows/blockRows, t.waiting[delay]
	copy(t.waiting[1:], t.waiting[:])
	if block <= int64(delay) {
		return
	}
	for i, born := range t.born[:t.size] {
		if uint16(block)-born >= horizon/blockRows {
			copy(t.peaks[i:], t.peaks[i+1:])
			copy(t.born[i:], t.born[i+1:])
			t.size--
			break
		}
	}
	i := t.size
	for i > 0 && t.peaks[i-1] <= peak {
		i--
	}
	if i < tailSize {
		copy(t.peaks[i+1:], t.peaks[i:])
		copy(t.born[i+1:], t.born[i:])
		t.peaks[i], t.born[i], t.size = peak, uint16(block), min(t.size+1, tailSize)
	}
}

// ordinary is a high value that a few wild ones cannot move: the peak that a
// quarter of the others exceed. It is infinite until there are two.
func (t *tail) ordinary() float64 {
	if t.size < 2 {
		return math.Inf(1)
	}
	return t.peaks[max(t.size/4, 1)]
}

// latest is the greatest value in the open block and the one before.
func (t *tail) latest() float64 { return max(t.waiting[0], t.waiting[1]) }

// positive is the number of peaks above zero.
func (t *tail) positive() (n int) {
	for n < t.size && t.peaks[n] > 0 {
		n++
	}
	return n
}

// ranks is false while the tail has seen too little.
func (t *tail) ranks() bool { return t.rows >= warmUp && t.size >= 2 }

// floor is the value at or below which the tail has nothing to say.
func (t *tail) floor() float64 {
	if !t.ranks() {
		return math.Inf(1)
	}
	return t.peaks[t.size-1]
}

// surprise says how far into the tail v lies: 0 at the floor, about 1.5 at the
// highest peak, and steepness more for each tenfold of the tail's width beyond
// that. unit is added to the width, and must be positive.
func (t *tail) surprise(v, unit, steepness float64) float64 {
	floor := t.floor()
	if v <= floor {
		return 0
	}
	above := 0
	for t.peaks[above] >= v {
		above++
	}
	below := t.peaks[above]
	beyond := float64(steepness * log10(1+min((v-below)/(below-floor+unit), 1e4)))
	if above == 0 {
		return log10(float64(t.size)) + beyond
	}
	next := t.peaks[above-1]
	rank := float64(above) + (next-v)/(next-below)
	// Peaks that dwarf v were events of another kind, and must not hide it.
	apart := clamp(((next-floor)/(v-floor+unit)-4)/12, 0, 1)
	return log10(float64(t.size)/rank) + float64(apart*beyond)
}

// powerLaw is the steepness of the heaviest tail that scores allow for beyond the
// highest peak: that of Student's t with 3 degrees of freedom.
const powerLaw = 3

// rarity is the score of v: minus the logarithm of the share of rows that reach
// it. It is 0 at or below the floor.
func (t *tail) rarity(v, unit float64) float64 {
	if v <= t.floor() {
		return 0
	}
	return t.surprise(v, unit, powerLaw) + log10(span(t.rows, horizon)/float64(t.size))
}

// level is a value that about one row in 10^score exceeds, on a tail that ranks. It
// follows a power law through the floor and the ordinary peak, so that a few wild
// peaks do not move it.
func (t *tail) level(score float64) float64 {
	rank, ordinary := float64(max(t.size/4, 1)+1), t.ordinary()
	own := log10(span(t.rows, horizon) / rank)
	if ordinary == 0 {
		// The quantity is nearly always 0, and only its few peaks tell anything.
		return t.peaks[int(clamp(span(t.rows, horizon)/exp10(score), 1, rank-1))]
	}
	if score <= own {
		return float64(ordinary * math.Sqrt(score/own))
	}
	width := (ordinary - t.floor()) / (1 - math.Sqrt(math.Sqrt(rank/float64(t.size+1))))
	return ordinary + float64(width*(exp10(float64((score-own)/4))-1))
}

func (t *tail) fields(c *coder) {
	c.counts(&t.rows)
	c.index(&t.size, tailSize)
	c.list(t.peaks[:t.size])
	c.list(t.waiting[:])
	for i := range t.size {
		born := int(t.born[i])
		c.index(&born, math.MaxUint16)
		t.born[i] = uint16(born)
	}
}
