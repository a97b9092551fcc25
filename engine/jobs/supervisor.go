package engine

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tocsin/storage"
)

// A job that fails is run again after a pause between these.
const (
	minJobPause = 100 * time.Millisecond
	maxJobPause = 10 * time.Second
)

// supervisor keeps the catalog's jobs running, while this server takes writes.
type supervisor struct {
	db *DB
	// changing lets one goroutine start and stop jobs at a time.
	changing sync.Mutex

	mu      sync.Mutex
	runners map[JobKind]Runner
	running map[storage.ID]*supervised
}

type supervised struct {
	run    *Run
	cancel context.CancelFunc
	done   chan struct{}
}

// StartJobs runs the jobs of these kinds from now on.
func (db *DB) StartJobs(runners map[JobKind]Runner) {
	db.jobs.mu.Lock()
	db.jobs.runners = runners
	db.jobs.mu.Unlock()
	db.jobs.reconcile()
}

// StopJobs ends every job, and waits for them. Close does so too.
func (db *DB) StopJobs() { db.jobs.stop() }

func (s *supervisor) stop() { s.db.StartJobs(nil) }

func (s *supervisor) runner(kind JobKind) Runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runners[kind]
}

// reconcile starts the jobs that should run, and waits for the end of those that should not.
func (s *supervisor) reconcile() {
	s.changing.Lock()
	defer s.changing.Unlock()
	l, catalog := s.db.leader.Load(), s.db.Catalog()
	s.mu.Lock()
	old := s.running
	s.running = map[storage.ID]*supervised{}
	for _, job := range catalog.Jobs {
		runner := s.runners[job.Kind]
		if runner == nil || l == nil {
			continue
		}
		j := old[job.ID]
		if j != nil && j.run.leader == l {
			delete(old, job.ID)
		} else {
			j = &supervised{run: &Run{Job: job, db: s.db, leader: l}, done: make(chan struct{})}
			var ctx context.Context
			ctx, j.cancel = context.WithCancel(l.ended)
			go j.keepRunning(ctx, runner)
		}
		s.running[job.ID] = j
	}
	s.mu.Unlock()
	for _, j := range old {
		j.cancel()
	}
	for _, j := range old {
		select {
		case <-j.done:
		case <-s.db.Failed():
		}
	}
}

func (j *supervised) keepRunning(ctx context.Context, runner Runner) {
	defer close(j.done)
	r := j.run
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = minJobPause, maxJobPause
	for {
		started := time.Now()
		err := r.db.protect(func() error {
			s, err := r.db.acquire()
			if err != nil {
				return err
			}
			r.position, err = s.Progress(r.Job.ID)
			if s.Release(); err != nil {
				return err
			}
			return runner.Run(ctx, r)
		})
		if ctx.Err() != nil {
			return
		}
		if r.Report(err); time.Since(started) > maxJobPause {
			pauses.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// jobStatus is what tocsin.jobs shows of a running job.
type jobStatus struct {
	mu sync.Mutex
	jobHealth
}

type jobHealth struct {
	failing     bool
	lag, errors int64
	lastError   string
}

// Report counts an error and shows it. nil says that the job is working again.
func (r *Run) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		if !r.failing || r.lastError != err.Error() {
			r.db.log.Warn("job failed", string(r.Job.Kind), r.Job.Name, "error", err)
		}
		r.errors, r.lastError = r.errors+1, err.Error()
	}
	r.failing = err != nil
}

// SetLag says how many messages wait for a source.
func (r *Run) SetLag(lag int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lag = lag
}

// health reports on a job, if it is running here.
func (s *supervisor) health(job *Job) (h jobHealth, running bool) {
	s.mu.Lock()
	j := s.running[job.ID]
	s.mu.Unlock()
	if j == nil {
		return h, false
	}
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	return j.run.jobHealth, true
}
