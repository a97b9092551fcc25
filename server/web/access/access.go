// Package access decides who an HTTP request is from, and keeps the pages of other sites out.
// It knows nothing of routes, and leaves what a user may do to their session.
package access

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/xdg-go/scram"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/storage/sqlerr"
)

// Users is what a guard needs of sqlfront.Frontend.
type Users interface {
	PasswordRequired() bool
	Credentials(user string) (scram.StoredCredentials, bool)
}

// Guard checks the requests to one database. Its methods may be called concurrently.
type Guard struct {
	db           *engine.DB
	users        Users
	trustNetwork bool
	machine      string
	passwords    *passwords
}

// NewGuard returns a guard. trustNetwork lets other machines in while no password exists.
func NewGuard(db *engine.DB, users Users, trustNetwork bool, log *slog.Logger) *Guard {
	machine, _ := os.Hostname() // without it, one name fewer is accepted
	return &Guard{db: db, users: users, trustNetwork: trustNetwork, machine: machine, passwords: newPasswords(users.Credentials, log)}
}

// CheckSite refuses a request that another site's page has caused, other than by a link.
func (g *Guard) CheckSite(r *http.Request) error {
	if crossSite(r) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "a page of another site may not use this server").
			WithHint("Send the request from a program. A proxy in front of the server must pass the Host header on.")
	}
	// Any site can point its own name at this server, and so become its origin. It cannot get the user's password that way.
	if host := (&url.URL{Host: r.Host}).Hostname(); !g.users.PasswordRequired() && !isPrivateName(host, g.machine) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "no password is set, so the server does not answer under the name %.100q", host).
			WithHint("Use its IP address or a name without a dot, or set a password.")
	}
	return nil
}

func crossSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		u, err := url.Parse(origin)
		return err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	link := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return (site == "cross-site" || site == "same-site") && !link
}

// isPrivateName is true of the names that no public site can have.
func isPrivateName(host, machine string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost") || strings.EqualFold(host, machine)
}

// Credentials are what a client says of itself. Secret is a password or a token.
type Credentials struct{ User, Secret string }

// CredentialsOf reads the header Authorization: Basic, or Bearer or Token with a token or,
// as InfluxDB's clients send it, with user:password.
func CredentialsOf(r *http.Request) Credentials {
	if user, secret, ok := r.BasicAuth(); ok {
		return Credentials{user, secret}
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") && !strings.EqualFold(scheme, "Token") {
		return Credentials{}
	}
	if user, password, ok := strings.Cut(secret, ":"); ok {
		return Credentials{user, password}
	}
	return Credentials{Secret: strings.TrimSpace(secret)}
}

// Login returns the user to open a session for. remote is the client's IP:PORT.
func (g *Guard) Login(ctx context.Context, remote string, c Credentials) (user string, err error) {
	isToken := strings.HasPrefix(c.Secret, catalog.TokenPrefix)
	if isToken {
		if u := g.db.Catalog().UserOfSecret(c.Secret); u != nil {
			return u.Name, nil
		}
	}
	peer, _ := netip.ParseAddrPort(remote) // what is not an address is not loopback
	switch trusting := !g.users.PasswordRequired(); {
	case c.User == "" && c.Secret != "" && !trusting, isToken && trusting:
		return "", sqlerr.New(sqlerr.InvalidPassword, "the token is not valid").WithHint("It may have been dropped. CREATE TOKEN makes another.")
	case trusting && (peer.Addr().IsLoopback() || g.trustNetwork):
		return cmp.Or(c.User, catalog.AdminName), nil
	case trusting:
		// A server that was started with passwords can lose the last of them.
		return "", sqlerr.New(sqlerr.InvalidAuthorization, "no password is set, so only clients on the server's machine may connect").
			WithHint("Set a password with ALTER USER or TOCSIN_PASSWORD.")
	case c.User == "":
		return "", sqlerr.New(sqlerr.InvalidAuthorization, "the request has no login").
			WithHint(`Send a user and password by basic authentication, or a token as "Authorization: Bearer ...".`)
	}
	if err := g.passwords.check(ctx, peer.Addr(), c); err != nil {
		return "", err
	}
	return c.User, nil
}
