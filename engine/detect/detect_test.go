package detect_test

import (
	"math"
	"slices"
	"testing"

	"tocsin/engine/detect"
	"tocsin/tests/detection/synthetic"
	"tocsin/tests/need"
)

const day = int64(86_400_000_000)

func at(time int64) detect.Time { return detect.Time{Instant: time, Wall: time} }

// subject is a detector that takes one signal, and gives one number.
type subject struct {
	name   string
	warmUp int
	create func() (detect.State, func(time int64, x float64) float64)
}

type scorer interface {
	detect.State
	Next(detect.Time, float64) detect.Verdict
}

func scoring(name string, warmUp int, create func() scorer) subject {
	return subject{name, warmUp, func() (detect.State, func(int64, float64) float64) {
		d := create()
		return d, func(time int64, x float64) float64 { return d.Next(at(time), x).Score }
	}}
}

var (
	anomaly = scoring("anomaly", 100, func() scorer { return new(detect.Anomaly) })
	spike   = scoring("spike", 100, func() scorer { return new(detect.Spike) })
	change  = scoring("change", 400, func() scorer { return new(detect.Change) })
	// joint has the signal beside one that depends on the time alone, and is like noise.
	joint = subject{"joint", 256, func() (detect.State, func(int64, float64) float64) {
		d := detect.NewJoint(2)
		return d, func(time int64, x float64) float64 {
			return d.Next(at(time), []float64{x, other[int(uint64(time)/300e6%uint64(len(other)))]}).Score
		}
	}}
	other   = synthetic.Gaussian.Generate(-1, 20_011).Values
	scorers = []subject{anomaly, spike, change, joint}

	cycle = subject{"cycle", 2 * synthetic.Day, func() (detect.State, func(int64, float64) float64) {
		d := detect.NewCycle(day, true)
		return d, func(time int64, x float64) float64 { return d.Next(at(time), x, 3).High }
	}}
	trend = subject{"trend", 4, func() (detect.State, func(int64, float64) float64) {
		d := detect.NewTrend(16 * synthetic.Step.Microseconds())
		return d, func(time int64, x float64) float64 { return d.Next(at(time), x).Level }
	}}
	subjects = append(slices.Clone(scorers), cycle, trend)

	kinds = slices.Concat(synthetic.Plain, synthetic.Awkward)
)

func (s subject) run(series synthetic.Series) []float64 {
	_, next := s.create()
	results := make([]float64, len(series.Values))
	for i, x := range series.Values {
		results[i] = next(series.Times[i], x)
	}
	return results
}

func reaching(scores []float64, threshold float64) (n int) {
	for _, score := range scores {
		if score >= threshold {
			n++
		}
	}
	return n
}

// seeds is n, or many more in a long run.
func seeds(n int) int {
	if need.Long() {
		return 10 * n
	}
	return n
}

func TestWarmUpIsAsStated(t *testing.T) {
	for _, s := range subjects {
		for i, result := range s.run(synthetic.Daily.Generate(1, 1000)) {
			if math.IsNaN(result) != (i < s.warmUp) {
				t.Fatalf("%s gives %v at row %d, and warms up for %d", s.name, result, i, s.warmUp)
			}
		}
	}
}

func TestScoresKeepTheirPromise(t *testing.T) {
	const rows = 12_000
	for _, s := range scorers {
		for _, kind := range kinds {
			var scores []float64
			for seed := range seeds(8) {
				scores = append(scores, s.run(kind.Generate(seed, rows))...)
			}
			for _, threshold := range []float64{2, 3, 4} {
				if got, most := reaching(scores, threshold), 3*float64(len(scores))/math.Pow(10, threshold); float64(got) > most {
					t.Errorf("%s on %s: %d rows score %v or more, want at most %v", s.name, kind.Name, got, threshold, most)
				}
			}
		}
	}
}

// With rows this close, a day is longer than the horizon, or most of it.
func TestThePromiseHoldsAtAnyRateOfRows(t *testing.T) {
	for _, step := range []int64{10e6, 60e6} {
		for _, amplitude := range []float64{0, 10, 300} {
			series := synthetic.Gaussian.Generate(int(amplitude), 50_000)
			for i := range series.Values {
				series.Times[i] = int64(i) * step
				series.Values[i] += amplitude * math.Sin(2*math.Pi*float64(series.Times[i])/float64(day))
			}
			for _, s := range []subject{anomaly, spike, change} {
				if scores := s.run(series); reaching(scores, 3) > 150 || reaching(scores, 4) > 15 {
					t.Errorf("%s, a row every %d s, a cycle of %v: %d rows score 3, and %d score 4", s.name, step/1e6, amplitude, reaching(scores, 3), reaching(scores, 4))
				}
			}
		}
	}
}

