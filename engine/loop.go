package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"tocsin/storage"
)

const (
	// A group is committed once it has this many requests or bytes.
	maxGroupRequests = 256
	maxGroupBytes    = 512 << 10
	// The loop waits when this many groups are waiting for their sync.
	maxFlights = 64
)

// leader is the commit loop. It runs requests in turn, commits those that were
// waiting as one group, and goes on while a second goroutine awaits the sync,
// publishes the new state and answers them.
type leader struct {
	db       *DB
	log      storage.Log
	requests chan *request
	flights  chan flight
	// airborne counts the flights that are not published yet.
	airborne atomic.Int64
	// cleared is signalled when none is left.
	cleared chan struct{}
	upkeep  upkeep
	// quit stops the ticker and upkeep, which background waits for.
	quit       context.CancelFunc
	background sync.WaitGroup
	// ended is cancelled, with the reason, when the loop takes no more requests.
	ended context.Context
	end   context.CancelCauseFunc
	// landed is closed when the last flight has been answered.
	landed chan struct{}

	// The rest belongs to the loop's goroutine.
	clock     runningClock
	progress  progress
	heartbeat int64
	catalog   *Catalog
	extents   map[storage.ID]*storage.Extent
	recent    recentRows
	flow      flow
	group     *storage.Write
	members   []*request
	commit    commit
	packer    storage.Packer
	scratch   []byte
}

// request is one change, and its answer.
type request struct {
	ctx     context.Context
	change  func(*commit) error
	done    chan struct{}
	err     error
	notices Notices
	// after is work for the requester's goroutine once the change is durable.
	after []func() Notices

	// running is held while change runs, which it never does once abandoned is set.
	running   sync.Mutex
	abandoned bool
}

// abandon takes a request back when the disk has failed, so that its sender may
// use what change refers to. A change that does not end soon is stuck on that disk for good.
func (r *request) abandon() {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if r.running.TryLock() {
			r.abandoned = true
			r.running.Unlock()
			return
		}
	}
}

// flight is a group on its way to the disk. One that only read has no pending.
type flight struct {
	pending storage.Pending
	catalog *Catalog
	members []*request
}

// lead recovers the engines from the published state, and starts to take
// writes, through log.
func (db *DB) lead(log storage.Log) error {
	s, err := db.acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	l := &leader{
		db: db, log: log, requests: make(chan *request, maxGroupRequests), flights: make(chan flight, maxFlights),
		cleared: make(chan struct{}, 1), landed: make(chan struct{}),
		catalog: s.catalog, extents: map[storage.ID]*storage.Extent{}, group: db.store.NewWrite(),
	}
	l.upkeep.leader, l.upkeep.startedFull, l.commit.w = l, db.store.Room() != nil, db.store.NewWrite()
	if l.progress, err = readProgress(s.Snapshot); err != nil {
		return err
	}
	if l.progress.identity == 0 {
		l.progress.identity, l.progress.lastID = rand.Uint64()|1, firstID-1
	}
	for id := range s.catalog.tablesByID {
		extent, err := s.Extent(id)
		if err != nil {
			return err
		}
		l.extents[id] = &extent
	}
	orphans, err := db.store.SweepBlobs(s.Snapshot, l.progress.lastBlob, l.group)
	if err != nil {
		return err
	}
	for _, g := range orphans {
		l.upkeep.note(g, reclaimBytes)
	}
	lost, err := l.recoverEngines(s)
	if err != nil {
		return err
	}
	l.clock.resume(db.options.Clock, l.progress.clock)
	l.start()
	_, err = l.do(context.Background(), func(c *commit) error {
		c.storeClock()
		for e, cause := range lost {
			c.stopEngine(e, cause)
		}
		return nil
	})
	if err != nil {
		l.stop(err)
		return err
	}
	db.leader.Store(l)
	return nil
}

func (l *leader) start() {
	l.ended, l.end = context.WithCancelCause(context.Background())
	var ctx context.Context
	ctx, l.quit = context.WithCancel(l.ended)
	go l.run()
	go l.land()
	if l.db.options.Clock == nil {
		l.every(ctx, tickInterval, "timers", l.tick)
		l.every(ctx, upkeepInterval, "merging and retention", func(ctx context.Context) error { return l.upkeep.round(ctx, false) })
	}
}

