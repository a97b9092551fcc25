package column

import (
	"math"
	"strconv"
	"strings"
	"time"

	"tocsin/storage/sqlerr"
)

// fault is why a date or time cannot be read.
type fault uint8

const (
	noFault fault = iota
	badFormat
	fieldOverflow
	zoneOverflow
	unknownZone
	relativeTime
)

// part is a set of the parts of a moment.
type part uint8

const (
	yearPart part = 1 << iota
	monthPart
	dayPart
	clockPart
	zonePart
	eraPart
	meridiemPart
	dateParts = yearPart | monthPart | dayPart
)

// spelling gathers a moment from fields in any of the orders that PostgreSQL
// takes with DateStyle MDY.
type spelling struct {
	moment
	kind                    Kind
	seen                    part
	year, month, dayOfMonth int
	shortYear, namedMonth   bool
	ordinal, bc, pm         bool
	zone                    *time.Location
}

const maxMomentLength = 128

// momentField returns the field that text, in lower case, starts with: a clock,
// a date, a number, an offset, a word or a zone's name.
func momentField(text string) string {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	rest := text
	switch first := text[0]; {
	case first == '+' || first == '-':
		rest = strings.TrimLeft(strings.TrimLeft(text[1:], " "), digits+":")
	case isLetter(first):
		if rest = strings.TrimLeft(text, letters); rest != "" && strings.Contains("-+/.", rest[:1]) {
			rest = strings.TrimLeft(rest, letters+digits+"_/.:+-")
		}
	case isDigit(first):
		switch rest = strings.TrimLeft(text, digits); {
		case rest == "":
		case rest[0] == ':':
			rest = strings.TrimLeft(rest, digits+":.")
		case !strings.Contains("-/.", rest[:1]):
		case len(rest) > 1 && isLetter(rest[1]):
			rest = strings.TrimLeft(rest, letters+digits+rest[:1])
		default:
			rest = strings.TrimLeft(rest, digits+rest[:1])
		}
	}
	return text[:len(text)-len(rest)]
}

func spelledMoment(text []byte, kind Kind) (moment, error) {
	s := spelling{kind: kind}
	f := badFormat
	if trimmed := trim(text); len(trimmed) <= maxMomentLength {
		f = s.read(strings.ToLower(string(trimmed)))
	}
	switch f {
	case noFault:
		return s.moment, nil
	case fieldOverflow:
		return moment{}, sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, Excerpt(text)).
			WithHint("Write dates as 2024-01-31 and times as 23:59:59.")
	case zoneOverflow:
		return moment{}, sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, `time zone displacement out of range: "%s"`, Excerpt(text))
	case unknownZone:
		return moment{}, sqlerr.New(sqlerr.InvalidParameterValue, `time zone in "%s" not recognized`, Excerpt(text))
	case relativeTime:
		return moment{}, sqlerr.New(sqlerr.FeatureNotSupported, `the date/time value "%s" is not supported`, Excerpt(text)).
			WithHint("Use now() or current_date.")
	}
	name := kinds[kind].name
	if kind == TimestampTZ {
		name = kind.Name()
	}
	return moment{}, sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, name, Excerpt(text)).
		WithHint("Write dates as 2024-01-31 and times as 23:59:59.")
}

func (s *spelling) read(text string) fault {
	switch {
	case s.kind == Time && text == "allballs":
		return noFault
	case s.kind == Time:
	case text == "infinity":
		s.infinite = 1
		return noFault
	case text == "-infinity":
		s.infinite = -1
		return noFault
	case text == "epoch":
		s.hasOffset = true
		return noFault
	}
	for {
		if text = strings.TrimLeft(text, " \t\r\n,()"); text == "" {
			return s.finish()
		}
		field := momentField(text)
		if field == "" {
			return badFormat
		}
		text = text[len(field):]
		if field == "t" && text != "" && isDigit(text[0]) && (s.kind == Time || s.seen&dateParts == dateParts) {
			continue
		}
		if f := s.field(field); f != noFault {
			return f
		}
	}
}

// claim records parts, none of which may be given twice.
func (s *spelling) claim(p part) fault {
	if s.seen&p != 0 {
		return badFormat
	}
	s.seen |= p
	return noFault
}

