// Package alarmmodel checks alarms, mutes and routes against a naive model, which was written from
// the manual and shares no code with the product, on random histories.
package alarmmodel

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Times are seconds since the start, at 07:58. Device k is at the site k/2.

var severities = []string{"", "info", "minor", "major", "critical"}

const info = 1

type identity struct {
	metric string
	key    int
}

// test is a condition on alarms, in SQL and in Go.
type test struct {
	sql   string
	holds func(*openAlarm) bool
}

type mute struct {
	where test
	// It holds in [from, until), and if cause is set, while an alarm of that metric fires at the site or has within linger.
	from, until, linger int
	cause               string
	// causedAt has, by site, when that last held.
	causedAt map[int]int
}

type openAlarm struct {
	identity
	severity, count int
	firing, acked   bool
	mutedBy         string
	// seen is set once it has fired with no mute, and fired while it has in the commit at hand.
	seen, fired bool
	// surelyDue and perhapsDue bound all the time that it has been due.
	surelyDue, perhapsDue int
	// places has its place on each route, and sinks what each has and should have been told.
	places map[string]*place
	sinks  map[string]*told
	// id is the product's, once it has shown one.
	id int64
}

func (a *openAlarm) due() bool { return a.firing && !a.acked && a.mutedBy == "" }

// model keeps every open alarm, and looks at all of them after every commit.
type model struct {
	now      int
	severity map[string]int
	firing   map[identity]bool
	open     map[identity]*openAlarm
	// all has the closed alarms too.
	all    []*openAlarm
	mutes  map[string]*mute
	routes map[string]*route
	// troubled has the sinks that fail or refuse.
	troubled map[string]bool
	// events counts the log's.
	events map[string]int
}

func newModel() *model {
	return &model{
		severity: map[string]int{}, firing: map[identity]bool{}, open: map[identity]*openAlarm{},
		mutes: map[string]*mute{}, routes: map[string]*route{}, troubled: map[string]bool{}, events: map[string]int{},
	}
}

// judge takes one result of a metric.
func (m *model) judge(id identity, holds bool) {
	was := m.firing[id]
	m.firing[id] = holds
	if a := m.open[id]; holds && !was && m.severity[id.metric] > 0 {
		m.raise(id)
	} else if !holds && a != nil && a.firing {
		a.firing = false
		m.events["resolved"]++
	}
}

func (m *model) raise(id identity) {
	if m.open[id] == nil {
		m.open[id] = &openAlarm{identity: id, places: map[string]*place{}, sinks: map[string]*told{}}
		m.all = append(m.all, m.open[id])
	}
	a := m.open[id]
	a.severity, a.firing, a.fired, a.count = m.severity[id.metric], true, true, a.count+1
	m.events["raised"]++
}

// unwatch resolves and closes an alarm, if it is open.
func (m *model) unwatch(id identity) {
	if a := m.open[id]; a != nil {
		if a.firing {
			m.events["resolved"]++
		}
		a.firing = false
		m.close(a)
	}
}

func (m *model) close(a *openAlarm) {
	delete(m.open, a.identity)
	m.events["closed"]++
}

// grade replaces the engine by one in which a metric has this severity.
func (m *model) grade(metric string, severity int) {
	m.severity[metric] = severity
	for id, firing := range m.firing {
		switch a := m.open[id]; {
		case id.metric != metric:
		case severity == 0:
			m.unwatch(id)
		case firing && a == nil:
			m.raise(id)
		case firing && a.severity != severity:
			if severity > a.severity {
				a.acked = false
				m.events["raised"]++
			}
			a.severity = severity
			a.doubt()
		}
	}
}

func (m *model) acknowledge(which test) (n int) {
	for _, a := range m.open {
		if !a.acked && which.holds(a) {
			a.acked, n = true, n+1
			for _, s := range a.sinks {
				s.mayAck, s.mustAck = true, s.mustFire > 0
			}
		}
	}
	m.events["acknowledged"] += n
	return n
}

// causes lists the firing alarms that a mute takes as a cause at a site.
func (m *model) causes(u *mute, site int) (found []*openAlarm) {
	for _, a := range m.open {
		if a.firing && a.metric == u.cause && a.key/2 == site {
			found = append(found, a)
		}
	}
	return found
}

func (m *model) covers(u *mute, a *openAlarm) bool {
	if !u.where.holds(a) || m.now < u.from || m.now >= u.until {
		return false
	}
	if u.cause == "" {
		return true
	}
	mutedByIt := func(cause *openAlarm) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(m.mutes)), func(other *mute) bool {
			return other.where.holds(cause) && slices.Contains(m.causes(other, cause.key/2), a)
		})
	}
	last, caused := u.causedAt[a.key/2]
	return len(slices.DeleteFunc(m.causes(u, a.key/2), mutedByIt)) > 0 || caused && u.linger > 0 && m.now < last+u.linger
}

// noteCauses must come before and after each change, so that a cause lingers from its end.
func (m *model) noteCauses() {
	for _, u := range m.mutes {
		for site := range keys / 2 {
			if len(m.causes(u, site)) > 0 {
				u.causedAt[site] = m.now
			}
		}
	}
}

// commit judges mutes, then routes, and closes what is done with.
func (m *model) commit() {
	m.noteCauses()
	for _, a := range m.open {
		wasMuted := a.mutedBy != ""
		a.mutedBy = ""
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(m.mutes))) {
			if m.covers(m.mutes[name], a) {
				a.mutedBy = name
			}
		}
		for _, s := range a.sinks { // it pages when its mute ends
			s.mayRepeat = s.mayRepeat || wasMuted && a.mutedBy == ""
		}
		a.seen = a.seen || a.mutedBy == "" && (a.firing || a.fired)
	}
	m.route()
	for _, a := range m.open {
		a.fired = false
		if !a.firing && (a.acked || a.severity == info || !a.seen) {
			m.close(a)
		}
	}
}

// rows spells tocsin.alarms.
func (m *model) rows() (rows []string) {
	for _, a := range m.open {
		state := map[bool]string{true: "firing", false: "resolved"}[a.firing]
		rows = append(rows, strings.Join([]string{
			a.metric, fmt.Sprintf(`{"k": %d}`, a.key), severities[a.severity], state, fmt.Sprint(a.count), map[bool]string{true: "test"}[a.acked], a.mutedBy,
		}, "|"))
	}
	slices.Sort(rows)
	return rows
}
