package alarm

import (
	"cmp"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/storage"
)

// route is a route at work.
type route struct {
	def *catalog.Route
	status
	where   clause
	groupBy []string
}

// place is how far an alarm has come along a route that has told of it.
type place struct {
	route storage.ID
	// steps counts those that have been told, and stepAt is how long the alarm had been due at the last.
	steps, stepAt int64
	// toldAt is the time from which the next reminder is counted.
	toldAt int64
}

// told is a sink that has had a notice of an alarm, and how it last had one of a firing.
type told struct {
	sink         storage.ID
	route, group string
	maxRate      catalog.Rate
	// firing is set until it is told of the end, current until the alarm is no longer due,
	// and failed once it has refused that notice or failed to deliver it.
	firing, current, failed bool
	// in is the commit of that notice. It is not stored.
	in int64
}

// Failed says that a sink has refused the notice that an alarm fires, or has failed for too long to deliver it.
func (b *Board) Failed(sink storage.ID, id int64) {
	if a := b.byID[id]; a != nil && a.toldTo(sink) != nil {
		b.change(a)
		a.toldTo(sink).failed = true
	}
}

func (a *open) toldTo(sink storage.ID) *told {
	if i := slices.IndexFunc(a.told, func(t told) bool { return t.sink == sink }); i >= 0 {
		return &a.told[i]
	}
	return nil
}

func (a *open) placeOn(r *route) *place {
	if i := slices.IndexFunc(a.places, func(p place) bool { return p.route == r.def.ID }); i >= 0 {
		return &a.places[i]
	}
	return nil
}

// dueTime is how long an alarm has been due in all.
func (b *Board) dueTime(a *open) int64 {
	if a.dueSince == 0 {
		return a.dueFor
	}
	return a.dueFor + max(0, b.now-a.dueSince)
}

// followRoutes writes the notices that the touched alarms call for.
func (b *Board) followRoutes() {
	for _, a := range b.touched {
		b.follow(a)
	}
	for _, g := range b.remindedGroups {
		b.takeAlong(g, g.reached)
	}
	for _, g := range b.toldGroups {
		b.takeAlong(g, g.waiting)
	}
}

func (b *Board) follow(a *open) {
	heeded := a.AcknowledgedAt == 0 && a.MutedBy == ""
	due := a.Firing && heeded
	if a.dueSince != 0 && (!due || a.ended) {
		a.dueFor, a.dueSince, a.changed = b.dueTime(a), 0, true
		for i := range a.told {
			a.told[i].current = false
		}
	}
	if a.acknowledged {
		a.dueFor, a.places = 0, nil
		for i := range a.told {
			b.notify(a, &a.told[i], Notice{Event: Acknowledged, Note: a.note, Last: a.closed})
		}
	}
	if a.ended {
		b.tellEnd(a, !a.fired)
	}
	if due && a.dueSince == 0 {
		a.dueSince, a.changed = b.now, true
		for i := range a.places {
			a.places[i].toldAt = b.now
		}
	}
	if due || a.fired && heeded {
		for _, r := range a.routes {
			b.advance(a, r, false)
		}
	}
	if a.fired && !a.Firing {
		b.tellEnd(a, true)
	}
	if a.closed {
		b.countCovers(a, nil)
		b.unlink(a)
	}
	b.file(a)
}

// tellEnd tells the sinks that were told of a firing that it has ended. last is false if another has followed in this commit.
func (b *Board) tellEnd(a *open, last bool) {
	n := Notice{Event: Resolved, Last: last && a.closed}
	if last && a.cause != "" {
		n.Note, n.Unwatched = "no longer watched: "+a.cause, true
	}
	for i := range a.told {
		if t := &a.told[i]; t.firing {
			t.firing, t.current = false, false
			b.notify(a, t, n)
		}
	}
}