func (s *spelling) field(field string) fault {
	switch first := field[0]; {
	case first == '+' || first == '-':
		return s.offsetField(field)
	case isLetter(first) && !strings.ContainsAny(field, "-+/."):
		return s.word(field)
	case isLetter(first) && (s.kind == Time || s.seen&(monthPart|dayPart) == monthPart|dayPart):
		if s.zone = namedZone(field); s.zone == nil {
			return unknownZone
		}
		return s.claim(zonePart)
	case strings.Contains(field, ":"):
		return s.clockField(field)
	case isDigit(first) && !strings.ContainsAny(field, "-/") && strings.Count(field, ".") < 2:
		return s.numberField(field)
	case s.seen&dateParts == dateParts && strings.Count(field, "-") == 1:
		at := strings.IndexByte(field, '-')
		return max(s.numberField(field[:at]), s.offsetField(field[at:]))
	}
	return s.dateField(field)
}

func (s *spelling) word(word string) fault {
	switch word {
	case "am", "pm":
		s.pm = word == "pm"
		return s.claim(meridiemPart)
	case "ad", "bc":
		s.bc = word == "bc"
		return s.claim(eraPart)
	case "at", "on", "tues", "weds", "thur", "thurs":
		return noFault
	case "now", "today", "tomorrow", "yesterday":
		return relativeTime
	}
	if minutes, ok := zoneAbbreviations[word]; ok {
		s.offset, s.hasOffset = minutes*minute, true
		return s.claim(zonePart)
	}
	if month := monthNamed(word); month != 0 {
		// In "8 Jan 1999" the 8 has been taken for the month.
		if s.seen&(monthPart|dayPart) == monthPart && !s.namedMonth {
			s.dayOfMonth, s.seen = s.month, s.seen&^monthPart|dayPart
		}
		s.month, s.namedMonth = month, true
		return s.claim(monthPart)
	}
	for d := time.Sunday; d <= time.Saturday; d++ {
		if strings.EqualFold(word, d.String()) || strings.EqualFold(word, d.String()[:3]) {
			return noFault
		}
	}
	if s.zone = namedZone(word); s.zone == nil {
		return badFormat
	}
	return s.claim(zonePart)
}

func monthNamed(word string) int {
	for m := time.January; m <= time.December; m++ {
		if name := m.String(); strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) || m == time.September && word == "sept" {
			return int(m)
		}
	}
	return 0
}

func (s *spelling) dateField(field string) fault {
	pieces := strings.FieldsFunc(field, func(r rune) bool { return r == '-' || r == '/' || r == '.' })
	for _, piece := range pieces {
		if isLetter(piece[0]) {
			if s.month, s.namedMonth = monthNamed(piece), true; s.month == 0 || s.claim(monthPart) != noFault {
				return badFormat
			}
		}
	}
	for _, piece := range pieces {
		if !isLetter(piece[0]) {
			if f := s.dateNumber(piece); f != noFault {
				return f
			}
		}
	}
	if s.seen&^zonePart != dateParts {
		return badFormat
	}
	return noFault
}

func smallNumber(digits string) (int, fault) {
	if whole, rest := cutDigits([]byte(digits)); len(whole) == 0 || len(rest) > 0 {
		return 0, badFormat
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0, fieldOverflow
	}
	return int(n), noFault
}

// dateNumber decides from what came before whether digits are a year, month or day.
func (s *spelling) dateNumber(digits string) fault {
	n, f := smallNumber(digits)
	if f != noFault {
		return f
	}
	switch seen, long := s.seen&dateParts, len(digits) >= 3; {
	case seen == dateParts:
		return badFormat
	case seen == yearPart && len(digits) == 3 && n >= 1 && n <= 366:
		s.month, s.dayOfMonth, s.ordinal = 1, n, true
		return s.claim(monthPart | dayPart)
	case seen == 0 && long, seen == monthPart && s.namedMonth && long, seen == monthPart|dayPart:
		s.year, s.shortYear = n, !long
		return s.claim(yearPart)
	case seen&monthPart == 0:
		s.month = n
		return s.claim(monthPart)
	}
	s.dayOfMonth = n
	return s.claim(dayPart)
}

