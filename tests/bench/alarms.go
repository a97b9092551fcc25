package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"tocsin/tests/server"
)

// heard is a webhook's request.
type heard struct {
	at     time.Time
	sink   string
	Count  int
	Alarms []struct{ Key struct{ DeviceID int } }
}

// receiver is a webhook on loopback, whose path names the sink.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests []heard
	alarms   int
}

func newReceiver() *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		h := heard{at: time.Now(), sink: request.URL.Path}
		if err := json.NewDecoder(request.Body).Decode(&h); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests, r.alarms = append(r.requests, h), r.alarms+h.Count
	}))
	return r
}

func (r *receiver) sinkSQL(name string) string {
	return fmt.Sprintf("CREATE SINK %s TO WEBHOOK WITH (url = '%s/%[1]s')", name, r.URL)
}

// await returns the requests, once they have told of exactly so many alarms.
func (r *receiver) await(ctx context.Context, alarms int) ([]heard, error) {
	ctx, cancel := context.WithTimeout(ctx, server.Patience)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		r.mu.Lock()
		requests, told := r.requests, r.alarms
		r.mu.Unlock()
		if told == alarms {
			return requests, nil
		}
		if told > alarms || ctx.Err() != nil {
			return nil, fmt.Errorf("the webhooks were told of %d alarms, not %d", told, alarms)
		}
	}
}

func p99(delays []time.Duration) float64 {
	slices.Sort(delays)
	return 1000 * delays[len(delays)*99/100].Seconds()
}

// hotSQL replaces the plant's engine by one with a single metric, and these further clauses.
func hotSQL(clauses string) string {
	return "CREATE OR REPLACE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) METRICS (temperature > 45 " + clauses + ") WITH (emit = 'changes')"
}

// eachDevice returns a row for each of n devices, of which the first few are hot.
func eachDevice(n, hot int) []reading {
	rows := make([]reading, n)
	for i := range rows {
		rows[i] = reading{uint32(i), firstSecond, 20}
		if i < hot {
			rows[i].temperature = 46
		}
	}
	return rows
}

// webhookDelay sends a row every millisecond, each of which raises an alarm of its own.
func (b *bench) webhookDelay() ([]result, error) {
	n := b.scaled(3000, 1)
	rows := eachDevice(n, n)
	toWebhook := using(b.tocsinWith(standard), func(d *database) (float64, error) {
		hook := newReceiver()
		defer hook.Close()
		if err := d.exec(hotSQL("SEVERITY 'major'"), hook.sinkSQL("pager"), "CREATE ROUTE everything TO pager WITH (max_rate = '10000/second')"); err != nil {
			return 0, err
		}
		sent := make([]time.Time, n)
		if err := d.pace(d.ctx, rows, sent); err != nil {
			return 0, err
		}
		requests, err := hook.await(d.ctx, n)
		if err != nil {
			return 0, err
		}
		delays := make([]time.Duration, n)
		for i, h := range requests {
			if h.Count != 1 || h.Alarms[0].Key.DeviceID != i {
				return 0, errWrongAlerts
			}
			delays[i] = h.at.Sub(sent[i])
		}
		return p99(delays), nil
	})
	toListener := using(b.tocsinWith(standard), func(d *database) (float64, error) {
		if err := d.exec(hotSQL("")); err != nil {
			return 0, err
		}
		delays, err := d.delays(rows)
		if err != nil {
			return 0, err
		}
		return p99(delays), nil
	})
	r := result{measure: "`INSERT` to an alarm's webhook, p99, at 1,000 alarms/s", unit: "ms", against: "to a notification", target: target{most: 3}}
	return r.sampled(b.runs, toWebhook, toListener)
}

// The flood has a route and a sink for each site, and a mute for each of the first devices.
const (
	floodSites = 50
	floodRate  = 60
)

// alarmFlood times single rows to one stream from the commit that raises many alarms on another until all have been told.
func (b *bench) alarmFlood() ([]result, error) {
	alarms, mutes := b.scaled(100_000, floodSites), b.scaled(1000, 1)
	sample := func(flood bool) func() (float64, error) {
		return using(b.tocsinWith(standard), func(d *database) (float64, error) {
			hook := newReceiver()
			defer hook.Close()
			setup := []string{"CREATE TABLE trips (deviceid int, site int, ts timestamptz DEFAULT now())",
				"CREATE ANOMALY ENGINE grid ON trips INTO tripped TIME ts KEY (deviceid) CARRY (site) METRICS (site >= 0 SEVERITY 'major' AS 'tripped')"}
			for site := range floodSites {
				setup = append(setup, hook.sinkSQL(fmt.Sprint("s", site)), fmt.Sprintf("CREATE ROUTE r%d WHERE site = %[1]d AND severity >= 'major' TO s%[1]d", site))
			}
			for device := range mutes {
				setup = append(setup, fmt.Sprintf("CREATE MUTE m%d WHERE metric = 'tripped' AND deviceid = %[1]d FOR '1 hour'", device))
			}
			if err := d.exec(setup...); err != nil {
				return 0, err
			}
			return d.timeInsertsDuring(func() error {
				if !flood {
					time.Sleep(time.Duration(b.scale * float64(5*time.Second)))
					return nil
				}
				return d.flood(hook, alarms, mutes)
			})
		})
	}
	r := result{measure: fmt.Sprintf("`INSERT`, p99, beside %s alarms raised at once, with %s mutes and 50 routes", count(alarms), count(mutes)),
		unit: "ms", against: "with no alarms", target: target{most: 3}}
	return r.sampled(b.fewRuns(), sample(true), sample(false))
}

