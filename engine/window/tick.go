package window

import (
	"math"
	"slices"

	"tocsin/engine/axis"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
)

// Tick implements spec.Engine. Each key that is due has its held rows accepted, its alerts' timers
// run, its windows closed, its silence reported and its time to live checked, in that
// order. A key that holds rows keeps its windows open, and lives on.
func (p *Pipeline) Tick(now spec.Clock, out *spec.Output) bool {
	isNew := p.begin(tickCall, now, out)
	if isNew {
		p.call.unvisited = p.dueKeys()
	}
	changed := !isNew || len(p.call.unvisited) > 0
	p.visit(p.attend)
	p.end()
	return changed
}

// dueKeys takes away the timers of the keys that need attention now, and returns those in order.
func (p *Pipeline) dueKeys() []int32 {
	due := slices.DeleteFunc(p.timers.TakeDue(nil, p.now.Running), func(slot int32) bool {
		// A backlog's timer may have passed with its slot to a key that must have none.
		if !p.Table.Live(slot) || !p.timed && !p.keys[slot].has(isBacklog) {
			return true
		}
		p.details[slot].hold.findOldest()
		return p.rearm(slot) > p.now.Running
	})
	slices.SortFunc(due, p.Table.Compare)
	return due
}

// attend does what is due for a key. It returns false if that must be taken up again.
func (p *Pipeline) attend(slot int32) (done bool) {
	if !p.Table.Live(slot) {
		return true // a backlog that has ended with its key
	}
	p.store.Touch(slot)
	if !p.releaseExpired(slot) || !p.learnValues() {
		return false
	}
	k := &p.keys[slot]
	idle := p.now.Running - k.heard
	if k.has(isBacklog) {
		p.endBacklog(slot, true)
		return true
	}
	if k.has(accepted) && p.details[slot].hold == nil {
		p.reach(slot, p.Axis.Add(k.newest, idle))
	}
	if idle >= p.closesAfter(slot) {
		p.closeUpTo(slot, p.Axis.Add(k.newest, idle))
	}
	if p.watched(slot) {
		p.reportSilence(slot, idle)
	} else {
		p.retire(slot)
	}
	if idle >= p.expiresAfter(slot) {
		p.expire(slot)
	} else {
		p.rearm(slot)
	}
	return true
}

// expire forgets an idle key. Its backlog ends first, so that no window of that goes unjudged.
func (p *Pipeline) expire(slot int32) {
	if second := p.secondOf(slot); second != keystate.NoSlot {
		p.store.Touch(second)
		p.endBacklog(second, true)
	}
	p.forget(slot, spec.KeyExpired)
}

// Finish implements spec.Engine. It visits each key twice: all held rows are
// accepted before any silence is reported.
func (p *Pipeline) Finish(out *spec.Output) {
	c := &p.call
	if p.begin(finishCall, p.now, out) {
		c.listTwice(p.Table.Ordered())
		c.newest = math.MinInt64
		if p.traced != nil {
			c.newest = p.traced.othersNewest
		}
	}
	p.visit(func(slot int32) (done bool) {
		p.store.Touch(slot)
		k := &p.keys[slot]
		if c.onFirstVisit() {
			done = p.releaseWhile(slot, func(*hold) bool { return true })
			if k.has(accepted) {
				c.newest = max(c.newest, k.newest)
			}
			return done
		}
		switch {
		case k.has(isBacklog):
			p.endBacklog(slot, true)
		case k.has(accepted):
			p.reach(slot, c.newest)
			if p.watched(slot) {
				p.reportSilence(slot, p.Axis.Elapsed(k.newest, c.newest))
			}
		}
		return true
	})
	p.end()
}

// arm sets a key's timer early enough for whatever plain rows may follow.
func (p *Pipeline) arm(slot int32) {
	if p.timed || p.keys[slot].has(isBacklog) {
		p.timers.Set(slot, p.due(slot, min(p.closesAfter(slot), orNever(p.closeIdle))))
	}
}

// Wake makes sure that a key's timer is early enough for its Alerts, whose Due may have changed.
func (p *Pipeline) Wake(slot int32) { p.arm(slot) }

// rearm returns exactly when a key whose alarm has exactTimer is next due, and sets
// the timer if that is still to come.
func (p *Pipeline) rearm(slot int32) int64 {
	p.keys[slot].flags |= exactTimer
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
	if k.has(isBacklog) {
		return axis.Plus(k.heard, backlogIdle)
	}
	idle := min(closes, p.expiresAfter(slot))
	if p.clocked && k.has(accepted) && d.hold == nil {
		if due := p.plan.Alerts.Due(slot); due != keystate.Never {
			idle = min(idle, max(p.Axis.Elapsed(k.newest, due), 0))
		}
	}
	if p.watched(slot) {
		idle = min(idle, axis.Plus(p.silenceFrom(slot, d.reported), 1))
	} else if k.has(quiet) {
		idle = 0
	}
	at := int64(keystate.Never)
	if idle != keystate.Never {
		at = axis.Plus(k.heard, idle)
	}
	if d.hold != nil {
		at = min(at, axis.Plus(d.hold.oldest, p.lateness))
	}
	return at
}

func (p *Pipeline) reportSilence(slot int32, span int64) {
	k, d := &p.keys[slot], &p.details[slot]
	if span <= p.silenceFrom(slot, d.reported) {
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
	if p.KeyTTL == 0 {
		return keystate.Never
	}
	return p.timeToLive(slot)
}

func (p *Pipeline) timeToLive(slot int32) int64 {
	if p.keys[slot].has(listed) || p.details[slot].hold != nil {
		return keystate.Never
	}
	ttl := p.KeyTTL
	if p.lookups != nil && p.watched(slot) {
		// A looked-up silence may be the longer, and must not go unreported.
		for _, d := range p.plan.Silences {
			ttl = max(ttl, axis.Plus(p.Span(d, slot), 1))
		}
	}
	return ttl
}

// closesAfter returns the idle time after which a key's next window is closed, or Never.
func (p *Pipeline) closesAfter(slot int32) int64 {
	k := &p.keys[slot]
	if p.closeIdle == 0 || !k.has(placed) || p.details[slot].hold != nil || p.closable(slot) == 0 {
		return keystate.Never
	}
	end := axis.Plus(k.limit, 1-p.grid.Right)
	if !p.Axis.Finite(end) {
		return keystate.Never
	}
	return max(p.closeIdle, p.Axis.Elapsed(k.newest, end))
}

// closable counts the windows that a timer can still close: those that hold the
// key's newest row, those in which a value lasts, and the first empty one if that is
// asked for. Going further would judge the key's clock by the server's.
func (p *Pipeline) closable(slot int32) uint64 {
	n := p.grid.Panes
	if !p.keys[slot].has(isBacklog) {
		n += min(p.lastingPanes(slot), maxFilled)
		if p.emptyFirst {
			n++
		}
	}
	pane, _ := p.grid.Locate(p.keys[slot].newest)
	return n - min(n, uint64(p.details[slot].open-pane))
}

// closeUpTo closes a key's windows that end at or before t.
func (p *Pipeline) closeUpTo(slot int32, t int64) {
	p.skip(slot, min(uint64(p.grid.LastEnded(t)-p.details[slot].open), p.closable(slot)))
}

// skip closes a key's next n windows with no row to follow them.
func (p *Pipeline) skip(slot int32, n uint64) {
	p.advance(slot, n)
	k := &p.keys[slot]
	k.limit = p.grid.Limit(p.details[slot].open, k.limit, n)
}