// numberField reads digits with no separators, and perhaps a fraction.
func (s *spelling) numberField(field string) fault {
	digits, fraction, pointed := strings.Cut(field, ".")
	n := len(digits)
	switch seen := s.seen & dateParts; {
	case s.kind == Time || seen == dateParts:
		if n == 4 {
			digits += "00"
		} else if n != 6 {
			return badFormat
		}
		return s.clockField(digits[:2] + ":" + digits[2:4] + ":" + digits[4:] + "." + fraction)
	case pointed && seen == 0:
		return s.dateField(field)
	case pointed:
		return badFormat
	case n >= 6 && (seen == 0 || s.seen&clockPart == 0):
		var f fault
		s.year, f = smallNumber(digits[:n-4])
		s.month, _ = smallNumber(digits[n-4 : n-2])
		s.dayOfMonth, _ = smallNumber(digits[n-2:])
		s.shortYear = n == 6
		return max(f, s.claim(dateParts))
	}
	return s.dateNumber(digits)
}

// colonNumbers reads up to three numbers with colons between them.
func colonNumbers(text string) (numbers [3]int64, count int, f fault) {
	for piece := range strings.SplitSeq(text, ":") {
		n, f := smallNumber(piece)
		if count == len(numbers) {
			f = badFormat
		}
		if f != noFault {
			return numbers, 0, f
		}
		numbers[count] = int64(n)
		count++
	}
	return numbers, count, noFault
}

// fractionMicros rounds the digits after a point through a float, as PostgreSQL does.
func fractionMicros(digits []byte) int64 {
	digits = digits[:min(len(digits), len(powersOfTen)-1)]
	var n int64
	for _, c := range digits {
		n = n*10 + int64(c-'0')
	}
	if len(digits) <= 6 {
		return n * int64(powersOfTen[6-len(digits)])
	}
	return int64(math.RoundToEven(float64(n) / powersOfTen[len(digits)] * 1e6))
}

// clockMicros reads hours:minutes[:seconds][.fraction], with any number of hours.
func clockMicros(field string) (int64, fault) {
	whole, fraction, pointed := strings.Cut(field, ".")
	n, count, f := colonNumbers(whole)
	digits, rest := cutDigits([]byte(fraction))
	if pointed && count == 2 {
		n = [3]int64{0, n[0], n[1]}
	}
	switch {
	case f != noFault:
		return 0, f
	case len(rest) > 0:
		return 0, badFormat
	case n[1] > 59 || n[2] > 60:
		return 0, fieldOverflow
	}
	return n[0]*hour + n[1]*minute + n[2]*second + fractionMicros(digits), noFault
}

func (s *spelling) clockField(field string) (f fault) {
	if s.clock, f = clockMicros(field); f != noFault {
		return f
	}
	if s.clock > day {
		return fieldOverflow
	}
	return s.claim(clockPart)
}

func (s *spelling) offsetField(field string) fault {
	digits := strings.TrimSpace(field[1:])
	n, count, f := colonNumbers(digits)
	if count == 1 && len(digits) > 2 {
		n[0], n[1] = n[0]/100, n[0]%100
	}
	switch {
	case f == badFormat:
		return f
	case f != noFault || n[0] > 15 || n[1] > 59 || n[2] > 59:
		return zoneOverflow
	}
	if s.offset, s.hasOffset = n[0]*hour+n[1]*minute+n[2]*second, true; field[0] == '-' {
		s.offset = -s.offset
	}
	return s.claim(zonePart)
}

func (s *spelling) finish() fault {
	if s.seen&meridiemPart != 0 {
		if s.clock >= 13*hour {
			return fieldOverflow
		}
		if s.clock %= 12 * hour; s.pm {
			s.clock += 12 * hour
		}
	}
	if s.kind == Time && s.seen&clockPart == 0 {
		return badFormat
	}
	if s.kind == Time && s.seen&dateParts == 0 {
		return noFault
	}
	if s.seen&yearPart != 0 && s.year == 0 && (s.bc || !s.shortYear) ||
		s.seen&monthPart != 0 && (s.month < 1 || s.month > 12) {
		return fieldOverflow
	}
	if s.seen&dateParts != dateParts {
		return badFormat
	}
	switch {
	case s.bc:
		s.year = 1 - s.year
	case s.shortYear && s.year < 70:
		s.year += 2000
	case s.shortYear:
		s.year += 1900
	}
	if s.dayOfMonth < 1 || !s.ordinal && s.dayOfMonth > daysInMonth(s.year, s.month) {
		return fieldOverflow
	}
	s.days = civilDays(max(s.year, -4799), s.month, s.dayOfMonth)
	if s.zone != nil && s.days <= lastTimestampDay {
		local := s.days*day + s.clock
		s.offset, s.hasOffset = local-localInstant(local, s.zone), true
	}
	return noFault
}
