package sqlfront

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/settings"
	"tocsin/storage/sqlerr"
)

// commitAfter commits the implicit transaction that the write p ends.
func (s *Session) commitAfter(ctx context.Context, p *portal) (err error) {
	lone := s.txn.statements == 1
	switch {
	case p.outcome.AfterCommit != nil && !lone:
		return plan.ErrOffsetsUnknown()
	case lone && p.plan.Conflicts && !p.plan.Once && s.txn.isolation != settings.RepeatableRead:
		err = s.commitOrRetry(ctx, p, s.front.gate(p.plan.Table))
	default:
		err = s.commit(ctx)
	}
	s.held = nil
	if later := p.outcome.AfterCommit; err == nil && later != nil {
		p.outcome.AfterCommit = nil
		s.begin()
		defer s.rollback()
		p.outcome.Rows, err = later(context.WithoutCancel(ctx))
	}
	return err
}

// wholeGate is the weight that shuts a gate to everyone else.
const wholeGate = math.MaxInt64

// gate returns what the lone statements on a table pass to commit. One that has
// to run again shuts it meanwhile, or a slow statement would for ever lose to
// quick ones. It is never held while waiting for a client.
func (f *Frontend) gate(t *catalog.Table) *semaphore.Weighted {
	gate, ok := f.gates.Load(t.ID)
	if !ok {
		gate, _ = f.gates.LoadOrStore(t.ID, semaphore.NewWeighted(wholeGate))
	}
	return gate.(*semaphore.Weighted)
}

func through(ctx context.Context, gate *semaphore.Weighted, weight int64, do func() error) error {
	if err := gate.Acquire(ctx, weight); err != nil {
		return err
	}
	defer gate.Release(weight)
	return do()
}

// commitOrRetry commits a transaction that is only p, which runs again for as
// long as it meets other transactions' changes.
func (s *Session) commitOrRetry(ctx context.Context, p *portal, gate *semaphore.Weighted) error {
	err := through(ctx, gate, 1, func() error { return s.commit(ctx) })
	for sqlerr.Is(err, sqlerr.SerializationFailure) {
		err = through(ctx, gate, wholeGate, func() error {
			s.begin()
			if err := s.start(ctx, p); err != nil {
				return err
			}
			return s.commit(ctx)
		})
	}
	return err
}
