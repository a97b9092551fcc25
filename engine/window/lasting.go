package window

import (
	"tocsin/engine/axis"
	"tocsin/engine/expr"
	"tocsin/engine/grid"
	"tocsin/engine/keystate"
	"tocsin/engine/overtime"
)

// lasts is true of a call whose values last from one row to the next.
func lasts(c *expr.Call) bool { return c.OverTime != nil && c.OverTime.Lasts() }

func (p *Pipeline) newTimeline() overtime.Timeline {
	line := overtime.Timeline{Grid: (*bounds)(&p.grid), Panes: p.grid.Panes, Scale: p.Axis.Scale, Second: axis.Second, Hold: orNever(p.plan.Hold)}
	if !p.Axis.HasTimers() {
		line.Second = 1
	}
	return line
}

// bounds is a grid as an overtime.Grid.
type bounds grid.Grid

func (b *bounds) Pane(t int64) (pane, limit int64) {
	pane, into := (*grid.Grid)(b).Locate(t)
	return pane, (*grid.Grid)(b).Last(pane, t, into)
}

func (b *bounds) End(window int64) int64 { return (*grid.Grid)(b).End(window) }
func (b *bounds) Ended(t int64) int64    { return (*grid.Grid)(b).LastEnded(t) }

// learnValues has the kernels take the rows planned so far, since only they know which
// have values. It returns false if planning has got ahead of the output, and must wait.
func (p *Pipeline) learnValues() bool {
	if len(p.lasting) == 0 {
		return true
	}
	if len(p.chunk.Slots) > 0 {
		p.flush()
	}
	return !p.behind()
}

// lastingPanes counts the panes after that of a key's newest row in which a value
// lasts, by the rows that the kernels have taken. Later rows only add to it.
func (p *Pipeline) lastingPanes(slot int32) uint64 {
	if len(p.lasting) == 0 {
		return 0
	}
	p.grow()
	newest := p.keys[slot].newest
	until := newest
	for _, kernel := range p.lasting {
		if t, hasValue := kernel.LastsUntil(&p.timeline, slot); hasValue {
			until = max(until, t)
		}
	}
	if until == newest {
		return 0
	}
	pane, _ := p.grid.Locate(newest)
	return min(uint64(p.grid.LastEnded(until-1)-pane), ^uint64(0)-grid.MaxPanes-1)
}

// crossLasting closes the first of n windows without rows, for as long as a value lasts
// in them, and returns their number. The first is the key's open number, which it leaves.
//
// Planning was not ahead of the output when it came to the key, so the kernels can still
// take all of its rows.
func (p *Pipeline) crossLasting(slot int32, n uint64, drop int32) uint64 {
	if len(p.lasting) == 0 {
		return 0
	}
	k, open := &p.keys[slot], p.details[slot].open
	pane, _ := p.grid.Locate(k.newest)
	// passed counts the gap's earlier windows.
	passed := uint64(open-pane) - min(uint64(open-pane), p.grid.Panes+1)
	lasting := p.lastingPanes(slot)
	if lasting <= passed || lasting-passed < n {
		p.learnValues()
		lasting = p.lastingPanes(slot)
	}
	if lasting <= passed {
		return 0
	}
	n = min(n, lasting-passed)
	k.flags &^= drained
	if drop > 0 {
		p.step(slot, false, drop, false)
	}
	evaluated := min(n, maxFilled-min(passed, maxFilled))
	if p.refill == nil {
		for i := range int64(evaluated) {
			p.window(Lasted, slot, p.grid.End(open+i), false, 0)
		}
		p.stats.Unfilled = axis.Plus(p.stats.Unfilled, int64(min(n-evaluated, keystate.Never)))
	} else if evaluated > 0 && !p.recall.windows.Empty() {
		// Filling needs only the last, on which an edit would judge.
		p.window(Lasted, slot, p.grid.End(open+int64(evaluated)-1), false, 0)
	}
	return n
}
