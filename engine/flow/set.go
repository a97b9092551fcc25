package engine

import (
	"context"
	"math/rand/v2"
	"slices"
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
// publishes the new state and answers them. A small write that finds them idle
// does the work of both itself.
type leader struct {
	db       *DB
	log      storage.Log
	requests chan *request
	flights  chan flight
	// airborne counts the flights that are not published yet, and landings the others.
	airborne, landings atomic.Int64
	stirred            chan struct{}
	upkeep             upkeep
	// quit stops the ticker and upkeep, which background waits for.
	quit       context.CancelFunc
	background sync.WaitGroup
	// ended is cancelled, with the reason, when the loop takes no more requests.
	ended context.Context
	end   context.CancelCauseFunc
	// landed is closed when the last flight has been answered.
	landed chan struct{}

	// landing is held, in the order of the flights, by whoever awaits one.
	landing sync.Mutex
	// crash is why a flight has failed.
	crash error
	// superseded is a snapshot that a writer left for the next flight to release.
	superseded *storage.Snapshot

	clock runningClock

	// turn guards the rest.
	turn         sync.Mutex
	progress     progress
	heartbeat    int64
	landingsSeen int64
	catalog      *Catalog
	extents      map[storage.ID]*storage.Extent
	recent       recentRows
	flow         flow
	group        *storage.Write
	// fresh is the group's. Its extents are written only when it is launched.
	fresh   fresh
	members []*request
	// passed are the requests that a long commit took from the queue, and did not run.
	passed []*request
	// commit is the one that is running: the first of commits, or the second while that makes way.
	commit  *commit
	commits [2]commit
	packer  storage.Packer
	scratch []byte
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
		stirred: make(chan struct{}, 1), landed: make(chan struct{}),
		catalog: s.catalog, extents: map[storage.ID]*storage.Extent{}, group: db.store.NewWrite(),
	}
	l.upkeep.leader, l.upkeep.startedFull = l, db.store.Room() != nil
	l.commit, l.commits[0].w, l.commits[1].w = &l.commits[0], db.store.NewWrite(), db.store.NewWrite()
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
	go l.landAll()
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

// run executes the requests in the queue, and the steps of checkpoints. A group
// stays open while the disk is busy with an earlier one: it could not be synced sooner.
func (l *leader) run() {
	for busy := false; l.ended.Err() == nil; {
		var first *request
		if !busy {
			select {
			case first = <-l.requests:
			case <-l.stirred:
			case <-l.ended.Done():
			}
		}
		l.turn.Lock()
		if first != nil {
			l.execute(first)
		}
		for waiting := l.waiting(); min(waiting, l.waiting()) > 0 && !l.full() && l.ended.Err() == nil; waiting-- {
			l.execute(l.next())
		}
		if l.airborne.Load() == 0 || l.needsLoop() {
			l.flush()
		}
		if l.flow.saving > 0 {
			l.execute(&request{ctx: l.ended, change: (*commit).continueCheckpoints})
			l.flush()
		}
		busy = l.flow.saving > 0 || len(l.passed) > 0
		l.turn.Unlock()
	}
	l.turn.Lock()
	defer l.turn.Unlock()
	l.flush()
	close(l.flights)
}

func (l *leader) waiting() int { return len(l.passed) + len(l.requests) }

// next takes the oldest of the requests that are waiting.
func (l *leader) next() *request {
	if len(l.passed) == 0 {
		return <-l.requests
	}
	r := l.passed[0]
	l.passed = slices.Delete(l.passed, 0, 1)
	return r
}

func (l *leader) full() bool {
	return len(l.members) >= maxGroupRequests || l.group.Size() >= maxGroupBytes
}

// needsLoop reports whether there is work that cannot wait for the disk to be idle.
func (l *leader) needsLoop() bool { return l.full() || l.flow.saving > 0 }

// stir has run look for work.
func (l *leader) stir() {
	select {
	case l.stirred <- struct{}{}:
	default:
	}
}
