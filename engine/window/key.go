package window

import (
	"unsafe"

	"tocsin/engine/axis"
	"tocsin/engine/grid"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

type flags uint16

const (
	// accepted is set once the key has an accepted row.
	accepted flags = 1 << iota
	// placed is set once it has an open pane, and filled while that has rows.
	// Without windows, a key that has a row is always filled.
	placed
	filled
	// drained is set from its first empty window to its next row.
	drained
	// quiet is set from a reported silence to its next accepted row.
	quiet
	// allLate is set while all its rows since lateSince have been late.
	allLate
	// listed is set on an expected key.
	listed
	// exactTimer is set if its timer may be too late for its next row. It is not saved.
	exactTimer
	// returning is set if its last row may have been the first to put a Jump right.
	returning
	// isBacklog is set on a key's second slot.
	isBacklog
	// dismissed is set, while Adopt lasts, on a key that the replacement forgets.
	dismissed

	onGrid = placed | filled | drained
)

// key is the part of a key's state that every row touches.
type key struct {
	// newest is the time of the newest accepted row, and limit the last time that
	// belongs to the open pane.
	newest, limit int64
	// heard is the running time of the last row in place, or else of the key's making.
	heard int64
	// down is the clock's Down when the newest accepted row arrived.
	down  int64
	flags flags
	// touched is the store's Period in which it was last touched, or 0.
	touched uint32
}

func (k *key) has(f flags) bool { return k.flags&f != 0 }

// detail is the rest of a key's state.
type detail struct {
	position
	// first and birth are as in past.
	first int64
	birth mark
	// reported is how long the present silence had lasted when it was last reported.
	reported int64
	hold     *hold
	// misfits is nil until the key has a row out of place, as most never do.
	misfits *misfits
}

// misfits is what a key remembers of its rows out of place.
type misfits struct {
	lateSince, late, ahead int64
	// refused is as in past.
	refused []mark
	jump    *axis.Jump
}

const misfitsBytes, jumpBytes = int64(unsafe.Sizeof(misfits{})), int64(unsafe.Sizeof(axis.Jump{}))

// jump returns the key's last, or nil.
func (d *detail) jump() *axis.Jump {
	if d.misfits == nil {
		return nil
	}
	return d.misfits.jump
}

func (p *Pipeline) setJump(d *detail, j *axis.Jump) {
	if j == nil {
		return
	}
	if d.jump() == nil {
		p.extraBytes += jumpBytes
	}
	p.misfitsOf(d).jump = j
}

// misfitsSoFar returns a copy, to be read.
func (d *detail) misfitsSoFar() misfits {
	if d.misfits == nil {
		return misfits{}
	}
	return *d.misfits
}

// misfitsOf returns a key's own, to be changed.
func (p *Pipeline) misfitsOf(d *detail) *misfits {
	if d.misfits == nil {
		d.misfits = new(misfits)
		p.extraBytes += misfitsBytes
	}
	return d.misfits
}

// position is a key's place on the grid.
type position struct {
	// open is the open pane. Windows up to that number have been closed.
	open   int64
	sealed grid.Runs
	// partial counts the coming windows that start before the key's rows do.
	partial uint64
	// lastEnd is the end of the window that its aggregates' last values are from.
	lastEnd int64
}

// add makes the state of a key that the table has just been given.
func (p *Pipeline) add(slot int32) int32 {
	p.keys, p.details = keystate.Extend(p.keys, int(slot)+1), keystate.Extend(p.details, int(slot)+1)
	p.keys[slot] = key{heard: p.now.Running}
	if p.Table.IsSecond(slot) {
		p.keys[slot].flags = isBacklog
	}
	p.attach(slot)
	p.arm(slot)
	return slot
}

// Stamp returns the time for a row about a key that no evaluation dates: its
// newest time, or else the server's.
func (p *Pipeline) Stamp(slot int32, now spec.Clock) int64 {
	if k := &p.keys[slot]; k.has(accepted) {
		return k.newest
	}
	return p.Axis.Now(now)
}

// Newest returns the time of a key's newest accepted row, and whether it has one.
func (p *Pipeline) Newest(slot int32) (t int64, ok bool) {
	return p.keys[slot].newest, p.keys[slot].has(accepted)
}

// Ready reports whether a key has closed a window.
func (p *Pipeline) Ready(slot int32) bool { return p.ready[slot] }

// resolve ends a key's firing alerts, and returns the number of rows written. Nothing
// of the key may be pending.
func (p *Pipeline) resolve(slot int32, stamp int64, cause spec.Cause) (written int64) {
	if p.plan.Alerts != nil {
		written = p.plan.Alerts.Resolve(slot, stamp, cause, p.out)
		p.stats.RowsOut += written
	}
	return written
}

// restart makes a key as good as new, after all that is pending. Unless it is
// removed, it keeps its slot and stays listed.
func (p *Pipeline) restart(slot int32, remove bool, cause spec.Cause) {
	p.store.Touch(slot)
	p.chunk.ending = ending{due: true, removed: remove, cause: cause, slot: slot, stamp: p.Stamp(slot, p.now)}
	p.flush()
	kept := p.keys[slot].flags & (listed | isBacklog)
	p.clearKey(slot)
	p.keys[slot] = key{heard: p.now.Running, flags: kept}
}

// clearKey clears the part of a key's state that planning uses, and clearKernels and clearAlerts the rest.
func (p *Pipeline) clearKey(slot int32) {
	p.extraBytes -= p.details[slot].size()
	p.keys[slot], p.details[slot] = key{}, detail{}
	p.lookups.SetSent(slot, false)
}

func (p *Pipeline) clearKernels(slot int32) {
	for _, s := range p.kept {
		s.Clear(slot)
	}
	p.recall.clear(slot)
	p.ready[slot] = false
}

func (p *Pipeline) clearAlerts(slot int32) {
	if p.plan.Alerts != nil {
		p.plan.Alerts.Clear(slot)
	}
}

func (d *detail) size() int64 {
	size := d.sealed.Size()
	if d.misfits != nil {
		size += misfitsBytes + 8*int64(len(d.misfits.refused))
	}
	if d.jump() != nil {
		size += jumpBytes
	}
	if d.hold != nil {
		for i := range d.hold.rows {
			size += d.hold.rows[i].size()
		}
	}
	return size
}

// forget removes a key. An expected one starts afresh instead.
func (p *Pipeline) forget(slot int32, cause spec.Cause) {
	expected := p.keys[slot].has(listed)
	p.restart(slot, !expected, cause)
	if expected {
		p.arm(slot)
	}
}

// forgetBoth forgets a key, and its backlog if it has one.
func (p *Pipeline) forgetBoth(slot int32, cause spec.Cause) {
	second := p.secondOf(slot)
	p.forget(slot, cause)
	if second != keystate.NoSlot {
		p.forget(second, cause)
	}
}

// Reset implements spec.Engine.
func (p *Pipeline) Reset(key *column.Batch, now spec.Clock, out *spec.Output) {
	if key == nil {
		p.visitAll(resetCall, now, out, func(slot int32) { p.forget(slot, spec.KeyReset) })
		return
	}
	if p.begin(resetCall, now, out) {
		if slot := p.Table.Find(key, 0); slot != keystate.NoSlot {
			p.forgetBoth(slot, spec.KeyReset)
		}
	}
	p.end()
}

// Resolve implements spec.Engine. A silence that was written as resolved is
// reported again if it lasts.
func (p *Pipeline) Resolve(now spec.Clock, out *spec.Output) {
	p.visitAll(resolveCall, now, out, func(slot int32) {
		p.store.Touch(slot)
		written := p.resolve(slot, p.Stamp(slot, now), spec.EngineDropped)
		if written > 0 {
			p.details[slot].reported = 0
			p.arm(slot)
		}
	})
}

// Expect implements spec.Engine. Listed keys are not subject to max_keys or key_ttl.
func (p *Pipeline) Expect(keys *column.Batch, list bool, now spec.Clock, out *spec.Output) {
	if keys == nil {
		p.visitAll(expectCall, now, out, func(slot int32) { p.setListed(slot, list) })
		return
	}
	p.begin(expectCall, now, out)
	for c := &p.call; c.row < keys.Len() && !out.Full(); c.row++ {
		if slot := p.Table.Find(keys, c.row); slot != keystate.NoSlot {
			p.setListed(slot, list)
		} else if list && p.traced == nil {
			p.setListed(p.add(p.store.Add(keys, c.row)), true)
		}
	}
	p.end()
}

// Listed implements spec.Lister.
func (p *Pipeline) Listed() *column.Batch {
	keys := column.NewBatch(p.Table.Columns)
	for _, slot := range p.Table.Ordered() {
		if p.keys[slot].has(listed) {
			p.Table.Append(keys.Columns, slot)
		}
	}
	return keys
}

func (p *Pipeline) setListed(slot int32, list bool) {
	k, d := &p.keys[slot], &p.details[slot]
	if k.has(listed) == list {
		return
	}
	p.store.Touch(slot)
	k.flags ^= listed
	unheard := !k.has(accepted) && d.hold == nil
	switch {
	case list && unheard:
		k.heard = p.now.Running
	case unheard && d.misfits == nil:
		p.forget(slot, spec.KeyRetired)
		return
	case !p.watched(slot):
		p.retire(slot)
	}
	p.arm(slot)
}

// watched reports whether a key's silences are reported.
func (p *Pipeline) watched(slot int32) bool {
	k := &p.keys[slot]
	return len(p.plan.Silences) > 0 && (!p.plan.Expected || k.has(listed)) && !k.has(isBacklog)
}

// retire ends the silence, if any, of a key that is no longer watched.
func (p *Pipeline) retire(slot int32) {
	if k := &p.keys[slot]; k.has(quiet) {
		k.flags &^= quiet
		p.details[slot].reported = 0
		p.event(Retired, slot, p.Stamp(slot, p.now))
	}
}
