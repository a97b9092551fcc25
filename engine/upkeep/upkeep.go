package engine

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

const (
	upkeepInterval = time.Second
	// An owner's files are rewritten once this much of them is garbage, and at
	// least a reclaimShare of what it holds, or sooner if the disk is full.
	reclaimBytes = 4 << 20
	reclaimShare = 16
)

// upkeep merges small blocks, applies retention and frees the disk. It reads and
// stages outside the commit loop, which only checks and publishes its work.
type upkeep struct {
	leader *leader

	// running lets one round run at a time, which owns the next three.
	running sync.Mutex
	// A crash loses the record of garbage, and on a full disk no write would stir it up.
	startedFull bool
	merged      map[storage.ID]mergeProgress
	packer      storage.Packer

	mu      sync.Mutex
	garbage map[storage.ID]heap
}

// heap is an owner's garbage, and about how large it is.
type heap struct {
	storage.Garbage
	size int64
}

// note records garbage for a later round. It may be called from any goroutine.
func (u *upkeep) note(g storage.Garbage, size int64) {
	if size == 0 {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.garbage == nil {
		u.garbage = map[storage.ID]heap{}
	}
	h := u.garbage[g.Owner]
	u.garbage[g.Owner] = heap{storage.Garbage{Owner: g.Owner, Offset: max(g.Offset, h.Offset), Blob: max(g.Blob, h.Blob)}, h.size + size}
}

// round tends every stream. The last one before a stop leaves nothing for later.
func (u *upkeep) round(ctx context.Context, last bool) error {
	u.running.Lock()
	defer u.running.Unlock()
	db := u.leader.db
	tables := db.Catalog().tablesByID
	maps.DeleteFunc(u.merged, func(id storage.ID, _ mergeProgress) bool { return tables[id] == nil })
	// Garbage is freed a round after it was made, when readers have moved on from it.
	errs := []error{u.reclaim(ctx, false)}
	for _, t := range tables {
		if t.hasKey() {
			continue
		}
		if errs = append(errs, u.retain(ctx, t)); t.Kind == Stream && db.store.Room() == nil {
			errs = append(errs, u.merge(ctx, t, last))
		}
	}
	if last {
		errs = append(errs, u.reclaim(ctx, true))
	}
	return errors.Join(errs...)
}

func (u *upkeep) reclaim(ctx context.Context, last bool) error {
	db := u.leader.db
	u.mu.Lock()
	heaps := maps.Clone(u.garbage)
	u.mu.Unlock()
	full := db.store.Room() != nil
	var faults error
	if u.startedFull {
		faults, u.startedFull = db.store.ReclaimAll(ctx), false
	}
	for owner, h := range heaps {
		s, err := db.acquire()
		if err != nil {
			return err
		}
		var extent storage.Extent
		if s.catalog.tablesByID[owner] != nil {
			extent, err = s.Extent(owner)
		}
		s.Release()
		least := int64(reclaimBytes)
		if last {
			least = reclaimBytes / 64
		}
		due := full || h.size >= max(least, extent.Bytes/reclaimShare)
		if err != nil || !due && !h.Whole() {
			continue
		}
		u.mu.Lock()
		delete(u.garbage, owner)
		u.mu.Unlock()
		if !due {
			continue
		}
		// A commit moves the published snapshot past blobs that were discarded.
		if _, err := u.leader.do(ctx, func(c *commit) error { c.storeClock(); return nil }); err != nil {
			return err
		}
		err = db.store.Reclaim(ctx, h.Garbage)
		if faults = errors.Join(faults, err); err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
			u.note(h.Garbage, h.size)
		}
	}
	return faults
}
