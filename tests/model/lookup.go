package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Lookup is a keyed table, and the clause that reads it. Its first Using columns are its
// primary key. The names of the others must differ from all of the input and of other lookups.
type Lookup struct {
	Table, Alias string
	Columns      []Column
	Using        int
}

func (l Lookup) clause() string {
	var using []string
	for _, c := range l.Columns[:l.Using] {
		using = append(using, c.Name)
	}
	name := l.Table
	if l.Alias != "" {
		name += " AS " + l.Alias
	}
	return fmt.Sprintf(" LOOKUP %s USING (%s)", name, strings.Join(using, ", "))
}

// An Edit puts a row in a table, or deletes the one with its key.
type Edit struct {
	Lookup
	Row    Row
	Delete bool
}

// tables holds the rows of all tables, by table and key.
type tables map[string]Row

// bare returns a column's name without its table's.
func bare(column string) string { return column[strings.IndexByte(column, '.')+1:] }

func (e *Engine) column(row entry, name string) Value {
	if place := e.def.place(name); place >= 0 {
		return row.values[place]
	}
	return row.looked[bare(name)]
}

// look returns the columns that the tables now have for a row of the input.
func (e *Engine) look(values Row) map[string]Value {
	if len(e.def.Lookups) == 0 {
		return nil
	}
	row := entry{values: values, looked: map[string]Value{}}
	for _, l := range e.def.Lookups {
		var using []Value
		for _, c := range l.Columns[:l.Using] {
			using = append(using, e.column(row, c.Name))
		}
		found := e.tables[l.Table+identify(using)]
		for i := l.Using; i < len(l.Columns); i++ {
			if row.looked[l.Columns[i].Name] = nil; found != nil {
				row.looked[l.Columns[i].Name] = found[i]
			}
		}
	}
	return row.looked
}

// differing lists the columns that have other values in b.
func differing(a, b map[string]Value) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(a)), func(name string) bool { return a[name] == b[name] })
}

// edit applies the net effect of a transaction's edits, which act at once.
func (e *Engine) edit(edits []Edit) {
	if len(edits) == 0 {
		return
	}
	before := *e
	e.tables = maps.Clone(e.tables)
	for _, edit := range edits {
		id := edit.Table + identify(edit.Row[:edit.Using])
		if e.tables[id] = edit.Row; edit.Delete {
			delete(e.tables, id)
		}
	}
	for _, k := range slices.Clone(e.keys) {
		values := e.latest(k).values
		changed := differing(before.look(values), e.look(values))
		if len(changed) == 0 {
			continue
		}
		if e.excluded(k) {
			e.note(editForgot)
			e.forget(k)
			continue
		}
		for i, m := range e.def.Metrics {
			by := func(column string) bool { return slices.Contains(changed, bare(column)) }
			switch {
			case by(m.SilentBy):
				e.timeAgain(k, i)
			case len(k.rows) == 0 || e.def.Kind != Anomaly:
			case m.Expr.readsNow(changed) || m.Until.readsNow(changed) || by(m.ForBy) || by(m.ClearAfterBy) || by(m.CooldownBy):
				for _, state := range k.states() {
					e.judgeAgain(state, i, &before)
				}
			}
		}
	}
	if before.Unsure {
		e.doubt(before.Doubt)
	}
}

// readsNow reports whether an expression, which may be nil, has one of the columns outside its
// calls. Inside one, a column keeps the value that it had at each row.
func (e *Expr) readsNow(columns []string) bool {
	return e != nil && slices.ContainsFunc(e.reads(), func(read *Expr) bool { return len(read.calls()) == 0 && read.mentions(columns) })
}

// excluded reports whether WHERE has become untrue of the key's newest row.
func (e *Engine) excluded(k *key) bool {
	excluded := len(k.rows) > 0 && !e.where(k.newest())
	if slices.ContainsFunc(k.held, func(row entry) bool { return e.where(row) == excluded }) {
		e.doubt("WHERE changed for a row that lateness holds")
	}
	return excluded
}

// timeAgain judges a silence whose duration was edited.
func (e *Engine) timeAgain(k *key, metric int) {
	limit, idle := e.duration(k, 0, e.def.Metrics[metric].SilentBy), e.Running-k.heard
	if !e.def.TimeType().Calendar() {
		idle = 0
	}
	if limit > 0 && idle > limit {
		e.checkSilence(k, metric, idle)
		return
	}
	e.noteIf(e.alert(k, metric).state == Firing, editUnwatched)
	e.cutShort(k, metric)
}

// judgeAgain judges a metric on what it last read. before has the tables as they were.
func (e *Engine) judgeAgain(k *key, metric int, before *Engine) {
	m, a := e.def.Metrics[metric], e.alert(k, metric)
	s, at := e.rowScope(k), k.newest().time
	onWindow, hasRead := e.kind(m) == windowMetric, s.takes(m)
	if onWindow {
		s.window = nil
	}
	if onWindow && k.judged != nil {
		s.window, at, hasRead = new(e.windowAt(k, *k.judged)), *k.judged, true
	}
	old, was := s, *a
	old.Engine = before
	// A result that was NULL already counts too, if a limit that it reads has gone.
	voided := func(x *Expr) bool {
		lost := func(read *Expr) bool { return s.eval(read) == nil && old.eval(read) != nil }
		return x != nil && s.eval(x) == nil && slices.ContainsFunc(append(x.reads(), x), lost)
	}
	switch stamp := e.notBefore(at, a.last); {
	case !hasRead:
		// An alert may have outlived its key's windows, and must not outlive its limit too.
		if a.state != Resolved && (voided(m.Expr) || voided(m.Until)) {
			e.note(editVoided)
			e.resolve(k, metric, min(a.since, at), nil)
		}
	case a.state != Resolved && voided(m.Expr):
		e.note(editVoided)
		e.resolve(k, metric, stamp, s.evidence(m.Expr))
	case a.state != Resolved && voided(m.Until):
		e.note(editVoided)
		e.resolve(k, metric, stamp, s.evidence(m.Until))
	default:
		e.judge(k, metric, s, at, true)
	}
	if a.unread = was.unread; a.unread && (a.state != was.state || a.clearing != was.clearing || a.held != was.held) {
		e.doubt("an edit met a metric that had read nothing since its replacement")
	}
	e.noteIf(was.state != Firing && a.state == Firing, editFired)
	e.noteIf(was.state == Firing && a.state != Firing, editResolved)
	e.noteIf(onWindow && was.state != a.state, editOnWindow)
}
