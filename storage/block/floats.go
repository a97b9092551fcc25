package block

import (
	"math"
	"slices"

	"tocsin/storage/pack"
)

// Readings mostly have a few decimal digits, and are stored as integers with
// that many digits, plus a list of exceptions. Others are stored as their bits.
const (
	maxDigits = 9
	asBits    = 0xff
)

// scale turns floats into integers and back.
type scale struct {
	power  float64
	single bool
}

func scaleOf(digits int, single bool) scale { return scale{math.Pow10(digits), single} }

func (s scale) float(i int64) float64 {
	f := float64(i) / s.power
	if s.single {
		return float64(float32(f))
	}
	return f
}

func (s scale) integer(f float64) (i int64, exact bool) {
	i = int64(math.Floor(f*s.power + 0.5))
	return i, math.Float64bits(s.float(i)) == math.Float64bits(f)
}

// digitsOf returns the most digits that any value in a sample needs.
func digitsOf(values []float64, single bool) int {
	most := 0
	for i := 0; i < len(values); i += len(values)/32 + 1 {
		for digits := most; digits <= maxDigits; digits++ {
			if _, exact := scaleOf(digits, single).integer(values[i]); exact {
				most = digits
				break
			}
		}
	}
	return most
}

func (c *Codec) appendFloats(b []byte, values []float64, single bool) []byte {
	digits := digitsOf(values, single)
	s := scaleOf(digits, single)
	c.ints = slices.Grow(c.ints[:0], len(values))[:len(values)]
	ints := c.ints
	var exceptions []int
	var previous int64
	for i, f := range values {
		if n, exact := s.integer(f); exact {
			previous = n
		} else if exceptions = append(exceptions, i); len(exceptions) > len(values)/8 {
			return c.appendFloatBits(append(b, asBits), values, single)
		}
		ints[i] = previous
	}
	b = pack.Len(appendInts(append(b, byte(digits)), ints), len(exceptions))
	for _, i := range exceptions {
		b = pack.Float(pack.Len(b, i), values[i])
	}
	return b
}

func (c *Codec) appendFloatBits(b []byte, values []float64, single bool) []byte {
	for i, f := range values {
		if single {
			c.ints[i] = int64(math.Float32bits(float32(f)))
		} else {
			c.ints[i] = int64(math.Float64bits(f))
		}
	}
	return appendInts(b, c.ints)
}

func (c *Codec) readFloats(dst []float64, r *pack.Reader, n int, single bool) []float64 {
	digits := r.Byte()
	c.ints = readInts(c.ints[:0], r, n)
	dst = slices.Grow(dst[:0], n)[:n]
	if digits == asBits {
		for i, u := range c.ints {
			if single {
				dst[i] = float64(math.Float32frombits(uint32(u)))
			} else {
				dst[i] = math.Float64frombits(uint64(u))
			}
		}
		return dst
	}
	s := scaleOf(int(digits), single)
	for i, u := range c.ints {
		dst[i] = s.float(u)
	}
	for range r.Len() {
		i := r.Uint()
		if i >= uint64(n) {
			r.Fail()
			break
		}
		dst[i] = r.Float()
	}
	return dst
}
