package detect_test

import (
	"math"
	"testing"

	"tocsin/engine/detect"
	"tocsin/tests/detection/synthetic"
)

// A level that rises by 1 in 10 units of time reaches 95 at time 950.
func TestTimeToAStraightLine(t *testing.T) {
	for _, step := range []int64{1, 7, 50} {
		for _, outlier := range []int64{-1, 0, 5, 9} {
			d := detect.NewTrend(360)
			for i := range 900 / step {
				time, x := i*step, float64(i*step)/10
				if i == outlier {
					x = 1e15
				}
				line := d.Next(at(time), x)
				if got, want := line.TimeTo(95), float64(950-time); time >= 250 && !(math.Abs(got-want) < 1e-6) {
					t.Fatalf("step %d, outlier at row %d: %v at time %d, want %v", step, outlier, got, time, want)
				}
				if got := line.TimeTo(-5); !math.IsNaN(got) {
					t.Fatalf("%v until a limit that lies behind", got)
				}
			}
		}
	}
}

func TestTrendForgetsWhatLeftItsWindow(t *testing.T) {
	d := detect.NewTrend(160)
	var line detect.Line
	for time := range int64(1161) {
		line = d.Next(at(time), -math.Abs(float64(time-1000)))
	}
	if got := line.TimeTo(-200); math.Abs(got-40) > 1e-6 {
		t.Errorf("%v after the turn, want 40", got)
	}
	if line = d.Next(at(2000), 0); !math.IsNaN(line.Level) {
		t.Errorf("%+v after a gap longer than the window", line)
	}
}

func TestNoiseIsHeadingNowhere(t *testing.T) {
	d, heading := detect.NewTrend(160), 0
	for i, x := range synthetic.Gaussian.Generate(1, 20_000).Values {
		if !math.IsNaN(d.Next(at(int64(i)), x).TimeTo(60)) {
			heading++
		}
	}
	if heading > 20_000/20 {
		t.Errorf("%d rows head for the limit", heading)
	}
}
