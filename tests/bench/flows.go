package main

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/server"
)

// heavyMetrics cost many times what decoding a row does. Only the last, the plain loop's third, ever holds.
var heavyMetrics = strings.Join([]string{
	"mpercentile(temperature, 50, 100) > 1e9", "mpercentile(temperature, 90, 100) > 1e9", "temperature > 45",
}, ", ")

// twoFlows loads two streams at once that no engine connects, against two whose engines share an output.
func (b *bench) twoFlows() ([]result, error) {
	rows := b.standardRows(2_000_000)
	data, hot := standard.csv(rows), int64(0)
	for _, r := range rows {
		if r.temperature > 45 {
			hot++
		}
	}
	load := func(outputs ...string) func() (float64, error) {
		return using(b.tocsinWith(standard), func(d *database) (float64, error) {
			for i, output := range outputs {
				if err := d.exec(strings.Replace(standard.tableSQL(), "sensor", fmt.Sprint("s", i), 1),
					fmt.Sprintf("CREATE ANOMALY ENGINE e%d ON s%[1]d INTO %s TIME ts KEY (deviceid) METRICS (%s)", i, output, heavyMetrics)); err != nil {
					return 0, err
				}
			}
			errs := make([]error, len(outputs))
			took, _ := seconds(func() error {
				var loads sync.WaitGroup
				for i := range outputs {
					loads.Go(func() { errs[i] = d.copyApart(fmt.Sprint("s", i), data) })
				}
				loads.Wait()
				return nil
			})
			alerts, err := d.number("SELECT sum(rows)::bigint FROM tocsin.tables WHERE name IN ('o1', 'o2')")
			if err == nil && alerts != 2*hot {
				err = errWrongAlerts
			}
			return float64(2*len(rows)) / took, errors.Join(append(errs, err)...)
		})
	}
	r := result{measure: "two loads with heavy rules, in two flows", unit: "rows/s", against: "in one flow", target: target{least: 1.5}}
	return r.sampled(b.fewRuns(), load("o1", "o2"), load("o1", "o1"))
}

// copyApart runs a COPY on a connection of its own.
func (d *database) copyApart(table string, csv []byte) error {
	client, err := server.Dial(d.ctx, d.url)
	if err != nil {
		return err
	}
	defer client.Close(d.ctx)
	_, err = client.PgConn().CopyFrom(d.ctx, bytes.NewReader(csv), "COPY "+table+" FROM STDIN CSV")
	return err
}

// cancelledCopy times the cancelling of a load of 1,000 keys, in an engine of many keys and in one of just those.
func (b *bench) cancelledCopy() ([]result, error) {
	const timeout = 5 * time.Millisecond
	data := standard.csv(standard.readings(2_000_000, 1, 1)) // not scaled: it must outlast the timeout
	cancel := func(keys int) func() (float64, error) {
		f := fleet{devices: keys, panes: standard.panes}
		return using(b.tocsinWith(f), func(d *database) (float64, error) {
			first := f.readings(keys, 0, 1)
			// TRUNCATE checkpoints the engine, so that none is under way afterwards.
			if err := errors.Join(d.copy("csv", f.csv(first)), d.exec("TRUNCATE sensor", "BEGIN"), d.copy("csv", data)); err != nil {
				return 0, err
			}
			if err := d.exec(fmt.Sprint("SET LOCAL statement_timeout = ", timeout.Milliseconds())); err != nil {
				return 0, err
			}
			took, err := seconds(func() error { return d.exec("COMMIT") })
			if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "57014" {
				return 0, errors.Join(errors.New("the commit was not cancelled"), err)
			}
			return took * 1000, errors.Join(d.exec("ROLLBACK"), d.check(0, newPlainLoop(f).apply(first)))
		})
	}
	keys := b.scaled(1_000_000, fleetDevices)
	r := result{measure: "a `COPY` of 1,000 keys that is cancelled after 5 ms, among " + count(keys) + " keys", unit: "ms", against: "among 1,000", target: target{most: 2}}
	return r.sampled(b.fewRuns(), cancel(keys), cancel(fleetDevices))
}
