package serve

import (
	"cmp"
	"context"
	"sync"

	"tocsin/sqlfront"
)

// setPassword makes Config.Password the admin's. Only a cluster's leader can, so
// a node does when it first leads; until then it is enough that the cluster has
// some password, which setPassword waits for.
func (s *Server) setPassword(front *sqlfront.Frontend, config Config) error {
	if config.Engine.Cluster == nil {
		return front.SetAdminPassword(context.Background(), config.Password)
	}
	ctx, cancel := context.WithCancel(cmp.Or(config.Engine.Joining, context.Background()))
	var setting sync.WaitGroup
	s.onClose(func() error { cancel(); setting.Wait(); return nil })
	setting.Go(func() {
		_ = s.until(ctx, func() bool { return !s.db.Standby() && front.SetAdminPassword(ctx, config.Password) == nil })
	})
	if !front.PasswordRequired() {
		config.Log.Info("waiting for the cluster's leader to set the admin's password")
	}
	return s.until(ctx, front.PasswordRequired)
}

// until tries after every commit, of which a working cluster makes one a second at least.
func (s *Server) until(ctx context.Context, done func() bool) error {
	for {
		committed := s.db.Commits()
		if done() {
			return nil
		}
		select {
		case <-committed:
		case <-s.db.Failed():
			return s.db.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
