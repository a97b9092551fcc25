package window

import (
	"tocsin/engine/axis"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
)

// A key's backlog is judged in its second slot, which has windows, calls and alerts like
// any other. It holds no rows back and has one timer, which ends it after backlogIdle.
const backlogIdle = 60 * axis.Second

// isBacklog reports whether a late row is young enough for its key's backlog.
func (p *Pipeline) isBacklog(k *key, t int64) bool {
	return p.backlog > 0 && p.Axis.Elapsed(t, k.newest) <= p.backlog
}

// secondOf returns the slot of a key's backlog, or NoSlot if it has none.
func (p *Pipeline) secondOf(slot int32) int32 { return p.Table.Second(p.Table.Packed(slot)) }

// backlogSlot returns the slot for a late row of a key, or NoSlot if it is merely late.
func (p *Pipeline) backlogSlot(slot int32, t int64) int32 {
	if !p.isBacklog(&p.keys[slot], t) {
		return keystate.NoSlot
	}
	second := p.secondOf(slot)
	if second == keystate.NoSlot && p.now.Limit == spec.Unlimited {
		second = p.add(p.store.AddSecond(slot))
	}
	return second
}

// acceptBacklog plans all that comes before a row of a backlog.
func (p *Pipeline) acceptBacklog(slot int32, row int, t int64) {
	p.store.Touch(slot)
	k := &p.keys[slot]
	if k.has(accepted) && (t < k.newest || p.now.Running-k.heard >= backlogIdle) {
		p.endBacklog(slot, false)
	}
	if !k.has(accepted) {
		p.details[slot].birth = p.mark(row, t)
	}
	p.stats.Backlog++
	k.heard = p.now.Running
	p.accept(slot, t, p.now.Down)
	p.arm(slot)
}

// endBacklog closes the windows that hold a backlog's rows, and resolves its alerts.
func (p *Pipeline) endBacklog(slot int32, remove bool) {
	if p.keys[slot].has(placed) {
		p.closeUpTo(slot, p.Axis.Highest)
	}
	p.restart(slot, remove, "")
}
