package outbox

import (
	"container/heap"
	"slices"

	"tocsin/engine/alarm"
)

// entry is a notice that waits.
type entry struct {
	alarm.Notice
	// absorbed has the numbers of notices that this one makes needless, and that go with it.
	absorbed []int64
	// stalled is set once its failure has been reported.
	stalled bool
}

func (e *entry) absorb(other *entry) {
	e.absorbed = append(append(e.absorbed, other.Number), other.absorbed...)
}

// queue holds the entries of a sink until their outcome is known.
type queue struct {
	paced bool
	// chains has the entries of each identity, in order.
	chains map[alarm.Identity][]*entry
	// inOrder has those that are not taken, unless the sink is paced. bySeverity then has
	// the first of each chain, if it is not taken.
	inOrder    []*entry
	bySeverity severityHeap
	// entries counts those in chains, and notifications those that inOrder makes.
	entries, notifications int
}

func (q *queue) add(e *entry) {
	chain := q.chains[e.Alarm.Identity]
	if n := len(chain); n > 0 && e.Event == alarm.Firing && e.Telling == alarm.Reminder {
		if last := chain[n-1]; last.Event == alarm.Firing && last.Alarm.ID == e.Alarm.ID {
			last.absorb(e)
			last.stalled = false
			return
		}
	}
	q.chains[e.Alarm.Identity] = append(chain, e)
	q.entries++
	switch n := len(q.inOrder); {
	case !q.paced:
		if n == 0 || q.inOrder[n-1].Notification != e.Notification {
			q.notifications++
		}
		q.inOrder = append(q.inOrder, e)
	case len(chain) == 0:
		heap.Push(&q.bySeverity, e)
	}
}

// head returns the entry whose turn it is, or nil.
func (q *queue) head() *entry {
	switch {
	case len(q.inOrder) > 0:
		return q.inOrder[0]
	case len(q.bySeverity) > 0:
		return q.bySeverity[0]
	}
	return nil
}

// take returns the entries of the next notification, which for a paced sink are at most most.
func (q *queue) take(most int) (entries []*entry) {
	for first := q.head(); ; {
		switch e := q.head(); {
		case e == nil, q.paced && (e.Event != first.Event || len(entries) == most), !q.paced && e.Notification != first.Notification:
			q.notifications = max(q.notifications-1, 0)
			return entries
		case q.paced:
			entries = append(entries, heap.Pop(&q.bySeverity).(*entry))
		default:
			entries, q.inOrder[0], q.inOrder = append(entries, e), nil, q.inOrder[1:]
		}
	}
}

// takeUpTo returns the entries up to a number as one list for each event, in an order that leaves the
// sink with each alarm's true state: a firing absorbs all that came before it about its alarm.
func (q *queue) takeUpTo(number int64) (lists [][]*entry) {
	var taken []*entry
	for e := q.head(); e != nil && e.Number <= number; e = q.head() {
		taken = append(taken, q.take(0)...)
	}
	latest, byEvent := map[int64]*entry{}, map[alarm.Event][]*entry{}
	for _, e := range slices.Backward(taken) {
		firing := latest[e.Alarm.ID]
		switch {
		case firing == nil:
			byEvent[e.Event] = append(byEvent[e.Event], e)
			if e.Event == alarm.Firing {
				latest[e.Alarm.ID] = e
			}
			continue
		case e.Event == alarm.Firing:
			firing.Telling = e.Telling
		case e.Event == alarm.Resolved:
			firing.Telling = alarm.Reminder // the sink still takes it to be firing
		}
		firing.absorb(e)
		q.remove(e)
	}
	for _, event := range []alarm.Event{alarm.Firing, alarm.Acknowledged, alarm.Resolved} {
		if list := byEvent[event]; list != nil {
			slices.Reverse(list)
			lists = append(lists, list)
		}
	}
	return lists
}

// remove forgets an entry that has been taken.
func (q *queue) remove(e *entry) {
	chain := slices.DeleteFunc(q.chains[e.Alarm.Identity], func(other *entry) bool { return other == e })
	q.entries--
	if len(chain) == 0 {
		delete(q.chains, e.Alarm.Identity)
		return
	}
	q.chains[e.Alarm.Identity] = chain
	if q.paced {
		heap.Push(&q.bySeverity, chain[0])
	}
}

// severityHeap has the most severe entry first, and of those the oldest.
type severityHeap []*entry

func (h severityHeap) Len() int      { return len(h) }
func (h severityHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *severityHeap) Push(e any)   { *h = append(*h, e.(*entry)) }

func (h severityHeap) Less(i, j int) bool {
	if a, b := h[i].Alarm.Severity, h[j].Alarm.Severity; a != b {
		return a > b
	}
	return h[i].Number < h[j].Number
}

func (h *severityHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
