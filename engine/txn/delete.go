package txn

import (
	"tocsin/engine/catalog"
	"tocsin/engine/deleted"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxDeletionBytes bounds the marks that one transaction holds: some two billion rows.
const maxDeletionBytes = 256 << 20

// deletion is what one statement deletes from a stream.
type deletion struct {
	table   *catalog.Table
	offsets deleted.Set
}

// DeleteOffsets deletes rows of a stream that the transaction has read, and takes ownership
// of the set. The commit fails with 40001 if another has deleted one of them meanwhile.
func (tx *Txn) DeleteOffsets(t *catalog.Table, offsets deleted.Set) error {
	if err := tx.admit(&column.Batch{}); err != nil || len(offsets) == 0 {
		return err
	}
	size := offsets.Size()
	for _, d := range tx.deletions {
		size += d.offsets.Size()
	}
	if size > maxDeletionBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the transaction deletes too many rows of streams").
			WithHint("Delete them in several transactions, or use TRUNCATE or retention.")
	}
	tx.deletions = append(tx.deletions, deletion{t, offsets})
	return nil
}

// NextOffset returns the first offset of a stream that the transaction's snapshot lacks. The
// rows that it has written itself are numbered from there until the commit.
func (tx *Txn) NextOffset(t *catalog.Table) (int64, error) {
	if _, err := tx.snapshot(); err != nil {
		return 0, err
	}
	extent, err := tx.state.Extent(t.ID)
	return extent.Next, err
}

func deletedFrom(deletions []deletion, stream storage.ID) (sets []deleted.Set) {
	for _, d := range deletions {
		if d.table.ID == stream {
			sets = append(sets, d.offsets)
		}
	}
	return sets
}

func (tx *Txn) writeDeletions(c *flow.Commit) error {
	if len(tx.deletions) == 0 {
		return nil
	}
	s, err := c.Read()
	if err != nil {
		return err
	}
	defer s.Release()
	written := map[storage.ID]bool{}
	for _, d := range tx.deletions {
		id := d.table.ID
		if written[id] || d.offsets == nil {
			continue
		}
		written[id] = true
		if c.Catalog.TableByID(id) == nil {
			return c.ErrGone(d.table)
		}
		if err := deleted.Write(c.Write, s.Snapshot, id, c.Extent(id), deletedFrom(tx.deletions, id)); err != nil {
			return err
		}
	}
	return nil
}
