// Package table reads tables, and holds what a transaction writes to them until it
// commits. It knows nothing of engines or locks.
package table

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"tocsin/engine/committed"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/column"
)

var packers = sync.Pool{New: func() any { return new(storage.Packer) }}

// Stager writes blocks and blobs ahead of the commit that will refer to them, for as
// long as a server takes writes. Its methods may be called concurrently.
type Stager struct {
	Store  *storage.Store
	Log    storage.Log
	Latest *committed.Latest
	Logger *slog.Logger
	// Ended is cancelled when Log takes no more.
	Ended context.Context
}

// Pack compresses rows, and the commits of a merged block, and stages the block if it is large.
func (s *Stager) Pack(table storage.ID, rows *column.Batch, commits []block.Commit) (storage.Entry, error) {
	packer := packers.Get().(*storage.Packer)
	defer packers.Put(packer)
	return packer.Pack(s.Store, s.Log, table, rows, commits)
}

// Blob stages data, which it does not keep.
func (s *Stager) Blob(owner storage.ID, data []byte) (storage.Blob, error) {
	return s.Store.StageBlob(s.Log, owner, data)
}

// Discard deletes staged blobs that no commit will publish. What it cannot
// delete is swept when a server next starts to take writes.
func (s *Stager) Discard(owner storage.ID, blobs ...storage.Blob) {
	if len(blobs) == 0 || s.Ended.Err() != nil {
		return
	}
	state, err := s.Latest.Acquire() // keeps the store open
	if err != nil {
		return
	}
	defer state.Release()
	for some := range slices.Chunk(blobs, 1024) {
		w := s.Store.NewWrite()
		for _, blob := range some {
			w.DiscardBlob(owner, blob)
			s.Store.NoteGarbage(storage.GarbageOf(owner, blob))
		}
		_ = s.Log.Stage(w)
	}
}
