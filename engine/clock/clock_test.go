package engine

import (
	"testing"
	"time"

	"tocsin/engine/spec"
)

// Devices whose rows wait behind a long commit must not look silent, however many other writes pass it.
func TestALongCommitIsOnePauseOfTheClock(t *testing.T) {
	var c runningClock
	c.resume(nil, spec.Clock{})
	after := func(d time.Duration, overtaking bool) time.Duration {
		c.started = c.started.Add(-d)
		return time.Duration(c.advance(true, overtaking).Running) * time.Microsecond
	}
	if running := after(100*time.Millisecond, true); running < 100*time.Millisecond {
		t.Errorf("of a commit's first 100 ms, %v count", running)
	}
	for range 100 {
		after(100*time.Millisecond, true)
	}
	if running := after(time.Second, false); running != 500*time.Millisecond {
		t.Errorf("of a commit of 11 s, %v count", running)
	}
	if running := after(100*time.Millisecond, false); running < 600*time.Millisecond {
		t.Errorf("the clock stands at %v, 100 ms later", running)
	}
}
