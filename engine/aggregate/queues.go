package aggregate

import (
	"math"
	"slices"
	"unsafe"
)

const (
	smallestBlock = 8
	unlimited     = math.MaxInt32
)

// queues is one first-in first-out queue for each slot. Each is a ring in a
// block that grows and shrinks with it. Blocks of one size lie end to end in a
// pool, so a million keys are a handful of objects to the garbage collector.
type queues[T any] struct {
	// usual is the length that no queue is expected to pass, and so a block size.
	usual int
	rings []ring
	pools []pool[T]
	// held counts the items of all queues.
	held int64
}

type ring struct {
	// pool is 0, whose blocks have no room, until the first item comes.
	pool, block  int32
	head, length int32
}

type pool[T any] struct {
	size   int
	items  []T
	owners []int32
}

func newQueues[T any](usual int) queues[T] {
	return queues[T]{usual: max(usual, 1), pools: make([]pool[T], 1)}
}

func (q *queues[T]) grow(slots int) { q.rings = extended(q.rings, slots) }

func (q *queues[T]) length(slot int32) int { return int(q.rings[slot].length) }

// FillsBlock reports whether a queue of that length may need a larger block for one
// more item. The first block, of a few items, does not count as growth.
func FillsBlock(length int) bool { return length >= smallestBlock && length&(length-1) == 0 }

// at points to item i of a queue, until any queue is next changed.
func (q *queues[T]) at(slot int32, i int) *T {
	r := &q.rings[slot]
	s := &q.pools[r.pool]
	i += int(r.head)
	if i >= s.size {
		i -= s.size
	}
	return &s.items[int(r.block)*s.size+i]
}

// parts returns a queue's items in order, until any queue is next changed.
func (q *queues[T]) parts(slot int32) (older, newer []T) {
	r := &q.rings[slot]
	s := &q.pools[r.pool]
	block := s.items[int(r.block)*s.size:][:s.size]
	end := int(r.head) + int(r.length)
	if end <= s.size {
		return block[r.head:end], nil
	}
	return block[r.head:], block[:end-s.size]
}

// span is parts for items [from, to).
func (q *queues[T]) span(slot int32, from, to int) (older, newer []T) {
	older, newer = q.parts(slot)
	n := len(older)
	return older[min(from, n):min(to, n)], newer[max(from-n, 0):max(to-n, 0)]
}

func (q *queues[T]) push(slot int32, item T) {
	r := &q.rings[slot]
	if int(r.length) == q.pools[r.pool].size {
		q.move(slot, r.pool+1)
	}
	*q.at(slot, int(r.length)) = item
	r.length++
	q.held++
}

// shift drops the oldest item of a queue that has one, and pushes another. It
// returns what is then the oldest.
func (q *queues[T]) shift(slot int32, item T) *T {
	r := &q.rings[slot]
	s := &q.pools[r.pool]
	base, tail := int(r.block)*s.size, int(r.head)+int(r.length)
	if tail >= s.size {
		tail -= s.size
	}
	s.items[base+tail] = item
	r.head++
	if int(r.head) == s.size {
		r.head = 0
	}
	return &s.items[base+int(r.head)]
}

// drop removes the n oldest items, which must be there.
func (q *queues[T]) drop(slot int32, n int) {
	r := &q.rings[slot]
	size := q.pools[r.pool].size
	head := int(r.head) + n
	if head >= size {
		head -= size
	}
	r.head, r.length = int32(head), r.length-int32(n)
	q.held -= int64(n)
	if r.pool > 1 && int(r.length) <= size/4 {
		q.shrink(slot)
	}
}

// pop removes the newest item, which must be there.
func (q *queues[T]) pop(slot int32) {
	q.rings[slot].length--
	q.held--
	q.drop(slot, 0)
}

// shrink takes a queue to the smallest block that it would at most half fill.
func (q *queues[T]) shrink(slot int32) {
	r := q.rings[slot]
	for to := int32(1); to < r.pool; to++ {
		if 2*int(r.length) <= q.pools[to].size {
			q.move(slot, to)
			return
		}
	}
}

func (q *queues[T]) clear(slot int32) {
	old := q.rings[slot]
	q.rings[slot] = ring{}
	q.held -= int64(old.length)
	q.release(old)
}

// move takes a queue to a new block in another pool.
func (q *queues[T]) move(slot, to int32) {
	if int(to) == len(q.pools) {
		last := q.pools[to-1].size
		size := max(2*last, smallestBlock)
		if last < q.usual {
			size = min(size, q.usual)
		}
		q.pools = append(q.pools, pool[T]{size: size})
	}
	s, old := &q.pools[to], q.rings[slot]
	older, newer := q.parts(slot)
	start := len(s.items)
	if start+s.size > cap(s.items) {
		// Doubling leaves less garbage than append would, and no pool needs more
		// than a block for each slot. Slots may still be coming, though.
		used := len(s.owners)
		wanted := 2 * used
		// Small blocks that many slots have asked for, all soon will.
		if s.size <= smallestBlock && 16*used >= len(q.rings) {
			wanted = len(q.rings)
		}
		blocks := max(min(wanted, len(q.rings)), used+used/8+1)
		s.items = append(make([]T, 0, blocks*s.size), s.items...)
	}
	s.items = s.items[:start+s.size]
	copy(s.items[start:], older)
	copy(s.items[start+len(older):], newer)
	q.rings[slot] = ring{pool: to, block: int32(len(s.owners)), length: old.length}
	s.owners = append(s.owners, slot)
	q.release(old)
}

// release fills a block that is no longer used with the last one of its pool.
func (q *queues[T]) release(old ring) {
	if old.pool == 0 {
		return
	}
	s := &q.pools[old.pool]
	last := len(s.owners) - 1
	if int(old.block) != last {
		copy(s.items[int(old.block)*s.size:], s.items[last*s.size:])
		s.owners[old.block] = s.owners[last]
		q.rings[s.owners[last]].block = old.block
	}
	clear(s.items[last*s.size:])
	s.items, s.owners = s.items[:last*s.size], s.owners[:last]
	if len(s.items) <= cap(s.items)/4 {
		s.items, s.owners = append([]T(nil), s.items...), append([]int32(nil), s.owners...)
	}
}

// code saves a queue, or loads it into an empty one.
func (q *queues[T]) code(c *coder, slot int32, item func(*T, *coder)) {
	n := c.length(q.length(slot))
	for i := range n {
		if c.loading() {
			var zero T
			q.push(slot, zero)
		}
		item(q.at(slot, i), c)
	}
}

func (q *queues[T]) memory() int64 {
	total := footprint(q.rings)
	for i := range q.pools {
		total += occupied(q.pools[i].items) + occupied(q.pools[i].owners)
	}
	return total
}

// extended returns s with at least n items, the new ones zero.
func extended[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	return append(s, make([]T, n-len(s))...)
}

// resized returns scratch space for n items, whatever they hold.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// occupied is footprint without the room that later items will take.
func occupied[T any](s []T) int64 { return footprint(s[:len(s):len(s)]) }

func footprint[T any](s []T) int64 {
	var item T
	return int64(cap(s)) * int64(unsafe.Sizeof(item))
}
