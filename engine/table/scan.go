package engine

import (
	"maps"
	"math"
	"slices"

	"tocsin/storage"
	"tocsin/storage/column"
)

// A scan joins smaller blocks into batches of about this many rows.
const minScanRows = 1024

// streamScan reads a stream in the order of its offsets: the committed blocks,
// then those of the reader's own transaction.
type streamScan struct {
	snapshot *storage.Snapshot
	cursor   *storage.Cursor
	unpacker *storage.Unpacker
	bounds   []column.Bound
	// next is the offset of the next row, and end that after the last committed one.
	next, end int64
	own       []storage.Entry
	staged    *storage.Snapshot
	joined    *column.Batch
}

// scanStream reads the rows that are left from an offset on.
func scanStream(s *storage.Snapshot, t *Table, sel column.Selection, from int64) (*streamScan, error) {
	extent, err := s.Extent(t.ID)
	if err != nil {
		return nil, err
	}
	from, to := max(from, extent.First), extent.Next
	for _, b := range sel.Bounds {
		if b.Column == len(t.Columns) {
			from, to = max(from, min(b.Min, extent.Next)), min(to-1, b.Max)+1
		}
	}
	scan := &streamScan{snapshot: s, unpacker: storage.NewUnpacker(&t.layout, sel.Columns), bounds: sel.Bounds, next: from, end: extent.Next}
	if scan.cursor, err = s.Cursor(t.ID, from, to); err != nil {
		return nil, err
	}
	s.Hold()
	return scan, nil
}

// block returns the next block that may have wanted rows, and how many to skip of it.
func (s *streamScan) block() (rows *column.Batch, skip int, err error) {
	for {
		from := s.snapshot
		e, err := s.cursor.Next()
		if e == nil && err == nil && len(s.own) > 0 {
			own := s.own[0]
			own.First, s.next = s.end, s.end
			e, from, s.own, s.end = &own, s.staged, s.own[1:], own.End()
		}
		if e == nil {
			return nil, 0, err
		}
		skip, s.next = int(s.next-e.First), e.End()
		if !e.Zones.Excludes(s.bounds) {
			rows, err = s.unpacker.Read(from, e)
			return rows, skip, err
		}
	}
}

// Next implements column.Scanner.
func (s *streamScan) Next() (*column.Batch, error) {
	if s.joined != nil {
		s.joined.Reset()
	}
	for s.joined == nil || s.joined.Len() < minScanRows && !s.joined.Full() {
		rows, skip, err := s.block()
		if err != nil {
			return nil, err
		}
		if rows == nil {
			break
		}
		if s.joined == nil {
			s.joined = rows.Empty()
		}
		if skip == 0 && s.joined.Len() == 0 && rows.Len() >= minScanRows {
			return rows, nil
		}
		s.joined.AppendRange(rows, skip, rows.Len())
	}
	if s.joined == nil || s.joined.Len() == 0 {
		return nil, nil
	}
	return s.joined, nil
}

// Close implements column.Scanner.
func (s *streamScan) Close() {
	if s.cursor == nil {
		return
	}
	s.cursor.Close()
	s.snapshot.Release()
	if s.cursor = nil; s.staged != nil {
		s.staged.Release()
	}
}

// keyedScan reads a keyed table in the order of its keys, with a transaction's
// own changes on top.
type keyedScan struct {
	snapshot *storage.Snapshot
	cursor   *storage.RowCursor
	table    *Table
	places   []int
	rows     *column.Batch
	// key and row are the cursor's, and own the changed keys that are left, sorted.
	key     []byte
	row     storage.Row
	own     []string
	changed map[string]storage.Row
}

func scanKeyed(s *storage.Snapshot, t *Table, sel column.Selection, changes []rowChange) (*keyedScan, error) {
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
	scan := &keyedScan{snapshot: s, cursor: cursor, table: t, places: sel.Columns, rows: column.NewBatch(t.Columns), changed: map[string]storage.Row{}}
	for _, change := range changes {
		if change.table.ID == t.ID {
			scan.changed[change.key] = change.row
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
func (s *keyedScan) Next() (_ *column.Batch, err error) {
	for s.rows.Reset(); !s.rows.Full() && (s.key != nil || len(s.own) > 0); {
		row, stored := s.row, true
		if len(s.own) > 0 && (s.key == nil || s.own[0] <= string(s.key)) {
			row, stored, s.own = s.changed[s.own[0]], s.own[0] == string(s.key), s.own[1:]
		}
		if row != nil {
			err = s.table.layout.AppendRow(s.rows, row)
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
func (s *keyedScan) Close() {
	if s.cursor != nil {
		s.cursor.Close()
		s.snapshot.Release()
		s.cursor = nil
	}
}
