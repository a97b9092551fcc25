package aggregate

import "math"

// Moments are kept as sums of powers of the distance from a pivot, which starts
// as one of the values. So a constant series sums to exactly 0, small integers
// stay exact, a large offset costs no precision, and a row costs no division.
// A pivot that turns out to be an outlier is moved to the mean.

// spread has the first two powers.
type spread struct{ n, pivot, s1, s2 float64 }

func spreadOf(x float64) spread {
	if !isFinite(x) {
		return spread{n: 1, s1: math.NaN(), s2: math.NaN()}
	}
	return spread{n: 1, pivot: x}
}

func (s spread) about(pivot float64) spread {
	d := s.pivot - pivot
	return spread{s.n, pivot, s.s1 + s.n*d, s.s2 + d*(2*s.s1+s.n*d)}
}

func (s spread) plus(t spread) spread { return spread{s.n + t.n, s.pivot, s.s1 + t.s1, s.s2 + t.s2} }

// center is the pivot, unless that is some eight deviations from the mean.
func (s spread) center() float64 {
	if s.s1*s.s1 > 63.0/64*s.n*s.s2 {
		return s.pivot + s.s1/s.n
	}
	return s.pivot
}

func mergeSpreads(a, b spread) spread {
	if a.n < b.n {
		a, b = b, a
	}
	if b.n == 0 {
		return a
	}
	if pivot := a.center(); pivot != a.pivot {
		a = a.about(pivot)
	}
	return a.plus(b.about(a.pivot))
}

func addSpreads(states []spread, slots []int32, in *rows, from int) {
	xs := in.x.floats[from:][:len(slots)]
	for i, slot := range slots {
		if s := &states[slot]; s.needsPivot() {
			*s = mergeSpreads(*s, spreadOf(xs[i]))
		} else {
			s.add(xs[i])
		}
	}
}

// needsPivot is true at first, and then now and again. The next row must then
// be merged, which chooses the pivot, rather than added.
func (s *spread) needsPivot() bool { return int64(s.n)%128 == 0 }

// add takes x in, and returns its distance from the pivot.
func (s *spread) add(x float64) float64 {
	d := x - s.pivot
	s.n, s.s1, s.s2 = s.n+1, s.s1+d, s.s2+d*d
	return d
}

// scatter is n times the sum of squared distances from the mean.
func (s spread) scatter() float64 { return max(finite(s.n*s.s2-s.s1*s.s1), 0) }

func (s spread) sampleVariance() float64     { return quotient(s.scatter(), s.n*(s.n-1)) }
func (s spread) populationVariance() float64 { return quotient(s.scatter(), s.n*s.n) }
func (s spread) sampleDeviation() float64    { return math.Sqrt(s.sampleVariance()) }
func (s spread) populationDeviation() float64 {
	return math.Sqrt(s.populationVariance())
}

func (s *spread) code(c *coder) { codeFloats(c, &s.n, &s.pivot, &s.s1, &s.s2) }

// finite turns an infinity into NaN. A moment is infinite only by overflow.
func finite(x float64) float64 { return checked(x, 0, 0) }

func spreads(result func(spread) float64) *monoid[spread] {
	return &monoid[spread]{
		readings: oneFloat,
		one:      func(in *rows, i int) spread { return spreadOf(in.x.floats[i]) },
		merge:    mergeSpreads,
		add:      addSpreads,
		result:   realResult(result),
		code:     (*spread).code,
	}
}

// shape has the first four powers.
type shape struct {
	spread
	s3, s4 float64
}

func (s shape) about(pivot float64) shape {
	d := s.pivot - pivot
	return shape{
		s.spread.about(pivot),
		s.s3 + d*(3*s.s2+d*(3*s.s1+d*s.n)),
		s.s4 + d*(4*s.s3+d*(6*s.s2+d*(4*s.s1+d*s.n))),
	}
}

func mergeShapes(a, b shape) shape {
	if a.n < b.n {
		a, b = b, a
	}
	if b.n == 0 {
		return a
	}
	pivot := a.center()
	a, b = a.about(pivot), b.about(pivot)
	return shape{a.plus(b.spread), a.s3 + b.s3, a.s4 + b.s4}
}

func addShapes(states []shape, slots []int32, in *rows, from int) {
	xs := in.x.floats[from:][:len(slots)]
	for i, slot := range slots {
		if s := &states[slot]; s.needsPivot() {
			*s = mergeShapes(*s, shape{spread: spreadOf(xs[i])})
		} else {
			d := s.add(xs[i])
			s.s3, s.s4 = s.s3+d*d*d, s.s4+d*d*d*d
		}
	}
}