// A fleet of new keys must not shout either.
func TestYoungKeysKeepThePromise(t *testing.T) {
	for _, s := range scorers {
		for _, kind := range synthetic.Plain {
			var scores []float64
			for seed := range seeds(40) {
				scores = append(scores, s.run(kind.Generate(seed, s.warmUp+500))[s.warmUp:]...)
			}
			if got, most := reaching(scores, 3), 3*len(scores)/1000; got > most {
				t.Errorf("%s on %s: %d rows score 3 or more, want at most %d", s.name, kind.Name, got, most)
			}
		}
	}
}

func TestPlantedFaultsAreFound(t *testing.T) {
	for _, c := range []struct {
		subject
		// rows is how long the fault lasts, and how soon it must be found.
		rows int
	}{{anomaly, 1}, {anomaly, 10}, {spike, 1}, {spike, 10}, {change, 10}, {joint, 1}} {
		for _, kind := range synthetic.Plain {
			found, trials := 0, seeds(30)
			for seed := range trials {
				series, from := kind.Generate(seed, 6000), 2600+seed%30*31
				by := 2 * series.RareStep() * float64(seed%2*2-1)
				if reaching(c.run(series.Head(from+c.rows).Shifted(from, from+c.rows, by))[from:], 3) > 0 {
					found++
				}
			}
			if found*10 < trials*8 {
				t.Errorf("%s on %s finds %d of %d faults of %d rows", c.name, kind.Name, found, trials, c.rows)
			}
		}
	}
}

func TestScaleAndOffsetDoNotMatter(t *testing.T) {
	for _, s := range scorers {
		for _, kind := range kinds {
			series := kind.Generate(3, 3500)
			series = series.Shifted(3000, 3200, 5)
			want := s.run(series)
			for _, to := range []struct{ factor, offset float64 }{{1000, 0}, {1, 1000}, {0.1, -273.15}, {1e-9, 0}, {1e12, 0}, {1, 1e6}} {
				got := s.run(series.Changed(0, len(want), func(x float64) float64 { return x*to.factor + to.offset }))
				differ := 0
				for i := range want {
					if math.Abs(got[i]-want[i]) > 0.05 {
						differ++
					}
				}
				if differ > len(want)/1000 {
					t.Errorf("%s on %s: %d scores change with %+v", s.name, kind.Name, differ, to)
				}
			}
		}
	}
}

func TestRegularSignalsAreQuiet(t *testing.T) {
	for name, value := range map[string]func(i float64) float64{
		"zero":           func(float64) float64 { return 0 },
		"constant":       func(float64) float64 { return 0.1 },
		"large constant": func(float64) float64 { return 1e15 },
		"ramp":           func(i float64) float64 { return 0.1 * i },
		"large counter":  func(i float64) float64 { return 1e15 + 1000*i },
		"tiny ramp":      func(i float64) float64 { return 1e-9 * i },
		"square wave":    func(i float64) float64 { return math.Floor(math.Mod(i/25, 2)) },
		"wrapping":       func(i float64) float64 { return math.Mod(i, 64) },
		"sine":           func(i float64) float64 { return math.Sin(i / 10) },
	} {
		series := synthetic.Gaussian.Generate(1, 12_000)
		for i := range series.Values {
			series.Values[i] = value(float64(i))
		}
		for _, s := range scorers {
			if scores := s.run(series); reaching(scores, 3) > 36 || reaching(scores, 4) > 3 {
				t.Errorf("%s on %s: %d rows score 3, and %d score 4", s.name, name, reaching(scores, 3), reaching(scores, 4))
			}
		}
	}
}

func TestWildValuesDoNotPoison(t *testing.T) {
	const fault = 3500
	for _, s := range scorers {
		for _, wild := range []float64{1e15, -1e15, math.MaxFloat64, -9999} {
			for _, row := range []int{0, 5, 40, 70, 150, 3000} {
				series := synthetic.Gaussian.Generate(row, fault+10).Shifted(fault, fault+10, 12)
				series.Values[row] = wild
				scores := s.run(series)
				if false3 := reaching(scores[row+1:fault], 3); false3 > 15 || reaching(scores[fault:], 3) == 0 {
					t.Errorf("%s after %v at row %d: %d false alarms, and the fault scores %.1f", s.name, wild, row, false3, slices.Max(scores[fault:]))
				}
			}
		}
	}
}

func TestWhatIsNotFiniteIsPassedOver(t *testing.T) {
	series := synthetic.Daily.Generate(1, 1000)
	for _, s := range subjects {
		want := s.run(series)
		_, next := s.create()
		for i, x := range series.Values {
			if got := next(series.Times[i], []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i%3]); !math.IsNaN(got) {
				t.Fatalf("%s gives %v for what is not finite", s.name, got)
			}
			if got := next(series.Times[i], x); !identical(got, want[i]) {
				t.Fatalf("%s gives %v at row %d, want %v", s.name, got, i, want[i])
			}
		}
	}
}

func identical(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}
