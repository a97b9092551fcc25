package alarmmodel

import (
	"errors"
	"fmt"
	"slices"
)

type step struct {
	// after is the route's wait for its first step.
	after int
	sinks []string
}

type route struct {
	where   test
	steps   []step
	grouped bool
	repeat  int
}

// place is how far an alarm has come on a route. The manual leaves some cases open, such as where an alarm stands
// on a route that was replaced. So the model follows the slowest reading and the fastest, which else are the same.
type place struct {
	slow, fast walk
}

// walk counts the steps reached, and the time due since the last.
type walk struct{ reached, due int }

// advance takes the steps that are due. Unless eager, the time that one was overdue does not count for the next.
func (w *walk) advance(r *route, eager bool) {
	for w.reached < len(r.steps) && w.due >= r.steps[w.reached].after {
		w.due -= r.steps[w.reached].after
		w.reached++
		if !eager {
			w.due = 0
		}
	}
}

// told is one sink's side of an alarm.
type told struct {
	// mayFire and mustFire are the alarm's highest count that the sink may, and must, have been told of.
	mayFire, mustFire int
	mayAck, mustAck   bool
	// mayRepeat is set if it may hear again of a firing, and dueFor is the time since it has, while a route should remind it.
	mayRepeat         bool
	dueFor, remindsIn int

	// The rest is what it has heard.
	heard         int
	firing, acked bool
	refused       bool
}

func (a *openAlarm) at(sink string) *told {
	if a.sinks[sink] == nil {
		a.sinks[sink] = &told{}
	}
	return a.sinks[sink]
}

// doubt lets an alarm start anew on its routes, or go on, and its sinks hear of it again.
func (a *openAlarm) doubt() {
	a.surelyDue = 0
	for _, p := range a.places {
		p.slow = walk{}
	}
	for _, s := range a.sinks {
		s.mayRepeat, s.dueFor = true, 0
	}
}

// setRoute creates or replaces a route, or drops it if r is nil.
func (m *model) setRoute(name string, r *route) {
	for _, a := range m.open {
		p := a.places[name]
		if r == nil {
			delete(a.places, name)
		} else if p != nil {
			*p = place{fast: walk{due: 1e6}}
		}
		for _, s := range a.sinks {
			s.dueFor, s.mayRepeat = 0, s.mayRepeat || p != nil
		}
	}
	m.routes[name] = r
	if r == nil {
		delete(m.routes, name)
	}
}

// pass lets time go by with no commit. In an outage, nobody saw when a mute began or ended.
func (m *model) pass(seconds int, outage bool) {
	m.now += seconds
	for _, a := range m.open {
		surely, perhaps := a.due() && (!outage || len(m.mutes) == 0), a.due() || outage && a.firing && !a.acked
		if surely {
			a.surelyDue += seconds
		}
		if perhaps {
			a.perhapsDue += seconds
		}
		for _, p := range a.places {
			if surely {
				p.slow.due += seconds
			}
			if perhaps {
				p.fast.due += seconds
			}
		}
		for _, s := range a.sinks {
			s.dueFor += seconds
			if !surely || s.remindsIn == 0 {
				s.dueFor = 0
			}
		}
	}
}

// route works out who may, and who must, have been told by now.
func (m *model) route() {
	for _, a := range m.open {
		for _, s := range a.sinks {
			s.remindsIn = 0
		}
	}
	for name, r := range m.routes {
		var due []*openAlarm
		toldSurely, toldPerhaps := map[int]bool{}, map[int]bool{}
		for _, a := range m.open {
			if !r.where.holds(a) {
				if p := a.places[name]; p != nil {
					p.slow = walk{}
				}
				continue
			}
			if a.places[name] == nil {
				a.places[name] = &place{walk{due: a.surelyDue}, walk{due: a.perhapsDue}}
			}
			if p := a.places[name]; !a.acked && a.mutedBy == "" && (a.firing || a.fired) {
				first := p.slow.reached == 0
				p.slow.advance(r, false)
				p.fast.advance(r, true)
				due = append(due, a)
				toldSurely[a.key/2] = toldSurely[a.key/2] || first && p.slow == p.fast && p.slow.reached > 0 && a.firing && !a.doubted()
				toldPerhaps[a.key/2] = toldPerhaps[a.key/2] || p.fast.reached > 0
			}
		}
		for _, a := range due {
			p := a.places[name]
			if r.grouped && toldSurely[a.key/2] && p.slow.reached == 0 && a.firing {
				p.slow = walk{reached: 1}
			}
			if r.grouped && toldPerhaps[a.key/2] && p.fast.reached == 0 {
				p.fast = walk{reached: 1}
			}
			m.tell(a, r, p)
		}
	}
}

func (a *openAlarm) doubted() bool {
	for _, s := range a.sinks {
		if s.mayRepeat {
			return true
		}
	}
	return false
}

func (m *model) tell(a *openAlarm, r *route, p *place) {
	for i := range r.steps {
		if i >= p.fast.reached {
			return
		}
		troubled := true
		for _, sink := range r.steps[i].sinks {
			s := a.at(sink)
			namedBefore := slices.ContainsFunc(r.steps[:i], func(earlier step) bool { return slices.Contains(earlier.sinks, sink) })
			s.mayFire, s.mayRepeat = a.count, s.mayRepeat || r.repeat > 0 || namedBefore
			if i < p.slow.reached {
				s.mustFire, s.remindsIn = a.count, max(s.remindsIn, r.repeat)
			}
			troubled = troubled && (m.troubled[sink] || s.refused)
		}
		if troubled && i+1 == p.fast.reached && i+1 < len(r.steps) {
			p.fast = walk{reached: i + 2}
		}
	}
}

// hear takes what a sink is sent about an alarm, and says what is wrong with that.
func (a *openAlarm) hear(sink, event string, count int, refuses bool) error {
	s := a.at(sink)
	switch {
	case event == "firing" && count > s.mayFire:
		return errors.New("it is told too early, or while muted or acknowledged")
	case event == "firing" && count <= s.heard && !s.mayRepeat:
		return errors.New("it is told twice")
	case event == "acknowledged" && (!s.mayAck || s.heard == 0):
		return errors.New("it hears of an acknowledgment that is not its business")
	case event == "resolved" && !s.firing:
		return errors.New("it hears an end without its beginning")
	}
	switch {
	case refuses:
		s.refused = true
	case event == "firing":
		s.heard, s.firing, s.dueFor = count, true, 0
	case event == "acknowledged":
		s.acked = true
	default:
		s.firing = false
	}
	return nil
}

// owed says what a sink that takes all that it is sent has not been told.
func (m *model) owed(sink string) error {
	for _, a := range m.all {
		var what string
		switch s := a.at(sink); {
		case s.refused:
		case s.heard < s.mustFire:
			what = "that it fires"
		case s.firing && !a.firing:
			what = "its end"
		case !s.firing && a.firing && s.heard == a.count:
			what = "the truth: it still fires"
		case s.mustAck && !s.acked:
			what = "that it is acknowledged"
		case a.due() && s.remindsIn > 0 && s.dueFor > s.remindsIn:
			what = "again"
		}
		if what != "" {
			return fmt.Errorf("sink %s has not been told of %v, count %d, %s: %+v", sink, a.identity, a.count, what, *a.at(sink))
		}
	}
	return nil
}
