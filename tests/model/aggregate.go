package model

import (
	"math"
	"slices"
)

// A sample holds the arguments of an aggregate: one list for each row.
type sample [][]Value

func (s scope) sample(args []*Expr, filter *Expr, rows span) sample {
	var in sample
	for i := rows.from; i < rows.to; i++ {
		if filter != nil && s.on(i).eval(filter) != true {
			continue
		}
		values := make([]Value, len(args))
		for j, arg := range args {
			values[j] = s.on(i).eval(arg)
		}
		in = append(in, values)
	}
	return in
}

func (s scope) aggregate(e *Expr) Value {
	if s.window == nil {
		return nil
	}
	switch {
	case e.lasting():
		return s.overTime(e)
	case e.counter():
		return s.increase(e)
	}
	if s.window.from == s.window.to && (e.op == "all" || e.op == "any") {
		s.doubt("all and any are NULL by the rule for empty windows, but not by their own")
	}
	op := e.op
	if op == "std" && s.Fault == PopulationStd {
		op = "stdp"
	}
	return aggregates[op](s.sample(e.args, e.filter, s.window.span))
}

// complete returns the rows that have no NULL.
func (in sample) complete() sample {
	return slices.DeleteFunc(slices.Clone(in), func(row []Value) bool { return slices.Contains(row, nil) })
}

func (in sample) column(i int) []Value {
	values := make([]Value, len(in))
	for row := range in {
		values[row] = in[row][i]
	}
	return values
}

// atLeast gives f the complete rows, or else NULL if there are fewer than n.
func atLeast(n int, f func(sample) Value) func(sample) Value {
	return func(in sample) Value {
		if in = in.complete(); len(in) < n {
			return nil
		}
		return f(in)
	}
}

var aggregates = map[string]func(sample) Value{
	"count": func(in sample) Value { return int64(len(in.complete())) },
	"size":  func(in sample) Value { return int64(len(in)) },
	"nunique": func(in sample) Value {
		seen := map[Value]bool{}
		for _, row := range in {
			seen[row[0]] = true
		}
		return int64(len(seen))
	},
	"first":    func(in sample) Value { return in.pick(0) },
	"last":     func(in sample) Value { return in.pick(len(in) - 1) },
	"firstNot": atLeast(1, func(in sample) Value { return in[0][0] }),
	"lastNot":  atLeast(1, func(in sample) Value { return in[len(in)-1][0] }),
	"min":      atLeast(1, func(in sample) Value { return slices.MinFunc(in.column(0), order) }),
	"max":      atLeast(1, func(in sample) Value { return slices.MaxFunc(in.column(0), order) }),
	"atImin":   func(in sample) Value { return in.atExtreme(-1) },
	"atImax":   func(in sample) Value { return in.atExtreme(1) },
	"all":      func(in sample) Value { return !in.has(false) },
	"any":      func(in sample) Value { return in.has(true) },
	"sum":      atLeast(1, sum),
	"avg":      atLeast(1, func(in sample) Value { return in.unlessConstant(in[0][0], in.mean(0)) }),
	"sum2":     atLeast(1, func(in sample) Value { return rough(in.products(0, 0)) }),
	"rms":      atLeast(1, func(in sample) Value { return rough(math.Sqrt(in.products(0, 0) / in.n())) }),
	"var":      atLeast(2, func(in sample) Value { return in.unlessConstant(0.0, in.moment(0, 0)/(in.n()-1)) }),
	"varp":     atLeast(1, func(in sample) Value { return in.unlessConstant(0.0, in.moment(0, 0)/in.n()) }),
	"std":      atLeast(2, func(in sample) Value { return in.unlessConstant(0.0, math.Sqrt(in.moment(0, 0)/(in.n()-1))) }),
	"stdp":     atLeast(1, func(in sample) Value { return in.unlessConstant(0.0, math.Sqrt(in.moment(0, 0)/in.n())) }),
	"skew":     atLeast(3, func(in sample) Value { return in.standardised(0, 0, 0) }),
	"kurtosis": atLeast(3, func(in sample) Value { return in.standardised(0, 0, 0, 0) }),
	"covar":    atLeast(2, func(in sample) Value { return rough(in.moment(0, 1) / (in.n() - 1)) }),
	"corr":     atLeast(2, func(in sample) Value { return rough(in.moment(0, 1) / math.Sqrt(in.moment(0, 0)*in.moment(1, 1))) }),
	"beta":     atLeast(2, func(in sample) Value { return rough(in.moment(0, 1) / in.moment(1, 1)) }),
	"wsum":     atLeast(1, func(in sample) Value { return rough(in.products(0, 1)) }),
	"wavg":     atLeast(1, func(in sample) Value { return rough(in.products(0, 1) / in.products(1)) }),
	"mad": atLeast(1, func(in sample) Value {
		total := 0.0
		for _, row := range in {
			total += math.Abs(number(row[0]) - in.mean(0))
		}
		return rough(total / in.n())
	}),
	"med": atLeast(1, func(in sample) Value { return in.percentile(50, "linear") }),
	"percentile": atLeast(1, func(in sample) Value {
		return in.percentile(number(in[0][1]), append(slices.Clone(in[0]), "linear")[2])
	}),
}

