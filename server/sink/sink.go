// Package sink delivers a stream's rows, or the notifications of routes, to brokers, webhooks
// and people, in order and at least once. It knows nothing of SQL statements, nor of who is to be told.
package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/storage/sqlerr"
)

// protocols has, for each word after TO, the function that reads its options.
var protocols = map[string]func(*connector.Definition) destination{
	"alertmanager": newAlertmanager,
	"email":        newEmail,
	"kafka":        newKafka,
	"mqtt":         newMQTT,
	"pagerduty":    newPagerDuty,
	"slack":        newSlack,
	"teams":        newTeams,
	"webhook":      newWebhook,
}

// destination is the receiver of one sink. Its methods belong to one goroutine.
type destination interface {
	// deliver sends some of a stream's first rows, and returns how many have arrived for sure.
	deliver(ctx context.Context, rows backlog) (int, error)
	// notify sends a route's notification, and returns the receiver's answer.
	notify(ctx context.Context, n *outbox.Notification) (answer string, err error)
	close()
}

// A refresher is a destination that must be sent something again from time to time, before all else.
type refresher interface {
	due() time.Time
	// refresh gets the outbox of a sink that serves routes, and nil for one on a stream.
	refresh(ctx context.Context, box *outbox.Outbox) error
}

// A pacer is a destination that takes no summaries and no groups, but up to so many alarms at once.
type pacer interface{ alarmsAtOnce() int }

// A beater is a destination that can send signs of life.
type beater interface {
	beat(ctx context.Context, id string, object []byte) error
}

// sink is a definition that has been read.
type sink struct {
	// columns are those that the definition was read for.
	columns []string
	to      destination
	// skips is on_reject = 'skip'.
	skips     bool
	where     *condition
	heartbeat heartbeat
}

func read(d *connector.Definition, protocol func(*connector.Definition) destination) *sink {
	d.Table = d.Table.Visible()
	s := &sink{columns: d.Table.Columns.Names(), to: protocol(d), where: readCondition(d)}
	if servesRoutes(d) {
		s.skips = d.Choice("on_reject", "skip", "retry") == "skip"
	} else {
		s.skips = d.Choice("on_reject", "retry", "skip") == "skip"
	}
	if to, ok := s.to.(beater); ok {
		s.heartbeat = heartbeat{to: to, period: d.Duration("heartbeat", 0)}
	}
	return s
}

func servesRoutes(d *connector.Definition) bool { return d.Job.Stream == "" }

// Runner runs and tests the jobs of CREATE SINK.
type Runner struct{ connector.Runner }

// NewRunner returns the runner of a database's sinks.
func NewRunner(db *engine.DB) Runner {
	return Runner{runnerOf(db, func(ctx context.Context, j *connector.Job, s *sink) error {
		if j.Run.Job.Stream == "" {
			return serveRoutes(ctx, j, s)
		}
		return drain(ctx, j, s)
	})}
}

func runnerOf(db *engine.DB, work func(context.Context, *connector.Job, *sink) error) connector.Runner {
	r := connector.Runner{DB: db, Protocols: map[string]connector.Protocol{}}
	for name, protocol := range protocols {
		r.Protocols[name] = func(d *connector.Definition) connector.Work {
			s := read(d, protocol)
			return func(ctx context.Context, j *connector.Job) error {
				defer s.to.close()
				return work(ctx, j, s)
			}
		}
	}
	return r
}

// Test implements jobs.Tester. It sends a sample notification beside the running sink.
func (r Runner) Test(ctx context.Context, job *catalog.Job) (answer string, err error) {
	err = runnerOf(r.DB, func(ctx context.Context, j *connector.Job, s *sink) error {
		if m, ok := s.to.(*mqttSink); ok {
			m.config.ClientID = "test" + rand.Text()[:17] // the broker would take the running sink's connection away
		}
		said, err := s.to.notify(ctx, sample(job.Name, r.DB.Now()))
		answer = j.Scrub(errors.New(said)).Error()
		return err
	}).Run(ctx, &jobs.Run{Job: job})
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		return "", sqlerr.New(sqlerr.ConnectionFailure, "sink %q could not deliver a sample: %v", job.Name, err).
			WithHint("Change its options with CREATE OR REPLACE SINK.")
	}
	return answer, nil
}
