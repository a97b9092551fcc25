package alarm

import (
	"maps"
	"slices"
	"time"

	"tocsin/engine/alarm/condition"
	"tocsin/engine/alarm/schedule"
	"tocsin/engine/catalog"
	"tocsin/storage/pack"
)

// mute is a mute at work.
type mute struct {
	def *catalog.Mute
	status
	clauses   []clause
	coversOwn bool
	schedule  *schedule.Schedule
	// inTime is set while FROM, UNTIL and DURING hold. timer rings when that may change.
	inTime bool
	timer  timer
	// sets has one for each value of the SAME columns, and holding counts those that hold.
	sets    map[string]*sameSet
	holding int
}

// sameSet is the alarms that match either side of a mute, and are equal in its SAME columns.
type sameSet struct {
	mute *mute
	key  string
	// members match WHERE. links counts them, and those that match WHILE ALARM.
	members map[*open]bool
	links   int
	// causes counts those that match WHILE ALARM and are causing.
	causes int
	// chainedMembers and chainedCauses have those of them that are chained.
	chainedMembers, chainedCauses map[*open]bool
	// caused says that it had causes after the last commit, and holds that it had or was lingering.
	caused, holds bool
	// lingersUntil is stored in the mute's record of this number, if that is not 0.
	lingersUntil, record int64
	timer                timer
	// touchedIn and spreadIn are the last commits that have listed it, and that have touched its chained members.
	touchedIn, spreadIn int64
}

// chained reports whether an alarm can both be muted by another and mute another.
func (a *open) chained() bool {
	return len(a.causeOf) > 0 && slices.ContainsFunc(a.memberOf, func(s *sameSet) bool { return s.mute.def.While.Given() })
}

// addMute starts a mute. If it replaces one with the same causes, it lingers as that one did.
func (b *Board) addMute(m, old *mute) {
	def := m.def
	b.rules.mutes[def.Name], m.timer.ring = m, func() { b.checkTime(m) }
	b.checkTime(m)
	b.count(&m.status, 0)
	for _, backlog := range []bool{false, true} {
		if a := b.byEngine[def.Only.Engine][Identity{def.Only.Engine, def.Only.Metric, def.Only.Key, backlog}]; a != nil {
			b.rematch(a)
		}
	}
	if old == nil || old.def.While.Value != def.While.Value || !slices.Equal(old.def.Same, def.Same) {
		return
	}
	for _, s := range catalog.ByName(old.sets) {
		if until := s.lingersUntil + (def.Linger - old.def.Linger).Microseconds(); s.record != 0 && until > b.now {
			b.linger(b.setOf(m, s.key), until)
		}
	}
}

// removeMute ends a mute. Unless it is replaced, its records have gone with it.
func (b *Board) removeMute(m *mute, replaced bool) {
	m.removed, m.inTime = true, false
	delete(b.rules.mutes, m.def.Name)
	b.timers.set(&m.timer, never)
	for _, s := range catalog.ByName(m.sets) {
		b.timers.set(&s.timer, never)
		if s.record != 0 && replaced {
			b.put(m.def.ID, s.record, nil)
		}
		for _, a := range oldestFirst(maps.Keys(s.members)) {
			b.rematch(a)
		}
	}
}

// checkTime looks at a mute's FROM, UNTIL and DURING.
func (b *Board) checkTime(m *mute) {
	def, inTime, next := m.def, true, int64(never)
	switch {
	case def.Until != 0 && b.now >= def.Until:
		inTime = false
	case def.From != 0 && b.now < def.From:
		inTime, next = false, def.From
	case m.schedule != nil:
		holds, until := m.schedule.At(time.UnixMicro(b.now), def.Linger)
		inTime, next = holds, until.UnixMicro()
	}
	if def.Until > b.now {
		next = min(next, def.Until)
	}
	b.timers.set(&m.timer, next)
	if inTime == m.inTime {
		return
	}
	m.inTime = inTime
	b.count(&m.status, 0)
	for _, s := range catalog.ByName(m.sets) {
		b.touchSet(s)
		b.touchAll(s.members)
	}
}

func (b *Board) touchAll(alarms map[*open]bool) {
	for _, a := range oldestFirst(maps.Keys(alarms)) {
		b.touch(a)
	}
}

func (b *Board) touchSet(s *sameSet) {
	if s.touchedIn != b.commit {
		s.touchedIn, b.touchedSets = b.commit, append(b.touchedSets, s)
	}
}

func (b *Board) setOf(m *mute, key string) *sameSet {
	s := m.sets[key]
	if s == nil {
		s = &sameSet{mute: m, key: key}
		m.sets[key] = s
	}
	b.touchSet(s)
	return s
}

func sign(up bool) int {
	if up {
		return 1
	}
	return -1
}

func include(set *map[*open]bool, a *open, included bool) {
	switch {
	case !included:
		delete(*set, a)
	case *set == nil:
		*set = map[*open]bool{a: true}
	default:
		(*set)[a] = true
	}
}

