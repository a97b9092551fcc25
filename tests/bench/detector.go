package main

import (
	"cmp"
	"runtime"

	"tocsin/engine/anomaly"
	"tocsin/engine/detect"
	"tocsin/storage/column"
)

// detectorAlone measures an engine with anomaly_score. Its alerts must be those of
// a detector for each device, called row by row.
func (b *bench) detectorAlone() ([]result, error) {
	rows := b.standardRows(fleetRows)
	input, plain := batches(rows), newPlainLoop(standard).apply(rows)
	want, detectors := &plainLoop{}, make([]detect.Anomaly, fleetDevices)
	for _, r := range rows {
		at := int64(r.second) * 1e6
		if detectors[r.device].Next(detect.Time{Instant: at, Wall: at}, float64(r.temperature)).Score > 3 {
			want.alerts = append(want.alerts, alert{r.device, r.second, 0})
		}
	}
	cost := result{measure: "`anomaly_score` alone, one core, in memory", unit: "ns/row", against: "a plain loop", target: target{most: 30}}
	size := result{measure: "`anomaly_score`: the engine's memory", unit: "KB/key", against: "the limit", theirs: samples{12}, target: target{most: 1}}
	results, err := cost.sampled(b.runs, func() (float64, error) {
		alerts, before := make([]alert, 0, len(want.alerts)), liveBytes()
		e, _, err := anomaly.New(definition("anomaly_score(temperature) > 3"), sensorSchema)
		if err != nil {
			return 0, err
		}
		took, err := feed(e, input, func(out *column.Batch) {
			for i, stamp := range out.Columns[0].Ints {
				alerts = append(alerts, alert{uint32(out.Columns[1].Ints[i]), uint32(stamp / 1e6), 0})
			}
		})
		size.ours = append(size.ours, (liveBytes()-before)/1000/fleetDevices)
		runtime.KeepAlive(e)
		runtime.KeepAlive(input)
		return 1e9 * took / float64(len(rows)), cmp.Or(err, want.judge(alerts))
	}, func() (float64, error) {
		took, err := seconds(func() error { return plain.judge(newPlainLoop(standard).apply(rows).alerts) })
		return 1e9 * took / float64(len(rows)), err
	})
	return append(results, size), err
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
