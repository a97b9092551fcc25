package aggregate

import (
	"math"
	"math/bits"
	"slices"

	"tocsin/storage/column"
)

// fewPanes is the most over which a percentile is selected afresh for each
// window. A value is then read that many times, which costs less than a heap does.
const fewPanes = 48

// percentiles is the kernel of percentile p.
type percentiles struct {
	p      float64
	how    interpolation
	number func(int64) float64
}

func (k percentiles) newPanes(panes int) Panes {
	if panes <= fewPanes {
		return newOrderedPanes[int64](panes, &selection{percentiles: k})
	}
	return newOrderedPanes[int64](panes, newHeaps(k))
}

func (k percentiles) newAcross() Across {
	s := &statistic[int64]{result: func(f *forest[int64], tree int32, _ bool, out *column.Vector) {
		nth := func(i int) float64 { return k.number(f.nth(tree, i)) }
		appendReal(out, percentileOf(int(f.nodes[tree].size), k.p, k.how, nth))
	}}
	return s.newAcross()
}

// interpolation picks a percentile between the values a and b on either side
// of its place, which is that fraction of the way from a, and more than none.
type interpolation func(a, b, fraction float64) float64

var interpolations = map[string]interpolation{
	"linear":   between,
	"lower":    func(a, _, _ float64) float64 { return a },
	"higher":   func(_, b, _ float64) float64 { return b },
	"midpoint": func(a, b, _ float64) float64 { return midpoint(a, b) },
	"nearest": func(a, b, fraction float64) float64 {
		if fraction <= 0.5 {
			return a
		}
		return b
	},
}

// between goes that fraction of the way from a to b, without overflow.
func between(a, b, fraction float64) float64 {
	switch {
	case fraction == 1:
		return b
	case isFinite(b - a):
		return a + (b-a)*fraction
	}
	return a*(1-fraction) + b*fraction
}

func midpoint(a, b float64) float64 {
	if isFinite(a + b) {
		return (a + b) / 2
	}
	return a/2 + b/2
}

// place returns where percentile p lies among n values. A place that misses a
// whole or a half only because p is not exact in binary is taken to hit it.
func place(n int, p float64) (whole int, fraction float64) {
	h := float64(n-1) * p / 100
	if near := math.Round(2*h) / 2; math.Abs(h-near) <= h*0x1p-51 {
		h = near
	}
	return int(h), h - math.Floor(h)
}

// percentileOf takes the n values from nth, which it asks for a place and then
// at most for the next.
func percentileOf(n int, p float64, how interpolation, nth func(int) float64) float64 {
	if n == 0 {
		return math.NaN()
	}
	k, fraction := place(n, p)
	a := nth(k)
	if fraction == 0 {
		return a
	}
	return how(a, nth(k+1), fraction)
}

// selection is the ordering that keeps nothing.
type selection struct {
	percentiles
	scratch []int64
}

func (*selection) grow(int)             {}
func (*selection) clear(int32)          {}
func (*selection) enter(int32, []int64) {}
func (*selection) leave(int32, []int64) {}
func (*selection) memory() int64        { return 0 }

func (s *selection) emit(_ int32, older, newer []int64, _ bool, out *column.Vector) {
	s.scratch = append(append(s.scratch[:0], older...), newer...)
	selected := false
	appendReal(out, percentileOf(len(s.scratch), s.p, s.how, func(k int) float64 {
		if selected {
			return s.number(slices.Min(s.scratch[k:]))
		}
		selected = true
		return s.number(selectNth(s.scratch, k))
	}))
}

// selectNth returns the value at place k of the order, and leaves none smaller after it.
func selectNth(values []int64, k int) int64 {
	// Unlucky pivots end in a sort, so no input takes quadratic time.
	for tries := 2 * bits.Len(uint(len(values))); len(values) > 4 && tries > 0; tries-- {
		a, b, c := values[0], values[len(values)/2], values[len(values)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		below := partition(values, pivot)
		switch {
		case k < below:
			values = values[:below]
		case below > 0:
			values, k = values[below:], k-below
		case pivot == math.MaxInt64:
			return pivot
		default:
			equal := partition(values, pivot+1)
			if k < equal {
				return pivot
			}
			values, k = values[equal:], k-equal
		}
	}
	slices.Sort(values)
	return values[k]
}

// partition moves the values below limit to the front, and counts them. It has
// no branch for the processor to guess wrong.
func partition(values []int64, limit int64) int {
	below := 0
	for i, x := range values {
		values[i], values[below] = values[below], x
		var step int
		if x < limit {
			step = 1
		}
		below += step
	}
	return below
}
