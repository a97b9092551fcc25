package crosssection

import (
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// metValues has looked-up columns by number. It is never ranged over where order matters.
type metValues map[int]*keystate.Values

// Gather implements expr.KeyColumns.
func (m metValues) Gather(number int, slots []int32, out *column.Vector) {
	m[number].Gather(slots, out)
}

// meet notes the looked-up values that a key's new row has met. Its aggregates keep
// them until its next row, whatever the tables say meanwhile.
func (e *engine) meet(slot int32) {
	for _, number := range e.program.CallLookups {
		e.met[number].Copy(slot, e.lookups.Values(number), slot)
	}
}

func (e *engine) metParts() (parts []keystate.Part) {
	for _, number := range e.program.CallLookups {
		values := e.met[number]
		load := func(r *pack.Reader, slot int32, _ int) { values.Load(r, slot) }
		parts = append(parts, keystate.Part{Name: "lookup:" + e.tables.Identity(number), Save: values.Save, Load: load})
	}
	return parts
}

// adoptMet takes over the values that a key's row met, and gives it the present ones where old has none.
func (e *engine) adoptMet(old *engine, slot int32) {
	e.meet(slot)
	for _, number := range e.program.CallLookups {
		for _, former := range old.program.CallLookups {
			if old.tables.Identity(former) == e.tables.Identity(number) && old.sameRows(e) {
				e.met[number].Copy(slot, old.met[former], slot)
			}
		}
	}
}

// LookedUp implements spec.TableReader.
func (e *engine) LookedUp(lookup int) []int { return e.tables.LookedUp(lookup) }

// Edit implements spec.TableReader. It is no trigger, so it writes nothing.
func (e *engine) Edit(edits []spec.TableEdit, _ spec.Clock, _ *spec.Output) {
	var doubtful []int32
	for _, slot := range e.lookups.Edit(edits) {
		e.store.Touch(slot)
		changed := e.lookups.Refresh(slot)
		if e.where != nil && e.where.Reads(changed) {
			doubtful = append(doubtful, slot)
		}
	}
	e.forgetExcluded(doubtful)
}

// forgetExcluded forgets those of some keys of whose rows WHERE is not true.
func (e *engine) forgetExcluded(list []int32) {
	if e.where == nil {
		return
	}
	var excluded []int32
	for slots := range e.runs(e.standing, list, new(int)) {
		for i, holds := range e.standing.Value(e.where).Ints[:len(slots)] {
			if holds == 0 {
				excluded = append(excluded, slots[i])
			}
		}
	}
	for _, slot := range excluded {
		e.forget(slot)
	}
	e.renumber()
	e.store.Compact()
}
