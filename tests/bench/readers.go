package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tocsin/tests/server"
)

const (
	busyReaders = 50
	readerQuery = "SELECT k, avg(v) FROM hist GROUP BY 1 ORDER BY 2 LIMIT 1"
)

// besideReaders times single inserts while many connections repeat a heavy query on another table.
func (b *bench) besideReaders() ([]result, error) {
	r := result{measure: fmt.Sprintf("a one-row `INSERT` beside %d busy readers, p99", busyReaders), unit: "ms", target: target{most: 2}}
	return b.versus(r, b.fewRuns(), func(d *database) (p99 float64, err error) {
		fill := fmt.Sprintf("INSERT INTO hist SELECT n %% 1000, n %% 1000 FROM generate_series(1, %d) n", b.scaled(2_000_000, 1000))
		if err := d.exec("DROP TABLE IF EXISTS hist", "CREATE TABLE hist (k int, v float8)", fill); err != nil {
			return 0, err
		}
		var readers errgroup.Group
		timing, stop := context.WithCancel(d.ctx)
		defer stop()
		for range busyReaders {
			reader, err := server.Dial(d.ctx, d.url)
			if err != nil {
				return 0, err
			}
			readers.Go(func() error { return d.keepReading(timing, reader) })
		}
		p99, err = d.timeInserts(time.Duration(b.scale * float64(8*time.Second)))
		stop()
		return p99, errors.Join(err, readers.Wait(), d.exec("DROP TABLE hist"))
	})
}

// keepReading repeats the readers' query until timing ends, and then cancels it.
func (d *database) keepReading(timing context.Context, reader *server.Client) error {
	defer reader.Close(d.ctx)
	defer context.AfterFunc(timing, func() { _ = reader.PgConn().CancelRequest(d.ctx) })() // or else it runs to its end
	for {
		rows, err := reader.Text(d.ctx, readerQuery)
		switch {
		case timing.Err() != nil:
			return nil
		case err != nil:
			return err
		case !slices.Equal(rows, []string{"0|0"}):
			return fmt.Errorf("a reader got %v", rows)
		}
	}
}

// timeInserts inserts a row every 5 ms for that long, and returns the p99 of their times in ms.
func (d *database) timeInserts(duration time.Duration) (float64, error) {
	time.Sleep(duration / 8) // the readers get going
	var took []time.Duration
	for started := time.Now(); len(took) == 0 || time.Since(started) < duration; time.Sleep(5 * time.Millisecond) {
		sent := time.Now()
		if _, err := d.client.Exec(d.ctx, "INSERT INTO sensor VALUES ($1, now(), 20)", int32(len(took))); err != nil {
			return 0, err
		}
		took = append(took, time.Since(sent))
	}
	slices.Sort(took)
	return 1000 * took[len(took)*99/100].Seconds(), d.check(len(took), newPlainLoop(standard))
}
