package model

import (
	"fmt"
	"slices"
)

// Replace swaps the definition for one with the same input, time and keys. The calls that it
// brings must have a bounded reach.
func (e *Engine) Replace(def *Definition) {
	old, moved := e.def, e.leave(def)
	kept, filled := old.Kept(def)
	e.def = def
	if def.NoPartialWindows && old.lastingText() != def.lastingText() {
		e.doubt("a replacement changed which past windows were empty")
	}
	for _, k := range slices.Clone(e.keys) {
		if e.excluded(k) {
			e.note(replaceForgot)
			e.def = old
			e.forget(k)
			e.def = def
			continue
		}
		newTag := slices.ContainsFunc(def.Tags, func(tag string) bool { return !slices.Contains(old.Tags, tag) })
		if len(k.rows) > 0 && (len(filled) > 0 || newTag || (def.Kind == Pivot || def.Where != nil) && !old.sameRows(def)) {
			e.refill(k, kept, filled)
		}
		if k.backlog != nil && (len(filled) > 0 || def.Backlog == 0) {
			e.doubt("a backlog met new calls")
		}
		if !old.sameGrid(def) && len(k.rows) > 0 && def.Aggregates() {
			k.closed, k.judged = e.shift(e.beyond(k.newest().time), -1), e.lastJudged(k)
		}
		for i, m := range def.Metrics {
			a := e.alert(k, i)
			a.unread = a.unread || len(filled) > 0 || !slices.Contains(old.Metrics, m)
			if !e.holds(m) {
				a.held = nil
			} else if old.Hold == 0 && a.state != Resolved {
				e.doubt("hold came to an alert that was under way")
			}
			for _, state := range k.states() {
				if a := e.alert(state, i); moved && a.state == Firing {
					e.note(alertMoved)
					e.announce(state, i, e.notBefore(e.newestOrNow(state), a.wrote), nil)
				}
			}
		}
	}
}

// leave resolves the alerts that def does not go on with, or not in the same output, and reports the latter.
func (e *Engine) leave(def *Definition) (moved bool) {
	moved = def.Output != e.def.Output && e.def.Changes
	for _, live := range e.keys {
		for _, k := range live.states() {
			for i, m := range e.def.Metrics {
				name, a := e.def.MetricName(m), e.alert(k, i)
				switch {
				case !slices.ContainsFunc(def.Metrics, func(m Metric) bool { return def.MetricName(m) == name }):
					e.cutShort(k, i)
					delete(k.alerts, name)
				case moved:
					open := *a
					e.cutShort(k, i)
					*a = open
				}
			}
		}
	}
	return moved
}

func (d *Definition) sameGrid(next *Definition) bool {
	return d.Window == next.Window && d.step() == next.step()
}

// lastingText says what makes a window without rows count.
func (d *Definition) lastingText() string {
	calls := slices.DeleteFunc(d.Calls(), func(call *Expr) bool { return !call.lasting() })
	if len(calls) == 0 {
		return ""
	}
	return fmt.Sprint(calls, d.Hold)
}

// sameRows reports whether WHERE and LOOKUP are the same.
func (d *Definition) sameRows(next *Definition) bool {
	return fmt.Sprint(d.Where, d.Lookups) == fmt.Sprint(next.Where, next.Lookups)
}

// Kept sorts the calls of a replacement into those that keep their state and those that are filled.
func (d *Definition) Kept(next *Definition) (kept, filled []*Expr) {
	for _, call := range next.Calls() {
		known := slices.ContainsFunc(d.Calls(), func(old *Expr) bool { return old.String() == call.String() })
		if known && d.sameRows(next) && (d.sameGrid(next) || !call.aggregate()) && (d.Hold == next.Hold || !call.lasting()) {
			kept = append(kept, call)
		} else {
			filled = append(filled, call)
		}
	}
	return kept, filled
}

// refill gives the key the rows that filling finds, with the tables as they are. The model has
// one list of rows for all calls, so it cannot follow if those that are kept need another.
func (e *Engine) refill(k *key, kept, filled []*Expr) {
	var found []entry
	earlier := func(was entry) bool {
		row := e.meet(was)
		return !was.admitted && row.admitted && identify(e.keyOf(row)) == k.id
	}
	if e.def.Kind == Pivot && slices.ContainsFunc(e.stored[:k.first], earlier) {
		e.doubt("a new tag has rows from before the key's first")
	}
	same, refused := true, map[int]bool{}
	for i, was := range e.stored[k.first:] {
		row := e.meet(was)
		if identify(e.keyOf(row)) == k.id {
			found, same = append(found, row), same && row.admitted == was.admitted
			refused[row.offset] = was.admitted && !has(k.rows, row)
			e.stored[k.first+i].admitted = row.admitted
		}
		if identify(e.keyOf(row)) != identify(e.keyOf(was)) || e.def.Kind == Pivot && e.tagOf(row) != e.tagOf(was) {
			e.doubt("a stored row now belongs to another key or tag")
		}
	}
	if !same {
		e.note(refilledRows)
		rows := e.accepted(found)
		lost := slices.ContainsFunc(k.rows, func(row entry) bool { return e.stored[row.offset].admitted && !has(rows, row) })
		revived := slices.ContainsFunc(rows, func(row entry) bool { return refused[row.offset] })
		if len(kept) > 0 || e.def.Lateness > 0 || lost || revived || len(rows) == 0 || rows[len(rows)-1].offset != k.newest().offset {
			e.doubt("filling finds other rows than the key is at")
			return
		}
		unsettled := func(row entry) bool {
			return !k.scan.written && row.time >= k.scan.time-e.def.Tolerance && !has(k.rows, row)
		}
		if k.scan != nil && slices.ContainsFunc(rows, unsettled) {
			e.doubt("filling found rows for a scan that is open")
		}
		k.rows = rows
	}
	k.rows = slices.Clone(k.rows)
	for i, row := range k.rows {
		now := e.look(row.values)
		changed := differing(now, row.looked)
		reads := func(call *Expr) bool { return call.mentions(changed) }
		if slices.ContainsFunc(filled, reads) {
			e.note(refilledLimits)
			k.rows[i].looked = now
			if slices.ContainsFunc(kept, reads) {
				e.doubt("two calls met different values at one row")
			}
		}
	}
}

// lastJudged returns the end of the last window that the key's rows close on the present grid, if any.
func (e *Engine) lastJudged(k *key) *int64 {
	trial, state := *e, new(blank(k.values))
	trial.warming, trial.Effects = true, map[Effect]int{}
	for _, row := range k.rows {
		trial.closeWindows(state, trial.beyond(row.time)-1, true)
		state.rows = append(state.rows, row)
	}
	return state.judged
}

// accepted returns those of one key's rows that an engine would accept.
func (e *Engine) accepted(rows []entry) []entry {
	def := *e.def
	def.Metrics = nil
	trial := New(&def)
	trial.tables = e.tables
	for _, row := range rows {
		trial.Clock = row.arrived
		trial.arrive(row)
	}
	if len(trial.keys) == 0 {
		return nil
	}
	return trial.keys[0].rows
}

func has(rows []entry, row entry) bool {
	return slices.ContainsFunc(rows, func(other entry) bool { return other.offset == row.offset })
}