func (in sample) n() float64 { return float64(len(in)) }

func (in sample) pick(row int) Value {
	if len(in) == 0 {
		return nil
	}
	return in[row][0]
}

func (in sample) has(truth bool) bool {
	return slices.ContainsFunc(in.complete(), func(row []Value) bool { return (number(row[0]) != 0) == truth })
}

func (in sample) atExtreme(side int) Value {
	best := []Value{nil, nil}
	for _, row := range in.complete() {
		if best[0] == nil || order(row[0], best[0]) == side {
			best = row
		}
	}
	return best[1]
}

func sum(in sample) Value {
	if slices.ContainsFunc(in, func(row []Value) bool { return !whole(row[0]) }) {
		return computed(in.products(0), in.column(0)...)
	}
	total := int64(0)
	for _, row := range in {
		total += integer(row[0])
	}
	return total
}

func (in sample) constant(column int) bool {
	return !slices.ContainsFunc(in, func(row []Value) bool { return order(row[column], in[0][column]) != 0 })
}

// unlessConstant returns x, but a constant series has an exact answer.
func (in sample) unlessConstant(exact Value, x float64) Value {
	if in.constant(0) && !slices.ContainsFunc(in.column(0), inexact) {
		return number(exact)
	}
	return rough(x)
}

// products sums, over the rows, the product of the given columns.
func (in sample) products(columns ...int) float64 { return in.about([2]float64{}, columns) }

// moment is products, with each column's mean taken from it first.
func (in sample) moment(columns ...int) float64 {
	var means [2]float64
	for _, c := range columns {
		means[c] = in.mean(c)
	}
	return in.about(means, columns)
}

func (in sample) about(centres [2]float64, columns []int) float64 {
	total := 0.0
	for _, row := range in {
		product := 1.0
		for _, c := range columns {
			product *= number(row[c]) - centres[c]
		}
		total += product
	}
	return total
}

func (in sample) mean(column int) float64 {
	if in.constant(column) {
		return number(in[0][column])
	}
	return in.products(column) / in.n()
}

func (in sample) standardised(columns ...int) Value {
	return rough(in.moment(columns...) / in.n() / math.Pow(in.moment(0, 0)/in.n(), float64(len(columns))/2))
}

func (in sample) percentile(p float64, how Value) Value {
	sorted := slices.SortedFunc(slices.Values(in.column(0)), order)
	h := (in.n() - 1) * p / 100
	low, high := sorted[int(math.Floor(h))], sorted[int(math.Ceil(h))]
	a, b := number(low), number(high)
	switch {
	case how == "lower", a == b:
		return exactly(low)
	case how == "higher":
		return exactly(high)
	case how == "midpoint":
		return rough((a + b) / 2)
	}
	return rough(a + (b-a)*(h-math.Floor(h)))
}

// exactly returns v as a float, no more and no less exact than it was.
func exactly(v Value) Value {
	if inexact(v) {
		return v
	}
	return number(v)
}
