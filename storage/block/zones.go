package block

import (
	"math"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Smaller blocks are quicker to read than to describe.
const minZoneRows = 32

// Zones holds the least and greatest value of each of a block's number and
// time columns, so that a scan can pass the block by. Empty, it rules out nothing.
type Zones []byte

// ZonesOf measures rows.
func ZonesOf(rows *column.Batch) Zones {
	if rows.Len() < minZoneRows {
		return nil
	}
	var z Zones
	for _, v := range rows.Columns {
		class := v.Type.Kind.Class()
		z = append(z, byte(class))
		switch class {
		case column.IntClass:
			lo, hi := extremes(v.Ints, v.Nulls, math.MaxInt64, math.MinInt64)
			z = pack.Int(pack.Int(z, lo), hi)
		case column.FloatClass:
			lo, hi := extremes(v.Floats, v.Nulls, math.Inf(1), math.Inf(-1))
			z = pack.Float(pack.Float(z, lo), hi)
		}
	}
	return z
}

// extremes narrows from the type's greatest and least value. As in PostgreSQL,
// NaN counts as greater than any number.
func extremes[T int64 | float64](values []T, nulls []bool, greatest, least T) (lo, hi T) {
	lo, hi = greatest, least
	for i, v := range values {
		switch {
		case v >= lo && v <= hi, i < len(nulls) && nulls[i]:
		case math.IsNaN(float64(v)):
			hi = greatest
		default:
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	return lo, hi
}

// Excludes reports whether no row of the block can be within all the bounds.
func (z Zones) Excludes(bounds []column.Bound) bool {
	r := pack.NewReader(z)
	for place := 0; len(bounds) > 0 && r.Remaining() > 0; place++ {
		var zone column.Bound
		class := column.Class(r.Byte())
		switch class {
		case column.IntClass:
			zone.Min, zone.Max = r.Int(), r.Int()
		case column.FloatClass:
			zone.FloatMin, zone.FloatMax = r.Float(), r.Float()
		}
		for _, b := range bounds {
			if b.Column == place && (class == column.IntClass && (zone.Max < b.Min || zone.Min > b.Max) ||
				class == column.FloatClass && (zone.FloatMax < b.FloatMin || zone.FloatMin > b.FloatMax)) {
				return true
			}
		}
	}
	return false
}
