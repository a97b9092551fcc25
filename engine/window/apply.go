package window

import (
	"tocsin/engine/aggregate"
	"tocsin/engine/axis"
	"tocsin/engine/grid"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// Apply implements spec.Engine.
func (p *Pipeline) Apply(rows *column.Batch, from, to int, now spec.Clock, out *spec.Output) (next int) {
	p.begin(applyCall, now, out)
	p.chunk.input = rows
	if p.call.releasing {
		p.call.releasing = !p.releaseOvertaken(p.call.releasingSlot)
		p.flush()
	}
	keys, inPlace := p.Table.Pick(rows), p.Axis.Bounds(now, p.MaxBehind, p.MaxAhead)
	for from < to && !out.Full() {
		size := min(p.chunkSize, to-from)
		p.found = keystate.Extend(p.found, size)
		slots := p.found[:size]
		p.Table.FindAll(keys, from, slots)
		p.filter.Exclude(rows, keys, from, slots)
		if p.traced != nil {
			p.traced.excludeOthers(rows.Columns[p.Axis.Place], from, slots, inPlace)
		}
		p.firstOffset = p.base + p.stats.RowsIn - int64(from)
		taken := p.scan(keys, from, slots, inPlace)
		p.flush()
		p.stats.RowsIn += int64(taken)
		from += taken
	}
	p.end()
	p.chunk.input = nil
	if !p.behind() {
		p.chunk.Rows.Release()
	}
	p.Table.Release()
	return from
}

// scan plans the rows that start at from, whose keys have these slots or none yet,
// and returns how many it has taken: it stops when it gets ahead of the output.
func (p *Pipeline) scan(keys *column.Batch, from int, slots []int32, inPlace axis.Bounds) int {
	v := p.chunk.input.Columns[p.Axis.Place]
	times := v.Ints[from : from+len(slots)]
	for i := from; i < min(from+len(slots), len(v.Nulls)); i++ {
		if v.Nulls[i] && slots[i-from] != where.Excluded {
			slots[i-from] = keystate.NoSlot
		}
	}
	plain := p.plainRows(inPlace)
	// The rows before run are in the chunk, or have been left out.
	run := 0
	for i := 0; i < len(slots); i++ {
		i += plain.take(p.keys, slots[i:], times[i:])
		if i == len(slots) {
			break
		}
		slot, t := slots[i], times[i]
		p.chunk.take(from+run, slots[run:i])
		run = i
		if p.behind() {
			return i
		}
		if slot >= 0 {
			k := &p.keys[slot]
			if k.touched != plain.period {
				p.store.Touch(slot)
				k.touched = plain.period
			}
			if plain.fits(k, t) {
				if t > k.limit {
					p.reach(slot, t)
					p.move(slot, t)
				}
				plain.note(k, t)
				continue
			}
		} else if slot == keystate.NoSlot && !v.IsNull(from+i) {
			slots[i] = p.admit(keys, from+i)
		}
		switch slots[i] {
		case where.Excluded:
			p.exclude(keys, from+i, t)
		case keystate.NoSlot:
			if v.IsNull(from + i) {
				p.stats.Skipped++
			} else {
				p.stats.KeepOut(1)
			}
			p.stray(p.traced != nil, Skipped, 0, from+i, t)
		default:
			slots[i] = p.arrive(slots[i], from+i, t, inPlace)
		}
		if slots[i] < 0 {
			run++
		}
	}
	p.chunk.take(from+run, slots[run:])
	return len(slots)
}

// admit returns the slot of a key that had none when its chunk began, or NoSlot
// if there is no room for it.
func (p *Pipeline) admit(keys *column.Batch, row int) int32 {
	if slot := p.Table.Find(keys, row); slot != keystate.NoSlot || p.now.Limit != spec.Unlimited || int64(p.Table.Distinct()) >= p.MaxKeys {
		return slot
	}
	return p.add(p.store.Add(keys, row))
}

// exclude passes over a row that does not exist for the engine. Apply counts it, so that is taken back.
func (p *Pipeline) exclude(keys *column.Batch, row int, t int64) {
	p.stats.RowsIn--
	p.base++
	if p.refill == nil {
		return
	}
	if slot := p.Table.Find(keys, row); slot != keystate.NoSlot {
		p.unwanted(slot, row, t)
	}
}

// arrive takes any row of a known key. It returns the slot that accepts the row as it
// stands in the input, or NoSlot.
func (p *Pipeline) arrive(slot int32, row int, t int64, inPlace axis.Bounds) int32 {
	k, d := &p.keys[slot], &p.details[slot]
	switch {
	case p.refill != nil && !p.wanted(slot, row, t):
		return keystate.NoSlot
	case t > inPlace.Last:
		p.stats.Ahead++
		p.misfitsOf(d).ahead++
		d.jump().Interrupt()
		p.stray(p.plan.Ahead, Ahead, slot, row, t)
		return keystate.NoSlot
	case t < inPlace.First:
		d.jump().Interrupt()
		return p.takeLate(slot, keystate.NoSlot, row, t)
	case p.late(k, d, t) && !p.putsRight(slot, t):
		if second := p.backlogSlot(slot, t); second != keystate.NoSlot || !p.setBack(slot) {
			return p.takeLate(slot, second, row, t)
		}
	}
	if !k.has(accepted) && d.hold == nil {
		d.birth = p.mark(row, t)
	}
	p.noteJump(k, d, t)
	// Another held row can only put off what such a key's timer is set for.
	armed := d.hold != nil && d.reported == 0 && !k.has(exactTimer)
	k.heard, d.reported = p.now.Running, 0
	k.flags &^= allLate | exactTimer | returning
	if p.lateness > 0 {
		p.holdRow(slot, row, t)
		if !armed {
			p.arm(slot)
		}
		return keystate.NoSlot
	}
	p.accept(slot, t, p.now.Down)
	p.arm(slot)
	return slot
}

// takeLate counts a late row, and gives it to its key's backlog if that has a slot, second.
// Its result is arrive's.
func (p *Pipeline) takeLate(slot, second int32, row int, t int64) int32 {
	k, d := &p.keys[slot], &p.details[slot]
	p.stats.Late++
	p.misfitsOf(d).late++
	if p.timed && (p.lateness > 0 || t >= k.newest) {
		p.refuse(d, p.mark(row, t))
	}
	p.stray(p.plan.Late && (second == keystate.NoSlot || p.traced != nil), Late, slot, row, t)
	if second == keystate.NoSlot {
		return second
	}
	p.acceptBacklog(second, row, t)
	if p.lateness == 0 {
		return second
	}
	// The chunk's other rows come from the hold, and not from the input.
	for i, v := range p.chunk.copied.Columns {
		v.AppendValue(p.chunk.input.Columns[i], row)
	}
	p.takeCopied(second)
	return keystate.NoSlot
}

// late reports whether a time is before the key's newest, or in a window that a timer closed.
func (p *Pipeline) late(k *key, d *detail, t int64) bool {
	return k.has(accepted) && (t < k.newest || k.flags&(placed|filled) == placed && t < p.grid.End(d.open)+p.grid.Right)
}

// setBack notes a late row. If the key's clock has been set back, it restarts
// the key and returns true.
func (p *Pipeline) setBack(slot int32) bool {
	k, m := &p.keys[slot], p.misfitsOf(&p.details[slot])
	if !k.has(allLate) {
		k.flags |= allLate
		m.lateSince = p.now.Running
	}
	if p.now.Running-m.lateSince < axis.SetBackAfter {
		return false
	}
	p.restart(slot, false, spec.ClockSetBack)
	return true
}

func (p *Pipeline) stray(checked bool, kind EventKind, slot int32, row int, t int64) {
	if checked {
		e := p.event(kind, slot, t)
		e.Index = int32(len(p.chunk.strayPicks))
		p.chunk.strayPicks = append(p.chunk.strayPicks, int32(row))
	}
}

// reach tells alerts that have timers where a key's clock stands, before anything else
// happens at that time. They see a row that causes nothing else for themselves.
func (p *Pipeline) reach(slot int32, t int64) {
	if p.clocked {
		p.event(Reached, slot, t)
	}
}

// accept plans all that comes before a row, which the caller then adds to the
// chunk. down is the clock's Down when the row arrived.
func (p *Pipeline) accept(slot int32, t, down int64) {
	k, d := &p.keys[slot], &p.details[slot]
	p.reach(slot, t)
	var gap int64
	if !k.has(accepted) {
		d.first = t
		p.lookups.SetSent(slot, !k.has(isBacklog))
	} else if p.watched(slot) && !d.jump().Hides(t) {
		gap = p.Axis.Elapsed(k.newest, t)
		if p.Axis.HasTimers() && !p.wholeGaps {
			gap -= max(down-k.down, 0)
		}
	}
	if gap > p.shortest || k.has(quiet) {
		e := p.event(Woke, slot, t)
		e.Span, e.Previous = gap, k.newest
		d.reported = 0
	}
	switch {
	case !p.grid.Windowed():
		k.limit = keystate.Never
	case !k.has(placed) || k.has(drained) || t > k.limit:
		p.move(slot, t)
	}
	k.newest, k.down = t, down
	k.flags = k.flags&^quiet | accepted | filled
}

// CountWholeGaps implements spec.GapCounter.
func (p *Pipeline) CountWholeGaps() { p.wholeGaps = true }

// move closes the windows before a row, and opens the pane that will take it.
func (p *Pipeline) move(slot int32, t int64) {
	k, d, g := &p.keys[slot], &p.details[slot], &p.grid
	if k.flags&onGrid == placed|filled && uint64(t-k.limit) <= uint64(g.Step) && g.Wall == nil {
		p.advance(slot, 1)
		k.limit = axis.Plus(k.limit, g.Step)
		k.flags |= filled
		return
	}
	if !g.Fixed {
		g.FixBy(t)
	}
	pane, into := g.Locate(t)
	if k.has(placed) {
		p.advance(slot, uint64(pane-d.open))
	}
	if !k.has(placed) || k.has(drained) {
		d.partial = g.Panes
		if into+g.Right == 0 {
			d.partial--
		}
	}
	d.open, k.limit = pane, g.Last(pane, t, into)
	k.flags = k.flags&^drained | placed | filled
}

// advance closes a key's next n windows, in time proportional to those it reports.
func (p *Pipeline) advance(slot int32, n uint64) {
	k, d, g := &p.keys[slot], &p.details[slot], &p.grid
	seal := n > 0 && k.has(filled)
	if seal {
		k.flags &^= filled
		p.extraBytes += d.sealed.Add(grid.Run{First: d.open, Count: 1})
	}
	for ; n > 0; n, seal = n-1, false {
		d.open++
		var drop int32
		if !d.sealed.Empty() && uint64(d.open-d.sealed.Oldest().First) > g.Panes {
			drop = 1
		} else if seal && p.now.Limit == spec.NoGrowth && aggregate.FillsBlock(int(d.sealed.Panes()-1)) {
			// The key has no room for another pane, so its windows do without their oldest.
			drop = 1
			p.stats.KeepOut(1)
		}
		if drop > 0 {
			p.extraBytes += d.sealed.DropPane()
		}
		if d.sealed.Empty() {
			p.crossGap(slot, n, drop)
			return
		}
		if d.partial > 0 {
			d.partial--
			if !p.partialWindows {
				if seal || drop > 0 {
					p.step(slot, seal, drop, false)
				}
				continue
			}
		}
		d.lastEnd = g.End(d.open)
		p.window(Closed, slot, d.lastEnd, seal, drop)
	}
}

// crossGap passes n windows without rows, of which the first is the key's open number.
func (p *Pipeline) crossGap(slot int32, n uint64, drop int32) {
	k, d := &p.keys[slot], &p.details[slot]
	if lasted := p.crossLasting(slot, n, drop); lasted == n {
		d.open += int64(n - 1)
		return
	} else if lasted > 0 {
		d.open, n, drop = d.open+int64(lasted), n-lasted, 0
	}
	if p.emptyFirst && !k.has(drained) {
		p.window(Empty, slot, p.grid.End(d.open), false, drop)
	} else if drop > 0 {
		p.step(slot, false, drop, false)
	}
	if p.plan.Fill != FillNone && p.refill == nil {
		for i := range int64(min(n, maxFilled)) {
			p.window(Filled, slot, p.grid.End(d.open+i), false, 0)
		}
		p.stats.Unfilled = axis.Plus(p.stats.Unfilled, int64(min(n-min(n, maxFilled), keystate.Never)))
	}
	k.flags |= drained
	d.open += int64(n - 1)
}
