package flow

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestWaitingForOneFlowHoldsNoOtherForLong(t *testing.T) {
	idle, busy := newFlow(2), newFlow(1)
	forever := t.Context()
	if err := lockAll(forever, forever, []*flow{busy}); err != nil {
		t.Fatal(err)
	}
	both := make(chan error)
	go func() { both <- lockAll(forever, forever, []*flow{idle, busy}) }()
	for range 5 { // some of these come after it has first taken the idle flow
		if err := lockAll(forever, forever, []*flow{idle}); err != nil {
			t.Fatal(err)
		}
		idle.lock.release()
		time.Sleep(firstPatience / 2)
	}
	busy.lock.release()
	if err := <-both; err != nil || len(idle.lock)+len(busy.lock) != 2 {
		t.Fatalf("it has not got both: %v", err)
	}

	idle.lock.release()
	short, cancel := context.WithTimeout(forever, firstPatience/10)
	defer cancel()
	if err := lockAll(short, forever, []*flow{idle, busy}); !errors.Is(err, context.DeadlineExceeded) || len(idle.lock) != 0 {
		t.Errorf("giving up, it says %v, and holds %d locks", err, len(idle.lock))
	}
}
