package detect

import (
	"math/bits"
	"slices"
)

// cyclesKept is the number of cycles from which a usual value is taken.
const cyclesKept = 5

// point is a value at a position, which counts bins.
type point struct{ position, value float64 }

// at is the value at a position on the line from p through q.
func (p point) at(position float64, q point) float64 {
	if q.position == p.position {
		return p.value
	}
	return p.value + float64((q.value-p.value)*((position-p.position)/(q.position-p.position)))
}

// add makes a mean of points take in one more, so that it is of count.
func (p *point) add(q point, count float64) {
	p.position, p.value = toward(p.position, q.position, count), toward(p.value, q.value, count)
}

// locate cuts each period into equal bins, no more than it has units of time. It
// returns the number of a time's bin, and its place in that from 0 to 1.
func locate(time, period, bins int64) (number int64, place float64) {
	cycle, phase := divide(time, period)
	high, low := bits.Mul64(uint64(phase), uint64(bins))
	whole, rest := bits.Div64(high, low, uint64(period))
	return cycle*bins + int64(whole), float64(rest) / float64(period)
}

// bin is what a signal did in one short stretch of its cycle.
type bin struct {
	// values has its mean in each of the latest cycles, the newest first.
	values [cyclesKept]float64
	cycles int
	// usual has their mean without the highest and the lowest, at the place
	// within the bin where rows come.
	usual point
}

func (b *bin) add(p point) {
	copy(b.values[1:], b.values[:])
	b.values[0], b.cycles = p.value, min(b.cycles+1, cyclesKept)
	b.usual.position = toward(b.usual.position, p.position, float64(b.cycles))
	all := b.values
	sorted := all[:b.cycles]
	slices.Sort(sorted)
	if len(sorted) >= 3 {
		sorted = sorted[1 : len(sorted)-1]
	}
	b.usual.value = meanOf(sorted)
}

// profile is the shape of a cycle. Bins are numbered on from one cycle to the next.
type profile struct {
	bins []bin
	// now is the bin of the latest rows, and open their mean, with its place in that bin.
	now, rows int64
	open      point
}

func (p *profile) bin(number int64) *bin {
	_, place := divide(number, int64(len(p.bins)))
	return &p.bins[place]
}

// usual is the value at a place in a bin that an earlier cycle reached.
func (p *profile) usual(number int64, place float64) float64 {
	b, side := p.bin(number), int64(1)
	if place < b.usual.position {
		side = -1
	}
	neighbor := p.bin(number + side)
	if neighbor.cycles == 0 {
		return b.usual.value
	}
	return b.usual.at(place, point{neighbor.usual.position + float64(side), neighbor.usual.value})
}

// add takes a row. If it follows the last without a gap, the bins between them are
// filled along a straight line, so that rows may come at any times.
func (p *profile) add(number int64, row point, follows bool) {
	if p.rows > 0 && number != p.now {
		p.bin(p.now).add(p.open)
		if ahead := number - p.now; follows && ahead <= int64(len(p.bins)/2) {
			for i := int64(1); i < ahead; i++ {
				p.bin(p.now + i).add(point{0.5, p.open.at(float64(i)+0.5, point{float64(ahead) + row.position, row.value})})
			}
		}
		p.rows = 0
	}
	if p.rows == 0 {
		p.now, p.open = number, row
	}
	p.rows++
	p.open.add(row, float64(p.rows))
}

func (p *profile) fields(c *coder) {
	c.integer(&p.now)
	c.counts(&p.rows)
	c.floats(&p.open.position, &p.open.value)
	for i := range p.bins {
		b := &p.bins[i]
		c.index(&b.cycles, cyclesKept)
		if b.cycles > 0 {
			c.list(b.values[:b.cycles])
			c.floats(&b.usual.position, &b.usual.value)
		}
	}
}
