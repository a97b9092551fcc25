package sink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
)

// heartbeat sends signs of life, if it has a period. Its failure holds up no row and no notification.
type heartbeat struct {
	to     beater
	period time.Duration
	next   time.Time
	// failure is that of the last one.
	failure error
}

// sendIfDue sends none while the server cannot store rows: the watchdog outside must hear of that.
func (h *heartbeat) sendIfDue(ctx context.Context, j *connector.Job) {
	now := time.Now()
	if h.period == 0 || now.Before(h.next) {
		return
	}
	h.next, h.failure = now.Add(h.period), nil
	id := "heartbeat-" + rand.Text()
	object, err := json.Marshal(map[string]any{"id": id, "event": "heartbeat", "sink": j.Run.Job.Name, "time": now.UTC()})
	if err == nil {
		err = j.DB.Writable()
	}
	if err == nil {
		err = h.to.beat(ctx, id, object)
	}
	if err != nil {
		h.failure = fmt.Errorf("heartbeat: %w", err)
	}
}

// report shows the outcome of an attempt or, if that went well, of a heartbeat that has just failed.
func (h *heartbeat) report(j *connector.Job, err error) {
	if err == nil {
		err = h.failure
	}
	h.failure = nil
	j.Report(err)
}

// due returns when the sink has something to send even if nothing comes, or zero.
func (s *sink) due() time.Time {
	if r, ok := s.to.(refresher); ok {
		return r.due()
	}
	if s.heartbeat.period > 0 && s.heartbeat.next.IsZero() {
		return time.Now()
	}
	return s.heartbeat.next
}

func (s *sink) refreshIfDue(ctx context.Context, box *outbox.Outbox) error {
	if r, ok := s.to.(refresher); ok && time.Until(r.due()) <= 0 {
		return r.refresh(ctx, box)
	}
	return nil
}
