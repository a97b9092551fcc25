package storage

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Reclaim rewrites the files that hold garbage, which Pebble would otherwise
// put off until more is written near it. An open snapshot keeps what it shows.
func (s *Store) Reclaim(ctx context.Context, g Garbage) error {
	return s.compact(ctx,
		span{ownerKey(blobPrefix, g.Owner), pieceKey(g.Owner, g.Blob, -1)},
		span{ownerKey(blockPrefix, g.Owner), numberKey(blockPrefix, g.Owner, uint64(g.Offset))},
		ownerSpan(rowPrefix, g.Owner))
}

// ReclaimAll is Reclaim for garbage that nobody has a record of.
func (s *Store) ReclaimAll(ctx context.Context) error {
	return s.compact(ctx, prefixSpan(blobPrefix), prefixSpan(blockPrefix), prefixSpan(rowPrefix))
}

// compact goes in steps, since a compaction frees its input only once all of
// its output is written.
func (s *Store) compact(ctx context.Context, spans ...span) error {
	s.space.spend(0)
	// It would wait for ever behind a compaction that fails each time it is tried.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for started := time.Now(); ctx.Err() == nil && !s.health.faultSince(started); {
			time.Sleep(retryPause)
		}
		cancel()
	}()
	return s.health.watch(func() error {
		for _, keys := range spans {
			ends, err := s.steps(keys)
			for i := 0; i < len(ends) && err == nil; i++ {
				err, keys.start = s.db.Compact(ctx, keys.start, ends[i], false), ends[i]
			}
			if pebble.IsCorruptionError(err) {
				return readError(err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// steps cuts a span where its files add up to a memtable.
func (s *Store) steps(keys span) (ends [][]byte, err error) {
	levels, err := s.db.SSTables(pebble.WithKeyRangeFilter(keys.start, keys.end))
	if err != nil {
		return nil, err
	}
	files := slices.Concat(levels...)
	slices.SortFunc(files, func(a, b pebble.SSTableInfo) int { return bytes.Compare(a.Smallest.UserKey, b.Smallest.UserKey) })
	var size int64
	for _, file := range files {
		if start := file.Smallest.UserKey; size >= s.space.memTable && bytes.Compare(keys.start, start) < 0 && bytes.Compare(start, keys.end) < 0 {
			ends, keys.start, size = append(ends, start), start, 0
		}
		size += int64(file.Size)
	}
	return append(ends, keys.end), nil
}

// splitFiles gives each owner's blobs files of their own, so that freeing them
// rewrites no other's, and new ones never overlap old ones.
func splitFiles(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	switch {
	case len(start) == 0 || start[0] < blobPrefix:
		end = []byte{blobPrefix}
	case start[0] == blobPrefix && len(start) >= ownerKeyLength && ownerOf(start) < math.MaxUint32:
		end = ownerKey(blobPrefix, ownerOf(start)+1)
	}
	return pebble.SpanPolicy{}, end, nil
}
