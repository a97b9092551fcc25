package define

import (
	"context"
	"maps"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// CreateTable adds a table, and gives it its ID.
func (d *Definer) CreateTable(ctx context.Context, t catalog.Table, ifNotExists bool) ([]sqlerr.Notice, error) {
	return d.add(ctx, nil, func(c *flow.Commit) error {
		if ifNotExists && c.Catalog.KindOf(t.Name) != "" {
			c.Say(sqlerr.Noticef("relation %q already exists, skipping", t.Name).WithCode(sqlerr.DuplicateTable))
			return nil
		}
		if err := c.Catalog.CheckNameFree(t.Name); err != nil {
			return err
		}
		t.ID, t.Columns = c.NewID(), slices.Clone(t.Columns)
		for _, place := range t.Key {
			t.Columns[place].NotNull = true
		}
		return putTable(c, &t)
	})
}

// putTable checks a new or changed table, and stores it.
func putTable(c *flow.Commit, t *catalog.Table) error {
	if err := t.CheckColumns(); err != nil {
		return err
	}
	if t.HasKey() && t.Retention != (catalog.Retention{}) {
		return sqlerr.New(sqlerr.WrongObjectType, "%q has a primary key, so it has no retention", t.Name).
			WithHint("Retention is for streams. Remove old rows of this table with DELETE.")
	}
	if log := c.Catalog.Readable(t.Name); log != nil && log.ID == catalog.AlarmLog.ID && t.ID != log.ID {
		return sqlerr.New(sqlerr.ReservedName, "the name %q is reserved", t.Name).WithHint("Choose another.")
	}
	return c.Put(catalog.Object{Table: t})
}

// AddColumn adds a last column. The rows already there get its default as of now.
func (d *Definer) AddColumn(ctx context.Context, table string, added column.Column, ifNotExists bool) ([]sqlerr.Notice, error) {
	return d.add(ctx, named(table), func(c *flow.Commit) error {
		old, refusal := c.Catalog.Table(table)
		if refusal != nil {
			return refusal
		}
		if old.Columns.Index(added.Name) >= 0 {
			if !ifNotExists {
				return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", added.Name, table)
			}
			c.Say(sqlerr.Noticef("column %q of relation %q already exists, skipping", added.Name, table))
			return nil
		}
		t := *old
		t.Columns, t.Absent = append(slices.Clip(old.Columns), added), map[string]string{}
		maps.Copy(t.Absent, old.Absent)
		v := column.NewVector(added.Type)
		if err := v.AppendDefault(added, 1, c.Wall(), time.UTC); err != nil {
			return err
		}
		if extent := c.Extent(t.ID); !v.IsNull(0) {
			t.Absent[added.Name] = string(v.FormatText(nil, 0, time.UTC))
		} else if added.NotNull && extent.Next > extent.First {
			return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", added.Name, table).
				WithHint("Give the column a DEFAULT.")
		}
		return putTable(c, &t)
	})
}

// SetRetention changes a stream's retention. It works on a full disk too.
func (d *Definer) SetRetention(ctx context.Context, table string, change func(*catalog.Retention)) error {
	_, err := d.change(ctx, named(table), func(c *flow.Commit) error {
		old, refusal := c.Catalog.Stream(table)
		if refusal != nil {
			return refusal
		}
		t := *old
		change(&t.Retention)
		return putTable(c, &t)
	})
	return err
}

// Truncate empties tables. A stream's offsets go on, and its engines keep their state.
func (d *Definer) Truncate(ctx context.Context, names []string) error {
	_, err := d.Host.Run(ctx, flow.Request{Tables: named(names...), Change: func(c *flow.Commit) error {
		s, err := c.Read()
		if err != nil {
			return err
		}
		defer s.Release()
		var streams, keyed []*catalog.Table
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			t, refusal := c.Catalog.Table(name)
			if refusal != nil {
				return refusal
			}
			if err := c.Catalog.CheckTruncate(t); err != nil {
				return err
			}
			if t.HasKey() {
				keyed = append(keyed, t)
			} else {
				streams = append(streams, t)
			}
		}
		for _, t := range streams {
			if err := truncateStream(c, s, t); err != nil {
				return err
			}
		}
		// These come last, since retiring expected keys may write to a stream.
		for _, t := range keyed {
			if err := c.TruncateKeyed(t); err != nil {
				return err
			}
		}
		return nil
	}})
	return err
}

func truncateStream(c *flow.Commit, s committed.State, t *catalog.Table) error {
	if err := c.CheckpointReaders(t.ID); err != nil {
		return err
	}
	extent := *c.Extent(t.ID)
	blocks, err := s.BlocksBefore(t.ID, extent, extent.Next)
	if err != nil {
		return err
	}
	return c.DropRows(t.ID, &blocks, extent.Next)
}
