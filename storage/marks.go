package storage

import "tocsin/storage/sqlerr"

// PageRows is the number of offsets that one page of marks covers.
const PageRows = 1 << 13

// Marks has a bit for each offset of a page, which is set if the row was deleted.
type Marks [PageRows / 8]byte

// PutMarks stores a page of a stream's marks, and notes that its rows are still to be erased.
func (w *Write) PutMarks(stream ID, page int64, marks *Marks) {
	w.set(numberKey(marksPrefix, stream, uint64(page)), marks[:])
	w.set(numberKey(unerasedPrefix, stream, uint64(page)), nil)
}

// PutErased notes that no block holds the values of a page's deleted rows.
func (w *Write) PutErased(stream ID, page int64) {
	w.delete(numberKey(unerasedPrefix, stream, uint64(page)))
}

// DropMarks deletes the pages before one.
func (w *Write) DropMarks(stream ID, page int64) {
	for _, prefix := range []byte{marksPrefix, unerasedPrefix} {
		if page > 0 {
			w.deleteSpan(span{ownerKey(prefix, stream), numberKey(prefix, stream, uint64(page))})
		}
	}
}

// Marks reads a page, and returns nil if none of its rows was deleted.
func (s *Snapshot) Marks(stream ID, page int64) (*Marks, error) {
	value, found, err := s.get(nil, numberKey(marksPrefix, stream, uint64(page)))
	if !found {
		return nil, err
	}
	if len(value) != len(Marks{}) {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the record of deleted rows is damaged").WithHint("Restore the data from a backup.")
	}
	return (*Marks)(value), nil
}

// Unerased lists the pages whose deleted rows are still in blocks, in order.
func (s *Snapshot) Unerased(stream ID) (pages []int64, err error) {
	err = s.each(ownerSpan(unerasedPrefix, stream), func(key, _ []byte) error {
		pages = append(pages, int64(numberOf(key)))
		return nil
	})
	return pages, err
}
