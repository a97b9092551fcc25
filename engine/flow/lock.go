package flow

import (
	"context"
	"time"
)

// firstPatience is how long a request that needs several flows first holds some while it waits for another.
const firstPatience = 50 * time.Millisecond

// lock is a mutex whose waiters are served in order, and can give up.
type lock chan struct{}

// acquire reports whether it got the lock before ctx or ended was done, or timeout fired.
func (l lock) acquire(ctx, ended context.Context, timeout func() <-chan time.Time) bool {
	select {
	case l <- struct{}{}:
		return true
	default:
	}
	select {
	case l <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-ended.Done():
	case <-timeout():
	}
	return false
}

func (l lock) release() { <-l }

func never() <-chan time.Time { return nil }

// lockAll takes all of the flows' locks or none. While one is busy for long, it waits for
// that one with its hands empty, so that a long commit in one flow holds up no other through
// a request that needs both. Its patience doubles each time, so it is never passed over for good.
func lockAll(ctx, ended context.Context, flows []*flow) error {
	for first, patience := 0, firstPatience; len(flows) > 0; patience *= 2 {
		if !flows[first].lock.acquire(ctx, ended, never) {
			return cause(ctx, ended)
		}
		busy := -1
		for i, f := range flows {
			if i != first && !f.lock.acquire(ctx, ended, func() <-chan time.Time { return time.After(patience) }) {
				busy = i
				break
			}
		}
		if busy < 0 {
			break
		}
		unlockAll(flows[:busy])
		if first > busy {
			flows[first].lock.release()
		}
		if err := cause(ctx, ended); err != nil {
			return err
		}
		first = busy
	}
	return nil
}

func unlockAll(flows []*flow) {
	for _, f := range flows {
		f.lock.release()
	}
}

// cause says why a request must give up, or is nil.
func cause(ctx, ended context.Context) error {
	if ended.Err() != nil {
		return context.Cause(ended)
	}
	return ctx.Err()
}
