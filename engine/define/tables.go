package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// MaxColumns is the most that a table has.
const MaxColumns = 1600

// define is do for a change that needs room on the disk.
func (db *DB) define(ctx context.Context, change func(*commit) error) (Notices, error) {
	return db.do(ctx, func(c *commit) error {
		if err := db.store.Room(); err != nil {
			return err
		}
		return change(c)
	})
}

// CreateTable adds a table, and gives it its ID.
func (db *DB) CreateTable(ctx context.Context, t Table, ifNotExists bool) (Notices, error) {
	return db.define(ctx, func(c *commit) error {
		if ifNotExists && c.catalog.kindOf(t.Name) != "" {
			c.say(sqlerr.Noticef("relation %q already exists, skipping", t.Name))
			return nil
		}
		if err := c.catalog.checkNameFree(t.Name); err != nil {
			return err
		}
		t.ID, t.Columns = c.newID(), slices.Clone(t.Columns)
		for _, place := range t.Key {
			t.Columns[place].NotNull = true
		}
		return c.putTable(&t)
	})
}

// putTable checks a new or changed table, and stores it.
func (c *commit) putTable(t *Table) error {
	if err := checkColumns(t); err != nil {
		return err
	}
	if t.hasKey() && t.Retention != (Retention{}) {
		return sqlerr.New(sqlerr.WrongObjectType, "%q has a primary key, so it has no retention", t.Name).
			WithHint("Retention is for streams. Remove old rows of this table with DELETE.")
	}
	c.extent(t.ID)
	return c.put(object{Table: t})
}

func checkColumns(t *Table) error {
	if len(t.Columns) > MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", MaxColumns)
	}
	seen := map[string]bool{}
	for _, c := range t.Columns {
		if c.Name == column.OffsetName {
			return sqlerr.New(sqlerr.DuplicateColumn, "column name %q conflicts with a system column name", c.Name).
				WithHint("Every stream has a hidden %s. Choose another name.", column.OffsetName)
		}
		if seen[c.Name] {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", c.Name).
				WithHint("Give each column of %q its own name.", t.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

// AddColumn adds a last column. The rows already there get its default as of now.
func (db *DB) AddColumn(ctx context.Context, table string, added column.Column, ifNotExists bool) (Notices, error) {
	return db.define(ctx, func(c *commit) error {
		old, refusal := c.catalog.table(table)
		if refusal != nil {
			return refusal
		}
		if old.Columns.Index(added.Name) >= 0 {
			if !ifNotExists {
				return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", added.Name, table)
			}
			c.say(sqlerr.Noticef("column %q of relation %q already exists, skipping", added.Name, table))
			return nil
		}
		t := *old
		t.Columns, t.Absent = append(slices.Clip(old.Columns), added), map[string]string{}
		maps.Copy(t.Absent, old.Absent)
		v := column.NewVector(added.Type)
		if err := FillDefault(v, added, 1, time.UnixMicro(c.now.Wall), time.UTC); err != nil {
			return err
		}
		if extent := c.extents[t.ID]; !v.IsNull(0) {
			t.Absent[added.Name] = string(v.FormatText(nil, 0, time.UTC))
		} else if added.NotNull && extent.Next > extent.First {
			return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", added.Name, table).
				WithHint("Give the column a DEFAULT.")
		}
		if err := c.putTable(&t); err != nil {
			return err
		}
		return c.rewire(c.catalog)
	})
}

// SetRetention changes a stream's retention. It works on a full disk too.
func (db *DB) SetRetention(ctx context.Context, table string, change func(*Retention)) error {
	return db.exec(ctx, func(c *commit) error {
		old, refusal := c.catalog.table(table)
		if refusal != nil {
			return refusal
		}
		t := *old
		change(&t.Retention)
		return c.putTable(&t)
	})
}

// Truncate empties tables. A stream's offsets go on, and its engines keep their state.
func (db *DB) Truncate(ctx context.Context, tables []string) error {
	return db.exec(ctx, func(c *commit) error {
		s, err := c.settle()
		if err != nil {
			return err
		}
		defer s.Release()
		var streams, keyed []*Table
		for _, name := range slices.Compact(slices.Sorted(slices.Values(tables))) {
			t, refusal := c.catalog.table(name)
			if refusal != nil {
				return refusal
			}
			if c.request.tables = append(c.request.tables, t.ID); t.hasKey() {
				keyed = append(keyed, t)
			} else {
				streams = append(streams, t)
			}
		}
		for _, t := range streams {
			if err := c.truncateStream(s, t); err != nil {
				return err
			}
		}
		// These come last, since retiring expected keys may write to a stream.
		for _, t := range keyed {
			if err := c.truncateKeyed(t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *commit) truncateStream(s state, t *Table) error {
	extent := c.extent(t.ID)
	for _, in := range c.flow.readers[t.ID] {
		if in.saved.offset < extent.Next {
			if err := c.roomToSave(in); err != nil {
				return err
			}
			if err := c.checkpointNow(in, false); err != nil {
				return err
			}
		}
	}
	blocks, err := blocksBefore(s.Snapshot, t.ID, *extent, extent.Next)
	if err == nil {
		c.dropRows(t.ID, &blocks, extent.Next)
	}
	return err
}

// dropRows moves a stream's first offset, and deletes the blocks before it.
func (c *commit) dropRows(table storage.ID, blocks *storage.Blocks, first int64) {
	extent := c.extent(table)
	extent.First, extent.Bytes = first, extent.Bytes-blocks.Bytes
	c.upkeep.note(c.w.DropBlocks(table, blocks), blocks.Bytes)
}

// CreateView adds a view, or replaces one.
func (db *DB) CreateView(ctx context.Context, v View, replace bool) error {
	_, err := db.define(ctx, func(c *commit) error {
		if old := c.catalog.Views[v.Name]; old != nil && replace {
			v.ID = old.ID
		} else if err := c.catalog.checkNameFree(v.Name); err != nil {
			return err
		} else {
			v.ID = c.newID()
		}
		if err := c.catalog.checkUsed(v.Uses); err != nil {
			return err
		}
		if c.catalog.reads(v.Uses, v.Name, map[string]bool{}) {
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "view %q would read itself", v.Name).
				WithHint("Write a recursive query with WITH RECURSIVE.")
		}
		return c.put(object{View: &v})
	})
	return err
}

// checkUsed makes sure that nothing was dropped since a statement was checked.
func (c *Catalog) checkUsed(names []string) error {
	for _, name := range names {
		if c.kindOf(name) == "" {
			return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
		}
	}
	return nil
}

// reads reports whether any of the names is target, or a view that reads it.
func (c *Catalog) reads(names []string, target string, seen map[string]bool) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if v := c.Views[name]; name != target && v != nil && !seen[name] {
			seen[name] = true
			return c.reads(v.Uses, target, seen)
		}
		return name == target
	})
}
