// Package synthetic generates healthy signals, and plants faults in them. It
// knows no detector.
package synthetic

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Step is the usual time between rows, and Day the number of rows in a day.
const (
	Step = 5 * time.Minute
	Day  = int(24 * time.Hour / Step)
)

// Start is the time of a series' first row.
var Start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// Series is a signal's rows. Times are in microseconds since 1970.
type Series struct {
	Times  []int64
	Values []float64
}

// Kind is a kind of healthy signal.
type Kind struct {
	Name string
	// value gives the value at step i, after last.
	value func(r *rand.Rand, i int, last float64) float64
	// skip, if not nil, gives the number of steps before a row that were not reported.
	skip func(r *rand.Rand) int
}

// The kinds that others are made from.
var (
	Gaussian = Kind{Name: "Gaussian noise", value: func(r *rand.Rand, _ int, _ float64) float64 { return 50 + r.NormFloat64() }}
	Daily    = Kind{Name: "daily cycle", value: func(r *rand.Rand, i int, _ float64) float64 {
		return 50 + 10*math.Sin(2*math.Pi*float64(i)/float64(Day)) + r.NormFloat64()
	}}
	Walk    = Kind{Name: "random walk", value: func(r *rand.Rand, _ int, last float64) float64 { return last + r.NormFloat64() }}
	Counter = Kind{Name: "rising counter", value: func(r *rand.Rand, _ int, last float64) float64 { return last + poisson(r, 20) }}
)

// Plain are the kinds that have a row at every step and noise in every row.
var Plain = []Kind{
	Gaussian,
	{Name: "Student's t", value: func(r *rand.Rand, _ int, _ float64) float64 {
		return r.NormFloat64() / math.Sqrt((2*r.ExpFloat64()+math.Pow(r.NormFloat64(), 2))/3)
	}},
	Daily,
	Walk,
	{Name: "rounded noise", value: func(r *rand.Rand, _ int, _ float64) float64 { return math.Round(20 + 0.5*r.NormFloat64()) }},
	{Name: "Poisson counts", value: func(r *rand.Rand, _ int, _ float64) float64 { return poisson(r, 3) }},
	Counter,
}

// Awkward are the kinds that are mostly zero or have gaps.
var Awkward = []Kind{
	mostlyZero("zero but for 1 in 20", 20), mostlyZero("zero but for 1 in 100", 100), mostlyZero("zero but for 1 in 1,000", 1000),
	{Name: "rare counts", value: func(r *rand.Rand, _ int, _ float64) float64 { return poisson(r, 0.02) }},
	{Name: "zero between bursts", value: func(r *rand.Rand, _ int, last float64) float64 {
		if last == 0 && r.IntN(200) > 0 || last != 0 && r.IntN(5) == 0 {
			return 0
		}
		return 1 + r.ExpFloat64()
	}},
	withGaps(Gaussian), withGaps(Daily), withGaps(Walk), withGaps(Counter), uneven(Daily), uneven(Counter),
}

func mostlyZero(name string, oneIn int) Kind {
	return Kind{Name: name, value: func(r *rand.Rand, _ int, _ float64) float64 {
		if r.IntN(oneIn) > 0 {
			return 0
		}
		return 10 * r.ExpFloat64()
	}}
}

// withGaps loses up to two days of rows, once in 500 rows.
func withGaps(k Kind) Kind {
	return Kind{k.Name + " with gaps", k.value, func(r *rand.Rand) int {
		if r.IntN(500) > 0 {
			return 0
		}
		return r.IntN(2 * Day)
	}}
}

func uneven(k Kind) Kind {
	return Kind{k.Name + " at uneven times", k.value, func(r *rand.Rand) int { return int(2 * r.ExpFloat64()) }}
}

func poisson(r *rand.Rand, mean float64) (count float64) {
	for t := r.ExpFloat64(); t < mean; t += r.ExpFloat64() {
		count++
	}
	return count
}

// Generate returns a series that depends on the seed alone.
func (k Kind) Generate(seed, rows int) Series {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	s := Series{make([]int64, rows), make([]float64, rows)}
	step, x := 0, 0.0
	for i := range rows {
		steps := 1
		if k.skip != nil && i > 0 {
			steps += k.skip(r)
		}
		for range steps {
			x = k.value(r, step, x)
			step++
		}
		s.Times[i], s.Values[i] = Start.Add(time.Duration(step-1)*Step).UnixMicro(), x
	}
	return s
}

// RareStep is the size of step between rows that the series exceeds once in 1,000.
func (s Series) RareStep() float64 {
	steps := make([]float64, len(s.Values)-1)
	for i := range steps {
		steps[i] = math.Abs(s.Values[i+1] - s.Values[i])
	}
	slices.Sort(steps)
	return steps[len(steps)-1-len(steps)/1000]
}

// Changed returns a copy in which change has been applied to rows [from, to).
func (s Series) Changed(from, to int, change func(x float64) float64) Series {
	s.Values = slices.Clone(s.Values)
	for i := from; i < to; i++ {
		s.Values[i] = change(s.Values[i])
	}
	return s
}

// Shifted returns a copy with by added to rows [from, to).
func (s Series) Shifted(from, to int, by float64) Series {
	return s.Changed(from, to, func(x float64) float64 { return x + by })
}

// Head returns the first rows.
func (s Series) Head(rows int) Series { return Series{s.Times[:rows], s.Values[:rows]} }
