package alarmstage

import (
	"maps"
	"slices"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/storage"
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

// checkEngines refuses engines whose alarms could be taken for tocsin's own, could raise each
// other for ever, or would have to wait for a load.
func checkEngines(before, after *catalog.Catalog) error {
	if before == after || maps.Equal(before.Engines, after.Engines) {
		return nil
	}
	logsFlow := after.Flows([]storage.ID{catalog.AlarmLog.ID})[0]
	for _, e := range catalog.ByName(after.Engines) {
		switch joined := slices.Contains(logsFlow, e.Source); {
		case joined && !after.Feeds(catalog.AlarmLog.ID, e.Source, nil):
			return spec.Refuse(spec.Text{}, "engine %q cannot share a stream with the engines that read %s", e.Name(), catalog.AlarmLog.Name).
				WithHint("Every alarm would wait for its input. Give the engines on the log outputs of their own.")
		case !raisesAlarms(e):
		case e.Name() == alarm.OwnEngine:
			return spec.Refuse(spec.Text{}, "an engine named %q cannot have a SEVERITY", e.Name()).
				WithHint("The server's own alarms go by that name. Choose another.")
		case joined:
			return spec.Refuse(spec.Text{}, "engine %q cannot both have a SEVERITY and read what comes from %s", e.Name(), catalog.AlarmLog.Name).
				WithHint("Its alarms would be its own input. Leave out SEVERITY, and put a sink on its output.")
		}
	}
	return nil
}

// endDropped ends the alarms of the engines that the commit drops, and of the failed ones that it replaces.
func endDropped(c *flow.Commit, board *alarm.Board) {
	for _, old := range catalog.ByName(c.Before().Engines) {
		e := c.Catalog.Engines[old.Name()]
		switch {
		case !raisesAlarms(old):
		case e == nil:
			board.Apply(old.Name(), &spec.Change{Kind: spec.Unwatched, Cause: spec.EngineDropped})
		case e.ID != old.ID && old.Failure != "":
			board.Apply(old.Name(), &spec.Change{Kind: spec.Unwatched, Cause: "the failed engine was replaced"})
		}
	}
}

// installedEngine is one that a commit creates or replaces, with all its alerts that fire.
type installedEngine struct {
	definition *spec.Definition
	firing     []spec.Change
}

func listInstalled(c *flow.Commit) (installed []installedEngine) {
	for _, e := range catalog.ByName(c.Catalog.Engines) {
		old := c.Before().Engines[e.Name()]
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
		installed = append(installed, installedEngine{e.Definition, firing})
	}
	return installed
}
