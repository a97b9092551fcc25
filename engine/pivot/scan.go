package pivot

import (
	"tocsin/engine/axis"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// chunkRows is how many rows are read at a time.
const chunkRows = 1024

// key is the state of a key, but for its tags.
type key struct {
	// scan is the time of the newest scan, and first the earliest time that the key has taken.
	scan, first int64
	// began, heard and lateSince are running times: of that scan's first row, of the last
	// row in place, and of the first in a run of late rows.
	began, heard, lateSince int64
	late, ahead             int64
	// jump is nil unless the key's clock has made one.
	jump *axis.Jump
	// newest has the columns of the last row in place, packed, for WHERE to judge again.
	newest []byte
	// row is one more than the place of a later one in the rows being applied, or 0.
	row int32
	// awaited counts the tags that the scan has not had.
	awaited                   int32
	scanned, pending, allLate bool
}

// reading says when a key last had a tag, and whether that was in its newest scan.
type reading struct {
	time        int64
	known, came bool
}

func (e *engine) readingsOf(slot int32) []reading {
	return e.readings[int(slot)*len(e.tags):][:len(e.tags)]
}

// Apply implements spec.Engine.
func (e *engine) Apply(rows *column.Batch, from, to int, now spec.Clock, out *spec.Output) (next int) {
	e.now, e.out = now, out
	times, inPlace := rows.Columns[e.axis.Place], e.axis.Bounds(now, e.limits.MaxBehind, e.limits.MaxAhead)
	for from < to && !out.Full() {
		e.reader.read(rows, from, min(to, from+chunkRows))
		for i, tag := range e.reader.tags {
			if out.Full() {
				break
			}
			if tag >= 0 {
				e.arrive(rows, from, i, times, inPlace)
			}
			from++
			if tag != where.Excluded {
				e.stats.RowsIn++
			}
		}
	}
	e.keepNewest(rows)
	e.out = nil
	return from
}

// arrive takes a row of a listed tag, which is the reader's row i.
func (e *engine) arrive(rows *column.Batch, row, i int, times *column.Vector, inPlace axis.Bounds) {
	if times.IsNull(row) {
		e.stats.Skipped++
		return
	}
	slot := e.admit(i)
	if slot == keystate.NoSlot {
		e.stats.KeepOut(1)
		return
	}
	e.store.Touch(slot)
	k, tag, t := &e.keys[slot], e.reader.tags[i], times.Ints[row]
	switch {
	case t > inPlace.Last:
		k.jump.Interrupt()
		e.stats.Ahead++
		k.ahead++
	case t < inPlace.First:
		k.jump.Interrupt()
		e.stats.Late++
		k.late++
	case e.isLate(slot, tag, t) && !e.setBack(slot, t):
		e.stats.Late++
		k.late++
	default:
		e.accept(slot, tag, t, rows, row)
	}
}

// admit returns the slot of the reader's key i, or NoSlot if it is new and there is no room.
func (e *engine) admit(i int) int32 {
	slot := e.table.Find(e.reader.keys, i)
	if slot == keystate.NoSlot && e.now.Limit == spec.Unlimited && int64(e.table.Len()) < e.limits.MaxKeys {
		slot = e.store.Add(e.reader.keys, i)
		e.grow(slot)
		e.keys[slot].heard = e.now.Running
		e.arm(slot)
	}
	return slot
}

// isLate is true of a time before the newest scan, or before the tag's own value.
func (e *engine) isLate(slot, tag int32, t int64) bool {
	k, r := &e.keys[slot], e.readingsOf(slot)[tag]
	return k.scanned && e.axis.Elapsed(t, k.scan) > e.tolerance || r.known && t < r.time
}

// setBack notes a late row. If the key's clock has been set back or put right, it starts the key afresh and returns true.
func (e *engine) setBack(slot int32, t int64) bool {
	k := &e.keys[slot]
	if !k.allLate {
		k.allLate, k.lateSince = true, e.now.Running
	}
	right := k.jump.PutsRight(t, k.scan, e.now)
	if !right && e.now.Running-k.lateSince < axis.SetBackAfter {
		return false
	}
	e.finishScan(slot)
	e.clear(slot)
	return true
}

func (e *engine) accept(slot, tag int32, t int64, rows *column.Batch, row int) {
	k, readings := &e.keys[slot], e.readingsOf(slot)
	if !k.scanned || t < k.first {
		k.first = t
	}
	if k.scanned {
		e.noteJump(slot, t)
	}
	k.heard, k.allLate = e.now.Running, false
	if !k.scanned || e.axis.Elapsed(k.scan, t) > e.tolerance {
		e.finishScan(slot)
		k.scan, k.began, k.awaited, k.scanned, k.pending = t, e.now.Running, int32(len(readings)), true, true
		for i := range readings {
			readings[i].came = false
		}
		e.arm(slot)
	}
	if !readings[tag].came {
		k.awaited--
	}
	readings[tag] = reading{t, true, true}
	e.values[tag].Set(slot, rows.Columns[e.value], row)
	if k.row == 0 {
		e.heard = append(e.heard, slot)
	}
	k.row = int32(row) + 1
	if k.awaited == 0 || !k.pending {
		e.write(slot)
	}
}

// noteJump looks at a row in place, before it changes its key.
func (e *engine) noteJump(slot int32, t int64) {
	k := &e.keys[slot]
	previous := k.scan
	if axis.Minus(t, previous) > axis.ClockTolerance {
		// Under tolerance, the key's newest row may be later than its scan.
		for _, r := range e.readingsOf(slot) {
			if r.came {
				previous = max(previous, r.time)
			}
		}
	}
	k.jump = k.jump.Then(e.axis.JumpTo(t, previous, e.now.Running-k.heard, e.now))
}

// keepNewest copies the last row of each key that Apply has heard from.
func (e *engine) keepNewest(rows *column.Batch) {
	for _, slot := range e.heard {
		if k := &e.keys[slot]; k.row > 0 {
			packed := k.newest[:0]
			for _, v := range rows.Columns[:len(e.reader.input)] {
				packed = v.Pack(packed, int(k.row-1))
			}
			e.setNewest(k, packed)
		}
	}
	e.heard = e.heard[:0]
}

func (e *engine) setNewest(k *key, packed []byte) {
	e.newestBytes += int64(cap(packed) - cap(k.newest))
	k.newest, k.row = packed, 0
}

// finishScan writes a key's newest scan, unless that has been done.
func (e *engine) finishScan(slot int32) {
	if e.keys[slot].pending {
		e.write(slot)
	}
}

func (e *engine) write(slot int32) {
	k := &e.keys[slot]
	k.pending = false
	if e.limits.KeyTTL > 0 {
		e.arm(slot)
	}
	e.stats.RowsOut++
	if e.out.Rows == nil {
		return
	}
	columns, keys := e.out.Rows.Columns, len(e.table.Columns)
	columns[0].AppendInt(k.scan)
	e.table.Append(columns[1:1+keys], slot)
	for tag, r := range e.readingsOf(slot) {
		if v := columns[1+keys+tag]; e.axis.Elapsed(r.time, k.scan) > e.maxAge {
			v.AppendNull()
		} else {
			e.values[tag].Gather([]int32{slot}, v)
		}
	}
}
