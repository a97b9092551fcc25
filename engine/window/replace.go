package window

import (
	"math"
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/pack"
)

// inheritance says what a replacement keeps.
type inheritance struct {
	sameWindows bool
	// For each call, its place in the old program, or -1 if it is new.
	aggregates, sequences []int
}

func (p *Pipeline) inherit(old *Pipeline) inheritance {
	a, b := p.plan.Language, old.plan.Language
	match := func(calls, olds []*expr.Call, possible bool) (places []int) {
		possible = possible && a.DolphinDB == b.DolphinDB && a.Zone.String() == b.Zone.String()
		for _, c := range calls {
			possible := possible && (!lasts(c) || p.timeline.Hold == old.timeline.Hold)
			places = append(places, slices.IndexFunc(olds, func(o *expr.Call) bool { return possible && o.Identity == c.Identity }))
		}
		return places
	}
	same := p.grid.sameWindows(&old.grid) && (p.grid.phase == old.grid.phase || !old.grid.fixed)
	return inheritance{
		sameWindows: same,
		aggregates:  match(p.plan.Program.Aggregates, old.plan.Program.Aggregates, same),
		sequences:   match(p.plan.Program.Sequences, old.plan.Program.Sequences, true),
	}
}

// keepOrigin takes the old origin, unless the definition names one. It returns
// false if rows have already been put on another grid.
func (p *Pipeline) keepOrigin(old *Pipeline) bool {
	before := p.grid
	if old.grid.fixed && !p.grid.given {
		p.grid.fix(old.grid.origin)
	}
	return !before.fixed || before.phase == p.grid.phase
}

// Succeed is spec.Engine's, for the pipeline of the engine being replaced.
func (p *Pipeline) Succeed(old *Pipeline) spec.History {
	p.keepOrigin(old)
	p.refill = &refill{own: p.admission, since: keystate.Never}
	p.admission = old.admission
	p.MaxKeys = keystate.MaxSlots

	kept, program := p.inherit(old), p.plan.Program
	// A sequence call reaches back by rows, so to any time.
	var needed, everything, lastValues bool
	for i, place := range kept.sequences {
		everything = everything || place < 0 && !program.Sequences[i].Unbounded
	}
	for i, place := range kept.aggregates {
		if place < 0 {
			needed = true
			everything = everything || program.Aggregates[i].ReadsSequence || program.Aggregates[i].OverTime != nil
			lastValues = lastValues || p.aggregates[i].mixed || p.plan.Fill == FillPrevious
		}
	}
	if !needed && !everything {
		return spec.History{}
	}
	everything = everything || !p.grid.fixed || lastValues && !kept.sameWindows
	// Two windows back, so that the first rows read do not make a needed one partial.
	reach := plus(product(p.grid.size, 2), p.grid.step)
	for _, slot := range old.Table.Ordered() {
		k, d := &old.keys[slot], &old.details[slot]
		first := d.first
		if !k.has(accepted) && d.hold != nil {
			first = d.hold.rows[0].time
		} else if !k.has(accepted) {
			continue
		}
		since := first
		switch {
		case everything || !k.has(accepted):
		case kept.sameWindows && old.ready[slot]:
			since = max(first, minus(min(k.newest, d.lastEnd), reach))
		case !kept.sameWindows:
			since = max(first, minus(k.newest, reach))
		}
		p.add(p.store.AddPacked(old.Table.Packed(slot)))
		p.refill.pasts = append(p.refill.pasts, past{first, d.birth, slices.Clone(d.misfitsSoFar().refused)})
		p.refill.since = min(p.refill.since, since)
	}
	p.grow()
	return spec.History{Needed: true, Since: p.refill.since}
}

// refilled is how far the stored rows have filled one of the old engine's keys.
type refilled struct {
	// slot is the key's in the replacement, or NoSlot if its state there is of no use.
	slot int32
	lack
}

// Adopt is spec.Engine's, after Succeed. The engine has moved its Alerts, whose
// slots are the old ones, and has written that many rows.
func (p *Pipeline) Adopt(old *Pipeline, whole bool, written int64, now spec.Clock, out *spec.Output) {
	if p.begin(adoptCall, now, out) {
		p.call.unvisited = p.takeOver(old, whole)
		p.stats.RowsOut += written
	}
	p.visit(func(slot int32) (done bool) {
		p.store.Touch(slot)
		if !p.releaseOvertaken(slot) {
			return false
		}
		p.arm(slot)
		if !p.plan.Expected {
			p.setListed(slot, false)
		}
		return true
	})
	p.end()
}

