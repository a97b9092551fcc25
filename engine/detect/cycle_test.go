package detect_test

import (
	"math"
	"testing"

	"tocsin/engine/detect"
	"tocsin/tests/detection/synthetic"
)

func expectations(series synthetic.Series, score float64) (all []detect.Expectation) {
	d := detect.NewCycle(day, true)
	for i, x := range series.Values {
		all = append(all, d.Next(at(series.Times[i]), x, score))
	}
	return all
}

func outside(series synthetic.Series, all []detect.Expectation, from, to int) (n int) {
	for i := from; i < to; i++ {
		if x := series.Values[i]; x < all[i].Low || x > all[i].High {
			n++
		}
	}
	return n
}

func TestBandKeepsItsPromise(t *testing.T) {
	const rows = 12_000
	for _, kind := range kinds {
		for _, score := range []float64{2, 3} {
			left, trials := 0, seeds(4)
			for seed := range trials {
				series := kind.Generate(seed, rows)
				left += outside(series, expectations(series, score), 0, rows)
			}
			if most := 3 * float64(trials*rows) / math.Pow(10, score); float64(left) > most {
				t.Errorf("%s: %d rows leave the band of %v, want at most %v", kind.Name, left, score, most)
			}
		}
	}
}

func TestAFaultStaysOutsideTheBandAndLeavesNoMark(t *testing.T) {
	const from, to, rows = 10 * synthetic.Day, 10*synthetic.Day + synthetic.Day/2, 14 * synthetic.Day
	for _, by := range []float64{10, -1e15} {
		series := synthetic.Daily.Generate(1, rows).Shifted(from, to, by)
		all := expectations(series, 3)
		last := all[rows-1]
		if in, after := outside(series, all, from, to), outside(series, all, to, rows); in < to-from-5 || after > 25 || last.High-last.Low > 12 {
			t.Errorf("a fault of %v: %d rows are outside, and %d after it; the band ends as %+v", by, in, after, last)
		}
	}
}

func TestALastingChangeIsLearnedAfterACycle(t *testing.T) {
	const from, rows = 10 * synthetic.Day, 20 * synthetic.Day
	series := synthetic.Daily.Generate(1, rows).Shifted(from, rows, 1000)
	all := expectations(series, 3)
	if first, later := outside(series, all, from, from+synthetic.Day), outside(series, all, from+synthetic.Day+1, rows); first < synthetic.Day || later > 30 {
		t.Errorf("%d rows are outside on the first day, and %d later", first, later)
	}
}

// However often rows come, the error is less than that of a row one cycle before: 1.13.
func TestExpectedAtAnyRateOfRows(t *testing.T) {
	const days = 12
	for _, step := range []int64{10e6, 300e6, 421e6, 3600e6} {
		d, sum, n := detect.NewCycle(day, true), 0.0, 0.0
		for i, noise := range synthetic.Gaussian.Generate(1, int(days*day/step)).Values {
			time := int64(i) * step
			x := noise + 30*math.Sin(2*math.Pi*float64(time)/float64(day))
			if e := d.Next(at(time), x, 3); time >= 6*day {
				sum, n = sum+math.Abs(x-e.Value), n+1
			}
		}
		if !(sum/n < 1.02) {
			t.Errorf("a row every %d s: the mean error is %.2f", step/1e6, sum/n)
		}
	}
}

func TestExpectedIsMadeBeforeTheRowIsLearned(t *testing.T) {
	series := synthetic.Daily.Generate(1, 1001)
	if a, b := expectations(series, 3)[1000], expectations(series.Shifted(1000, 1001, 99), 3)[1000]; a != b {
		t.Errorf("%+v and %+v", a, b)
	}
}
