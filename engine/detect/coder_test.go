package detect_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"tocsin/engine/detect"
	"tocsin/storage/pack"
	"tocsin/tests/detection/synthetic"
)

func TestLoadedStateGoesOnToTheBit(t *testing.T) {
	for _, s := range subjects {
		for seed, kind := range []synthetic.Kind{synthetic.Daily, synthetic.Walk, kinds[len(kinds)-3], kinds[len(kinds)-7]} {
			series := kind.Generate(seed, 9000).Shifted(3000, 3400, 8)
			state, next := s.create()
			for i, want := range s.run(series) {
				if i%61 == 0 || 3000 <= i && i < 3040 {
					r := pack.NewReader(detect.Save(nil, state))
					state, next = s.create()
					detect.Load(r, state)
					if r.Err() != nil || r.Remaining() > 0 {
						t.Fatalf("%s at row %d: %v, with %d bytes left", s.name, i, r.Err(), r.Remaining())
					}
				}
				if got := next(series.Times[i], series.Values[i]); !identical(got, want) {
					t.Fatalf("%s on %s gives %v at row %d, want %v", s.name, kind.Name, got, i, want)
				}
			}
		}
	}
}

func TestDamagedStateIsRefusedOrRuns(t *testing.T) {
	series, random := synthetic.Daily.Generate(1, 900), rand.New(rand.NewPCG(1, 1))
	for _, s := range subjects {
		state, next := s.create()
		for i, x := range series.Values[:800] {
			next(series.Times[i], x)
		}
		for range 300 {
			saved := detect.Save(nil, state)
			saved[random.IntN(1+random.IntN(len(saved)))] = byte(random.Uint32())
			r := pack.NewReader(saved)
			loaded, next := s.create()
			detect.Load(r, loaded)
			for i := 800; i < 900 && r.Err() == nil; i++ {
				next(series.Times[i], series.Values[i])
			}
		}
		saved := detect.Save(nil, state)
		r := pack.NewReader(saved[:len(saved)-1])
		loaded, _ := s.create()
		detect.Load(r, loaded)
		if r.Err() == nil {
			t.Errorf("%s loads a state that was cut short", s.name)
		}
	}
}

func TestAnyInputGivesAFiniteScore(t *testing.T) {
	values := []float64{0, 0, 1, -1, 5e-324, 1e-200, 1e-9, 1e15, 1e200, math.MaxFloat64, -math.MaxFloat64}
	steps := []int64{0, 1, 1e6, 300e6, day, 1 << 50}
	for seed := range uint64(seeds(30)) {
		random := rand.New(rand.NewPCG(seed, 1))
		series := synthetic.Gaussian.Generate(int(seed), 3000)
		time, oneIn := []int64{math.MinInt64, -day, 1 << 62}[seed%3], 1+random.IntN(300)
		x, step := 0.0, int64(1)
		for i := range series.Values {
			if random.IntN(oneIn) == 0 {
				x, step = values[random.IntN(len(values))], steps[random.IntN(len(steps))]
			}
			time += step
			series.Times[i], series.Values[i] = time, x*[]float64{1, random.Float64()}[seed%2]
		}
		for _, s := range scorers {
			for i, score := range s.run(series)[s.warmUp:] {
				if !(0 <= score && score <= 30) {
					t.Fatalf("seed %d: %s scores %v at row %d", seed, s.name, score, s.warmUp+i)
				}
			}
		}
		for _, s := range []subject{cycle, trend} {
			for i, result := range s.run(series) {
				if math.IsInf(result, 0) {
					t.Fatalf("seed %d: %s gives %v at row %d", seed, s.name, result, i)
				}
			}
		}
	}
}

func TestSizeIsWhatADetectorTakes(t *testing.T) {
	allocated := func() int64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.TotalAlloc)
	}
	series := synthetic.Daily.Generate(1, 700)
	for _, s := range subjects {
		const keys = 50
		before, size := allocated(), int64(0)
		for range keys {
			state, next := s.create()
			for i, x := range series.Values {
				next(series.Times[i], x)
			}
			size = state.Size()
		}
		t.Logf("%s: %d bytes", s.name, size)
		if got := (allocated() - before) / keys; got < size || got > size*5/4 {
			t.Errorf("%s allocates %d bytes in all", s.name, got)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	series := synthetic.Gaussian.Generate(1, 1<<14)
	for _, s := range subjects {
		b.Run(s.name, func(b *testing.B) {
			_, next := s.create()
			for i := range b.N {
				next(int64(i)*1e6, series.Values[i%len(series.Values)])
			}
		})
	}
}
