package detect

import (
	"math"
	"slices"
)

func clamp(x, low, high float64) float64 {
	if x < low {
		return low
	}
	if x > high {
		return high
	}
	return x
}

func square(x float64) float64 { return float64(x * x) }

// toward moves an exponential mean over span values towards x. What has decayed
// to almost nothing becomes 0, as subnormal numbers are slow.
func toward(mean, x, span float64) float64 {
	mean += float64((x - mean) / span)
	if math.Abs(mean) < 1e-140 {
		return 0
	}
	return mean
}

// span is the weight that makes an exponential mean a plain one until it has most values.
func span(n, most int64) float64 { return float64(min(n, most)) }

// log10 is good to 11 places, for a positive and finite x.
func log10(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	s := (fraction - 1) / (fraction + 1)
	series := 0.0
	for _, c := range [...]float64{2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2} {
		series = float64(series*square(s)) + c
	}
	return float64((float64(s*series) + float64(float64(exponent)*math.Ln2)) * math.Log10E)
}

// exp10 is good to 11 digits, for x from -300 to 300.
func exp10(x float64) float64 {
	twos := float64(x * (math.Ln10 / math.Ln2))
	whole := math.Floor(twos)
	rest, series := float64((twos-whole)*math.Ln2), 1.0
	for k := 13.0; k > 0; k-- {
		series = 1 + float64(series*rest/k)
	}
	return math.Ldexp(series, int(whole))
}

// normalScore is the rarity of a normal value that is z deviations or more above
// its mean, to within 0.03, by a bound on Mills' ratio.
func normalScore(z float64) float64 {
	if z <= 0 {
		return 0
	}
	z = min(z, 100)
	mills := (float64(3*z) + math.Sqrt(square(z)+8)) / 4
	return float64(square(z)*(math.Log10E/2)) + log10(float64(mills*(math.Sqrt2*math.SqrtPi)))
}

// median reorders xs, which must not be empty.
func median(xs []float64) float64 {
	slices.Sort(xs)
	return float64((xs[len(xs)/2] + xs[(len(xs)-1)/2]) / 2)
}

// divide rounds the quotient down, so that the remainder is never negative.
func divide(a, b int64) (quotient, remainder int64) {
	quotient, remainder = a/b, a%b
	if remainder < 0 {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

func meanOf(xs []float64) (mean float64) {
	for i, x := range xs {
		mean = toward(mean, x, float64(i+1))
	}
	return mean
}

// share is an exponential mean of how often something holds.
func share(mean float64, holds bool, span float64) float64 {
	if holds {
		return toward(mean, 1, span)
	}
	return toward(mean, 0, span)
}
