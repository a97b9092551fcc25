package alarm

import (
	"maps"
	"slices"
)

// group is the alarms that a route tells of together.
type group struct {
	key groupKey
	// members has those that match the route, or were told of through it.
	members, firing int
	// waiting are due and have not been told of, and reached are due and have.
	waiting, reached map[*open]bool
	// toldIn and remindedIn are the last commits that have listed it.
	toldIn, remindedIn int64
}

type groupKey struct{ route, values string }

// membership is an alarm's in a group, which has counted it as firing or not.
type membership struct {
	*group
	counted bool
}

func (a *open) groupOn(r *route) string {
	if len(r.groupBy) == 0 {
		return noGroup
	}
	subject := a.subject()
	return subject.Object(r.groupBy)
}

func (b *Board) group(key groupKey) *group {
	if b.groups[key] == nil {
		b.groups[key] = &group{key: key}
	}
	return b.groups[key]
}

// takeAlong tells of more alarms of a group that is being told of.
func (b *Board) takeAlong(g *group, alarms map[*open]bool) {
	for _, a := range oldestFirst(maps.Keys(alarms)) {
		b.touch(a)
		b.advance(a, b.rules.routes[g.key.route], true)
		b.file(a)
	}
}

func (b *Board) regroup(a *open) {
	for _, m := range a.groups {
		m.members--
		if m.counted {
			m.firing--
		}
		delete(m.waiting, a)
		delete(m.reached, a)
		b.leftGroups = append(b.leftGroups, m.group)
	}
	a.groups = a.groups[:0]
	for _, r := range a.routes {
		if len(r.groupBy) > 0 {
			g := b.join(a, groupKey{r.def.Name, a.groupOn(r)})
			include(&g.waiting, a, a.dueSince != 0 && a.placeOn(r) == nil)
			include(&g.reached, a, a.dueSince != 0 && a.placeOn(r) != nil)
		}
	}
	for _, t := range a.told {
		if t.group != noGroup && !a.closed {
			b.join(a, groupKey{t.route, t.group})
		}
	}
}

func (b *Board) join(a *open, key groupKey) *group {
	g := b.group(key)
	if !slices.ContainsFunc(a.groups, func(m membership) bool { return m.group == g }) {
		a.groups, g.members = append(a.groups, membership{g, a.Firing}), g.members+1
		if a.Firing {
			g.firing++
		}
	}
	return g
}
