package aggregate

import (
	"math"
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
}

// trees is the ordering that serves any statistic: a tree for each key.
type trees[V value] struct {
	*statistic[V]
	forest forest[V]
	roots  []int32
}

func (s *statistic[V]) newPanes(panes int) Panes {
	return newOrderedPanes[V](panes, &trees[V]{statistic: s, forest: s.newForest()})
}

func (t *trees[V]) enter(slot int32, values []V) {
	for _, x := range values {
		t.roots[slot] = t.forest.insert(t.roots[slot], x)
	}
}

func (t *trees[V]) leave(slot int32, values []V) {
	for _, x := range values {
		t.roots[slot] = t.forest.remove(t.roots[slot], x)
	}
}

func (t *trees[V]) emit(slot int32, _, _ []V, nulls bool, out *column.Vector) {
	t.result(&t.forest, t.roots[slot], nulls, out)
}

func (t *trees[V]) clear(slot int32) {
	t.forest.freeTree(t.roots[slot])
	t.roots[slot] = 0
	// A large forest with no trees left gives its nodes back.
	if t.forest.used == 0 && len(t.forest.nodes) > 1<<16 {
		t.forest = t.newForest()
	}
}

func (t *trees[V]) grow(slots int) { t.roots = extended(t.roots, slots) }
func (t *trees[V]) memory() int64  { return footprint(t.roots) + t.forest.memory() }

var oneDistinct = []reading{{form: asDistinct, withNulls: true}}

// numberOf returns the function that reads a kept value of that kind as a float.
func numberOf(k column.Kind) func(int64) float64 {
	if k.Class() == column.FloatClass {
		return unrank
	}
	return func(x int64) float64 { return float64(x) }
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
