package define

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/deleted"
	"tocsin/engine/flow"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// ErrChanged says that an object was changed after the caller had read it. The caller starts over.
var ErrChanged = errors.New("the catalog changed")

// Alteration is a change to a table, worked out against a catalog.
type Alteration struct {
	Objects *catalog.Catalog
	// Old is the table in Objects, and New a changed Clone of it.
	Old, New *catalog.Table
	// Sequences are added to its columns or changed, and Dropped are removed.
	Sequences []catalog.Sequence
	Dropped   []*catalog.Sequence
}

// AlterTable makes a change whole or not at all, and checks the table's rows against any new
// constraint. One that adds nothing to store works on a full disk too.
func (d *Definer) AlterTable(ctx context.Context, a Alteration) error {
	t := a.New
	for _, added := range t.Columns[len(a.Old.Columns):] {
		if err := fillAbsent(t, added, d.Host.Now()); err != nil {
			return err
		}
	}
	if err := t.Prepare(); err != nil {
		return err
	}
	if a.Constrains() {
		t.Revision++
	}
	verified, err := d.verifyAhead(ctx, &a)
	if err != nil {
		return err
	}
	_, err = d.change(ctx, named(a.Old.Name), func(c *flow.Commit) error {
		if err := d.admit(c, &a); err != nil {
			return err
		}
		s, err := c.Read()
		if err != nil {
			return err
		}
		defer s.Release()
		if a.Rekeys() {
			return d.rekey(c, s.Snapshot, &a)
		}
		if a.verifies() {
			if err := a.eachBatch(ctx, s.Snapshot, verified, func(rows *column.Batch) error { return d.verify(ctx, t, rows) }); err != nil {
				return err
			}
		}
		return a.store(c, s.Snapshot)
	})
	return err
}

// verifies reports whether rows that fit the old table may break a NOT NULL or CHECK of the new.
func (a *Alteration) verifies() bool {
	for place, c := range a.Old.Columns {
		if a.New.Columns[place].NotNull && !c.NotNull {
			return true
		}
	}
	return slices.ContainsFunc(a.New.Checks, func(c catalog.Check) bool { return c.ID == 0 })
}

// Constrains reports whether the rows that are there must be checked.
func (a *Alteration) Constrains() bool { return a.verifies() || a.Rekeys() || len(a.newUniques()) > 0 }

// Rekeys reports whether the table gets another key, and with it another ID.
func (a *Alteration) Rekeys() bool { return !slices.Equal(a.Old.Key, a.New.Key) }

// newUniques lists the places in Uniques of those that have no entries yet.
func (a *Alteration) newUniques() (added []int) {
	for i, u := range a.New.Uniques {
		if u.ID == 0 {
			added = append(added, i)
		}
	}
	return added
}

// verifyAhead checks the rows that a stream has so far with no lock held, and returns the offset after them.
func (d *Definer) verifyAhead(ctx context.Context, a *Alteration) (next int64, err error) {
	if !a.verifies() || a.New.HasKey() {
		return 0, nil
	}
	s, err := d.Host.Latest.Acquire()
	if err != nil {
		return 0, err
	}
	defer s.Release()
	extent, err := s.Extent(a.Old.ID)
	if err != nil {
		return 0, err
	}
	return extent.Next, a.eachBatch(ctx, s.Snapshot, 0, func(rows *column.Batch) error { return d.verify(ctx, a.New, rows) })
}

// verify words a violation as one by a row that was there before the constraint.
func (d *Definer) verify(ctx context.Context, t *catalog.Table, rows *column.Batch) error {
	err := d.Verify(ctx, t, rows)
	switch {
	case sqlerr.Is(err, sqlerr.CheckViolation):
		e := sqlerr.From(err)
		e.Message = fmt.Sprintf("check constraint %q of relation %q is violated by some row", e.Constraint, t.Name)
	case sqlerr.Is(err, sqlerr.NotNullViolation):
		e := sqlerr.From(err)
		e.Message = fmt.Sprintf("column %q of relation %q contains null values", e.Column, t.Name)
	}
	return err
}

// admit makes sure that the change still holds, and that there is room for it.
func (d *Definer) admit(c *flow.Commit, a *Alteration) error {
	self := catalog.Reference{Kind: catalog.TableObject, Name: a.Old.Name}
	if c.Catalog.Tables[a.Old.Name] != a.Old || !slices.Equal(c.Catalog.Dependents(self), a.Objects.Dependents(self)) ||
		!slices.Equal(c.Catalog.OwnedSequences(a.Old.ID), a.Objects.OwnedSequences(a.Old.ID)) {
		return ErrChanged
	}
	if a.New.Name != a.Old.Name {
		if err := c.Catalog.CheckNameFree(a.New.Name); err != nil {
			return err
		}
	}
	if a.Rekeys() || len(a.newUniques()) > 0 || len(a.New.Columns) > len(a.Old.Columns) {
		if err := d.Host.Store.Room(); err != nil {
			return err
		}
	}
	return checkAdded(a.New, len(a.Old.Columns), c.Extent(a.Old.ID).Rows())
}

