package window

import "tocsin/engine/axis"

// noteJump looks at a row in place, before it changes its key.
func (p *Pipeline) noteJump(k *key, d *detail, t int64) {
	if d.misfits == nil && k.has(accepted) && uint64(t-k.newest) <= axis.ClockTolerance {
		return
	}
	previous, elapsed := k.newest, p.now.Running-k.heard
	if k.has(accepted) {
		elapsed += p.now.Down - k.down
	} else if d.hold != nil {
		previous = d.hold.top
		p.noteFirstJump(d, t)
	} else {
		return
	}
	if d.hold != nil {
		previous = max(previous, d.hold.top)
		d.jump().Precede(t, p.now)
	}
	p.setJump(d, d.jump().Then(p.Axis.JumpTo(t, previous, elapsed, p.now)))
}

// noteFirstJump looks at a row of a key that holds rows and has accepted none. If those are from
// the future, this one will be accepted first, and they are a jump from it.
func (p *Pipeline) noteFirstJump(d *detail, t int64) {
	if j := p.Axis.JumpTo(d.hold.top, t, 0, p.now); j != nil && j.Future() && d.jump() == nil {
		p.setJump(d, j)
	}
}

// putsRight takes a late row. If it is the second of the clock before a jump, the key's
// windows and sequence calls start afresh, and it returns true.
func (p *Pipeline) putsRight(slot int32, t int64) bool {
	k, d := &p.keys[slot], &p.details[slot]
	j := d.jump()
	if j == nil || !j.Future() && p.isBacklog(k, t) {
		return false
	}
	k.flags |= returning
	if !j.PutsRight(t, k.newest, p.now) {
		return false
	}
	if p.plan.Alerts != nil {
		p.event(Rewound, slot, t)
	}
	p.chunk.ending = ending{due: true, keepsAlerts: true, slot: slot}
	p.flush()
	was, counts := *k, d.misfitsSoFar()
	p.clearKey(slot)
	*k = key{heard: was.heard, flags: was.flags & (listed | quiet)}
	*p.misfitsOf(d) = misfits{late: counts.late, ahead: counts.ahead}
	return true
}
