package turn

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// heavy starts a query that has shown itself not to be small, and has a later turn.
func heavy(t *testing.T, q *Queue) *Ticket {
	ticket := start(t, q)
	time.Sleep(2 * firstTurn)
	waited(t, ticket, smallRows+1)
	return ticket
}

func start(t *testing.T, q *Queue) *Ticket {
	ticket, err := q.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ticket.End)
	return ticket
}

// waited returns how long a query waits before it may handle rows, by the test's clock.
func waited(t *testing.T, ticket *Ticket, rows int) time.Duration {
	began := time.Now()
	if err := ticket.Work(t.Context(), rows); err != nil {
		t.Error(err)
	}
	return time.Since(began)
}

func TestHeavyQueriesWaitAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(1)
		first := heavy(t, q)
		second := start(t, q)
		time.Sleep(2 * firstTurn)
		if wait := waited(t, second, smallRows); wait != 0 {
			t.Errorf("a small query waited %v", wait)
		}
		time.AfterFunc(laterTurn/4, first.End)
		if wait := waited(t, second, 1); wait != laterTurn/4 {
			t.Errorf("a heavy query waited %v for one that ended after %v", wait, laterTurn/4)
		}
	})
}

func TestLongQueriesTakeTurnsInALineOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(1)
		first, second := heavy(t, q), heavy(t, q)
		time.Sleep(2 * laterTurn)
		if one, other := waited(t, first, 1), waited(t, second, 1); one != 0 || other != laterTurn {
			t.Errorf("two long queries waited %v and %v", one, other)
		}
		began := time.Now()
		heavy(t, q)
		if wait := time.Since(began); wait != 2*firstTurn {
			t.Errorf("beside long queries, a new one took %v to get going", wait)
		}
	})
}

func TestIdleClientHoldsNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(1)
		idle, busy := heavy(t, q), start(t, q)
		time.Sleep(2 * firstTurn)
		idle.Pause()
		if wait := waited(t, busy, smallRows+1); wait != linger {
			t.Errorf("a query waited %v for an idle one", wait)
		}
		idle.Resume()
		if wait := waited(t, idle, 100); wait != 0 {
			t.Errorf("a slow client waited %v for a few rows", wait)
		}
	})
}

func TestWaitCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(1)
		start(t, q)
		ctx, cancel := context.WithTimeout(t.Context(), firstTurn/2)
		defer cancel()
		if _, err := q.Start(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}
