package alarm

import (
	"maps"
	"slices"
	"strings"

	"tocsin/engine/alarm/condition"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Apply takes a change of one of an engine's alerts. An Unwatched with no Metric
// ends every alarm of its Key, or of the engine if it has no Key either.
func (b *Board) Apply(engine string, c *spec.Change) {
	identity := Identity{engine, c.Metric, c.Key, c.Backlog}
	switch a := b.byEngine[engine][identity]; {
	case c.Kind == spec.Unwatched && c.Metric == "":
		for _, a := range b.ofEngine(engine) {
			if c.Key == "" || a.Key == c.Key {
				b.end(a, c.Cause)
			}
		}
	case c.Kind == spec.Fired || c.Kind == spec.Regraded:
		if a == nil {
			b.lastID++
			a = &open{Alarm: Alarm{ID: b.lastID, Identity: identity, RaisedAt: b.now}}
			b.enter(a)
		}
		if a.Firing {
			b.regrade(a, c)
		} else {
			b.raise(a, c)
		}
	case a == nil:
	case c.Kind == spec.Unwatched:
		b.end(a, c.Cause)
	case a.Firing:
		b.resolve(a, "")
		// One that has fired in this commit has yet to be judged.
		if a.Severity == spec.Info || a.AcknowledgedAt != 0 || !a.exposed && !a.fired {
			b.close(a, "")
		}
	}
}

func (b *Board) enter(a *open) {
	if b.byEngine[a.Engine] == nil {
		b.byEngine[a.Engine] = map[Identity]*open{}
	}
	b.byID[a.ID], b.byEngine[a.Engine][a.Identity] = a, a
}

// change notes that an alarm must be judged and stored.
func (b *Board) change(a *open) {
	b.touch(a)
	a.changed = true
}

func (b *Board) raise(a *open, c *spec.Change) {
	a.Firing, a.fired, a.ResolvedAt, a.Count = true, true, 0, a.Count+1
	b.describe(a, c)
	b.log(a, Raised, "", "")
}

func (b *Board) describe(a *open, c *spec.Change) {
	b.change(a)
	a.Severity, a.Message, a.Evidence, a.Since = c.Severity, c.Message, c.Evidence, c.Since
	switch kind := c.TimeType.Kind; {
	case kind == column.Date:
		a.Since *= 24 * 60 * 60 * 1_000_000
	case !kind.IsTimestamp():
		a.Since = NoTime
	}
	a.shape, a.values, a.stale = b.shapes.of(c.Fields), slices.Clone(c.Values), true
	subject := a.subject()
	a.Fields = subject.FieldsObject()
}

func (a *open) subject() condition.Subject {
	return condition.Subject{
		ID: a.ID, Engine: a.Engine, Metric: a.Metric, Message: a.Message, State: a.State(), Severity: a.Severity,
		Shape: a.shape, Values: a.values,
	}
}

func subjects(alarms []*open) []condition.Subject {
	list := make([]condition.Subject, len(alarms))
	for i, a := range alarms {
		list[i] = a.subject()
	}
	return list
}

// regrade gives a firing alarm the severity that its metric now has.
func (b *Board) regrade(a *open, c *spec.Change) {
	was := a.Severity
	if c.Severity <= was {
		if c.Severity < was {
			b.change(a)
			a.Severity, a.stale = c.Severity, true
		}
		return
	}
	b.describe(a, c)
	a.AcknowledgedBy, a.AcknowledgedAt = "", 0
	b.log(a, Raised, "", "the severity was "+was.String())
}

func (b *Board) resolve(a *open, cause spec.Cause) {
	b.change(a)
	a.ended = a.ended || !a.fired
	a.Firing, a.ResolvedAt, a.cause = false, b.now, string(cause)
	b.log(a, Resolved, "", a.cause)
}

func (b *Board) close(a *open, cause spec.Cause) {
	b.change(a)
	a.closed = true
	delete(b.byID, a.ID)
	delete(b.byEngine[a.Engine], a.Identity)
	if len(b.byEngine[a.Engine]) == 0 {
		delete(b.byEngine, a.Engine)
	}
	b.log(a, Closed, "", string(cause))
}

// end closes an alarm that is no longer watched.
func (b *Board) end(a *open, cause spec.Cause) {
	if a.Firing {
		b.resolve(a, cause)
	}
	b.close(a, cause)
}

// Reconcile brings an engine's alarms in line with its new definition, and with all the alerts that fire in it.
func (b *Board) Reconcile(def *spec.Definition, firing []spec.Change) {
	engine, graded, fires := def.Name.Value, map[string]bool{}, map[Identity]bool{}
	for _, m := range def.Metrics {
		name := m.Label.Value
		if !m.Label.Given() {
			name = strings.Join(strings.Fields(m.Expression.Value), " ")
		}
		graded[name] = m.Severity.Given()
	}
	for _, c := range firing {
		fires[Identity{engine, c.Metric, c.Key, c.Backlog}] = true
	}
	for _, a := range b.ofEngine(engine) {
		switch hasSeverity, exists := graded[a.Metric]; {
		case fires[a.Identity]:
		case !exists:
			b.end(a, spec.MetricRemoved)
		case !hasSeverity:
			b.end(a, spec.SeverityRemoved)
		case a.Firing:
			b.end(a, spec.EngineDropped)
		}
	}
	for i := range firing {
		b.Apply(engine, &firing[i])
	}
}

// Acknowledge returns how many of some alarms were open, and not acknowledged yet.
func (b *Board) Acknowledge(ids []int64, user, note string) (n int) {
	for _, id := range ids {
		a := b.byID[id]
		if a == nil || a.AcknowledgedAt != 0 {
			continue
		}
		n++
		b.change(a)
		a.AcknowledgedBy, a.AcknowledgedAt, a.acknowledged, a.note = user, b.now, true, note
		b.log(a, Acknowledged, user, note)
		if !a.Firing {
			b.close(a, "")
		}
	}
	return n
}

// Matching lists in order the ids of the alarms that are not acknowledged, and of which a condition is true.
func (b *Board) Matching(c *condition.Condition) (ids []int64) {
	alarms := slices.DeleteFunc(slices.Collect(maps.Values(b.byID)), func(a *open) bool { return a.AcknowledgedAt != 0 })
	condition.NewSet([]*condition.Condition{c}).Match(subjects(alarms), func(i, _ int) { ids = append(ids, alarms[i].ID) })
	slices.Sort(ids)
	return ids
}
