// Package demo runs a temporary server with a simulated plant, and prints its
// alerts and alarms. It talks to that server as any client would, through SQL alone.
package demo

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"tocsin/cmd/tocsin/serve"
	"tocsin/engine"
)

const usualAddress = "127.0.0.1:5544"

var setup = []string{
	`CREATE TABLE sensor (deviceid int, ts timestamptz(3), temperature real)`,
	`CREATE TABLE warnings (ts timestamptz(3), deviceid int, type int, metric text, state text)`,
	`CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid)
  WINDOW '3 seconds' STEP '1 second'
  METRICS (sum(temperature > 40) > 2 SEVERITY 'critical' MESSAGE 'Sensor {deviceid} is overheating' AS 'overheating',
           silent('3 seconds') SEVERITY 'minor' MESSAGE 'Sensor {deviceid} has gone quiet' AS 'silent')
  WITH (emit = 'changes')`,
}

const (
	insert    = `INSERT INTO sensor VALUES ($1, now(), $2)`
	subscribe = `COPY (SUBSCRIBE warnings FROM 0) TO STDOUT (FORMAT csv)`
	followLog = `COPY (SUBSCRIBE tocsin.alarm_log FROM 0) TO STDOUT (FORMAT csv)`
)

// Run runs the demo until ctx ends or, unless it is 0, duration has passed. An
// empty listen stands for the usual address, or for any if that is taken.
func Run(ctx context.Context, listen string, duration time.Duration, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "tocsin-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := start(dir, listen)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	// The end of ctx is how the demo is meant to stop.
	if err := show(ctx, server.Addr(), out); ctx.Err() == nil {
		return err
	}
	return nil
}

func start(dir, listen string) (*serve.Server, error) {
	config := serve.Config{
		Listen: cmp.Or(listen, usualAddress),
		Log:    slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Engine: engine.Options{Dir: dir},
	}
	server, err := serve.Start(config)
	switch {
	case listen == "" && errors.Is(err, syscall.EADDRINUSE):
		return start(dir, "127.0.0.1:0")
	case errors.Is(err, serve.ErrOpenToNetwork):
		return nil, errors.New("the demo has no password, so it listens only on loopback")
	}
	return server, err
}

// connect takes nothing from the PG* variables, which are about some other server.
func connect(ctx context.Context, address string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig("postgres://tocsin@" + address + "/tocsin?sslmode=disable&target_session_attrs=any")
	if err != nil {
		return nil, err
	}
	config.RuntimeParams = map[string]string{"application_name": "tocsin demo"}
	return pgx.ConnectConfig(ctx, config)
}

func show(ctx context.Context, address string, out io.Writer) error {
	writer, err := connect(ctx, address)
	if err != nil {
		return err
	}
	defer writer.Close(ctx)

	fmt.Fprint(out, "-- A plant with three sensors, and two rules to watch them.\n\n")
	for _, statement := range setup {
		fmt.Fprintf(out, "%s;\n", statement)
		if _, err := writer.Exec(ctx, statement); err != nil {
			return err
		}
	}
	host, port, _ := net.SplitHostPort(address)
	fmt.Fprintf(out, `
-- Each sensor reports %d times a second. Soon number %d overheats and number %d
-- goes quiet. Later both recover, and it all starts again.

%s;

-- Look for yourself, in another terminal (Ctrl-C here stops the demo):
--   psql -h %s -p %s -c 'SELECT id, severity, state, message FROM tocsin.alarms'
-- An alarm stays open until it has ended and someone has seen it: try ACKNOWLEDGE ALARMS.

%s;
%s;

`, time.Second/readEvery, hotSensor, quietSensor, insert, host, port, subscribe, followLog)

	group, ctx := errgroup.WithContext(ctx)
	var printing sync.Mutex
	printf := func(format string, args ...any) error {
		printing.Lock()
		defer printing.Unlock()
		_, err := fmt.Fprintf(out, format, args...)
		return err
	}
	group.Go(func() error { return simulate(ctx, writer) })
	group.Go(func() error {
		return follow(ctx, address, subscribe, func(r []string) error {
			at, sensor, kind, metric, state := r[0], r[1], r[2], r[3], r[4]
			return printf("%-29s  sensor %s  type %s  %-11s  %s\n", at, sensor, kind, metric, state)
		})
	})
	group.Go(func() error {
		return follow(ctx, address, followLog, func(r []string) error {
			at, id, event, severity, message := r[0], r[1], r[2], r[6], r[7]
			return printf("%-29s  alarm %s   %s (%s): %s\n", at, id, event, severity, message)
		})
	})
	return group.Wait()
}

// follow visits the rows of a subscription as they come, without their _offset.
func follow(ctx context.Context, address, subscription string, visit func([]string) error) error {
	reader, err := connect(ctx, address)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	group, ctx := errgroup.WithContext(ctx)
	rows, sink := io.Pipe()
	group.Go(func() error {
		_, err := reader.PgConn().CopyTo(ctx, sink, subscription)
		return sink.CloseWithError(err)
	})
	group.Go(func() error {
		defer rows.Close()
		for records := csv.NewReader(rows); ; {
			r, err := records.Read()
			if err == nil {
				err = visit(r[1:])
			}
			if err != nil {
				return err
			}
		}
	})
	return group.Wait()
}
