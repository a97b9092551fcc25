package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/xdg-go/scram"

	"tocsin/sqlfront/password"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

const (
	// An address gets freeGuesses wrong passwords for a user at once, and then one each guessInterval.
	freeGuesses   = 10
	guessInterval = time.Second
	// Each of the maps is emptied when it has this many entries.
	maxRemembered = 10_000
)

type digest = [sha256.Size]byte

// passwords checks passwords. Every request brings one, so the slow hash is computed only the first time.
type passwords struct {
	stored func(user string) (scram.StoredCredentials, bool)
	log    *slog.Logger
	now    func() time.Time
	salt   string
	// hashing lets one slow hash run at a time, so that guessers get one processor at most.
	hashing chan struct{}

	mu sync.Mutex
	// right has the passwords that were right, each with the key that it was checked against.
	right map[digest]bool
	// forgiven has, by address and user, the time at which no wrong guess will count any more.
	forgiven map[digest]time.Time
}

func newPasswords(stored func(string) (scram.StoredCredentials, bool), log *slog.Logger) *passwords {
	return &passwords{
		stored: stored, log: log, now: time.Now, salt: rand.Text(), hashing: make(chan struct{}, 1),
		right: map[digest]bool{}, forgiven: map[digest]time.Time{},
	}
}

func (p *passwords) digest(first []byte, second string) digest {
	return sha256.Sum256(append(pack.Bytes([]byte(p.salt), first), second...))
}

// check takes the same steps for an unknown user as for a wrong password.
func (p *passwords) check(ctx context.Context, from netip.Addr, c Credentials) error {
	stored, known := p.stored(c.User)
	guess, guesser := p.digest(stored.StoredKey, c.Secret), p.digest(from.AsSlice(), c.User)
	if right, err := p.recall(guess, guesser); right || err != nil {
		return err
	}
	select {
	case p.hashing <- struct{}{}:
		defer func() { <-p.hashing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if right, err := p.recall(guess, guesser); right || err != nil {
		return err
	}
	right := password.Proves(stored, c.Secret) && known
	p.remember(guess, guesser, right)
	if right {
		return nil
	}
	log := p.log.With("client", from)
	if known { // an unknown name may be a password, typed in the wrong place
		log = log.With("user", c.User)
	}
	log.Warn("login failed")
	return sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %.100q", c.User).WithHint("Check the user's name and password.")
}

// recall refuses even the right password of one who guesses, or the refusal would tell them that a guess is wrong.
func (p *passwords) recall(guess, guesser digest) (right bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forgiven[guesser].Sub(p.now()) > (freeGuesses-1)*guessInterval {
		return false, sqlerr.New(sqlerr.ConfigurationLimitExceeded, "too many wrong passwords have come for this user from this address").
			WithHint("Try again in a second. Tokens are not held back.")
	}
	return p.right[guess], nil
}

func (p *passwords) remember(guess, guesser digest, right bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.right) == maxRemembered {
		clear(p.right)
	}
	if len(p.forgiven) == maxRemembered {
		clear(p.forgiven)
	}
	if right {
		p.right[guess] = true
		return
	}
	now := p.now()
	p.forgiven[guesser] = now.Add(max(0, p.forgiven[guesser].Sub(now)) + guessInterval)
}
