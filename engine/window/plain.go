package window

import (
	"tocsin/engine/axis"
	"tocsin/engine/keystate"
)

// plainRows tells the rows of one commit that need nothing but their key's next place: nearly all.
// They are in place, and in order after an accepted row, with no gap that could be a silence or a Jump.
type plainRows struct {
	// flags is what a key must have of those in plainMask.
	flags flags
	// period is the store's.
	period uint32
	// A time is in place if it is at most span after first.
	first int64
	span  uint64
	// A gap is no silence up to longest. It is no Jump up to short, or as a rule if the row is older than old.
	short, longest uint64
	old            int64
	running, down  int64
}

const plainMask = accepted | filled | quiet | allLate | exactTimer | returning

func (p *Pipeline) plainRows(inPlace axis.Bounds) plainRows {
	r := plainRows{
		flags: accepted | filled, period: p.store.Period(), first: inPlace.First, span: uint64(inPlace.Last - inPlace.First),
		longest: ^uint64(0), old: axis.Minus(p.now.Wall, axis.WidestZone), running: p.now.Running, down: p.now.Down,
	}
	if p.lateness > 0 || p.refill != nil {
		r.flags = ^flags(0)
	}
	if p.shortest != keystate.Never {
		r.longest = uint64(p.shortest / p.Axis.Scale)
	}
	r.short = r.longest
	if p.Axis.Type.Kind.IsTimestamp() {
		r.short = min(r.short, axis.ClockTolerance)
	}
	return r
}

func (r *plainRows) fits(k *key, t int64) bool {
	gap := uint64(t - k.newest)
	return k.flags&plainMask == r.flags && k.newest <= t && uint64(t-r.first) <= r.span && (gap <= r.short || t < r.old && gap <= r.longest && !axis.SomeHours(int64(gap)))
}

func (r *plainRows) note(k *key, t int64) { k.newest, k.heard, k.down = t, r.running, r.down }

// take notes the first rows for as long as they are plain, lie in their open panes and have
// keys that are touched already, and returns their number. It is a loop with no call in it.
//
//go:noinline
func (r *plainRows) take(keys []key, slots []int32, times []int64) int {
	times = times[:len(slots)]
	for i, slot := range slots {
		if uint(slot) >= uint(len(keys)) {
			return i
		}
		k, t := &keys[slot], times[i]
		if t > k.limit || k.touched != r.period || !r.fits(k, t) {
			return i
		}
		r.note(k, t)
	}
	return len(slots)
}
