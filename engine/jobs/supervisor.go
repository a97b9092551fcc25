package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/txn"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// A job that fails is run again after a pause between these.
const (
	minJobPause = 100 * time.Millisecond
	maxJobPause = 10 * time.Second
)

// Supervisor keeps the catalog's jobs running, while this server takes writes.
type Supervisor struct {
	host *flow.Host
	txns *txn.Config
	// changing lets one goroutine start and stop jobs at a time.
	changing sync.Mutex

	mu      sync.Mutex
	runners map[catalog.JobKind]Runner
	running map[storage.ID]*supervised
}

type supervised struct {
	run    *Run
	cancel context.CancelFunc
	done   chan struct{}
	// paused is set, under the supervisor's mu, once the job has been told to make way for a replacement.
	paused bool
}

// NewSupervisor returns a supervisor that runs nothing yet.
func NewSupervisor(txns *txn.Config) *Supervisor { return &Supervisor{host: txns.Host, txns: txns} }

// Start runs the jobs of these kinds from now on.
func (s *Supervisor) Start(runners map[catalog.JobKind]Runner) {
	s.mu.Lock()
	s.runners = runners
	s.mu.Unlock()
	s.Reconcile()
}

// Stop ends every job, and waits for them.
func (s *Supervisor) Stop() { s.Start(nil) }

func (s *Supervisor) runner(kind catalog.JobKind) Runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runners[kind]
}

// pause ends a job until the next Reconcile, and waits for that.
func (s *Supervisor) pause(ctx context.Context, id storage.ID) {
	s.mu.Lock()
	j := s.running[id]
	if j != nil {
		j.paused = true
	}
	s.mu.Unlock()
	if j == nil {
		return
	}
	j.cancel()
	select {
	case <-j.done:
	case <-ctx.Done():
	}
}

// Reconcile starts the jobs that should run, and waits for the end of those that should not.
func (s *Supervisor) Reconcile() {
	s.changing.Lock()
	defer s.changing.Unlock()
	flows, objects := s.host.Current(), s.host.Latest.Catalog()
	s.mu.Lock()
	old := s.running
	s.running = map[storage.ID]*supervised{}
	for _, job := range objects.Jobs {
		runner := s.runners[job.Kind]
		if runner == nil || flows == nil {
			continue
		}
		j := old[job.ID]
		if j != nil && j.run.flows == flows && j.run.Job == job && !j.paused {
			delete(old, job.ID)
		} else {
			previous := j
			j = &supervised{run: &Run{Job: job, host: s.host, txns: s.txns, flows: flows}, done: make(chan struct{})}
			var ctx context.Context
			ctx, j.cancel = context.WithCancel(flows.Ended())
			go j.keepRunning(ctx, runner, previous)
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
		case <-s.host.Store.Failed():
		}
	}
}

// keepRunning starts once previous, if there is one, has let go of the job's position and connections.
func (j *supervised) keepRunning(ctx context.Context, runner Runner, previous *supervised) {
	defer close(j.done)
	if previous != nil {
		select {
		case <-previous.done:
		case <-ctx.Done():
			return
		}
	}
	r := j.run
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = minJobPause, maxJobPause
	for {
		started := time.Now()
		err := sqlerr.Protect(r.host.Log, func() (err error) {
			if r.position, err = readProgress(r.host, r.Job.ID); err != nil {
				return err
			}
			return runner.Run(ctx, r)
		})
		if ctx.Err() != nil {
			return
		}
		r.Report(err)
		if time.Since(started) > maxJobPause {
			pauses.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// Running returns a job at work, or why it is not.
func (s *Supervisor) Running(job *catalog.Job) (*Run, error) {
	if _, err := s.host.Flows(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.running[job.ID]; j != nil && j.run.Job == job {
		return j.run, nil
	}
	return nil, sqlerr.New(sqlerr.SerializationFailure, "%s %q is starting or stopping", job.Kind, job.Name).WithHint("Try again.")
}

// Health reports on a job, if it is running here.
func (s *Supervisor) Health(job *catalog.Job) (h Health, running bool) {
	s.mu.Lock()
	j := s.running[job.ID]
	s.mu.Unlock()
	if j == nil {
		return h, false
	}
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	return j.run.health, true
}
