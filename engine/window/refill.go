package window

import (
	"math"
	"slices"

	"tocsin/engine/where"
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
	// firstExcluded says that a row of that time is still stored, but that WHERE leaves it out.
	firstExcluded bool
	// birth marks the first row in place. Any before it were forgotten.
	birth mark
	// refused marks the latest rows that a timer may have made late.
	refused []mark
	// newest is the time of the newest accepted row, and excluded says that the
	// replacement's WHERE has left out the last row of that time that the old one let in.
	newest   int64
	excluded bool
	// passed says that it has let in some row of that time.
	passed bool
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
func (p *Pipeline) wanted(slot int32, row int, t int64) bool {
	was := p.pastAt(slot, row, t)
	if t == was.newest {
		was.excluded, was.passed = false, true
	}
	k := &p.keys[slot]
	return k.has(accepted) && t < k.newest && p.isBacklog(k, t) || t >= was.first && !slices.Contains(was.refused, p.mark(row, t))
}

// unwanted notes a stored row of a known key that the replacement's WHERE leaves out.
func (p *Pipeline) unwanted(slot int32, row int, t int64) {
	was := p.pastAt(slot, row, t)
	was.firstExcluded = was.firstExcluded || t == was.first
	if t != was.newest {
		return
	}
	former := []int32{slot}
	p.refill.formerWhere.Exclude(p.chunk.input, nil, row, former)
	was.excluded = was.excluded || former[0] != where.Excluded
}

// pastAt returns a key's past as a stored row comes. The row that the key's state
// began with sweeps away what came before.
func (p *Pipeline) pastAt(slot int32, row int, t int64) *past {
	if int(slot) >= len(p.refill.pasts) {
		return &past{first: math.MinInt64}
	}
	was := &p.refill.pasts[slot]
	if p.mark(row, t) == was.birth && (p.keys[slot].has(accepted) || p.details[slot].hold != nil) {
		p.restart(slot, false, "")
	}
	return was
}
