package column

import (
	"encoding/binary"
	"math"
	"slices"
)

// daysPerMonth is what a month counts for where intervals are compared or used as durations.
const daysPerMonth = 30

// IntervalParts is a value of the kind CalendarInterval. As in PostgreSQL the parts
// stay apart, since months and days vary in length.
type IntervalParts struct {
	Months, Days int32
	Micros       int64
}

// AppendParts adds a CalendarInterval.
func (v *Vector) AppendParts(d IntervalParts) {
	v.Data = d.appendBytes(v.Data)
	v.EndValue()
}

func (d IntervalParts) appendBytes(b []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint32(le.AppendUint32(b, uint32(d.Months)), uint32(d.Days)), uint64(d.Micros))
}

// Parts returns value i of the kind CalendarInterval, which is not NULL.
func (v *Vector) Parts(i int) IntervalParts {
	le, b := binary.LittleEndian, v.Bytes(i)
	return IntervalParts{Months: int32(le.Uint32(b)), Days: int32(le.Uint32(b[4:])), Micros: int64(le.Uint64(b[8:]))}
}

// length is in whole days, and the microseconds beyond them, which have the same sign.
func (d IntervalParts) length() (days, rest int64) {
	days, rest = int64(d.Months)*daysPerMonth+int64(d.Days)+d.Micros/day, d.Micros%day
	switch {
	case days > 0 && rest < 0:
		return days - 1, rest + day
	case days < 0 && rest > 0:
		return days + 1, rest - day
	}
	return days, rest
}

// Duration counts a month as 30 days and a day as 24 hours. Beyond about 292,000 years it stays
// at the greatest or the least.
func (d IntervalParts) Duration() (microseconds int64) {
	days, rest := d.length()
	const mostDays = math.MaxInt64/day - 1
	return min(max(days, -mostDays), mostDays)*day + rest
}

// canonical is the same for all intervals that compare as equal, and equal to them.
func (d IntervalParts) canonical() IntervalParts {
	days, rest := d.length()
	clamp := func(x int64) int64 { return min(max(x, math.MinInt32), math.MaxInt32) }
	var months int64
	if days != clamp(days) {
		months = clamp(days / daysPerMonth)
		days -= months * daysPerMonth
	}
	return IntervalParts{Months: int32(months), Days: int32(clamp(days)), Micros: (days-clamp(days))*day + rest}
}

// Stored is the type of the table's column that holds values of type t.
func (t Type) Stored() Type {
	if t.Kind == Interval {
		return Of(CalendarInterval)
	}
	return t
}

// Stored returns a copy of the columns, with the types that a table holds them in.
func (s Schema) Stored() Schema {
	stored := slices.Clone(s)
	for i := range stored {
		stored[i].Type = stored[i].Type.Stored()
	}
	return stored
}
