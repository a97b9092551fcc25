package flow

import (
	"errors"
	"runtime"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// contents is what a group commit holds.
type contents struct {
	write  *storage.Write
	recent committed.Recent
	// catalog is nil unless a member has changed it.
	catalog *catalog.Catalog
	// hurried is set if the only member is a small write, whose client is waiting.
	hurried bool
	// snapshot is the store right after the group, once that is durable.
	snapshot *storage.Snapshot
}

// addTo moves the commit's changes into a group.
func (c *Commit) addTo(group *contents) {
	group.hurried = group.write == nil && c.request.InMemory
	if group.write == nil {
		group.write, c.Write = c.Write, nil
	} else {
		group.write.Add(c.Write)
		c.Write.Reset()
	}
	for _, t := range c.tables {
		if t.extent != t.before {
			group.recent.SetExtent(t.id, t.extent)
		}
	}
	group.recent.Blocks = append(group.recent.Blocks, c.blocks...)
	if c.redefines() {
		group.catalog = c.Catalog
	}
}

// commitSteps takes groups to the disk and to readers: it is the pipeline's Steps.
type commitSteps struct {
	set *Set
	// catalog is that of the last group sealed.
	catalog *catalog.Catalog
	// superseded is a snapshot that a hurried group has left for the next to release.
	superseded *storage.Snapshot
	scratch    []byte
}

// Seal adds what all members share: extents, clocks and counters.
func (p *commitSteps) Seal(group *contents) {
	s := p.set
	if group.catalog != nil {
		p.catalog = group.catalog
	}
	for _, e := range group.recent.Extents {
		if p.catalog.TableByID(e.Table) != nil {
			group.write.PutExtent(e.Table, e.Extent)
		}
	}
	progress := committed.Progress{
		Clock: s.clock.Save(group.write.PutDelay), Identity: s.identity, CatalogVersion: p.catalog.Version,
		LastID: s.lastID.Load(), LastBlob: s.host.Store.LastBlob(), RowVersion: s.rowVersion.Load(),
	}
	p.scratch = progress.Append(p.scratch[:0])
	group.write.PutProgress(committed.DatabaseID, p.scratch)
}

// Sync makes the group durable. If that fails, the engines are ahead of the store, and the set ends.
func (p *commitSteps) Sync(group *contents) (err error) {
	pending := p.set.Stager.Log.Commit(group.write)
	p.releaseSuperseded()
	group.snapshot, err = pending()
	if err != nil {
		p.set.end(p.Unsent(err))
	}
	return err
}

// Publish shows the group to readers, and wakes the subscribers.
func (p *commitSteps) Publish(group *contents) {
	latest := p.set.host.Latest
	p.superseded = latest.Publish(committed.State{Snapshot: group.snapshot, Catalog: p.catalog, Recent: group.recent})
	if !group.hurried {
		p.releaseSuperseded()
	} else if latest.Awaited() {
		runtime.Gosched() // an alert is more urgent than the answer to its writer
	}
}

// Unsent turns "the outcome is unknown" into a plain refusal, for writes that were never sent.
func (p *commitSteps) Unsent(failure error) error {
	if e, ok := errors.AsType[*sqlerr.Error](failure); ok && e.Code == sqlerr.TransactionResolutionUnknown {
		return p.set.host.ErrStandby()
	}
	return failure
}

func (p *commitSteps) releaseSuperseded() {
	if p.superseded != nil {
		p.superseded.Release()
		p.superseded = nil
	}
}
