package window

import "slices"

// run is consecutive panes.
type run struct{ first, count int64 }

const runBytes = 16

// runs is a key's sealed panes, which are those that had rows. A steady key
// needs one run, however long its window, and so no memory beyond this.
type runs struct {
	// newest has no panes only if there are none at all.
	newest run
	// earlier is nil until there has been a gap.
	earlier *[]run
}

func (r *runs) empty() bool { return r.newest.count == 0 }

// older returns all the runs but the newest, in order.
func (r *runs) older() []run {
	if r.earlier == nil {
		return nil
	}
	return *r.earlier
}

// size counts the bytes held outside r.
func (r *runs) size() int64 { return runBytes * int64(len(r.older())) }

func (r *runs) oldest() *run {
	if older := r.older(); len(older) > 0 {
		return &older[0]
	}
	return &r.newest
}

// add appends later panes, and returns the growth of size.
func (r *runs) add(later run) int64 {
	switch {
	case r.empty():
		r.newest = later
	case r.newest.first+r.newest.count == later.first:
		r.newest.count += later.count
	default:
		if r.earlier == nil {
			r.earlier = new([]run)
		}
		*r.earlier, r.newest = append(*r.earlier, r.newest), later
		return runBytes
	}
	return 0
}

// dropPane removes the oldest pane, and returns the growth of size.
func (r *runs) dropPane() int64 {
	front := r.oldest()
	front.first, front.count = front.first+1, front.count-1
	if front.count > 0 || front == &r.newest {
		return 0
	}
	// A short list moves down, and so keeps its memory.
	if older := *r.earlier; len(older) <= 8 {
		*r.earlier = append(older[:0], older[1:]...)
	} else {
		*r.earlier = older[1:]
	}
	return -runBytes
}

// appendAll appends the runs to list, in order.
func (r *runs) appendAll(list []run) []run {
	if r.empty() {
		return list
	}
	return append(append(list, r.older()...), r.newest)
}

func (r *runs) panes() int64 {
	n := r.newest.count
	for _, older := range r.older() {
		n += older.count
	}
	return n
}

// endsWith reports whether the panes of other are the last ones of r.
func (r *runs) endsWith(other *runs) bool {
	all, tail := r.appendAll(nil), other.appendAll(nil)
	if len(tail) == 0 || len(tail) > len(all) {
		return len(tail) == 0
	}
	all = all[len(all)-len(tail):]
	a, b := all[0], tail[0]
	return a.first+a.count == b.first+b.count && b.count <= a.count && slices.Equal(all[1:], tail[1:])
}
