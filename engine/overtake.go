package engine

import (
	"slices"

	"tocsin/storage"
)

// makeWay is called by a long commit between its blocks. It commits the small
// transactions that are waiting and share no table or engine with this one, which
// thus come before it. All other requests keep their order, and go on waiting.
// A commit that names no tables may change anything, and is never overtaken.
func (c *commit) makeWay() {
	l := c.leader
	if len(c.request.tables) == 0 || l.overtaking() {
		return
	}
	for range len(l.requests) {
		l.passed = append(l.passed, <-l.requests)
	}
	if len(l.passed) > 0 && c.blocked == nil {
		c.blocked = l.flow.entangled(c.request.tables)
	}
	l.commit = &l.commits[1]
	defer func() { l.commit = c }()
	waiting := l.passed
	l.passed = waiting[:0]
	for _, r := range waiting {
		free := r.small && !slices.ContainsFunc(r.tables, func(t storage.ID) bool { return c.blocked[t] })
		// One that was cancelled is only answered.
		if l.ended.Err() != nil || !free && r.ctx.Err() == nil {
			l.passed = append(l.passed, r)
		} else if l.execute(r); l.full() {
			l.flush()
		}
	}
	clear(waiting[len(l.passed):])
	if l.airborne.Load() == 0 {
		l.flush()
	}
}

// overtaking reports whether the running commit is one that a long one has made way for.
func (l *leader) overtaking() bool { return l.commit != &l.commits[0] }

// entangled returns the tables where a write may reach a table or an engine that a
// write to one of these may reach too.
func (f *flow) entangled(tables []storage.ID) map[storage.ID]bool {
	reached := map[storage.ID]bool{}
	add := func(ids ...storage.ID) {
		for _, id := range ids {
			reached[id] = id != 0 // an engine may have no output, and no expected keys
		}
	}
	add(tables...)
	for _, in := range f.order {
		if reached[in.Source] || reached[in.Expected] {
			add(in.ID, in.Output)
		}
	}
	for _, in := range slices.Backward(f.order) {
		if reached[in.ID] || reached[in.Output] {
			add(in.Source, in.Expected)
		}
	}
	return reached
}
