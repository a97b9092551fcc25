package pivot

import (
	"slices"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// inherit returns each tag's place in the old engine, or -1 if its values must come from the stored rows.
func (e *engine) inherit(old *engine) (places []int) {
	same := e.value == old.value && e.reader.same(old.reader)
	for _, tag := range e.tags {
		place := -1
		if same {
			place = slices.Index(old.tags, tag)
		}
		places = append(places, place)
	}
	return places
}

// sameKeys is false if a looked-up key has changed its type, which leaves nothing to take over.
func (e *engine) sameKeys(old *engine) bool {
	return slices.EqualFunc(e.table.Columns, old.table.Columns, func(a, b column.Column) bool { return a.Type == b.Type })
}

func (e *engine) Succeed(predecessor spec.Engine) spec.History {
	old := predecessor.(*engine)
	history := spec.History{Since: keystate.Never}
	if !e.sameKeys(old) || !slices.Contains(e.inherit(old), -1) {
		return history
	}
	for _, slot := range old.table.Ordered() {
		if k := &old.keys[slot]; k.scanned {
			history.Needed, history.Since = true, min(history.Since, e.axis.Add(k.first, -e.tolerance))
			// It has its room before any key that the old engine has forgotten.
			e.grow(e.store.AddPacked(old.table.Packed(slot)))
		}
	}
	return history
}

func (e *engine) Adopt(predecessor spec.Engine, _ bool, _ spec.Clock, _ *spec.Output) (resolved int) {
	old, filled := predecessor.(*engine), e.state
	e.start()
	e.stats = old.stats
	if !e.sameKeys(old) {
		return 0
	}
	places := e.inherit(old)
	for _, was := range old.table.Ordered() {
		packed := old.table.Packed(was)
		slot, mine := e.store.AddPacked(packed), filled.table.FindPacked(packed)
		e.grow(slot)
		k, readings := &e.keys[slot], e.readingsOf(slot)
		*k = old.keys[was]
		e.newestBytes += int64(cap(k.newest))
		for tag, place := range places {
			if place >= 0 {
				readings[tag] = old.readingsOf(was)[place]
				e.values[tag].Copy(slot, old.values[place], was)
			} else if mine != keystate.NoSlot && k.scanned {
				e.adoptFilled(slot, tag, &filled, mine)
			}
		}
		e.countAwaited(slot)
		e.arm(slot)
	}
	if e.reader.condition != nil {
		e.forgetExcluded()
	}
	return 0
}

// adoptFilled takes a tag's value from the stored rows, unless it is from before the key's state began.
func (e *engine) adoptFilled(slot int32, tag int, filled *state, mine int32) {
	k, r := &e.keys[slot], filled.readings[int(mine)*len(e.tags)+tag]
	if !r.known || e.axis.Elapsed(r.time, k.first) > e.tolerance {
		return
	}
	r.came = max(e.axis.Elapsed(r.time, k.scan), e.axis.Elapsed(k.scan, r.time)) <= e.tolerance
	e.readingsOf(slot)[tag] = r
	e.values[tag].Copy(slot, filled.values[tag], mine)
}
