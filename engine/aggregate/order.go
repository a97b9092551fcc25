package aggregate

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"tocsin/storage/column"
)

// statistic defines an aggregate that needs the values themselves, in order.
// Adding or removing a value and giving a result take logarithmic time, except
// that the result of mad about the median takes its square.
type statistic[V value] struct {
	// number is set if the result reads the forest's sums.
	number func(V) float64
	// ranksCounts is set if it asks for the commonest value.
	ranksCounts bool
	// result is given a tree of the values, and whether there were NULLs too.
	result func(f *forest[V], tree int32, nulls bool, out *column.Vector)
	// unsorted, if set, gives the same result in linear time from values in any
	// order, which it may change. Over few panes that is faster than a tree.
	unsorted func(values []V, out *column.Vector)
}

var oneDistinct = []reading{{form: asDistinct, withNulls: true}}

// numberOf returns the function that reads a kept value of that kind as a float.
func numberOf(k column.Kind) func(int64) float64 {
	if k.Class() == column.FloatClass {
		return unrank
	}
	return func(x int64) float64 { return float64(x) }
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

func percentiles(k column.Kind, p float64, how interpolation) kernel {
	number := numberOf(k)
	return &statistic[int64]{
		result: func(f *forest[int64], tree int32, _ bool, out *column.Vector) {
			nth := func(k int) float64 { return number(f.nth(tree, k)) }
			appendReal(out, percentileOf(int(f.nodes[tree].size), p, how, nth))
		},
		unsorted: func(values []int64, out *column.Vector) {
			selected := false
			appendReal(out, percentileOf(len(values), p, how, func(k int) float64 {
				if selected {
					return number(slices.Min(values[k:]))
				}
				selected = true
				return number(selectNth(values, k))
			}))
		},
	}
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

// modes breaks a tie in favour of the smallest value.
func modes[V value]() kernel {
	return &statistic[V]{ranksCounts: true, result: func(f *forest[V], tree int32, _ bool, out *column.Vector) {
		if tree == 0 {
			out.AppendNull()
		} else {
			appendValue(out, f.commonest(tree))
		}
	}}
}

func distinctCounts[V value](ignoreNull bool) kernel {
	return &statistic[V]{result: func(f *forest[V], tree int32, nulls bool, out *column.Vector) {
		n := int64(f.nodes[tree].distinct)
		if nulls && !ignoreNull {
			n++
		}
		appendCount(n, out)
	}}
}

// meanDistances finds the mean distance from the mean in the gap between the
// means of the values on its two sides.
func meanDistances(k column.Kind) kernel {
	return &statistic[int64]{number: numberOf(k), result: func(f *forest[int64], tree int32, _ bool, out *column.Vector) {
		mean, rest := f.sums[tree].meanParts()
		if !isFinite(mean) {
			out.AppendNull()
			return
		}
		if rest < 0 {
			mean = math.Nextafter(mean, math.Inf(-1))
		}
		low, high := f.split(tree, mean)
		if low.n == 0 || high.n == 0 {
			out.AppendFloat(0)
			return
		}
		n := float64(f.nodes[tree].size)
		a, aRest := low.meanParts()
		b, bRest := high.meanParts()
		gap, pairs := (b-a)+(bRest-aRest), 2*float64(low.count())*float64(high.count())
		distance := gap * pairs / (n * n)
		if !isFinite(distance) {
			distance = b*(pairs/(n*n)) - a*(pairs/(n*n))
		}
		appendReal(out, distance)
	}}
}

func medianDistances(k column.Kind) kernel {
	number := numberOf(k)
	return &statistic[int64]{result: func(f *forest[int64], tree int32, _ bool, out *column.Vector) {
		n := int(f.nodes[tree].size)
		nth := func(k int) float64 { return number(f.nth(tree, k)) }
		median := percentileOf(n, 50, between, nth)
		if !isFinite(median) {
			out.AppendNull()
			return
		}
		// The k+1 values nearest to the median are neighbours in the order.
		nthDistance := func(k int) float64 {
			start := sort.Search(n-k-1, func(i int) bool { return median-nth(i) <= nth(i+k+1)-median && nth(i+k+1) > median })
			low, high := nth(start), nth(start+k)
			return max(checked(median-low, median, low), checked(high-median, median, high))
		}
		appendReal(out, percentileOf(n, 50, between, nthDistance))
	}}
}
