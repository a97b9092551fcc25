package define

import (
	"context"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/engine/flow"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// CreateTable adds a table, and gives it its ID. The sequences are those of its columns.
func (d *Definer) CreateTable(ctx context.Context, t catalog.Table, ifNotExists bool, sequences ...catalog.Sequence) ([]sqlerr.Notice, error) {
	return d.add(ctx, nil, func(c *flow.Commit) error {
		if ifNotExists && c.Catalog.KindOf(t.Name) != "" {
			c.Say(sqlerr.Noticef("relation %q already exists, skipping", t.Name).WithCode(sqlerr.DuplicateTable))
			return nil
		}
		if err := c.Catalog.CheckNameFree(t.Name); err != nil {
			return err
		}
		t := t.Clone()
		t.ID = c.NewID()
		for _, place := range t.Key {
			t.Columns[place].NotNull = true
		}
		return putWithSequences(c, t, sequences)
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
			c.Say(sqlerr.Noticef("column %q of relation %q already exists, skipping", added.Name, table).WithCode(sqlerr.DuplicateColumn))
			return nil
		}
		t := old.Clone()
		t.Columns = append(t.Columns, added)
		if err := fillAbsent(t, added, c.Wall()); err != nil {
			return err
		}
		if err := checkAdded(t, len(old.Columns), c.Extent(t.ID).Rows()); err != nil {
			return err
		}
		return putTable(c, t)
	})
}

// SetRetention changes the retention of a stream, which may be one of the system's. It works on a full disk too.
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

// isComputed is true of a column whose default differs from row to row.
func isComputed(c column.Column) bool {
	return c.Default != nil && (c.Default.Random || c.Default.Sequence != 0)
}

// fillAbsent records what an added column has in the rows older than it.
func fillAbsent(t *catalog.Table, added column.Column, now time.Time) error {
	if added.Default == nil || isComputed(added) {
		return nil
	}
	v := column.NewVector(added.Type)
	if err := v.AppendDefault(added, 1, now, time.UTC); err != nil {
		return err
	}
	t.Absent[added.Name] = string(v.FormatText(nil, 0, time.UTC))
	return nil
}

// checkAdded refuses the columns from a place on if they have nothing for the rows that are there.
func checkAdded(t *catalog.Table, from int, rows int64) error {
	for _, c := range t.Columns[from:] {
		switch _, filled := t.Absent[c.Name]; {
		case filled || c.Hidden || rows == 0:
		case isComputed(c):
			return sqlerr.New(sqlerr.FeatureNotSupported, "column %q cannot be added to a table that has rows, since each would need its own value", c.Name).
				WithHint("Add the column without a default, and then use SET DEFAULT and UPDATE.")
		case c.NotNull:
			return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", c.Name, t.Name).
				WithHint("Give the column a DEFAULT.")
		}
	}
	return nil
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
