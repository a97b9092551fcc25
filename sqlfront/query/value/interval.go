package value

import (
	"cmp"

	"tocsin/storage/column"
)

// Lengths of time, in microseconds.
const (
	Second int64 = 1e6
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// MakeInterval returns an interval, or raises that it is out of range.
func MakeInterval(months, days, micros int64) Datum {
	if months != int64(int32(months)) || days != int64(int32(days)) {
		OutOfRange(Interval)
	}
	return Datum{Months: int32(months), Days: int32(days), Int: micros}
}

func compareIntervals(a, b *Datum) int {
	days := func(d *Datum) int64 { return int64(d.Months)*30 + int64(d.Days) + FloorDiv(d.Int, Day) }
	rest := func(d *Datum) int64 { return d.Int - FloorDiv(d.Int, Day)*Day }
	return cmp.Or(cmp.Compare(days(a), days(b)), cmp.Compare(rest(a), rest(b)))
}

// FromParts returns an interval.
func FromParts(p column.IntervalParts) Datum {
	return Datum{Months: p.Months, Days: p.Days, Int: p.Micros}
}
