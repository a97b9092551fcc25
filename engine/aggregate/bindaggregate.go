package aggregate

import "tocsin/storage/column"

// binder checks an aggregate's arguments, the first of which is at place x, and
// picks its kernel.
type binder func(a *arguments, x int) bound

// bound is a kernel, with what a Call says about it.
type bound struct {
	kernel  kernel
	result  column.Type
	varying []int
	inUnit  int
}

const noUnit = -1

var (
	integer = column.Of(column.Int4)
	bigint  = column.Of(column.Int8)
	float8  = column.Of(column.Float8)
)

func (b bound) aggregate() *Call {
	return &Call{Result: b.result, Varying: b.varying, InUnit: b.inUnit, NewPanes: b.kernel.newPanes, NewAcross: b.kernel.newAcross}
}

// ofNumber binds a kernel from one number to a float.
func ofNumber(a *arguments, x int, k kernel, inUnit int) bound {
	a.numeric(x)
	return bound{k, float8, []int{x}, inUnit}
}

// ofPair binds a kernel from two numbers to a float.
func ofPair(a *arguments, x int, k kernel, inUnit int) bound {
	a.numeric(x, x+1)
	return bound{k, float8, []int{x, x + 1}, inUnit}
}

// ofValue binds a kernel that gives one of its argument's values.
func ofValue(a *arguments, x int, numbers, texts kernel) bound {
	return bound{byClass(a, x, numbers, texts), a.given[x].Type, []int{x}, x}
}

// byClass picks what suits the way in which argument x's values are kept.
func byClass[T any](a *arguments, x int, numbers, texts T) T {
	if a.isBytes(x) {
		return texts
	}
	return numbers
}

func sumOf(a *arguments, x int) bound {
	switch k := a.kind(x); {
	case k == column.Bool:
		return bound{boolSums, bigint, []int{x}, noUnit}
	case k.IsInteger():
		return bound{intSums(intSum.appendTotal), bigint, []int{x}, noUnit}
	case k == column.Interval:
		return bound{intSums(intSum.appendTotal), a.given[x].Type, []int{x}, noUnit}
	}
	return ofNumber(a, x, floatSums(floatSum.total), noUnit)
}

func meanOf(a *arguments, x int) bound {
	switch {
	case a.kind(x) == column.Interval:
		return bound{intSums(intSum.appendWholeMean), a.given[x].Type, []int{x}, x}
	case a.isFloat(x):
		return ofNumber(a, x, floatSums(floatSum.mean), x)
	}
	return ofNumber(a, x, intSums(realResult(intSum.mean)), x)
}

func productOf(a *arguments, x int) bound {
	b := ofNumber(a, x, floatProducts, noUnit)
	if !a.isFloat(x) {
		b.kernel, b.result = intProducts, bigint
	}
	return b
}

func sumOfSquares(a *arguments, x int) bound {
	return ofNumber(a, x, squareSums(floatSum.total), noUnit)
}
func rootMeanSquare(a *arguments, x int) bound { return ofNumber(a, x, squareSums(rootMean), x) }

func minimum(a *arguments, x int) bound {
	return ofValue(a, x, extremes[int64](false), extremes[string](false))
}

func maximum(a *arguments, x int) bound {
	return ofValue(a, x, extremes[int64](true), extremes[string](true))
}

// widened makes a number that bind gives a bigint or a float8.
func widened(bind binder) binder {
	return func(a *arguments, x int) bound {
		b := bind(a, x)
		if k := b.result.Kind; k == column.Bool || k.IsInteger() {
			b.result = bigint
		} else if k == column.Float4 {
			b.result = float8
		}
		return b
	}
}

func countOf(_ *arguments, x int) bound { return bound{counts(reading{}), integer, []int{x}, noUnit} }

func sizeOf(_ *arguments, x int) bound {
	return bound{counts(reading{withNulls: true}), integer, []int{x}, noUnit}
}

func firstRow(a *arguments, x int) bound { return endOf(a, x, false, oneCell[0], nil) }
func lastRow(a *arguments, x int) bound  { return endOf(a, x, true, oneCell[0], nil) }

func endValue(last bool) binder {
	return func(a *arguments, x int) bound { return endOf(a, x, last, oneValue[0], a.unwanted(x)) }
}

func endOf(a *arguments, x int, last bool, how reading, except *column.Vector) bound {
	return ofValue(a, x, ends[int64](last, how, except), ends[string](last, how, except))
}

var (
	sampleVariance      = spreadBinder(spread.sampleVariance)
	sampleDeviation     = spreadBinder(spread.sampleDeviation)
	populationVariance  = spreadBinder(spread.populationVariance)
	populationDeviation = spreadBinder(spread.populationDeviation)
)

func spreadBinder(result func(spread) float64) binder {
	return func(a *arguments, x int) bound { return ofNumber(a, x, spreads(result), noUnit) }
}

func shapeOf(result func(s shape, biased bool) float64) binder {
	return func(a *arguments, x int) bound {
		biased := a.flag("biased", true)
		return ofNumber(a, x, shapes(func(s shape) float64 { return result(s, biased) }), noUnit)
	}
}

func covariance(a *arguments, x int) bound  { return ofPair(a, x, joints(joint.covariance), noUnit) }
func correlation(a *arguments, x int) bound { return ofPair(a, x, joints(joint.correlation), noUnit) }
func slope(a *arguments, x int) bound       { return ofPair(a, x, joints(joint.slope), noUnit) }
func weightedSum(a *arguments, x int) bound {
	return ofPair(a, x, weightedSums(weighted.total), noUnit)
}
func weightedMean(a *arguments, x int) bound { return ofPair(a, x, weightedSums(weighted.mean), x) }

func percentile(a *arguments, x int) bound {
	p, _ := a.number("p", "from 0 to 100", func(p float64) bool { return 0 <= p && p <= 100 })
	return ofNumber(a, x, percentiles{p, a.interpolation(), numberOf(a.kind(x))}, x)
}

func quantile(a *arguments, x int) bound {
	q, _ := a.number("q", "from 0 to 1", func(q float64) bool { return 0 <= q && q <= 1 })
	return ofNumber(a, x, percentiles{100 * q, a.interpolation(), numberOf(a.kind(x))}, x)
}

func median(a *arguments, x int) bound {
	return ofNumber(a, x, percentiles{50, between, numberOf(a.kind(x))}, x)
}

func modeOf(a *arguments, x int) bound { return ofValue(a, x, modes[int64](), modes[string]()) }

func distinctCount(a *arguments, x int) bound {
	k := byClass(a, x, distinctCounts[int64], distinctCounts[string])(a.flag("ignoreNull", false))
	return bound{k, integer, []int{x}, noUnit}
}

func absoluteDeviation(a *arguments, x int) bound {
	if a.flag("useMedian", false) {
		return ofNumber(a, x, medianDistances(a.kind(x)), noUnit)
	}
	return ofNumber(a, x, meanDistances(a.kind(x)), noUnit)
}

func atExtreme(largest bool) binder {
	return func(a *arguments, k int) bound {
		v := k + 1
		pick := byClass(a, k,
			byClass(a, v, leaders[int64, int64], leaders[int64, string]),
			byClass(a, v, leaders[string, int64], leaders[string, string]))
		return bound{pick(largest), a.given[v].Type, []int{k, v}, v}
	}
}

func truthOf(every bool) binder {
	return func(a *arguments, x int) bound {
		a.numeric(x)
		return bound{truths(every), column.Of(column.Bool), []int{x}, noUnit}
	}
}
