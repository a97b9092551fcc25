package flow

import (
	"errors"
	"runtime"

	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// batch is the contents of a group commit.
type batch struct {
	write  *storage.Write
	recent committed.Recent
	// catalog is nil unless a member has changed it.
	catalog *catalog.Catalog
	// hurried is set if the only member is a small write, whose client is waiting.
	hurried bool
	// snapshot is the store right after the batch, once that is durable.
	snapshot *storage.Snapshot
}

// addTo moves the commit's changes into a batch.
func (c *Commit) addTo(b *batch) {
	b.hurried = b.write == nil && c.request.InMemory
	if b.write == nil {
		b.write, c.Write = c.Write, nil
	} else {
		b.write.Add(c.Write)
		c.Write.Reset()
	}
	for _, t := range c.tables {
		if t.extent != t.before {
			b.recent.SetExtent(t.id, t.extent)
		}
	}
	b.recent.Blocks = append(b.recent.Blocks, c.blocks...)
	if c.redefines() {
		b.catalog = c.Catalog
	}
}

// commitSteps takes batches to the disk and to readers: it is the pipeline's Steps.
type commitSteps struct {
	set *Set
	// catalog is that of the last batch sealed.
	catalog *catalog.Catalog
	// superseded is a snapshot that a hurried batch has left for the next to release.
	superseded *storage.Snapshot
	scratch    []byte
}

// Seal adds what all members share: extents, clocks and counters.
func (p *commitSteps) Seal(b *batch) {
	s := p.set
	if b.catalog != nil {
		p.catalog = b.catalog
	}
	for _, e := range b.recent.Extents {
		if p.catalog.TableByID(e.Table) != nil {
			b.write.PutExtent(e.Table, e.Extent)
		}
	}
	progress := committed.Progress{
		Clock: s.clock.Save(b.write.PutDelay), Identity: s.identity, CatalogVersion: p.catalog.Version,
		LastID: s.lastID.Load(), LastBlob: s.host.Store.LastBlob(), RowVersion: s.rowVersion.Load(),
	}
	p.scratch = progress.Append(p.scratch[:0])
	b.write.PutProgress(committed.DatabaseID, p.scratch)
}

// Sync makes the batch durable. If that fails, the engines are ahead of the store, and the set ends.
func (p *commitSteps) Sync(b *batch) (err error) {
	pending := p.set.Stager.Log.Commit(b.write)
	p.releaseSuperseded()
	b.snapshot, err = pending()
	if err != nil {
		p.set.end(p.Unsent(err))
	}
	return err
}

// Publish shows the batch to readers, and wakes the subscribers.
func (p *commitSteps) Publish(b *batch) {
	latest := p.set.host.Latest
	p.superseded = latest.Publish(committed.State{Snapshot: b.snapshot, Catalog: p.catalog, Recent: b.recent})
	if !b.hurried {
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
