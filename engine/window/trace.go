package window

import (
	"math"
	"slices"

	"tocsin/engine/axis"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// traced is the state of a pipeline that follows one key.
type traced struct {
	// othersNewest is the newest time of the other keys' rows, which is where Finish runs its clock to.
	othersNewest int64
}

// Follow makes a pipeline with no state take the rows of one key only, given as Table.JSON
// spells it, and report each of them that is out of place as a Stray.
func (p *Pipeline) Follow(text string) error {
	key, err := p.Table.ParseJSON(text)
	if err != nil {
		return err
	}
	p.add(p.store.Add(key, 0))
	p.grow()
	p.traced, p.plan.Late, p.plan.Ahead = &traced{othersNewest: math.MinInt64}, true, true
	return nil
}

// Forgets reports whether a row has no effect on the calls once its windows have closed.
func (p *Pipeline) Forgets() bool {
	overTime := func(c *expr.Call) bool { return c.OverTime != nil }
	return len(p.sequences) == 0 && p.backlog == 0 && !slices.ContainsFunc(p.plan.Program.Aggregates, overTime)
}

// excludeOthers leaves out the rows of other keys, which are those with no slot.
func (t *traced) excludeOthers(times *column.Vector, from int, slots []int32, inPlace axis.Bounds) {
	for i, slot := range slots {
		if slot != keystate.NoSlot {
			continue
		}
		slots[i] = where.Excluded
		if at := times.Ints[from+i]; !times.IsNull(from+i) && inPlace.First <= at && at <= inPlace.Last {
			t.othersNewest = max(t.othersNewest, at)
		}
	}
}
