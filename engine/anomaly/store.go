package anomaly

import (
	"bytes"
	"iter"
	"slices"
	"unsafe"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// alert is the state of one metric for one key.
type alert struct {
	metric int16
	state  state
	// wrote is set if lastWrote is the stamp of its last firing row.
	wrote bool
	// hasNote is set if the engine's notes have more.
	hasNote bool
	// since is the stamp of its resolved row once it is ok, if it wrote one.
	since, lastWrote int64
}

// note is what only some alerts need, and only while they are not ok.
type note struct {
	// clearing is set during a run of results that would end it, which began at clearSince.
	clearing   bool
	clearSince int64
	// inForce is set while hold keeps a result of that time in force, for which it waits.
	inForce  bool
	resultAt int64
	result   account
	// unwritten is set if it has fired, but COOLDOWN has kept back its first row.
	unwritten bool
	// rewound is set if its firing row, at firedAt, was dated by a wrong clock.
	rewound bool
	firedAt int64
	// raised is set if it is firing with a severity, and alarm is then what it fired with.
	raised bool
	alarm  account

	// counted is its part of the engine's noteBytes.
	counted int64
}

// account is a result in words. Either part may be empty.
type account struct{ evidence, message []byte }

func (n *note) flags() [5]*bool {
	return [...]*bool{&n.clearing, &n.inForce, &n.unwritten, &n.rewound, &n.raised}
}

func (n *note) times() [3]*int64 { return [...]*int64{&n.clearSince, &n.resultAt, &n.firedAt} }

func (n *note) texts() [4]*[]byte {
	return [...]*[]byte{&n.result.evidence, &n.result.message, &n.alarm.evidence, &n.alarm.message}
}

func (n *note) needed() bool { return n.clearing || n.inForce || n.unwritten || n.rewound || n.raised }

func (n *note) size() int64 {
	size := int64(unsafe.Sizeof(*n)) + 32
	for _, text := range n.texts() {
		size += int64(cap(*text))
	}
	return size
}

type alertKey struct {
	slot   int32
	metric int16
}

// alertState is an alert while it is being moved on: get gives it, and put takes it back.
type alertState struct {
	alert
	note *note
}

// noted returns its note, which it makes if need be.
func (a *alertState) noted() *note {
	if a.note == nil {
		a.note = new(note)
	}
	return a.note
}

// tally counts a key's alerts that are not ok, by where their metrics are evaluated.
type tally struct{ rows, windows int16 }

func search(alerts []alert, metric int16) (int, bool) {
	return slices.BinarySearchFunc(alerts, metric, func(a alert, metric int16) int { return int(a.metric - metric) })
}

func (e *engine) get(slot int32, m *metric) alertState {
	if i, found := search(e.alerts[slot], m.index); found {
		return e.withNote(slot, e.alerts[slot][i])
	}
	return alertState{alert: alert{metric: m.index}}
}

func (e *engine) withNote(slot int32, a alert) alertState {
	if !a.hasNote {
		return alertState{alert: a}
	}
	return alertState{a, e.notes[alertKey{slot, a.metric}]}
}

// each yields the alerts that a key has now, in order, with their metrics. They may be put meanwhile.
func (e *engine) each(slot int32) iter.Seq2[alertState, *metric] {
	return func(yield func(alertState, *metric) bool) {
		for _, a := range slices.Clone(e.alerts[slot]) {
			if !yield(e.withNote(slot, a), &e.metrics[a.metric]) {
				return
			}
		}
	}
}

// put stores an alert, or drops one that need not be remembered.
func (e *engine) put(slot int32, a alertState) {
	if a.note != nil {
		e.putNote(slot, &a)
	}
	m, alerts := &e.metrics[a.metric], e.alerts[slot]
	i, found := search(alerts, a.metric)
	var change int16
	if found && alerts[i].state != ok {
		change--
	}
	if a.state != ok {
		change++
	}
	if m.onRows() {
		e.active[slot].rows += change
	} else if m.kind == windowKind {
		e.active[slot].windows += change
	}
	switch keep := a.state != ok || a.wrote; {
	case keep && found:
		alerts[i] = a.alert
	case keep:
		e.alerts[slot] = slices.Insert(alerts, i, a.alert)
		e.stored++
	case found:
		e.alerts[slot] = slices.Delete(alerts, i, i+1)
		e.stored--
	}
}

func (e *engine) putNote(slot int32, a *alertState) {
	n, key, had := a.note, alertKey{slot, a.metric}, a.hasNote
	e.noteBytes -= n.counted
	a.hasNote = a.state != ok && n.needed()
	if !a.hasNote {
		delete(e.notes, key)
		return
	}
	n.counted = n.size()
	e.noteBytes += n.counted
	if !had {
		e.notes[key] = n
	}
}

// states is an engine as window.Alerts.
type states engine

func (s *states) Grow(slots int) {
	s.alerts, s.active = keystate.Extend(s.alerts, slots), keystate.Extend(s.active, slots)
}

func (s *states) Clear(slot int32) {
	for _, a := range s.alerts[slot] {
		if key := (alertKey{slot, a.metric}); a.hasNote {
			s.noteBytes -= s.notes[key].counted
			delete(s.notes, key)
		}
	}
	s.stored -= int64(len(s.alerts[slot]))
	s.alerts[slot], s.active[slot] = nil, tally{}
}

func (s *states) DropAll() {
	s.alerts, s.active, s.stored, s.notes, s.noteBytes = nil, nil, 0, map[alertKey]*note{}, 0
}

func (s *states) Memory() int64 {
	return int64(len(s.alerts))*int64(unsafe.Sizeof(s.alerts)+unsafe.Sizeof(tally{})) + s.stored*int64(unsafe.Sizeof(alert{})) + s.noteBytes
}

// alertsVersion is that of the bytes that Save writes. The first release's, 0, have no notes.
const alertsVersion = 1

func (s *states) Part() keystate.Part {
	return keystate.Part{Name: "alerts", Version: alertsVersion, Save: s.Save, Load: s.loadVersion}
}

func (s *states) Save(b []byte, slot int32) []byte {
	b = pack.Len(b, len(s.alerts[slot]))
	for _, a := range s.alerts[slot] {
		b = append(pack.Uint(b, uint64(a.metric)), byte(a.state))
		b = pack.Bool(pack.Int(pack.Int(pack.Bool(b, a.wrote), a.since), a.lastWrote-a.since), a.hasNote)
		if a.hasNote {
			b = s.notes[alertKey{slot, a.metric}].save(b)
		}
	}
	return b
}

func (s *states) Load(r *pack.Reader, slot int32) { s.loadVersion(r, slot, alertsVersion) }

func (s *states) loadVersion(r *pack.Reader, slot int32, version int) {
	for range r.Len() {
		metric := r.Uint()
		a := alertState{alert: alert{metric: int16(metric), state: state(r.Byte()), wrote: r.Bool(), since: r.Int()}}
		a.lastWrote = a.since + r.Int()
		if version > 0 && r.Bool() {
			a.noted().load(r)
		}
		if metric >= uint64(len(s.metrics)) || a.state > firing {
			r.Fail()
			return
		}
		(*engine)(s).put(slot, a)
	}
}

func (n *note) save(b []byte) []byte {
	for _, flag := range n.flags() {
		b = pack.Bool(b, *flag)
	}
	for _, t := range n.times() {
		b = pack.Int(b, *t)
	}
	for _, text := range n.texts() {
		b = pack.Bytes(b, *text)
	}
	return b
}

func (n *note) load(r *pack.Reader) {
	for _, flag := range n.flags() {
		*flag = r.Bool()
	}
	for _, t := range n.times() {
		*t = r.Int()
	}
	for _, text := range n.texts() {
		*text = bytes.Clone(r.Bytes())
	}
}

func (s *states) Resolve(slot int32, stamp int64, cause spec.Cause, out *spec.Output) int64 {
	e := (*engine)(s)
	e.start(out)
	for a, m := range e.each(slot) {
		if o := (occasion{slot: slot, stamp: stamp}); a.state == firing {
			e.end(&a, m, nil, cause, o)
			e.put(slot, a)
			e.trace(m, isNull, ok, nil, &o)
		}
	}
	return e.finish()
}

func (s *states) Active(slot int32) (active []spec.ActiveAlert) {
	for _, a := range s.alerts[slot] {
		if a.state != ok {
			active = append(active, spec.ActiveAlert{
				Type: int(a.metric), Metric: s.metrics[a.metric].name, Firing: a.state == firing, Since: a.since,
			})
		}
	}
	return active
}
