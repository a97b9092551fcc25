package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tocsin/tests/server"
)

// database is either server, with an empty table of readings and a connection.
type database struct {
	*bench
	url    string
	client *server.Client
	// tocsin is nil for PostgreSQL.
	tocsin *server.Server
}

// A trial takes one sample of either server.
type trial func(*database) (float64, error)

// openTocsin starts a server with its defaults on a new directory, and creates the fleet's engine.
func (b *bench) openTocsin(f fleet) (*database, error) {
	dir, err := os.MkdirTemp("", "tocsin-bench-")
	if err != nil {
		return nil, err
	}
	s, err := server.Launch(server.Options{Dir: dir})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return (&database{bench: b, url: s.URL(), tocsin: s}).prepare(f.tableSQL(), f.engineSQL())
}

// openPostgres checkpoints first, so that no sample pays for an earlier one's writes.
func (b *bench) openPostgres() (*database, error) {
	return (&database{bench: b, url: b.postgres.URL()}).prepare(standard.tableSQL(), "CHECKPOINT")
}

func (d *database) prepare(statements ...string) (_ *database, err error) {
	if d.client, err = server.Dial(d.ctx, d.url); err == nil {
		err = d.exec(statements...)
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *database) close() (err error) {
	if d.client != nil {
		if d.tocsin == nil {
			err = d.exec("DROP TABLE IF EXISTS sensor")
		}
		d.client.Close(d.ctx)
	}
	if d.tocsin != nil {
		d.tocsin.Kill()
		err = os.RemoveAll(d.tocsin.Dir)
	}
	return err
}

// using runs work on a database that has just been opened, and closes it.
func using[T any](open func() (*database, error), work func(*database) (T, error)) func() (T, error) {
	return func() (sample T, err error) {
		d, err := open()
		if err != nil {
			return sample, err
		}
		sample, err = work(d)
		return sample, errors.Join(err, d.close())
	}
}

func (b *bench) tocsinWith(f fleet) func() (*database, error) {
	return func() (*database, error) { return b.openTocsin(f) }
}

// versus fills in a row by giving both servers the same trial.
func (b *bench) versus(r result, runs int, t trial) ([]result, error) {
	r.against = "PostgreSQL"
	return r.sampled(runs, using(b.tocsinWith(standard), t), using(b.openPostgres, t))
}

func (d *database) exec(statements ...string) error {
	for _, sql := range statements {
		if err := d.client.PgConn().Exec(d.ctx, sql).Close(); err != nil {
			return fmt.Errorf("%.80s: %w", sql, err)
		}
	}
	return nil
}

// copy runs one COPY for each piece of data.
func (d *database) copy(format string, pieces ...[]byte) error {
	for _, data := range pieces {
		if _, err := d.client.PgConn().CopyFrom(d.ctx, bytes.NewReader(data), "COPY sensor FROM STDIN (FORMAT "+format+")"); err != nil {
			return err
		}
	}
	return nil
}

func (d *database) number(sql string) (n int64, err error) {
	err = d.client.QueryRow(d.ctx, sql).Scan(&n)
	return n, err
}

// check makes sure that the table holds so many rows and, on tocsin, that the
// alerts are the plain loop's.
func (d *database) check(rows int, want *plainLoop) error {
	if stored, err := d.number("SELECT count(*) FROM sensor"); err != nil {
		return err
	} else if stored != int64(rows) {
		return fmt.Errorf("%d rows are stored, not %d", stored, rows)
	}
	if d.tocsin == nil {
		return nil
	}
	var alerts []alert
	var key string
	var stamp time.Time
	var metric int32
	found, _ := d.client.Query(d.ctx, "SELECT deviceid::text, ts, type FROM warnings")
	if _, err := pgx.ForEachRow(found, []any{&key, &stamp, &metric}, func() error {
		device, err := strconv.ParseUint(strings.TrimPrefix(key, keyPrefix), 10, 32)
		alerts = append(alerts, alert{uint32(device), uint32(stamp.Unix()), uint32(metric)})
		return err
	}); err != nil {
		return err
	}
	return want.judge(alerts)
}

// peakMemory is the most that tocsin's process has held, in bytes.
func (d *database) peakMemory() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.tocsin.Pid()))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(line, &kib)
	return kib * 1024, err
}

// seconds times work, once the garbage of preparing for it has been collected.
func seconds(work func() error) (float64, error) {
	runtime.GC()
	started := time.Now()
	err := work()
	return time.Since(started).Seconds(), err
}