// eachBatch visits the stored rows, with the new columns. A stream's start at an offset.
func (a *Alteration) eachBatch(ctx context.Context, s *storage.Snapshot, from int64, visit func(*column.Batch) error) error {
	stored := *a.New
	stored.Kind, stored.Key = a.Old.Kind, a.Old.Key
	marks, err := deleted.Read(s, a.Old.ID)
	if err != nil {
		return err
	}
	scan, err := marks.Scan(column.Everything(len(stored.Columns)), len(stored.Columns), func(sel column.Selection) (column.Scanner, error) {
		if stored.HasKey() {
			return table.ScanKeyed(s, &stored, sel, nil)
		}
		return table.ScanStream(s, &stored, sel, from)
	})
	if err != nil {
		return err
	}
	defer scan.Close()
	for {
		rows, err := scan.Next()
		if rows == nil || err != nil {
			return err
		}
		if err := cmp.Or(ctx.Err(), visit(rows)); err != nil {
			return err
		}
	}
}

// store puts the new table in the old one's place, and gives new UNIQUE constraints their entries.
func (a *Alteration) store(c *flow.Commit, s *storage.Snapshot) error {
	t, added := a.New.Clone(), a.newUniques()
	if err := putWithSequences(c, t, a.Sequences); err != nil {
		return err
	}
	for _, u := range a.Old.Uniques {
		if !t.HasUnique(u.ID) {
			c.Write.DropRows(u.ID)
		}
	}
	var entries table.Changes
	for _, i := range added {
		if err := a.eachBatch(c.Context(), s, 0, func(rows *column.Batch) error { return entries.Index(t, &t.Uniques[i], rows, s) }); err != nil {
			return errBuilding(err)
		}
	}
	if err := c.ChangeRows(&entries); err != nil {
		return err
	}
	return removeSequences(c, a.Dropped)
}

// rekey copies the rows into a table that has the new key, and a new ID.
func (d *Definer) rekey(c *flow.Commit, s *storage.Snapshot, a *Alteration) error {
	t, sequences := a.New.Clone(), slices.Clone(a.Sequences)
	t.ID, t.Replaces = c.NewID(), a.Old.ID
	for i := range t.Uniques {
		t.Uniques[i].ID = 0
	}
	for _, q := range a.Objects.OwnedSequences(a.Old.ID) {
		if !slices.ContainsFunc(sequences, func(changed catalog.Sequence) bool { return changed.ID == q.ID }) {
			sequences = append(sequences, *q)
		}
	}
	removeTable(c, a.Old)
	if err := putWithSequences(c, t, sequences); err != nil {
		return err
	}
	var copies table.Changes
	err := a.eachBatch(c.Context(), s, 0, func(rows *column.Batch) error {
		if !t.HasPrimaryKey() {
			key := t.Key[0]
			rows = rows.Pick(column.Everything(len(t.Columns)).Columns)
			hidden := column.NewVector(t.Columns[key].Type)
			if err := hidden.AppendDefault(t.Columns[key], rows.Len(), c.Wall(), time.UTC); err != nil {
				return err
			}
			rows.Columns[key] = hidden
		}
		if err := d.verify(c.Context(), t, rows); err != nil {
			return err
		}
		return copies.Add(table.PutNew, t, rows, func() (*storage.Snapshot, error) { return s, nil })
	})
	if err != nil {
		return errBuilding(err)
	}
	if err := c.ChangeRows(&copies); err != nil {
		return err
	}
	var dropped []*catalog.Sequence
	for _, q := range a.Dropped {
		dropped = append(dropped, c.Catalog.SequenceByID(q.ID))
	}
	return removeSequences(c, dropped)
}

// errBuilding words an error as one of giving the rows that are there a key or a constraint.
func errBuilding(err error) error {
	switch e := sqlerr.From(err); e.Code {
	case sqlerr.UniqueViolation:
		e.Message = fmt.Sprintf("could not create unique index %q", e.Constraint)
		e.Detail = strings.TrimSuffix(e.Detail, "already exists.") + "is duplicated."
	case sqlerr.ProgramLimitExceeded:
		e.Hint = "Create a table with the constraint, and copy the rows into it in several transactions."
	}
	return err
}
