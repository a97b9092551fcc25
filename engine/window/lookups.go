package window

import (
	"slices"

	"tocsin/engine/clauses"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
)

// Span returns a duration's length for a key, or 0 if it has none that is positive.
func (p *Pipeline) Span(d clauses.Duration, slot int32) int64 { return d.For(p.lookups, slot) }

// NullAmong returns those of some looked-up columns that are NULL for a key.
func (p *Pipeline) NullAmong(slot int32, numbers []int) []int {
	return slices.DeleteFunc(slices.Clone(numbers), func(number int) bool { return !p.lookups.Values(number).IsNull(slot) })
}

// LookedUp implements spec.TableReader.
func (p *Pipeline) LookedUp(lookup int) []int { return p.lookups.LookedUp(lookup) }

// Edit implements spec.TableReader.
func (p *Pipeline) Edit(edits []spec.TableEdit, now spec.Clock, out *spec.Output) {
	if p.begin(editCall, now, out) {
		p.call.unvisited = p.lookups.Edit(edits)
	}
	p.visit(func(slot int32) (done bool) {
		p.edit(slot)
		p.flush()
		return true
	})
	p.end()
}

// edit gives a key its new looked-up values, and acts on them. Nothing may be pending.
func (p *Pipeline) edit(slot int32) {
	if !p.Table.Live(slot) {
		return // a backlog that has been forgotten with its key
	}
	p.store.Touch(slot)
	alerts := p.plan.Alerts
	if alerts != nil {
		alerts.BeforeEdit(slot)
	}
	changed := p.lookups.Refresh(slot)
	p.noteSilences(slot)
	switch {
	case len(changed) == 0 || p.refill != nil:
		return
	case p.where != nil && p.where.Reads(changed) && p.excludes(slot):
		if second := p.secondOf(slot); second != keystate.NoSlot {
			// Its resolved rows carry the new values too.
			p.store.Touch(second)
			p.lookups.Refresh(second)
		}
		p.forgetBoth(slot, spec.KeyExcluded)
		return
	case alerts == nil:
		return
	}
	k := &p.keys[slot]
	idle := p.now.Running - k.heard
	p.stats.RowsOut += alerts.AfterEdit(slot, changed, idle, p.out)
	if slices.ContainsFunc(p.plan.Silences, func(d clauses.Duration) bool { return d.Reads(changed) }) {
		p.details[slot].reported = 0
		if p.watched(slot) && p.Axis.HasTimers() {
			p.reportSilence(slot, idle)
		}
	}
	p.arm(slot)
}

// excludes reports whether WHERE is untrue of a key's newest row, held or accepted. It is false of a key
// with neither, and of a backlog, which goes only with its key.
func (p *Pipeline) excludes(slot int32) bool {
	var frame *expr.Frame
	if h := p.details[slot].hold; h != nil {
		row := p.chunk.copied.Empty()
		h.newest().unpack(row)
		frame = p.chunk.Strays
		frame.Start(row, []int32{slot}, nil)
	} else if p.keys[slot].flags&(accepted|isBacklog) == accepted {
		frame = p.RecallRow(slot)
	}
	return frame != nil && frame.Value(p.where).Ints[0] == 0
}

// attach looks up a key that has just got its slot.
func (p *Pipeline) attach(slot int32) {
	if p.lookups != nil {
		p.lookups.Attach(slot)
		p.lookups.SetSent(slot, p.keys[slot].flags&(accepted|isBacklog) == accepted)
		p.noteSilences(slot)
	}
}

// noteSilences keeps shortest at most what a key has.
func (p *Pipeline) noteSilences(slot int32) { p.shortest = min(p.shortest, p.silenceFrom(slot, 0)) }

// silenceFrom returns the shortest of a key's silent durations that is not below least, or Never.
func (p *Pipeline) silenceFrom(slot int32, least int64) int64 {
	shortest := int64(keystate.Never)
	for _, d := range p.plan.Silences {
		if span := p.Span(d, slot); span > 0 && span >= least {
			shortest = min(shortest, span)
		}
	}
	return shortest
}
