package define

import (
	"context"
	"math"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// NewSequence stands in a default for a sequence that is created with it.
const NewSequence = math.MaxUint32

// PutSequence adds a sequence, and gives it its ID, or if old is not nil takes its place.
func (d *Definer) PutSequence(ctx context.Context, old *catalog.Sequence, q catalog.Sequence) error {
	_, err := d.add(ctx, nil, func(c *flow.Commit) error {
		if old != nil && c.Catalog.SequenceByID(old.ID) != old || q.Table != 0 && c.Catalog.TableByID(q.Table) == nil {
			return ErrChanged
		}
		return putSequence(c, &q)
	})
	return err
}

func putSequence(c *flow.Commit, q *catalog.Sequence) error {
	if old := c.Catalog.SequenceByID(q.ID); old == nil || old.Name != q.Name {
		if err := c.Catalog.CheckNameFree(q.Name); err != nil {
			return err
		}
	}
	if q.ID == 0 {
		q.ID = c.NewID()
	}
	return c.Put(catalog.Object{Sequence: q})
}

// putWithSequences stores a table that has its ID, and the new or changed sequences of its
// columns. It gives new constraints their IDs.
func putWithSequences(c *flow.Commit, t *catalog.Table, sequences []catalog.Sequence) error {
	for _, q := range sequences {
		q.Table = t.ID
		if err := putSequence(c, &q); err != nil {
			return err
		}
		if d := t.Columns[q.Place].Default; d != nil && d.Sequence == NewSequence {
			t.Columns[q.Place].Default = &column.Default{Sequence: q.ID}
		}
	}
	for _, of := range t.Columns {
		if of.Default != nil && of.Default.Sequence != 0 && c.Catalog.SequenceOf(of) == nil {
			return sqlerr.New(sqlerr.UndefinedTable, "the sequence of column %q has been dropped", of.Name)
		}
	}
	for i := range t.Checks {
		if t.Checks[i].ID == 0 {
			t.Checks[i].ID = c.NewID()
		}
	}
	for i := range t.Uniques {
		if t.Uniques[i].ID == 0 {
			t.Uniques[i].ID = c.NewID()
		}
	}
	return putTable(c, t)
}

func removeSequences(c *flow.Commit, sequences []*catalog.Sequence) error {
	for _, q := range sequences {
		if err := c.Catalog.CheckSequenceUnused(q); err != nil {
			return err
		}
		c.Remove(catalog.Reference{Kind: catalog.SequenceObject, Name: q.Name})
	}
	return nil
}
