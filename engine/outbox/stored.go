package outbox

import (
	"math"
	"time"

	"tocsin/engine/alarm"
	"tocsin/storage"
	"tocsin/storage/pack"
)

// A sink owns its outbox's rows, which go when it is dropped. A notice is under its
// number, the last summary under 0, and what the sink has missed of an alarm under minus its id.
const summaryRow = 0

// Put adds a notice to its sink's outbox.
func Put(w *storage.Write, n *alarm.Notice, scratch []byte) []byte {
	b := scratch[:0]
	for _, v := range [...]int64{n.Notification, n.Time, int64(n.StillFiring), int64(n.MaxRate.Count), int64(n.MaxRate.Per), int64(n.Telling)} {
		b = pack.Int(b, v)
	}
	for _, s := range [...]string{string(n.Event), n.Route, n.Group, n.Note} {
		b = pack.Bytes(b, s)
	}
	b = n.Alarm.Pack(pack.Bool(pack.Bool(b, n.Unwatched), n.Last))
	w.PutNumbered(n.Sink, n.Number, b)
	return b
}

func readEntry(number int64, row []byte) (*entry, error) {
	r, e := pack.NewReader(row), &entry{}
	e.Number, e.Notification, e.Time, e.StillFiring = number, r.Int(), r.Int(), int(r.Int())
	e.MaxRate.Count, e.MaxRate.Per, e.Telling = int(r.Int()), time.Duration(r.Int()), alarm.Telling(r.Int())
	e.Event, e.Route, e.Group, e.Note = alarm.Event(r.Bytes()), string(r.Bytes()), string(r.Bytes()), string(r.Bytes())
	e.Unwatched, e.Last, e.Alarm = r.Bool(), r.Bool(), &alarm.Alarm{}
	e.Alarm.Unpack(r)
	return e, r.Err()
}

// load reads the rows that have been committed since it last did.
func (o *Outbox) load() error {
	state, err := o.config.Latest.Acquire()
	if err != nil {
		return err
	}
	defer state.Release()
	var last *entry
	return state.EachNumbered(o.config.Sink, o.next, math.MaxInt64, func(number int64, row []byte) (bool, error) {
		r := pack.NewReader(row)
		switch {
		case number < summaryRow:
			o.missed[-number] = alarm.Telling(r.Int())
		case number == summaryRow:
			o.summarized = summary{number: r.Int(), time: r.Int()}
		default:
			e, err := readEntry(number, row)
			if err != nil || o.queue.entries >= maxLoaded && (last == nil || last.Notification != e.Notification) {
				return false, err
			}
			o.queue.add(e)
			last = e
		}
		o.next = number + 1
		return true, r.Err()
	})
}

// Waiting counts the notices that a sink has yet to deliver.
func Waiting(s *storage.Snapshot, sink storage.ID) (n int64, err error) {
	err = s.EachNumbered(sink, summaryRow+1, math.MaxInt64, func(int64, []byte) (bool, error) {
		n++
		return true, nil
	})
	return n, err
}
