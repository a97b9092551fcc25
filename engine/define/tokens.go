package define

import (
	"context"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage/sqlerr"
)

// CreateToken gives a user a token, and returns its secret, which is not stored.
func (d *Definer) CreateToken(ctx context.Context, name, user string) (secret string, err error) {
	_, err = d.change(ctx, nil, func(c *flow.Commit) error {
		if c.Catalog.TokenOwner(name) != nil {
			return sqlerr.New(sqlerr.DuplicateObject, "token %q already exists", name).
				WithHint("A token cannot be shown again. Choose another name, or drop it first.")
		}
		var u catalog.User
		switch old := c.Catalog.Users[user]; {
		case old != nil:
			u = *old
		case user == catalog.AdminName: // who is stored only once there is something to store
			u = catalog.User{ID: c.NewID(), Name: user, Role: catalog.AdminRole}
		default:
			return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", user).WithHint("Create it with CREATE USER %s IN ROLE writer.", user)
		}
		var token catalog.Token
		token, secret = catalog.NewToken(name, c.Wall().UTC())
		u.Tokens = append(slices.Clip(u.Tokens), token)
		return c.Put(catalog.Object{User: &u})
	})
	return secret, err
}

// DropTokens ends tokens.
func (d *Definer) DropTokens(ctx context.Context, names []string, ifExists bool) ([]sqlerr.Notice, error) {
	return d.change(ctx, nil, func(c *flow.Commit) error {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			owner := c.Catalog.TokenOwner(name)
			if owner == nil && !ifExists {
				return sqlerr.New(sqlerr.UndefinedObject, "token %q does not exist", name).WithHint("tocsin.tokens lists the tokens.")
			} else if owner == nil {
				c.Say(sqlerr.Noticef("token %q does not exist, skipping", name))
				continue
			}
			u := *owner
			u.Tokens = slices.DeleteFunc(slices.Clone(u.Tokens), func(t catalog.Token) bool { return t.Name == name })
			if err := c.Put(catalog.Object{User: &u}); err != nil {
				return err
			}
		}
		return nil
	})
}
