// Package outbox holds what each sink has yet to be told of alarms, and hands it out as
// notifications, within max_rate. Each sink has its own rows, so one's trouble delays no
// other. The package knows no receiver and no format but JSON, and does not decide who is told.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/committed"
	"tocsin/storage"
	"tocsin/storage/pack"
)

const (
	// What waits past max_rate is summarized after this long.
	summaryDelay = 3 * time.Second
	// maxLoaded bounds the entries in memory. The rest wait in the store.
	maxLoaded = 1 << 18
)

// Config is what the outbox of one sink needs.
type Config struct {
	Sink     storage.ID
	Database uint64
	// Paced, if not 0, has the sink get no summaries and no groups. It gets the most severe
	// alarms first, at max_rate, and up to this many in one notification.
	Paced  int
	Latest *committed.Latest
	Now    func() time.Time
	// Added has a value once notices have been committed.
	Added <-chan struct{}
	// Commit makes outcomes durable. It is not cancelled as the sink stops, so that nothing is delivered again.
	Commit func([]Outcome) error
}

// Outbox is one sink's notifications, for one goroutine. It hands out the same one until that
// is Delivered or Refused. After an error it must be closed and opened anew, which loses nothing.
type Outbox struct {
	config Config
	queue  queue
	// next is the number of the first row that has not been loaded.
	next int64
	// missed has, by alarm, how the firing that the sink has refused was told. It hears no end of that.
	missed map[int64]alarm.Telling

	// current is the notification that was handed out, with its entries, and the time of that.
	current *Notification
	entries []*entry
	since   time.Time
	// halves are the parts of a refused notification that are left to try.
	halves [][]*entry
	// summaries are the lists of entries that go next, of those up to summarized.
	summaries  [][]*entry
	summarized summary
	// sent has the times of the latest notifications, and summaryAt is set while more wait than max_rate allows.
	sent      []time.Time
	longest   catalog.Rate
	summaryAt time.Time

	// unsaved has the outcomes that have not been committed, with this many records. saveDue is set while there are any.
	unsaved []Outcome
	records int
	saveDue <-chan time.Time
}

// summary names the last summary by its last notice. It is stored first, so that a crash does not change its id.
type summary struct{ number, time int64 }

// Open returns a sink's outbox.
func Open(config Config) *Outbox {
	return &Outbox{
		config: config, next: math.MinInt64, missed: map[int64]alarm.Telling{},
		queue: queue{paced: config.Paced > 0, chains: map[alarm.Identity][]*entry{}},
	}
}

// Next waits for the next notification. It returns nil if the time until comes first, unless that is zero.
func (o *Outbox) Next(ctx context.Context, until time.Time) (*Notification, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, errors.Join(err, o.save())
		}
		n, again, err := o.poll()
		if n != nil || err != nil || !until.IsZero() && !o.config.Now().Before(until) {
			return n, err
		}
		if again.IsZero() || !until.IsZero() && until.Before(again) {
			again = until
		}
		if err := o.await(ctx, again); err != nil {
			return nil, err
		}
	}
}

// await returns when notices have been added, or at a time that is not zero.
func (o *Outbox) await(ctx context.Context, until time.Time) error {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(until.Sub(o.config.Now()))
	}
	select {
	case <-ctx.Done():
		return errors.Join(ctx.Err(), o.save())
	case <-o.saveDue:
		return o.save()
	case <-o.config.Added:
	case <-timeout:
	}
	return nil
}

// Poll is Next, but does not wait, and leaves no outcome unsaved. If max_rate holds notifications back, it says when to ask again.
func (o *Outbox) Poll(ctx context.Context) (n *Notification, again time.Time, err error) {
	if err := cmp.Or(ctx.Err(), o.save()); err != nil {
		return nil, again, err
	}
	if n, again, err = o.poll(); err == nil {
		err = o.save()
	}
	return n, again, err
}

func (o *Outbox) poll() (n *Notification, again time.Time, err error) {
	if o.current == nil {
		err = o.load()
	}
	for o.current == nil && err == nil {
		var entries []*entry
		var summary bool
		if entries, summary, again, err = o.choose(); entries == nil {
			return nil, again, err
		}
		if o.entries, err = o.dropUnheard(entries); len(o.entries) > 0 {
			o.current, o.since = o.compose(o.entries, summary), o.config.Now()
		}
	}
	return o.current, time.Time{}, err
}

