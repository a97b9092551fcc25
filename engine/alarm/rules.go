package alarm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tocsin/engine/alarm/condition"
	"tocsin/engine/alarm/schedule"
	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
)

// rules are the mutes and routes, and what else the board needs of the catalog.
type rules struct {
	mutes  map[string]*mute
	routes map[string]*route
	// shelves has the mutes that name one alarm, and matcher the conditions of the others and of the routes.
	shelves map[catalog.Shelved][]*mute
	matcher *matcher
	// sinks has the ids of those that serve routes, and live the same as a set.
	sinks  map[string]storage.ID
	live   map[storage.ID]bool
	failed map[string]bool
}

func newRules() rules {
	return rules{mutes: map[string]*mute{}, routes: map[string]*route{}, matcher: newMatcher(nil)}
}

// clause is a mute's WHERE, a mute's WHILE ALARM or a route's WHERE.
type clause struct {
	*condition.Condition
	mute  *mute
	while bool
	route *route
}

// matcher finds the clauses that are true of alarms.
type matcher struct {
	clauses []clause
	set     *condition.Set
}

func newMatcher(clauses []clause) *matcher {
	conditions := make([]*condition.Condition, len(clauses))
	for i, c := range clauses {
		conditions[i] = c.Condition
	}
	return &matcher{clauses, condition.NewSet(conditions)}
}

// CheckMute refuses a mute that a board cannot take.
func CheckMute(def *catalog.Mute) error {
	_, err := newMute(def)
	return err
}

func newMute(def *catalog.Mute) (m *mute, err error) {
	m = &mute{def: def, status: status{owner: def.ID}, sets: map[string]*sameSet{}}
	m.isActive = func() bool { return m.inTime && (!def.While.Given() || m.holding > 0) }
	if def.Only == (catalog.Shelved{}) {
		where, err := condition.Parse(def.Where, false)
		if err != nil {
			return nil, err
		}
		m.clauses, m.coversOwn = []clause{{Condition: where, mute: m}}, where.Says("engine", OwnEngine)
	}
	if def.While.Given() {
		while, err := condition.Parse(def.While, false)
		if err != nil {
			return nil, err
		}
		m.clauses = append(m.clauses, clause{Condition: while, mute: m, while: true})
	}
	if def.During.Given() {
		var zone *time.Location
		if zone, err = column.LoadZone(cmp.Or(def.Zone, "UTC")); err == nil {
			m.schedule, err = schedule.Parse(def.During, zone)
		}
	}
	return m, err
}

// Define takes a catalog's mutes, routes, sinks and failed engines. If they have changed, it looks at
// every open alarm once. After an error the board must not be used.
func (b *Board) Define(objects *catalog.Catalog) error {
	r := &b.rules
	r.sinks, r.live = map[string]storage.ID{}, map[storage.ID]bool{}
	for _, job := range objects.Jobs {
		if job.ServesRoutes() {
			r.sinks[job.Name], r.live[job.ID] = job.ID, true
		}
	}
	b.defineFailures(objects)
	addedMutes, causesGone, err := b.defineMutes(objects.Mutes)
	if err != nil {
		return err
	}
	addedRoutes, routesGone, err := b.defineRoutes(objects.Routes)
	if err != nil {
		return err
	}
	var all []clause
	r.shelves = map[catalog.Shelved][]*mute{}
	for _, m := range r.mutes {
		all = append(all, m.clauses...)
		if m.def.Only != (catalog.Shelved{}) {
			r.shelves[m.def.Only] = append(r.shelves[m.def.Only], m)
		}
	}
	for _, route := range r.routes {
		all = append(all, route.where)
	}
	r.matcher = newMatcher(all)
	if added := append(addedMutes, addedRoutes...); len(added) > 0 || causesGone || routesGone {
		b.findConcerned(newMatcher(added))
	}
	return nil
}

