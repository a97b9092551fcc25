package aggregate

import "tocsin/storage/column"

// cell is the value of one row. The zero cell stands for no row.
type cell[V value] struct {
	value V
	// seen is set if there is a row, and valid if its value is not NULL.
	seen, valid bool
}

func cellAt[V value](o *operand, i int) cell[V] {
	if o.isNull(i) {
		return cell[V]{seen: true}
	}
	return cell[V]{kept(valuesOf[V](o)[i]), true, true}
}

// set makes the cell row i of xs, which are o's values. A text that repeats is
// not copied again.
func (s *cell[V]) set(o *operand, xs []V, i int) {
	if s.value != xs[i] {
		s.value = kept(xs[i])
	}
	s.seen, s.valid = true, !o.isNull(i)
}

func (s cell[V]) append(out *column.Vector) {
	if s.valid {
		appendValue(out, s.value)
	} else {
		out.AppendNull()
	}
}

func (s *cell[V]) code(c *coder) {
	codeBool(&s.seen, c)
	codeBool(&s.valid, c)
	if s.valid {
		codeValue(&s.value, c)
	}
}

func cells[V value](readings []reading) *monoid[cell[V]] {
	return &monoid[cell[V]]{
		readings: readings,
		one:      func(in *rows, i int) cell[V] { return cellAt[V](&in.x, i) },
		result:   cell[V].append,
		code:     (*cell[V]).code,
	}
}

func beats[V value](a, b V, largest bool) bool {
	if largest {
		return a > b
	}
	return a < b
}

// extremes gives max if largest, and otherwise min.
func extremes[V value](largest bool) mergeable {
	m := cells[V](oneValue)
	m.merge = func(a, b cell[V]) cell[V] {
		if !a.seen || b.seen && beats(b.value, a.value, largest) {
			return b
		}
		return a
	}
	m.add = func(states []cell[V], slots []int32, in *rows, from int) {
		xs := valuesOf[V](&in.x)[from:][:len(slots)]
		for i, slot := range slots {
			if s := &states[slot]; !s.seen || beats(xs[i], s.value, largest) {
				*s = cell[V]{kept(xs[i]), true, true}
			}
		}
	}
	if numbers, ok := any(m).(*monoid[cell[int64]]); ok {
		numbers.add = addSmallest
		if largest {
			numbers.add = addLargest
		}
	}
	return m
}

// addLargest and addSmallest do not branch on the values, as a pane's first
// rows often set a record and the processor cannot guess which.
func addLargest(states []cell[int64], slots []int32, in *rows, from int) {
	xs := in.x.ints[from:][:len(slots)]
	for i, slot := range slots {
		s, x := &states[slot], xs[i]
		if s.seen {
			x = max(x, s.value)
		}
		*s = cell[int64]{x, true, true}
	}
}

func addSmallest(states []cell[int64], slots []int32, in *rows, from int) {
	xs := in.x.ints[from:][:len(slots)]
	for i, slot := range slots {
		s, x := &states[slot], xs[i]
		if s.seen {
			x = min(x, s.value)
		}
		*s = cell[int64]{x, true, true}
	}
}

// ends gives the value of the last row if last, and otherwise of the first.
// Rows that how skips, and those with one of the values in except, do not count.
func ends[V value](last bool, how reading, except *column.Vector) mergeable {
	var unwanted operand
	if except != nil {
		unwanted.read(except, asValues, 0, except.Len(), new(lengths))
	}
	excepted := valuesOf[V](&unwanted)
	wanted := func(x V) bool {
		for _, k := range excepted {
			if x == k {
				return false
			}
		}
		return true
	}
	m := cells[V]([]reading{how})
	m.one = func(in *rows, i int) cell[V] {
		if !wanted(valuesOf[V](&in.x)[i]) {
			return cell[V]{}
		}
		return cellAt[V](&in.x, i)
	}
	m.merge = func(a, b cell[V]) cell[V] {
		if !a.seen || b.seen && last {
			return b
		}
		return a
	}
	m.add = func(states []cell[V], slots []int32, in *rows, from int) {
		xs := valuesOf[V](&in.x)
		for i, slot := range slots {
			if s := &states[slot]; (last || !s.seen) && (len(excepted) == 0 || wanted(xs[from+i])) {
				s.set(&in.x, xs, from+i)
			}
		}
	}
	return m
}

// leader is the row with the best key so far.
type leader[K, V value] struct {
	key K
	cell[V]
}

// leaders gives atImax if largest, and otherwise atImin.
func leaders[K, V value](largest bool) mergeable {
	one := func(in *rows, i int) leader[K, V] {
		return leader[K, V]{kept(valuesOf[K](&in.x)[i]), cellAt[V](&in.y, i)}
	}
	return &monoid[leader[K, V]]{
		readings: []reading{{form: asDistinct}, {form: asValues, withNulls: true}},
		one:      one,
		merge: func(a, b leader[K, V]) leader[K, V] {
			if !a.seen || b.seen && beats(b.key, a.key, largest) {
				return b
			}
			return a
		},
		add: func(states []leader[K, V], slots []int32, in *rows, from int) {
			keys := valuesOf[K](&in.x)[from:][:len(slots)]
			for i, slot := range slots {
				if s := &states[slot]; !s.seen || beats(keys[i], s.key, largest) {
					*s = one(in, from+i)
				}
			}
		},
		result: func(s leader[K, V], out *column.Vector) { s.append(out) },
		code: func(s *leader[K, V], c *coder) {
			codeValue(&s.key, c)
			s.code(c)
		},
	}
}
