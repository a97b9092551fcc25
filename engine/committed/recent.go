package committed

import (
	"slices"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
)

// RecentRows stops joining blocks at this many rows.
const recentRows = 1024

// Recent is what a group commit has done to tables. Its State keeps it, so that a
// subscriber that has read all before need not search the store for the next rows.
type Recent struct {
	Extents []TableExtent
	// Blocks are those appended that hold their own bodies, in order. Any may be left out.
	Blocks []TableBlock
}

// TableExtent is a table's extent.
type TableExtent struct {
	Table storage.ID
	storage.Extent
}

// TableBlock is a block of a stream.
type TableBlock struct {
	Table storage.ID
	storage.Entry
}

func (r *Recent) indexOf(table storage.ID) int {
	return slices.IndexFunc(r.Extents, func(e TableExtent) bool { return e.Table == table })
}

// SetExtent notes a table's new extent.
func (r *Recent) SetExtent(table storage.ID, e storage.Extent) {
	if i := r.indexOf(table); i >= 0 {
		r.Extents[i].Extent = e
	} else {
		r.Extents = append(r.Extents, TableExtent{table, e})
	}
}

// Extent reads a table's extent.
func (s State) Extent(table storage.ID) (storage.Extent, error) {
	if i := s.Recent.indexOf(table); i >= 0 {
		return s.Recent.Extents[i].Extent, nil
	}
	return s.Snapshot.Extent(table)
}

// RecentRows returns rows of a stream that start at an offset, or nil if the
// store must be asked for them.
func (s State) RecentRows(t *catalog.Table, from int64) (rows *column.Batch, err error) {
	var unpacker *storage.Unpacker
	for i := range s.Recent.Blocks {
		b := &s.Recent.Blocks[i]
		if b.Table != t.ID || b.First != from {
			continue
		}
		if rows == nil {
			rows, unpacker = column.NewBatch(t.Columns), storage.NewUnpacker(t.Layout(), column.Everything(len(t.Columns)).Columns)
		}
		more, err := unpacker.Read(s.Snapshot, &b.Entry)
		if err != nil {
			return nil, err
		}
		rows.AppendRange(more, 0, more.Len())
		if rows.Len() >= recentRows || rows.Full() {
			break
		}
		from = b.End()
	}
	return rows, nil
}
