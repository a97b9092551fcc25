package window

import (
	"math"
	"slices"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
)

// Tick implements spec.Engine. Each key that is due has its held rows accepted,
// its windows closed, its silence reported and its time to live checked, in that
// order. A key that holds rows keeps its windows open, and lives on.
func (p *Pipeline) Tick(now spec.Clock, out *spec.Output) bool {
	p.begin(now, out)
	defer p.end()
	due := slices.DeleteFunc(p.timers.Ring(nil, now.Running), func(slot int32) bool {
		if !p.Table.Live(slot) {
			return true
		}
		p.details[slot].hold.findOldest()
		return p.rearm(slot) > now.Running
	})
	slices.SortFunc(due, p.Table.Compare)
	for _, slot := range due {
		p.checkpoints.Touch(slot)
		p.releaseExpired(slot)
		k := &p.keys[slot]
		idle := now.Running - k.heard
		if idle >= p.closesAfter(slot) {
			p.closeUpTo(slot, p.Axis.Add(k.newest, idle))
		}
		if p.watched(k) {
			p.reportSilence(slot, idle)
		} else {
			p.retire(slot)
		}
		if idle >= p.expiresAfter(slot) {
			p.forget(slot)
		} else {
			p.rearm(slot)
		}
	}
	return len(due) > 0
}

// Finish implements spec.Engine.
func (p *Pipeline) Finish(out *spec.Output) {
	p.begin(p.now, out)
	defer p.end()
	slots, newest := p.Table.Ordered(), int64(math.MinInt64)
	for _, slot := range slots {
		p.checkpoints.Touch(slot)
		for p.details[slot].hold != nil {
			p.release(slot)
		}
		if k := &p.keys[slot]; k.has(accepted) {
			newest = max(newest, k.newest)
		}
	}
	for _, slot := range slots {
		if k := &p.keys[slot]; k.has(accepted) && p.watched(k) {
			p.reportSilence(slot, p.Axis.Elapsed(k.newest, newest))
		}
	}
}

// arm sets a key's alarm early enough for whatever plain rows may follow.
func (p *Pipeline) arm(slot int32) {
	if p.timed {
		p.timers.Set(slot, p.due(slot, min(p.closesAfter(slot), orNever(p.closeIdle))))
	}
}

// rearm returns exactly when a key whose alarm has rung is next due, and sets
// the alarm if that is still to come.
func (p *Pipeline) rearm(slot int32) int64 {
	p.keys[slot].flags |= rung
	at := p.due(slot, p.closesAfter(slot))
	if at > p.now.Running {
		p.timers.Set(slot, at)
	}
	return at
}

// orNever reads an option's zero as Never.
func orNever(duration int64) int64 {
	if duration == 0 {
		return keystate.Never
	}
	return duration
}

// due returns the running time at which a key next needs attention, given the
// idle time after which it closes a window.
func (p *Pipeline) due(slot int32, closes int64) int64 {
	k, d := &p.keys[slot], &p.details[slot]
	idle := min(closes, p.expiresAfter(slot))
	if p.watched(k) {
		idle = min(idle, plus(p.nextSilence(d), 1))
	} else if k.has(quiet) {
		idle = 0
	}
	at := int64(keystate.Never)
	if idle != keystate.Never {
		at = plus(k.heard, idle)
	}
	if d.hold != nil {
		at = min(at, plus(d.hold.oldest, p.lateness))
	}
	return at
}

// nextSilence returns the shortest duration that has not been reported, or Never.
func (p *Pipeline) nextSilence(d *detail) int64 {
	if i, _ := slices.BinarySearch(p.plan.Silences, d.reported); i < len(p.plan.Silences) {
		return p.plan.Silences[i]
	}
	return keystate.Never
}

func (p *Pipeline) reportSilence(slot int32, span int64) {
	k, d := &p.keys[slot], &p.details[slot]
	if span <= p.nextSilence(d) {
		return
	}
	kind := Absent
	if k.has(accepted) {
		kind = Quiet
	}
	p.event(kind, slot, p.Stamp(slot, p.now)).Span = span
	k.flags |= quiet
	d.reported = span
}

// expiresAfter returns the idle time after which a key is forgotten, or Never.
func (p *Pipeline) expiresAfter(slot int32) int64 {
	if p.keys[slot].has(listed) || p.details[slot].hold != nil {
		return keystate.Never
	}
	return orNever(p.KeyTTL)
}

// closesAfter returns the idle time after which a key's next window is closed, or Never.
func (p *Pipeline) closesAfter(slot int32) int64 {
	k := &p.keys[slot]
	if p.closeIdle == 0 || !k.has(placed) || p.details[slot].hold != nil || p.closable(slot) == 0 {
		return keystate.Never
	}
	end := plus(k.limit, 1-p.grid.right)
	if !p.Axis.Finite(end) {
		return keystate.Never
	}
	return max(p.closeIdle, p.Axis.Elapsed(k.newest, end))
}

// closable counts the windows that a timer can still close: those that hold the
// key's newest row, and the first empty one if that is asked for. Going further
// would judge the key's clock by the server's.
func (p *Pipeline) closable(slot int32) uint64 {
	n := p.grid.panes
	if p.emptyFirst {
		n++
	}
	pane, _ := p.grid.locate(p.keys[slot].newest)
	return n - min(n, uint64(p.details[slot].open-pane))
}

// closeUpTo closes a key's windows that end at or before t.
func (p *Pipeline) closeUpTo(slot int32, t int64) {
	p.skip(slot, min(uint64(p.grid.lastEnded(t)-p.details[slot].open), p.closable(slot)))
}

// skip closes a key's next n windows with no row to follow them.
func (p *Pipeline) skip(slot int32, n uint64) {
	p.advance(slot, n)
	k := &p.keys[slot]
	k.limit = plus(k.limit, product(int64(n), p.grid.step))
}
