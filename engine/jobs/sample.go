package jobs

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/storage/sqlerr"
)

// A Tester is a Runner that can send a sample to a job's receiver.
type Tester interface {
	// Test returns the receiver's answer, or fails with it.
	Test(ctx context.Context, j *catalog.Job) (answer string, err error)
}

// TestSink sends the named sink a sample, on a follower too.
func (s *Supervisor) TestSink(ctx context.Context, name string) (answer string, err error) {
	objects := s.host.Latest.Catalog()
	if err := objects.Find(catalog.Reference{Kind: catalog.SinkObject, Name: name}); err != nil {
		return "", err
	}
	tester, ok := s.runner(catalog.Sink).(Tester)
	if !ok {
		return "", sqlerr.New(sqlerr.FeatureNotSupported, "this server runs no sinks")
	}
	return tester.Test(ctx, objects.Jobs[name])
}
