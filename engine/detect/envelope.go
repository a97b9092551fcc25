package detect

// bounds is the range of some values.
type bounds struct{ low, high float64 }

func (b bounds) join(c bounds) bounds {
	if c.low < b.low {
		b.low = c.low
	}
	if c.high > b.high {
		b.high = c.high
	}
	return b
}

// excess is how far x lies above the range, or minus how far below it.
func (b bounds) excess(x float64) float64 { return x - b.limit(x) }

func (b bounds) limit(x float64) float64 { return clamp(x, b.low, b.high) }

func (b *bounds) fields(c *coder) { c.floats(&b.low, &b.high) }

// envelope is the ranges of the latest few stretches of a signal.
type envelope struct {
	// stretches has the newest first.
	stretches [7]bounds
	size      int
}

func (e *envelope) push(b bounds) {
	copy(e.stretches[1:], e.stretches[:])
	e.stretches[0], e.size = b, min(e.size+1, len(e.stretches))
}

// whole is the range of all the stretches, of which there must be one.
func (e *envelope) whole() bounds {
	b := e.stretches[0]
	for _, stretch := range e.stretches[:e.size] {
		b = b.join(stretch)
	}
	return b
}

func (e *envelope) fields(c *coder) {
	c.index(&e.size, len(e.stretches))
	for i := range e.size {
		e.stretches[i].fields(c)
	}
}

// reach is the range of a signal over the horizon.
type reach struct {
	rows int64
	past envelope
	// open is the range of the rows that are not yet in past, and all of both.
	open, all bounds
}

func (r *reach) add(x float64) {
	const stretchRows = horizon / 8
	point := bounds{x, x}
	if r.rows == 0 {
		r.open, r.all = point, point
	} else if r.rows%stretchRows == 0 {
		r.past.push(r.open)
		r.open, r.all = point, r.past.whole()
	}
	r.rows++
	r.open, r.all = r.open.join(point), r.all.join(point)
}

func (r *reach) fields(c *coder) {
	c.counts(&r.rows)
	c.parts(&r.past, &r.open, &r.all)
}

// Lengths of time in microseconds.
const (
	hour = 3_600_000_000
	day  = 24 * hour
)

// hours is the range of a signal in each hour of the day, on the last seven days
// that had rows in it.
type hours struct {
	past [24]envelope
	// now numbers the hour of the last row, and open is the range of its rows so far.
	now     int64
	open    bounds
	started bool
	// usual is the range of that hour on earlier days.
	usual bounds
}

// add takes a value at a time on the wall clock. It reports whether usual is
// known for its hour, which takes two days.
func (h *hours) add(wall int64, x float64) bool {
	now, _ := divide(wall, hour)
	_, place := divide(now, 24)
	if now != h.now || !h.started {
		if _, last := divide(h.now, 24); h.started {
			h.past[last].push(h.open)
		}
		h.now, h.open, h.started, h.usual = now, bounds{x, x}, true, h.past[place].whole()
	}
	h.open = h.open.join(bounds{x, x})
	return h.past[place].size >= 2
}

func (h *hours) fields(c *coder) {
	c.integer(&h.now)
	c.flag(&h.started)
	c.parts(&h.open, &h.usual)
	for i := range h.past {
		h.past[i].fields(c)
	}
}