// flood raises alarms in one commit, and returns once those that are not muted have been told within max_rate, and logged.
func (d *database) flood(hook *receiver, alarms, muted int) error {
	client, err := server.Dial(d.ctx, d.url)
	if err != nil {
		return err
	}
	defer client.Close(d.ctx)
	if _, err := client.Exec(d.ctx, fmt.Sprintf("INSERT INTO trips SELECT n, n %% %d FROM generate_series(0, %d) n", floodSites, alarms-1)); err != nil {
		return err
	}
	requests, err := hook.await(d.ctx, alarms-muted)
	each := map[string]int{}
	for _, h := range requests {
		each[h.sink]++
		if each[h.sink] > floodRate+1 { // and one summary
			return fmt.Errorf("the sink %s had more notifications than max_rate allows", h.sink)
		}
	}
	for waiting := int64(1); err == nil && waiting > 0; time.Sleep(100 * time.Millisecond) {
		err = client.QueryRow(d.ctx, fmt.Sprintf("SELECT %d - count(*) FROM tocsin.alarm_log WHERE event = 'notified'", alarms-muted)).Scan(&waiting)
	}
	return err
}

// timeInsertsDuring inserts a row every 5 ms while work runs, and returns the p99 of their times in ms.
func (d *database) timeInsertsDuring(work func() error) (float64, error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var took []time.Duration
	for {
		sent := time.Now()
		if _, err := d.client.Exec(d.ctx, "INSERT INTO sensor VALUES ($1, now(), 20)", int32(len(took))); err != nil {
			return 0, errors.Join(err, <-done)
		}
		took = append(took, time.Since(sent))
		select {
		case err := <-done:
			return p99(took), cmp.Or(err, d.check(len(took), newPlainLoop(standard)))
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// expectAlarms makes sure that so many alarms are open.
func (d *database) expectAlarms(want int) error {
	open, err := d.number("SELECT count(message) FROM tocsin.alarms WHERE engine = 'plant'")
	if err == nil && open != int64(want) {
		return fmt.Errorf("%d alarms are open, not %d", open, want)
	}
	return err
}

// steadyAlarms loads rows under which half of the devices' alarms keep firing, and the others stay quiet.
func (b *bench) steadyAlarms() ([]result, error) {
	const hot = fleetDevices / 2
	rows := standard.readings(b.scaled(fleetRows, fleetDevices), 1, 1)
	for i := range rows {
		rows[i].temperature = 20
		if rows[i].device < hot {
			rows[i].temperature = 46
		}
	}
	data := standard.csv(rows)
	load := func(clauses string, open int) func() (float64, error) {
		return using(b.tocsinWith(standard), func(d *database) (float64, error) {
			if err := errors.Join(d.exec(hotSQL(clauses)), d.copy("csv", standard.csv(eachDevice(fleetDevices, hot)))); err != nil {
				return 0, err
			}
			took, err := seconds(func() error { return d.copy("csv", data) })
			return float64(len(rows)) / took, cmp.Or(err, d.expectAlarms(open))
		})
	}
	r := result{measure: "`COPY` of rows that change none of 500 firing alarms", unit: "rows/s", against: "with no `SEVERITY`", target: target{least: 0.95}}
	return r.sampled(b.runs, load("SEVERITY 'major' MESSAGE '{deviceid} is at {temperature}'", hot), load("", 0))
}

// openAlarms times a query of ten open alarms, in an engine of many keys and in one of few.
func (b *bench) openAlarms() ([]result, error) {
	const open, queries = 10, 51
	read := func(keys int) func() (float64, error) {
		return using(b.tocsinWith(standard), func(d *database) (float64, error) {
			// TRUNCATE checkpoints the engine, so that none is under way afterwards.
			err := errors.Join(d.exec(hotSQL("SEVERITY 'major'")), d.copy("csv", standard.csv(eachDevice(keys, open))), d.exec("TRUNCATE sensor"))
			took := make(samples, queries)
			for i := 0; i < queries && err == nil; i++ {
				took[i], err = seconds(func() error { return d.expectAlarms(open) })
			}
			return 1000 * took.median(), err
		})
	}
	keys := b.scaled(1_000_000, fleetDevices)
	r := result{measure: "reading ten open alarms among " + count(keys) + " keys", unit: "ms", against: "among 1,000", target: target{most: 2}}
	return r.sampled(b.fewRuns(), read(keys), read(fleetDevices))
}
