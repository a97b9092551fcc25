package storage

import (
	"tocsin/storage/block"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// A block up to this size is stored in its entry. Larger ones are blobs, so
// that the entries of a long stream stay quick to pass over.
const maxInline = 16 << 10

// Extent is how much a table holds. A stream has the rows at offsets
// [First, Next), but for Deleted of them; a keyed table has Next rows.
type Extent struct {
	First, Next, Bytes, Deleted int64
}

// Rows counts the rows that a query finds.
func (e Extent) Rows() int64 { return e.Next - e.First - e.Deleted }

// PutExtent stores a table's extent.
func (w *Write) PutExtent(table ID, e Extent) {
	w.value = pack.Int(pack.Int(pack.Int(w.value[:0], e.First), e.Next), e.Bytes)
	if e.Deleted > 0 {
		w.value = pack.Int(w.value, e.Deleted)
	}
	w.PutProgress(table, w.value)
}

type tableExtent struct {
	table ID
	Extent
}

// Extent reads a table's extent.
func (s *Snapshot) Extent(table ID) (Extent, error) {
	if known := s.extent.Load(); known != nil && known.table == table {
		return known.Extent, nil
	}
	value, err := s.Progress(table)
	if value == nil {
		return Extent{}, err
	}
	r := pack.NewReader(value)
	e := Extent{First: r.Int(), Next: r.Int(), Bytes: r.Int()}
	if r.Remaining() > 0 {
		e.Deleted = r.Int()
	}
	if r.Err() == nil {
		s.extent.Store(&tableExtent{table, e})
	}
	return e, r.Err()
}

// Entry is a block in a stream's index.
type Entry struct {
	First int64
	// Rows may be fewer than the body holds: the rest were rolled back.
	Rows int
	// Last is the commit of the last rows. The body of a merged block lists them all.
	Last  block.Commit
	Zones block.Zones
	// The body is either Inline or Blob.
	Inline []byte
	Blob   Blob
}

// End is the offset after the block's last row.
func (e *Entry) End() int64 { return e.First + int64(e.Rows) }

// Size is about what the block takes on disk.
func (e *Entry) Size() int64 {
	const keyAndHeader = 40
	return int64(keyAndHeader + len(e.Zones) + len(e.Inline) + e.Blob.Size)
}

// Packer turns batches into blocks, for one goroutine.
type Packer struct {
	codec block.Codec
	body  []byte
}

// Pack compresses rows, and the commits of a merged block, into an entry that
// has no place yet. A large block is staged.
func (p *Packer) Pack(s *Store, log Log, table ID, rows *column.Batch, commits []block.Commit) (e Entry, err error) {
	return p.pack(s, log, table, rows, commits, maxInline)
}

// Stage is Pack for a block that must not wait for its commit in memory.
func (p *Packer) Stage(s *Store, log Log, table ID, rows *column.Batch) (e Entry, err error) {
	return p.pack(s, log, table, rows, nil, 0)
}

func (p *Packer) pack(s *Store, log Log, table ID, rows *column.Batch, commits []block.Commit, inline int) (e Entry, err error) {
	e = Entry{Rows: rows.Len(), Zones: block.ZonesOf(rows)}
	p.body = p.codec.Append(p.body[:0], rows)
	if len(commits) > 0 {
		p.body = p.codec.AppendCommits(p.body, commits)
		e.Last = commits[len(commits)-1]
	}
	if len(p.body) <= inline {
		e.Inline = append([]byte(nil), p.body...)
		return e, nil
	}
	e.Blob, err = s.StageBlob(log, table, p.body)
	return e, err
}

// PutEntry publishes a block.
func (w *Write) PutEntry(table ID, e *Entry) {
	w.value = e.Blob.Append(pack.Bytes(e.Last.Append(pack.Len(w.value[:0], e.Rows)), e.Zones))
	w.value = append(w.value, e.Inline...)
	w.set(numberKey(blockPrefix, table, uint64(e.First)), w.value)
	if e.Blob.Size > 0 {
		w.PublishBlob(table, e.Blob)
	}
}

// readEntry returns an entry that points into value.
func readEntry(key, value []byte) (Entry, error) {
	r := pack.NewReader(value)
	e := Entry{First: int64(numberOf(key)), Rows: int(r.Uint()), Last: block.ReadCommit(r), Zones: r.Bytes(), Blob: ReadBlob(r)}
	e.Inline = r.Raw(r.Remaining())
	return e, r.Err()
}

// Blocks is a run of a stream's blocks that is to be deleted.
type Blocks struct {
	First, End, Bytes int64
	Blobs             []Blob
}

// Add extends the run by the next block.
func (b *Blocks) Add(e *Entry) {
	if b.First == b.End {
		b.First = e.First
	}
	b.End, b.Bytes = e.End(), b.Bytes+e.Size()
	if e.Blob.Size > 0 {
		b.Blobs = append(b.Blobs, e.Blob)
	}
}

// DropBlocks deletes a run of blocks, and returns where they were.
func (w *Write) DropBlocks(table ID, b *Blocks) Garbage {
	g := Garbage{Owner: table, Offset: b.End, Size: b.Bytes}
	if b.First < b.End {
		w.deleteSpan(span{numberKey(blockPrefix, table, uint64(b.First)), numberKey(blockPrefix, table, uint64(b.End))})
	}
	for _, blob := range b.Blobs {
		w.DropBlob(table, blob)
		g.Blob = max(g.Blob, blob.ID)
	}
	return g
}

// InlineEntry returns rows as a block that lives in memory only.
func InlineEntry(rows *column.Batch) Entry {
	return Entry{Rows: rows.Len(), Inline: new(block.Codec).Append(nil, rows)}
}
