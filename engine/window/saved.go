package window

import (
	"unsafe"

	"tocsin/engine/axis"
	"tocsin/engine/grid"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// Save implements spec.Engine.
func (p *Pipeline) Save(extent spec.SaveExtent) spec.Saver { return p.store.Save(extent) }

// Load implements spec.Engine.
func (p *Pipeline) Load(piece []byte) error { return p.store.Load(piece) }

// Rebase implements spec.Engine.
func (p *Pipeline) Rebase(saved, now spec.Clock) {
	running, down := now.Running-saved.Running, now.Down-saved.Down
	p.timers = keystate.Timers{}
	for slot := range int32(p.Table.Slots()) {
		if !p.Table.Live(slot) {
			continue
		}
		p.store.Touch(slot)
		k, d := &p.keys[slot], &p.details[slot]
		k.heard, k.down = k.heard+running, k.down+down
		if d.misfits != nil {
			d.misfits.lateSince += running
		}
		if h := d.hold; h != nil {
			for i := range h.rows {
				h.rows[i].running += running
				h.rows[i].down += down
			}
			h.findOldest()
		}
		p.arm(slot)
	}
}

// saved is a Pipeline as a keystate.Owner.
type saved Pipeline

// The versions of the header and of a key's own record. The first release's, 0, lack
// some counters and the Jump.
const (
	headerVersion = 1
	keyVersion    = 1
)

func (s *saved) Parts() (header keystate.Part, keys []keystate.Part) {
	keys = []keystate.Part{{Name: "key", Version: keyVersion, Save: s.saveKey, Load: s.loadKey}}
	for i, c := range s.plan.Program.Aggregates {
		keys = append(keys, keystate.Part{Name: c.Identity, Version: c.Version, Save: s.aggregates[i].Save, Load: s.aggregates[i].loadVersion})
	}
	for i, c := range s.plan.Program.Sequences {
		keys = append(keys, keystate.CallPart(c.Identity, c.Call, s.sequences[i]))
	}
	if s.plan.Alerts != nil {
		keys = append(keys, s.plan.Alerts.Part())
	}
	return keystate.Part{Name: "windows", Version: headerVersion, Save: s.saveHeader, Load: s.loadHeader}, append(keys, s.recall.parts()...)
}

func (s *saved) BeforeLoad(slot int32) {
	s.keys, s.details = keystate.Extend(s.keys, int(slot)+1), keystate.Extend(s.details, int(slot)+1)
	(*Pipeline)(s).grow()
}

func (s *saved) AfterLoad(slot int32) {
	p := (*Pipeline)(s)
	p.attach(slot)
	p.arm(slot)
}

func (s *saved) Drop(slot int32) {
	p := (*Pipeline)(s)
	p.grow()
	p.clearKey(slot)
	p.clearKernels(slot)
	p.clearAlerts(slot)
	p.lookups.Detach(slot)
}

func (s *saved) DropAll() {
	p := (*Pipeline)(s)
	p.keys, p.details, p.ready, p.aggregates, p.sequences = nil, nil, nil, nil, nil
	p.extraBytes, p.timers = 0, keystate.Timers{}
	// The frames point into the calls.
	p.chunk.Rows.Release()
	p.chunk.Windows.Release()
	for _, c := range p.plan.Program.Aggregates {
		p.aggregates = append(p.aggregates, newCall(c, &p.grid))
	}
	for _, c := range p.plan.Program.Sequences {
		p.sequences = append(p.sequences, c.NewSequence())
	}
	if p.plan.Alerts != nil {
		p.plan.Alerts.DropAll()
	}
	p.dropRecall()
	p.lookups.Restart(p.Table)
	p.assemble()
}

// Memory leaves out the slots that have no key: they are used again, or released.
func (s *saved) Memory() int64 {
	keys := s.Table.Len()
	if keys == 0 {
		return s.tables.Memory()
	}
	kernels := -s.slotBytes * int64(max(s.grown-keys, 0))
	for _, state := range s.kept {
		kernels += state.Memory()
	}
	if s.plan.Alerts != nil {
		kernels += s.plan.Alerts.Memory()
	}
	return max(kernels, 0) + s.Table.Memory() + s.timers.Memory(keys) + s.lookups.Memory() + s.recall.memory(keys) +
		s.extraBytes + int64(keys)*int64(unsafe.Sizeof(key{})+unsafe.Sizeof(detail{}))
}

// shape lists what the layout of the state depends on.
func (s *saved) shape() []int64 {
	states := len(s.kept)
	if s.plan.Alerts != nil {
		states++
	}
	return []int64{s.grid.Size, s.grid.Step, int64(len(s.Table.Columns)), int64(len(s.aggregates)), int64(states)}
}

func (s *saved) saveHeader(b []byte, _ int32) []byte {
	for _, n := range s.shape() {
		b = pack.Int(b, n)
	}
	return keystate.SaveStats(pack.Int(pack.Bool(b, s.grid.Fixed), s.grid.Origin), &s.stats)
}

func (s *saved) loadHeader(r *pack.Reader, _ int32, version int) {
	for _, n := range s.shape() {
		if r.Int() != n {
			r.Fail()
		}
	}
	fixed, origin := r.Bool(), r.Int()
	if fixed {
		s.grid.Fix(origin)
	} else {
		s.grid.Fixed, s.grid.Origin, s.grid.Phase = false, 0, 0
	}
	keystate.LoadStats(r, &s.stats, version)
}

// numbers lists the numbers of a key's state. Those in times are saved as a
// distance from newest, which is short.
func numbers(k *key, d *detail, m *misfits) (plain [8]*int64, times [3]*int64) {
	return [...]*int64{&k.heard, &k.down, &d.open, &d.reported, &m.lateSince, &m.late, &m.ahead, (*int64)(&d.birth)},
		[...]*int64{&k.limit, &d.first, &d.lastEnd}
}

func (s *saved) saveKey(b []byte, slot int32) []byte {
	k, d := &s.keys[slot], &s.details[slot]
	b = pack.Uint(pack.Bool(pack.Uint(pack.Int(b, k.newest), uint64(k.flags&^exactTimer)), s.ready[slot]), d.partial)
	strayed := d.misfitsSoFar()
	plain, times := numbers(k, d, &strayed)
	for _, n := range plain {
		b = pack.Int(b, *n)
	}
	for _, t := range times {
		b = pack.Int(b, *t-k.newest)
	}
	sealed := d.sealed.AppendAll(make([]grid.Run, 0, 4))
	b = pack.Len(b, len(sealed))
	for _, r := range sealed {
		b = pack.Int(pack.Int(b, d.open-r.First), r.Count)
	}
	b = pack.Len(b, len(strayed.refused))
	for _, m := range strayed.refused {
		b = pack.Int(b, int64(m))
	}
	var held []heldRow
	if d.hold != nil {
		held = d.hold.rows
	}
	b = pack.Len(b, len(held))
	for _, r := range held {
		b = pack.Bytes(pack.Int(pack.Int(pack.Uint(pack.Int(b, r.time), r.arrival), r.running), r.down), r.values)
	}
	return strayed.jump.Save(b)
}

func (s *saved) loadKey(r *pack.Reader, slot int32, version int) {
	p := (*Pipeline)(s)
	k, d := &p.keys[slot], &p.details[slot]
	k.newest, k.flags, p.ready[slot], d.partial = r.Int(), flags(r.Uint()), r.Bool(), r.Uint()
	var strayed misfits
	plain, times := numbers(k, d, &strayed)
	for _, n := range plain {
		*n = r.Int()
	}
	for _, t := range times {
		*t = k.newest + r.Int()
	}
	if strayed.late+strayed.ahead > 0 {
		*p.misfitsOf(d) = strayed
	}
	for range r.Len() {
		p.extraBytes += d.sealed.Add(grid.Run{First: d.open - r.Int(), Count: r.Int()})
	}
	for range r.Len() {
		p.refuse(d, mark(r.Int()))
	}
	for range r.Len() {
		p.keep(d, heldRow{time: r.Int(), arrival: r.Uint(), running: r.Int(), down: r.Int(), values: append([]byte(nil), r.Bytes()...)})
	}
	if version > 0 {
		p.setJump(d, axis.LoadJump(r))
	}
}
