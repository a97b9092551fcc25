package sink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/outbox"
	"tocsin/engine/spec"
	"tocsin/server/connector"
)

// serveRoutes sends what routes leave in a sink's outbox, until ctx ends.
func serveRoutes(ctx context.Context, j *connector.Job, s *sink) error {
	atOnce := 0
	if p, ok := s.to.(pacer); ok {
		atOnce = p.alarmsAtOnce()
	}
	box, err := j.DB.Alarms.Outbox(j.Run.Job, atOnce)
	if err != nil {
		return err
	}
	for retries := newRetries(s.skips); err == nil; {
		err = notifyNext(ctx, j, s, box, retries)
	}
	return errors.Join(err, box.Close())
}

// notifyNext makes one attempt at whatever is due next. Its error is not the receiver's.
func notifyNext(ctx context.Context, j *connector.Job, s *sink, box *outbox.Outbox, retries *retries) error {
	n, err := box.Next(ctx, s.due())
	if err != nil {
		return err
	}
	s.heartbeat.sendIfDue(ctx, j)
	failure := s.refreshIfDue(ctx, box)
	sends := failure == nil && n != nil
	if sends {
		_, failure = s.to.notify(ctx, n)
	}
	if ctx.Err() != nil && failure != nil {
		return ctx.Err()
	}
	s.heartbeat.report(j, failure)
	// What the receiver has got is recorded also when the sink is stopping, so that it is not sent again.
	outcome, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if failure == nil {
		retries.reset()
		if !sends {
			return nil
		}
		j.Run.Count(1, 0)
		return box.Delivered(outcome)
	}
	pause, skip := retries.after(failure)
	switch {
	case n == nil:
		return connector.Sleep(ctx, min(pause, maxPause))
	case skip && sends:
		retries.reset()
		j.Report(nil)
		return box.Refused(outcome, j.Scrub(failure))
	}
	return box.Failed(ctx, pause)
}

// sample is the notification of TEST SINK.
func sample(sink string, now time.Time) *outbox.Notification {
	key, _ := json.Marshal(map[string]string{"name": sink}) // strings always encode
	return &outbox.Notification{
		ID: "test-" + rand.Text(), Event: alarm.Firing, Route: "test", Group: json.RawMessage("{}"), Count: 1, StillFiring: 1,
		Database: uint64(now.UnixNano()), // so that no two samples pass for one alarm
		Alarms: []alarm.Alarm{{
			Identity: alarm.Identity{Engine: alarm.OwnEngine, Metric: "test", Key: string(key)}, Severity: spec.Info, Firing: true,
			Message: fmt.Sprintf("This is a test of the sink %s. Nothing is wrong.", sink), Fields: string(key),
			Since: now.UnixMicro(), RaisedAt: now.UnixMicro(), Count: 1,
		}},
	}
}

// alarmID names an alarm, and no other server's.
func alarmID(n *outbox.Notification, a *alarm.Alarm) string {
	return fmt.Sprintf("tocsin-%x-%d", n.Database, a.ID)
}
