// Package calendar takes times and intervals apart, and does their arithmetic as
// PostgreSQL does. It knows nothing of SQL's functions or of DuckDB, and raises its
// errors as package value does.
package calendar

import (
	"math"
	"time"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// julianEpoch is the Julian day of 1970-01-01.
const julianEpoch = 2440588

// ClockField returns a field of a time of day, in microseconds if it is one of seconds.
func ClockField(unit string, micros int64) (int64, bool) {
	switch unit {
	case "hour":
		return micros / value.Hour, true
	case "minute":
		return micros / value.Minute % 60, true
	case "second", "millisecond", "microsecond":
		return micros % value.Minute, true
	}
	return 0, false
}

// IntervalField returns a field of an interval.
func IntervalField(unit string, d value.Datum) (int64, bool) {
	switch months := int64(d.Months); unit {
	case "day":
		return int64(d.Days), true
	case "month":
		return months % 12, true
	case "quarter":
		return months%12/3 + 1, true
	case "year", "decade", "century", "millennium":
		return months / int64(column.UnitLengths[unit].Months), true
	}
	return ClockField(unit, d.Int)
}

// TimestampField returns a field of a timestamp of type t.
func TimestampField(unit string, t *value.Type, instant int64, zone *time.Location) (int64, bool) {
	local := value.ToLocal(instant, zone)
	switch offset, zoned := local-instant, t == value.TimestampTZ; unit {
	case "timezone":
		return offset / value.Second, zoned
	case "timezone_hour":
		return offset / value.Hour, zoned
	case "timezone_minute":
		return offset / value.Minute % 60, zoned
	case "julian":
		return 0, false
	}
	if x, ok := ClockField(unit, value.TimeOfDay(local)); ok {
		return x, true
	}
	return DateField(unit, value.Civil(local))
}

// YearOf skips the year 0, as the common era does.
func YearOf(year int) int64 { return int64(year) - value.Truth(year <= 0).Int }

// DateField returns a field of a date.
func DateField(unit string, t time.Time) (int64, bool) {
	switch unit {
	case "day":
		return int64(t.Day()), true
	case "month":
		return int64(t.Month()), true
	case "quarter":
		return int64(t.Month()+2) / 3, true
	case "year":
		return YearOf(t.Year()), true
	case "decade":
		return value.FloorDiv(int64(t.Year()), 10), true
	case "century", "millennium":
		return YearOf(int(value.FloorDiv(int64(t.Year())-1, int64(column.UnitLengths[unit].Months/12)) + 1)), true
	case "dow":
		return int64(t.Weekday()), true
	case "isodow":
		return int64(t.Weekday()+6)%7 + 1, true
	case "doy":
		return int64(t.YearDay()), true
	case "week":
		_, week := t.ISOWeek()
		return int64(week), true
	case "isoyear":
		year, _ := t.ISOWeek()
		return YearOf(year), true
	case "julian":
		return value.FloorDiv(t.Unix(), value.Day/value.Second) + julianEpoch, true
	}
	return 0, false
}

// Whole returns a float's whole part, or raises that t is out of range.
func Whole(t *value.Type, x float64) int64 {
	if !(x >= math.MinInt64 && x < math.MaxInt64) {
		value.OutOfRange(t)
	}
	return int64(x)
}

// Micros rounds seconds to microseconds, or raises that t is out of range.
func Micros(t *value.Type, seconds float64) int64 { return Whole(t, math.RoundToEven(seconds*1e6)) }

// MakeDate returns the midnight of a year, month and day.
func MakeDate(a []value.Datum) int64 {
	year, month, day := int(a[0].Int), time.Month(a[1].Int), int(a[2].Int)
	if year < 0 {
		year++
	}
	if a[0].Int == 0 || month < 1 || month > 12 || day < 1 || day > value.DaysIn(year, month) {
		value.Raise(sqlerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", a[0].Int, a[1].Int, day)
	}
	return value.Midnight(year, month, day)
}

// MakeTime returns the time of an hour, minute and second.
func MakeTime(a []value.Datum) int64 {
	hour, minute, second := a[0].Int, a[1].Int, a[2].Float
	if hour >= 0 && minute >= 0 && minute < 60 && second >= 0 && second <= 60 {
		if t := hour*value.Hour + minute*value.Minute + Micros(value.Time, second); t <= value.Day {
			return t
		}
	}
	panic(sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, second))
}
