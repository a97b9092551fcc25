package window

import (
	"slices"

	"tocsin/engine/spec"
)

// callKind tells apart the calls that may be cut short.
type callKind uint8

const (
	noCall callKind = iota
	applyCall
	tickCall
	resetCall
	expectCall
	resolveCall
	finishCall
	adoptCall
	editCall
	withdrawCall
)

// progress is how far a call has got. It outlasts a call that returns early
// because its Output is full, so that the repeated call goes on from there.
//
// Planning stops only between two rows or two keys. What one of them plans while
// the output is full waits, as chunks, for the next call.
type progress struct {
	kind callKind
	// waiting has the chunks that have been planned, but not yet taken in full.
	waiting []*pending
	// unvisited has the slots that a call has still to visit.
	unvisited []int32
	// row is the next of the keys that Expect was given.
	row int
	// keys is the number of keys of a call that visits each twice.
	keys int
	// releasing is set while the key in releasingSlot has held rows to accept.
	releasing     bool
	releasingSlot int32
	// newest is the newest time of any key, for Finish.
	newest int64
}

// begin starts or resumes a call that may write rows, and reports whether it is
// new. It must be followed by end.
func (p *Pipeline) begin(kind callKind, now spec.Clock, out *spec.Output) (isNew bool) {
	c := &p.call
	if c.kind != noCall && c.kind != kind {
		panic("a call to an engine was cut short, and not repeated")
	}
	isNew = c.kind == noCall
	c.kind, p.now, p.out = kind, now, out
	for len(c.waiting) > 0 && p.run(c.waiting[0]) {
		c.waiting[0], c.waiting = nil, c.waiting[1:]
	}
	return isNew
}

func (p *Pipeline) end() {
	p.flush()
	p.grow()
	if !p.out.Full() {
		p.call = progress{}
		p.store.Compact()
	}
	p.out = nil
}

// behind reports whether planning has got ahead of the output, and should stop.
func (p *Pipeline) behind() bool { return len(p.call.waiting) > 0 }

// visit goes on through the unvisited slots until the output is full. A slot for
// which f returns false is visited again.
func (p *Pipeline) visit(f func(slot int32) (done bool)) {
	for c := &p.call; len(c.unvisited) > 0 && !p.out.Full(); {
		if f(c.unvisited[0]) {
			c.unvisited = c.unvisited[1:]
		}
	}
}

// visitAll is the whole of a call that does the same to every key, in the order first seen.
func (p *Pipeline) visitAll(kind callKind, now spec.Clock, out *spec.Output, f func(slot int32)) {
	if p.begin(kind, now, out) {
		p.call.unvisited = p.Table.Ordered()
	}
	p.visit(func(slot int32) bool {
		f(slot)
		return true
	})
	p.end()
}

// listTwice starts a call that visits these slots twice. onFirstVisit then tells which time it is.
func (c *progress) listTwice(slots []int32) {
	c.unvisited, c.keys = slices.Repeat(slots, 2), len(slots)
}

func (c *progress) onFirstVisit() bool { return len(c.unvisited) > c.keys }

// WriteEach is a whole call that changes no key. It has write give each key's rows, and return their number.
func (p *Pipeline) WriteEach(now spec.Clock, out *spec.Output, write func(slot int32) int64) {
	p.visitAll(withdrawCall, now, out, func(slot int32) { p.stats.RowsOut += write(slot) })
}

// Begin implements spec.Engine.
func (p *Pipeline) Begin() { p.store.Begin() }

// Commit implements spec.Engine.
func (p *Pipeline) Commit() { p.store.Commit() }

// Rollback implements spec.Engine.
func (p *Pipeline) Rollback() (undone bool) {
	if p.call.kind == tickCall {
		// Their timers have been taken away.
		for _, slot := range p.call.unvisited {
			p.arm(slot)
		}
	}
	p.call = progress{}
	p.chunk.reset()
	return p.store.Rollback()
}
