// Package upkeep merges small blocks, applies retention, erases deleted rows and frees the disk. It reads and
// stages with no lock held; a short commit then checks and publishes its work.
package upkeep

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Interval is how often a round should run.
const Interval = time.Second

// An owner's files are rewritten once storage.ReclaimBytes of them are garbage, and at
// least this share of what it holds, or sooner if the disk is full.
const reclaimShare = 16

// Upkeep tends the tables of one set of flows.
type Upkeep struct {
	host  *flow.Host
	flows *flow.Set

	// running lets one round run at a time, which owns the rest.
	running sync.Mutex
	// A crash loses the list of garbage, and on a full disk no write would bring it to light.
	startedFull bool
	merged      map[storage.ID]mergeProgress
}

// New returns the upkeep of flows that have just started.
func New(host *flow.Host, flows *flow.Set) *Upkeep {
	return &Upkeep{host: host, flows: flows, startedFull: host.Store.Room() != nil, merged: map[storage.ID]mergeProgress{}}
}

// Round tends every stream.
func (u *Upkeep) Round(ctx context.Context) error { return u.round(ctx, false) }

// LastRound is the one before a stop, which leaves nothing for later.
func (u *Upkeep) LastRound(ctx context.Context) error { return u.round(ctx, true) }

func (u *Upkeep) round(ctx context.Context, last bool) error {
	u.running.Lock()
	defer u.running.Unlock()
	objects := u.host.Latest.Catalog()
	maps.DeleteFunc(u.merged, func(id storage.ID, _ mergeProgress) bool { return objects.TableByID(id) == nil })
	// Garbage is freed a round after it was made, when readers have moved on from it.
	errs := []error{u.reclaim(ctx, false)}
	for _, t := range objects.AllTables() {
		if t.HasKey() {
			continue
		}
		errs = append(errs, u.retain(ctx, t))
		if t.Kind == catalog.Stream && u.host.Store.Room() == nil {
			errs = append(errs, u.merge(ctx, t, last), u.erase(ctx, t))
		}
	}
	if last {
		errs = append(errs, u.reclaim(ctx, true))
	}
	return errors.Join(errs...)
}

// commit runs change with a stream's flow locked, unless the stream has been dropped.
func (u *Upkeep) commit(ctx context.Context, stream storage.ID, change func(*flow.Commit) error) error {
	_, err := u.flows.Run(ctx, flow.Request{Tables: flow.Only(stream), Change: func(c *flow.Commit) error {
		if c.Catalog.TableByID(stream) == nil {
			return nil
		}
		return change(c)
	}})
	return err
}

func (u *Upkeep) reclaim(ctx context.Context, last bool) (faults error) {
	store := u.host.Store
	full, least := store.Room() != nil, int64(storage.ReclaimBytes)
	if last {
		least /= 64
	}
	if u.startedFull {
		faults, u.startedFull = store.ReclaimAll(ctx), false
	}
	for _, g := range store.ListGarbage() {
		s, err := u.host.Latest.Acquire()
		if err != nil {
			return err
		}
		var extent storage.Extent
		if s.Catalog.TableByID(g.Owner) != nil {
			extent, err = s.Extent(g.Owner)
		}
		s.Release()
		due := full || g.Size >= max(least, extent.Bytes/reclaimShare)
		if err != nil || !due && !g.Whole() {
			continue
		}
		store.ForgetGarbage(g.Owner)
		if !due {
			continue
		}
		// A commit moves the published snapshot past blobs that were discarded.
		if _, err := u.flows.Run(ctx, flow.Request{Change: (*flow.Commit).StoreClock}); err != nil {
			return err
		}
		err = store.Reclaim(ctx, g)
		faults = errors.Join(faults, err)
		if err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
			store.NoteGarbage(g)
		}
	}
	return faults
}
