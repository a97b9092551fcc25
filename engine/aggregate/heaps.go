package aggregate

import "tocsin/storage/column"

// heaps is the ordering for one percentile of a long window. A key's values are
// split at the percentile's place into two heaps, whose tops are the values on
// its two sides. Most values come and go near a heap's bottom, so a row costs
// far fewer cache misses than in a tree.
type heaps struct {
	percentiles
	// sides has the low and the high heap, each with its least entry on top. The
	// low one holds complements. Neither drops from its front, so each is one slice.
	sides [2]queues[entry]
	// places has, for each of a window's values in turn, its index in its heap
	// times two, plus its side.
	places queues[uint32]
	// oldest is the serial number of each window's oldest value.
	oldest []uint32
}

type entry struct {
	value int64
	// serial counts a key's values as they come, and may wrap around.
	serial uint32
}

const lowSide, highSide = 0, 1

func newHeaps(k percentiles) *heaps {
	return &heaps{
		percentiles: k,
		sides:       [2]queues[entry]{newQueues[entry](unlimited), newQueues[entry](unlimited)},
		places:      newQueues[uint32](unlimited),
	}
}

func (h *heaps) top(slot int32, side uint32) entry { return *h.sides[side].at(slot, 0) }

func (h *heaps) enter(slot int32, values []int64) {
	for _, x := range values {
		e, side := entry{x, h.oldest[slot] + uint32(h.places.length(slot))}, uint32(highSide)
		if h.sides[lowSide].length(slot) > 0 && x < ^h.top(slot, lowSide).value {
			e.value, side = ^x, lowSide
		}
		h.places.push(slot, 0)
		h.insert(slot, side, e)
	}
}

func (h *heaps) leave(slot int32, values []int64) {
	for range values {
		place := *h.places.at(slot, 0)
		h.remove(slot, place%2, int(place/2))
		h.places.drop(slot, 1)
		h.oldest[slot]++
	}
}

func (h *heaps) insert(slot int32, side uint32, e entry) {
	h.sides[side].push(slot, e)
	h.settle(slot, side, h.sides[side].length(slot)-1, e)
}

func (h *heaps) remove(slot int32, side uint32, i int) {
	last := h.sides[side].length(slot) - 1
	e := *h.sides[side].at(slot, last)
	h.sides[side].pop(slot)
	if i < last {
		h.settle(slot, side, i, e)
	}
}

// settle puts e in the hole at i, after moving the hole up or down to where e belongs.
func (h *heaps) settle(slot int32, side uint32, i int, e entry) {
	heap, _ := h.sides[side].parts(slot)
	older, newer := h.places.parts(slot)
	oldest := h.oldest[slot]
	put := func(i int, e entry) {
		heap[i] = e
		if age := int(e.serial - oldest); age < len(older) {
			older[age] = uint32(2*i) + side
		} else {
			newer[age-len(older)] = uint32(2*i) + side
		}
	}
	for ; i > 0 && e.value < heap[(i-1)/2].value; i = (i - 1) / 2 {
		put(i, heap[(i-1)/2])
	}
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].value < heap[child].value {
			child++
		}
		if heap[child].value >= e.value {
			break
		}
		put(i, heap[child])
	}
	put(i, e)
}

// cross moves the top of one heap to the other.
func (h *heaps) cross(slot int32, from uint32) {
	e := h.top(slot, from)
	h.remove(slot, from, 0)
	h.insert(slot, 1-from, entry{^e.value, e.serial})
}

func (h *heaps) emit(slot int32, _, _ []int64, _ bool, out *column.Vector) {
	split := false
	appendReal(out, percentileOf(h.places.length(slot), h.p, h.how, func(k int) float64 {
		if split {
			return h.number(h.top(slot, highSide).value)
		}
		split = true
		for h.sides[lowSide].length(slot) > k+1 {
			h.cross(slot, lowSide)
		}
		for h.sides[lowSide].length(slot) < k+1 {
			h.cross(slot, highSide)
		}
		return h.number(^h.top(slot, lowSide).value)
	}))
}

func (h *heaps) grow(slots int) {
	h.sides[lowSide].grow(slots)
	h.sides[highSide].grow(slots)
	h.places.grow(slots)
	h.oldest = extended(h.oldest, slots)
}

func (h *heaps) clear(slot int32) {
	h.sides[lowSide].clear(slot)
	h.sides[highSide].clear(slot)
	h.places.clear(slot)
}

func (h *heaps) memory() int64 {
	return h.sides[lowSide].memory() + h.sides[highSide].memory() + h.places.memory() + footprint(h.oldest)
}
