package alarm

import (
	"slices"
	"time"

	"tocsin/engine/alarm/condition"
	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// catalog.AlarmsID owns a record for each open alarm, under its id, and the board's counters. A mute
// or route owns its status, and a mute a record for each set that lingers.
const (
	countersRecord = 0
	// StatusRecord is the number of a mute's or route's status.
	StatusRecord = 0
)

// status is what tocsin.mutes and tocsin.routes show of a mute or route.
type status struct {
	owner   storage.ID
	removed bool
	alarms  int
	// isActive is nil for a route.
	isActive func() bool
	// stored is the record as last written, and countedIn the last commit that has listed the status.
	stored    []byte
	countedIn int64
}

// count adds to the number of a mute's or route's alarms, and has its status stored if that has changed.
func (b *Board) count(s *status, alarms int) {
	s.alarms += alarms
	if s.countedIn != b.commit {
		s.countedIn, b.recounted = b.commit, append(b.recounted, s)
	}
}

// ReadStatus reads a StatusRecord.
func ReadStatus(value []byte) (alarms int64, active bool) {
	r := pack.NewReader(value)
	return r.Int(), r.Bool()
}

// store lists the records that the commit has changed.
func (b *Board) store() {
	for _, a := range b.touched {
		if a.closed {
			b.put(catalog.AlarmsID, a.ID, nil)
		} else if a.changed {
			b.put(catalog.AlarmsID, a.ID, b.packOpen(a))
		}
	}
	for _, s := range b.recounted {
		value := pack.Bool(pack.Int(nil, int64(s.alarms)), s.isActive != nil && s.isActive())
		if !s.removed && !slices.Equal(value, s.stored) {
			s.stored = value
			b.put(s.owner, StatusRecord, value)
		}
	}
	if len(b.changes.Records) > 0 {
		b.put(catalog.AlarmsID, countersRecord, pack.Int(pack.Int(nil, b.lastID), b.lastNumber))
	}
}

func (b *Board) packOpen(a *open) []byte {
	a.told = slices.DeleteFunc(a.told, func(t told) bool { return !b.rules.live[t.sink] })
	v := pack.Len(a.Pack(b.scratch[:0]), len(a.told))
	for _, t := range a.told {
		v = pack.Bytes(pack.Bytes(pack.Uint(v, uint64(t.sink)), t.route), t.group)
		v = pack.Int(pack.Int(v, int64(t.maxRate.Count)), int64(t.maxRate.Per))
		v = pack.Bool(pack.Bool(pack.Bool(v, t.firing), t.current), t.failed)
	}
	v = pack.Len(v, len(a.places))
	for _, p := range a.places {
		v = pack.Int(pack.Int(pack.Int(pack.Uint(v, uint64(p.route)), p.steps), p.stepAt), p.toldAt)
	}
	v = pack.Int(pack.Int(pack.Bool(v, a.exposed), a.dueFor), a.dueSince)
	b.scratch = pack.Bytes(packFields(v, a.shape.Fields), a.values)
	return slices.Clone(b.scratch)
}

func (a *open) unpackTold(r *pack.Reader) {
	a.Unpack(r)
	for range r.Len() {
		a.told = append(a.told, told{
			sink: storage.ID(r.Uint()), route: string(r.Bytes()), group: string(r.Bytes()),
			maxRate: catalog.Rate{Count: int(r.Int()), Per: time.Duration(r.Int())}, firing: r.Bool(), current: r.Bool(), failed: r.Bool(),
		})
	}
}

// ReadTold reads an open alarm's record, and whether a sink has had a notice that it fires and none of the end.
func ReadTold(value []byte, sink storage.ID) (_ Alarm, firing bool, err error) {
	r, a := pack.NewReader(value), &open{}
	a.unpackTold(r)
	t := a.toldTo(sink)
	return a.Alarm, t != nil && t.firing, r.Err()
}

// Reader visits an owner's records in order. A value is valid during its visit.
type Reader func(owner storage.ID, visit func(number int64, value []byte) error) error

// Load returns the board that some records describe, as Begin and Define leave it.
func Load(objects *catalog.Catalog, read Reader, now int64) (*Board, error) {
	b := NewBoard()
	b.Begin(now)
	if err := b.Define(objects); err != nil {
		return nil, err
	}
	if err := read(catalog.AlarmsID, b.loadAlarm); err != nil {
		return nil, err
	}
	for _, m := range catalog.ByName(b.rules.mutes) {
		if err := read(m.def.ID, func(number int64, value []byte) error { return b.loadLinger(m, number, value) }); err != nil {
			return nil, err
		}
	}
	b.match()
	for _, s := range b.touchedSets {
		s.caused = s.causes > 0
	}
	return b, nil
}

func (b *Board) loadAlarm(number int64, value []byte) error {
	r := pack.NewReader(value)
	if number == countersRecord {
		b.lastID, b.lastNumber = r.Int(), r.Int()
		return r.Err()
	}
	a := &open{}
	a.unpackTold(r)
	for range r.Len() {
		a.places = append(a.places, place{storage.ID(r.Uint()), r.Int(), r.Int(), r.Int()})
	}
	a.exposed, a.dueFor, a.dueSince = r.Bool(), r.Int(), r.Int()
	a.shape, a.values = b.shapes.of(unpackFields(r)), slices.Clone(r.Bytes())
	b.enter(a)
	b.rematch(a)
	return r.Err()
}

func (b *Board) loadLinger(m *mute, number int64, value []byte) error {
	if number == StatusRecord {
		return nil
	}
	r := pack.NewReader(value)
	until := r.Int()
	s := b.setOf(m, string(r.Bytes()))
	s.record, s.lingersUntil = number, until
	b.awaitLinger(s)
	return r.Err()
}

func packFields(b []byte, fields column.Schema) []byte {
	b = pack.Len(b, len(fields))
	for _, f := range fields {
		b = pack.Int(pack.Int(append(pack.Bytes(b, f.Name), byte(f.Type.Kind)), int64(f.Type.Precision)), int64(f.Type.Scale))
	}
	return b
}

func unpackFields(r *pack.Reader) column.Schema {
	fields := make(column.Schema, r.Len())
	for i := range fields {
		fields[i] = column.Column{Name: string(r.Bytes()), Type: column.Type{Kind: column.Kind(r.Byte()), Precision: int(r.Int()), Scale: int(r.Int())}}
	}
	return fields
}

// shapes has one shape for each list of fields, by its stored form.
type shapes map[string]*condition.Shape

func (s shapes) of(fields column.Schema) *condition.Shape {
	key := packFields(make([]byte, 0, 128), fields)
	if s[string(key)] == nil {
		s[string(key)] = condition.NewShape(fields)
	}
	return s[string(key)]
}
