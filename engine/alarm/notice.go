package alarm

import (
	"tocsin/engine/catalog"
	"tocsin/storage"
)

// Notice is what one sink is to be told of one alarm.
type Notice struct {
	Sink storage.ID
	// Number grows from each notice to the next. Those of one notification follow each
	// other, and have the Number of the first as their Notification.
	Number, Notification int64
	Time                 int64
	Event                Event
	Route                string
	// Group is a jsonb object.
	Group       string
	StillFiring int
	Note        string
	// Unwatched is set if the alarm has ended although its condition may still hold.
	Unwatched bool
	MaxRate   catalog.Rate
	// Telling is set on Firing.
	Telling Telling
	// Last is set if the alarm has closed, and no notice of it follows.
	Last  bool
	Alarm *Alarm
}

// Telling says what a sink had been told of an alarm before a notice that it fires. Its values are stored.
type Telling uint8

// The tellings.
const (
	// First follows nothing.
	First Telling = iota
	// Again follows the end of an earlier firing.
	Again
	// Reminder follows a notice of the same firing.
	Reminder
)

// notifications gathers a commit's notices into notifications, and keeps the order of
// those that one sink gets about one identity.
type notifications struct {
	list [][]Notice
	// shared is the place in list of each group's latest notification, and latest that of each identity's.
	shared map[sharedKey]int
	latest map[latestKey]int
}

type sharedKey struct {
	sink               storage.ID
	event              Event
	route, group, note string
}

type latestKey struct {
	sink storage.ID
	Identity
}

func (ns *notifications) add(n Notice) {
	if ns.shared == nil {
		ns.shared, ns.latest = map[sharedKey]int{}, map[latestKey]int{}
	}
	key, about := sharedKey{n.Sink, n.Event, n.Route, n.Group, n.Note}, latestKey{n.Sink, n.Alarm.Identity}
	place, shared := ns.shared[key]
	if earlier, told := ns.latest[about]; !shared || told && earlier >= place {
		place, ns.list = len(ns.list), append(ns.list, nil)
	}
	if n.Group != noGroup {
		ns.shared[key] = place
	}
	ns.list[place], ns.latest[about] = append(ns.list[place], n), place
}

// noGroup is the group of an alarm that is told alone.
const noGroup = "{}"
