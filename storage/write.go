package storage

import "github.com/cockroachdb/pebble/v2"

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

// addBytes appends the changes that Bytes returned.
func (w *Write) addBytes(b []byte) error {
	var changes pebble.Batch
	if err := changes.SetRepr(b); err != nil {
		return err
	}
	return w.batch.Apply(&changes, nil)
}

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
	w.delete(ownerKey(delayPrefix, id))
	for _, prefix := range []byte{blockPrefix, blobPrefix, eventPrefix, rowPrefix, marksPrefix, unerasedPrefix} {
		w.deleteSpan(ownerSpan(prefix, id))
	}
}
