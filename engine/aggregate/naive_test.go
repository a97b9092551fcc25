package aggregate_test

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// The functions as the reference words them, recomputed from every row, in
// exact arithmetic where rounding matters.

// row has a call's varying arguments. t is only for the tm functions.
type row struct{ t, x, y any }

// options holds a call's constants that are set, by name.
type options map[string]any

func option[T any](o options, name string, unset T) T {
	if x, ok := o[name].(T); ok {
		return x
	}
	return unset
}

var otherSpellings = map[string]string{
	"mean": "avg", "variance": "var", "var_samp": "var", "stddev": "std", "stddev_samp": "std",
	"var_pop": "varp", "stddev_pop": "stdp", "median": "med", "lag": "move", "prev": "move",
}

func compare(a, b any) int {
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(a, b.(float64))
	}
	return cmp.Compare(a.(string), b.(string))
}

func orNull(x float64) any {
	if math.IsNaN(x) {
		return nil
	}
	return x
}

func truth(x bool) any {
	if x {
		return int64(1)
	}
	return int64(0)
}

func exact(x any) *big.Float {
	if i, ok := x.(int64); ok {
		return new(big.Float).SetPrec(1000).SetInt64(i)
	}
	return new(big.Float).SetPrec(1000).SetFloat64(x.(float64))
}

func plus(a, b *big.Float) *big.Float  { return new(big.Float).Add(a, b) }
func minus(a, b *big.Float) *big.Float { return new(big.Float).Sub(a, b) }
func by(a, b *big.Float) *big.Float    { return new(big.Float).Mul(a, b) }
func over(a *big.Float, n int) *big.Float {
	return new(big.Float).Quo(a, exact(int64(n)))
}

func rounded(x *big.Float) float64 {
	f, _ := x.Float64()
	return f
}

func total(rows []row, term func(row) *big.Float) *big.Float {
	sum := exact(0.0)
	for _, r := range rows {
		sum = plus(sum, term(r))
	}
	return sum
}

func xOf(r row) *big.Float { return exact(r.x) }
func yOf(r row) *big.Float { return exact(r.y) }

// moment sums the products of distances from the mean, one factor for each argument.
func moment(rows []row, factors ...func(row) *big.Float) float64 {
	var means []*big.Float
	for _, f := range factors {
		means = append(means, over(total(rows, f), len(rows)))
	}
	return rounded(total(rows, func(r row) *big.Float {
		product := exact(1.0)
		for i, f := range factors {
			product = by(product, minus(f(r), means[i]))
		}
		return product
	}))
}

func wide(x *big.Float, like any) any {
	if _, ok := like.(int64); !ok {
		if f := rounded(x); x.IsInf() || !math.IsInf(f, 0) {
			return f
		}
	} else if i, accuracy := x.Int64(); accuracy == big.Exact {
		return i
	}
	return nil
}

func naivePercentile(xs []float64, p float64, how string) float64 {
	if slices.ContainsFunc(xs, math.IsNaN) {
		return math.NaN()
	}
	slices.Sort(xs)
	h := float64(len(xs)-1) * p / 100
	a, b, fraction := xs[int(h)], xs[int(math.Ceil(h))], h-math.Floor(h)
	switch {
	case a == b, how == "lower", how == "nearest" && fraction <= 0.5:
		return a
	case how == "higher", how == "nearest":
		return b
	case how == "midpoint":
		return (a + b) / 2
	}
	return a*(1-fraction) + b*fraction
}

func naiveAggregate(name string, o options, all []row) (result any) {
	defer func() {
		if fault := recover(); fault != nil {
			if _, ok := fault.(big.ErrNaN); !ok {
				panic(fault)
			}
			result = nil
		}
	}()
	name = cmp.Or(otherSpellings[name], name)
	pairs := slices.Contains([]string{"covar", "corr", "beta", "wsum", "wavg"}, name)
	rows := slices.DeleteFunc(slices.Clone(all), func(r row) bool { return r.x == nil || pairs && r.y == nil || r.x == o["k"] })
	counts := map[any]int{}
	for _, r := range rows {
		counts[r.x]++
	}
	isZero := func(r row) bool { return asFloat(r.x) == 0 }
	switch name {
	case "count":
		return int64(len(rows))
	case "size":
		return int64(len(all))
	case "nunique":
		return int64(len(counts)) + truth(len(all) > len(rows) && !option(o, "ignoreNull", false)).(int64)
	case "all":
		return truth(!slices.ContainsFunc(rows, isZero))
	case "any":
		return truth(len(slices.DeleteFunc(rows, isZero)) > 0)
	case "first", "last":
		rows = all
	}
	if len(rows) == 0 {
		return nil
	}
	byX := func(a, b row) int { return compare(a.x, b.x) }
	switch name {
	case "first", "firstNot":
		return rows[0].x
	case "last", "lastNot":
		return rows[len(rows)-1].x
	case "min":
		return slices.MinFunc(rows, byX).x
	case "max":
		return slices.MaxFunc(rows, byX).x
	case "atImin":
		return slices.MinFunc(rows, byX).y
	case "atImax":
		return slices.MaxFunc(rows, byX).y
	case "mode":
		return slices.MinFunc(rows, func(a, b row) int { return cmp.Or(counts[b.x]-counts[a.x], byX(a, b)) }).x
	}
	return naiveNumber(name, o, rows)
}

