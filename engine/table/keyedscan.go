package table

import (
	"maps"
	"math"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
)

// KeyedScan reads a keyed table in the order of its keys, with a transaction's
// own changes on top.
type KeyedScan struct {
	snapshot *storage.Snapshot
	cursor   *storage.RowCursor
	table    *catalog.Table
	places   []int
	rows     *column.Batch
	// key and row are the cursor's, and own the changed keys that are left, sorted.
	key     []byte
	row     storage.Row
	own     []string
	changed map[string]storage.Row
}

// ScanKeyed reads the committed rows, with own on top of them.
func ScanKeyed(s *storage.Snapshot, t *catalog.Table, sel column.Selection, own []Change) (*KeyedScan, error) {
	lowest, highest := int64(math.MinInt64), int64(math.MaxInt64)
	for _, b := range sel.Bounds {
		if b.Column == t.Key[0] && t.Columns[b.Column].Type.Kind.Class() == column.IntClass {
			lowest, highest = max(lowest, b.Min), min(highest, b.Max)
		}
	}
	cursor, err := s.Rows(t.ID, lowest, highest)
	if err != nil {
		return nil, err
	}
	s.Hold()
	scan := &KeyedScan{snapshot: s, cursor: cursor, table: t, places: sel.Columns, rows: column.NewBatch(t.Columns), changed: map[string]storage.Row{}}
	for _, change := range own {
		if change.Table.ID == t.ID && change.Unique == nil {
			scan.changed[change.Key] = change.Row
		}
	}
	scan.own = slices.Sorted(maps.Keys(scan.changed))
	if scan.key, scan.row, err = cursor.Next(); err != nil {
		scan.Close()
		return nil, err
	}
	return scan, nil
}

// Next implements column.Scanner.
func (s *KeyedScan) Next() (_ *column.Batch, err error) {
	for s.rows.Reset(); !s.rows.Full() && (s.key != nil || len(s.own) > 0); {
		row, stored := s.row, true
		if len(s.own) > 0 && (s.key == nil || s.own[0] <= string(s.key)) {
			row, stored, s.own = s.changed[s.own[0]], s.own[0] == string(s.key), s.own[1:]
		}
		if row != nil {
			err = s.table.Layout().AppendRow(s.rows, row)
		}
		if stored && err == nil {
			s.key, s.row, err = s.cursor.Next()
		}
		if err != nil {
			return nil, err
		}
	}
	if s.rows.Len() == 0 {
		return nil, nil
	}
	return s.rows.Pick(s.places), nil
}

// Close implements column.Scanner.
func (s *KeyedScan) Close() {
	if s.cursor != nil {
		s.cursor.Close()
		s.snapshot.Release()
		s.cursor = nil
	}
}