// takeOver makes old's keys the pipeline's own, and returns their slots in order.
func (p *Pipeline) takeOver(old *Pipeline, whole bool) []int32 {
	usable := p.keepOrigin(old)
	kept := p.inherit(old)
	slots := old.Table.Ordered()
	var sources []refilled
	if slices.Contains(kept.aggregates, -1) || slices.Contains(kept.sequences, -1) {
		sources = make([]refilled, old.Table.Slots())
		for _, slot := range slots {
			sources[slot] = p.catchUp(old, slot, kept.sameWindows, usable, whole)
		}
		p.flush()
	}
	p.adoptCalls(old, kept, slots, sources)
	if !kept.sameWindows {
		p.adoptPositions(old, slots, sources)
	}
	p.Table, p.keys, p.details, p.ready, p.extraBytes = old.Table, old.keys, old.details, old.ready, old.extraBytes
	p.stats, p.admission, p.refill, p.timers = old.stats, p.refill.own, nil, keystate.Timers{}
	p.base = old.base
	p.assemble()
	p.store = keystate.NewStore(p.Table, (*saved)(p))
	for _, slot := range slots {
		p.keys[slot].touched, p.details[slot].reported = 0, 0
	}
	return slots
}

// catchUp brings the replacement's state for a key to where the old engine's is,
// which timers have moved as well as rows.
func (p *Pipeline) catchUp(old *Pipeline, slot int32, sameWindows, usable, whole bool) refilled {
	was, wasDetail := &old.keys[slot], &old.details[slot]
	nothing := refilled{keystate.NoSlot, lack{from: math.MinInt64}}
	if !was.has(accepted) {
		return nothing
	}
	nothing.from = plus(was.newest, 1)
	if sameWindows {
		nothing.panes = int32(wasDetail.sealed.panes())
	}
	mine := p.Table.FindPacked(old.Table.Packed(slot))
	if mine == keystate.NoSlot || !usable {
		return nothing
	}
	k, d := &p.keys[mine], &p.details[mine]
	for d.hold != nil && d.hold.rows[0].time <= was.newest && (wasDetail.hold == nil || len(d.hold.rows) > len(wasDetail.hold.rows)) {
		p.release(mine)
	}
	reborn := int(mine) < len(p.refill.pasts) && p.refill.pasts[mine].birth != wasDetail.birth
	if reborn || !k.has(accepted) || k.newest != was.newest || d.first < wasDetail.first {
		return nothing
	}
	got := refilled{mine, lack{from: math.MinInt64}}
	// Of the rows before since, any may have been left out.
	unread := p.refill.since > wasDetail.first
	if unread {
		got.from = min(p.refill.since, nothing.from)
	}
	if d.first > wasDetail.first && (!whole || !unread) {
		got.from = max(got.from, d.first)
	}
	if !sameWindows || !p.grid.windowed() {
		return got
	}
	if !was.has(placed) {
		return nothing
	}
	p.skip(mine, uint64(wasDetail.open-d.open))
	switch missing := int32(wasDetail.sealed.panes() - d.sealed.panes()); {
	case wasDetail.sealed.endsWith(&d.sealed):
		got.panes = missing
	case d.sealed.endsWith(&wasDetail.sealed):
		p.step(mine, false, -missing, false)
	default:
		return nothing
	}
	return got
}

// adoptCalls takes over the calls that remain, and moves the new ones to the old slots.
func (p *Pipeline) adoptCalls(old *Pipeline, kept inheritance, slots []int32, sources []refilled) {
	var b []byte
	move := func(to, from aggregate.State) {
		to.Grow(old.Table.Slots())
		for _, slot := range slots {
			if source := sources[slot].slot; source != keystate.NoSlot {
				b = from.Save(b[:0], source)
				to.Load(pack.NewReader(b), slot)
			}
		}
	}
	for i, c := range p.plan.Program.Sequences {
		if place := kept.sequences[i]; place >= 0 {
			p.sequences[i] = old.sequences[place]
			continue
		}
		s := c.NewSequence()
		if !c.Unbounded {
			move(s, p.sequences[i])
		}
		p.sequences[i] = s
	}
	for i, c := range p.plan.Program.Aggregates {
		if place := kept.aggregates[i]; place >= 0 {
			p.aggregates[i] = old.aggregates[place]
			continue
		}
		a := newCall(c, &p.grid)
		move(a, p.aggregates[i])
		p.aggregates[i] = a
		for _, slot := range slots {
			source := sources[slot]
			if source.lack != (lack{from: math.MinInt64}) {
				a.lacks[slot] = source.lack
			}
			if source.slot != keystate.NoSlot && p.Start(p.details[source.slot].lastEnd) < source.from {
				a.clearLast(slot)
			}
		}
	}
}

// adoptPositions puts the old keys on the replacement's grid.
func (p *Pipeline) adoptPositions(old *Pipeline, slots []int32, sources []refilled) {
	for _, slot := range slots {
		k, d := &old.keys[slot], &old.details[slot]
		old.extraBytes -= d.sealed.size()
		k.flags &^= onGrid
		d.position, old.ready[slot] = position{}, false
		if !p.grid.windowed() || sources[slot].slot == keystate.NoSlot {
			continue
		}
		mine := sources[slot].slot
		k.flags |= p.keys[mine].flags & onGrid
		k.limit, d.position, old.ready[slot] = p.keys[mine].limit, p.details[mine].position, p.ready[mine]
		old.extraBytes += d.sealed.size()
	}
}
