package aggregate

import (
	"math"
	"math/bits"

	"tocsin/storage/column"
)

// intSum is an exact sum of n integers, in 128 bits.
type intSum struct {
	lo    uint64
	hi, n int64
}

func intTerm(x int64) intSum { return intSum{uint64(x), x >> 63, 1} }

func mergeIntSums(a, b intSum) intSum {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return intSum{lo, a.hi + b.hi + int64(carry), a.n + b.n}
}

func (s intSum) fits() bool { return s.hi == int64(s.lo)>>63 }

func (s intSum) appendTotal(out *column.Vector) {
	if s.n == 0 || !s.fits() {
		out.AppendNull()
	} else {
		out.AppendInt(int64(s.lo))
	}
}

// divided returns the magnitude of the sum over n. It fails if there are no terms.
func (s intSum) divided() (whole, rest uint64, ok bool) {
	hi, lo := uint64(s.hi), s.lo
	if s.hi < 0 {
		var borrow uint64
		lo, borrow = bits.Sub64(0, lo, 0)
		hi = -hi - borrow
	}
	if hi >= uint64(s.n) {
		return 0, 0, false
	}
	whole, rest = bits.Div64(hi, lo, uint64(s.n))
	return whole, rest, true
}

// mean is correctly rounded.
func (s intSum) mean() float64 {
	const exact = 1 << 53
	if sum := int64(s.lo); s.fits() && -exact <= sum && sum <= exact {
		return float64(sum) / float64(s.n)
	}
	whole, rest, ok := s.divided()
	if !ok {
		return math.NaN()
	}
	// Divide on to 64 significant bits, the last of which says whether more follow.
	shift := bits.LeadingZeros64(whole)
	fraction, rest := bits.Div64(rest>>(64-shift), rest<<shift, uint64(s.n))
	digits := whole<<shift | fraction | min(rest, 1)
	return math.Copysign(math.Ldexp(float64(digits), -shift), float64(s.hi))
}

// appendWholeMean rounds the mean to an integer, halves away from zero.
func (s intSum) appendWholeMean(out *column.Vector) {
	whole, rest, ok := s.divided()
	if !ok {
		out.AppendNull()
		return
	}
	if 2*rest >= uint64(s.n) {
		whole++
	}
	if s.hi < 0 {
		whole = -whole
	}
	out.AppendInt(int64(whole))
}

func (s *intSum) code(c *coder) {
	codeUint(&s.lo, c)
	codeInt(&s.hi, c)
	codeInt(&s.n, c)
}

func intSums(result func(intSum, *column.Vector)) *monoid[intSum] {
	return &monoid[intSum]{
		readings: oneValue,
		one:      func(in *rows, i int) intSum { return intTerm(in.x.ints[i]) },
		merge:    mergeIntSums,
		add:      addInts,
		result:   result,
		code:     (*intSum).code,
	}
}

func addInts(states []intSum, slots []int32, in *rows, from int) {
	xs := in.x.ints[from:][:len(slots)]
	for i, slot := range slots {
		states[slot] = mergeIntSums(states[slot], intTerm(xs[i]))
	}
}

// boolSums keeps a third of an intSum: twice the sum, plus 1 once a row has come.
var boolSums = &monoid[int64]{
	readings: oneValue,
	one:      func(in *rows, i int) int64 { return in.x.ints[i]<<1 | 1 },
	merge:    func(a, b int64) int64 { return a + b - a&b&1 },
	add: func(states []int64, slots []int32, in *rows, from int) {
		xs := in.x.ints[from:][:len(slots)]
		for i, slot := range slots {
			states[slot] = (states[slot] + xs[i]<<1) | 1
		}
	},
	result: func(s int64, out *column.Vector) {
		if s == 0 {
			out.AppendNull()
		} else {
			out.AppendInt(s >> 1)
		}
	},
	code: codeInt,
}

// counts counts the rows that the readings do not skip.
func counts(readings ...reading) *monoid[int64] {
	return &monoid[int64]{
		readings: readings,
		one:      func(*rows, int) int64 { return 1 },
		merge:    func(a, b int64) int64 { return a + b },
		add: func(states []int64, slots []int32, _ *rows, _ int) {
			for _, slot := range slots {
				states[slot]++
			}
		},
		result: appendCount,
		code:   codeInt,
	}
}

// truths gives all(x) if every, and otherwise any(x). Its state is 1 once a
// value has settled the answer.
func truths(every bool) *monoid[int64] {
	return &monoid[int64]{
		readings: oneFloat,
		one: func(in *rows, i int) int64 {
			if (in.x.floats[i] == 0) == every {
				return 1
			}
			return 0
		},
		merge:  func(a, b int64) int64 { return a | b },
		result: func(s int64, out *column.Vector) { out.AppendBool((s == 0) == every) },
		code:   codeInt,
	}
}

// intProduct has a magnitude that sticks at its largest value, from which only
// a zero brings it back.
type intProduct struct {
	magnitude      uint64
	negative, seen bool
}

var intProducts = &monoid[intProduct]{
	readings: oneValue,
	one: func(in *rows, i int) intProduct {
		x := in.x.ints[i]
		return intProduct{uint64(max(x, -x)), x < 0, true}
	},
	merge: func(a, b intProduct) intProduct {
		if !a.seen {
			return b
		}
		if !b.seen {
			return a
		}
		over, magnitude := bits.Mul64(a.magnitude, b.magnitude)
		if over != 0 {
			magnitude = math.MaxUint64
		}
		return intProduct{magnitude, a.negative != b.negative, true}
	},
	result: func(s intProduct, out *column.Vector) {
		switch {
		case s.seen && s.negative && s.magnitude <= 1<<63:
			out.AppendInt(int64(-s.magnitude))
		case s.seen && s.magnitude < 1<<63:
			out.AppendInt(int64(s.magnitude))
		default:
			out.AppendNull()
		}
	},
	code: func(s *intProduct, c *coder) {
		codeUint(&s.magnitude, c)
		codeBool(&s.negative, c)
		codeBool(&s.seen, c)
	},
}
