package alarmstage

import (
	"maps"
	"slices"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
)

// concernsAlarms reports whether two catalogs differ in anything that the board depends on.
func concernsAlarms(before, after *catalog.Catalog) bool {
	return before != after && (!maps.Equal(before.Mutes, after.Mutes) || !maps.Equal(before.Routes, after.Routes) ||
		!sameWhere(before.Jobs, after.Jobs, (*catalog.Job).ServesRoutes) || !sameWhere(before.Engines, after.Engines, raisesAlarms))
}

func raisesAlarms(e *catalog.Engine) bool { return e.Definition.RaisesAlarms() }

// sameWhere reports whether two maps have the same objects of those that matter.
func sameWhere[T comparable](a, b map[string]T, matters func(T) bool) bool {
	for _, objects := range []map[string]T{a, b} {
		for name, o := range objects {
			if a[name] != b[name] && matters(o) {
				return false
			}
		}
	}
	return true
}

// checkEngines refuses engines whose alarms could be taken for tocsin's own, or could raise each other for ever.
func checkEngines(before, after *catalog.Catalog) error {
	if before == after || maps.Equal(before.Engines, after.Engines) {
		return nil
	}
	engines := catalog.ByName(after.Engines)
	logIsRead := slices.ContainsFunc(engines, func(e *catalog.Engine) bool { return e.Source == catalog.AlarmLog.ID })
	for _, e := range engines {
		switch {
		case !raisesAlarms(e):
		case e.Name() == alarm.OwnEngine:
			return spec.Refuse(spec.Text{}, "an engine named %q cannot have a SEVERITY", e.Name()).
				WithHint("The server's own alarms go by that name. Choose another.")
		case logIsRead && after.Feeds(catalog.AlarmLog.ID, e.Source, nil):
			return spec.Refuse(spec.Text{}, "engine %q cannot both have a SEVERITY and read what comes from %s", e.Name(), catalog.AlarmLog.Name).
				WithHint("Its alarms would be its own input. Leave out SEVERITY, and put a sink on its output.")
		}
	}
	return nil
}

// reconcile ends the alarms of the engines that the commit drops, and brings those of new ones in line with their alerts.
func reconcile(c *flow.Commit, board *alarm.Board) {
	before := c.Before()
	for _, old := range catalog.ByName(before.Engines) {
		e := c.Catalog.Engines[old.Name()]
		switch {
		case !raisesAlarms(old):
		case e == nil:
			board.Apply(old.Name(), &spec.Change{Kind: spec.Unwatched, Cause: spec.EngineDropped})
		case e.ID != old.ID && old.Failure != "":
			board.Apply(old.Name(), &spec.Change{Kind: spec.Unwatched, Cause: "the failed engine was replaced"})
		}
	}
	for _, e := range catalog.ByName(c.Catalog.Engines) {
		old := before.Engines[e.Name()]
		if old != nil && old.ID == e.ID || !raisesAlarms(e) && (old == nil || !raisesAlarms(old)) {
			continue
		}
		var firing []spec.Change
		for from := 0; raisesAlarms(e); {
			const keysAtOnce = 4096
			some, next := c.Instance(e.ID).Engine.(spec.Alerter).Firing(from, keysAtOnce)
			firing, from = append(firing, some...), next
			if next == 0 {
				break
			}
		}
		board.Reconcile(e.Definition, firing)
	}
}
