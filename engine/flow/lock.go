package flow

import (
	"context"
	"slices"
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

// lockAll takes all of the flows' locks or none. It holds a quiet flow for no longer than
// firstPatience while it waits for another, so that a long commit in one flow holds up no other
// through a request that needs both. Flows that it has found busy it takes first, and with a
// patience that doubles, so that it is never passed over for good.
func lockAll(ctx, ended context.Context, flows []*flow) error {
	for busy, patience := 0, firstPatience; ; {
		taken := 0
		timeout := func() <-chan time.Time {
			switch {
			case taken == 0:
				return nil
			case taken < busy:
				return time.After(patience)
			}
			return time.After(firstPatience)
		}
		for taken < len(flows) && flows[taken].lock.acquire(ctx, ended, timeout) {
			taken++
		}
		if taken == len(flows) {
			return nil
		}
		unlockAll(flows[:taken])
		if err := cause(ctx, ended); err != nil {
			return err
		}
		if taken < busy {
			patience *= 2
		} else {
			busy++
		}
		flows = slices.Concat(flows[taken:taken+1], flows[:taken], flows[taken+1:])
	}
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
