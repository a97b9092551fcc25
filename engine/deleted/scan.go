package deleted

import (
	"slices"

	"tocsin/storage/column"
)

// Scan leaves the deleted rows out of a scan, which start begins. offsetPlace is that of _offset.
func (r *Reader) Scan(sel column.Selection, offsetPlace int, start func(column.Selection) (column.Scanner, error)) (column.Scanner, error) {
	if r == nil {
		return start(sel)
	}
	s := &scan{marks: r, wanted: column.Everything(len(sel.Columns)).Columns}
	sel.Columns = append(slices.Clip(sel.Columns), offsetPlace)
	var err error
	if s.Scanner, err = start(sel); err != nil {
		return nil, err
	}
	return s, nil
}

// scan reads batches that have the wanted columns, and then _offset.
type scan struct {
	column.Scanner
	marks  *Reader
	wanted []int
	kept   []int32
	rows   *column.Batch
}

func (s *scan) Next() (*column.Batch, error) {
	for {
		rows, err := s.Scanner.Next()
		if rows == nil || err != nil {
			return nil, err
		}
		s.kept = s.kept[:0]
		for i, offset := range rows.Columns[len(s.wanted)].Ints {
			if err := s.marks.load(offset); err != nil {
				return nil, err
			}
			if !has(s.marks.marks, offset) {
				s.kept = append(s.kept, int32(i))
			}
		}
		switch len(s.kept) {
		case 0:
			continue
		case rows.Len():
			return rows.Pick(s.wanted), nil
		}
		if s.rows == nil {
			s.rows = rows.Empty()
		}
		s.rows.Reset()
		s.rows.AppendRows(rows, s.kept)
		return s.rows.Pick(s.wanted), nil
	}
}
