package keystate

import "math"

// Never is later than every time, and longer than every duration.
const Never = math.MaxInt64

// Timers holds at most one timer for each slot, set to a running time. A timer
// may be due early, so a row that only puts a deadline off need not touch it: the
// owner looks at the key when it is due, and sets it again. That also keeps
// timers out of checkpoints. The zero value is ready.
type Timers struct {
	heap []timer
	// places holds one more than each slot's index in heap, or 0.
	places []int32
}

type timer struct {
	at   int64
	slot int32
}

// Set makes sure that a slot's timer is due at that time or before. Never sets none.
func (t *Timers) Set(slot int32, at int64) {
	if at == Never {
		return
	}
	t.places = Extend(t.places, int(slot)+1)
	if place := int(t.places[slot]); place == 0 {
		t.heap = append(t.heap, timer{})
		t.rise(len(t.heap)-1, timer{at, slot})
	} else if at < t.heap[place-1].at {
		t.rise(place-1, timer{at, slot})
	}
}

// TakeDue takes away the timers set for now or earlier, and appends their slots,
// which may have been freed or used again since, in no useful order.
func (t *Timers) TakeDue(slots []int32, now int64) []int32 {
	for len(t.heap) > 0 && t.heap[0].at <= now {
		slot, last := t.heap[0].slot, t.heap[len(t.heap)-1]
		t.heap = t.heap[:len(t.heap)-1]
		if len(t.heap) > 0 {
			t.sink(last)
		}
		t.places[slot] = 0
		slots = append(slots, slot)
	}
	return slots
}

// Memory estimates the size in bytes of the timers of that many keys.
func (t *Timers) Memory(keys int) int64 { return 20 * int64(min(len(t.heap), keys)) }

func (t *Timers) put(i int, a timer) { t.heap[i], t.places[a.slot] = a, int32(i+1) }

func (t *Timers) rise(i int, a timer) {
	for ; i > 0 && a.at < t.heap[(i-1)/2].at; i = (i - 1) / 2 {
		t.put(i, t.heap[(i-1)/2])
	}
	t.put(i, a)
}

func (t *Timers) sink(a timer) {
	i := 0
	for child := 1; child < len(t.heap); i, child = child, 2*child+1 {
		if child+1 < len(t.heap) && t.heap[child+1].at < t.heap[child].at {
			child++
		}
		if a.at <= t.heap[child].at {
			break
		}
		t.put(i, t.heap[child])
	}
	t.put(i, a)
}

// Extend lengthens state that is indexed by slot to at least n, with zero values.
func Extend[T any](state []T, n int) []T {
	if n <= len(state) {
		return state
	}
	return append(state, make([]T, n-len(state))...)
}
