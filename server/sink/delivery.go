package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tocsin/engine/subscribe"
	"tocsin/server/connector"
)

// A busy sink commits its position this often. A crash repeats what it sent since.
const savePeriod = 200 * time.Millisecond

var errColumnsMoved = errors.New("a column was dropped or renamed")

// delivery moves a sink's position along its stream.
type delivery struct {
	*connector.Job
	*sink
	subscriber *subscribe.Subscriber
	rows       backlog
	savedAt    time.Time
	retries    *retries
}

// drain delivers the stream in order until ctx ends. It passes over no row that is stored, unless it is told to.
func drain(ctx context.Context, j *connector.Job, s *sink) error {
	subscriber, err := j.Run.Subscribe(ctx)
	if err != nil {
		return err
	}
	d := &delivery{Job: j, sink: s, subscriber: subscriber, rows: backlog{first: subscriber.Offset()}, retries: newRetries(s.skips)}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = d.save(ctx) // failing that, the last rows are sent again
	}()
	for ctx.Err() == nil {
		if d.rows.len() == 0 {
			if err := d.await(ctx); errors.Is(err, errColumnsMoved) {
				return nil // the job is run again, and reads its definition anew
			} else if err != nil {
				return err
			}
		}
		d.attempt(ctx)
	}
	return ctx.Err()
}

// await reads more rows, unless something else is due first.
func (d *delivery) await(ctx context.Context) error {
	if due := d.due(); !due.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, due)
		defer cancel()
	}
	err := d.subscriber.Wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	if err != nil {
		return err
	}
	d.subscriber.Widen()
	if now := d.subscriber.Table().Columns.Names(); len(now) < len(d.columns) || !slices.Equal(now[:len(d.columns)], d.columns) {
		return errColumnsMoved
	}
	batch, first, err := d.subscriber.Poll()
	if lost, dropped := errors.AsType[*subscribe.RowsDropped](err); dropped {
		d.rows = backlog{first: lost.Oldest}
		return d.Run.PassOver(context.WithoutCancel(ctx), lost)
	}
	if batch != nil {
		d.rows = backlog{table: d.subscriber.Table(), batch: batch, places: d.where.pick(batch), first: first, database: d.Run.Database()}
	} else if err == nil {
		d.rows = backlog{first: d.subscriber.Offset()}
	}
	return err
}

func (d *delivery) attempt(ctx context.Context) {
	d.heartbeat.sendIfDue(ctx, d.Job)
	err := d.refreshIfDue(ctx, nil)
	sends := err == nil && d.rows.len() > 0
	if sends {
		err = d.deliver(ctx)
	}
	// Alerts still go out while the position cannot be saved, as on a full disk.
	shown := err
	if err != nil || d.rows.len() == 0 || time.Since(d.savedAt) > savePeriod {
		shown = errors.Join(err, d.save(ctx))
	}
	if ctx.Err() != nil {
		return
	}
	d.heartbeat.report(d.Job, shown)
	if err == nil {
		d.retries.reset()
		return
	}
	pause, skip := d.retries.after(err)
	d.rows.suspect = d.retries.refused > 0
	if skip && sends && d.skip(ctx, err) {
		return
	}
	_ = connector.Sleep(ctx, pause) // drain sees the end of ctx
}

func (d *delivery) deliver(ctx context.Context) error {
	n, err := d.to.deliver(ctx, d.rows)
	d.rows.places, d.rows.alone, d.rows.suspect = d.rows.places[n:], err != nil, false
	if n > 0 {
		d.Run.Count(n, 0)
		d.retries.reset()
	}
	if err != nil {
		return fmt.Errorf("offset %d: %w", d.rows.position(), err)
	}
	return nil
}

// skip sets the first row aside in tocsin.rejected, and reports whether that is durable.
func (d *delivery) skip(ctx context.Context, cause error) bool {
	rest := d.rows
	rest.places, rest.alone, rest.suspect = rest.places[1:], false, false
	tx := d.DB.Begin()
	defer tx.Rollback()
	d.Run.SaveOffset(tx, rest.position())
	err := d.Run.Reject(tx, d.rows.json(nil, 0), d.Scrub(cause).Error())
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	d.Report(err)
	if err == nil {
		d.rows = rest
		d.retries.reset()
		d.Run.Count(1, 1)
	}
	return err == nil
}

func (d *delivery) save(ctx context.Context) error {
	d.savedAt = time.Now()
	if d.rows.position() == d.Run.Offset() {
		return nil
	}
	return d.Run.CommitOffset(ctx, d.rows.position())
}
