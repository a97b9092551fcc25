package anomaly_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"tocsin/engine/anomaly"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

const second = 1_000_000

var fleetMetrics = []string{
	"sum(temperature > 40) > 2 && sum(temperature > 30) > 3", "temperature > avg(temperature) + 20", "temperature > 45",
}

// fleet makes one row a second for each device, in time order.
type fleet struct {
	devices int
	schema  column.Schema
	batches []*column.Batch
	next    int
}

func newFleet(devices int, key column.Kind) *fleet {
	f := &fleet{devices: devices, schema: column.Schema{
		{Name: "deviceid", Type: column.Of(key)},
		{Name: "ts", Type: column.Type{Kind: column.Timestamp}},
		{Name: "temperature", Type: column.Of(column.Float4)},
	}}
	random := rand.New(rand.NewPCG(1, 2))
	for row := range 1_000_000 {
		if row%25_000 == 0 {
			f.batches = append(f.batches, column.NewBatch(f.schema))
		}
		columns, device := f.batches[len(f.batches)-1].Columns, row%devices
		if key == column.Text {
			columns[0].AppendString(fmt.Sprintf("plant-3/line-7/sensor-%04d", device))
		} else {
			columns[0].AppendInt(int64(device))
		}
		columns[1].AppendInt(int64(row/devices-1_000_000/devices) * second)
		columns[2].AppendFloat(float64(float32(math.Round(2500+550*random.NormFloat64()) / 100)))
	}
	return f
}

func (f *fleet) batch() *column.Batch {
	b := f.batches[f.next%len(f.batches)]
	f.next++
	shift, times := int64(1_000_000/f.devices)*second, b.Columns[1].Ints
	for i := range times {
		times[i] += shift
	}
	return b
}

// measure gives rows to apply, after warm-up batches, and reports the cost of one.
func (f *fleet) measure(b *testing.B, warmUp int, apply func(*column.Batch)) {
	for range warmUp {
		apply(f.batch())
	}
	rows := 0
	for b.Loop() {
		batch := f.batch()
		apply(batch)
		rows += batch.Len()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows), "ns/row")
}

func BenchmarkFleet(b *testing.B) {
	var hundred []string
	for i := range 100 {
		forms := []string{"sum(temperature > 40) > %d", "sum(temperature > 30) > 60 + %d", "temperature > avg(temperature) + 20 + %d"}
		hundred = append(hundred, fmt.Sprintf(forms[i%3], i+3))
	}
	for _, c := range []struct {
		name         string
		devices      int
		key          column.Kind
		window, step string
		metrics      []string
		options      []spec.Option
		warmUp       int
	}{
		{"standard", 1000, column.Int4, "180", "30", fleetMetrics, nil, 20},
		{"text-keys", 1000, column.Text, "180", "30", fleetMetrics, nil, 20},
		{"million-keys", 1_000_000, column.Int4, "180", "30", fleetMetrics, nil, 14_400},
		{"6-panes-of-a-row", 1000, column.Int4, "6", "1", fleetMetrics, nil, 80},
		{"1000-panes-of-a-row", 1000, column.Int4, "1000", "1", fleetMetrics, nil, 80},
		{"1000-panes", 1000, column.Int4, "30000", "30", fleetMetrics, nil, 2400},
		{"100-metrics", 1000, column.Int4, "180", "30", hundred, nil, 20},
		{"silence", 1000, column.Int4, "180", "30", append(fleetMetrics[:3:3], "silent(300)"), nil, 20},
		{"lateness", 1000, column.Int4, "180", "30", fleetMetrics,
			[]spec.Option{{Name: spec.Text{Value: "lateness"}, Value: spec.Text{Value: "10"}}}, 20},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := newFleet(c.devices, c.key)
			def := &spec.Definition{
				Time: spec.Text{Value: "ts"}, Keys: []spec.Text{{Value: "deviceid"}},
				Window: spec.Text{Value: c.window}, Step: spec.Text{Value: c.step}, Options: c.options,
			}
			for _, m := range c.metrics {
				def.Metrics = append(def.Metrics, spec.Metric{Expression: spec.Text{Value: m}})
			}
			before := heapSize()
			e, _, err := anomaly.New(def, f.schema)
			if err != nil {
				b.Fatal(err)
			}
			out := &spec.Output{Rows: column.NewBatch(e.Output()), Evidence: true}
			f.measure(b, c.warmUp, func(rows *column.Batch) {
				for next, full := 0, true; full; full = out.Full() {
					out.Rows.Reset()
					next = e.Apply(rows, next, rows.Len(), spec.Clock{Wall: 1 << 60}, out)
				}
			})
			b.ReportMetric(float64(heapSize()-before)/float64(c.devices), "B/key")
			stats := e.Stats()
			b.ReportMetric(float64(stats.Memory)/float64(c.devices), "estimated-B/key")
			b.ReportMetric(float64(stats.RowsOut)/float64(stats.RowsIn), "alerts/row")
			runtime.KeepAlive(f)
		})
	}
}

func heapSize() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkPlainLoop is the yardstick: a loop with a map, written for the
// standard metrics and for rows with no gaps.
func BenchmarkPlainLoop(b *testing.B) {
	type pane struct {
		hot, warm, rows int
		sum             float64
	}
	type device struct {
		open  int64
		mean  float64
		panes [6]pane
	}
	devices, alerts := map[int64]*device{}, 0
	newFleet(1000, column.Int4).measure(b, 20, func(rows *column.Batch) {
		for i, id := range rows.Columns[0].Ints {
			n, x := rows.Columns[1].Ints[i]/(30*second), rows.Columns[2].Floats[i]
			d := devices[id]
			if d == nil {
				d = &device{open: n, mean: math.NaN()}
				devices[id] = d
			}
			if n > d.open {
				var all pane
				for _, p := range d.panes {
					all = pane{all.hot + p.hot, all.warm + p.warm, all.rows + p.rows, all.sum + p.sum}
				}
				if all.hot > 2 && all.warm > 3 {
					alerts++
				}
				d.open, d.mean, d.panes[n%6] = n, all.sum/float64(all.rows), pane{}
			}
			p := &d.panes[n%6]
			p.rows, p.sum = p.rows+1, p.sum+x
			if x > 40 {
				p.hot++
			}
			if x > 30 {
				p.warm++
			}
			if x > d.mean+20 {
				alerts++
			}
			if x > 45 {
				alerts++
			}
		}
	})
	runtime.KeepAlive(alerts)
}
