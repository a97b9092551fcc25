package deleted

import (
	"cmp"

	"tocsin/storage"
	"tocsin/storage/column"
)

// Reader says which rows of a stream are deleted, for one goroutine. A nil Reader finds none.
type Reader struct {
	snapshot *storage.Snapshot
	stream   storage.ID
	own      []Set
	// marks are those of page, with own on top.
	page  int64
	marks *storage.Marks
}

// Read returns the marks in a snapshot and in own, or nil if there are none.
func Read(s *storage.Snapshot, stream storage.ID, own ...Set) (*Reader, error) {
	extent, err := s.Extent(stream)
	if err != nil || extent.Deleted == 0 && len(own) == 0 {
		return nil, err
	}
	return &Reader{snapshot: s, stream: stream, own: own, page: -1}, nil
}

// load makes marks those of the page of an offset.
func (r *Reader) load(offset int64) error {
	page := offset / storage.PageRows
	if page == r.page {
		return nil
	}
	marks, err := r.snapshot.Marks(r.stream, page)
	if err != nil {
		return err
	}
	for _, set := range r.own {
		if added := set[page]; added != nil {
			marks = cmp.Or(marks, new(storage.Marks))
			for i := range marks {
				marks[i] |= added[i]
			}
		}
	}
	r.page, r.marks = page, marks
	return nil
}

// find returns the first offset in [from, to) that is deleted, or that is not; or else to.
func (r *Reader) find(from, to int64, deleted bool) (int64, error) {
	for from < to {
		if err := r.load(from); err != nil {
			return from, err
		}
		switch {
		case has(r.marks, from) == deleted:
			return from, nil
		case r.marks == nil:
			from = (r.page + 1) * storage.PageRows
		default:
			from++
		}
	}
	return to, nil
}

// Skip returns the first offset in [from, to) whose row is not deleted, or else to.
func (r *Reader) Skip(from, to int64) (int64, error) {
	if r == nil {
		return from, nil
	}
	return r.find(from, to, false)
}

// Run returns the first run of offsets in [from, to) whose rows are not deleted. If there
// is none, both are to.
func (r *Reader) Run(from, to int64) (start, end int64, err error) {
	if r == nil {
		return from, to, nil
	}
	if start, err = r.find(from, to, false); err == nil {
		end, err = r.find(start, to, true)
	}
	return start, end, err
}

// Count counts the deleted rows in [from, to).
func (r *Reader) Count(from, to int64) (n int64, err error) {
	for from < to && err == nil {
		var start, end int64
		start, end, err = r.Run(from, to)
		n, from = n+start-from, end
	}
	return n, err
}

// Blank returns rows, which start at an offset, without the values of those that are deleted.
// Where a NULL would spoil the compression of a run of numbers, they repeat a row that is left.
func (r *Reader) Blank(rows *column.Batch, first int64) (*column.Batch, error) {
	blanked := rows.Empty()
	for from, to := first, first+int64(rows.Len()); from < to; {
		start, end, err := r.Run(from, to)
		if err != nil {
			return nil, err
		}
		neighbor := start
		if start == to {
			neighbor = from - 1
		}
		for place, v := range blanked.Columns {
			for range start - from {
				if neighbor < first || v.Type.Kind.Class() == column.BytesClass {
					v.AppendNull()
				} else {
					v.AppendValue(rows.Columns[place], int(neighbor-first))
				}
			}
		}
		blanked.AppendRange(rows, int(start-first), int(end-first))
		from = end
	}
	return blanked, nil
}
