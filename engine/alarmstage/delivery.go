package alarmstage

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/outbox"
	"tocsin/storage"
	"tocsin/storage/column"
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
		Commit: func(outcomes []outbox.Outcome) error { return s.commitOutcomes(sink, outcomes) },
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

func (s *Stage) commitOutcomes(sink *catalog.Job, outcomes []outbox.Outcome) error {
	const many = 64
	if slices.ContainsFunc(outcomes, func(o outbox.Outcome) bool { return len(o.Records) > many }) {
		s.savingMany.Lock()
		defer s.savingMany.Unlock()
	}
	return s.change(s.flows.Ended(), func(c *flow.Commit, board *alarm.Board) error {
		if now := c.Catalog.Jobs[sink.Name]; now == nil || now.ID != sink.ID {
			return nil
		}
		for _, o := range outcomes {
			for _, r := range o.Records {
				c.Write.PutNumbered(r.Owner, r.Number, r.Value)
			}
			for _, id := range o.Failed {
				board.Failed(sink.ID, id)
			}
			if o.Event == alarm.Undelivered {
				s.undelivered.Store(sink.ID, Refusal{s.host.Now(), o.Note})
			}
			if o.Event != "" {
				board.Log(o.Alarms, o.Event, sink.Name, ValidText(o.Note))
			}
		}
		return nil
	})
}

// ValidText mends an error's text, which may quote what a device or a receiver has sent, so that it can be stored.
func ValidText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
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

// addEvents counts rows of the log.
func (c *Counts) addEvents(log []*column.Batch) {
	for _, rows := range log {
		named := func(name string) *column.Vector { return rows.Columns[catalog.AlarmLog.Columns.Index(name)] }
		events, severities, actors := named("event"), named("severity"), named("actor")
		c.mu.Lock()
		for i := range rows.Len() {
			if event := alarm.Event(events.Bytes(i)); event == alarm.Notified || event == alarm.Undelivered {
				c.events[Counted{Event: event, Sink: string(actors.Bytes(i))}]++
			} else {
				c.events[Counted{Event: event, Severity: string(severities.Bytes(i))}]++
			}
		}
		c.mu.Unlock()
	}
}
