package overtime

import (
	"math"

	"tocsin/storage/column"
)

// reading is a value of a call's argument: a whole number if the terms are, and else
// the bits of a float, with what that float lacks of the column's value.
type reading struct {
	bits     int64
	residual float64
}

func (r reading) float() float64 { return math.Float64frombits(uint64(r.bits)) }

func (c *Call) isWhole() bool { return c.terms[0].Kind != column.Float8 }

func (c *Call) read(args []*column.Vector, row int) reading {
	if c.isWhole() {
		return reading{bits: args[0].Ints[row]}
	}
	r := reading{bits: int64(math.Float64bits(floatAt(args[0], row)))}
	if c.Residual {
		r.residual = args[1].Floats[row]
	}
	return r
}

// countUpTo makes the term for the time that a key's value has lasted since it last made one.
func (k *Kernel) countUpTo(slot int32, t int64) {
	s, scale := &k.keys[slot], uint64(k.line.Scale)
	if t <= s.counted {
		return
	}
	from, to := uint64(s.counted-s.since)*scale, uint64(t-s.since)*scale
	if s.counted = t; k.line.Hold != Forever {
		to = min(to, uint64(k.line.Hold))
	}
	switch {
	case to <= from:
	case k.call.formula == timeIn:
		k.addWhole(slot, s.value.bits*int64(to-from))
	default:
		k.addFloat(slot, s.value.float())
		k.terms.Args[1].AppendFloat(float64(to-from) / k.line.Second)
	}
}

// countStep makes the terms for what a counter has risen from one reading to the next.
func (k *Kernel) countStep(slot int32, then, now reading) {
	if k.call.isWhole() {
		k.countWholeStep(slot, then.bits, now.bits)
		return
	}
	a, b := then.float(), now.float()
	switch rise := (b - a) + (now.residual - then.residual); {
	case math.IsNaN(rise): // from an infinity to itself
	case rise >= 0:
		k.addFloat(slot, rise)
	case k.call.wrap == 0:
		k.addFloat(slot, b)
	default:
		k.addFloat(slot, (k.call.wrap-a)-then.residual+b)
	}
}

// countWholeStep leaves what might overflow to the sum, which has room for it.
func (k *Kernel) countWholeStep(slot int32, then, now int64) {
	switch {
	case now >= then && now-then >= 0:
		k.addWhole(slot, now-then)
	case now >= then:
		k.addWhole(slot, now, ^then, 1)
	case k.call.wrap == 0:
		k.addWhole(slot, now)
	default:
		k.addWhole(slot, now, ^then, 1)
		k.addWhole(slot, k.call.wrapParts...)
	}
}

func (k *Kernel) addWhole(slot int32, terms ...int64) {
	for _, x := range terms {
		k.terms.Slots = append(k.terms.Slots, slot)
		k.terms.Args[0].AppendInt(x)
	}
}

func (k *Kernel) addFloat(slot int32, x float64) {
	k.terms.Slots = append(k.terms.Slots, slot)
	k.terms.Args[0].AppendFloat(x)
}
