package detect_test

import (
	"math"
	"slices"
	"testing"

	"tocsin/engine/detect"
	"tocsin/tests/detection/synthetic"
)

// firstAlarm returns the first verdict from a row on that scores 3 or more.
func firstAlarm(d scorer, series synthetic.Series, from int) (detect.Verdict, float64) {
	for i, x := range series.Values {
		if v := d.Next(at(series.Times[i]), x); i >= from && v.Score >= 3 {
			return v, x
		}
	}
	return detect.Verdict{}, 0
}

func TestAnomalyNamesEachKindOfFault(t *testing.T) {
	// The daily cycle is at its top here.
	const from = 10*synthetic.Day + synthetic.Day/4
	for _, c := range []struct {
		name   string
		kind   synthetic.Kind
		rows   int
		change func(float64) float64
		want   []detect.Kind
	}{
		{"a spike", synthetic.Daily, 1, func(x float64) float64 { return x - 12 }, []detect.Kind{detect.JumpDown}},
		{"a new level", synthetic.Gaussian, 50, func(x float64) float64 { return x + 2.5 }, []detect.Kind{detect.High, detect.HighForHour, detect.JumpUp}},
		{"more noise", synthetic.Gaussian, 50, func(x float64) float64 { return 50 + 3*(x-50) }, []detect.Kind{detect.Noisy, detect.High, detect.Low, detect.JumpUp, detect.JumpDown}},
		{"less noise", synthetic.Gaussian, 100, func(x float64) float64 { return 50 + (x-50)/5 }, []detect.Kind{detect.Quiet}},
		{"a flat line", synthetic.Gaussian, 50, func(float64) float64 { return 50 }, []detect.Kind{detect.Flat}},
	} {
		right := 0
		for seed := range 20 {
			v, _ := firstAlarm(new(detect.Anomaly), c.kind.Generate(seed, from+c.rows).Changed(from, from+c.rows, c.change), from)
			if slices.Contains(c.want, v.Kind) && v.Low < v.High {
				right++
			}
		}
		if right < 18 {
			t.Errorf("%s is found and named %d times in 20", c.name, right)
		}
	}
}

// The signal goes down where it used to go up, and never leaves its range.
func TestAnomalyKnowsTheTimeOfDay(t *testing.T) {
	const from, to = 10 * synthetic.Day, 10*synthetic.Day + synthetic.Day/4
	right := 0
	for seed := range 20 {
		series := synthetic.Daily.Generate(seed, to).Changed(from, to, func(x float64) float64 { return 100 - x })
		if v, x := firstAlarm(new(detect.Anomaly), series, from); v.Kind == detect.LowForHour && x < v.Low {
			right++
		}
	}
	if right < 18 {
		t.Errorf("found %d times in 20", right)
	}
}

func TestASpikeScoresOnce(t *testing.T) {
	for _, kind := range []synthetic.Kind{synthetic.Gaussian, synthetic.Walk, synthetic.Counter} {
		series := kind.Generate(1, 3100).Shifted(3000, 3001, 100)
		if scores := spike.run(series); scores[3000] < 4 || reaching(scores[3001:], 3) > 0 {
			t.Errorf("%s: %.1f", kind.Name, scores[3000:3010])
		}
		if scores := change.run(series); reaching(scores[3000:], 3) > 0 {
			t.Errorf("%s: a spike is taken for a shift", kind.Name)
		}
	}
}

func TestAWrongValueAfterAGapIsFound(t *testing.T) {
	series := synthetic.Gaussian.Generate(1, 3001).Shifted(3000, 3001, 20)
	series.Times[3000] += 3 * day
	for _, s := range []subject{anomaly, spike} {
		if score := s.run(series)[3000]; score < 3 {
			t.Errorf("%s scores %v", s.name, score)
		}
	}
}

func TestChangeFindsAShiftOfOneDeviation(t *testing.T) {
	for _, start := range []int{700, 2600} {
		found, trials := 0, seeds(100)
		for seed := range trials {
			from, by := start+seed%100, float64(seed%2*2-1)
			v, _ := firstAlarm(new(detect.Change), synthetic.Gaussian.Generate(seed, from+50).Shifted(from, from+50, by), from)
			if v.Kind == []detect.Kind{detect.ShiftDown, detect.ShiftUp}[seed%2] {
				found++
			}
		}
		t.Logf("after %d rows: found %d of %d", start, found, trials)
		if found*10 < trials*9 {
			t.Error("want nine in ten")
		}
	}
}

