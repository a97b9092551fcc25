package define

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage/sqlerr"
)

// CreateUser adds a user.
func (d *Definer) CreateUser(ctx context.Context, u catalog.User) error {
	_, err := d.change(ctx, nil, func(c *flow.Commit) error {
		if c.Catalog.Users[u.Name] != nil {
			return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", u.Name).WithHint("Change it with ALTER USER.")
		}
		u.ID = c.NewID()
		return c.Put(catalog.Object{User: &u})
	})
	return err
}

// AlterUser changes a user's role or password.
func (d *Definer) AlterUser(ctx context.Context, name string, change func(*catalog.User)) error {
	_, err := d.change(ctx, nil, func(c *flow.Commit) error {
		old := c.Catalog.Users[name]
		if old == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
		}
		u := *old
		change(&u)
		return c.Put(catalog.Object{User: &u})
	})
	return err
}
