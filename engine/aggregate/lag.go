package aggregate

import (
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// newLag gives x as it was n rows back.
func newLag[V value](n int) Sequence {
	if n != 1 {
		return &lag[V]{n: n, earlier: newQueues[cell[V]](n)}
	}
	if _, isText := any(*new(V)).(string); !isText {
		return &previousNumber{recurrence[cell[int64]]{fields: (*cell[int64]).code}}
	}
	return &recurrence[cell[V]]{readings: oneCell, fields: (*cell[V]).code, step: func(s *cell[V], in *rows, i int, out *column.Vector) {
		s.append(out)
		s.set(&in.x, valuesOf[V](&in.x), i)
	}}
}

var oneCell = []reading{{form: asValues, withNulls: true}}

// previousNumber is the commonest sequence function, so it has a loop of its own.
type previousNumber struct{ recurrence[cell[int64]] }

func (p *previousNumber) Run(in Input, results *column.Vector) {
	p.in.read(in, oneCell, 0, len(in.Slots))
	x, base, isFloat := &p.in.x, results.Len(), results.Type.Kind.Class() == column.FloatClass
	if isFloat {
		results.Floats = extended(results.Floats, base+len(in.Slots))
	} else {
		results.Ints = extended(results.Ints, base+len(in.Slots))
	}
	for i, slot := range in.Slots {
		switch s := p.states[slot]; {
		case !s.valid:
			results.MarkNull(base + i)
		case isFloat:
			results.Floats[base+i] = unrank(s.value)
		default:
			results.Ints[base+i] = s.value
		}
		p.states[slot] = cell[int64]{x.ints[i], true, !x.isNull(i)}
	}
}

type lag[V value] struct {
	n       int
	earlier queues[cell[V]]
	in      rows
	coder   coder
}

func (l *lag[V]) Run(in Input, results *column.Vector) {
	if l.n == 0 {
		results.AppendRange(in.Args[0], 0, len(in.Slots))
		return
	}
	l.in.read(in, oneCell, 0, len(in.Slots))
	for i, slot := range in.Slots {
		if n := l.earlier.length(slot); n < l.n {
			results.AppendNull()
			if in.KeptOut != nil && FillsBlock(n) {
				in.KeptOut[i] = true
				continue
			}
		} else {
			l.earlier.at(slot, 0).append(results)
			l.earlier.drop(slot, 1)
		}
		l.earlier.push(slot, cellAt[V](&l.in.x, i))
	}
}

func (l *lag[V]) Grow(slots int)                   { l.earlier.grow(slots) }
func (l *lag[V]) Clear(slot int32)                 { l.earlier.clear(slot) }
func (l *lag[V]) code(c *coder, slot int32)        { l.earlier.code(c, slot, (*cell[V]).code) }
func (l *lag[V]) Save(b []byte, slot int32) []byte { return l.coder.save(l, b, slot) }
func (l *lag[V]) Load(r *pack.Reader, slot int32)  { l.coder.load(l, r, slot) }

func (l *lag[V]) Memory() int64 {
	return l.earlier.memory() + textMemory(l.earlier.held, l.in.texts, l.coder.texts)
}

// change compares each value with the one that a lag gives.
type change struct {
	Sequence
	// compare appends the result for row i, where neither is NULL.
	compare func(now, then *column.Vector, i int, out *column.Vector)
	then    column.Vector
}

func (c *change) Run(in Input, results *column.Vector) {
	now := in.Args[0]
	c.then.Type = now.Type
	c.then.Reset()
	c.Sequence.Run(in, &c.then)
	for i := range in.Slots {
		if now.IsNull(i) || c.then.IsNull(i) {
			results.AppendNull()
		} else {
			c.compare(now, &c.then, i, results)
		}
	}
}

func floatAt(v *column.Vector, i int) float64 {
	if len(v.Floats) > 0 {
		return v.Floats[i]
	}
	return float64(v.Ints[i])
}

func appendRatio(now, then *column.Vector, i int, out *column.Vector) {
	appendReal(out, quotient(floatAt(now, i), floatAt(then, i)))
}

func appendGrowth(now, then *column.Vector, i int, out *column.Vector) {
	appendReal(out, quotient(floatAt(now, i), floatAt(then, i))-1)
}

func appendFloatDelta(now, then *column.Vector, i int, out *column.Vector) {
	a, b := now.Floats[i], then.Floats[i]
	delta := a - b
	if now.Type.Kind == column.Float4 {
		delta = float64(float32(delta))
	}
	appendReal(out, checked(delta, a, b))
}

func appendIntDelta(now, then *column.Vector, i int, out *column.Vector) {
	a, b, kind := now.Ints[i], then.Ints[i], now.Type.Kind
	if delta := a - b; (delta < a) == (b > 0) && !isEndless(kind, a) && !isEndless(kind, b) {
		out.AppendInt(delta)
	} else {
		out.AppendNull()
	}
}

// isEndless is true of a date or a timestamp that is 'infinity' or '-infinity'.
func isEndless(k column.Kind, x int64) bool {
	x = max(x, -x)
	return k == column.Date && x == column.InfiniteDate || k.IsTimestamp() && x == column.InfiniteTimestamp
}

// timeLag gives x in the last row that is at least span older. Its queue holds
// that row, if there is one, and the last row of each later time.
type timeLag[V value] struct {
	span    int64
	earlier queues[stamped[V]]
	in      rows
	coder   coder
}

type stamped[V value] struct {
	time int64
	cell[V]
}

func newTimeLag[V value](span int64) Sequence {
	return &timeLag[V]{span: span, earlier: newQueues[stamped[V]](unlimited)}
}

var timeAndCell = []reading{{form: asValues}, {form: asValues, withNulls: true}}

func (l *timeLag[V]) Run(in Input, results *column.Vector) {
	l.in.read(in, timeAndCell, 0, len(in.Slots))
	q := &l.earlier
	for i, slot := range in.Slots {
		if l.in.skips(i) {
			results.AppendNull()
			continue
		}
		row, n := stamped[V]{l.in.x.ints[i], cellAt[V](&l.in.y, i)}, q.length(slot)
		if n > 0 && isOlder(row.time, q.at(slot, n-1).time, l.span) {
			q.drop(slot, n)
			n = 0
		}
		if n > 0 && row.time <= q.at(slot, n-1).time {
			row.time = q.at(slot, n-1).time
			*q.at(slot, n-1) = row
		} else if in.KeptOut != nil && FillsBlock(n) && !isOlder(q.at(slot, 1).time, row.time, l.span) {
			in.KeptOut[i] = true
			results.AppendNull()
			continue
		} else {
			q.push(slot, row)
		}
		for q.length(slot) > 1 && isOlder(q.at(slot, 1).time, row.time, l.span) {
			q.drop(slot, 1)
		}
		if first := q.at(slot, 0); isOlder(first.time, row.time, l.span) {
			first.append(results)
		} else {
			results.AppendNull()
		}
	}
}

func (l *timeLag[V]) code(c *coder, slot int32) {
	l.earlier.code(c, slot, func(s *stamped[V], c *coder) {
		codeInt(&s.time, c)
		s.code(c)
	})
}

func (l *timeLag[V]) Grow(slots int)                   { l.earlier.grow(slots) }
func (l *timeLag[V]) Clear(slot int32)                 { l.earlier.clear(slot) }
func (l *timeLag[V]) Save(b []byte, slot int32) []byte { return l.coder.save(l, b, slot) }
func (l *timeLag[V]) Load(r *pack.Reader, slot int32)  { l.coder.load(l, r, slot) }

func (l *timeLag[V]) Memory() int64 {
	return l.earlier.memory() + textMemory(l.earlier.held, l.in.texts, l.coder.texts)
}
