package window

import (
	"container/heap"

	"tocsin/storage/pack"
)

// hold has the rows of a key that lateness keeps back: a heap by time, then arrival.
type hold struct {
	rows []heldRow
	// top is the newest time held.
	top int64
	// oldest is at most the running time at which the longest-held row arrived.
	oldest int64
	// arrivals numbers the rows.
	arrivals uint64
}

type heldRow struct {
	time    int64
	arrival uint64
	// running and down are the clock's when it arrived.
	running, down int64
	// values has every input column, packed: a replacement may read other ones.
	values []byte
}

func (r *heldRow) size() int64 { return 56 + int64(len(r.values)) }

func (r *heldRow) before(other *heldRow) bool {
	return r.time < other.time || r.time == other.time && r.arrival < other.arrival
}

// Len implements heap.Interface, as do the next four methods. Only heap.Fix is
// used, since Push and Pop would box each row.
func (h *hold) Len() int           { return len(h.rows) }
func (h *hold) Less(i, j int) bool { return h.rows[i].before(&h.rows[j]) }
func (h *hold) Swap(i, j int)      { h.rows[i], h.rows[j] = h.rows[j], h.rows[i] }
func (h *hold) Push(row any)       { h.rows = append(h.rows, row.(heldRow)) }
func (h *hold) Pop() any           { return h.takeLast() }

func (h *hold) takeLast() heldRow {
	last := len(h.rows) - 1
	row := h.rows[last]
	h.rows[last], h.rows = heldRow{}, h.rows[:last]
	return row
}

// keep adds a row to a key's hold.
func (p *Pipeline) keep(d *detail, row heldRow) {
	if d.hold == nil {
		d.hold = &hold{top: row.time, oldest: row.running}
	}
	h := d.hold
	h.top, h.oldest, h.arrivals = max(h.top, row.time), min(h.oldest, row.running), max(h.arrivals, row.arrival+1)
	h.rows = append(h.rows, row)
	heap.Fix(h, len(h.rows)-1)
	p.loose += row.size()
}

// holdRow holds a row of the input, and accepts those that it leaves far enough behind.
func (p *Pipeline) holdRow(slot int32, row int, t int64) {
	d := &p.details[slot]
	held := heldRow{time: t, running: p.now.Running, down: p.now.Down}
	if d.hold != nil {
		held.arrival = d.hold.arrivals
	}
	if last := len(p.spare) - 1; last >= 0 {
		held.values, p.spare = p.spare[last], p.spare[:last]
	}
	for _, v := range p.chunk.input.Columns[:len(p.chunk.copied.Columns)] {
		held.values = v.Pack(held.values, row)
	}
	p.keep(d, held)
	p.releaseOvertaken(slot)
}

func (p *Pipeline) releaseOvertaken(slot int32) {
	for d := &p.details[slot]; d.hold != nil && p.Axis.Elapsed(d.hold.rows[0].time, d.hold.top) >= p.lateness; {
		p.release(slot)
	}
}

// releaseExpired accepts the rows that have been held long enough, and all before them.
func (p *Pipeline) releaseExpired(slot int32) {
	d := &p.details[slot]
	if d.hold == nil {
		return
	}
	var last heldRow
	expired := false
	for _, row := range d.hold.rows {
		if p.now.Running-row.running >= p.lateness && (!expired || last.before(&row)) {
			last, expired = row, true
		}
	}
	for expired && d.hold != nil && !last.before(&d.hold.rows[0]) {
		p.release(slot)
	}
	d.hold.findOldest()
}

func (h *hold) findOldest() {
	if h == nil {
		return
	}
	h.oldest = Never
	for i := range h.rows {
		h.oldest = min(h.oldest, h.rows[i].running)
	}
}

// release accepts the first of a key's held rows.
func (p *Pipeline) release(slot int32) {
	d, c := &p.details[slot], &p.chunk
	h := d.hold
	h.Swap(0, len(h.rows)-1)
	row := h.takeLast()
	if len(h.rows) == 0 {
		d.hold = nil
	} else {
		heap.Fix(h, 0)
	}
	p.loose -= row.size()
	p.accept(slot, row.time, row.down)
	r := pack.NewReader(row.values)
	for _, v := range c.copied.Columns {
		if r.Remaining() > 0 {
			v.Unpack(r)
		} else {
			v.AppendNull() // the column was added while the row was held
		}
	}
	if int64(len(p.spare)) < p.garbage {
		p.spare = append(p.spare, row.values[:0])
	}
	if c.Slots, c.fromHold = append(c.Slots, slot), true; len(c.Slots) >= p.chunkSize {
		p.flush()
	}
}
