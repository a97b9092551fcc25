package storage

import (
	"maps"
	"math"
	"slices"
	"sync"
)

// ReclaimBytes is the least garbage that is worth rewriting files for.
const ReclaimBytes = 4 << 20

// Garbage is where deleted data still takes room: all of an owner's keys up
// to a block and a blob.
type Garbage struct {
	Owner  ID
	Offset int64
	Blob   uint64
	// Size is about how much there is, in bytes.
	Size int64
}

// AllOf is the garbage of a dropped object that held about size bytes.
func AllOf(owner ID, size int64) Garbage {
	return Garbage{owner, math.MaxInt64, math.MaxUint64, size + 1}
}

// GarbageOf is the garbage that deleting a blob leaves.
func GarbageOf(owner ID, blob Blob) Garbage {
	return Garbage{Owner: owner, Blob: blob.ID, Size: int64(blob.Size)}
}

// Whole reports whether the owner was dropped.
func (g Garbage) Whole() bool { return g.Offset == math.MaxInt64 }

// garbageList is in memory only: after a crash, Pebble frees that room in its own time.
type garbageList struct {
	mu      sync.Mutex
	byOwner map[ID]Garbage
}

// NoteGarbage adds to what ListGarbage returns.
func (s *Store) NoteGarbage(g Garbage) {
	if g.Size == 0 {
		return
	}
	l := &s.garbage
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byOwner == nil {
		l.byOwner = map[ID]Garbage{}
	}
	noted := l.byOwner[g.Owner]
	l.byOwner[g.Owner] = Garbage{g.Owner, max(g.Offset, noted.Offset), max(g.Blob, noted.Blob), g.Size + noted.Size}
}

// ListGarbage returns each owner's garbage.
func (s *Store) ListGarbage() []Garbage {
	s.garbage.mu.Lock()
	defer s.garbage.mu.Unlock()
	return slices.Collect(maps.Values(s.garbage.byOwner))
}

// ForgetGarbage takes an owner off the list.
func (s *Store) ForgetGarbage(owner ID) {
	s.garbage.mu.Lock()
	defer s.garbage.mu.Unlock()
	delete(s.garbage.byOwner, owner)
}
