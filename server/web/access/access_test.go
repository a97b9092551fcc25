package access

import (
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/xdg-go/scram"

	"tocsin/sqlfront/password"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

// users has a password for each name.
type users map[string]string

func (u users) PasswordRequired() bool { return len(u) > 0 }

func (u users) Credentials(name string) (scram.StoredCredentials, bool) {
	if stored, ok := password.Parse(u[name]); ok {
		return stored, true
	}
	return password.Decoy("", name), false
}

var quiet = slog.New(slog.DiscardHandler)

func TestWithNoPasswordOnlyThisMachineIsTrusted(t *testing.T) {
	db := embedded.With(t).DB
	for remote, loopback := range map[string]bool{"127.0.0.1:1": true, "[::1]:1": true, "192.0.2.1:1": false, "": false} {
		for _, trustNetwork := range []bool{false, true} {
			_, err := NewGuard(db, users{}, trustNetwork, quiet).Login(t.Context(), remote, Credentials{})
			if (err == nil) != (loopback || trustNetwork) {
				t.Errorf("%q, with trustNetwork %v: %v", remote, trustNetwork, err)
			}
		}
	}
}

func TestOnlyLinksMayComeFromOtherSites(t *testing.T) {
	for dest, refused := range map[string]bool{"document": false, "iframe": true, "script": true, "empty": true} {
		r := httptest.NewRequest("GET", "/", nil)
		r.Header.Set("Sec-Fetch-Site", "cross-site")
		r.Header.Set("Sec-Fetch-Dest", dest)
		if crossSite(r) != refused {
			t.Errorf("for a %s, refused should be %v", dest, refused)
		}
	}
}

func TestGuessesAreSlowed(t *testing.T) {
	verifier, err := password.Verifier("right")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1e9, 0)
	p := newPasswords(users{"ann": verifier, "bob": verifier}.Credentials, quiet)
	p.now = func() time.Time { return now }
	expect := func(from, user, secret string, want sqlerr.Code) {
		t.Helper()
		if err := p.check(t.Context(), netip.MustParseAddr(from), Credentials{user, secret}); want == "" && err != nil || want != "" && !sqlerr.Is(err, want) {
			t.Fatalf("%s from %s with %q: got %v, want %q", user, from, secret, err, want)
		}
	}
	expect("192.0.2.1", "ann", "right", "")
	expect("192.0.2.1", "nobody", "right", sqlerr.InvalidPassword)
	for range freeGuesses {
		expect("192.0.2.1", "ann", verifier, sqlerr.InvalidPassword) // which is not the password
	}
	expect("192.0.2.1", "ann", "right", sqlerr.ConfigurationLimitExceeded)
	expect("192.0.2.2", "ann", "right", "")
	expect("192.0.2.1", "bob", "right", "")
	now = now.Add(guessInterval)
	expect("192.0.2.1", "ann", "right", "")
	expect("192.0.2.1", "ann", "wrong", sqlerr.InvalidPassword)
	expect("192.0.2.1", "ann", "wrong", sqlerr.ConfigurationLimitExceeded)
}
