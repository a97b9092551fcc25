package column

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"tocsin/storage/sqlerr"
)

// calendarUnit stands for the length of a month or more, which varies.
const calendarUnit = -1

var timeUnits = []struct {
	micros int64
	names  []string
}{
	{1, []string{"us", "usec", "usecs", "usecond", "useconds", "microsecond", "microseconds"}},
	{1000, []string{"ms", "msec", "msecs", "msecond", "mseconds", "millisecond", "milliseconds"}},
	{second, []string{"", "s", "sec", "secs", "second", "seconds"}},
	{minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{day, []string{"d", "day", "days"}},
	{7 * day, []string{"w", "week", "weeks"}},
	{calendarUnit, []string{"mon", "mons", "month", "months", "y", "yr", "yrs", "year", "years",
		"decade", "decades", "century", "centuries", "millennium", "millennia"}},
}

func timeUnit(name string) int64 {
	for _, u := range timeUnits {
		if slices.Contains(u.names, name) {
			return u.micros
		}
	}
	return 0
}

var (
	durationTerm = regexp.MustCompile(`^[\s,]*([+-]?)\s*(?:(\d+:[\d:.]+)|(\d+\.?\d*|\.\d+)\s*([a-z]*))`)
	isoDuration  = regexp.MustCompile(`^p((?:-?[\d.]+[ymwd])*)(?:t((?:-?[\d.]+[hms])+))?$`)
	byteSize     = regexp.MustCompile(`^(\d{1,20}(?:\.\d{0,20})?)\s*(?:bytes?|b|([kmgtp])i?b)?$`)
)

// ParseDuration reads an interval such as '3 minutes', '1h 30m', '00:05:00' or
// 'PT5M'. A bare number counts seconds, and a day is 24 hours. Months and years
// are refused. The result may be zero or negative.
func ParseDuration(text string) (microseconds int64, err error) {
	invalid := func() error {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid input syntax for type interval: "%s"`, Excerpt([]byte(text))).
			WithHint("Write a duration such as '30s', '5 minutes' or '1 day 12 hours'.")
	}
	rest, ago := strings.CutSuffix(strings.ToLower(strings.Trim(text, "@ \t\r\n")), " ago")
	if len(rest) > maxMomentLength {
		return 0, invalid()
	}
	if iso := isoDuration.FindStringSubmatch(rest); iso != nil {
		rest = strings.ReplaceAll(iso[1], "m", "mon") + iso[2]
	}
	total := new(big.Rat)
	var used []int64
	for rest != "" || used == nil {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, invalid()
		}
		rest = rest[len(term[0]):]
		amount, unit := new(big.Rat), timeUnit(term[4])
		units := []int64{unit}
		if term[2] != "" {
			micros, f := clockMicros(term[2])
			if f != noFault {
				return 0, invalid()
			}
			amount.SetInt64(micros)
			unit, units = 1, []int64{hour, minute, second}
		} else if amount.SetString(term[3]); term[4] == "" && rest != "" {
			if !strings.Contains(rest, ":") {
				return 0, invalid()
			}
			unit, units[0] = day, day // as in '1 12:00:00'
		}
		if unit == calendarUnit {
			if amount.Sign() != 0 {
				return 0, noMonths()
			}
			used = append(used, unit)
			continue
		}
		if unit == 0 || slices.ContainsFunc(units, func(u int64) bool { return slices.Contains(used, u) }) {
			return 0, invalid()
		}
		used = append(used, units...)
		if (term[1] == "-") != ago {
			unit = -unit
		}
		total.Add(total, amount.Mul(amount, big.NewRat(unit, 1)))
	}
	if micros, ok := nearestInt(total); ok {
		return micros, nil
	}
	return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `interval out of range: "%s"`, Excerpt([]byte(text)))
}

func noMonths() error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "a duration cannot have months or years, whose lengths vary").
		WithHint("Use days, such as '30 days'.")
}

func nearestInt(r *big.Rat) (int64, bool) {
	n, _ := new(big.Int).SetString(r.FloatString(0), 10)
	return n.Int64(), n.IsInt64()
}

// ParseBytes reads a size such as '50GB' or '64 MiB'. Units are powers of 1024
// under either spelling, as in PostgreSQL.
func ParseBytes(text string) (int64, error) {
	if parts := byteSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); parts != nil {
		amount, _ := new(big.Rat).SetString(parts[1])
		unit := int64(1) << (10 * strings.Index(" kmgtp", parts[2]))
		if n, ok := nearestInt(amount.Mul(amount, big.NewRat(unit, 1))); ok {
			return n, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidParameterValue, `invalid size: "%s"`, Excerpt([]byte(text))).
		WithHint("Write a number and one of the units B, kB, MB, GB, TB and PB, such as '50GB'.")
}
