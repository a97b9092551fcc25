package aggregate

import (
	"math"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// recurrence is a sequence function whose state S has a fixed size, and starts as zero.
type recurrence[S any] struct {
	readings []reading
	// step takes row i into s, and appends its result.
	step   func(s *S, in *rows, i int, out *column.Vector)
	fields func(s *S, c *coder)

	states []S
	in     rows
	coder  coder
}

func (r *recurrence[S]) Run(in Input, results *column.Vector) {
	r.in.read(in, r.readings, 0, len(in.Slots))
	for i, slot := range in.Slots {
		r.step(&r.states[slot], &r.in, i, results)
	}
}

func (r *recurrence[S]) Grow(slots int)                     { r.states = extended(r.states, slots) }
func (r *recurrence[S]) Clear(slot int32)                   { clear(r.states[slot : slot+1]) }
func (r *recurrence[S]) code(c *coder, slot int32)          { r.fields(&r.states[slot], c) }
func (r *recurrence[S]) Save(b []byte, slot int32) []byte   { return r.coder.save(r, b, slot) }
func (r *recurrence[S]) Load(from *pack.Reader, slot int32) { r.coder.load(r, from, slot) }

func (r *recurrence[S]) Memory() int64 {
	return footprint(r.states) + textMemory(int64(len(r.states)), r.in.texts, r.coder.texts)
}

// filler is the latest value, and the count of NULLs since.
type filler[V value] struct {
	cell[V]
	gap int64
}

func newForwardFill[V value](limit int64) Sequence {
	return &recurrence[filler[V]]{
		readings: oneValue,
		step: func(s *filler[V], in *rows, i int, out *column.Vector) {
			if !in.skips(i) {
				s.set(&in.x, valuesOf[V](&in.x), i)
				s.gap = 0
			} else {
				s.gap++
			}
			if s.gap > limit {
				s.cell = cell[V]{}
			}
			s.append(out)
		},
		fields: func(s *filler[V], c *coder) {
			s.code(c)
			codeInt(&s.gap, c)
		},
	}
}

// newStreak sums runs of positive values. zero appends the result outside a run.
func newStreak[S any](sums *monoid[S], positive func(x *operand, i int) bool, zero func(*column.Vector)) Sequence {
	return &recurrence[S]{readings: sums.readings, fields: sums.code, step: func(s *S, in *rows, i int, out *column.Vector) {
		if in.skips(i) || !positive(&in.x, i) {
			var none S
			*s = none
			zero(out)
			return
		}
		*s = sums.merge(*s, sums.one(in, i))
		sums.result(*s, out)
	}}
}

func newIntStreak() Sequence {
	return newStreak(intSums(intSum.appendTotal),
		func(x *operand, i int) bool { return x.ints[i] > 0 }, func(out *column.Vector) { out.AppendInt(0) })
}

func newFloatStreak() Sequence {
	return newStreak(floatSums(floatSum.total),
		func(x *operand, i int) bool { return x.floats[i] > 0 }, func(out *column.Vector) { out.AppendFloat(0) })
}

// smoothed is the state of ema.
type smoothed struct {
	n    int64
	mean float64
	// start sums the first values, whose plain mean is the first result.
	start floatSum
}

func newEMA(w int64, warmup bool) Sequence {
	step := func(s *smoothed, in *rows, i int, out *column.Vector) {
		if !in.skips(i) {
			x := in.x.floats[i]
			s.n++
			switch {
			case warmup || s.n > w:
				s.mean = between(s.mean, x, 2/(float64(max(min(s.n-1, w), 1))+1))
			default:
				s.start = mergeFloatSums(s.start, floatTerm(x))
				s.mean = s.start.mean()
			}
		}
		if s.n == 0 || s.n < w && !warmup {
			out.AppendNull()
		} else {
			appendReal(out, s.mean)
		}
	}
	return &recurrence[smoothed]{readings: oneFloat, step: step, fields: func(s *smoothed, c *coder) {
		codeInt(&s.n, c)
		codeFloats(c, &s.mean)
		s.start.code(c)
	}}
}

// decay is the options of the ewm functions.
type decay struct {
	alpha            float64
	minPeriods       int64
	adjust, ignoreNA bool
}

// decayed is the weighted mean and variance of n values.
type decayed struct {
	n              int64
	mean, variance float64
	// weight is the sum of the weights, as of the latest row that counts.
	weight float64
	// distinct is 1 - sum(u^2)/sum(u)^2, kept so that it is never found by subtracting.
	distinct float64
}

func (d decay) take(s *decayed, x float64) {
	own := d.alpha
	if d.adjust {
		own = 1
	}
	s.n++
	total := s.weight + own
	if s.weight == 0 {
		s.mean, s.variance, s.distinct = x, spreadOf(x).s2, 0
	} else {
		old, share, gap := s.weight/total, own/total, x-s.mean
		s.mean = between(s.mean, x, share)
		s.variance = old * (s.variance + share*gap*gap)
		s.distinct = old * (old*s.distinct + 2*share)
	}
	s.weight = 1
	if d.adjust {
		s.weight = total
	}
}

func (d decay) newSequence(result func(*decayed) float64) Sequence {
	step := func(s *decayed, in *rows, i int, out *column.Vector) {
		if !in.skips(i) || !d.ignoreNA {
			s.weight *= 1 - d.alpha
		}
		if !in.skips(i) {
			d.take(s, in.x.floats[i])
		}
		if s.n < max(d.minPeriods, 1) {
			out.AppendNull()
		} else {
			appendReal(out, result(s))
		}
	}
	return &recurrence[decayed]{readings: oneFloat, step: step, fields: func(s *decayed, c *coder) {
		codeInt(&s.n, c)
		codeFloats(c, &s.mean, &s.variance, &s.weight, &s.distinct)
	}}
}

func (s *decayed) spread(bias, root bool) float64 {
	variance := finite(s.variance)
	if !bias {
		variance = quotient(variance, s.distinct)
	}
	if root {
		return math.Sqrt(variance)
	}
	return variance
}
