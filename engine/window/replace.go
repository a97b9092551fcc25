package window

import (
	"math"
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/axis"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/pack"
)

// inheritance says what a replacement keeps.
type inheritance struct {
	// sameRows is set if WHERE and LOOKUP stay, and sameWindows if sameGrid is too.
	sameRows, sameGrid, sameWindows bool
	// For each call, its place in the old program, or -1 if it is new.
	aggregates, sequences []int
}

func (p *Pipeline) inherit(old *Pipeline) inheritance {
	a, b := p.plan.Language, old.plan.Language
	sameLanguage := a.DolphinDB == b.DolphinDB && a.Zone.String() == b.Zone.String()
	match := func(calls, olds []*expr.Call, possible bool) (places []int) {
		possible = possible && sameLanguage
		for _, c := range calls {
			possible := possible && (!lasts(c) || p.timeline.Hold == old.timeline.Hold)
			places = append(places, slices.IndexFunc(olds, func(o *expr.Call) bool { return possible && o.Identity == c.Identity }))
		}
		return places
	}
	same := p.grid.SameWindows(&old.grid) && (p.grid.Phase == old.grid.Phase || !old.grid.Fixed)
	sameRows := where.Same(p.where, old.where) && p.tables.Same(old.tables) && (p.where == nil || sameLanguage)
	return inheritance{
		sameRows: sameRows, sameGrid: same, sameWindows: same && sameRows,
		aggregates: match(p.plan.Program.Aggregates, old.plan.Program.Aggregates, same && sameRows),
		sequences:  match(p.plan.Program.Sequences, old.plan.Program.Sequences, sameRows),
	}
}

// keepOrigin takes the old origin, unless the definition names one. It returns
// false if rows have already been put on another grid.
func (p *Pipeline) keepOrigin(old *Pipeline) bool {
	before := p.grid
	if old.grid.Fixed && !p.grid.Given {
		p.grid.Fix(old.grid.Origin)
	}
	return !before.Fixed || before.Phase == p.grid.Phase
}

// Succeed is spec.Engine's, for the pipeline of the engine being replaced. During the Adopted
// events, RecallRow and RecallWindow also give the items in rows and windows.
func (p *Pipeline) Succeed(old *Pipeline, rows, windows []expr.Evidence) spec.History {
	p.recall.rows.Borrow(rows)
	p.recall.windows.Borrow(windows)
	p.keepOrigin(old)
	p.refill = &refill{own: p.admission, since: keystate.Never}
	p.refill.uncertain = old.where != nil && len(old.where.Lookups) > 0
	if !p.refill.uncertain {
		p.refill.formerWhere = where.NewFilter(old.where, old.plan.Program, nil)
	}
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
	for _, e := range slices.Concat(p.recall.rows.Missing(old.recall.rows, p.inherits(kept)), p.recall.windows.Missing(old.recall.windows, p.inherits(kept))) {
		needed = true
		if c := program.Call(e); c != nil {
			lastValues, everything = true, everything || c.NewSequence != nil || c.ReadsSequence
		}
	}
	needed = needed || !kept.sameRows && p.where != nil && !old.recall.rows.Has(p.where.Evidence)
	if !needed && !everything {
		return spec.History{}
	}
	everything = everything || p.grid.Windowed() && !p.grid.Fixed || lastValues && !kept.sameWindows
	// Two windows back, so that the first rows read do not make a needed one partial.
	reach := axis.Plus(axis.Product(p.grid.Size, 2), p.grid.Step)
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
		case !p.grid.Windowed():
			since = k.newest
		case kept.sameWindows && old.ready[slot]:
			since = max(first, axis.Minus(min(k.newest, d.lastEnd), reach))
		case !kept.sameWindows:
			since = max(first, axis.Minus(k.newest, reach))
		}
		p.add(p.store.AddPacked(old.Table.Packed(slot)))
		p.refill.pasts = append(p.refill.pasts, past{first: first, birth: d.birth, refused: slices.Clone(d.misfitsSoFar().refused), newest: k.newest})
		p.refill.since = min(p.refill.since, since)
	}
	p.grow()
	p.refill.asked = true
	return spec.History{Needed: true, Since: p.refill.since}
}

// refilled is how far the stored rows have filled one of the old engine's keys.
type refilled struct {
	// slot is the key's in the replacement, or NoSlot if its state there is of no use.
	slot int32
	lack
}

// Adopt is spec.Engine's, after Succeed. An engine with Alerts moves each key's, whose slots
// are the old ones, at its Adopted or Dismissed event. All of those come before any other.
func (p *Pipeline) Adopt(old *Pipeline, whole bool, now spec.Clock, out *spec.Output) {
	if p.begin(adoptCall, now, out) {
		p.call.listTwice(p.takeOver(old, whole))
	}
	p.visit(func(slot int32) (done bool) {
		k := &p.keys[slot]
		switch {
		case !p.call.onFirstVisit():
			return p.resume(slot)
		case p.plan.Alerts == nil:
		case k.has(dismissed):
			p.event(Dismissed, slot, p.Stamp(slot, now))
		default:
			p.event(Adopted, slot, p.Stamp(slot, now))
		}
		return true
	})
	p.flush()
	if !out.Full() {
		p.recall.rows.Return()
		p.recall.windows.Return()
	}
	p.end()
}

// resume puts an adopted key under the new options. It returns false if that must be taken up again.
func (p *Pipeline) resume(slot int32) (done bool) {
	if p.keys[slot].has(dismissed) {
		p.forget(slot, spec.KeyExcluded)
	} else if !p.releaseOvertaken(slot) {
		return false
	} else {
		p.arm(slot)
	}
	if !p.plan.Expected {
		p.setListed(slot, false)
	}
	return true
}

