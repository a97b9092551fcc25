package column

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"tocsin/storage/sqlerr"
)

func (d IntervalParts) appendText(b []byte) []byte {
	start, afterNegative := len(b), false
	begin := func(negative bool) {
		if len(b) > start {
			b = append(b, ' ')
		}
		if afterNegative && !negative {
			b = append(b, '+')
		}
		afterNegative = negative
	}
	for i, n := range [...]int32{d.Months / 12, d.Months % 12, d.Days} {
		if n == 0 {
			continue
		}
		begin(n < 0)
		b = append(strconv.AppendInt(b, int64(n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			b = append(b, 's')
		}
	}
	if d.Micros == 0 && len(b) > start {
		return b
	}
	begin(d.Micros < 0)
	micros := uint64(d.Micros)
	if d.Micros < 0 {
		b, micros = append(b, '-'), -micros
	}
	return appendClock(b, micros)
}

var unitNames = func() map[string]string {
	names := map[string]string{}
	for _, spellings := range []string{
		"microsecond microseconds microsecon us usec usecs usecond useconds", "millisecond milliseconds millisecon ms msec msecs msecond mseconds",
		"second seconds s sec secs", "minute minutes m min mins", "hour hours h hr hrs", "day days d", "week weeks w",
		"month months mon mons", "quarter qtr", "year years y yr yrs", "decade decades dec decs",
		"century centuries c cent", "millennium millennia millenniums mil mils",
		"epoch", "dow", "isodow", "doy", "isoyear", "julian", "timezone", "timezone_hour", "timezone_minute",
	} {
		words := strings.Fields(spellings)
		for _, word := range words {
			names[word] = words[0]
		}
	}
	return names
}()

// Unit returns the full singular name of a unit or field of time, or "".
func Unit(spelling []byte) string {
	if name, ok := unitNames[string(spelling)]; ok {
		return name
	}
	return unitNames[strings.ToLower(string(spelling))]
}

// UnitLengths gives each unit that an interval can be written in.
var UnitLengths = map[string]IntervalParts{
	"microsecond": {Micros: 1}, "millisecond": {Micros: 1000}, "second": {Micros: second}, "minute": {Micros: minute}, "hour": {Micros: hour},
	"day": {Days: 1}, "week": {Days: 7},
	"month": {Months: 1}, "year": {Months: 12}, "decade": {Months: 120}, "century": {Months: 1200}, "millennium": {Months: 12000},
}

var (
	intervalToken = regexp.MustCompile(`^[\s,@]*(?:([+-]?)\s*(?:(\d+):(\d+)(?::(\d+))?(\.\d*)?|(\d+)-(\d+)|(\d+\.?\d*|\.\d+)\s*([a-z]*))|(ago))\s*`)
	isoInterval   = regexp.MustCompile(`^P(?:(-?[\d.]+)Y)?(?:(-?[\d.]+)M)?(?:(-?[\d.]+)W)?(?:(-?[\d.]+)D)?(?:T(?:(-?[\d.]+)H)?(?:(-?[\d.]+)M)?(?:(-?[\d.]+)S)?)?$`)
)

type intervalParser struct {
	text                 string
	months, days, micros int64
	seen                 map[string]bool
	// err is the first fault. What is read after it does not count.
	err error
}

// ParseInterval reads an interval. A last number without a unit has the given one.
func ParseInterval(text, unit string) (IntervalParts, error) {
	p := &intervalParser{text: text, seen: map[string]bool{}}
	if len(text) > 256 || strings.TrimSpace(text) == "" {
		p.invalid()
		return p.result(1)
	}
	if parts := isoInterval.FindStringSubmatch(text); parts != nil && len(text) > 1 {
		for i, unit := range []string{"year", "month", "week", "day", "hour", "minute", "second"} {
			if parts[i+1] != "" {
				p.add(parts[i+1], unit)
			}
		}
		return p.result(1)
	}
	sign := int64(1)
	for rest := strings.ToLower(text); rest != ""; {
		m := intervalToken.FindStringSubmatch(rest)
		if m == nil {
			p.invalid()
			break
		}
		switch rest = rest[len(m[0]):]; {
		case m[10] != "":
			sign = -1
		case m[2] != "" && m[4] == "" && m[5] != "":
			p.clock(m[1], "0", m[2], m[3], m[5])
		case m[2] != "":
			p.clock(m[1], m[2], m[3], cmp.Or(m[4], "0"), m[5])
		case m[6] != "":
			p.below(m[7], 12)
			p.add(m[1]+m[6], "year")
			p.add(m[1]+m[7], "month")
		case m[9] != "":
			p.add(m[1]+m[8], unitNames[m[9]])
		case rest != "":
			if next := intervalToken.FindStringSubmatch(rest); next == nil || next[2] == "" && unitNames[next[9]] != "hour" && (next[9] != "" || unit != "hour") {
				p.invalid()
			}
			p.add(m[1]+m[8], "day")
		default:
			p.add(m[1]+m[8], unit)
		}
	}
	if len(p.seen) == 0 {
		p.invalid()
	}
	return p.result(sign)
}

func (p *intervalParser) result(sign int64) (IntervalParts, error) {
	months, days := sign*p.months, sign*p.days
	if days != int64(int32(days)) {
		p.overflow()
	}
	if months != int64(int32(months)) {
		p.outOfRange()
	}
	return IntervalParts{Months: int32(months), Days: int32(days), Micros: sign * p.micros}, p.err
}

func (p *intervalParser) invalid() {
	p.fail(sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid input syntax for type interval: "%.200s"`, p.text).
		WithHint("Write an interval such as '30s', '5 minutes' or '1 day 12 hours'."))
}

func (p *intervalParser) fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *intervalParser) outOfRange() {
	p.fail(sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range"))
}

func (p *intervalParser) overflow() {
	p.fail(sqlerr.New("22015", `interval field value out of range: "%s"`, p.text))
}

func (p *intervalParser) below(number string, limit int) {
	if n, err := strconv.Atoi(number); err != nil || n >= limit {
		p.overflow()
	}
}

func (p *intervalParser) clock(sign, hours, minutes, seconds, fraction string) {
	p.below(minutes, 60)
	p.below(seconds, 61)
	p.add(sign+hours, "hour")
	p.add(sign+minutes, "minute")
	p.add(sign+seconds+fraction, "second")
}

// add counts a quantity. A fraction of a month or day spills into the next smaller part.
func (p *intervalParser) add(number, unit string) {
	length, known := UnitLengths[unit]
	if _, err := strconv.ParseFloat(number, 64); err != nil || !known || p.seen[unit] {
		p.invalid()
		return
	}
	p.seen[unit] = true
	digits, decimals, _ := strings.Cut(strings.TrimLeft(number, "+-"), ".")
	whole, err := strconv.ParseInt("0"+digits, 10, 64)
	if err != nil || whole > math.MaxInt64/max(length.Micros, 1) || length.Micros == 0 && whole > math.MaxInt32 {
		p.overflow()
	}
	fraction, _ := strconv.ParseFloat("0."+decimals, 64)
	if number[0] == '-' {
		whole, fraction = -whole, -fraction
	}
	p.months += whole * int64(length.Months)
	p.days += whole * int64(length.Days)
	micros := fraction * float64(length.Micros)
	if length.Months > 1 {
		p.months += int64(math.RoundToEven(fraction * float64(length.Months)))
	} else if length.Micros == 0 {
		days, rest := math.Modf(fraction * float64(30*length.Months+length.Days))
		p.days += int64(days)
		micros = rest * float64(day)
	}
	for _, more := range [...]int64{whole * length.Micros, int64(math.RoundToEven(micros))} {
		if p.micros+more < p.micros != (more < 0) {
			p.outOfRange()
		}
		p.micros += more
	}
}
