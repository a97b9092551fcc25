package window

import (
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// Save implements spec.Engine.
func (p *Pipeline) Save() spec.Saver { return p.checkpoints.Save() }

// Load implements spec.Engine.
func (p *Pipeline) Load(piece []byte) error { return p.checkpoints.Load(piece) }

// Rebase implements spec.Engine.
func (p *Pipeline) Rebase(saved, now spec.Clock) {
	running, down := now.Running-saved.Running, now.Down-saved.Down
	p.timers = keystate.Timers{}
	for slot := range int32(p.Table.Slots()) {
		if !p.Table.Live(slot) {
			continue
		}
		p.checkpoints.Touch(slot)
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

// saved is a Pipeline as its Checkpoints see it.
type saved Pipeline

// shape lists what the layout of the state depends on.
func (s *saved) shape() []int64 {
	return []int64{s.grid.size, s.grid.step, int64(len(s.Table.Columns)), int64(len(s.aggregates)), int64(len(s.kept))}
}

func (s *saved) SaveHeader(b []byte) []byte {
	for _, n := range s.shape() {
		b = pack.Int(b, n)
	}
	return keystate.SaveStats(pack.Int(pack.Bool(b, s.grid.fixed), s.grid.origin), &s.stats)
}

func (s *saved) LoadHeader(r *pack.Reader) {
	for _, n := range s.shape() {
		if r.Int() != n {
			r.Fail()
		}
	}
	if fixed, origin := r.Bool(), r.Int(); fixed {
		s.grid.fix(origin)
	}
	keystate.LoadStats(r, &s.stats)
}

// numbers lists the numbers of a key's state. Those in times are saved as a
// distance from newest, which is short.
func numbers(k *key, d *detail, m *misfits) (plain [8]*int64, times [3]*int64) {
	return [...]*int64{&k.heard, &k.down, &d.open, &d.reported, &m.lateSince, &m.late, &m.ahead, (*int64)(&d.birth)},
		[...]*int64{&k.limit, &d.first, &d.lastEnd}
}

func (s *saved) SaveKey(b []byte, slot int32) []byte {
	k, d := &s.keys[slot], &s.details[slot]
	b = pack.Uint(pack.Bool(pack.Uint(pack.Int(b, k.newest), uint64(k.flags&^rung)), s.ready[slot]), d.partial)
	strayed := d.misfitsSoFar()
	plain, times := numbers(k, d, &strayed)
	for _, n := range plain {
		b = pack.Int(b, *n)
	}
	for _, t := range times {
		b = pack.Int(b, *t-k.newest)
	}
	sealed := d.sealed.appendAll(make([]run, 0, 4))
	b = pack.Len(b, len(sealed))
	for _, r := range sealed {
		b = pack.Int(pack.Int(b, d.open-r.first), r.count)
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
	for _, state := range s.kept {
		b = state.Save(b, slot)
	}
	return b
}

func (s *saved) LoadKey(r *pack.Reader, slot int32) {
	p := (*Pipeline)(s)
	p.keys, p.details = keystate.Extend(p.keys, int(slot)+1), keystate.Extend(p.details, int(slot)+1)
	p.grow()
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
		p.loose += d.sealed.add(run{first: d.open - r.Int(), count: r.Int()})
	}
	for range r.Len() {
		p.refuse(d, mark(r.Int()))
	}
	for range r.Len() {
		p.keep(d, heldRow{time: r.Int(), arrival: r.Uint(), running: r.Int(), down: r.Int(), values: append([]byte(nil), r.Bytes()...)})
	}
	for _, state := range p.kept {
		state.Load(r, slot)
	}
	p.arm(slot)
}
