package grid

import "slices"

// Run is consecutive panes.
type Run struct{ First, Count int64 }

const runBytes = 16

// Runs is a key's sealed panes, which are those that had rows. A steady key
// needs one run, however long its window, and so no memory beyond this.
type Runs struct {
	// newest has no panes only if there are none at all.
	newest Run
	// earlier is nil until there has been a gap.
	earlier *[]Run
}

// Empty reports whether there are no panes.
func (r *Runs) Empty() bool { return r.newest.Count == 0 }

// older returns all the runs but the newest, in order.
func (r *Runs) older() []Run {
	if r.earlier == nil {
		return nil
	}
	return *r.earlier
}

// Size counts the bytes held outside r.
func (r *Runs) Size() int64 { return runBytes * int64(len(r.older())) }

// Oldest returns the first run.
func (r *Runs) Oldest() *Run {
	if older := r.older(); len(older) > 0 {
		return &older[0]
	}
	return &r.newest
}

// Add appends later panes, and returns the growth of Size.
func (r *Runs) Add(later Run) int64 {
	switch {
	case r.Empty():
		r.newest = later
	case r.newest.First+r.newest.Count == later.First:
		r.newest.Count += later.Count
	default:
		if r.earlier == nil {
			r.earlier = new([]Run)
		}
		*r.earlier, r.newest = append(*r.earlier, r.newest), later
		return runBytes
	}
	return 0
}

// DropPane removes the oldest pane, and returns the growth of Size.
func (r *Runs) DropPane() int64 {
	front := r.Oldest()
	front.First, front.Count = front.First+1, front.Count-1
	if front.Count > 0 || front == &r.newest {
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

// AppendAll appends the runs to list, in order.
func (r *Runs) AppendAll(list []Run) []Run {
	if r.Empty() {
		return list
	}
	return append(append(list, r.older()...), r.newest)
}

// Panes counts them.
func (r *Runs) Panes() int64 {
	n := r.newest.Count
	for _, older := range r.older() {
		n += older.Count
	}
	return n
}

// EndsWith reports whether the panes of other are the last ones of r.
func (r *Runs) EndsWith(other *Runs) bool {
	all, tail := r.AppendAll(nil), other.AppendAll(nil)
	if len(tail) == 0 || len(tail) > len(all) {
		return len(tail) == 0
	}
	all = all[len(all)-len(tail):]
	a, b := all[0], tail[0]
	return a.First+a.Count == b.First+b.Count && b.Count <= a.Count && slices.Equal(all[1:], tail[1:])
}
