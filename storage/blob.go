package storage

import (
	"slices"

	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// pieceSize bounds a staged write, so that no commit waits long behind one.
const pieceSize = 512 << 10

// Blob is data that is written ahead of the commit that publishes it. A blob
// that no commit published is deleted at the next start.
type Blob struct {
	ID   uint64
	Size int
}

func (b Blob) pieces() int { return (b.Size + pieceSize - 1) / pieceSize }

// Append appends the reference, for ReadBlob.
func (b Blob) Append(dst []byte) []byte { return pack.Len(pack.Uint(dst, b.ID), b.Size) }

// ReadBlob reads what Blob.Append wrote.
func ReadBlob(r *pack.Reader) Blob { return Blob{ID: r.Uint(), Size: int(r.Uint())} }

// LastBlob is at least the id of every blob so far. Each commit stores it.
func (s *Store) LastBlob() uint64 { return s.blobIDs.Load() }

// StageBlob writes data, which it does not keep, as a new blob.
func (s *Store) StageBlob(log Log, owner ID, data []byte) (Blob, error) {
	blob := Blob{ID: s.blobIDs.Add(1), Size: len(data)}
	for i := range blob.pieces() {
		w := s.NewWrite()
		if i == 0 {
			w.set(numberKey(stagedPrefix, owner, blob.ID), pack.Len(nil, blob.Size))
		}
		w.set(pieceKey(owner, blob.ID, i), data[i*pieceSize:min(len(data), (i+1)*pieceSize)])
		if err := log.Stage(w); err != nil {
			return blob, err
		}
	}
	return blob, nil
}

// PublishBlob makes a staged blob last.
func (w *Write) PublishBlob(owner ID, blob Blob) { w.delete(numberKey(stagedPrefix, owner, blob.ID)) }

// DropBlob deletes a published blob.
func (w *Write) DropBlob(owner ID, blob Blob) {
	for i := range blob.pieces() {
		// The size tells Pebble how much a compaction would free.
		_ = w.batch.DeleteSized(pieceKey(owner, blob.ID, i), uint32(min(pieceSize, blob.Size-i*pieceSize)), nil)
	}
}

// DiscardBlob deletes a staged blob.
func (w *Write) DiscardBlob(owner ID, blob Blob) {
	w.PublishBlob(owner, blob)
	w.DropBlob(owner, blob)
}

// SweepBlobs adds the deletion of every staged blob to w, before any is staged
// anew. New ids start above those and above last, the stored LastBlob.
func (s *Store) SweepBlobs(from *Snapshot, last uint64, w *Write) error {
	err := from.each(prefixSpan(stagedPrefix), func(key, value []byte) error {
		owner, blob := ownerOf(key), Blob{ID: numberOf(key), Size: int(pack.NewReader(value).Uint())}
		w.DiscardBlob(owner, blob)
		last = max(last, blob.ID)
		s.NoteGarbage(Garbage{Owner: owner, Blob: blob.ID, Size: max(int64(blob.Size), ReclaimBytes)})
		return nil
	})
	s.blobIDs.Store(max(last, s.blobIDs.Load()))
	return err
}

// Blob appends a blob's data to b.
func (s *Snapshot) Blob(b []byte, owner ID, blob Blob) ([]byte, error) {
	if damage, known := s.store.damaged.Load(blob.ID); known {
		return nil, errDamaged(damage)
	}
	start := len(b)
	for i := range blob.pieces() {
		var found bool
		var err error
		if b, found, err = s.get(slices.Grow(b, min(blob.Size, pieceSize)), pieceKey(owner, blob.ID, i)); err != nil {
			if e := sqlerr.From(err); e.Code == sqlerr.DataCorrupted {
				s.store.damaged.Store(blob.ID, e.Detail)
			}
			return nil, err
		} else if !found {
			break
		}
	}
	if len(b)-start != blob.Size {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "stored data is missing").WithHint("Restore the data from a backup.")
	}
	return b, nil
}
