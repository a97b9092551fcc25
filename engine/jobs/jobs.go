// Package jobs keeps handlers, sources and sinks running while the server takes writes,
// and commits each one's position with what it writes. It does not know what they do.
package jobs

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/subscribe"
	"tocsin/storage"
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

// A Continuer is a Runner that has a say when one of its jobs is replaced.
type Continuer interface {
	// Continue gives j what it inherits from old, and reports whether old's position holds for it.
	Continue(j, old *catalog.Job) bool
}

// IfExists says what Create does when the name is taken.
type IfExists int

// What CREATE, CREATE IF NOT EXISTS and CREATE OR REPLACE do.
const (
	Refuse IfExists = iota
	Skip
	Replace
)

// Create adds a job and starts it. A handler or sink starts at the offset from, where 0 is the
// oldest row left. With subscribe.NewRows it starts with new rows, or where the job that it
// replaces had come to in the same stream. A replacement that keeps the position keeps the ID.
func (s *Supervisor) Create(ctx context.Context, j catalog.Job, from int64, ifExists IfExists) ([]sqlerr.Notice, error) {
	runner := s.runner(j.Kind)
	if runner == nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "this server runs no %ss", j.Kind)
	}
	if err := runner.Check(&j); err != nil {
		return nil, err
	}
	defer s.Reconcile()
	replaced := func(objects *catalog.Catalog) []storage.ID {
		if old := objects.Jobs[j.Name]; old != nil && old.Kind == j.Kind && ifExists == Replace {
			return []storage.ID{old.ID}
		}
		return nil
	}
	// The old job saves its position as it stops, so that a sink repeats nothing.
	for _, id := range replaced(s.host.Latest.Catalog()) {
		s.pause(ctx, id)
	}
	return s.host.Run(ctx, flow.Request{Defines: true, Tables: replaced, Change: func(c *flow.Commit) error {
		if err := s.host.Store.Room(); err != nil {
			return err
		}
		old := c.Catalog.Jobs[j.Name]
		if old != nil && ifExists == Skip {
			c.Say(sqlerr.Noticef("%s %q already exists, skipping", old.Kind, j.Name).WithCode(sqlerr.DuplicateObject))
			return nil
		} else if old != nil && replaced(c.Catalog) == nil {
			return sqlerr.New(sqlerr.DuplicateObject, "%s %q already exists", old.Kind, j.Name).
				WithHint("Handlers, sources and sinks share their names. Choose another.")
		}
		if err := c.Catalog.CheckUsed(append([]string{j.Stream}, j.Uses...)); err != nil && !j.ServesRoutes() {
			return err
		}
		self := catalog.Reference{Kind: catalog.ObjectKind(j.Kind), Name: j.Name}
		if routes := c.Catalog.Dependents(self); len(routes) > 0 && !j.ServesRoutes() {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "%s cannot read a stream, since %s tells it", self, routes[0]).
				WithHint("Leave out ON, or give the new sink another name.")
		}
		if _, refusal := c.Catalog.Table(j.Stream); refusal != nil && j.Kind == catalog.Source && c.Catalog.Tables[j.Stream] == nil {
			return refusal
		}
		kept := old != nil && continues(runner, &j, old)
		if kept {
			j.ID = old.ID
		} else {
			j.ID = c.NewID()
		}
		if j.Kind != catalog.Source && !j.ServesRoutes() && (!kept || from != subscribe.NewRows) {
			if err := startAt(c, &j, from); err != nil {
				return err
			}
		}
		if old != nil && !kept {
			c.Remove(catalog.Reference{Kind: catalog.ObjectKind(old.Kind), Name: old.Name})
		}
		return c.Put(catalog.Object{Job: &j})
	}})
}

// continues reports whether j goes on from old's position.
func continues(runner Runner, j, old *catalog.Job) bool {
	if j.Kind != catalog.Source && j.Stream != old.Stream {
		return false
	}
	c, hasSay := runner.(Continuer)
	return !hasSay || c.Continue(j, old)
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
