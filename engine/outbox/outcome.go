package outbox

import (
	"context"
	"slices"
	"time"

	"tocsin/engine/alarm"
	"tocsin/storage/pack"
)

const (
	// A sink that has failed for this long no longer holds up a route's next step.
	patience = time.Minute
	// Deliveries are saved within this time, so that the next need not wait for the disk. A crash repeats those that are not.
	savePeriod = 100 * time.Millisecond
	// One commit has the outcome of about this many entries, so that none holds up other writers.
	entriesPerCommit = 256
)

// Outcome is what has become of some notices.
type Outcome struct {
	// Records change the outbox's rows.
	Records []alarm.Record
	// Event, unless it is empty, is logged for each of Alarms, with Note.
	Event  alarm.Event
	Alarms []*alarm.Alarm
	Note   string
	// Failed lists the alarms whose firing the sink has refused, or has failed to deliver for too long.
	Failed []int64
}

// Delivered records that the receiver has the notification that Next returned.
func (o *Outbox) Delivered(context.Context) error {
	return o.conclude(alarm.Notified, string(o.current.Event))
}

// Refused records that the receiver refuses that notification for good, and passes over it. If it
// has several alarms of a paced sink, its halves are tried in turn instead, so that only the faulty ones are lost.
func (o *Outbox) Refused(_ context.Context, cause error) error {
	if half := len(o.entries) / 2; o.queue.paced && half > 0 {
		o.halves = slices.Insert(o.halves, 0, o.entries[:half], o.entries[half:])
		o.current, o.entries = nil, nil
		return nil
	}
	if err := o.conclude(alarm.Undelivered, string(o.current.Event)+": "+cause.Error()); err != nil {
		return err
	}
	return o.save()
}

// Close saves the last deliveries.
func (o *Outbox) Close() error { return o.save() }

func (o *Outbox) save() error {
	outcomes := o.unsaved
	if outcomes == nil {
		return nil
	}
	o.unsaved, o.records, o.saveDue = nil, 0, nil
	return o.config.Commit(outcomes)
}

func (o *Outbox) saveWith(last Outcome) error {
	o.unsaved = append(o.unsaved, last)
	return o.save()
}

// saveSoon adds an outcome to those of the next commit, and makes that if it is due.
func (o *Outbox) saveSoon(outcome Outcome) error {
	o.unsaved, o.records = append(o.unsaved, outcome), o.records+len(outcome.Records)
	if o.saveDue == nil {
		o.saveDue = time.After(savePeriod)
	}
	select {
	case <-o.saveDue:
	default:
		if o.records < entriesPerCommit {
			return nil
		}
	}
	return o.save()
}

// Failed says that an attempt at that notification has failed, and returns after the pause
// before the next. Once that has gone on for a minute, routes go on to their next steps.
func (o *Outbox) Failed(ctx context.Context, pause time.Duration) error {
	end, stalled := o.config.Now().Add(pause), o.since.Add(patience)
	for {
		now, until := o.config.Now(), end
		if !now.Before(stalled) {
			if err := o.reportStalled(); err != nil {
				return err
			}
		} else if stalled.Before(end) {
			until = stalled
		}
		if !now.Before(end) {
			return nil
		}
		if err := o.await(ctx, until); err != nil {
			return err
		}
	}
}

func (o *Outbox) reportStalled() error {
	if err := o.load(); err != nil {
		return err
	}
	var failed []int64
	for _, chain := range o.queue.chains {
		for _, e := range chain {
			if e.Event == alarm.Firing && !e.stalled {
				failed, e.stalled = append(failed, e.Alarm.ID), true
			}
		}
	}
	if failed == nil {
		return nil
	}
	slices.Sort(failed)
	return o.saveWith(Outcome{Failed: failed})
}

func (o *Outbox) conclude(event alarm.Event, note string) error {
	if !o.current.Summary {
		o.sent = append(o.sent, o.config.Now())
	}
	entries := o.entries
	o.current, o.entries = nil, nil
	return o.remove(entries, event, note)
}

// remove takes entries out of the outbox. event is empty if they were never sent.
func (o *Outbox) remove(entries []*entry, event alarm.Event, note string) error {
	for some := range slices.Chunk(entries, entriesPerCommit) {
		outcome := Outcome{Event: event, Note: note}
		put := func(number int64, value []byte) {
			outcome.Records = append(outcome.Records, alarm.Record{Owner: o.config.Sink, Number: number, Value: value})
		}
		for _, e := range some {
			o.queue.remove(e)
			for _, number := range append(e.absorbed, e.Number) {
				put(number, nil)
			}
			outcome.Alarms = append(outcome.Alarms, e.Alarm)
			id := e.Alarm.ID
			switch _, missed := o.missed[id]; {
			case e.Event == alarm.Firing && event == alarm.Undelivered:
				outcome.Failed = append(outcome.Failed, id)
				if !missed && e.Telling != alarm.Reminder {
					o.missed[id] = e.Telling
					put(-id, pack.Int(nil, int64(e.Telling)))
				}
			case missed && (e.Event == alarm.Firing || e.Last):
				delete(o.missed, id)
				put(-id, nil)
			}
		}
		if err := o.saveSoon(outcome); err != nil {
			return err
		}
	}
	return nil
}

// dropUnheard removes the entries that would tell the sink the end of a firing that it has refused, and returns the others.
func (o *Outbox) dropUnheard(entries []*entry) (kept []*entry, err error) {
	var unheard []*entry
	for _, e := range entries {
		telling, missed := o.missed[e.Alarm.ID]
		if missed && (e.Event == alarm.Resolved || e.Event == alarm.Acknowledged && telling == alarm.First) {
			unheard = append(unheard, e)
		} else {
			kept = append(kept, e)
		}
	}
	return kept, o.remove(unheard, "", "")
}
