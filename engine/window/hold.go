package window

import (
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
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

// alwaysHeld is how many rows a key may hold whatever the memory limit.
const alwaysHeld = 8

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

func (r *heldRow) unpack(to *column.Batch) {
	values := pack.NewReader(r.values)
	for _, v := range to.Columns {
		if values.Remaining() > 0 {
			v.Unpack(values)
		} else {
			v.AppendNull() // the column was added while the row was held
		}
	}
}

// newest returns the row that will be accepted last.
func (h *hold) newest() *heldRow {
	last := &h.rows[0]
	for i := range h.rows {
		if last.before(&h.rows[i]) {
			last = &h.rows[i]
		}
	}
	return last
}

// push and pop are written out because container/heap would box every row.
func (h *hold) push(row heldRow) {
	i := len(h.rows)
	for h.rows = append(h.rows, row); i > 0 && row.before(&h.rows[(i-1)/2]); i = (i - 1) / 2 {
		h.rows[i] = h.rows[(i-1)/2]
	}
	h.rows[i] = row
}

func (h *hold) pop() heldRow {
	rows, n := h.rows, len(h.rows)-1
	first, i := rows[0], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && rows[child+1].before(&rows[child]) {
			child++
		}
		if rows[n].before(&rows[child]) {
			break
		}
		rows[i] = rows[child]
	}
	rows[i] = rows[n]
	rows[n], h.rows = heldRow{}, rows[:n]
	return first
}

// keep adds a row to a key's hold.
func (p *Pipeline) keep(d *detail, row heldRow) {
	if d.hold == nil {
		d.hold = &hold{top: row.time, oldest: row.running}
	}
	h := d.hold
	h.top, h.oldest, h.arrivals = max(h.top, row.time), min(h.oldest, row.running), max(h.arrivals, row.arrival+1)
	h.push(row)
	p.extraBytes += row.size()
}

// holdRow holds a row of the input, and accepts those that it leaves far enough behind.
func (p *Pipeline) holdRow(slot int32, row int, t int64) {
	d := &p.details[slot]
	if h := d.hold; p.now.Limit == spec.NoGrowth && h != nil && len(h.rows) >= alwaysHeld && p.Axis.Elapsed(h.rows[0].time, t) < p.lateness {
		p.stats.KeepOut(1)
		return
	}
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
	p.call.releasing, p.call.releasingSlot = !p.releaseOvertaken(slot), slot
}

// releaseWhile accepts a key's held rows for as long as due is true of the first. It
// returns false if it has stopped before that, for being ahead of the output.
func (p *Pipeline) releaseWhile(slot int32, due func(h *hold) bool) (done bool) {
	for d := &p.details[slot]; d.hold != nil && due(d.hold); {
		if p.behind() {
			return false
		}
		p.release(slot)
	}
	return true
}

func (p *Pipeline) releaseOvertaken(slot int32) (done bool) {
	return p.releaseWhile(slot, func(h *hold) bool { return p.Axis.Elapsed(h.rows[0].time, h.top) >= p.lateness })
}

// releaseExpired accepts the rows that have been held long enough, and all before them.
func (p *Pipeline) releaseExpired(slot int32) (done bool) {
	d := &p.details[slot]
	if d.hold == nil {
		return true
	}
	var last heldRow
	expired := false
	for _, row := range d.hold.rows {
		if p.now.Running-row.running >= p.lateness && (!expired || last.before(&row)) {
			last, expired = row, true
		}
	}
	done = p.releaseWhile(slot, func(h *hold) bool { return expired && !last.before(&h.rows[0]) })
	d.hold.findOldest()
	return done
}

func (h *hold) findOldest() {
	if h == nil {
		return
	}
	h.oldest = keystate.Never
	for i := range h.rows {
		h.oldest = min(h.oldest, h.rows[i].running)
	}
}

// release accepts the first of a key's held rows.
func (p *Pipeline) release(slot int32) {
	if !p.warming || p.out.Rows == nil || p.details[slot].hold.rows[0].time >= p.warmUntil {
		p.acceptHeld(slot)
		return
	}
	p.flush()
	p.muting = true
	p.acceptHeld(slot)
	p.flush()
	p.muting = false
}

// WarmUntil implements spec.Warmer.
func (p *Pipeline) WarmUntil(t int64) { p.warming, p.warmUntil = true, t }

func (p *Pipeline) acceptHeld(slot int32) {
	d, c := &p.details[slot], &p.chunk
	row := d.hold.pop()
	if len(d.hold.rows) == 0 {
		d.hold = nil
	}
	p.extraBytes -= row.size()
	p.accept(slot, row.time, row.down)
	row.unpack(c.copied)
	if int64(len(p.spare)) < p.garbage {
		p.spare = append(p.spare, row.values[:0])
	}
	p.takeCopied(slot)
}

// takeCopied accepts the row that has just been added to the chunk's copies.
func (p *Pipeline) takeCopied(slot int32) {
	c := &p.chunk
	c.Slots, c.fromHold = append(c.Slots, slot), true
	if len(c.Slots) >= p.chunkSize {
		p.flush()
	}
}
