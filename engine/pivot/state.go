package pivot

import (
	"bytes"
	"unsafe"

	"tocsin/engine/axis"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// state is what an engine keeps of its keys, by slot.
type state struct {
	table *keystate.Table
	keys  []key
	// readings has one for each tag of each slot, and values each tag's latest.
	readings []reading
	values   []*keystate.Values
	// newestBytes counts the memory behind the keys' newest rows.
	newestBytes int64
}

func (e *engine) grow(slot int32) {
	slots := int(slot) + 1
	e.keys, e.readings = keystate.Extend(e.keys, slots), keystate.Extend(e.readings, slots*len(e.tags))
	for _, v := range e.values {
		v.Grow(slots)
	}
}

func (e *engine) clear(slot int32) {
	e.setNewest(&e.keys[slot], nil)
	e.keys[slot] = key{}
	clear(e.readingsOf(slot))
	for _, v := range e.values {
		v.Clear(slot)
	}
}

func (e *engine) Save(extent spec.SaveExtent) spec.Saver { return e.store.Save(extent) }
func (e *engine) Load(piece []byte) error                { return e.store.Load(piece) }

func (e *engine) Rebase(saved, now spec.Clock) {
	e.timers = keystate.Timers{}
	for _, slot := range e.table.Ordered() {
		e.store.Touch(slot)
		k, shift := &e.keys[slot], now.Running-saved.Running
		k.began, k.heard, k.lateSince = k.began+shift, k.heard+shift, k.lateSince+shift
		e.arm(slot)
	}
}

// Parts implements keystate.Owner, as do the next five methods.
func (e *engine) Parts() (header keystate.Part, keys []keystate.Part) {
	header = keystate.Part{
		Name: "pivot", Version: 1,
		Save: func(b []byte, _ int32) []byte { return keystate.SaveStats(pack.Int(b, int64(len(e.tags))), &e.stats) },
		Load: func(r *pack.Reader, _ int32, version int) {
			if r.Int() != int64(len(e.tags)) {
				r.Fail()
			}
			keystate.LoadStats(r, &e.stats, version)
		},
	}
	return header, []keystate.Part{{Name: "scan", Save: e.saveKey, Load: e.loadKey}}
}

func (e *engine) BeforeLoad(slot int32) { e.grow(slot) }
func (e *engine) AfterLoad(slot int32)  { e.arm(slot) }
func (e *engine) Drop(slot int32)       { e.clear(slot) }

func (e *engine) DropAll() {
	e.state, e.timers = state{table: e.table}, keystate.Timers{}
	for range e.tags {
		e.values = append(e.values, keystate.NewValues(e.reader.input[e.value].Type))
	}
}

func (e *engine) Memory() int64 {
	keys := e.table.Len()
	if keys == 0 {
		return 0
	}
	total := e.table.Memory() + e.timers.Memory(keys) + e.newestBytes +
		int64(keys)*(int64(unsafe.Sizeof(key{}))+int64(len(e.tags))*int64(unsafe.Sizeof(reading{})))
	for _, v := range e.values {
		total += v.Memory(keys)
	}
	return total
}

func (k *key) numbers() [7]*int64 {
	return [...]*int64{&k.scan, &k.first, &k.began, &k.heard, &k.lateSince, &k.late, &k.ahead}
}

func (e *engine) saveKey(b []byte, slot int32) []byte {
	k := &e.keys[slot]
	for _, n := range k.numbers() {
		b = pack.Int(b, *n)
	}
	b = pack.Bytes(pack.Bool(pack.Bool(pack.Bool(b, k.scanned), k.pending), k.allLate), k.newest)
	b = k.jump.Save(b)
	for tag, r := range e.readingsOf(slot) {
		if b = pack.Bool(b, r.known); r.known {
			b = e.values[tag].Save(pack.Bool(pack.Int(b, k.scan-r.time), r.came), slot)
		}
	}
	return b
}

func (e *engine) loadKey(r *pack.Reader, slot int32, _ int) {
	k, readings := &e.keys[slot], e.readingsOf(slot)
	for _, n := range k.numbers() {
		*n = r.Int()
	}
	k.scanned, k.pending, k.allLate = r.Bool(), r.Bool(), r.Bool()
	e.setNewest(k, bytes.Clone(r.Bytes()))
	k.jump = axis.LoadJump(r)
	for tag := range readings {
		if r.Bool() {
			readings[tag] = reading{time: k.scan - r.Int(), known: true, came: r.Bool()}
			e.values[tag].Load(r, slot)
		}
	}
	e.countAwaited(slot)
}

func (e *engine) countAwaited(slot int32) {
	k := &e.keys[slot]
	k.awaited = 0
	for _, r := range e.readingsOf(slot) {
		if !r.came {
			k.awaited++
		}
	}
}