// linkMutes puts an alarm in the sets of the mutes that it matches.
func (b *Board) linkMutes(a *open, subject *condition.Subject, found []*clause) {
	for _, m := range b.rules.shelves[catalog.Shelved{Engine: a.Engine, Metric: a.Metric, Key: a.Key}] {
		a.memberOf = append(a.memberOf, b.setOf(m, ""))
	}
	for _, c := range found {
		m := c.mute
		if m == nil {
			continue
		}
		matchesWhile := m.def.While.Given() && slices.ContainsFunc(found, func(c *clause) bool { return c.mute == m && c.while })
		switch key, complete := sameKey(subject, m.def.Same); {
		case !complete:
		case c.while:
			a.causeOf = append(a.causeOf, b.setOf(m, key))
		case !matchesWhile && (a.Engine != OwnEngine || m.coversOwn):
			a.memberOf = append(a.memberOf, b.setOf(m, key))
		}
	}
	chained := a.chained()
	for _, s := range a.memberOf {
		s.links++
		include(&s.members, a, true)
		include(&s.chainedMembers, a, chained)
	}
	for _, s := range a.causeOf {
		s.links++
	}
}

// sameKey joins the values of some columns. complete is false if one is NULL.
func sameKey(subject *condition.Subject, names []string) (key string, complete bool) {
	var b []byte
	for _, name := range names {
		if b, complete = subject.AppendText(b, name); !complete {
			return "", false
		}
		b = append(b, 0)
	}
	return string(b), true
}

func (b *Board) unlinkMutes(a *open) {
	b.setCausing(a, false)
	for _, s := range slices.Concat(a.memberOf, a.causeOf) {
		s.links--
		delete(s.members, a)
		delete(s.chainedMembers, a)
		b.touchSet(s)
	}
	a.memberOf, a.causeOf = nil, nil
}

func (b *Board) setCausing(a *open, causing bool) {
	if a.causing == causing {
		return
	}
	a.causing = causing
	chained := a.chained()
	for _, s := range a.causeOf {
		s.causes += sign(causing)
		include(&s.chainedCauses, a, causing && chained)
		b.touchSet(s)
	}
}

// linger has a set hold until a time, or with 0 no longer linger.
func (b *Board) linger(s *sameSet, until int64) {
	s.lingersUntil = until
	switch {
	case until != 0:
		if s.record == 0 {
			b.lastNumber++
			s.record = b.lastNumber
		}
		b.put(s.mute.def.ID, s.record, pack.Bytes(pack.Int(nil, until), s.key))
		b.awaitLinger(s)
	case s.record != 0:
		b.put(s.mute.def.ID, s.record, nil)
		s.record = 0
		b.timers.set(&s.timer, never)
	}
}

func (b *Board) awaitLinger(s *sameSet) {
	s.timer.ring = func() { b.touchSet(s) }
	b.timers.set(&s.timer, s.lingersUntil)
}

// judgeSet finds out whether a set holds, and touches the members that this may concern.
func (b *Board) judgeSet(s *sameSet) {
	m := s.mute
	if m.removed || !m.def.While.Given() {
		return
	}
	caused := s.causes > 0
	if s.caused && !caused && m.def.Linger > 0 {
		b.linger(s, b.now+m.def.Linger.Microseconds())
	} else if caused || s.lingersUntil <= b.now {
		b.linger(s, 0)
	}
	s.caused = caused
	if holds := caused || s.record != 0; holds != s.holds {
		s.holds = holds
		m.holding += sign(holds)
		b.count(&m.status, 0)
		b.touchAll(s.members)
	}
	b.spread(s)
}

// spread touches the chained alarms that a set's causes mute, directly or not. A cycle may have formed or broken among them.
func (b *Board) spread(s *sameSet) {
	if s.spreadIn == b.commit {
		return
	}
	s.spreadIn = b.commit
	for _, a := range oldestFirst(maps.Keys(s.chainedMembers)) {
		b.touch(a)
		for _, next := range a.causeOf {
			b.spread(next)
		}
	}
}

// judgeMutes decides which mutes cover the touched alarms.
func (b *Board) judgeMutes() {
	for _, s := range b.touchedSets {
		b.judgeSet(s)
	}
	var found cycles
	for _, a := range b.touched {
		// One that has closed is judged only to know whether its last firing is told.
		if !a.closed || a.fired {
			b.cover(a, a.covering(&found))
		}
		a.exposed = a.exposed || (a.Firing || a.fired) && a.MutedBy == ""
		if !a.exposed && !a.Firing && !a.closed {
			b.close(a, "")
		}
	}
}

// covering lists the mutes that cover an alarm.
func (a *open) covering(found *cycles) (mutes []*mute) {
	for _, s := range a.memberOf {
		m := s.mute
		covers := m.inTime
		switch {
		case !covers || !m.def.While.Given():
		case s.caused:
			covers = !found.mutual(a, s)
		default:
			// What was spared because it and its cause would mute each other is not muted when that cause ends.
			spared := a.causing && a.chained() && !a.fired && a.MutedBy == ""
			covers = s.holds && !spared
		}
		if covers {
			mutes = append(mutes, m)
		}
	}
	return mutes
}

func (b *Board) cover(a *open, mutes []*mute) {
	b.countCovers(a, mutes)
	was, first := a.MutedBy, ""
	for _, m := range mutes {
		if first == "" || m.def.Name < first {
			first = m.def.Name
		}
	}
	if first == was {
		return
	}
	a.MutedBy, a.changed = first, true
	switch {
	case a.closed:
	case was == "":
		b.log(a, Muted, first, b.rules.mutes[first].def.Note)
	case first == "":
		b.log(a, Unmuted, was, "")
	}
}

func (b *Board) countCovers(a *open, mutes []*mute) {
	for _, m := range a.coveredBy {
		b.count(&m.status, -1)
	}
	for _, m := range mutes {
		b.count(&m.status, 1)
	}
	a.coveredBy = mutes
}
