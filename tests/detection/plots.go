package main

import (
	"os"
	"path/filepath"
	"time"

	"tocsin/tests/detection/labeled"
	"tocsin/tests/detection/synthetic"
)

// plot shows what the detectors make of a planted fault.
type plot struct {
	name, title string
	signals     []synthetic.Series
	// The rows from first on are drawn, and those in fault are shaded.
	first  int
	fault  labeled.Window
	panels []panel
}

// panel has expressions that share an axis. A limit other than 0 is drawn across it.
type panel struct {
	expressions []string
	limit       float64
}

func plots() []plot {
	const day = synthetic.Day
	v := panel{expressions: []string{"v"}}
	score := func(expression string, limit float64) panel { return panel{[]string{expression}, limit} }
	one := func(s synthetic.Series) []synthetic.Series { return []synthetic.Series{s} }

	flow := synthetic.Daily.Generate(5, 12*day)
	amps := synthetic.Gaussian.Generate(6, 12*day)
	tank := synthetic.Gaussian.Generate(7, 3*day)
	for i, x := range flow.Values {
		amps.Values[i] = 0.8*x + 0.3*(amps.Values[i]-50)
	}
	for i := day / 2; i < len(tank.Values); i++ {
		tank.Values[i] += float64(i-day/2) / 16
	}
	tank.Values[2*day-40] += 20
	return []plot{
		{
			"anomaly", "The signal falls at the hour when it used to rise",
			one(synthetic.Daily.Generate(1, 12*day).Changed(11*day, 11*day+day/2, func(x float64) float64 { return 100 - x })),
			9 * day, labeled.Window{First: 11 * day, Last: 11*day + day/2}, []panel{v, score("anomaly_score(v)", 3)},
		},
		{
			"spike", "A spike that stays within the signal's range", one(synthetic.Daily.Generate(2, 12*day).Shifted(11*day-70, 11*day-69, 10)),
			9 * day, labeled.Window{First: 11*day - 72, Last: 11*day - 68}, []panel{v, score("spike_score(v)", 3)},
		},
		{
			"change", "A shift of one deviation", one(synthetic.Gaussian.Generate(3, 12*day).Shifted(10*day, 12*day, 1)),
			9 * day, labeled.Window{First: 10 * day, Last: 12*day - 1}, []panel{v, score("change_score(v)", 3)},
		},
		{
			"joint", "One signal reads a little too high for the other", []synthetic.Series{flow, amps.Shifted(10*day+day/2, 11*day+day/2, 1)},
			9 * day, labeled.Window{First: 10*day + day/2, Last: 11*day + day/2}, []panel{{expressions: []string{"v", "v1"}}, score("joint_score(v, v1)", 4)},
		},
		{
			"expected", "A load that stays on at night", one(synthetic.Daily.Generate(4, 12*day).Shifted(11*day-110, 11*day-40, 9)),
			9 * day, labeled.Window{First: 11*day - 110, Last: 11*day - 40},
			[]panel{{expressions: []string{"v", "expected_high(v, '1 day')", "expected_low(v, '1 day')"}}},
		},
		{
			"time_to", "A tank fills, and one reading is wrong", one(tank), day, labeled.Window{First: 2*day - 42, Last: 2*day - 38},
			[]panel{{[]string{"v"}, 95}, score("extract(epoch FROM time_to(v, 95, '12 hours')) / 3600", 12)},
		},
	}
}

// drawPlots writes an SVG file for each plot.
func (db database) drawPlots(dir string) error {
	for _, p := range plots() {
		series := &labeled.Series{}
		for _, t := range p.signals[0].Times {
			series.Times = append(series.Times, time.UnixMicro(t))
		}
		for _, s := range p.signals {
			series.Signals = append(series.Signals, s.Values)
		}
		if err := db.load("plot_"+p.name, []*labeled.Series{series}); err != nil {
			return err
		}
		c := newChart(p.title, len(p.panels), len(series.Times)-p.first)
		for _, panel := range p.panels {
			var lines []line
			for _, expression := range panel.expressions {
				values, err := db.values("plot_"+p.name, expression, "UTC", len(series.Times))
				if err != nil {
					return err
				}
				lines = append(lines, line{expression, values[p.first:]})
			}
			c.addPanel(lines, panel.limit, p.fault.First-p.first, p.fault.Last-p.first)
		}
		if err := os.WriteFile(filepath.Join(dir, p.name+".svg"), c.finish(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