// central returns the central moments, each times n to its own power.
func (s shape) central() (m2, m3, m4 float64) {
	n, s1 := s.n, s.s1
	m3 = n*n*s.s3 - 3*n*s1*s.s2 + 2*s1*s1*s1
	m4 = n*n*n*s.s4 - 4*n*n*s1*s.s3 + 6*n*s1*s1*s.s2 - 3*s1*s1*s1*s1
	return s.scatter(), finite(m3), finite(m4)
}

func (s shape) skew(biased bool) float64 {
	if s.n < 3 {
		return math.NaN()
	}
	m2, m3, _ := s.central()
	g := quotient(m3/m2, math.Sqrt(m2))
	if biased {
		return g
	}
	return g * math.Sqrt(s.n*(s.n-1)) / (s.n - 2)
}

func (s shape) kurtosis(biased bool) float64 {
	n := s.n
	if n < 3 || n < 4 && !biased {
		return math.NaN()
	}
	m2, _, m4 := s.central()
	k := quotient(m4/m2, m2)
	if biased {
		return k
	}
	return 3 + (n-1)*((n+1)*k-3*(n-1))/((n-2)*(n-3))
}

func shapes(result func(shape) float64) *monoid[shape] {
	return &monoid[shape]{
		readings: oneFloat,
		one:      func(in *rows, i int) shape { return shape{spread: spreadOf(in.x.floats[i])} },
		merge:    mergeShapes,
		add:      addShapes,
		result:   realResult(result),
		code: func(s *shape, c *coder) {
			s.code(c)
			codeFloats(c, &s.s3, &s.s4)
		},
	}
}

// joint has the spreads of two arguments, and the sum of their distances' products.
type joint struct {
	x, y spread
	xy   float64
}

func (s joint) about(x, y float64) joint {
	dx, dy := s.x.pivot-x, s.y.pivot-y
	return joint{s.x.about(x), s.y.about(y), s.xy + dx*s.y.s1 + dy*s.x.s1 + s.x.n*dx*dy}
}

func mergeJoints(a, b joint) joint {
	if a.x.n < b.x.n {
		a, b = b, a
	}
	if b.x.n == 0 {
		return a
	}
	x, y := a.x.center(), a.y.center()
	a, b = a.about(x, y), b.about(x, y)
	return joint{a.x.plus(b.x), a.y.plus(b.y), a.xy + b.xy}
}

func addJoints(states []joint, slots []int32, in *rows, from int) {
	xs, ys := in.x.floats[from:][:len(slots)], in.y.floats[from:][:len(slots)]
	for i, slot := range slots {
		if s := &states[slot]; s.x.needsPivot() {
			*s = mergeJoints(*s, joint{x: spreadOf(xs[i]), y: spreadOf(ys[i])})
		} else {
			s.xy += s.x.add(xs[i]) * s.y.add(ys[i])
		}
	}
}

func (s joint) scatter() float64 { return finite(s.x.n*s.xy - s.x.s1*s.y.s1) }

func (s joint) covariance() float64 { return quotient(s.scatter(), s.x.n*(s.x.n-1)) }

func (s joint) correlation() float64 {
	const flat = 1e-12
	if s.x.sampleVariance() < flat || s.y.sampleVariance() < flat {
		return math.NaN()
	}
	x, y := s.x.scatter(), s.y.scatter()
	scale := math.Sqrt(x * y)
	if !isFinite(scale) {
		scale = math.Sqrt(x) * math.Sqrt(y)
	}
	r := quotient(s.scatter(), scale)
	return max(-1, min(r, 1))
}

// slope is that of the first argument on the second.
func (s joint) slope() float64 { return quotient(s.scatter(), s.y.scatter()) }

func joints(result func(joint) float64) *monoid[joint] {
	return &monoid[joint]{
		readings: twoFloats,
		one: func(in *rows, i int) joint {
			return joint{x: spreadOf(in.x.floats[i]), y: spreadOf(in.y.floats[i])}
		},
		merge:  mergeJoints,
		add:    addJoints,
		result: realResult(result),
		code: func(s *joint, c *coder) {
			s.x.code(c)
			s.y.code(c)
			codeFloats(c, &s.xy)
		},
	}
}
