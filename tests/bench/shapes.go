package main

import (
	"cmp"
	"fmt"
	"slices"
)

// shape is a fleet that has seen two full windows, and the rows to time after them.
type shape struct {
	fleet           fleet
	warmUp, timed   [][]byte
	rows, timedRows int
	want            *plainLoop
}

// shapeSample has a rate in rows a second, and the peak memory in bytes.
type shapeSample struct{ rate, memory float64 }

// newShape fills the two windows with one row per key and pane, which leaves the
// engine as much state as a row a second would. The timed rows come a second
// apart and span at least a step, so that each key closes its share of windows.
func (b *bench) newShape(f fleet) *shape {
	s := &shape{fleet: f, want: newPlainLoop(f)}
	encode := func(rows []reading) (copies [][]byte) {
		s.want.apply(rows)
		s.rows += len(rows)
		for some := range slices.Chunk(rows, fleetRows) {
			copies = append(copies, f.csv(some))
		}
		return copies
	}
	s.timedRows = max(b.scaled(fleetRows, f.devices), step*f.devices)
	s.warmUp = encode(f.readings(2*f.panes*f.devices, 0, step))
	s.timed = encode(f.readings(s.timedRows, 2*f.panes*step, 1))
	return s
}

func (s *shape) sample(d *database) (shapeSample, error) {
	if err := d.copy("csv", s.warmUp...); err != nil {
		return shapeSample{}, err
	}
	took, err := seconds(func() error { return d.copy("csv", s.timed...) })
	if err != nil {
		return shapeSample{}, err
	}
	memory, err := d.peakMemory()
	return shapeSample{float64(s.timedRows) / took, memory}, cmp.Or(err, d.check(s.rows, s.want))
}

// compareShapes fills in a row with the rates of CSV COPY into f and into the
// standard fleet, and returns f's samples too.
func (b *bench) compareShapes(r result, runs int, f fleet) ([]result, []shapeSample, error) {
	ours, theirs, err := alternate(runs,
		using(b.tocsinWith(f), b.newShape(f).sample), using(b.tocsinWith(standard), b.newShape(standard).sample))
	rate := func(s shapeSample) float64 { return s.rate }
	r.unit, r.ours, r.theirs = "rows/s", pick(ours, rate), pick(theirs, rate)
	return []result{r}, ours, err
}

func pick[T any](from []T, field func(T) float64) (picked samples) {
	for _, sample := range from {
		picked = append(picked, field(sample))
	}
	return picked
}

func (b *bench) textKeys() ([]result, error) {
	f := standard
	f.textKeys = true
	results, _, err := b.compareShapes(result{measure: "text keys", against: "integer keys", target: target{least: 0.5}}, b.runs, f)
	return results, err
}

func (b *bench) manyKeys() ([]result, error) {
	f := standard
	f.devices = b.scaled(1_000_000, fleetDevices)
	keys := count(f.devices) + " keys"
	results, taken, err := b.compareShapes(result{measure: keys, against: "1,000 keys", target: target{least: 0.25}}, b.fewRuns(), f)
	return append(results, result{
		measure: keys + ": the server's peak memory", unit: "KiB/key", against: "the limit", theirs: samples{1}, target: target{most: 1},
		ours: pick(taken, func(s shapeSample) float64 { return s.memory / 1024 / float64(f.devices) }),
	}), err
}

func (b *bench) manyPanes() ([]result, error) {
	f := standard
	f.panes = b.scaled(1000, 10)
	r := result{measure: fmt.Sprint("`size / step` of ", f.panes), against: "of 6", target: target{least: 0.5}}
	results, _, err := b.compareShapes(r, b.runs, f)
	return results, err
}

// manyMetrics adds limits that are seldom passed, as an alert's are.
func (b *bench) manyMetrics() ([]result, error) {
	f := standard
	lowest := [...]float64{hotCount: 3, warmCount: 45, aboveMean: 20.25}
	spacing := [...]float64{hotCount: 1, warmCount: 1, aboveMean: 0.25}
	for i := range 97 {
		form := i % len(lowest)
		f.extra = append(f.extra, threshold{form, lowest[form] + spacing[form]*float64(i/len(lowest))})
	}
	results, _, err := b.compareShapes(result{measure: "100 threshold metrics", against: "3 metrics", target: target{least: 0.2}}, b.runs, f)
	return results, err
}
