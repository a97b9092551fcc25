package anomaly

import (
	"slices"
	"unsafe"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

type state uint8

const (
	ok state = iota
	pending
	firing
)

// alert is the state of one metric for one key.
type alert struct {
	metric int16
	state  state
	// wrote is set if lastWrote is the stamp of its last firing row.
	wrote            bool
	since, lastWrote int64
}

// tally counts a key's alerts that are not ok, by where their metrics are evaluated.
type tally struct{ rows, windows int16 }

// evaluate moves an alert on by its metric's value at a place of the frame.
func (e *engine) evaluate(slot int32, m *metric, stamp int64, frame *expr.Frame, at int) {
	a := e.get(slot, m)
	switch values := frame.Value(m.holds.Expression); {
	case values.Ints[at] != 0:
		if e.hold(&a, m, stamp) {
			e.write(slot, m, "firing", stamp, a.since, m.holds, frame, at)
		}
	case a.state == firing && m.until != nil:
		if frame.Value(m.until.Expression).Ints[at] != 0 {
			a.state = ok
			e.writeResolved(slot, m, stamp, a.since, m.until, frame, at)
		}
	case !values.IsNull(at):
		if a.state == firing {
			e.writeResolved(slot, m, stamp, a.since, m.holds, frame, at)
		}
		a.state = ok
	}
	e.put(slot, a)
}

// hold takes an evaluation that is true, and reports whether it writes a row.
func (e *engine) hold(a *alert, m *metric, stamp int64) bool {
	if a.state == ok {
		a.state, a.since = pending, stamp
	}
	if a.state == pending && m.wait > 0 && e.Axis.Elapsed(a.since, stamp) < m.wait {
		return false
	}
	cooling := m.cooldown > 0 && a.wrote && e.Axis.Elapsed(a.lastWrote, stamp) < m.cooldown
	if e.changes && (cooling || a.state == firing) {
		return false
	}
	a.state = firing
	if !cooling {
		a.wrote, a.lastWrote = true, stamp
	}
	return !cooling
}

func search(alerts []alert, metric int16) (int, bool) {
	return slices.BinarySearchFunc(alerts, metric, func(a alert, metric int16) int { return int(a.metric - metric) })
}

func (e *engine) get(slot int32, m *metric) alert {
	if i, found := search(e.alerts[slot], m.index); found {
		return e.alerts[slot][i]
	}
	return alert{metric: m.index}
}

// put stores an alert, or drops one that need not be remembered.
func (e *engine) put(slot int32, a alert) {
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
		alerts[i] = a
	case keep:
		e.alerts[slot] = slices.Insert(alerts, i, a)
		e.stored++
	case found:
		e.alerts[slot] = slices.Delete(alerts, i, i+1)
		e.stored--
	}
}

// states is an engine as window.Alerts.
type states engine

func (s *states) Grow(slots int) {
	s.alerts, s.active = keystate.Extend(s.alerts, slots), keystate.Extend(s.active, slots)
}

func (s *states) Clear(slot int32) {
	s.stored -= int64(len(s.alerts[slot]))
	s.alerts[slot], s.active[slot] = nil, tally{}
}

func (s *states) DropAll() { s.alerts, s.active, s.stored = nil, nil, 0 }

// alertsVersion is that of the bytes that Save writes.
const alertsVersion = 0

func (s *states) Part() keystate.Part {
	return keystate.Part{Name: "alerts", Version: alertsVersion, Save: s.Save, Load: func(r *pack.Reader, slot int32, _ int) { s.Load(r, slot) }}
}

func (s *states) Memory() int64 {
	return int64(len(s.alerts))*int64(unsafe.Sizeof(s.alerts)+unsafe.Sizeof(tally{})) + s.stored*int64(unsafe.Sizeof(alert{}))
}

func (s *states) Save(b []byte, slot int32) []byte {
	b = pack.Len(b, len(s.alerts[slot]))
	for _, a := range s.alerts[slot] {
		b = append(pack.Uint(b, uint64(a.metric)), byte(a.state))
		b = pack.Int(pack.Int(pack.Bool(b, a.wrote), a.since), a.lastWrote-a.since)
	}
	return b
}

func (s *states) Load(r *pack.Reader, slot int32) {
	for range r.Len() {
		metric := r.Uint()
		a := alert{metric: int16(metric), state: state(r.Byte()), wrote: r.Bool(), since: r.Int()}
		a.lastWrote = a.since + r.Int()
		if metric >= uint64(len(s.metrics)) || a.state > firing {
			r.Fail()
			return
		}
		(*engine)(s).put(slot, a)
	}
}

func (s *states) Resolve(slot int32, stamp int64, out *spec.Output) int64 {
	e := (*engine)(s)
	e.out, e.written = out, 0
	for _, a := range slices.Clone(e.alerts[slot]) {
		if a.state == firing {
			a.state = ok
			e.writeResolved(slot, &e.metrics[a.metric], stamp, a.since, nil, nil, 0)
			e.put(slot, a)
		}
	}
	e.out = nil
	return e.written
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
