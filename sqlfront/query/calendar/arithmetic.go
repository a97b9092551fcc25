package calendar

import (
	"math"
	"regexp"
	"strings"
	"time"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// AddIntervals returns x plus or, with a sign of -1, minus y.
func AddIntervals(x, y value.Datum, sign int64) value.Datum {
	return value.MakeInterval(int64(x.Months)+sign*int64(y.Months), int64(x.Days)+sign*int64(y.Days),
		value.Add(value.Interval, x.Int, value.Mul(value.Interval, sign, y.Int)))
}

// Scale multiplies an interval. Fractions of months and days spill downwards.
func Scale(span value.Datum, times func(float64) float64) value.Datum {
	const secondsPerDay = 86400
	round := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, monthRest := math.Modf(times(float64(span.Months)))
	days, dayRest := math.Modf(times(float64(span.Days)))
	moreDays, moreRest := math.Modf(round(monthRest * 30))
	seconds := round((dayRest + moreRest) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	rest := math.RoundToEven(times(float64(span.Int)) + (seconds-carried*secondsPerDay)*1e6)
	return value.MakeInterval(Whole(value.Interval, months), Whole(value.Interval, days+moreDays+carried), Whole(value.Interval, rest))
}

var (
	bareOffset = regexp.MustCompile(`^[+-]?\d+(:\d+)?$`)
	// abbreviations are fixed offsets, in minutes, even where a zone has the same name.
	abbreviations = map[string]int{
		"Z": 0, "WET": 0, "BST": 60, "CET": 60, "CEST": 120, "EET": 120, "EEST": 180, "MSK": 180, "IST": 120, "JST": 540, "KST": 540,
		"AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780, "EST": -300, "EDT": -240, "CST": -360, "CDT": -300,
		"MST": -420, "MDT": -360, "PST": -480, "PDT": -420, "AKST": -540, "HST": -600,
	}
)

// ZoneNamed reads a zone as AT TIME ZONE does, where a bare offset counts westwards.
func ZoneNamed(name string) *time.Location {
	if minutes, ok := abbreviations[strings.ToUpper(name)]; ok {
		return time.FixedZone(strings.ToUpper(name), 60*minutes)
	}
	posix := name
	if bareOffset.MatchString(name) {
		posix = "UTC" + name
	}
	zone, err := column.LoadZone(posix)
	if err != nil {
		value.Raise(sqlerr.InvalidParameterValue, `time zone "%.100s" not recognized`, name)
	}
	return zone
}

// Truncate returns the start of the unit of time that an instant is in.
func Truncate(unit string, t int64, zone *time.Location) int64 {
	if value.Infinite(t) {
		return t
	}
	local := value.ToLocal(t, zone)
	if length := column.UnitLengths[unit].Micros; length != 0 {
		return t - (local - value.FloorDiv(local, length)*length)
	}
	civil := value.Civil(local)
	year, month, day := civil.Date()
	switch unit {
	case "day":
	case "week":
		day -= (int(civil.Weekday()) + 6) % 7
	case "month":
		day = 1
	case "quarter":
		month, day = (month-1)/3*3+1, 1
	case "year", "decade", "century", "millennium":
		// Centuries and millennia start with a year 1, decades with a year 0.
		years := int64(column.UnitLengths[unit].Months / 12)
		first := value.Truth(years > 10).Int
		year, month, day = int(value.FloorDiv(int64(year)-first, years)*years+first), 1, 1
	default:
		value.Raise(sqlerr.InvalidParameterValue, `unit "%s" not recognized for truncation`, unit)
	}
	return value.FromLocal(value.Midnight(year, month, day), zone)
}

// Justify carries hours into days, days into months, or both.
func Justify(span value.Datum, hours, days bool) value.Datum {
	// carry moves whole units from small to large, and gives the two one sign.
	carry := func(large, small, unit, after int64) (int64, int64) {
		large, small = large+small/unit, small%unit
		if large > 0 && (small < 0 || small == 0 && after < 0) {
			return large - 1, small + unit
		}
		if large < 0 && (small > 0 || small == 0 && after > 0) {
			return large + 1, small - unit
		}
		return large, small
	}
	m, d, t := int64(span.Months), int64(span.Days), span.Int
	if days && hours {
		t, d = t%value.Day, d+t/value.Day
		m, d = carry(m, d, 30, t)
	} else if days {
		m, d = carry(m, d, 30, 0)
	}
	if hours {
		d, t = carry(d, t, value.Day, 0)
	}
	return value.MakeInterval(m, d, t)
}
