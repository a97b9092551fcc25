package jobs_test

import (
	"context"
	"errors"
	"testing"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/tests/embedded"
)

// stumbler takes one batch each time that it is run, and then fails.
type stumbler struct{ taken chan int64 }

func (stumbler) Check(*catalog.Job) error { return nil }

func (s stumbler) Run(ctx context.Context, run *jobs.Run) error {
	subscriber, err := run.Subscribe(ctx)
	if err != nil {
		return err
	}
	_, first, err := subscriber.Next(ctx)
	if err != nil {
		return err
	}
	err = run.CommitOffset(ctx, subscriber.Offset())
	s.taken <- first
	return errors.Join(err, errors.New("stumbled"))
}

func TestAJobGoesOnFromItsPositionAfterAFailureAndACrash(t *testing.T) {
	db, runner := embedded.With(t, "s"), stumbler{make(chan int64)}
	runners := map[catalog.JobKind]jobs.Runner{catalog.Sink: runner}
	db.Jobs.Start(runners)
	_, err := db.Jobs.Create(t.Context(), catalog.Job{Name: "j", Kind: catalog.Sink, Stream: "s"}, 0, jobs.Refuse)
	db.Must(err)
	for n := range int64(3) {
		if n == 2 {
			db.Crash()
			db.Jobs.Start(runners)
		}
		db.Insert("s", embedded.Row{n})
		if first := <-runner.taken; first != n {
			t.Fatalf("turn %d starts at offset %d", n, first)
		}
	}
}
