package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/server"
)

type outcome int

const (
	acknowledged outcome = iota
	refused
	unknown
)

// writers write numbered statements through the multi-host connection string,
// never repeat one, and remember what they were told.
type writers struct {
	c        *cluster
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	lastSent atomic.Int64

	mu       sync.Mutex
	outcomes map[int64]outcome
	// newest is the highest number acknowledged.
	newest int64
}

func (c *cluster) writers() *writers {
	w := &writers{c: c, outcomes: map[int64]outcome{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	c.t.Cleanup(w.stop)
	return w
}

func (w *writers) stop() {
	w.cancel()
	w.running.Wait()
}

// start adds a writer, which gives a statement up after patience.
func (w *writers) start(pause, patience time.Duration, statement func(number int64) string) {
	url := w.c.url()
	w.running.Go(func() {
		for ; w.ctx.Err() == nil; time.Sleep(pause) {
			client, err := server.Dial(w.ctx, url)
			if err != nil {
				continue
			}
			for err == nil && w.ctx.Err() == nil {
				number := w.lastSent.Add(1)
				ctx, cancel := context.WithTimeout(context.Background(), patience)
				_, err = client.Text(ctx, statement(number))
				cancel()
				w.record(number, err)
				time.Sleep(pause)
			}
			client.Close(context.Background())
		}
	})
}

func (w *writers) record(number int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e, answered := errors.AsType[*pgconn.PgError](err); {
	case err == nil:
		w.outcomes[number], w.newest = acknowledged, max(w.newest, number)
	case answered && e.Code == "25006":
		w.outcomes[number] = refused
	case answered && e.Code != "08007" && e.Code != "57P01" && e.Code != "57014":
		w.c.t.Errorf("statement %d: %v", number, err)
		fallthrough
	default:
		w.outcomes[number] = unknown
	}
}

// resume waits for the acknowledgement of a statement that is yet to be sent.
func (w *writers) resume() time.Duration {
	w.c.t.Helper()
	started, sent := time.Now(), w.lastSent.Load()
	w.c.await("a write", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.newest > sent
	})
	return time.Since(started)
}

// check compares what the writers were told with a table on every node, in
// which each statement that took effect has put so many rows with its number.
func (w *writers) check(table string, rows int) {
	t := w.c.t
	t.Helper()
	w.stop()
	stored := map[int64]bool{}
	for _, line := range w.c.agree("SELECT number, count(*) FROM " + table + " GROUP BY 1 ORDER BY 1") {
		text, count, _ := strings.Cut(line, "|")
		number, _ := strconv.ParseInt(text, 10, 64)
		if stored[number] = true; count != fmt.Sprint(rows) {
			t.Errorf("statement %d has %s rows in %s, not %d", number, count, table, rows)
		}
	}
	var counts [3]int
	for number, told := range w.outcomes {
		if counts[told]++; told != unknown && stored[number] != (told == acknowledged) {
			t.Errorf("statement %d: acknowledged is %v, but stored in %s is %v", number, told == acknowledged, table, stored[number])
		}
	}
	if counts[acknowledged] == 0 {
		t.Error("no write was acknowledged")
	}
	t.Logf("%s: %d statements acknowledged, %d refused, %d of unknown outcome", table, counts[acknowledged], counts[refused], counts[unknown])
}
