package value

import (
	"time"

	"tocsin/storage/column"
)

// The range of timestamps: from 4714 BC to where 64 bits end.
const (
	minTimestamp = -210866803200 * Second
	maxTimestamp = 9223371331200 * Second
)

// CheckTimestamp returns a finite timestamp, or raises that it is out of range.
func CheckTimestamp(t int64) int64 {
	if t < minTimestamp || t >= maxTimestamp {
		OutOfRange(Timestamp)
	}
	return t
}

// Civil returns a timestamp's calendar fields, as a time in UTC.
func Civil(t int64) time.Time { return time.UnixMicro(t).UTC() }

// Midnight returns the timestamp at which a day starts. Days and months may overflow.
func Midnight(year int, month time.Month, day int) int64 {
	return CheckTimestamp(Mul(Timestamp, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix(), Second))
}

// DaysIn is the length of a month.
func DaysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// TimeOfDay returns the microseconds since a timestamp's midnight.
func TimeOfDay(t int64) int64 { return t - FloorDiv(t, Day)*Day }

// DateToTimestamp returns a date's midnight.
func DateToTimestamp(date int64) int64 {
	if InfiniteDate(date) {
		return date / column.InfiniteDate * column.InfiniteTimestamp
	}
	return CheckTimestamp(Mul(Timestamp, date, Day))
}

// TimestampToDate returns the day of a timestamp.
func TimestampToDate(t int64) int64 {
	if Infinite(t) {
		return t / column.InfiniteTimestamp * column.InfiniteDate
	}
	return FloorDiv(t, Day)
}

// Offset is how far a zone is ahead of UTC at an instant.
func Offset(instant int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * Second
}

// IsUTC reports whether a zone never differs from UTC.
func IsUTC(zone *time.Location) bool {
	switch zone.String() {
	case "UTC", "Etc/UTC", "GMT", "Etc/GMT":
		return Offset(0, zone) == 0
	}
	return false
}

// ToLocal returns what a zone's clocks show at an instant.
func ToLocal(instant int64, zone *time.Location) int64 {
	if Infinite(instant) {
		return instant
	}
	return instant + Offset(instant, zone)
}

// FromLocal is the reverse of ToLocal. A time that occurs twice is the later
// instant, and one that is skipped has the offset from before the change.
func FromLocal(local int64, zone *time.Location) int64 {
	if Infinite(local) {
		return local
	}
	before, after := Offset(local-Day, zone), Offset(local+Day, zone)
	if before == after || Offset(local-after, zone) == after {
		return local - after
	}
	return local - before
}

// AddInterval adds an interval to an instant, counting months and days on a zone's calendar.
func AddInterval(t int64, span *Datum, zone *time.Location) int64 {
	if Infinite(t) {
		return t
	}
	if span.Months != 0 {
		local := ToLocal(t, zone)
		year, month, day := Civil(local).Date()
		month += time.Month(span.Months)
		t = FromLocal(Midnight(year, month, min(day, DaysIn(year, month)))+TimeOfDay(local), zone)
	}
	if span.Days != 0 {
		t = FromLocal(CheckTimestamp(Add(Timestamp, ToLocal(t, zone), Mul(Timestamp, int64(span.Days), Day))), zone)
	}
	return CheckTimestamp(Add(Timestamp, t, span.Int))
}