// After a shift, the promise holds again and the next shift is found.
func TestChangeSettles(t *testing.T) {
	const trials, first, settled, second = 20, 3000, 3250, 6000
	for _, by := range []float64{2, 10, 1e6} {
		var both, between int
		for seed := range trials {
			scores := change.run(synthetic.Gaussian.Generate(seed, second+50).Shifted(first, second+50, by).Shifted(second, second+50, 2))
			both += min(reaching(scores[first:first+50], 3), reaching(scores[second:], 3), 1)
			between += reaching(scores[settled:second], 3)
		}
		if both < trials || between > 3*trials*(second-settled)/1000 {
			t.Errorf("a shift of %v: both are found %d times, with %d alarms between", by, both, between)
		}
	}
}

// A spike that comes every 500 rows is normal, until it has stayed away for the horizon.
func TestWhatIsLearnedIsForgotten(t *testing.T) {
	series := synthetic.Gaussian.Generate(1, 16_001)
	for row := 500; row <= 7000; row += 500 {
		series.Values[row] += 16
	}
	series.Values[7500] += 12
	series.Values[16_000] += 12
	for _, s := range []subject{anomaly, spike} {
		if scores := s.run(series); scores[7500] >= 3 || scores[16_000] < 3 {
			t.Errorf("%s scores %.1f among spikes, and %.1f long after", s.name, scores[7500], scores[16_000])
		}
	}
}

// related returns signals that all follow one, each with a little noise of its own.
func related(common synthetic.Series, signals int) [][]float64 {
	rows := make([][]float64, len(common.Values))
	for k := range signals {
		for i, noise := range synthetic.Gaussian.Generate(100+k, len(rows)).Values {
			rows[i] = append(rows[i], float64(k+1)*(common.Values[i]+0.05*noise))
		}
	}
	return rows
}

func TestJointBlamesTheSignalThatLeaves(t *testing.T) {
	const from, to, faulty = 2000, 4000, 2
	for _, kind := range []synthetic.Kind{synthetic.Gaussian, synthetic.Daily, synthetic.Walk} {
		for _, signals := range []int{4, detect.MaxSignals} {
			common, d := kind.Generate(1, to+300), detect.NewJoint(signals)
			var before, during, after int
			for i, xs := range related(common, signals) {
				if from <= i && i < to {
					xs[faulty] += 1 // a third of the noise in one row of the signal
				}
				switch v := d.Next(at(common.Times[i]), xs); {
				case !(v.Score >= 4):
				case i < from:
					before++
				case i < to && v.Count > 0 && v.Blamed[0] == faulty:
					during++
				case i >= to+30:
					after++
				}
			}
			if before > 1 || during < (to-from)*95/100 || after > 1 {
				t.Errorf("%d signals after %s: %d alarms before the fault, %d right ones in it, %d after", signals, kind.Name, before, during, after)
			}
		}
	}
}

// The signals share a smooth cycle, and none of their noise.
func TestJointRelatesSlowMovements(t *testing.T) {
	const from, rows = 3000, 3500
	for _, period := range []float64{50, 288, 1440, 5000} {
		a, b, d := synthetic.Gaussian.Generate(1, rows), synthetic.Gaussian.Generate(2, rows).Shifted(from, rows, 8), detect.NewJoint(2)
		var scores []float64
		for i, time := range a.Times {
			load := 30 * math.Sin(2*math.Pi*float64(i)/period)
			scores = append(scores, d.Next(at(time), []float64{load + a.Values[i], 2*load + b.Values[i]}).Score)
		}
		if before, during := reaching(scores[:from], 3), reaching(scores[from:], 4); before > 9 || during < 450 {
			t.Errorf("a cycle of %v rows: %d alarms before the fault, and %d in it", period, before, during)
		}
	}
}

func TestJointLearnsAChangeInTheEnd(t *testing.T) {
	const from, bound = 1000, 8192
	scores := joint.run(synthetic.Gaussian.Generate(1, 12_000).Shifted(from, 12_000, 10).Shifted(11_900, 12_000, 10))
	if got := reaching(scores[from+20:from+bound], 4); got != bound-20 {
		t.Errorf("%d rows of the fault score 4", got)
	}
	if !math.IsNaN(scores[from+bound+100]) || reaching(scores[from+bound+100:11_900], 4) > 1 || reaching(scores[11_900:], 4) < 80 {
		t.Error("it did not start afresh")
	}
}

func TestJointTakesCopiesAndConstants(t *testing.T) {
	series, d := synthetic.Daily.Generate(1, 6100), detect.NewJoint(4)
	var scores []float64
	for i, x := range series.Values {
		xs := []float64{x, x, 1.8*x + 32, 7}
		if i >= 6000 {
			xs[1] += 0.1
		}
		scores = append(scores, d.Next(at(series.Times[i]), xs).Score)
	}
	if before, during := reaching(scores[:6000], 3), reaching(scores[6000:], 4); before > 18 || during < 80 {
		t.Errorf("%d alarms before the copies part, and %d after", before, during)
	}
}
