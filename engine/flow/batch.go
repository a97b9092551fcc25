package engine

import (
	"runtime"

	"tocsin/storage"
)

// flight is a group on its way to the disk. One that only read has no pending.
type flight struct {
	pending storage.Pending
	catalog *Catalog
	fresh   fresh
	members []*request
}

// launch commits the requests that have run since the last launch, if there are
// any. The caller has the turn, and must see that the flight lands.
func (l *leader) launch() (f flight, ok bool) {
	f = flight{catalog: l.catalog, fresh: l.fresh, members: l.members}
	for _, e := range l.fresh.extents {
		if l.catalog.tablesByID[e.table] != nil {
			l.group.PutExtent(e.table, e.Extent)
		}
	}
	l.fresh = fresh{}
	if !l.group.Empty() {
		l.progress.catalogVersion, l.progress.lastBlob = l.catalog.Version, l.db.store.LastBlob()
		l.scratch = l.progress.append(l.scratch[:0])
		l.group.PutProgress(databaseID, l.scratch)
		l.heartbeat = l.progress.clock.Running + l.progress.clock.Down
		f.pending = l.log.Commit(l.group)
		l.group = l.db.store.NewWrite()
	} else if len(f.members) == 0 {
		return f, false
	}
	l.members = nil
	l.airborne.Add(1)
	return f, true
}

// flush is launch for a flight that landAll is to await.
func (l *leader) flush() {
	if f, ok := l.launch(); ok {
		l.flights <- f
	}
}

// settle waits until every earlier request is durable, and returns that state,
// which the caller must release. The loop reads the store in no other way.
func (l *leader) settle() (state, error) {
	marker := &request{done: make(chan struct{})}
	l.members = append(l.members, marker)
	l.flush()
	select {
	case <-marker.done:
	case <-l.db.Failed():
		return state{}, l.db.Err()
	}
	if marker.err != nil {
		return state{}, marker.err
	}
	l.recent = recentRows{}
	return l.db.acquire()
}

// stalled reports whether the disk is busy, and has finished nothing since the last call.
func (l *leader) stalled() bool {
	before := l.landingsSeen
	l.landingsSeen = l.landings.Load()
	return l.landingsSeen == before && l.airborne.Load() > 0
}

func (l *leader) landAll() {
	defer close(l.landed)
	for f := range l.flights {
		l.landing.Lock()
		l.land(f, false)
	}
	l.landing.Lock()
	defer l.landing.Unlock()
	l.releaseSuperseded()
}

func (l *leader) releaseSuperseded() {
	if l.superseded != nil {
		l.superseded.Release()
		l.superseded = nil
	}
}

// land awaits a flight, publishes it, answers the members and unlocks landing.
// After one flight has failed, so do all later ones. hurried says that the caller
// has a client waiting, and so leaves the tidying to the next flight.
func (l *leader) land(f flight, hurried bool) {
	l.releaseSuperseded()
	var followed bool
	if f.pending != nil {
		snapshot, err := f.pending()
		switch {
		case err == nil && l.crash == nil:
			l.superseded, followed = l.db.replace(state{snapshot, f.catalog, f.fresh})
		case err == nil:
			snapshot.Release()
		case l.crash == nil:
			l.crash = err
			l.end(l.db.unsent(err))
		}
	}
	if !hurried {
		l.releaseSuperseded()
	}
	l.landings.Add(1)
	idle := l.airborne.Add(-1) == 0
	for _, r := range f.members {
		if l.crash != nil {
			r.err = l.crash
		}
		if r.done != nil {
			close(r.done)
		} else if r.err == nil {
			for _, work := range r.after {
				go work()
			}
		}
	}
	// Not before the answers: landed may now be closed, which fails those still waiting.
	l.landing.Unlock()
	// An alert is more urgent than the answer to its writer. And writers that are
	// answered before the next sync starts come back sooner, and so share more syncs.
	if hurried && followed || idle && len(f.members) > 1 {
		runtime.Gosched()
	}
	if idle {
		l.resume()
	}
}

// resume commits the group that has formed while the disk was busy.
func (l *leader) resume() {
	if !l.turn.TryLock() {
		l.stir()
		return
	}
	defer l.turn.Unlock()
	if l.ended.Err() == nil && l.airborne.Load() == 0 {
		l.flush()
	}
}
