package detect

import "math"

// jointSpan is the number of rows over which Joint's means are taken.
const jointSpan = 4096

// residual is one quantity that Joint watches: a signal, or what the other signals
// leave unexplained of it. It judges innovations, the part of each value that the
// one before did not foretell.
type residual struct {
	learned int64
	// steps is the mean square of the difference between values.
	values, innovations moments
	steps               float64
	// keep is how much of its last value the quantity keeps: 1 if it wanders.
	keep float64
	// slow and quick smooth the standardized innovations. biases and sizes have the past of slow.
	slow, quick   smoothed
	biases, sizes moments
}

// smoothed has the mean of standardized innovations, and how much their mean size
// exceeds that of normal noise.
type smoothed struct{ bias, size float64 }

func (s *smoothed) add(z, span float64) {
	const normalSize = 0.8
	s.bias, s.size = toward(s.bias, z, span), toward(s.size, math.Abs(z)-normalSize, span)
}

func (s *smoothed) fields(c *coder) { c.floats(&s.bias, &s.size) }

// believable is the most deviations for which one row counts towards a lasting fault.
const believable = 4

func (r *residual) innovation(x, last float64) float64 {
	return x - last + float64((1-r.keep)*(last-r.values.mean))
}

// next takes a value, and returns the size of its innovation in deviations, of
// which floor is the least.
func (r *residual) next(x, last, floor float64) float64 {
	if r.learned < 64 {
		return 0
	}
	z := r.innovations.standard(r.innovation(x, last), floor)
	most := believable + float64(2*r.stillness())
	r.slow.add(clamp(z, -most, most), 24)
	r.quick.add(clamp(z, -most, most), 4)
	return min(math.Abs(z), 1e4)
}

// stillness is 0 for noise, and 1 if nearly all innovations are 0.
func (r *residual) stillness() float64 { return float64(2.5 * max(-0.4-r.sizes.mean, 0)) }

// ready is false while too little is known to judge by.
func (r *residual) ready() bool { return r.learned >= 160 }

// strength is how far the latest innovations are off center or too large, in
// deviations. The quick means bound it, so that it falls as soon as a fault ends.
func (r *residual) strength() float64 {
	// Healthy signals drift a little, and more if they have a memory. Those that are
	// mostly still come in bursts.
	const drift = 0.22
	bursts := r.stillness()
	allowed := max(drift*(1+float64(3*r.keep)), drift+bursts)
	bias := clamp(r.slow.bias, min(2*r.quick.bias, 0), max(2*r.quick.bias, 0))
	size := min(r.slow.size, 2*r.quick.size) - r.sizes.mean
	return max(
		math.Abs(bias)/math.Sqrt(r.biases.variance+square(r.biases.mean)+square(allowed)),
		size/math.Sqrt(r.sizes.variance+square(0.2+bursts)))
}

// learn takes a healthy value, with what slow was at its row.
func (r *residual) learn(x, last float64, slow smoothed) {
	r.learned++
	if n := r.learned - 16; n > 0 {
		r.innovations.add(r.innovation(x, last), span(n, jointSpan))
	}
	if n := r.learned - 112; n > 0 {
		r.biases.add(slow.bias, span(n, jointSpan))
		r.sizes.add(slow.size, span(n, jointSpan))
	}
	if r.learned == 1 {
		r.values.mean = x
	}
	r.values.add(x, span(r.learned, jointSpan))
	r.steps = toward(r.steps, square(x-last), span(r.learned, jointSpan))
	r.keep = 0
	if r.values.variance > 0 {
		r.keep = max(1-r.steps/(2*r.values.variance), 0)
	}
	if r.keep > 0.7 {
		r.keep = 1
	}
}

func (r *residual) fields(c *coder) {
	c.counts(&r.learned)
	c.parts(&r.values, &r.innovations, &r.slow, &r.quick, &r.biases, &r.sizes)
	c.floats(&r.steps, &r.keep)
}
