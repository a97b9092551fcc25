package detect

import "math"

// sectors is the number of parts of a cycle that have their own spread.
const sectors = 24

// band is how far a signal strays from what a Cycle expects. It learns from one
// row in each bin, so that it looks back as many cycles whatever the rate of rows.
type band struct {
	// overall is the mean size of the errors, spreads that in each sector, and
	// steps that of their differences from the last.
	overall, steps spread
	spreads        [sectors]spread
	last           float64
	// errors has the greatest errors, and evened the same with the sectors evened out.
	errors, evened tail
}

type spread struct {
	mean  float64
	count int64
}

func (s *spread) add(size, most float64, over int64) {
	s.count++
	s.mean = min(toward(s.mean, min(size, most), span(s.count, over)), most)
}

func (s *spread) fields(c *coder) {
	c.floats(&s.mean)
	c.counts(&s.count)
}

// relative is a sector's spread as a multiple of the overall one. A sector that has
// seen little takes after the others.
func (b *band) relative(sector int64) float64 {
	if b.overall.mean == 0 {
		return 1
	}
	s := b.spreads[sector]
	return toward(1, min(s.mean/b.overall.mean, sectors), 1.25+8/float64(s.count+1))
}

// persistence is 1 if errors are independent, and more the longer they last.
func (b *band) persistence() float64 {
	if b.overall.mean <= b.steps.mean {
		return 1
	}
	return min(b.overall.mean/b.steps.mean, blockRows)
}

// width is the size of error that one row in 10^score exceeds, or NaN if it is not known.
func (b *band) width(sector int64, score float64) float64 {
	if !b.evened.ranks() {
		return math.NaN()
	}
	return float64(b.relative(sector) * b.evened.level(score+log10(b.persistence())))
}

// credible is the size to which an error is limited before it goes into a mean.
func (b *band) credible() float64 { return float64(2 * b.errors.ordinary()) }

func (b *band) add(sector int64, miss float64) {
	size, most := math.Abs(miss), b.credible()
	b.evened.add(size/b.relative(sector), 0)
	b.errors.add(size, 0)
	b.spreads[sector].add(size, most, 64)
	b.overall.add(size, most, 1024)
	b.steps.add(math.Abs(miss-b.last), most, 1024)
	b.last = miss
}

func (b *band) fields(c *coder) {
	c.parts(&b.overall, &b.steps, &b.errors, &b.evened)
	c.floats(&b.last)
	for i := range b.spreads {
		b.spreads[i].fields(c)
	}
}
