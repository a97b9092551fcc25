// Package alarm is the life of alarms, and the mutes and routes that decide who is told of
// them. Like an engine it is pure: no I/O, no goroutines, and the time is an argument. Its
// work is in proportion to the alarms that change. It knows nothing of commits or receivers.
package alarm

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"tocsin/engine/alarm/condition"
	"tocsin/engine/catalog"
	"tocsin/storage"
	"tocsin/storage/column"
)

// Board is all open alarms, for one goroutine at a time. Each commit is a call of Begin,
// any changes, and a call of Settle.
type Board struct {
	byID     map[int64]*open
	byEngine map[string]map[Identity]*open
	shapes   shapes
	rules    rules
	groups   map[groupKey]*group
	timers   timers
	// unrouted counts, by engine, the due major and critical alarms that match no route.
	unrouted map[string]int
	// lastID is that of an alarm, and lastNumber that of a notice or another record.
	lastID, lastNumber int64

	now int64
	// commit counts the commits from 1, so that what one has seen needs no clearing.
	commit  int64
	scratch []byte
	pending
}

// pending is what the commit under way has left to Settle.
type pending struct {
	touched []*open
	// touchedSets are those whose causes or times have changed.
	touchedSets []*sameSet
	recounted   []*status
	notices     notifications
	// toldGroups are those that have had a notice of a firing, and remindedGroups a reminder.
	toldGroups, remindedGroups []*group
	leftGroups                 []*group
	changes                    Changes
}

// open is an alarm with all that is known about it.
type open struct {
	Alarm
	shape  *condition.Shape
	values []byte
	// exposed is set once it has fired with no mute.
	exposed bool
	// dueFor is how long it had been due before dueSince, which is 0 while it is not.
	dueFor, dueSince int64
	places           []place
	told             []told

	// The rest is not stored. memberOf and causeOf are the sets of the mutes whose
	// WHERE and WHILE ALARM it matches, and causing is set while those count it.
	memberOf, causeOf []*sameSet
	causing           bool
	coveredBy         []*mute
	routes            []*route
	groups            []membership
	unrouted          bool
	timer             *timer
	happened
}

// happened is what the commit under way has done to an alarm.
type happened struct {
	// touched has it judged, changed stored, and stale matched anew.
	touched, changed, stale bool
	// ended is set if a firing from before the commit has ended, and fired if one has begun.
	ended, fired, acknowledged, closed bool
	// note is the acknowledgement's, and cause is why it is no longer watched.
	note, cause string
	// shown has the alarm as the commit's notices that it fires, and its other notices, show it.
	shown [2]*Alarm
}

// Changes is what a commit has to store.
type Changes struct {
	Records []Record
	// Log has rows of tocsin.alarm_log.
	Log     []*column.Batch
	Notices []Notice
}

// Record is a numbered value in the store. A nil Value deletes it.
type Record struct {
	Owner  storage.ID
	Number int64
	Value  []byte
}

// NewBoard returns a board with no alarms, mutes or routes.
func NewBoard() *Board {
	return &Board{
		byID: map[int64]*open{}, byEngine: map[string]map[Identity]*open{}, groups: map[groupKey]*group{},
		unrouted: map[string]int{}, shapes: shapes{}, rules: newRules(), commit: 1,
	}
}

// Begin starts a commit at a time of the wall clock, in microseconds, and runs the timers that are due.
func (b *Board) Begin(now int64) {
	setBack := now < b.now-SetBack
	b.now = now
	if setBack {
		for _, m := range b.rules.mutes {
			b.checkTime(m)
		}
	}
	b.timers.ring(now)
}

// SetBack is how far the clock must fall, in microseconds, for mutes to look at it again. Commits
// read it before they wait for each other, so it often falls a little.
const SetBack = 10_000_000

// NextTimer returns the time by which there must be another commit.
func (b *Board) NextTimer() int64 { return b.timers.next() }

// Find returns an open alarm, or nil. It must not be changed.
func (b *Board) Find(id int64) *Alarm {
	if a := b.byID[id]; a != nil {
		return &a.Alarm
	}
	return nil
}

// FiringOf lists the alarms of an engine that are firing.
func (b *Board) FiringOf(engine string) (firing []Alarm) {
	for _, a := range b.ofEngine(engine) {
		if a.Firing {
			firing = append(firing, a.Alarm)
		}
	}
	return firing
}

// ofEngine lists an engine's alarms, the oldest first.
func (b *Board) ofEngine(engine string) []*open { return oldestFirst(maps.Values(b.byEngine[engine])) }

func oldestFirst(alarms iter.Seq[*open]) []*open {
	return slices.SortedFunc(alarms, func(x, y *open) int { return cmp.Compare(x.ID, y.ID) })
}

// Unrouted lists the engines that have a due major or critical alarm which no route matches, if there are routes.
func (b *Board) Unrouted() []string {
	if len(b.rules.routes) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(b.unrouted))
}

func (b *Board) touch(a *open) {
	if !a.touched {
		a.touched, b.touched = true, append(b.touched, a)
	}
}

func (b *Board) log(a *open, event Event, actor, note string) {
	b.Log([]*Alarm{&a.Alarm}, event, actor, note)
}

// Log adds an event of some alarms, which need not be open, to the log.
func (b *Board) Log(alarms []*Alarm, event Event, actor, note string) {
	log := &b.changes.Log
	for _, a := range alarms {
		if len(*log) == 0 || (*log)[len(*log)-1].Full() {
			*log = append(*log, column.NewBatch(catalog.AlarmLog.Columns))
		}
		v := (*log)[len(*log)-1].Columns
		v[0].AppendInt(b.now)
		v[1].AppendInt(a.ID)
		for i, text := range [...]string{string(event), a.Engine, a.Metric, a.Key, a.Severity.String(), a.Message, a.Fields, actor, note} {
			if text == "" {
				v[2+i].AppendNull()
			} else {
				v[2+i].AppendString(text)
			}
		}
	}
}

func (b *Board) put(owner storage.ID, number int64, value []byte) {
	b.changes.Records = append(b.changes.Records, Record{owner, number, value})
}

// Settle ends a commit: it judges mutes, and then routes.
func (b *Board) Settle() Changes {
	b.match()
	b.judgeMutes()
	b.followRoutes()
	for _, list := range b.notices.list {
		first := b.lastNumber + 1
		for _, n := range list {
			b.lastNumber++
			n.Number, n.Notification = b.lastNumber, first
			if g := b.groups[groupKey{n.Route, n.Group}]; g != nil {
				n.StillFiring = g.firing
			}
			b.changes.Notices = append(b.changes.Notices, n)
		}
	}
	b.store()
	for _, a := range b.touched {
		a.happened = happened{}
	}
	for _, g := range slices.Concat(b.leftGroups, b.toldGroups) {
		if g.members == 0 {
			delete(b.groups, g.key)
		}
	}
	for _, s := range b.touchedSets {
		if s.links == 0 && !s.holds {
			delete(s.mute.sets, s.key)
		}
	}
	changes := b.changes
	b.pending, b.commit = pending{}, b.commit+1
	return changes
}
