package engine

import (
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// eventKind is stored.
type eventKind byte

const (
	tickEvent eventKind = iota + 1
	resetEvent
	listEvent
	retireEvent
)

// event is something other than a row that changes an engine's state. It is
// stored with the output that it caused, until the next checkpoint.
type event struct {
	kind eventKind
	// offset is that of the engine's next row.
	offset int64
	now    spec.Clock
	// keys has the KEY columns, or is nil for every key.
	keys *column.Batch
}

// happen reports whether the event changed anything.
func (e *event) happen(core spec.Engine, out *spec.Output) bool {
	switch e.kind {
	case tickEvent:
		return core.Tick(e.now, out)
	case resetEvent:
		core.Reset(e.keys, e.now, out)
	case listEvent, retireEvent:
		core.Expect(e.keys, e.kind == listEvent, e.now, out)
	}
	return true
}

func (e *event) append(b []byte) []byte {
	b = appendClock(pack.Int(append(b, byte(e.kind)), e.offset), e.now)
	if e.keys != nil {
		for i := range e.keys.Len() {
			for _, v := range e.keys.Columns {
				b = v.Pack(b, i)
			}
		}
	}
	return b
}

func readEvent(stored []byte, keys column.Schema) (event, error) {
	r := pack.NewReader(stored)
	e := event{kind: eventKind(r.Byte()), offset: r.Int(), now: readClock(r)}
	if r.Remaining() > 0 && len(keys) > 0 {
		for e.keys = column.NewBatch(keys); r.Remaining() > 0; {
			for _, v := range e.keys.Columns {
				v.Unpack(r)
			}
		}
	}
	return e, r.Err()
}

// record makes an event happen now, as a transaction of its own.
func (c *commit) record(in *instance, e event) error {
	e.offset, e.now = in.next, c.now
	touched, started := in.toucher == c, time.Now()
	c.touch(in)
	c.running = in
	changed := e.happen(in.core, &in.out)
	c.running = nil
	if !changed {
		if !touched {
			in.toucher, c.touched = nil, c.touched[:len(c.touched)-1]
		}
		return nil
	}
	in.work += time.Since(started) + eventOverhead
	c.w.PutEvent(in.ID, in.sequence, e.append(nil))
	in.sequence++
	return c.endTransaction()
}

// keyColumns returns the columns of the source that KEY names.
func keyColumns(def *spec.Definition, source *Table) column.Schema {
	places := make([]int, len(def.Keys))
	for i, key := range def.Keys {
		places[i] = source.Columns.Index(key.Value)
	}
	return source.Columns.Pick(places)
}
