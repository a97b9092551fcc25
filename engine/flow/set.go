package flow

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/committed"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/pipeline"
	"tocsin/storage/sqlerr"
)

// Set is all the flows of a server, for as long as it takes writes.
type Set struct {
	// Stager stages blocks for this set's commits.
	Stager *table.Stager
	// Stage follows the engines, unless it is nil.
	Stage Stage

	host     *Host
	clock    *clock.Server
	pipeline *pipeline.Pipeline[contents]
	steps    *commitSteps
	layout   atomic.Pointer[layout]
	commits  sync.Pool

	// These are the counters of committed.Progress.
	identity   uint64
	lastID     atomic.Uint32
	rowVersion atomic.Uint64

	// ended is cancelled, with the reason, when no more requests are taken, and
	// working, which is that of timers and upkeep, a little before.
	ended, working context.Context
	end            context.CancelCauseFunc
	stopWorking    context.CancelFunc
	// requests counts those under way, and workers the goroutines that go with working.
	requests, workers atomic.Int64
}

// Start recovers the engines from the latest state, and has the host take writes, through log.
func (h *Host) Start(log storage.Log) (*Set, error) {
	state, err := h.Latest.Acquire()
	if err != nil {
		return nil, err
	}
	defer state.Release()
	s := &Set{host: h}
	s.ended, s.end = context.WithCancelCause(context.Background())
	s.working, s.stopWorking = context.WithCancel(s.ended)
	s.Stager = &table.Stager{Store: h.Store, Log: log, Latest: h.Latest, Logger: h.Log, Ended: s.ended}
	s.steps = &commitSteps{set: s, catalog: state.Catalog}
	s.pipeline = pipeline.New[contents](s.steps)
	s.layout.Store(&layout{})
	if h.NewStage != nil {
		s.Stage = h.NewStage(s)
	}
	go func() {
		select {
		case <-h.Store.Failed():
			s.end(h.Store.Err())
		case <-s.ended.Done():
		}
	}()
	if err := s.recover(state); err != nil {
		s.Stop(err)
		return nil, err
	}
	if h.Clock == nil {
		s.Every(clock.Tick, "timers", s.startTicks)
		s.Every(heartbeatInterval, "storing the clock", s.heartbeat)
	}
	h.set.Store(s)
	return s, nil
}

func (s *Set) recover(state committed.State) error {
	progress, err := committed.ReadProgress(state.Snapshot)
	if err != nil {
		return err
	}
	if progress.Identity == 0 {
		progress.Identity, progress.LastID = rand.Uint64()|1, catalog.FirstID-1
	}
	s.identity = progress.Identity
	s.lastID.Store(progress.LastID)
	s.rowVersion.Store(progress.RowVersion)
	sweep := s.host.Store.NewWrite()
	if err := s.host.Store.SweepBlobs(state.Snapshot, progress.LastBlob, sweep); err != nil {
		return err
	}
	l, err := s.recoverLayout(state)
	if err != nil {
		return err
	}
	s.layout.Store(l)
	delays, err := state.Delays()
	if err != nil {
		return err
	}
	s.clock = clock.Resume(s.host.Clock, progress.Clock, delays, s.blocked)
	_, err = s.Run(s.ended, Request{Change: func(c *Commit) error {
		c.Write.Add(sweep)
		return c.StoreClock()
	}})
	for _, in := range l.instances {
		if err == nil && in.fault != nil {
			err = s.stopEngine(in)
		}
	}
	return err
}

func (s *Set) recoverLayout(state committed.State) (*layout, error) {
	tables := map[storage.ID]*tableState{}
	for _, t := range state.Catalog.AllTables() {
		extent, err := state.Extent(t.ID)
		if err != nil {
			return nil, err
		}
		tables[t.ID] = &tableState{id: t.ID, extent: extent}
	}
	instances := map[storage.ID]*Instance{}
	for _, e := range state.Catalog.Engines {
		if e.Failure != "" {
			continue
		}
		in := s.newInstance(e)
		if err := in.load(state, s.host); err != nil {
			return nil, err
		}
		instances[e.ID] = in
	}
	flows, err := connect(state.Catalog, tables, instances)
	if err != nil {
		return nil, err
	}
	for _, in := range instances {
		in.measure()
	}
	return new(layout).replace(state.Catalog, nil, flows), nil
}

// blocked reports whether the disk takes no commit now, because it is full or stalls.
func (s *Set) blocked(now time.Time) bool {
	return s.host.Store.Room() != nil || s.host.Clock == nil && s.pipeline.SyncingFor(now) > clock.MaxWait
}

// Ended is cancelled, with the reason, when the set takes no more requests.
func (s *Set) Ended() context.Context { return s.ended }

// Identity tells this database's streams from another's.
func (s *Set) Identity() uint64 { return s.identity }

// Every repeats work until the set closes, and logs a fault once for as long as it lasts.
func (s *Set) Every(interval time.Duration, what string, work func(context.Context) error) {
	s.goWork(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		faults := faultLog{set: s, what: what}
		for {
			select {
			case <-s.working.Done():
				return
			case <-ticker.C:
				faults.note(sqlerr.Protect(s.host.Log, func() error { return work(s.working) }))
			}
		}
	})
}

// goWork starts a goroutine that ends soon after working does.
func (s *Set) goWork(work func()) {
	s.workers.Add(1)
	go func() {
		defer s.workers.Add(-1)
		work()
	}()
}

// faultLog logs the errors of repeated work, but none twice in a row.
type faultLog struct {
	set        *Set
	what, last string
}

func (l *faultLog) note(err error) {
	if err == nil {
		l.last = ""
	} else if l.set.working.Err() == nil && err.Error() != l.last {
		l.last = err.Error()
		l.set.host.Log.Error(l.what+" failed", "error", err)
	}
}

// Settle ends timers and all other work in the background, and checkpoints the
// engines, so that the next start has nothing to replay. Stop must follow.
func (s *Set) Settle() error {
	s.stopWorking()
	s.awaitZero(&s.workers)
	if s.ended.Err() != nil {
		return nil
	}
	for _, f := range s.layout.Load().withEngines {
		if _, err := s.Run(s.ended, Request{Tables: Only(f.id), Change: (*Commit).checkpointAll}); err != nil {
			return err
		}
	}
	_, err := s.Run(s.ended, Request{Change: (*Commit).StoreClock})
	return err
}

// Stop fails the requests that have not joined a group commit with cause, and waits for the others.
func (s *Set) Stop(cause error) {
	s.end(cause)
	if !s.awaitZero(&s.workers) || !s.awaitZero(&s.requests) {
		return
	}
	s.steps.releaseSuperseded()
	for _, in := range s.layout.Load().instances {
		in.account.Close()
	}
}

// awaitZero gives up if the disk has failed, which may hold a goroutine for good.
// Unlike a WaitGroup, the count may rise from zero meanwhile.
func (s *Set) awaitZero(count *atomic.Int64) bool {
	for count.Load() > 0 {
		select {
		case <-s.host.Store.Failed():
			return false
		case <-time.After(time.Millisecond):
		}
	}
	return true
}
