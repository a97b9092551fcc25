package window

import (
	"math"
	"slices"

	"tocsin/engine/keystate"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// refill is a replacement's state while stored rows fill its new calls. It admits
// them as the old engine did, so that both see the same rows of each key.
type refill struct {
	// own is the replacement's own admission, put aside.
	own admission
	// pasts has the old engine's keys, by the replacement's slots.
	pasts []past
	since int64
	// asked is set if any stored rows were asked for.
	asked bool
	// formerWhere is the old engine's, if it has one. If that looks values up it cannot be
	// evaluated, and uncertain is set instead.
	formerWhere *where.Filter
	uncertain   bool
}

// past is what the stored rows cannot tell of a key, since it came of a RESET or a timer.
type past struct {
	// first is the time of the first accepted row.
	first int64
	// birth marks the first row in place. Any before it were forgotten.
	birth mark
	// refused marks the latest rows that a timer may have made late.
	refused []mark
	// newest is the time of the newest accepted row, and excluded says that the
	// replacement's WHERE has left out the last row of that time that the old one let in.
	newest   int64
	excluded bool
}

// exclude notes a stored row that WHERE leaves out. slot is its key's, or NoSlot.
func (r *refill) exclude(slot int32, rows *column.Batch, row int, t int64) {
	if slot == keystate.NoSlot || int(slot) >= len(r.pasts) || r.pasts[slot].newest != t {
		return
	}
	former := []int32{slot}
	r.formerWhere.Exclude(rows, nil, row, former)
	if former[0] != where.Excluded {
		r.pasts[slot].excluded = true
	}
}

// maxRefused bounds past.refused.
const maxRefused = 32

// mark identifies a stored row by its offset and its time together, so that a
// wrong offset finds no row rather than another one.
type mark int64

// At implements spec.Engine.
func (p *Pipeline) At(offset int64) { p.base = offset - p.stats.RowsIn }

func (p *Pipeline) mark(row int, t int64) mark {
	return mark((p.firstOffset+int64(row)+1)*0x2545f4914f6cdd1d ^ t)
}

func (p *Pipeline) refuse(d *detail, m mark) {
	own := p.misfitsOf(d)
	if len(own.refused) == maxRefused {
		own.refused = slices.Delete(own.refused, 0, 1)
	} else {
		p.extraBytes += 8
	}
	own.refused = append(own.refused, m)
}

// wanted reports whether a stored row is one that the old engine's state has seen.
// The row that the key's state began with sweeps away what came before.
func (p *Pipeline) wanted(slot int32, row int, t int64) bool {
	was := past{first: math.MinInt64}
	if int(slot) < len(p.refill.pasts) {
		was = p.refill.pasts[slot]
		p.refill.pasts[slot].excluded = was.excluded && t != was.newest
	}
	m := p.mark(row, t)
	k := &p.keys[slot]
	if m == was.birth && (k.has(accepted) || p.details[slot].hold != nil) {
		p.restart(slot, false, "")
	}
	return (t >= was.first || k.has(accepted) && t < k.newest && p.isBacklog(k, t)) && !slices.Contains(was.refused, m)
}