func naiveNumber(name string, o options, rows []row) any {
	n := float64(len(rows))
	var xs []float64
	for _, r := range rows {
		xs = append(xs, asFloat(r.x))
	}
	square := func(r row) *big.Float { return by(xOf(r), xOf(r)) }
	product := func(r row) *big.Float { return by(xOf(r), yOf(r)) }
	m2 := func() float64 { return moment(rows, xOf, xOf) }
	switch name {
	case "sum":
		return wide(total(rows, xOf), rows[0].x)
	case "prod":
		p := exact(1.0)
		for _, r := range rows {
			p = by(p, xOf(r))
		}
		return wide(p, rows[0].x)
	case "avg":
		return rounded(over(total(rows, xOf), len(rows)))
	case "sum2":
		return rounded(total(rows, square))
	case "rms":
		return math.Sqrt(rounded(total(rows, square)) / n)
	case "wsum":
		return rounded(total(rows, product))
	case "wavg":
		if weights := rounded(total(rows, yOf)); weights != 0 {
			return orNull(rounded(total(rows, product)) / weights)
		}
	case "var":
		return orNull(m2() / (n - 1))
	case "std":
		return orNull(math.Sqrt(m2() / (n - 1)))
	case "varp":
		return m2() / n
	case "stdp":
		return math.Sqrt(m2() / n)
	case "percentile", "quantile", "med":
		p := option(o, "p", 100*option(o, "q", 0.5))
		return orNull(naivePercentile(xs, p, option(o, "how", "linear")))
	case "mad":
		if option(o, "useMedian", false) {
			median := naivePercentile(xs, 50, "linear")
			for i := range xs {
				xs[i] = math.Abs(xs[i] - median)
			}
			return orNull(naivePercentile(xs, 50, "linear"))
		}
		mean := over(total(rows, xOf), len(rows))
		return rounded(total(rows, func(r row) *big.Float { return new(big.Float).Abs(minus(xOf(r), mean)) })) / n
	case "skew":
		g := moment(rows, xOf, xOf, xOf) / n / math.Pow(m2()/n, 1.5)
		if !option(o, "biased", true) {
			g *= math.Sqrt(n*(n-1)) / (n - 2)
		}
		if n >= 3 {
			return orNull(g)
		}
	case "kurtosis":
		k, biased := moment(rows, xOf, xOf, xOf, xOf)/n/math.Pow(m2()/n, 2), option(o, "biased", true)
		if biased && n >= 3 {
			return orNull(k)
		} else if n >= 4 {
			return orNull(3 + (n-1)*((n+1)*k-3*(n-1))/((n-2)*(n-3)))
		}
	case "covar":
		return orNull(moment(rows, xOf, yOf) / (n - 1))
	case "corr":
		if x, y := m2(), moment(rows, yOf, yOf); min(x, y)/(n-1) >= 1e-12 {
			return moment(rows, xOf, yOf) / math.Sqrt(x*y)
		}
	case "beta":
		return orNull(moment(rows, xOf, yOf) / moment(rows, yOf, yOf))
	default:
		panic("no model of " + name)
	}
	return nil
}