// takeOver makes old's keys the pipeline's own, and returns their slots in order.
func (p *Pipeline) takeOver(old *Pipeline, whole bool) []int32 {
	usable, kept, slots := p.keepOrigin(old), p.inherit(old), old.Table.Ordered()
	// If old remembers all that another WHERE reads, the stored rows need not tell.
	refiltered := !kept.sameRows && p.where != nil
	recalled := refiltered && old.recall.rows.Has(p.where.Evidence)
	if recalled {
		p.recall.rows.Borrow(p.where.Evidence)
	}
	sources := make([]refilled, old.Table.Slots())
	for _, slot := range slots {
		if refiltered && !recalled && p.lostNewest(old, slot, whole) {
			old.keys[slot].flags |= dismissed
		}
		sources[slot] = p.catchUp(old, slot, kept, usable && p.refill.asked, whole)
	}
	p.flush()
	p.adoptCalls(old, kept, slots, sources)
	p.adoptRecall(old, kept, slots, sources)
	if !kept.sameWindows {
		p.adoptPositions(old, slots, sources)
	}
	p.Table, p.keys, p.details, p.ready, p.extraBytes = old.Table, old.keys, old.details, old.ready, old.extraBytes
	p.stats, p.admission, p.refill, p.timers = old.stats, p.refill.own, nil, keystate.Timers{}
	p.base = old.base
	if p.plan.Alerts != nil {
		p.plan.Alerts.DropAll()
	}
	p.lookups.Restart(p.Table)
	p.assemble()
	p.newStore()
	for _, slot := range slots {
		k := &p.keys[slot]
		k.touched, p.details[slot].reported = 0, 0
		p.attach(slot)
		if k.has(isBacklog) && p.backlog == 0 || recalled && p.excludes(slot) {
			k.flags |= dismissed
		}
		if second := p.secondOf(slot); second != keystate.NoSlot && k.has(dismissed) {
			p.keys[second].flags |= dismissed
		}
	}
	return slots
}

// lostNewest reports whether the stored rows show that WHERE leaves out the newest row of one of old's keys.
func (p *Pipeline) lostNewest(old *Pipeline, slot int32, whole bool) bool {
	was, mine := &old.keys[slot], p.Table.FindPacked(old.Table.Packed(slot))
	if mine == keystate.NoSlot || !was.has(accepted) || was.has(isBacklog) {
		return false
	}
	reached := int64(math.MinInt64)
	if h := p.details[mine].hold; h != nil {
		reached = h.top
	} else if p.keys[mine].has(accepted) {
		reached = p.keys[mine].newest
	}
	if pasts := p.refill.pasts; int(mine) < len(pasts) && pasts[mine].newest == was.newest && pasts[mine].excluded {
		return !p.refill.uncertain || !pasts[mine].passed
	}
	return reached < was.newest && whole
}

// catchUp brings the replacement's state for a key to where the old engine's is,
// which timers have moved as well as rows.
func (p *Pipeline) catchUp(old *Pipeline, slot int32, kept inheritance, usable, whole bool) refilled {
	was, wasDetail := &old.keys[slot], &old.details[slot]
	nothing := refilled{keystate.NoSlot, lack{from: math.MinInt64}}
	if !was.has(accepted) {
		return nothing
	}
	nothing.from = axis.Plus(was.newest, 1)
	if kept.sameWindows {
		nothing.panes = int32(wasDetail.sealed.Panes())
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
	// Another WHERE may let in rows that are newer than the old engine's.
	reached := k.newest == was.newest || k.newest > was.newest && !kept.sameRows && wasDetail.hold == nil
	if reborn || !k.has(accepted) || !reached || d.first < wasDetail.first {
		return nothing
	}
	was.newest = k.newest
	got := refilled{mine, lack{from: math.MinInt64}}
	// Of the rows before since, any may have been left out.
	unread := p.refill.since > wasDetail.first
	if unread {
		got.from = min(p.refill.since, nothing.from)
	}
	firstExcluded := int(mine) < len(p.refill.pasts) && p.refill.pasts[mine].firstExcluded
	if d.first > wasDetail.first && (!whole || !unread && kept.sameRows && !firstExcluded) {
		got.from = max(got.from, d.first)
	}
	if kept.sameGrid && !kept.sameRows && was.has(placed) && k.has(placed) && wasDetail.open-d.open > 0 {
		p.skip(mine, uint64(wasDetail.open-d.open))
	}
	if !kept.sameWindows || !p.grid.Windowed() {
		return got
	}
	if !was.has(placed) {
		return nothing
	}
	p.skip(mine, uint64(wasDetail.open-d.open))
	switch missing := int32(wasDetail.sealed.Panes() - d.sealed.Panes()); {
	case wasDetail.sealed.EndsWith(&d.sealed):
		got.panes = missing
	case d.sealed.EndsWith(&wasDetail.sealed):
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
		old.extraBytes -= d.sealed.Size()
		k.flags &^= onGrid
		d.position, old.ready[slot] = position{}, false
		if !p.grid.Windowed() || sources[slot].slot == keystate.NoSlot {
			continue
		}
		mine := sources[slot].slot
		k.flags |= p.keys[mine].flags & onGrid
		k.limit, d.position, old.ready[slot] = p.keys[mine].limit, p.details[mine].position, p.ready[mine]
		old.extraBytes += d.sealed.Size()
	}
}
