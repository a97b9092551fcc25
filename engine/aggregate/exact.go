package aggregate

import (
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// exactDeltas adds the change in a number's residual to that in its float.
type exactDeltas struct {
	rounded, residual Sequence
	corrections       column.Vector
}

func (d *exactDeltas) Run(in Input, results *column.Vector) {
	base := results.Len()
	d.rounded.Run(in, results)
	d.corrections.Type = float8
	d.corrections.Reset()
	in.Args = in.Args[1:]
	d.residual.Run(in, &d.corrections)
	for i, x := range d.corrections.Floats {
		if !results.IsNull(base + i) {
			results.Floats[base+i] += x
		}
	}
}

func (d *exactDeltas) Grow(slots int) {
	d.rounded.Grow(slots)
	d.residual.Grow(slots)
}

func (d *exactDeltas) Clear(slot int32) {
	d.rounded.Clear(slot)
	d.residual.Clear(slot)
}

func (d *exactDeltas) Save(b []byte, slot int32) []byte {
	return d.residual.Save(d.rounded.Save(b, slot), slot)
}

func (d *exactDeltas) Load(r *pack.Reader, slot int32) {
	d.rounded.Load(r, slot)
	d.residual.Load(r, slot)
}

// LoadVersion reads version 0, which had no residuals.
func (d *exactDeltas) LoadVersion(r *pack.Reader, slot int32, _ int) { d.rounded.Load(r, slot) }

func (d *exactDeltas) Memory() int64 { return d.rounded.Memory() + d.residual.Memory() }