// naiveSequence gives the value for the last of a key's rows, and the rows that it depends on.
func naiveSequence(name string, o options, rows []row) (any, []row) {
	name = cmp.Or(otherSpellings[name], name)
	now, w := rows[len(rows)-1], option(o, "w", int64(0))
	tail := func(n int64) []row { return rows[max(len(rows)-int(n), 0):] }
	switch {
	case slices.Contains([]string{"move", "deltas", "ratios", "percentChange"}, name):
		if n := option(o, "n", int64(1)); int(n) < len(rows) {
			return naiveChange(name, now.x, tail(n + 1)[0].x), nil
		}
		return nil, nil
	case name == "ffill":
		return naiveAggregate("lastNot", nil, tail(option(o, "limit", int64(len(rows)))+1)), nil
	case name == "cumPositiveStreak":
		run := int64(0)
		for i := len(rows) - 1; i >= 0 && rows[i].x != nil && asFloat(rows[i].x) > 0; i-- {
			run++
		}
		return cmp.Or(naiveAggregate("sum", nil, tail(run)), map[bool]any{true: o["zero"]}[run == 0]), tail(run)
	case name == "ema":
		return naiveEMA(int(w), option(o, "warmup", false), rows), rows
	case strings.HasPrefix(name, "ewm"):
		return naiveEWM(name, o, rows), rows
	case strings.HasPrefix(name, "cum"):
		return naiveAggregate(name[3:], o, rows), rows
	case strings.HasPrefix(name, "tm"):
		start := slices.IndexFunc(rows, func(r row) bool { return r.t.(int64) > now.t.(int64)-w })
		if name == "tmove" {
			return naiveAggregate("last", nil, rows[:start]), nil
		}
		return naiveAggregate(name[2:], o, rows[start:]), rows[start:]
	}
	window, complete := tail(w), int64(0)
	for _, r := range window {
		if r.x != nil && (r.y != nil || o["pair"] == nil) {
			complete++
		}
	}
	least, set := o["minPeriods"].(int64)
	if name == "mcount" && least <= 1 {
		return complete, nil
	}
	if set && complete < least || !set && len(window) < int(w) {
		return nil, nil
	}
	return naiveAggregate(name[1:], o, window), window
}

func naiveChange(name string, now, then any) any {
	switch {
	case name == "move":
		return then
	case now == nil || then == nil:
		return nil
	case name == "deltas":
		if _, ok := now.(int64); ok {
			return wide(minus(exact(now), exact(then)), now)
		}
		return orNull(asFloat(now) - asFloat(then))
	case asFloat(then) == 0:
		return nil
	case name == "ratios":
		return orNull(asFloat(now) / asFloat(then))
	}
	return orNull(asFloat(now)/asFloat(then) - 1)
}

func naiveEMA(w int, warmup bool, rows []row) any {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.x == nil })
	start := w
	if warmup {
		start = 1
	}
	if len(rows) < start {
		return nil
	}
	e := rounded(over(total(rows[:start], xOf), start))
	for i := start + 1; i <= len(rows); i++ {
		a := 2 / float64(min(i-1, w)+1)
		e = (1-a)*e + a*asFloat(rows[i-1].x)
	}
	return e
}

func naiveEWM(name string, o options, rows []row) any {
	a := option(o, "alpha", 0.0)
	if com, ok := o["com"].(float64); ok {
		a = 1 / (1 + com)
	} else if span, ok := o["span"].(float64); ok {
		a = 2 / (span + 1)
	} else if halfLife, ok := o["halfLife"].(float64); ok {
		a = 1 - math.Pow(2, -1/halfLife)
	}
	// Each value goes in x, and its weight in y.
	var weighted []row
	scale := func(factor float64) {
		for i := range weighted {
			weighted[i].y = weighted[i].y.(float64) * factor
		}
	}
	gap := 0.0
	for _, r := range rows {
		if r.x != nil || !option(o, "ignoreNA", false) {
			gap++
		}
		if r.x == nil {
			continue
		}
		scale(math.Pow(1-a, gap))
		gap = 0
		if option(o, "adjust", true) {
			weighted = append(weighted, row{x: r.x, y: 1.0})
		} else {
			weighted = append(weighted, row{x: r.x, y: a})
			scale(1 / rounded(total(weighted, yOf)))
		}
	}
	if int64(len(weighted)) < max(option(o, "minPeriods", int64(0)), 1) {
		return nil
	}
	sum := total(weighted, yOf)
	mean := new(big.Float).Quo(total(weighted, func(r row) *big.Float { return by(xOf(r), yOf(r)) }), sum)
	if name == "ewmMean" {
		return rounded(mean)
	}
	squares := total(weighted, func(r row) *big.Float { return by(yOf(r), by(minus(xOf(r), mean), minus(xOf(r), mean))) })
	variance := rounded(squares) / rounded(sum)
	if !option(o, "bias", false) {
		divisor := rounded(minus(by(sum, sum), total(weighted, func(r row) *big.Float { return by(yOf(r), yOf(r)) })))
		if divisor == 0 {
			return nil
		}
		variance *= rounded(by(sum, sum)) / divisor
	}
	if name == "ewmStd" {
		return math.Sqrt(variance)
	}
	return variance
}