// choose takes the entries that go next, if max_rate lets any.
func (o *Outbox) choose() (entries []*entry, summary bool, again time.Time, err error) {
	head, now := o.queue.head(), o.config.Now()
	if len(o.halves) > 0 {
		if room, again := o.room(o.halves[0][0].MaxRate, now); room <= 0 {
			return nil, false, again, nil
		}
		entries, o.halves = o.halves[0], o.halves[1:]
		return entries, false, time.Time{}, nil
	}
	if head != nil && len(o.summaries) == 0 {
		room, again := o.room(head.MaxRate, now)
		if !o.queue.paced {
			if err := o.summarizeIfDue(room, now); err != nil {
				return nil, false, time.Time{}, err
			}
			if room <= 0 && o.summaryAt.Before(again) {
				again = o.summaryAt
			}
		}
		switch {
		case len(o.summaries) > 0:
		case room > 0:
			return o.queue.take(o.config.Paced), false, time.Time{}, nil
		default:
			return nil, false, again, nil
		}
	}
	if len(o.summaries) > 0 {
		entries, o.summaries = o.summaries[0], o.summaries[1:]
	}
	return entries, true, time.Time{}, nil
}

// room returns how many notifications a rate allows now or, if none, when it allows one.
func (o *Outbox) room(rate catalog.Rate, now time.Time) (room int, again time.Time) {
	o.longest = catalog.Rate{Count: max(o.longest.Count, rate.Count), Per: max(o.longest.Per, rate.Per)}
	for len(o.sent) > o.longest.Count || len(o.sent) > 0 && now.Sub(o.sent[0]) >= o.longest.Per {
		o.sent = o.sent[1:]
	}
	first, _ := slices.BinarySearchFunc(o.sent, now.Add(1-rate.Per), time.Time.Compare)
	if room = rate.Count - len(o.sent[first:]); room <= 0 {
		again = o.sent[len(o.sent)-rate.Count].Add(rate.Per)
	}
	return room, again
}

// summarizeIfDue takes all that waits, once that has been more than there is room for during summaryDelay.
func (o *Outbox) summarizeIfDue(room int, now time.Time) error {
	switch {
	case o.queue.head().Number <= o.summarized.number: // it was begun before a restart
	case o.queue.notifications <= room:
		o.summaryAt = time.Time{}
		return nil
	case o.summaryAt.IsZero():
		o.summaryAt = now.Add(summaryDelay)
		return nil
	case now.Before(o.summaryAt):
		return nil
	default:
		last := o.queue.inOrder[len(o.queue.inOrder)-1]
		o.summarized = summary{last.Number, last.Time}
		row := alarm.Record{Owner: o.config.Sink, Number: summaryRow, Value: pack.Int(pack.Int(nil, last.Number), last.Time)}
		if err := o.saveWith(Outcome{Records: []alarm.Record{row}}); err != nil {
			return err
		}
	}
	o.summaries, o.summaryAt = o.queue.takeUpTo(o.summarized.number), time.Time{}
	return nil
}

// Waiting counts the notices that have been loaded and have no outcome yet.
func (o *Outbox) Waiting() int { return o.queue.entries }

// Firing returns the alarms that are firing and that the sink has heard so, muted or acknowledged
// or not. A receiver that forgets what it is not sent again needs them.
func (o *Outbox) Firing() (firing []alarm.Alarm, err error) {
	state, err := o.config.Latest.Acquire()
	if err != nil {
		return nil, err
	}
	defer state.Release()
	if err := o.load(); err != nil {
		return nil, err
	}
	err = state.EachNumbered(catalog.AlarmsID, 1, math.MaxInt64, func(id int64, row []byte) (bool, error) {
		a, told, err := alarm.ReadTold(row, o.config.Sink)
		waits := slices.ContainsFunc(o.queue.chains[a.Identity], func(e *entry) bool { return e.Event == alarm.Firing && e.Telling != alarm.Reminder })
		if _, missed := o.missed[id]; told && !waits && !missed {
			firing = append(firing, a)
		}
		return true, err
	})
	return firing, err
}