func (b *Board) defineFailures(objects *catalog.Catalog) {
	failed := map[string]bool{}
	for name, e := range objects.Engines {
		if e.Failure != "" && name != OwnEngine {
			failed[name] = true
		}
		if failed[name] != b.rules.failed[name] {
			for _, a := range b.ofEngine(name) {
				b.touch(a)
			}
		}
	}
	b.rules.failed = failed
}

func (b *Board) defineMutes(defs map[string]*catalog.Mute) (added []clause, causesGone bool, err error) {
	old := maps.Clone(b.rules.mutes)
	for _, m := range catalog.ByName(old) {
		if def := defs[m.def.Name]; def != m.def {
			b.removeMute(m, def != nil && def.ID == m.def.ID)
			causesGone = causesGone || m.def.While.Given()
		}
	}
	for _, def := range catalog.ByName(defs) {
		if b.rules.mutes[def.Name] != nil {
			continue
		}
		m, err := newMute(def)
		if err != nil {
			return nil, false, err
		}
		b.addMute(m, old[def.Name])
		added = append(added, m.clauses...)
	}
	return added, causesGone, nil
}

func (b *Board) defineRoutes(defs map[string]*catalog.Route) (added []clause, gone bool, err error) {
	for name, r := range b.rules.routes {
		if defs[name] != r.def {
			r.removed, gone = true, true
			delete(b.rules.routes, name)
		}
	}
	for name, def := range defs {
		if b.rules.routes[name] != nil {
			continue
		}
		where, err := condition.Parse(def.Where, false)
		if err != nil {
			return nil, false, err
		}
		r := &route{def: def, status: status{owner: def.ID}, groupBy: condition.InObjectOrder(def.GroupBy)}
		r.where = clause{Condition: where, route: r}
		b.rules.routes[name], added = r, append(added, r.where)
		b.count(&r.status, 0)
	}
	return added, gone, nil
}

// findConcerned has the alarms matched anew that a new clause is true of, or that a removed one was.
func (b *Board) findConcerned(added *matcher) {
	alarms, concerned := slices.Collect(maps.Values(b.byID)), map[*open]bool{}
	if len(added.clauses) > 0 {
		added.set.Match(subjects(alarms), func(i, _ int) { concerned[alarms[i]] = true })
	}
	for _, a := range alarms {
		if slices.ContainsFunc(a.routes, func(r *route) bool { return r.removed }) ||
			slices.ContainsFunc(a.causeOf, func(s *sameSet) bool { return s.mute.removed }) {
			concerned[a] = true
		}
	}
	for _, a := range oldestFirst(maps.Keys(concerned)) {
		b.rematch(a)
	}
}

func (b *Board) rematch(a *open) {
	b.touch(a)
	a.stale = true
}

// match finds the mutes and routes of the alarms that are stale, and counts causes.
func (b *Board) match() {
	var stale []*open
	for _, a := range b.touched {
		if a.stale {
			stale = append(stale, a)
			b.unlink(a)
		}
	}
	list, found := subjects(stale), make([][]*clause, len(stale))
	b.rules.matcher.set.Match(list, func(i, place int) { found[i] = append(found[i], &b.rules.matcher.clauses[place]) })
	for i, a := range stale {
		a.stale = false
		b.linkMutes(a, &list[i], found[i])
		for _, c := range found[i] {
			if c.route != nil {
				a.routes = append(a.routes, c.route)
				b.count(&c.route.status, 1)
			}
		}
		slices.SortFunc(a.routes, func(x, y *route) int { return cmp.Compare(x.def.Name, y.def.Name) })
	}
	for _, a := range b.touched {
		b.setCausing(a, a.Firing && !a.Backlog && !b.rules.failed[a.Engine])
	}
}

// unlink undoes what match has found.
func (b *Board) unlink(a *open) {
	b.unlinkMutes(a)
	for _, r := range a.routes {
		b.count(&r.status, -1)
	}
	a.routes = nil
}
