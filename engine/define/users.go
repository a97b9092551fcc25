package engine

import (
	"context"

	"tocsin/storage/sqlerr"
)

// Role is what a user may do. Each allows all that the one before does.
type Role string

// The three roles.
const (
	ReaderRole Role = "reader"
	WriterRole Role = "writer"
	AdminRole  Role = "admin"
)

// User is someone who may log in.
type User struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Verifier is in PostgreSQL's SCRAM-SHA-256 form, or empty for no password.
	Verifier string `json:"verifier,omitempty"`
}

// CreateUser adds a user.
func (db *DB) CreateUser(ctx context.Context, u User) error {
	return db.exec(ctx, func(c *commit) error {
		if c.catalog.Users[u.Name] != nil {
			return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", u.Name).WithHint("Change it with ALTER USER.")
		}
		u.ID = c.newID()
		return c.put(object{User: &u})
	})
}

// AlterUser changes a user's role or password.
func (db *DB) AlterUser(ctx context.Context, name string, change func(*User)) error {
	return db.exec(ctx, func(c *commit) error {
		old := c.catalog.Users[name]
		if old == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
		}
		u := *old
		change(&u)
		return c.put(object{User: &u})
	})
}
