package aggregate

import (
	"math"

	"tocsin/storage/column"
)

// floatSum is a sum in twice the precision of a float, hi + lo, so that it
// rounds once, when it is read.
type floatSum struct {
	hi, lo float64
	// n counts the terms. It is negated once a huge one has come: the sum is
	// then kept divided by hugeScale, where only a real infinity makes it infinite.
	n int64
}

const (
	huge      = 0x1p959
	hugeScale = 0x1p64
	// Fewer terms than this cannot make lo large enough to round the sum of a
	// constant series.
	looseTerms = 1 << 24
)

// twoSum returns a+b rounded, and exactly what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

func floatTerm(x float64) floatSum {
	if math.Abs(x) < huge {
		return floatSum{hi: x, n: 1}
	}
	return floatSum{hi: x / hugeScale, n: -1}
}

func (s floatSum) count() int64 { return max(s.n, -s.n) }

func (s floatSum) scaled() floatSum {
	if s.n < 0 {
		return s
	}
	return floatSum{s.hi / hugeScale, s.lo / hugeScale, -s.n}
}

func (s floatSum) scale() float64 {
	if s.n < 0 {
		return hugeScale
	}
	return 1
}

func mergeFloatSums(a, b floatSum) floatSum {
	switch {
	case a.n == 0:
		return b
	case b.n == 0:
		return a
	case a.n < 0 || b.n < 0:
		a, b = a.scaled(), b.scaled()
		if !isFinite(a.hi + b.hi) {
			return floatSum{hi: a.hi + b.hi, n: a.n + b.n}
		}
	}
	hi, lo := twoSum(a.hi, b.hi)
	hi, lo = twoSum(hi, lo+(a.lo+b.lo))
	return floatSum{hi, lo, a.n + b.n}
}

// times returns the sum of n terms that are all x.
func times(x float64, n int64) floatSum {
	s := floatTerm(x)
	hi := s.hi * float64(n)
	if isFinite(hi) {
		s.lo = math.FMA(s.hi, float64(n), -hi)
	}
	s.hi, s.n = hi, s.n*n
	return s
}

func addFloats(states []floatSum, slots []int32, in *rows, from int) {
	xs := in.x.floats[from:][:len(slots)]
	for i, slot := range slots {
		s, x := &states[slot], xs[i]
		if uint64(s.n) >= looseTerms || x >= huge || x <= -huge {
			*s = mergeFloatSums(*s, floatTerm(x))
			continue
		}
		hi, lost := twoSum(s.hi, x)
		s.hi, s.lo, s.n = hi, s.lo+lost, s.n+1
	}
}

// total is NaN if there are no terms, or if finite ones overflow.
func (s floatSum) total() float64 {
	if s.n == 0 {
		return math.NaN()
	}
	return checked((s.hi+s.lo)*s.scale(), s.hi, 0)
}

// meanParts returns the mean rounded, and what the rounding lost.
func (s floatSum) meanParts() (mean, rest float64) {
	n := float64(s.count())
	mean = (s.hi + s.lo) / n
	if !isFinite(mean) {
		return mean, 0
	}
	mean, rest = twoSum(mean, (math.FMA(-mean, n, s.hi)+s.lo)/n)
	return mean * s.scale(), rest * s.scale()
}

func (s floatSum) mean() float64 {
	if s.lo == 0 && s.n > 0 {
		return s.hi / float64(s.n)
	}
	mean, _ := s.meanParts()
	return mean
}

func (s *floatSum) code(c *coder) {
	codeInt(&s.n, c)
	if s.n != 0 {
		codeFloats(c, &s.hi, &s.lo)
	}
}

func floatSums(result func(floatSum) float64) *monoid[floatSum] {
	return &monoid[floatSum]{
		readings: oneFloat,
		one:      func(in *rows, i int) floatSum { return floatTerm(in.x.floats[i]) },
		merge:    mergeFloatSums,
		add:      addFloats,
		result:   realResult(result),
		code:     (*floatSum).code,
	}
}

func productTerm(x, y float64) floatSum { return floatTerm(checked(x*y, x, y)) }

func squareSums(result func(floatSum) float64) *monoid[floatSum] {
	m := floatSums(result)
	m.add = nil
	m.one = func(in *rows, i int) floatSum { return productTerm(in.x.floats[i], in.x.floats[i]) }
	return m
}

func rootMean(s floatSum) float64 { return math.Sqrt(s.mean()) }

// weighted sums values times their weights, and the weights.
type weighted struct{ products, weights floatSum }

func weightedSums(result func(weighted) float64) *monoid[weighted] {
	return &monoid[weighted]{
		readings: twoFloats,
		one: func(in *rows, i int) weighted {
			x, w := in.x.floats[i], in.y.floats[i]
			product := productTerm(x, w)
			if product.n > 0 {
				product.lo = math.FMA(x, w, -product.hi)
			}
			return weighted{product, floatTerm(w)}
		},
		merge: func(a, b weighted) weighted {
			return weighted{mergeFloatSums(a.products, b.products), mergeFloatSums(a.weights, b.weights)}
		},
		result: realResult(result),
		code: func(s *weighted, c *coder) {
			s.products.code(c)
			s.weights.code(c)
		},
	}
}

func (s weighted) total() float64 { return s.products.total() }

// mean divides in full precision, so that a constant series gives its value.
func (s weighted) mean() float64 {
	p, w := s.products, s.weights
	mean := quotient(p.total(), w.total())
	if p.n < 0 || w.n < 0 || !isFinite(mean) {
		return mean
	}
	return mean + (math.FMA(-mean, w.hi, p.hi)+(p.lo-mean*w.lo))/w.hi
}

// quotient is a/b, or NaN if b is 0 or the result overflows.
func quotient(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return checked(a/b, a, b)
}

// floatProduct is fraction times 2^exponent, so that only the whole product
// can overflow or vanish.
type floatProduct struct {
	fraction float64
	exponent int64
	seen     bool
}

var floatProducts = &monoid[floatProduct]{
	readings: oneFloat,
	one: func(in *rows, i int) floatProduct {
		fraction, exponent := math.Frexp(in.x.floats[i])
		return floatProduct{fraction, int64(exponent), true}
	},
	merge: func(a, b floatProduct) floatProduct {
		if !a.seen {
			return b
		}
		if !b.seen {
			return a
		}
		fraction, exponent := math.Frexp(a.fraction * b.fraction)
		return floatProduct{fraction, a.exponent + b.exponent + int64(exponent), true}
	},
	result: func(s floatProduct, out *column.Vector) {
		if !s.seen {
			out.AppendNull()
			return
		}
		appendReal(out, checked(math.Ldexp(s.fraction, int(s.exponent)), s.fraction, 0))
	},
	code: func(s *floatProduct, c *coder) {
		codeFloats(c, &s.fraction)
		codeInt(&s.exponent, c)
		codeBool(&s.seen, c)
	},
}
