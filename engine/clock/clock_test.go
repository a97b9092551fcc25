package clock

import (
	"testing"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
)

const ms = time.Millisecond

type fixture struct {
	*Server
	t       *testing.T
	blocked bool
}

func start(t *testing.T, last spec.Clock, delays map[storage.ID]time.Duration) *fixture {
	f := &fixture{t: t}
	f.Server = Resume(NewManual(time.Unix(100, 0)), last, delays, func(time.Time) bool { return f.blocked })
	return f
}

func (f *fixture) pass(d time.Duration) {
	f.manual.Advance(d)
	f.Advance()
}

func (f *fixture) expect(what string, got spec.Clock, running, down time.Duration) {
	f.t.Helper()
	if got.Running != running.Microseconds() || got.Down != down.Microseconds() {
		f.t.Errorf("%s: %d µs running and %d down, not %v and %v", what, got.Running, got.Down, running, down)
	}
}

func TestAWaitHoldsBackOnlyItsOwnFlow(t *testing.T) {
	c := start(t, spec.Clock{}, map[storage.ID]time.Duration{})
	busy, idle := NewFlow([]storage.ID{1}), NewFlow([]storage.ID{2})
	c.pass(time.Second)
	first := c.Arrive(busy)
	c.pass(10 * time.Second)
	second := c.Arrive(busy)
	c.pass(10 * time.Second)
	c.expect("the other flow", c.BeforeWaiting(2, idle), 21*time.Second, 0)
	c.expect("timers", c.BeforeWaiting(1, busy), time.Second, 20*time.Second-MaxWait)
	c.expect("the first write", c.AtArrival(1, first), time.Second, 0)
	c.Answer(first)
	c.pass(5 * time.Second)

	// The flow is replaced, as by CREATE ENGINE, while the second write waits.
	joined := NewFlow([]storage.ID{1, 2})
	c.Retire(busy, func(storage.ID) bool { return true })
	c.Move(&second, joined)
	c.pass(5 * time.Second)
	c.expect("the second write", c.AtArrival(1, second), time.Second+MaxWait, 10*time.Second-MaxWait)
	c.Answer(second)
	c.pass(time.Second)
	c.expect("afterwards", c.BeforeWaiting(1, joined), 2*time.Second+2*MaxWait, 30*time.Second-2*MaxWait)

	delays := map[storage.ID]time.Duration{}
	last := c.Save(func(stream storage.ID, delay time.Duration) { delays[stream] = delay })
	last.Wall = time.Unix(93, 0).UnixMicro()
	c.expect("after an outage of 7 s", start(t, last, delays).BeforeWaiting(1, nil), 2*time.Second+2*MaxWait, 37*time.Second-2*MaxWait)
}

func TestNoTimeRunsWhileTheDiskIsBlocked(t *testing.T) {
	c := start(t, spec.Clock{}, nil)
	c.pass(300 * ms)
	c.blocked = true
	c.pass(time.Minute)
	c.expect("the server", c.Advance(), 300*ms, time.Minute)
}

func TestAFrozenProcessIsMostlyDown(t *testing.T) {
	s := Resume(nil, spec.Clock{}, nil, func(time.Time) bool { return false })
	s.started = s.started.Add(-time.Hour)
	if now := s.Advance(); now.Running != maxPause.Microseconds() || now.Down < (time.Hour-maxPause).Microseconds() {
		t.Errorf("the clock is %+v", now)
	}
}
