package storage

import (
	"github.com/cockroachdb/pebble/v2"

	"tocsin/storage/block"
	"tocsin/storage/column"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// Layout is what reading a table's rows needs to know of it.
type Layout struct {
	Table   ID
	Columns column.Schema
	// Absent has one row: what a column holds in rows older than the column.
	Absent *column.Batch
}

// fill appends n absent values of the column at place.
func (l *Layout) fill(v *column.Vector, place, n int) {
	for range n {
		v.AppendValue(l.Absent.Columns[place], 0)
	}
}

// Widen adds to rows the columns that were added since it was built.
func (l *Layout) Widen(rows *column.Batch) {
	for n, place := rows.Len(), len(rows.Columns); place < len(l.Columns); place++ {
		rows.Columns = append(rows.Columns, column.NewVector(l.Columns[place].Type))
		l.fill(rows.Columns[place], place, n)
	}
}

// Cursor walks over the entries of a stream's blocks.
type Cursor struct {
	it       *pebble.Iterator
	table    ID
	next, to int64
	started  bool
	entry    Entry
}

// Cursor returns the blocks that hold the offsets [from, to), all of which
// must be within the stream's extent. The first may start before from.
func (s *Snapshot) Cursor(table ID, from, to int64) (*Cursor, error) {
	it, err := s.iterate(ownerSpan(blockPrefix, table))
	return &Cursor{it: it, table: table, next: from, to: to}, err
}

// Next returns the next entry, which is valid until the next call, or nil.
func (c *Cursor) Next() (*Entry, error) {
	if c.next >= c.to {
		return nil, nil
	}
	var found bool
	if c.started {
		found = c.it.Next()
	} else {
		found, c.started = c.it.SeekLT(numberKey(blockPrefix, c.table, uint64(c.next+1))), true
	}
	if found {
		value, err := c.it.ValueAndErr()
		if err != nil {
			return nil, readError(err)
		}
		if c.entry, err = readEntry(c.it.Key(), value); err != nil {
			return nil, err
		}
	} else if err := c.it.Error(); err != nil {
		return nil, readError(err)
	}
	if !found || c.entry.First > c.next || c.entry.End() <= c.next {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the stored row at offset %d is missing", c.next).
			WithHint("Restore the data from a backup.")
	}
	c.next = c.entry.End()
	return &c.entry, nil
}

// Close ends the walk.
func (c *Cursor) Close() { _ = c.it.Close() }

// Unpacker reads blocks of one table, for one goroutine. What it returns is
// valid until it opens the next block.
type Unpacker struct {
	layout  *Layout
	places  []int
	rows    *column.Batch
	codec   block.Codec
	body    []byte
	entry   *Entry
	encoded block.Encoded
	tail    []byte
	commits []block.Commit
}

// NewUnpacker reads the columns at places. The place after the last column is _offset.
func NewUnpacker(layout *Layout, places []int) *Unpacker {
	u := &Unpacker{layout: layout, places: places, rows: &column.Batch{}}
	for _, place := range places {
		t := column.Of(column.Int8)
		if place < len(layout.Columns) {
			t = layout.Columns[place].Type
		}
		u.rows.Columns = append(u.rows.Columns, column.NewVector(t))
	}
	return u
}

// Open fetches a block's body.
func (u *Unpacker) Open(from *Snapshot, e *Entry) (err error) {
	body := e.Inline
	if e.Blob.Size > 0 {
		if u.body, err = from.Blob(u.body[:0], u.layout.Table, e.Blob); err != nil {
			return err
		}
		body = u.body
	}
	r := pack.NewReader(body)
	if u.encoded.Read(r); u.encoded.Rows < e.Rows {
		r.Fail()
	}
	u.entry, u.tail = e, r.Raw(r.Remaining())
	return r.Err()
}

// Rows decodes the open block.
func (u *Unpacker) Rows() (*column.Batch, error) {
	n := u.entry.Rows
	for i, place := range u.places {
		v := u.rows.Columns[i]
		v.Reset()
		switch {
		case place >= len(u.layout.Columns):
			for offset := range int64(n) {
				v.AppendInt(u.entry.First + offset)
			}
		case place >= len(u.encoded.Columns):
			u.layout.fill(v, place, n)
		default:
			if err := u.codec.Decode(v, &u.encoded, place); err != nil {
				return nil, err
			}
			v.Truncate(n)
		}
	}
	u.rows.Count = n
	return u.rows, nil
}

// Read opens and decodes a block.
func (u *Unpacker) Read(from *Snapshot, e *Entry) (*column.Batch, error) {
	if err := u.Open(from, e); err != nil {
		return nil, err
	}
	return u.Rows()
}

// Commits says how the open block's rows arrived.
func (u *Unpacker) Commits() ([]block.Commit, error) {
	if len(u.tail) == 0 {
		u.commits = append(u.commits[:0], u.entry.Last)
		return u.commits, nil
	}
	r := pack.NewReader(u.tail)
	u.commits = u.codec.ReadCommits(u.commits[:0], r)
	return u.commits, r.Err()
}

// EachBlock visits the blocks that hold the offsets [from, to), until visit says no more.
func (s *Snapshot) EachBlock(table ID, from, to int64, visit func(*Entry) (more bool, err error)) error {
	cursor, err := s.Cursor(table, from, to)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		e, err := cursor.Next()
		if e == nil {
			return err
		}
		if more, err := visit(e); !more || err != nil {
			return err
		}
	}
}

// BlocksBefore lists a stream's blocks that end at or before an offset.
func (s *Snapshot) BlocksBefore(table ID, extent Extent, offset int64) (blocks Blocks, err error) {
	err = s.EachBlock(table, extent.First, offset, func(e *Entry) (bool, error) {
		if e.End() <= offset {
			blocks.Add(e)
		}
		return true, nil
	})
	return blocks, err
}
