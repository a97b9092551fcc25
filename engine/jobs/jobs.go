// Package jobs keeps handlers, sources and sinks running while the server takes writes,
// and commits each one's position with what it writes. It does not know what they do.
package jobs

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/subscribe"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// Runner does one kind of job.
type Runner interface {
	// Check refuses a definition, or completes it.
	Check(*catalog.Job) error
	// Run works until ctx ends. An error is shown, and Run is called again
	// after a pause that grows.
	Run(ctx context.Context, run *Run) error
}

// Create adds a job and starts it. A handler or sink starts at the offset
// from, where 0 is the oldest row left, or at subscribe.NewRows.
func (s *Supervisor) Create(ctx context.Context, j catalog.Job, from int64, ifNotExists bool) ([]sqlerr.Notice, error) {
	runner := s.runner(j.Kind)
	if runner == nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "this server runs no %ss", j.Kind)
	}
	if err := runner.Check(&j); err != nil {
		return nil, err
	}
	defer s.Reconcile()
	return s.host.Run(ctx, flow.Request{Defines: true, Change: func(c *flow.Commit) error {
		if err := s.host.Store.Room(); err != nil {
			return err
		}
		if old := c.Catalog.Jobs[j.Name]; old != nil && ifNotExists {
			c.Say(sqlerr.Noticef("%s %q already exists, skipping", old.Kind, j.Name))
			return nil
		} else if old != nil {
			return sqlerr.New(sqlerr.DuplicateObject, "%s %q already exists", old.Kind, j.Name).
				WithHint("Handlers, sources and sinks share their names. Choose another.")
		}
		if err := c.Catalog.CheckUsed(append([]string{j.Stream}, j.Uses...)); err != nil {
			return err
		}
		j.ID = c.NewID()
		if j.Kind != catalog.Source {
			if err := startAt(c, &j, from); err != nil {
				return err
			}
		} else if _, refusal := c.Catalog.Table(j.Stream); refusal != nil && c.Catalog.Tables[j.Stream] == nil {
			return refusal
		}
		return c.Put(catalog.Object{Job: &j})
	}})
}

// startAt stores the first position of a job that reads a stream. It goes by what is
// committed, and so need not wait for the stream's flow.
func startAt(c *flow.Commit, j *catalog.Job, from int64) error {
	t, refusal := c.Catalog.Stream(j.Stream)
	if refusal != nil {
		return refusal
	}
	state, err := c.Read()
	if err != nil {
		return err
	}
	defer state.Release()
	switch extent, err := state.Extent(t.ID); {
	case err != nil:
		return err
	case from == subscribe.NewRows:
		from = extent.Next
	case from == 0:
		from = extent.First
	case from < extent.First:
		return subscribe.ErrDropped(t, from, extent.First)
	case from > extent.Next:
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "stream %q has no offset %d yet", t.Name, from).
			WithHint("Its next row will have offset %d.", extent.Next)
	}
	c.Write.PutProgress(j.ID, pack.Int(nil, from))
	return nil
}