// advance takes a due alarm as far along a route as its time allows. If it is taken along
// by its group, it does not wait for its first step, or for its reminder.
func (b *Board) advance(a *open, r *route, takenAlong bool) {
	def, dueTime, p := r.def, b.dueTime(a), a.placeOn(r)
	reminds := p != nil && def.Repeat > 0 && (takenAlong || b.now >= p.toldAt+def.Repeat.Microseconds())
	if p == nil {
		if dueTime < def.Wait.Microseconds() && !takenAlong {
			return
		}
		a.places, a.changed = append(a.places, place{route: def.ID, steps: 1, stepAt: dueTime, toldAt: b.now}), true
		p = a.placeOn(r)
	}
	escalates := int(p.steps) < len(def.Steps) &&
		(dueTime-p.stepAt >= def.Steps[p.steps].After.Microseconds() || b.allFailed(a, def.Steps[p.steps-1]))
	if escalates {
		p.steps, p.stepAt, a.changed = p.steps+1, dueTime, true
	}
	if reminds {
		p.toldAt, a.changed = b.now, true
	}
	for i, step := range def.Steps[:min(int(p.steps), len(def.Steps))] {
		for _, name := range step.Sinks {
			t := a.toldTo(b.rules.sinks[name])
			// A route may escalate to a sink that it has told before.
			again := t != nil && t.in != b.commit && (reminds || escalates && i == int(p.steps)-1 && t.route == def.Name)
			if t == nil || !t.current || again {
				b.tellFiring(a, r, b.rules.sinks[name], reminds)
			}
		}
	}
}

func (b *Board) allFailed(a *open, step catalog.Step) bool {
	return !slices.ContainsFunc(step.Sinks, func(name string) bool {
		t := a.toldTo(b.rules.sinks[name])
		return t == nil || !t.failed
	})
}

func (b *Board) tellFiring(a *open, r *route, sink storage.ID, reminds bool) {
	t, telling := a.toldTo(sink), Again
	if t == nil {
		a.told = append(a.told, told{})
		t, telling = &a.told[len(a.told)-1], First
	} else if t.firing {
		telling = Reminder
	}
	*t = told{sink: sink, route: r.def.Name, group: a.groupOn(r), maxRate: r.def.MaxRate, firing: true, current: true, in: b.commit}
	a.changed = true
	b.notify(a, t, Notice{Event: Firing, Telling: telling})
	if t.group == noGroup {
		return
	}
	g := b.group(groupKey{t.route, t.group})
	if g.toldIn != b.commit {
		g.toldIn, b.toldGroups = b.commit, append(b.toldGroups, g)
	}
	if reminds && g.remindedIn != b.commit {
		g.remindedIn, b.remindedGroups = b.commit, append(b.remindedGroups, g)
	}
}

// notify completes a notice, and adds it to the commit's.
func (b *Board) notify(a *open, t *told, n Notice) {
	if !b.rules.live[t.sink] {
		return
	}
	// The alarm may have changed again within the commit.
	firing := n.Event == Firing || n.Event == Acknowledged && a.Firing
	shown := &a.shown[max(sign(firing), 0)]
	if *shown == nil {
		*shown = new(a.Alarm)
		(*shown).Firing, (*shown).ResolvedAt = firing, 0
		if !firing {
			(*shown).ResolvedAt = cmp.Or(a.ResolvedAt, b.now)
		}
	}
	n.Sink, n.Time, n.Route, n.Group, n.MaxRate, n.Alarm = t.sink, b.now, t.route, t.group, t.maxRate, *shown
	if firing && t.group == noGroup {
		n.StillFiring = 1
	}
	b.notices.add(n)
}

// file puts an alarm in the groups, counts and timers that its state calls for.
func (b *Board) file(a *open) {
	b.regroup(a)
	due := a.dueSince != 0
	if unrouted := due && a.Severity >= spec.Major && a.Engine != OwnEngine && len(a.routes) == 0; unrouted != a.unrouted {
		a.unrouted = unrouted
		b.unrouted[a.Engine] += sign(unrouted)
		if b.unrouted[a.Engine] == 0 {
			delete(b.unrouted, a.Engine)
		}
	}
	next := int64(never)
	if due {
		next = b.nextStep(a)
	}
	if a.timer == nil && next != never {
		a.timer = &timer{ring: func() { b.touch(a) }}
	}
	if a.timer != nil {
		b.timers.set(a.timer, next)
	}
}

// nextStep returns the time of a due alarm's next step or reminder.
func (b *Board) nextStep(a *open) int64 {
	next, start := int64(never), a.dueSince-a.dueFor
	for _, r := range a.routes {
		def, p := r.def, a.placeOn(r)
		if p == nil {
			next = min(next, start+def.Wait.Microseconds())
			continue
		}
		if int(p.steps) < len(def.Steps) {
			next = min(next, start+p.stepAt+def.Steps[p.steps].After.Microseconds())
			if b.allFailed(a, def.Steps[p.steps-1]) { // they had failed on another route
				next = b.now
			}
		}
		if def.Repeat > 0 {
			next = min(next, p.toldAt+def.Repeat.Microseconds())
		}
	}
	return next
}
