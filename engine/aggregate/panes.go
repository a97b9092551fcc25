package aggregate

import (
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// mergedPanes slides a monoid's window in amortised constant time, and never
// subtracts. A key's queue is two stacks: each of its first panes holds the
// merge of itself and the later ones of that stack, and the rest are as they
// were sealed, with their merge kept aside.
type mergedPanes[S any] struct {
	*monoid[S]
	// open ends with one more state than there are slots. It takes the skipped
	// rows, which spares every kernel's loop a test.
	open   []S
	stacks []stacks[S]
	sealed queues[S]

	in     rows
	routed []int32
	coder  coder
}

type stacks[S any] struct {
	// front counts the panes of the first stack, and back merges the others.
	front int64
	back  S
}

func (m *monoid[S]) newPanes(panes int) Panes {
	return &mergedPanes[S]{monoid: m, open: make([]S, 1), sealed: newQueues[S](panes)}
}

func (p *mergedPanes[S]) Run(in Input, steps []Step, results *column.Vector) {
	slots := p.route(in)
	done := 0
	for i := range steps {
		step := &steps[i]
		if before := int(step.Before); before > done {
			p.addRows(p.open, slots[done:before], &p.in, done)
			done = before
		}
		// A window that slides by one pane, within its first stack, is nearly every step.
		if s := &p.stacks[step.Slot]; step.Seal && step.Drop == 1 && s.front > 1 {
			var none S
			pane := &p.open[step.Slot]
			s.front, s.back = s.front-1, p.merge(s.back, *pane)
			oldest := p.sealed.shift(step.Slot, *pane)
			*pane = none
			if step.Emit {
				p.result(p.merge(*oldest, s.back), results)
			}
			continue
		}
		if step.Seal || step.Drop > 0 {
			p.slide(step.Slot, step.Seal, int(step.Drop))
		}
		if step.Emit {
			p.result(p.window(step.Slot), results)
		}
	}
	if done < len(slots) {
		p.addRows(p.open, slots[done:], &p.in, done)
	}
	clear(p.open[len(p.stacks):])
}

// route reads the rows, and returns the index in open of each one's state.
func (p *mergedPanes[S]) route(in Input) []int32 {
	if len(in.Slots) == 0 {
		return nil
	}
	p.in.read(in, p.readings, 0, len(in.Slots))
	if len(p.in.skipped) == 0 {
		return in.Slots
	}
	p.routed = resized(p.routed, len(in.Slots))
	spare := int32(len(p.stacks))
	for i, slot := range in.Slots {
		if p.in.skipped[i] {
			slot = spare
		}
		p.routed[i] = slot
	}
	return p.routed
}

// slide has the effect of sealing and then dropping, but makes room first.
func (p *mergedPanes[S]) slide(slot int32, seal bool, drop int) {
	var none S
	s, length := &p.stacks[slot], p.sealed.length(slot)
	if drop > 0 {
		p.sealed.drop(slot, min(drop, length))
	}
	if seal {
		pane := p.open[slot]
		p.open[slot] = none
		if drop <= length {
			p.sealed.push(slot, pane)
			s.back = p.merge(s.back, pane)
		}
	}
	s.front -= int64(drop)
	if s.front >= 0 {
		return
	}
	older, newer := p.sealed.parts(slot)
	p.fold(older, p.fold(newer, none))
	*s = stacks[S]{front: int64(len(older) + len(newer))}
}

// fold replaces each pane by its merge with all that follow it, and returns the first.
func (p *mergedPanes[S]) fold(panes []S, later S) S {
	for i := len(panes) - 1; i >= 0; i-- {
		later = p.merge(panes[i], later)
		panes[i] = later
	}
	return later
}

func (p *mergedPanes[S]) window(slot int32) S {
	s := &p.stacks[slot]
	if s.front == 0 {
		return s.back
	}
	return p.merge(*p.sealed.at(slot, 0), s.back)
}

func (p *mergedPanes[S]) Grow(slots int) {
	p.open = extended(p.open, slots+1)
	p.stacks = extended(p.stacks, slots)
	p.sealed.grow(slots)
}

func (p *mergedPanes[S]) Clear(slot int32) {
	clear(p.open[slot : slot+1])
	p.stacks[slot] = stacks[S]{}
	p.sealed.clear(slot)
}

func (p *mergedPanes[S]) code(c *coder, slot int32) {
	s := &p.stacks[slot]
	p.monoid.code(&p.open[slot], c)
	p.monoid.code(&s.back, c)
	codeInt(&s.front, c)
	p.sealed.code(c, slot, p.monoid.code)
	if !c.require(0 <= s.front && s.front <= int64(p.sealed.length(slot))) {
		p.Clear(slot)
	}
}

func (p *mergedPanes[S]) Save(b []byte, slot int32) []byte { return p.coder.save(p, b, slot) }
func (p *mergedPanes[S]) Load(r *pack.Reader, slot int32)  { p.coder.load(p, r, slot) }

func (p *mergedPanes[S]) Memory() int64 {
	return footprint(p.open) + footprint(p.stacks) + p.sealed.memory() +
		textMemory(p.sealed.held+int64(len(p.stacks)), p.in.texts, p.coder.texts)
}
