package outbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"tocsin/engine/alarm"
)

// A notification lists at most this many of its alarms, and a summary that many.
const (
	maxListed  = 1000
	maxSummary = 20
)

// Notification is one message to a sink. Its JSON is what webhooks, MQTT and Kafka send.
type Notification struct {
	// ID is unique across servers, and the same for a retry.
	ID string `json:"id"`
	// Event is alarm.Firing, alarm.Acknowledged or alarm.Resolved.
	Event alarm.Event     `json:"event"`
	Route string          `json:"route"`
	Group json.RawMessage `json:"group"`
	// Count is the number of alarms that it stands for. Alarms has the most severe, those first.
	Count       int `json:"count"`
	StillFiring int `json:"still_firing"`
	// Note is an acknowledgement's, or says why alarms are no longer watched.
	Note   *string       `json:"note"`
	Alarms []alarm.Alarm `json:"alarms"`

	// Database tells these alarms' ids from those of other servers, as a dedup key or a mail's thread must.
	Database uint64 `json:"-"`
	// Unwatched is set if alarms have ended for the reason in Note, and all may not be well.
	Unwatched bool `json:"-"`
	// Summary is set if it stands for all that waited past max_rate.
	Summary bool `json:"-"`
	// Reminder is set if the sink has been told of all these firings before.
	Reminder bool `json:"-"`
}

// compose makes a notification of entries that have one event.
func (o *Outbox) compose(entries []*entry, summary bool) *Notification {
	first, most := entries[0], maxListed
	id := fmt.Sprintf("%x-%x-%x", o.config.Database, first.Time, first.Notification)
	if summary {
		id, most = fmt.Sprintf("%x-%x-%x-%s", o.config.Database, o.summarized.time, o.summarized.number, first.Event), maxSummary
	} else if o.config.Paced > 0 {
		id = fmt.Sprintf("%x-%x-%x", o.config.Database, first.Time, first.Number)
		if last := entries[len(entries)-1]; last != first {
			id += fmt.Sprintf("-%x-%x", last.Number, len(entries))
		}
	}
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(b.Alarm.Severity, a.Alarm.Severity) })
	top := entries[0]
	n := &Notification{
		ID: id, Event: top.Event, Route: top.Route, Group: json.RawMessage(top.Group), Count: len(entries),
		Database: o.config.Database, Summary: summary, Reminder: top.Event == alarm.Firing,
	}
	// The newest entry of each group has its count.
	type group struct{ route, values string }
	newest, note := map[group]*entry{}, top.Note
	for _, e := range entries {
		if g := (group{e.Route, e.Group}); e.Group == "{}" {
			n.StillFiring += e.StillFiring
		} else if newest[g] == nil || newest[g].Number < e.Number {
			newest[g] = e
		}
		if e.Group != top.Group {
			n.Group = json.RawMessage("{}")
		}
		if e.Unwatched && !n.Unwatched {
			n.Unwatched, note = true, e.Note
		}
		n.Reminder = n.Reminder && e.Telling == alarm.Reminder
	}
	for _, e := range newest {
		n.StillFiring += e.StillFiring
	}
	if note != "" {
		n.Note = &note
	}
	for _, e := range entries[:min(len(entries), most)] {
		n.Alarms = append(n.Alarms, *e.Alarm)
	}
	return n
}
