// Package deleted keeps track of the rows that were deleted from streams. Such a row stays
// in its block, so that offsets do not move, and has a mark by which readers pass over it.
// The package knows nothing of engines, locks or how blocks are laid out.
package deleted

import (
	"cmp"

	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Set is some offsets of one stream, by page.
type Set map[int64]*storage.Marks

// Add adds an offset, and reports whether it is new.
func (s Set) Add(offset int64) bool {
	page := offset / storage.PageRows
	if s[page] == nil {
		s[page] = new(storage.Marks)
	}
	added := !has(s[page], offset)
	s[page][offset%storage.PageRows/8] |= 1 << (offset % 8)
	return added
}

// Size is the memory that the set takes, in bytes.
func (s Set) Size() int { return len(s) * len(storage.Marks{}) }

func has(marks *storage.Marks, offset int64) bool {
	return marks != nil && marks[offset%storage.PageRows/8]&(1<<(offset%8)) != 0
}

// Write marks the rows of the sets, in a stream that has the marks in s and that extent.
// It fails if one of the rows has been deleted by another transaction.
func Write(w *storage.Write, s *storage.Snapshot, stream storage.ID, extent *storage.Extent, sets []Set) error {
	changed := Set{}
	for _, set := range sets {
		for page, added := range set {
			start := page * storage.PageRows
			if start+storage.PageRows <= extent.First {
				continue
			}
			if changed[page] == nil {
				stored, err := s.Marks(stream, page)
				if err != nil {
					return err
				}
				changed[page] = cmp.Or(stored, new(storage.Marks))
			}
			for offset := max(start, extent.First); offset < start+storage.PageRows; offset++ {
				if !has(added, offset) {
					continue
				}
				if !changed.Add(offset) {
					return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent delete").
						WithHint("Run the transaction again.")
				}
				extent.Deleted++
			}
		}
	}
	for page, marks := range changed {
		w.PutMarks(stream, page, marks)
	}
	return nil
}

// Drop forgets the marks before an offset, which is about to become the stream's first.
func Drop(w *storage.Write, s *storage.Snapshot, stream storage.ID, extent *storage.Extent, first int64) error {
	w.DropMarks(stream, first/storage.PageRows)
	r := Reader{snapshot: s, stream: stream, page: -1}
	n, err := r.Count(extent.First, first)
	extent.Deleted -= n
	return err
}
