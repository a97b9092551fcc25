package idempotency_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"tocsin/engine/flow"
	"tocsin/engine/idempotency"
	"tocsin/tests/embedded"
)

// write inserts a row under a key, and returns the earlier answer instead if there is one.
func write(t *testing.T, db *embedded.DB, key, answer string, commit bool) (earlier string) {
	claim, err := db.Idempotency.Claim(t.Context(), key)
	db.Must(err)
	defer claim.Release()
	if claim.Earlier != nil {
		return string(claim.Earlier)
	}
	tx := db.Writing("s", embedded.Row{1, 2, 3})
	claim.Save(tx, []byte(answer))
	if commit {
		_, err = tx.Commit(t.Context())
		db.Must(err)
	}
	return ""
}

func TestAnAnswerLastsAsItsRowsDoForADay(t *testing.T) {
	db := embedded.With(t, "s")
	expect := func(key, want string) {
		t.Helper()
		if got := write(t, db, key, "later", true); got != want {
			t.Errorf("key %s had the answer %q, want %q", key, got, want)
		}
	}
	write(t, db, "a", "first", true)
	write(t, db, "b", "rolled back", false)
	expect("b", "")
	db.Clock.Advance(idempotency.Lifetime - time.Second)
	db.Must(db.Tick(t.Context()))
	db.Crash()
	expect("a", "first")
	db.Expect("s", "k", "1", "1")
	db.Clock.Advance(2 * time.Second)
	expect("a", "")
	expect("a", "later")

	db.Clock.Advance(2 * idempotency.Lifetime)
	db.Must(db.Tick(t.Context()))
	state, err := db.Host.Latest.Acquire()
	db.Must(err)
	defer state.Release()
	if left, err := state.HasAnswers(math.MaxUint32); left || err != nil {
		t.Errorf("old answers are still stored: %v", err)
	}
}

func TestOnlyTheSameKeyWaits(t *testing.T) {
	db := embedded.With(t, "s")
	first, err := db.Idempotency.Claim(t.Context(), "a")
	db.Must(err)
	write(t, db, "b", "other", true)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := db.Idempotency.Claim(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second claim gave %v", err)
	}
	repeat := make(chan string)
	go func() { repeat <- write(t, db, "a", "second", true) }()
	tx := db.Begin()
	first.Save(tx, []byte("first"))
	_, err = tx.Commit(t.Context())
	db.Must(err)
	first.Release()
	if got := <-repeat; got != "first" {
		t.Errorf("the repeat got %q", got)
	}
}

func TestALongCommitDelaysNoKeyedWriteToAnotherFlow(t *testing.T) {
	db := embedded.With(t, "s", "busy")
	claim, err := db.Idempotency.Claim(t.Context(), "long")
	db.Must(err)
	defer claim.Release()
	tx := db.Writing("busy", embedded.Row{})
	claim.Save(tx, []byte("done"))
	locked, finish, committed := make(chan struct{}), make(chan struct{}), make(chan error)
	tx.Attach(db.Host.Current(), func(*flow.Commit) {
		close(locked)
		<-finish
	})
	go func() {
		_, err := tx.Commit(t.Context())
		committed <- err
	}()
	<-locked
	write(t, db, "short", "done", true)
	close(finish)
	db.Must(<-committed)
}
