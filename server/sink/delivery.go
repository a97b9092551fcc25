package sink

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tocsin/engine/subscribe"
	"tocsin/server/connector"
	"tocsin/storage/column"
)

const (
	// A busy sink commits its position this often. A crash repeats what it sent since.
	savePeriod = 200 * time.Millisecond
	// The pauses after a failure, and after a refusal that is likely to last.
	minPause, maxPause               = 100 * time.Millisecond, 10 * time.Second
	minLastingPause, maxLastingPause = 15 * time.Second, 5 * time.Minute
)

// A receiver takes a sink's rows.
type receiver interface {
	// deliver sends some of the first rows, and returns how many have arrived for sure.
	deliver(ctx context.Context, rows backlog) (int, error)
}

// A refresher is a receiver that also has something to send when no rows come.
type refresher interface {
	due() time.Time
	refresh(ctx context.Context) error
}

// refusal is a receiver's error that says when to try again.
type refusal struct {
	error
	notBefore time.Duration
	// lasting is set if only a person is likely to put it right.
	lasting bool
}

// backlog is the rows that wait to be delivered, numbered from 0.
type backlog struct {
	columns column.Schema
	batch   *column.Batch
	// The first is the batch's row from, and has this offset.
	from   int
	offset int64
	// retried is set if the last attempt failed.
	retried bool
}

func (b backlog) len() int {
	if b.batch == nil {
		return 0
	}
	return b.batch.Len() - b.from
}

// probe is how many rows to send as separate messages. After a failure it is
// one, so that a row which is refused does not have those behind it repeated.
func (b backlog) probe(most int) int {
	if b.retried {
		return 1
	}
	return min(most, b.len())
}

// text appends a value's text form, or nothing for NULL.
func (b backlog) text(text []byte, row, place int) []byte {
	if v := b.batch.Columns[place]; !v.IsNull(b.from + row) {
		return v.FormatText(text, b.from+row, time.UTC)
	}
	return text
}

// json appends a row as an object, with its offset.
func (b backlog) json(text []byte, row int) []byte {
	text = strconv.AppendInt(append(text, `{"`+column.OffsetName+`": `...), b.offset+int64(row), 10)
	for place, v := range b.batch.Columns {
		text = column.AppendJSONString(append(text, ", "...), []byte(b.columns[place].Name))
		text = v.FormatJSON(append(text, ": "...), b.from+row, time.UTC)
	}
	return append(text, '}')
}

// delivery moves a sink's position along its stream.
type delivery struct {
	*connector.Job
	to              receiver
	subscriber      *subscribe.Subscriber
	rows            backlog
	savedAt         time.Time
	pauses, lasting *backoff.ExponentialBackOff
}

func pausesBetween(least, most time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: least, MaxInterval: most, Multiplier: 2, RandomizationFactor: 0.2}
}

// drain delivers the stream in order until ctx ends. It passes over no row that is stored.
func drain(ctx context.Context, j *connector.Job, to receiver) error {
	subscriber, err := j.Run.Subscribe(ctx)
	if err != nil {
		return err
	}
	d := &delivery{
		Job: j, to: to, subscriber: subscriber, rows: backlog{offset: subscriber.Offset()},
		pauses: pausesBetween(minPause, maxPause), lasting: pausesBetween(minLastingPause, maxLastingPause),
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = d.save(ctx) // failing that, the last rows are sent again
	}()
	for ctx.Err() == nil {
		if d.rows.len() == 0 {
			if err := d.await(ctx); err != nil {
				return err
			}
		}
		d.attempt(ctx)
	}
	return ctx.Err()
}

// await reads more rows, unless a refresh is due first.
func (d *delivery) await(ctx context.Context) error {
	if r, ok := d.to.(refresher); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.due())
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
	batch, first, err := d.subscriber.Poll()
	if lost, overtaken := errors.AsType[*subscribe.RowsDropped](err); overtaken {
		d.rows.offset = lost.Oldest
		return d.Run.PassOver(context.WithoutCancel(ctx), lost)
	}
	if batch != nil {
		d.rows = backlog{columns: d.subscriber.Table().Columns, batch: batch, offset: first}
	}
	return err
}

func (d *delivery) attempt(ctx context.Context) {
	var err error
	if r, ok := d.to.(refresher); ok && !time.Now().Before(r.due()) {
		err = r.refresh(ctx)
	}
	if err == nil && d.rows.len() > 0 {
		var n int
		n, err = d.to.deliver(ctx, d.rows)
		d.rows.from, d.rows.offset, d.rows.retried = d.rows.from+n, d.rows.offset+int64(n), err != nil
		if err != nil {
			err = fmt.Errorf("offset %d: %w", d.rows.offset, err)
		}
	}
	// Alerts still go out while the position cannot be saved, as on a full disk.
	shown := err
	if err != nil || d.rows.len() == 0 || time.Since(d.savedAt) > savePeriod {
		shown = errors.Join(err, d.save(ctx))
	}
	if ctx.Err() != nil {
		return
	}
	if d.Report(shown); err == nil {
		d.pauses.Reset()
		d.lasting.Reset()
		return
	}
	var refused refusal
	pauses := d.pauses
	if errors.As(err, &refused) && refused.lasting {
		pauses = d.lasting
	}
	_ = connector.Sleep(ctx, max(pauses.NextBackOff(), refused.notBefore)) // drain sees the end of ctx
}

func (d *delivery) save(ctx context.Context) error {
	if d.savedAt = time.Now(); d.rows.offset == d.Run.Offset() {
		return nil
	}
	return d.Run.CommitOffset(ctx, d.rows.offset)
}
