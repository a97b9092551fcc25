package alarm

import (
	"container/heap"
	"math"
)

// never is the time of a timer that is not set.
const never = math.MaxInt64

// timer calls ring once, when its time has come.
type timer struct {
	ring func()
	at   int64
	// place counts from 1 in the heap, and is 0 outside it.
	place int
}

// timers is a heap, with the earliest first.
type timers []*timer

// set moves a timer, which it adds or removes as needed.
func (h *timers) set(t *timer, at int64) {
	t.at = at
	switch {
	case t.place > 0 && at == never:
		heap.Remove(h, t.place-1)
	case t.place > 0:
		heap.Fix(h, t.place-1)
	case at != never:
		heap.Push(h, t)
	}
}

func (h *timers) next() int64 {
	if len(*h) == 0 {
		return never
	}
	return (*h)[0].at
}

func (h *timers) ring(now int64) {
	for h.next() <= now {
		heap.Pop(h).(*timer).ring()
	}
}

func (h *timers) Len() int           { return len(*h) }
func (h *timers) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }

func (h *timers) Swap(i, j int) {
	list := *h
	list[i], list[j] = list[j], list[i]
	list[i].place, list[j].place = i+1, j+1
}

func (h *timers) Push(t any) {
	*h = append(*h, t.(*timer))
	t.(*timer).place = len(*h)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.place = nil, (*h)[:last], 0
	return t
}
