package engine

import (
	"tocsin/storage"
	"tocsin/storage/column"
)

// maxFreshBlocks bounds what one request adds to a fresh.
const maxFreshBlocks = 16

// fresh is what a group has done to tables. Its state keeps it, so that a
// follower that is level need not search the store for the next rows.
type fresh struct {
	extents []tableExtent
	// blocks are those appended that hold their own bodies, in order. Any may be left out.
	blocks []tableBlock
}

type tableBlock struct {
	table storage.ID
	storage.Entry
}

func (f *fresh) setExtent(table storage.ID, e storage.Extent) {
	if i := indexOf(f.extents, table); i >= 0 {
		f.extents[i].Extent = e
	} else {
		f.extents = append(f.extents, tableExtent{table, e})
	}
}

// extent reads a table's extent.
func (s state) extent(table storage.ID) (storage.Extent, error) {
	if i := indexOf(s.fresh.extents, table); i >= 0 {
		return s.fresh.extents[i].Extent, nil
	}
	return s.Extent(table)
}

// freshRows returns rows of a stream that start at an offset, or nil if the
// store must be asked for them.
func (s state) freshRows(t *Table, from int64) (rows *column.Batch, err error) {
	var unpacker *storage.Unpacker
	for i := range s.fresh.blocks {
		b := &s.fresh.blocks[i]
		if b.table != t.ID || b.First != from {
			continue
		}
		if rows == nil {
			rows, unpacker = column.NewBatch(t.Columns), storage.NewUnpacker(&t.layout, column.Everything(len(t.Columns)).Columns)
		}
		more, err := unpacker.Read(s.Snapshot, &b.Entry)
		if err != nil {
			return nil, err
		}
		if rows.AppendRange(more, 0, more.Len()); rows.Len() >= minScanRows || rows.Full() {
			break
		}
		from = b.End()
	}
	return rows, nil
}
