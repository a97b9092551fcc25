package aggregate

import (
	"math"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func (b bound) sequence(build func() Sequence) *Call {
	return &Call{Result: b.result, Varying: b.varying, InUnit: b.inUnit, NewSequence: build}
}

// ofFirst describes a sequence function whose first argument alone varies.
func ofFirst(result column.Type, inUnit int, build func() Sequence) *Call {
	return &Call{Result: result, Varying: []int{0}, InUnit: inUnit, NewSequence: build}
}

func unbounded(c *Call) *Call {
	c.Unbounded = true
	return c
}

func lagged(a *arguments) *Call {
	n, build := a.rowsBack(), byClass(a, 0, newLag[int64], newLag[string])
	return ofFirst(a.given[0].Type, 0, func() Sequence { return build(n) })
}

func changed(a *arguments, result column.Type, compare func(now, then *column.Vector, i int, out *column.Vector)) *Call {
	n := a.rowsBack()
	return ofFirst(result, noUnit, func() Sequence { return &change{Sequence: newLag[int64](n), compare: compare} })
}

// deltas of integers are bigints, since the difference of two smallints need not be one.
func deltas(a *arguments) *Call {
	switch k := a.kind(0); {
	case a.isFloat(0):
		call := changed(a, a.given[0].Type, appendFloatDelta)
		call.InUnit = 0
		if a.given[0].Residual {
			rounded := call.NewSequence
			call.Residual, call.Version = true, 1
			call.NewSequence = func() Sequence { return &exactDeltas{rounded: rounded(), residual: rounded()} }
		}
		return call
	case k.IsTimestamp(), k == column.Time, k == column.Interval:
		return changed(a, column.Of(column.Interval), appendIntDelta)
	case k != column.Date:
		a.numeric(0)
	}
	return changed(a, bigint, appendIntDelta)
}

func relative(compare func(now, then *column.Vector, i int, out *column.Vector)) func(*arguments) *Call {
	return func(a *arguments) *Call {
		a.numeric(0)
		return changed(a, float8, compare)
	}
}

func forwardFill(a *arguments) *Call {
	limit := a.integer("limit", math.MaxInt64, 1, math.MaxInt64)
	build := byClass(a, 0, newForwardFill[int64], newForwardFill[string])
	call := ofFirst(a.given[0].Type, 0, func() Sequence { return build(limit) })
	call.Unbounded = limit == math.MaxInt64
	return call
}

// cumulative takes a binder whose kernels are all mergeable.
func cumulative(bind binder) func(*arguments) *Call {
	return func(a *arguments) *Call {
		b := bind(a, 0)
		return unbounded(b.sequence(b.kernel.(mergeable).newCumulative))
	}
}

func positiveStreak(a *arguments) *Call {
	a.numeric(0)
	if a.isFloat(0) {
		return unbounded(ofFirst(float8, noUnit, newFloatStreak))
	}
	return unbounded(ofFirst(bigint, noUnit, newIntStreak))
}

func (a *arguments) rowWindow() (width, minPeriods int) {
	w := a.integer("w", 2, 2, maxRows)
	return int(w), int(a.integer("minPeriods", fullWindow, 1, w))
}

func overRows(bind binder) func(*arguments) *Call {
	return func(a *arguments) *Call {
		b := bind(a, 0)
		width, minPeriods := a.rowWindow()
		return b.sequence(func() Sequence { return newRowWindow(b.kernel, width, minPeriods) })
	}
}

// movingCount has no warm-up, and by default counts 0 in a window of NULLs.
func movingCount(a *arguments) *Call {
	b := countOf(a, 0)
	width, minPeriods := a.rowWindow()
	if minPeriods <= 1 {
		minPeriods = 0
	}
	return b.sequence(func() Sequence { return newRowWindow(b.kernel, width, minPeriods) })
}

func overTime(bind binder) func(*arguments) *Call {
	return func(a *arguments) *Call {
		span, b := a.span(), bind(a, 1)
		b.varying = append([]int{0}, b.varying...)
		return b.sequence(func() Sequence { return newTimeWindow(b.kernel, span) })
	}
}

func laggedInTime(a *arguments) *Call {
	span, build := a.span(), byClass(a, 1, newTimeLag[int64], newTimeLag[string])
	return &Call{Result: a.given[1].Type, Varying: []int{0, 1}, InUnit: 1, NewSequence: func() Sequence { return build(span) }}
}

func exponentialAverage(a *arguments) *Call {
	a.numeric(0)
	w, warmup := a.integer("w", 2, 2, math.MaxInt64), a.flag("warmup", false)
	return unbounded(ofFirst(float8, 0, func() Sequence { return newEMA(w, warmup) }))
}

// decayRates lists the ways to say how fast weights decay.
var decayRates = []struct {
	name, bounds string
	valid        func(float64) bool
	alpha        func(float64) float64
}{
	{"com", "at least 0", func(x float64) bool { return x >= 0 }, func(x float64) float64 { return 1 / (1 + x) }},
	{"span", "at least 1", func(x float64) bool { return x >= 1 }, func(x float64) float64 { return 2 / (x + 1) }},
	{"halfLife", "above 0", func(x float64) bool { return x > 0 }, func(x float64) float64 { return -math.Expm1(-math.Ln2 / x) }},
	{"alpha", "above 0 and at most 1", func(x float64) bool { return 0 < x && x <= 1 }, func(x float64) float64 { return x }},
}

func (a *arguments) decay() decay {
	a.numeric(0)
	var d decay
	chosen := ""
	for _, rate := range decayRates {
		if x, set := a.number(rate.name, rate.bounds, rate.valid); set {
			if chosen != "" {
				a.refuse(a.index(rate.name), sqlerr.InvalidObjectDefinition, "must be NULL, as %s is given", chosen)
			}
			chosen, d.alpha = rate.name, rate.alpha(x)
		}
	}
	if chosen == "" {
		a.refuse(a.index("com"), sqlerr.InvalidObjectDefinition, "must be given, or else one of span, halfLife and alpha")
	}
	d.minPeriods = a.integer("minPeriods", 0, 0, math.MaxInt64)
	d.adjust, d.ignoreNA = a.flag("adjust", true), a.flag("ignoreNA", false)
	return d
}

func decayedMean(a *arguments) *Call {
	d := a.decay()
	return unbounded(ofFirst(float8, 0, func() Sequence {
		return d.newSequence(func(s *decayed) float64 { return s.mean })
	}))
}

func decayedSpread(root bool) func(*arguments) *Call {
	return func(a *arguments) *Call {
		d, bias := a.decay(), a.flag("bias", false)
		return unbounded(ofFirst(float8, noUnit, func() Sequence {
			return d.newSequence(func(s *decayed) float64 { return s.spread(bias, root) })
		}))
	}
}
