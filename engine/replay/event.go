package replay

import (
	"tocsin/engine/catalog"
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
	// EditEvent changes looked-up tables by Edits.
	EditEvent
)

// Event is something other than a row that changes an engine's state. It is
// stored with the output that it caused, until the next checkpoint.
type Event struct {
	Kind EventKind
	// Offset is that of the engine's next row.
	Offset int64
	Now    spec.Clock
	// Keys has the KEY columns, or is nil for every key.
	Keys  *column.Batch
	Edits []spec.TableEdit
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
	case EditEvent:
		engine.(spec.TableReader).Edit(e.Edits, e.Now, out)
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
		b = appendRows(b, e.Keys)
	}
	for _, edit := range e.Edits {
		b = appendRows(pack.Len(append(b, byte(edit.Lookup), byte(edit.Kind)), edit.Rows.Len()), edit.Rows)
	}
	return b
}

func appendRows(b []byte, rows *column.Batch) []byte {
	for i := range rows.Len() {
		for _, v := range rows.Columns {
			b = v.Pack(b, i)
		}
	}
	return b
}

func readRow(r *pack.Reader, rows *column.Batch) {
	for _, v := range rows.Columns {
		v.Unpack(r)
	}
}

// eventColumns is what the rows in an engine's events have: its KEY columns, and those of each lookup.
type eventColumns struct {
	keys    column.Schema
	lookups []column.Schema
}

func columnsOf(engine spec.Engine, def *spec.Definition, source *catalog.Table) eventColumns {
	columns := eventColumns{keys: source.EngineKeys(def, engine)}
	for i, l := range def.Lookups {
		columns.lookups = append(columns.lookups, l.Columns.Pick(engine.(spec.TableReader).LookedUp(i)))
	}
	return columns
}

// readEvent reads an event of an engine that was under limit before it.
func readEvent(stored []byte, columns eventColumns, limit spec.Limit) (Event, error) {
	r := pack.NewReader(stored)
	e := Event{Kind: EventKind(r.Byte()), Offset: r.Int(), Now: clock.Read(r)}
	e.Now.Limit = limit
	switch {
	case e.Kind == LimitEvent:
		e.Now.Limit = spec.Limit(r.Byte())
	case e.Kind == EditEvent:
		e.Edits = readEdits(r, columns.lookups)
	case r.Remaining() > 0 && len(columns.keys) > 0:
		for e.Keys = column.NewBatch(columns.keys); r.Remaining() > 0; {
			readRow(r, e.Keys)
		}
	}
	return e, r.Err()
}

func readEdits(r *pack.Reader, lookups []column.Schema) (edits []spec.TableEdit) {
	for r.Remaining() > 0 {
		edit := spec.TableEdit{Lookup: int(r.Byte()), Kind: spec.EditKind(r.Byte())}
		if edit.Lookup >= len(lookups) {
			r.Fail()
			break
		}
		edit.Rows = column.NewBatch(lookups[edit.Lookup])
		for range r.Len() {
			readRow(r, edit.Rows)
		}
		edits = append(edits, edit)
	}
	return edits
}
