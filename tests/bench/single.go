package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

// Each client has devices of its own, so that no row is late. The deviation of
// random_gaussian is half its range over its last argument: 5.5 degrees.
const pgbenchScript = `\set device :client_id * :share + random(0, :share - 1)
\set temperature random_gaussian(-250, 5250, 5) / 100.0
INSERT INTO sensor VALUES (:device, now(), :temperature);
`

var pgbenchRate = regexp.MustCompile(`tps = ([0-9.]+)`)

func (b *bench) singleRows(clients int, least float64) ([]result, error) {
	programs, err := postgres.Programs()
	if err != nil {
		return nil, err
	}
	r := result{measure: "one prepared row per commit, 1 client", unit: "rows/s", target: target{least: least}}
	each := b.scaled(8000, 1)
	if clients > 1 {
		r.measure, each = fmt.Sprintf("one prepared row per commit, %d clients", clients), b.scaled(40_000/clients, 1)
	}
	return b.versus(r, b.runs, func(d *database) (float64, error) {
		pgbench := exec.CommandContext(b.ctx, filepath.Join(programs, "pgbench"), "--no-vacuum", "--protocol=prepared", "--file=-",
			fmt.Sprint("--client=", clients), fmt.Sprint("--transactions=", each), fmt.Sprint("--define=share=", fleetDevices/clients), d.url)
		pgbench.Stdin = strings.NewReader(pgbenchScript)
		out, err := pgbench.CombinedOutput()
		rate := pgbenchRate.FindSubmatch(out)
		if err != nil || rate == nil {
			return 0, fmt.Errorf("pgbench gave no rate (%s):\n%.2000s", pgbench.ProcessState, out)
		}
		rows, err := d.storedRows()
		if err := cmp.Or(err, d.check(clients*each, newPlainLoop(standard).apply(rows))); err != nil {
			return 0, err
		}
		return strconv.ParseFloat(string(rate[1]), 64)
	})
}

func (d *database) storedRows() ([]reading, error) {
	found, _ := d.client.Query(d.ctx, "SELECT deviceid, ts, temperature FROM sensor")
	return pgx.CollectRows(found, func(row pgx.CollectableRow) (r reading, err error) {
		var stamp time.Time
		err = row.Scan(&r.device, &stamp, &r.temperature)
		r.second = uint32(stamp.Unix())
		return r, err
	})
}

const notifyTrigger = `
CREATE OR REPLACE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN PERFORM pg_notify('warnings', row_to_json(NEW)::text); RETURN NULL; END $$;
CREATE TRIGGER warn AFTER INSERT ON sensor FOR EACH ROW WHEN (NEW.temperature > 45) EXECUTE FUNCTION warn()`

// notifications sends a row every millisecond, each of which raises one alert,
// and times it from the INSERT to a second connection's notification.
func (b *bench) notifications() ([]result, error) {
	rows := standard.readings(b.scaled(3000, 1), 0, 1)
	rows = rows[:min(len(rows), step*fleetDevices)] // no window closes
	for i := range rows {
		rows[i].temperature = 46
	}
	r := result{measure: "`INSERT` to notification, p99, at 1,000 rows/s", unit: "ms", target: target{most: 1}}
	return b.versus(r, b.runs, func(d *database) (float64, error) {
		if d.tocsin == nil {
			if err := d.exec(notifyTrigger); err != nil {
				return 0, err
			}
		}
		delays, err := d.delays(rows)
		if err := cmp.Or(err, d.check(len(rows), newPlainLoop(standard).apply(rows))); err != nil {
			return 0, err
		}
		slices.Sort(delays)
		return 1000 * delays[len(delays)*99/100].Seconds(), nil
	})
}

func (d *database) delays(rows []reading) ([]time.Duration, error) {
	ctx, cancel := context.WithTimeout(d.ctx, server.Patience)
	defer cancel()
	listener, err := server.Dial(ctx, d.url)
	if err != nil {
		return nil, err
	}
	defer listener.Close(ctx)
	if _, err := listener.Exec(ctx, "LISTEN warnings"); err != nil {
		return nil, err
	}
	sent, sending := make([]time.Time, len(rows)), make(chan error, 1)
	go func() {
		err := d.pace(ctx, rows, sent)
		if sending <- err; err != nil {
			cancel()
		}
	}()
	heard, err := hear(ctx, listener, rows)
	if err := cmp.Or(<-sending, err); err != nil {
		return nil, err
	}
	delays := make([]time.Duration, len(rows))
	for i := range rows {
		delays[i] = heard[i].Sub(sent[i])
	}
	return delays, nil
}

// pace inserts a row each millisecond, and notes when.
func (d *database) pace(ctx context.Context, rows []reading, sent []time.Time) error {
	const insert = "INSERT INTO sensor VALUES ($1, $2, $3)"
	if _, err := d.client.Prepare(ctx, insert, insert); err != nil {
		return err
	}
	started := time.Now()
	for i, r := range rows {
		time.Sleep(time.Until(started.Add(time.Duration(i) * time.Millisecond)))
		sent[i] = time.Now()
		if _, err := d.client.Exec(ctx, insert, int32(r.device), time.Unix(int64(r.second), 0).UTC(), r.temperature); err != nil {
			return err
		}
	}
	return nil
}

// hear returns when each row's notification came.
func hear(ctx context.Context, listener *server.Client, rows []reading) ([]time.Time, error) {
	heard := make([]time.Time, len(rows))
	for i, r := range rows {
		n, err := listener.WaitForNotification(ctx)
		if err != nil {
			return nil, err
		}
		heard[i] = time.Now()
		var payload struct{ DeviceID uint32 }
		if json.Unmarshal([]byte(n.Payload), &payload) != nil || payload.DeviceID != r.device {
			return nil, fmt.Errorf("notification %d is %s, not about device %d", i, n.Payload, r.device)
		}
	}
	return heard, nil
}
