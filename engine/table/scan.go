package table

import (
	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
)

// A scan joins smaller blocks into batches of about this many rows.
const minScanRows = 1024

// StreamScan reads a stream in the order of its offsets: the committed blocks,
// then those of the reader's own transaction.
type StreamScan struct {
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

// ScanStream reads the rows that are left from an offset on.
func ScanStream(s *storage.Snapshot, t *catalog.Table, sel column.Selection, from int64) (*StreamScan, error) {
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
	scan := &StreamScan{snapshot: s, unpacker: storage.NewUnpacker(t.Layout(), sel.Columns), bounds: sel.Bounds, next: from, end: extent.Next}
	if scan.cursor, err = s.Cursor(t.ID, from, to); err != nil {
		return nil, err
	}
	s.Hold()
	return scan, nil
}

// Continue has the scan go on with a transaction's own blocks, whose bodies are in staged.
func (s *StreamScan) Continue(own []storage.Entry, staged *storage.Snapshot) {
	s.own, s.staged = own, staged
	staged.Hold()
}

// block returns the next block that may have wanted rows, and how many to skip of it.
func (s *StreamScan) block() (rows *column.Batch, skip int, err error) {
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
func (s *StreamScan) Next() (*column.Batch, error) {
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
func (s *StreamScan) Close() {
	if s.cursor == nil {
		return
	}
	s.cursor.Close()
	s.snapshot.Release()
	s.cursor = nil
	if s.staged != nil {
		s.staged.Release()
	}
}
