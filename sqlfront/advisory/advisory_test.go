package advisory

import (
	"errors"
	"testing"
	"testing/synctest"

	"tocsin/storage/sqlerr"
)

func TestAWaiterGetsTheLockAndACircleIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks
		a, b := &Holder{Locks: &locks, PID: 1}, &Holder{Locks: &locks, PID: 2}
		one, two := Claim{Key: Key{Number: 1}}, Claim{Key: Key{Number: 2}, Transaction: true}
		if err := errors.Join(a.Take(t.Context(), one), a.Take(t.Context(), one), b.Take(t.Context(), two)); err != nil {
			t.Fatal(err)
		}
		done := make(chan error, 1)
		go func() { done <- b.Take(t.Context(), one) }()
		synctest.Wait()
		if err := a.Take(t.Context(), two); !sqlerr.Is(err, sqlerr.DeadlockDetected) {
			t.Errorf("closing the circle: %v", err)
		}
		a.Release(one)
		synctest.Wait()
		if len(done) > 0 {
			t.Fatal("a lock that was taken twice was free after one release")
		}
		a.Release(one)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		b.ReleaseSince(0)
		if rows := locks.Rows(); len(rows) != 1 || rows[0].PID != 2 || rows[0].Key != one.Key {
			t.Errorf("after the transaction: %v", rows)
		}
	})
}
