package window

import (
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

const (
	// clockTolerance is how far apart two lags may be, and still be those of one clock.
	clockTolerance = 300 * second
	// widestZone bounds how far a time without a zone is from UTC if its clock is right.
	widestZone = 15 * hour
)

// Jump is a row that was dated much further on than the time that had passed since its
// key's row before. If the key's clock then comes back, two rows put the key right.
type Jump struct {
	// time is the row's, before that of the row before it, and lag how long after
	// its own time that one was committed.
	time, before, lag int64
	// future is set if the row was dated well after its commit. If it was not, it may
	// as well be a live row that came ahead of a backlog.
	future bool
	// returned is set if the key's last row, at returnedAt, was one of the clock before.
	returned   bool
	returnedAt int64
}

// JumpTo returns the Jump that a row at t makes, or nil. Its key's row before was at
// previous, and was committed that long ago.
func (a *Axis) JumpTo(t, previous, elapsed int64, now spec.Clock) *Jump {
	if !a.Type.Kind.IsTimestamp() || minus(minus(t, previous), elapsed) <= clockTolerance {
		return nil
	}
	lag, future := minus(now.Wall-elapsed, previous), minus(t, now.Wall) > clockTolerance
	wasLive := elapsed > 0 && -widestZone <= lag && lag <= widestZone
	if future && lag >= -clockTolerance || wasLive && (future || a.Type.Kind == column.Timestamp) {
		return &Jump{time: t, before: previous, lag: lag, future: future}
	}
	return nil
}

// Then returns the jump to remember when another, which may be nil, follows j, which may be too.
// Of two in a row it is the first, since that knows the right clock.
func (j *Jump) Then(next *Jump) *Jump {
	j.Interrupt()
	if next == nil || j != nil && j.time == next.before {
		return j
	}
	return next
}

// Interrupt notes a row that is not one of the clock before.
func (j *Jump) Interrupt() {
	if j != nil {
		j.returned = false
	}
}

// PutsRight takes a row at t that is older than its key's newest, and reports whether it
// is the second in a row of the clock before the jump. j may be nil.
func (j *Jump) PutsRight(t, newest int64, now spec.Clock) bool {
	if j == nil {
		return false
	}
	off := minus(minus(now.Wall, t), j.lag)
	fits := newest >= j.time && t >= j.before && minus(newest, t) > clockTolerance && -clockTolerance <= off && off <= clockTolerance
	second := fits && j.returned && t >= j.returnedAt
	j.returned, j.returnedAt = fits, t
	return second
}

// hides reports whether the gap before a row at t is only that of a wrong clock.
func (j *Jump) hides(t int64) bool { return j != nil && j.future && j.time == t }

// Save appends a jump, or nil.
func (j *Jump) Save(b []byte) []byte {
	b = pack.Bool(b, j != nil)
	if j == nil {
		return b
	}
	return pack.Int(pack.Bool(pack.Bool(pack.Int(pack.Int(pack.Int(b, j.time), j.before), j.lag), j.future), j.returned), j.returnedAt)
}

// LoadJump reads what Save wrote.
func LoadJump(r *pack.Reader) *Jump {
	if !r.Bool() {
		return nil
	}
	return &Jump{r.Int(), r.Int(), r.Int(), r.Bool(), r.Bool(), r.Int()}
}

// noteJump looks at a row in place, before it changes its key.
func (p *Pipeline) noteJump(k *key, d *detail, t int64) {
	previous, elapsed := k.newest, p.now.Running-k.heard
	if k.has(accepted) {
		elapsed += p.now.Down - k.down
	} else if d.hold != nil {
		previous = d.hold.top
	} else {
		return
	}
	if d.hold != nil {
		previous = max(previous, d.hold.top)
	}
	p.setJump(d, d.jump().Then(p.Axis.JumpTo(t, previous, elapsed, p.now)))
}

// putsRight takes a late row. If it is the second of the clock before a jump, the key's
// windows and sequence calls start afresh, and it returns true.
func (p *Pipeline) putsRight(slot int32, t int64) bool {
	k, d := &p.keys[slot], &p.details[slot]
	j := d.jump()
	if j == nil || !j.future && p.isBacklog(k, t) {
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
