package sink

import (
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// The pauses after a failure, and after a refusal that is likely to last.
	minPause, maxPause               = 100 * time.Millisecond, 10 * time.Second
	minLastingPause, maxLastingPause = 15 * time.Second, 5 * time.Minute
	// With on_reject = 'skip', what is refused for its content is tried so often, with this pause between.
	contentTries, contentPause = 3, 500 * time.Millisecond
)

// refusal is a receiver's error that says when to try again.
type refusal struct {
	error
	notBefore time.Duration
	// lasting is set if only a person is likely to put it right, and content if the fault lies in what was sent.
	lasting, content bool
}

func errContent(err error) error { return refusal{error: err, lasting: true, content: true} }

// retries decides what follows a failed attempt.
type retries struct {
	skips           bool
	pauses, lasting *backoff.ExponentialBackOff
	// refused counts the attempts in a row that were refused for their content.
	refused int
}

func newRetries(skips bool) *retries {
	between := func(least, most time.Duration) *backoff.ExponentialBackOff {
		return &backoff.ExponentialBackOff{InitialInterval: least, MaxInterval: most, Multiplier: 2, RandomizationFactor: 0.2}
	}
	return &retries{skips: skips, pauses: between(minPause, maxPause), lasting: between(minLastingPause, maxLastingPause)}
}

// reset starts anew, for the next row or notification.
func (r *retries) reset() {
	r.pauses.Reset()
	r.lasting.Reset()
	r.refused = 0
}

// after returns the pause before the next attempt, or says to pass over what was sent.
func (r *retries) after(err error) (pause time.Duration, skip bool) {
	var refused refusal
	errors.As(err, &refused)
	if refused.content && r.skips {
		r.refused++
		return contentPause, r.refused >= contentTries
	}
	r.refused = 0
	if refused.lasting {
		return max(r.lasting.NextBackOff(), refused.notBefore), false
	}
	return max(r.pauses.NextBackOff(), refused.notBefore), false
}
