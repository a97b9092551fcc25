package alarmstage

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/outbox"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Outbox opens the outbox of a sink that serves routes. A sink has one open at a time. paced is as in outbox.Config.
func (a *Alarms) Outbox(sink *catalog.Job, paced int) (*outbox.Outbox, error) {
	flows, err := a.host.Flows()
	if err != nil {
		return nil, err
	}
	s := Of(flows)
	return outbox.Open(outbox.Config{
		Sink: sink.ID, Database: flows.Identity(), Paced: paced, Latest: a.host.Latest, Now: a.host.Now, Added: s.addedTo(sink.ID),
		Commit: func(ctx context.Context, o *outbox.Outcome) error { return s.commitOutcome(ctx, sink, o) },
	}), nil
}

// Refusal is a sink's last notification that went undelivered.
type Refusal struct {
	At   time.Time
	Note string
}

// LastRefusal returns the zero value if the sink has had none since this server began to take writes.
func (s *Stage) LastRefusal(sink storage.ID) Refusal {
	last, _ := s.undelivered.Load(sink)
	refusal, _ := last.(Refusal)
	return refusal
}

// commitOutcome is not cancelled as the sink stops, so that what was delivered is not delivered again.
func (s *Stage) commitOutcome(ctx context.Context, sink *catalog.Job, o *outbox.Outcome) error {
	note := strings.ReplaceAll(strings.ToValidUTF8(o.Note, "\uFFFD"), "\x00", "\uFFFD")
	return s.change(context.WithoutCancel(ctx), func(c *flow.Commit, board *alarm.Board) error {
		if now := c.Catalog.Jobs[sink.Name]; now == nil || now.ID != sink.ID {
			return nil
		}
		for _, r := range o.Records {
			c.Write.PutNumbered(r.Owner, r.Number, r.Value)
		}
		for _, id := range o.Failed {
			board.Failed(sink.ID, id)
		}
		if o.Event == alarm.Undelivered {
			s.undelivered.Store(sink.ID, Refusal{s.host.Now(), note})
		}
		if o.Event != "" {
			board.Log(o.Alarms, o.Event, sink.Name, note)
			c.After(func() []sqlerr.Notice {
				s.counts.add(Counted{Event: o.Event, Sink: sink.Name}, len(o.Alarms))
				return nil
			})
		}
		return nil
	})
}

// Counted is a kind of event in the log. Sink is set for alarm.Notified and alarm.Undelivered, and Severity for the others.
type Counted struct {
	Event          alarm.Event
	Sink, Severity string
}

// Counts counts the events that this server has logged. Its methods may be called concurrently.
type Counts struct {
	mu     sync.Mutex
	events map[Counted]int64
}

// All returns a copy of the counts.
func (c *Counts) All() map[Counted]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.events)
}

func (c *Counts) add(kind Counted, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events[kind] += int64(n)
}

var eventPlace, severityPlace = catalog.AlarmLog.Columns.Index("event"), catalog.AlarmLog.Columns.Index("severity")

// addEvents counts rows of the log, but for those of sinks.
func (c *Counts) addEvents(log []*column.Batch) {
	for _, rows := range log {
		for i := range rows.Len() {
			if event := alarm.Event(rows.Columns[eventPlace].Bytes(i)); event != alarm.Notified && event != alarm.Undelivered {
				c.add(Counted{Event: event, Severity: string(rows.Columns[severityPlace].Bytes(i))}, 1)
			}
		}
	}
}
