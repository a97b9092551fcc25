package replay

import (
	"tocsin/engine/clock"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// EventKind says what happened. Its values are stored.
type EventKind byte

// The kinds of event.
const (
	// TickEvent is a run of timers that changed something.
	TickEvent EventKind = iota + 1
	// ResetEvent forgets Keys.
	ResetEvent
	// ListEvent starts to expect Keys.
	ListEvent
	// RetireEvent ends that.
	RetireEvent
	// LimitEvent gives the calls that follow the Limit of its clock. It alone may lie within a transaction.
	LimitEvent
)

// Event is something other than a row that changes an engine's state. It is
// stored with the output that it caused, until the next checkpoint.
type Event struct {
	Kind EventKind
	// Offset is that of the engine's next row.
	Offset int64
	Now    spec.Clock
	// Keys has the KEY columns, or is nil for every key.
	Keys *column.Batch
}

// Happen makes the engine's call for the event, and reports whether that changed anything.
func (e *Event) Happen(engine spec.Engine, out *spec.Output) bool {
	switch e.Kind {
	case TickEvent:
		return engine.Tick(e.Now, out)
	case ResetEvent:
		engine.Reset(e.Keys, e.Now, out)
	case ListEvent, RetireEvent:
		engine.Expect(e.Keys, e.Kind == ListEvent, e.Now, out)
	}
	return true
}

// Append appends the stored form.
func (e *Event) Append(b []byte) []byte {
	b = clock.Append(pack.Int(append(b, byte(e.Kind)), e.Offset), e.Now)
	if e.Kind == LimitEvent {
		return append(b, byte(e.Now.Limit))
	}
	if e.Keys != nil {
		for i := range e.Keys.Len() {
			for _, v := range e.Keys.Columns {
				b = v.Pack(b, i)
			}
		}
	}
	return b
}

// readEvent reads an event of an engine that was under limit before it.
func readEvent(stored []byte, keys column.Schema, limit spec.Limit) (Event, error) {
	r := pack.NewReader(stored)
	e := Event{Kind: EventKind(r.Byte()), Offset: r.Int(), Now: clock.Read(r)}
	e.Now.Limit = limit
	if e.Kind == LimitEvent {
		e.Now.Limit = spec.Limit(r.Byte())
	}
	if r.Remaining() > 0 && len(keys) > 0 {
		for e.Keys = column.NewBatch(keys); r.Remaining() > 0; {
			for _, v := range e.Keys.Columns {
				v.Unpack(r)
			}
		}
	}
	return e, r.Err()
}
