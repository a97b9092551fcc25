// Package idempotency lets a client repeat a write safely. The answer to a request is stored
// under the client's key in the commit that stores its rows, so either both are there or
// neither is. Only requests with the same key wait for each other. The package knows nothing
// of HTTP, nor of what an answer holds.
package idempotency

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"tocsin/engine/flow"
	"tocsin/engine/txn"
	"tocsin/storage/pack"
)

const (
	// Lifetime is how long an answer is kept.
	Lifetime = 24 * time.Hour
	// Interval is how often Expire should run.
	Interval = time.Minute
	// Answers are stored by periods of this length, so that old ones go with one deletion.
	periodLength = 6 * time.Hour
)

func period(t time.Time) uint32 { return uint32(max(0, t.Unix()/int64(periodLength.Seconds()))) }

// digest stands for a key, which may be long.
type digest [16]byte

// Keys holds the keys of one database. Its methods may be called concurrently.
type Keys struct {
	Host *flow.Host
	// claims has a *Claim for each digest whose request is under way.
	claims sync.Map
}

// Claim is the right to answer a key. It must be released, after the commit.
type Claim struct {
	// Earlier is the answer that the key has had, or nil.
	Earlier []byte

	keys *Keys
	// flows were current before Earlier was read. Only they may commit the answer, since
	// under another leader the key may have been used meanwhile.
	flows    *flow.Set
	digest   digest
	released chan struct{}
}

// Claim waits for any request that has the key now, and then looks for its answer.
func (k *Keys) Claim(ctx context.Context, key string) (*Claim, error) {
	sum := sha256.Sum256([]byte(key))
	c := &Claim{keys: k, digest: digest(sum[:]), released: make(chan struct{})}
	for {
		other, taken := k.claims.LoadOrStore(c.digest, c)
		if !taken {
			break
		}
		select {
		case <-other.(*Claim).released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := c.read(); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

func (c *Claim) read() (err error) {
	host := c.keys.Host
	if c.flows, err = host.Flows(); err != nil {
		return err
	}
	state, err := host.Latest.Acquire()
	if err != nil {
		return err
	}
	defer state.Release()
	// The clock of an earlier leader may have been ahead.
	now := host.Now()
	for p := period(now.Add(-Lifetime)); p <= period(now)+1; p++ {
		stored, err := state.Answer(p, c.digest[:])
		if err != nil {
			return err
		}
		if r := pack.NewReader(stored); stored != nil && now.Sub(time.UnixMicro(r.Int())) <= Lifetime {
			c.Earlier = r.Bytes()
			return r.Err()
		}
	}
	return nil
}

// Save has tx commit the key's answer, which must not be empty.
func (c *Claim) Save(tx *txn.Txn, answer []byte) {
	tx.Attach(c.flows, func(commit *flow.Commit) {
		now := commit.Wall()
		commit.Write.PutAnswer(period(now), c.digest[:], pack.Bytes(pack.Int(nil, now.UnixMicro()), answer))
	})
}

// Release lets the next request with the key go on.
func (c *Claim) Release() {
	c.keys.claims.Delete(c.digest)
	close(c.released)
}

// Expire deletes the answers that are too old to be given again.
func (k *Keys) Expire(ctx context.Context) error {
	state, err := k.Host.Latest.Acquire()
	if err != nil {
		return err
	}
	oldest := period(k.Host.Now().Add(-Lifetime))
	due, err := state.HasAnswers(oldest)
	state.Release()
	if !due || err != nil {
		return err
	}
	_, err = k.Host.Run(ctx, flow.Request{Change: func(c *flow.Commit) error {
		c.Write.DropAnswers(oldest)
		return nil
	}})
	return err
}
