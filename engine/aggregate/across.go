package aggregate

import "tocsin/storage/column"

// mergedAcross is a segment tree over the slots. Its shape follows from the
// slots' numbers alone, and so does the rounding of its result. Inner nodes are
// merged when a result is asked for, so a large batch costs a constant per row.
type mergedAcross[S any] struct {
	*monoid[S]
	// nodes has the root at 1, the children of n at 2n and 2n+1, and the slots
	// in its second half.
	nodes []S
	// stale has a mark for each inner node. Those above a stale one are stale.
	stale []bool
	in    rows
}

func (m *monoid[S]) newAcross() Across {
	return &mergedAcross[S]{monoid: m, nodes: make([]S, 2), stale: make([]bool, 1)}
}

func (a *mergedAcross[S]) Set(in Input, i int) {
	a.in.read(in, a.readings, i, i+1)
	if a.in.skips(0) {
		a.Remove(in.Slots[i])
		return
	}
	slot := int(in.Slots[i])
	if slot >= len(a.stale) {
		a.widen(slot)
	}
	a.put(slot, a.one(&a.in, 0))
}

func (a *mergedAcross[S]) Remove(slot int32) {
	if int(slot) < len(a.stale) {
		var none S
		a.put(int(slot), none)
	}
}

func (a *mergedAcross[S]) put(slot int, s S) {
	n := len(a.stale) + slot
	a.nodes[n] = s
	for n /= 2; n > 0 && !a.stale[n]; n /= 2 {
		a.stale[n] = true
	}
}

func (a *mergedAcross[S]) widen(slot int) {
	leaves := a.nodes[len(a.stale):]
	width := len(leaves)
	for width <= slot {
		width *= 2
	}
	a.nodes, a.stale = make([]S, 2*width), make([]bool, width)
	copy(a.nodes[width:], leaves)
	for n := 1; n < width; n++ {
		a.stale[n] = true
	}
}

func (a *mergedAcross[S]) isStale(n int) bool { return n < len(a.stale) && a.stale[n] }

func (a *mergedAcross[S]) refresh(n int) {
	if a.isStale(2 * n) {
		a.refresh(2 * n)
	}
	if a.isStale(2*n + 1) {
		a.refresh(2*n + 1)
	}
	a.nodes[n], a.stale[n] = a.merge(a.nodes[2*n], a.nodes[2*n+1]), false
}

func (a *mergedAcross[S]) Emit(results *column.Vector) {
	if a.isStale(1) {
		a.refresh(1)
	}
	a.result(a.nodes[1], results)
}

func (a *mergedAcross[S]) Memory() int64 {
	return footprint(a.nodes) + footprint(a.stale) + textMemory(int64(len(a.stale)), a.in.texts, lengths{})
}
