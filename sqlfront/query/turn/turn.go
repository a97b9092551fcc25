// Package turn makes queries wait their turn for the processor, so that any
// number of them keep only a few threads busy. It knows nothing of SQL or DuckDB.
//
// There are three lines, each first come, first served, with turns of its own:
// for queries that start, for those that prove not to be small, and for those
// that outlast a whole turn. So no kind of query waits for another kind. Every
// turn ends by the clock, whatever its holder is doing.
package turn

import (
	"context"
	"sync"
	"time"
)

const (
	firstTurn = 10 * time.Millisecond
	laterTurn = time.Second
	// linger is how long a query keeps its turn while its rows are being sent.
	linger = 10 * time.Millisecond
	// A query is small until it has handled smallRows or run for smallTime.
	smallRows = 1 << 16
	smallTime = 250 * time.Millisecond
)

// line has an element for each turn that is taken.
type line chan struct{}

// Queue holds the lines.
type Queue struct{ starting, short, long line }

// NewQueue returns a queue with that many turns in each line.
func NewQueue(turns int) *Queue {
	return &Queue{make(line, turns), make(line, turns), make(line, turns)}
}

// Ticket is one query's place. Any of the query's threads may call Work, and
// its owner calls the other methods.
type Ticket struct {
	queue *Queue
	// waiting is held by the one thread that stands in line.
	waiting sync.Mutex

	mu sync.Mutex
	// held is the line whose turn the query has, or nil. It is due at ends.
	held  line
	ends  time.Time
	timer *time.Timer
	// paused says that the owner is not waiting for rows.
	paused bool
	// rows and since count the work of a query that may be small.
	rows  int
	since time.Time
	// outlasted is set once the query has used up a later turn.
	outlasted bool
}

// Start waits for a query's first turn. The ticket must be ended.
func (q *Queue) Start(ctx context.Context) (*Ticket, error) {
	t := &Ticket{queue: q}
	if err := t.await(ctx, q.starting, firstTurn); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.since = time.Now()
	return t, nil
}

// Work is called before the query handles that many rows, and returns when it may.
func (t *Ticket) Work(ctx context.Context, rows int) error {
	t.waiting.Lock()
	defer t.waiting.Unlock()
	if next := t.nextLine(rows); next != nil {
		return t.await(ctx, next, laterTurn)
	}
	return nil
}

// nextLine returns the line that the query must join before it goes on, or nil.
func (t *Ticket) nextLine(rows int) line {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows += rows
	switch {
	case t.held != nil || t.paused || t.rows <= smallRows && time.Since(t.since) <= smallTime:
		return nil
	case t.outlasted:
		return t.queue.long
	}
	return t.queue.short
}

func (t *Ticket) await(ctx context.Context, l line, length time.Duration) error {
	select {
	case l <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held, t.ends = l, time.Now().Add(length)
	t.schedule()
	return nil
}

// schedule sets the time at which the turn that is held will be taken away.
func (t *Ticket) schedule() {
	if t.held == nil {
		return
	}
	left := time.Until(t.ends)
	if t.paused {
		left = min(left, linger)
	}
	if t.timer == nil {
		t.timer = time.AfterFunc(left, t.expire)
		return
	}
	t.timer.Reset(left)
}

func (t *Ticket) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	due := !time.Now().Before(t.ends)
	if t.held == nil || !due && !t.paused {
		return
	}
	t.outlasted = t.outlasted || due && t.held != t.queue.starting
	if !due {
		t.rows = 0 // a slow client's next few rows are a small query
	}
	t.release()
}

func (t *Ticket) release() {
	if t.held != nil {
		<-t.held
		t.held = nil
	}
}

// Pause says that the query's client has rows to read. Unless Resume soon
// follows, the turn goes to another query.
func (t *Ticket) Pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused = true
	t.schedule()
}

// Resume says that the client wants more rows.
func (t *Ticket) Resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused, t.since = false, time.Now()
	t.schedule()
}

// End gives up the turn for good. It may be called twice.
func (t *Ticket) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused = true
	t.timer.Stop()
	t.release()
}
