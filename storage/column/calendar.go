package column

import (
	"strconv"
	"time"

	"tocsin/storage/sqlerr"
)

// Lengths of time in microseconds.
const (
	second = int64(1e6)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// Days counted from 1970-01-01.
const (
	postgresEpoch = 10957    // 2000-01-01, from which binary forms count
	firstDay      = -2440588 // 4714-11-24 BC
	lastDate      = 2145042905
	// lastTimestampDay is in the year 294247, where 64 bits of microseconds end.
	lastTimestampDay = InfiniteTimestamp/day - 2
)

func floorDiv(a, b int64) int64 {
	if a < 0 {
		return (a+1)/b - 1
	}
	return a / b
}

// civilDays counts days in the Gregorian calendar, in which year 0 is 1 BC.
// The year is above -4800. Years start in March here, so leap days come last.
func civilDays(year, month, dayOfMonth int) int64 {
	y, m := uint64(year+4800), uint64(month+9)
	if month > 2 {
		m -= 12
	} else {
		y--
	}
	return int64(365*y+y/4-y/100+y/400+(153*m+2)/5) + int64(dayOfMonth) - 2472633
}

func daysInMonth(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return int([...]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1])
}

func isInfinite(timestamp int64) bool {
	return timestamp == InfiniteTimestamp || timestamp == -InfiniteTimestamp
}

// roundMicros rounds to that many fractional digits, halves away from zero.
func roundMicros(x int64, precision int) int64 {
	if precision == Unspecified || precision >= 6 || x%second == 0 {
		return x
	}
	unit := int64(powersOfTen[6-precision])
	if x < 0 {
		return -((-x + unit/2) / unit * unit)
	}
	return (x + unit/2) / unit * unit
}

// roundTimestamp rounds halves away from the year 2000, as PostgreSQL does.
func roundTimestamp(x int64, precision int) int64 {
	return roundMicros(x-postgresEpoch*day, precision) + postgresEpoch*day
}

// addTimestamp checks, rounds and appends a timestamp.
func (v *Vector) addTimestamp(x int64) error {
	if !isInfinite(x) {
		if x < firstDay*day || x >= (lastTimestampDay+1)*day {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")
		}
		x = roundTimestamp(x, v.Type.Precision)
	}
	v.AppendInt(x)
	return nil
}

func appendPadded(b []byte, x uint64, width int) []byte {
	for limit, n := uint64(10), 1; n < width; limit, n = limit*10, n+1 {
		if x < limit {
			b = append(b, '0')
		}
	}
	return strconv.AppendUint(b, x, 10)
}

func appendTwo(b []byte, separator byte, x uint64) []byte {
	return append(b, separator, byte('0'+x/10), byte('0'+x%10))
}

// appendDay prints a date without its era, and returns that.
func appendDay(b []byte, days int64) (_ []byte, era string) {
	year, month, dayOfMonth := time.Unix(days*86400, 0).UTC().Date()
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	return appendTwo(appendTwo(appendPadded(b, uint64(year), 4), '-', uint64(month)), '-', uint64(dayOfMonth)), era
}

func appendDate(b []byte, days int64) []byte {
	switch days {
	case InfiniteDate:
		return append(b, "infinity"...)
	case -InfiniteDate:
		return append(b, "-infinity"...)
	}
	b, era := appendDay(b, days)
	return append(b, era...)
}

func appendClock(b []byte, micros uint64) []byte {
	seconds, fraction := micros/1e6, micros%1e6
	b = appendTwo(appendTwo(appendPadded(b, seconds/3600, 2), ':', seconds/60%60), ':', seconds%60)
	if fraction == 0 {
		return b
	}
	for b = appendPadded(append(b, '.'), fraction, 6); b[len(b)-1] == '0'; {
		b = b[:len(b)-1]
	}
	return b
}

// appendTimestamp prints the ISO style, or the stricter one that JSON uses.
func appendTimestamp(b []byte, x int64, kind Kind, zone *time.Location, json bool) []byte {
	if isInfinite(x) {
		return appendDate(b, x/InfiniteTimestamp*InfiniteDate)
	}
	var offset int64
	if kind == TimestampTZ {
		offset = zoneOffset(x, zone)
	}
	x += offset
	days := floorDiv(x, day)
	b, era := appendDay(b, days)
	if json {
		b = append(b, 'T')
	} else {
		b = append(b, ' ')
	}
	b = appendClock(b, uint64(x-days*day))
	if kind == TimestampTZ {
		b = appendOffset(b, offset/second, json)
	}
	return append(b, era...)
}

func appendOffset(b []byte, seconds int64, withMinutes bool) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	b = appendPadded(append(b, sign), uint64(seconds/3600), 2)
	if withMinutes || seconds%3600 != 0 {
		b = appendTwo(b, ':', uint64(seconds/60%60))
	}
	if seconds%60 != 0 {
		b = appendTwo(b, ':', uint64(seconds%60))
	}
	return b
}
