package source

import (
	"context"
	"maps"
	"slices"
	"sync"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/server/connector"
	"tocsin/storage/sqlerr"
)

const httpProtocol = "http"

// newHTTPSource has no work of its own: Receive does it, on its callers' goroutines.
func newHTTPSource(d *connector.Definition) connector.Work {
	newReader(d, nil, nil)
	return func(ctx context.Context, _ *connector.Job) error {
		<-ctx.Done()
		return ctx.Err()
	}
}

// httpSource takes one request's message at a time.
type httpSource struct {
	mu sync.Mutex
	intake
}

// Receive adds to tx the rows of one message for a source FROM HTTP. The caller commits tx, and
// then calls committed. A message that is rejected whole gives its reason as the error, and is
// recorded in tocsin.rejected by a transaction of its own, since its sender may show nobody the answer.
func (r *Runner) Receive(ctx context.Context, tx *txn.Txn, name string, body []byte) (committed func(), err error) {
	s, err := r.httpSource(name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.begin(ctx, tx); err != nil {
		return nil, err
	}
	m := message{payload: body, size: len(body)}
	outcome := s.add(ctx, m)
	if outcome != nil && outcome.Rejected != nil {
		s.tx = r.DB.Begin()
		s.record(s.tx, m, outcome, "HTTP")
		if err := s.commit(ctx, nil); err != nil {
			return nil, err
		}
		return nil, outcome.Rejected
	}
	if outcome != nil {
		s.record(tx, m, outcome, "HTTP")
	}
	tally := s.tally
	return func() { s.run.Count(tally.messages, tally.rejected) }, s.finish(ctx, nil)
}

func (r *Runner) httpSource(name string) (*httpSource, error) {
	jobs := r.DB.Catalog().Jobs
	job := jobs[name]
	if job == nil || job.Kind != catalog.Source {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "source %q does not exist", name).
			Suggest(name, slices.Sorted(maps.Keys(jobs)), "Create it with CREATE SOURCE name INTO table FROM HTTP.")
	} else if job.Connector != httpProtocol {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "source %q reads from a broker", name).WithHint("Only a source FROM HTTP takes requests.")
	}
	run, err := r.DB.Jobs.Running(job)
	if err != nil {
		return nil, err
	}
	d, err := r.Define(run.Job)
	if err != nil {
		return nil, err
	}
	return run.Keep(func() any {
		return &httpSource{intake: intake{reader: newReader(d, nil, nil), db: r.DB, run: run}}
	}).(*httpSource), nil
}
