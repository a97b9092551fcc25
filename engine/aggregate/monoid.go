package aggregate

import "tocsin/storage/column"

// kernel is an aggregate of arguments of known types.
type kernel interface {
	newPanes(panes int) Panes
	newAcross() Across
}

// mergeable is a kernel whose state has a fixed size, so that it can also run
// over all the rows so far.
type mergeable interface {
	kernel
	newCumulative() Sequence
}

// monoid defines an aggregate by a summary S of a run of rows. The zero S
// stands for no rows. It holds no state, so engines may share it.
type monoid[S any] struct {
	readings []reading
	// one summarises row i.
	one func(in *rows, i int) S
	// merge summarises a's rows followed by b's. Merging with the zero S
	// changes no bit.
	merge func(a, b S) S
	// add, if set, is a faster way to merge row from+i into states[slots[i]]
	// for every i: a loop with no indirect call in it.
	add    func(states []S, slots []int32, in *rows, from int)
	result func(s S, out *column.Vector)
	code   func(s *S, c *coder)
}

func (m *monoid[S]) addRows(states []S, slots []int32, in *rows, from int) {
	if m.add != nil {
		m.add(states, slots, in, from)
		return
	}
	for i, slot := range slots {
		states[slot] = m.merge(states[slot], m.one(in, from+i))
	}
}

func (m *monoid[S]) newCumulative() Sequence {
	return &recurrence[S]{readings: m.readings, fields: m.code, step: func(s *S, in *rows, i int, out *column.Vector) {
		if !in.skips(i) {
			*s = m.merge(*s, m.one(in, i))
		}
		m.result(*s, out)
	}}
}

// realResult makes a monoid's result of a function that gives NaN for NULL.
func realResult[S any](f func(S) float64) func(S, *column.Vector) {
	return func(s S, out *column.Vector) { appendReal(out, f(s)) }
}

var (
	oneFloat  = []reading{{form: asFloats}}
	twoFloats = []reading{{form: asFloats}, {form: asFloats}}
	oneValue  = []reading{{form: asValues}}
)
