package aggregate

import (
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// ordering is what is kept about the values in each key's window, beyond the
// values themselves, to give a result quickly.
type ordering[V value] interface {
	grow(slots int)
	clear(slot int32)
	// enter is told of values that come into a window, and leave of its oldest as they go.
	enter(slot int32, values []V)
	leave(slot int32, values []V)
	// emit is given the window's values in two parts, and whether it has NULLs too.
	emit(slot int32, older, newer []V, nulls bool, out *column.Vector)
	memory() int64
}

// orderedPanes slides a window that keeps its values. A key's values wait in
// one queue, those of the open pane last.
type orderedPanes[V value] struct {
	order  ordering[V]
	bags   []bag
	values queues[V]
	sealed queues[tally]

	in    rows
	coder coder
}

// tally counts the values of one or more panes, and the panes with a NULL.
type tally struct{ values, nulls int32 }

type bag struct{ open, window tally }

func newOrderedPanes[V value](panes int, order ordering[V]) Panes {
	// A step seals before it drops, so for a moment there is one pane more.
	return &orderedPanes[V]{order: order, values: newQueues[V](unlimited), sealed: newQueues[tally](panes + 1)}
}

func (p *orderedPanes[V]) Run(in Input, steps []Step, results *column.Vector) {
	if len(in.Slots) > 0 {
		p.in.read(in, oneDistinct, 0, len(in.Slots))
	}
	done := 0
	for _, step := range steps {
		p.add(in, done, int(step.Before))
		done = int(step.Before)
		early := min(int(step.Drop), p.sealed.length(step.Slot))
		p.drop(step.Slot, early)
		if step.Seal {
			p.seal(step.Slot)
			p.drop(step.Slot, min(int(step.Drop)-early, 1))
		}
		if step.Emit {
			p.emit(step.Slot, results)
		}
	}
	p.add(in, done, len(in.Slots))
}

func (p *orderedPanes[V]) add(in Input, from, to int) {
	slots, xs := in.Slots, valuesOf[V](&p.in.x)
	for i := from; i < to; i++ {
		switch open := &p.bags[slots[i]].open; {
		case p.in.skips(i):
		case p.in.x.isNull(i):
			open.nulls = 1
		case in.KeptOut != nil && FillsBlock(p.values.length(slots[i])):
			in.KeptOut[i] = true
		default:
			open.values++
			p.values.push(slots[i], kept(xs[i]))
		}
	}
}

func (p *orderedPanes[V]) seal(slot int32) {
	b := &p.bags[slot]
	older, newer := p.values.span(slot, int(b.window.values), p.values.length(slot))
	p.order.enter(slot, older)
	p.order.enter(slot, newer)
	p.sealed.push(slot, b.open)
	b.window, b.open = tally{b.window.values + b.open.values, b.window.nulls + b.open.nulls}, tally{}
}

func (p *orderedPanes[V]) drop(slot int32, panes int) {
	if panes <= 0 {
		return
	}
	b, values := &p.bags[slot], int32(0)
	for i := range panes {
		pane := p.sealed.at(slot, i)
		values += pane.values
		b.window.nulls -= pane.nulls
	}
	b.window.values -= values
	if b.window.values == 0 {
		p.order.clear(slot)
	} else {
		older, newer := p.values.span(slot, 0, int(values))
		p.order.leave(slot, older)
		p.order.leave(slot, newer)
	}
	p.sealed.drop(slot, panes)
	p.values.drop(slot, int(values))
}

func (p *orderedPanes[V]) emit(slot int32, results *column.Vector) {
	b := &p.bags[slot]
	older, newer := p.values.span(slot, 0, int(b.window.values))
	p.order.emit(slot, older, newer, b.window.nulls > 0, results)
}

func (p *orderedPanes[V]) Grow(slots int) {
	p.bags = extended(p.bags, slots)
	p.order.grow(slots)
	p.values.grow(slots)
	p.sealed.grow(slots)
}

func (p *orderedPanes[V]) Clear(slot int32) {
	p.order.clear(slot)
	p.bags[slot] = bag{}
	p.values.clear(slot)
	p.sealed.clear(slot)
}

// Save writes the sealed panes and then the open one, each with its values.
func (p *orderedPanes[V]) Save(b []byte, slot int32) []byte {
	c, panes, next := &coder{out: b}, p.sealed.length(slot), 0
	c.length(panes)
	for i := range panes + 1 {
		pane := p.bags[slot].open
		if i < panes {
			pane = *p.sealed.at(slot, i)
		}
		c.out = pack.Bool(c.out, pane.nulls > 0)
		for range c.length(int(pane.values)) {
			codeValue(p.values.at(slot, next), c)
			next++
		}
	}
	return c.out
}

// Load adds the values again, so that no damage can set the counts and the ordering at odds.
func (p *orderedPanes[V]) Load(r *pack.Reader, slot int32) {
	p.coder.in = r
	open, panes := &p.bags[slot].open, r.Len()
	for i := range panes + 1 {
		if r.Bool() {
			open.nulls = 1
		}
		for range r.Len() {
			var x V
			codeValue(&x, &p.coder)
			p.values.push(slot, x)
			open.values++
		}
		if i < panes {
			p.seal(slot)
		}
	}
	p.coder.in = nil
}

func (p *orderedPanes[V]) Memory() int64 {
	return footprint(p.bags) + p.values.memory() + p.sealed.memory() + p.order.memory() +
		textMemory(p.values.held, p.in.texts, p.coder.texts)
}

// orderedAcross keeps every slot's value in one tree.
type orderedAcross[V value] struct {
	*statistic[V]
	cells  []cell[V]
	nulls  int
	tree   int32
	forest forest[V]
	in     rows
}

func (s *statistic[V]) newAcross() Across {
	return &orderedAcross[V]{statistic: s, forest: s.newForest()}
}

func (a *orderedAcross[V]) Set(in Input, i int) {
	slot := in.Slots[i]
	a.Remove(slot)
	a.in.read(in, oneDistinct, i, i+1)
	if a.in.skips(0) {
		return
	}
	row := cellAt[V](&a.in.x, 0)
	a.cells = extended(a.cells, int(slot)+1)
	a.cells[slot] = row
	if row.valid {
		a.tree = a.forest.insert(a.tree, row.value)
	} else {
		a.nulls++
	}
}

func (a *orderedAcross[V]) Remove(slot int32) {
	if int(slot) >= len(a.cells) {
		return
	}
	if row := a.cells[slot]; row.valid {
		a.tree = a.forest.remove(a.tree, row.value)
	} else if row.seen {
		a.nulls--
	}
	a.cells[slot] = cell[V]{}
}

func (a *orderedAcross[V]) Emit(results *column.Vector) {
	a.result(&a.forest, a.tree, a.nulls > 0, results)
}

func (a *orderedAcross[V]) Memory() int64 {
	return footprint(a.cells) + a.forest.memory() + textMemory(int64(len(a.cells)), a.in.texts, lengths{})
}
