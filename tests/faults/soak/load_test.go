package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"tocsin/tests/server"
)

// Every stream has a retention, and keys that come and go have a key_ttl.
const schema = `
	CREATE TABLE sensor (device int, ts timestamp(3), temperature real) WITH (retention = '40 seconds');
	CREATE TABLE bulk (device int, ts timestamp(3), temperature real, note text) WITH (retention_bytes = '24MB');
	CREATE KEYED TABLE last_seen (device int PRIMARY KEY, ts timestamp(3));
	CREATE ANOMALY ENGINE plant ON sensor INTO alerts TIME ts KEY (device) WINDOW '10s' STEP '1s'
		METRICS (temperature > avg(temperature) + 9, percentile(temperature, 90) > 33, silent('2s'))
		WITH (emit = 'changes', key_ttl = '10s', snapshot_dir = '%s', snapshot_interval = 1000);
	CREATE TIMESERIES ENGINE rollup ON bulk INTO means TIME ts KEY (device) WINDOW '4s' STEP '2s'
		METRICS (avg(temperature) AS mean) WITH (key_ttl = '10s');
	CREATE CROSSSECTION ENGINE fleet ON means INTO overall TIME ts KEY (device) METRICS (avg(mean) AS mean) WITH (key_ttl = '10s');
	ALTER TABLE alerts SET (retention = '30 seconds');
	ALTER TABLE means SET (retention_bytes = '256kB');
	ALTER TABLE overall SET (retention = '20 seconds');
	CREATE HANDLER seen ON sensor WITH (throttle = '1s') AS $$
		INSERT INTO last_seen SELECT device %% 100, max(ts) FROM msg GROUP BY 1;
	$$`

// An activity is what one client does over and over.
type activity struct {
	name  string
	pause time.Duration
	step  func(ctx context.Context, c *server.Client, n int) error
}

func (a activity) repeat(ctx context.Context, url string) (done int, err error) {
	c, err := server.Dial(ctx, url)
	if err != nil {
		return 0, err
	}
	defer c.Close(context.Background())
	for ticks := time.Tick(a.pause); ctx.Err() == nil; done++ {
		step, cancel := context.WithTimeout(context.Background(), server.Patience)
		err := a.step(step, c, done)
		if cancel(); err != nil {
			return done, err
		}
		c.Notices()
		<-ticks
	}
	return done, nil
}

func run(ctx context.Context, c *server.Client, sql string) error {
	_, err := c.Text(ctx, sql)
	return err
}

func readings(second, rows int) io.Reader {
	var csv bytes.Buffer
	now := time.Now().UTC().Format("2006-01-02 15:04:05.000")
	for i := range rows {
		fmt.Fprintf(&csv, "%d,%s,%.2f,%x%x\n", 20*second+i%1000, now, 25+5*rand.NormFloat64(), rand.Uint64(), rand.Uint64())
	}
	return &csv
}

func activities(url string) []activity {
	// visit connects, does something for a moment, and vanishes without a goodbye.
	visit := func(ctx context.Context, do func(context.Context, *server.Client) error) error {
		c, err := server.Dial(ctx, url)
		if err != nil {
			return err
		}
		defer c.PgConn().Conn().Close()
		return do(ctx, c)
	}
	return []activity{
		{"single rows", 20 * time.Millisecond, func(ctx context.Context, c *server.Client, n int) error {
			_, err := c.Exec(ctx, "INSERT INTO sensor VALUES ($1, $2, $3)", n/50+n%20, time.Now().UTC(), float32(25+5*rand.NormFloat64()))
			return err
		}},
		{"large writes", time.Second, func(ctx context.Context, c *server.Client, n int) error {
			_, err := c.PgConn().CopyFrom(ctx, readings(n, 20_000), "COPY bulk FROM STDIN CSV")
			return err
		}},
		{"a listener", time.Millisecond, func(ctx context.Context, c *server.Client, n int) error {
			if n == 0 {
				return run(ctx, c, "LISTEN alerts")
			}
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			if _, err := c.WaitForNotification(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		}},
		{"subscribers", time.Second, func(ctx context.Context, _ *server.Client, _ int) error {
			return visit(ctx, func(ctx context.Context, c *server.Client) error {
				ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
				defer cancel()
				if _, err := c.PgConn().CopyTo(ctx, io.Discard, "COPY (SUBSCRIBE means) TO STDOUT (FORMAT csv)"); ctx.Err() == nil {
					return errors.Join(err, errors.New("the subscription ended"))
				}
				return nil
			})
		}},
		{"queries", 2 * time.Second, func(ctx context.Context, c *server.Client, n int) error {
			return run(ctx, c, fmt.Sprintf(`SELECT device, avg(temperature) FROM bulk WHERE temperature > %d GROUP BY 1 ORDER BY 2 LIMIT 5;
				SELECT count(*) FROM alerts JOIN last_seen USING (device); SELECT count(*) FROM tocsin.keys;
				SELECT count(*) FROM tocsin.backtest('plant')`, n%30))
		}},
		{"visitors", 500 * time.Millisecond, func(ctx context.Context, _ *server.Client, n int) error {
			return visit(ctx, func(ctx context.Context, c *server.Client) error {
				return run(ctx, c, []string{
					"LISTEN sensor",
					"BEGIN; INSERT INTO sensor VALUES (0, now(), 0)",
					"BEGIN; DECLARE c CURSOR FOR SELECT * FROM bulk; FETCH 10 FROM c",
					"PREPARE p AS SELECT count(*) FROM fleet; EXECUTE p",
				}[n%4])
			})
		}},
		{"definitions", 5 * time.Second, func(ctx context.Context, c *server.Client, n int) error {
			return run(ctx, c, fmt.Sprintf(`CREATE ANOMALY ENGINE trial%d ON sensor INTO tried%[1]d TIME ts KEY (device)
				METRICS (deltas(temperature) > 5) WITH (offset = 0); DROP TABLE tried%[1]d CASCADE`, n))
		}},
	}
}
