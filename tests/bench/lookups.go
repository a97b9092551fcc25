package main

import (
	"cmp"
	"fmt"
	"time"
)

const (
	limitsSQL = "CREATE TABLE limits (deviceid int PRIMARY KEY, hot real, warm real, hots int, warms int, margin real, highest real)"
	// lookupEngineSQL is the standard fleet's engine, with each of its limits in that table.
	lookupEngineSQL = `CREATE OR REPLACE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) LOOKUP limits USING (deviceid)
		WINDOW 180 STEP 30 METRICS (
			sum(temperature > hot) > hots && sum(temperature > warm) > warms, temperature > avg(temperature) + margin, temperature > highest)`
)

func (d *database) lookUpLimits(devices int) error {
	return d.exec(limitsSQL, fmt.Sprintf("INSERT INTO limits SELECT g, 40, 30, 2, 3, 20, 45 FROM generate_series(0, %d) g", devices-1), lookupEngineSQL)
}

func (b *bench) lookedUpLimits() ([]result, error) {
	rows := b.standardRows(fleetRows)
	data, want := standard.csv(rows), newPlainLoop(standard).apply(rows)
	load := func(d *database) (float64, error) {
		took, err := seconds(func() error { return d.copy("csv", data) })
		return float64(len(rows)) / took, cmp.Or(err, d.check(len(rows), want))
	}
	r := result{measure: "CSV `COPY`, with all six limits looked up", unit: "rows/s", against: "literal limits", target: target{least: 0.85}}
	return r.sampled(b.runs, using(b.tocsinWith(standard), func(d *database) (float64, error) {
		if err := d.lookUpLimits(fleetDevices); err != nil {
			return 0, err
		}
		return load(d)
	}), using(b.tocsinWith(standard), load))
}

func (b *bench) limitEdits() ([]result, error) {
	many := b.scaled(1_000_000, fleetDevices)
	r := result{measure: "editing one of " + count(many) + " looked-up limits", unit: "µs", against: "one of 1,000", target: target{most: 2}}
	return r.sampled(b.fewRuns(), using(b.tocsinWith(standard), b.editLimits(many)), using(b.tocsinWith(standard), b.editLimits(fleetDevices)))
}

// editLimits gives every device a healthy row, and then takes the median of the times
// that it takes to lower one device's limit so far that it fires.
func (b *bench) editLimits(devices int) trial {
	edits, rows := b.scaled(500, 1), fleet{devices: devices}.readings(devices, 0, 1)
	for i := range rows {
		rows[i].temperature = 25
	}
	data := standard.csv(rows)
	return func(d *database) (float64, error) {
		if err := cmp.Or(d.lookUpLimits(devices), d.copy("csv", data)); err != nil {
			return 0, err
		}
		var taken samples
		for i := range min(edits, devices) {
			started := time.Now()
			if err := d.exec(fmt.Sprint("UPDATE limits SET highest = 20 WHERE deviceid = ", i*devices/min(edits, devices))); err != nil {
				return 0, err
			}
			taken = append(taken, 1e6*time.Since(started).Seconds())
		}
		alerts, err := d.number("SELECT count(DISTINCT deviceid) FROM warnings")
		if err == nil && alerts != int64(len(taken)) {
			err = fmt.Errorf("%d edits raised alerts for %d devices", len(taken), alerts)
		}
		return taken.median(), err
	}
}