// every repeats work until ctx ends, and logs a fault once for as long as it lasts.
func (l *leader) every(ctx context.Context, interval time.Duration, what string, work func(context.Context) error) {
	l.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		var last string
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if err := l.db.protect(func() error { return work(ctx) }); err == nil {
				last = ""
			} else if ctx.Err() == nil && err.Error() != last {
				last = err.Error()
				l.db.log.Error(what+" failed", "error", err)
			}
		}
	})
}

// close ends the loop so that the next start has nothing to replay.
func (l *leader) close() error {
	defer l.stop(errShutdown())
	if l.ended.Err() != nil {
		return nil
	}
	l.quit()
	l.background.Wait()
	ctx := context.Background()
	_, err := l.do(ctx, (*commit).checkpointAll)
	if untidy := l.upkeep.round(ctx, true); untidy != nil {
		l.db.log.Error("merging and retention failed", "error", untidy)
	}
	return err
}

// stop ends the loop. Requests that it has not run fail with cause.
func (l *leader) stop(cause error) {
	l.end(cause)
	l.background.Wait()
	select {
	case <-l.landed:
	case <-l.db.Failed():
	}
}

func (l *leader) do(ctx context.Context, change func(*commit) error) (Notices, error) {
	r := &request{ctx: ctx, change: change, done: make(chan struct{})}
	select {
	case l.requests <- r:
	default:
		select {
		case l.requests <- r:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.ended.Done():
			return nil, context.Cause(l.ended)
		case <-l.db.Failed():
			return nil, l.db.Err()
		}
	}
	select {
	case <-r.done:
	case <-l.landed:
		select {
		case <-r.done:
		default:
			return nil, context.Cause(l.ended)
		}
	case <-l.db.Failed():
		r.abandon()
		return nil, l.db.Err()
	}
	if r.err != nil {
		return nil, r.err
	}
	for _, work := range r.after {
		r.notices = append(r.notices, work()...)
	}
	return r.notices, nil
}

func (l *leader) run() {
	defer close(l.flights)
	for l.ended.Err() == nil {
		if l.flow.saving == 0 {
			select {
			case r := <-l.requests:
				l.execute(r)
			case <-l.ended.Done():
			}
		}
		l.gather()
		l.flush()
		if l.flow.saving > 0 {
			l.execute(&request{ctx: l.ended, change: (*commit).continueCheckpoints})
			l.flush()
		}
	}
}

// gather runs the requests that are waiting, and those that come while the disk
// is busy with an earlier group: they could not be synced sooner.
func (l *leader) gather() {
	for waiting := len(l.requests); len(l.members) < maxGroupRequests && l.group.Size() < maxGroupBytes && l.ended.Err() == nil; waiting-- {
		if waiting > 0 {
			l.execute(<-l.requests)
			continue
		}
		if l.airborne.Load() == 0 || l.flow.saving > 0 {
			return
		}
		select {
		case r := <-l.requests:
			l.execute(r)
		case <-l.cleared:
		case <-l.ended.Done():
		}
	}
}

// flush commits the requests that have run since the last flush.
func (l *leader) flush() {
	f := flight{catalog: l.catalog, members: l.members}
	if !l.group.Empty() {
		l.progress.catalogVersion, l.progress.lastBlob = l.catalog.Version, l.db.store.LastBlob()
		l.scratch = l.progress.append(l.scratch[:0])
		l.group.PutProgress(databaseID, l.scratch)
		l.heartbeat = l.progress.clock.Running + l.progress.clock.Down
		f.pending = l.log.Commit(l.group)
		l.group = l.db.store.NewWrite()
	} else if len(f.members) == 0 {
		return
	}
	l.members = nil
	l.airborne.Add(1)
	l.flights <- f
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

// land awaits the flights in order. After one has failed, so do all later ones.
func (l *leader) land() {
	defer close(l.landed)
	var failure error
	for f := range l.flights {
		if f.pending != nil {
			snapshot, err := f.pending()
			switch {
			case err == nil && failure == nil:
				l.db.publish(state{snapshot, f.catalog})
			case err == nil:
				snapshot.Release()
			case failure == nil:
				failure = err
				l.end(l.db.unsent(err))
			}
		}
		if l.airborne.Add(-1) == 0 {
			select {
			case l.cleared <- struct{}{}:
			default:
			}
		}
		for _, r := range f.members {
			if failure != nil {
				r.err = failure
			}
			if r.done != nil {
				close(r.done)
			} else if r.err == nil {
				for _, work := range r.after {
					go work()
				}
			}
		}
	}
}
