package storage

import (
	"context"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// Write is a set of changes that are made together, for one goroutine. An
// unindexed Pebble batch cannot fail to record a change, so none is reported.
type Write struct {
	batch *pebble.Batch
	value []byte
}

// NewWrite returns an empty write.
func (s *Store) NewWrite() *Write { return &Write{batch: s.db.NewBatch()} }

// Empty reports whether the write changes nothing.
func (w *Write) Empty() bool { return w.batch.Empty() }

// Size is the write's length in bytes.
func (w *Write) Size() int { return w.batch.Len() }

// Reset forgets every change.
func (w *Write) Reset() { w.batch.Reset() }

// Add appends the changes of other.
func (w *Write) Add(other *Write) { _ = w.batch.Apply(other.batch, nil) }

func (w *Write) set(key, value []byte) { _ = w.batch.Set(key, value, nil) }

func (w *Write) delete(key []byte) { _ = w.batch.Delete(key, nil) }

func (w *Write) deleteSpan(s span) { _ = w.batch.DeleteRange(s.start, s.end, nil) }

// PutObject stores an object's definition.
func (w *Write) PutObject(id ID, definition []byte) { w.set(ownerKey(objectPrefix, id), definition) }

// PutProgress stores how far an engine, a job or the store itself has come.
func (w *Write) PutProgress(id ID, progress []byte) { w.set(ownerKey(progressPrefix, id), progress) }

// PutEvent records something that happened to an engine.
func (w *Write) PutEvent(engine ID, sequence uint64, event []byte) {
	w.set(numberKey(eventPrefix, engine, sequence), event)
}

// DropEvents deletes an engine's events in [from, to).
func (w *Write) DropEvents(engine ID, from, to uint64) {
	if from < to {
		w.deleteSpan(span{numberKey(eventPrefix, engine, from), numberKey(eventPrefix, engine, to)})
	}
}

// DropObject deletes an object and all that it owns.
func (w *Write) DropObject(id ID) {
	w.delete(ownerKey(objectPrefix, id))
	w.delete(ownerKey(progressPrefix, id))
	for _, prefix := range []byte{blockPrefix, blobPrefix, eventPrefix, rowPrefix} {
		w.deleteSpan(ownerSpan(prefix, id))
	}
}

// Garbage is where deleted data still takes room: all of an owner's keys up
// to a block and a blob.
type Garbage struct {
	Owner  ID
	Offset int64
	Blob   uint64
}

// AllOf is the garbage of a dropped object.
func AllOf(owner ID) Garbage { return Garbage{owner, math.MaxInt64, math.MaxUint64} }

// Whole reports whether the owner was dropped.
func (g Garbage) Whole() bool { return g == AllOf(g.Owner) }

// Reclaim rewrites the files that hold garbage, which Pebble would otherwise
// put off until more is written near it. An open snapshot keeps what it shows.
func (s *Store) Reclaim(ctx context.Context, g Garbage) error {
	return s.health.watch(func() error {
		for _, keys := range []span{
			{ownerKey(blobPrefix, g.Owner), pieceKey(g.Owner, g.Blob, -1)},
			{ownerKey(blockPrefix, g.Owner), numberKey(blockPrefix, g.Owner, uint64(g.Offset))},
			ownerSpan(rowPrefix, g.Owner),
		} {
			if err := s.db.Compact(ctx, keys.start, keys.end, false); err != nil {
				return err
			}
		}
		return nil
	})
}
