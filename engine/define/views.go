package define

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage/sqlerr"
)

// CreateView adds a view, or replaces one.
func (d *Definer) CreateView(ctx context.Context, v catalog.View, replace bool) error {
	_, err := d.add(ctx, nil, func(c *flow.Commit) error {
		if old := c.Catalog.Views[v.Name]; old != nil && replace {
			v.ID, v.Comments = old.ID, old.Comments
		} else if err := c.Catalog.CheckNameFree(v.Name); err != nil {
			return err
		} else {
			v.ID = c.NewID()
		}
		if err := c.Catalog.CheckUsed(v.Uses); err != nil {
			return err
		}
		if c.Catalog.Reads(v.Uses, v.Name) {
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "view %q would read itself", v.Name).
				WithHint("Write a recursive query with WITH RECURSIVE.")
		}
		return c.Put(catalog.Object{View: &v})
	})
	return err
}

// CommentOnView changes the comments of a view.
func (d *Definer) CommentOnView(ctx context.Context, old *catalog.View, comments catalog.Comments) error {
	_, err := d.add(ctx, nil, func(c *flow.Commit) error {
		if c.Catalog.Views[old.Name] != old {
			return ErrChanged
		}
		v := *old
		v.Comments = comments
		return c.Put(catalog.Object{View: &v})
	})
	return err
}
