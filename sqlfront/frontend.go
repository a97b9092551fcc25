package sqlfront

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/xdg-go/scram"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/sqlfront/activity"
	"tocsin/sqlfront/advisory"
	"tocsin/sqlfront/check"
	"tocsin/sqlfront/password"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
)

// databaseName is what every database name that a client gives stands for.
const databaseName = "tocsin"

// Frontend makes the sessions of one database.
type Frontend struct {
	// IdleLimit is how long a cursor or a snapshot may go unused. It may be
	// changed before the first session.
	IdleLimit time.Duration

	db         *engine.DB
	queries    *query.Engine
	log        *slog.Logger
	statements plan.Statements
	// decoySecret salts the credentials of users who do not exist.
	decoySecret string
	sessions    activity.List
	locks       advisory.Locks
	// gates holds what gate returns, by table.
	gates sync.Map
}

// New returns the frontend of a database. It closes none of its arguments.
func New(db *engine.DB, queries *query.Engine, log *slog.Logger) *Frontend {
	db.CheckWith((&check.Checker{Queries: queries, Now: db.Now}).Check)
	return &Frontend{IdleLimit: 10 * time.Minute, db: db, queries: queries, log: log, statements: allStatements(), decoySecret: rand.Text()}
}

// SetAdminPassword gives AdminName that password, and writes nothing if it has it.
func (f *Frontend) SetAdminPassword(ctx context.Context, secret string) error {
	admin := f.db.Catalog().Users[catalog.AdminName]
	if admin != nil && admin.Role == catalog.AdminRole && password.Matches(admin.Verifier, secret) {
		return nil
	}
	verifier, err := password.Verifier(secret)
	if err != nil {
		return err
	}
	if admin == nil {
		return f.db.Define.CreateUser(ctx, catalog.User{Name: catalog.AdminName, Role: catalog.AdminRole, Verifier: verifier})
	}
	return f.db.Define.AlterUser(ctx, catalog.AdminName, func(u *catalog.User) { u.Role, u.Verifier = catalog.AdminRole, verifier })
}

// PasswordRequired reports whether any user has a password. Everyone then needs one.
func (f *Frontend) PasswordRequired() bool { return f.db.Catalog().Passwords() > 0 }

// Credentials returns what a user's login is checked against. For a user who
// is unknown or has no password, it returns false and credentials that nothing
// matches, so that the exchange looks the same.
func (f *Frontend) Credentials(user string) (scram.StoredCredentials, bool) {
	if u := f.db.Catalog().Users[user]; u != nil {
		if c, ok := password.Parse(u.Verifier); ok {
			return c, true
		}
	}
	return password.Decoy(f.decoySecret, user), false
}
