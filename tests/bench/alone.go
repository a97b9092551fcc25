package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"

	"tocsin/engine/anomaly"
	"tocsin/engine/crosssection"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

var sensorSchema = column.Schema{
	{Name: "deviceid", Type: column.Of(column.Int4)},
	{Name: "ts", Type: column.Type{Kind: column.Timestamp}},
	{Name: "temperature", Type: column.Of(column.Float4)},
}

func batches(rows []reading) (batches []*column.Batch) {
	for some := range slices.Chunk(rows, column.BatchRows) {
		batch := column.NewBatch(sensorSchema)
		for _, r := range some {
			batch.Columns[0].AppendInt(int64(r.device))
			batch.Columns[1].AppendInt(int64(r.second) * 1e6)
			batch.Columns[2].AppendFloat(float64(r.temperature))
		}
		batches = append(batches, batch)
	}
	return batches
}

func definition(metrics ...string) *spec.Definition {
	def := &spec.Definition{Output: spec.Text{Value: "output"}, Time: spec.Text{Value: "ts"}, Keys: []spec.Text{{Value: "deviceid"}}}
	for _, m := range metrics {
		def.Metrics = append(def.Metrics, spec.Metric{Expression: spec.Text{Value: m}})
	}
	return def
}

// feed times an engine on one core, and shows its output to read.
func feed(e spec.Engine, input []*column.Batch, read func(*column.Batch)) (float64, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	out := &spec.Output{Rows: column.NewBatch(e.Output()), Evidence: true}
	take := func() error {
		read(out.Rows)
		out.Rows.Reset()
		return nil
	}
	return seconds(func() error {
		now := spec.Clock{Wall: 2 * firstSecond * 1e6}
		for _, rows := range input {
			next := 0
			err := cmp.Or(
				out.Collect(func() { next = e.Apply(rows, next, rows.Len(), now, out) }, take),
				out.Collect(func() { e.EndTransaction(now, out) }, take), take())
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) engineAlone() ([]result, error) {
	rows := b.standardRows(2 * fleetRows)
	input, want := batches(rows), newPlainLoop(standard).apply(rows)
	def := definition(standard.metrics()...)
	def.Window, def.Step = spec.Text{Value: strconv.Itoa(standard.panes * step)}, spec.Text{Value: strconv.Itoa(step)}
	r := result{measure: "the engine alone, one core, in memory", unit: "rows/s", against: "a plain loop", target: target{least: 0.5}}
	return r.sampled(b.runs, func() (float64, error) {
		e, _, err := anomaly.New(def, sensorSchema)
		if err != nil {
			return 0, err
		}
		var alerts []alert
		took, err := feed(e, input, func(out *column.Batch) {
			for i, stamp := range out.Columns[0].Ints {
				alerts = append(alerts, alert{uint32(out.Columns[1].Ints[i]), uint32(stamp / 1e6), uint32(out.Columns[2].Ints[i])})
			}
		})
		return float64(len(rows)) / took, cmp.Or(err, want.judge(alerts))
	}, func() (float64, error) {
		took, err := seconds(func() error { return want.judge(newPlainLoop(standard).apply(rows).alerts) })
		return float64(len(rows)) / took, err
	})
}

func (b *bench) crossSection() ([]result, error) {
	keys := b.scaled(100_000, fleetDevices)
	return result{
		measure: "cross-section alone, `trigger = 'row'`, " + count(keys) + " keys", unit: "ns/row", against: "1,000 keys", target: target{most: 4},
	}.sampled(b.runs, b.crossSectionCost(keys), b.crossSectionCost(fleetDevices))
}

// crossSectionCost times an engine that already holds every key.
func (b *bench) crossSectionCost(keys int) func() (float64, error) {
	rows := fleet{devices: keys}.readings(keys+b.scaled(500_000, keys), 0, 1)
	first, timed, want := batches(rows[:keys]), batches(rows[keys:]), across(rows[len(rows)-keys:])
	def := definition("sum(temperature)", "avg(temperature)", "std(temperature)", "min(temperature)", "max(temperature)")
	def.Options = []spec.Option{{Name: spec.Text{Value: "trigger"}, Value: spec.Text{Value: "row", Quoted: true}}}
	return func() (float64, error) {
		e, _, err := crosssection.New(def, sensorSchema)
		if err != nil {
			return 0, err
		}
		written, last := 0, make([]float64, len(want))
		read := func(out *column.Batch) {
			if written += out.Len(); out.Len() > 0 {
				for i := range last {
					last[i] = out.Columns[1+i].Floats[out.Len()-1]
				}
			}
		}
		if _, err := feed(e, first, read); err != nil {
			return 0, err
		}
		took, err := feed(e, timed, read)
		near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*math.Abs(b) }
		if written != len(rows) || !slices.EqualFunc(last, want, near) {
			return 0, fmt.Errorf("the last of %d rows is %v; want the last of %d to be %v", written, last, len(rows), want)
		}
		return 1e9 * took / float64(len(rows)-keys), err
	}
}

// across returns the sum, mean, sample deviation, minimum and maximum.
func across(rows []reading) []float64 {
	values := pick(rows, func(r reading) float64 { return float64(r.temperature) })
	var sum, squares float64
	for _, x := range values {
		sum += x
	}
	mean := sum / float64(len(values))
	for _, x := range values {
		squares += (x - mean) * (x - mean)
	}
	return []float64{sum, mean, math.Sqrt(squares / float64(len(values)-1)), slices.Min(values), slices.Max(values)}
}
