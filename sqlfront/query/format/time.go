package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"tocsin/sqlfront/query/calendar"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// timeKeywords are tried in order, so a longer one comes before its prefix.
var timeKeywords = strings.Fields(`HH24 HH12 HH MI SSSSS SSSS SS MS US FF1 FF2 FF3 FF4 FF5 FF6 A.M. P.M. AM PM Y,YYY YYYY YYY YY Y
	IYYY IDDD IW ID IYY IY I A.D. B.C. AD BC MONTH MON MM DAY DY DDD DD D WW W CC J Q RM TZH TZM TZ OF`)

// timeItem is a keyword, in upper case, or else literal text.
type timeItem struct {
	keyword, text string
	// trim is the prefix FM, and ordinal the suffix TH or th.
	trim    bool
	ordinal string
}

// Time is a template for times.
type Time []timeItem

// ParseTime reads a template.
func ParseTime(format string) (items Time) {
	value.CheckItems(len(format))
	for format != "" {
		var item timeItem
		rest := format
		if len(rest) > 2 && (strings.EqualFold(rest[:2], "FM") || strings.EqualFold(rest[:2], "TM")) {
			item.trim, rest = true, rest[2:]
		}
		for _, keyword := range timeKeywords {
			named := strings.Contains(" MONTH MON DAY DY ", " "+keyword+" ")
			if text := rest[:min(len(keyword), len(rest))]; text == keyword || text == strings.ToLower(keyword) || named && text == styled(keyword, "Aa") {
				item.keyword, item.text, rest = keyword, text, rest[len(text):]
				break
			}
		}
		switch {
		case item.keyword != "":
			if strings.HasPrefix(rest, "TH") || strings.HasPrefix(rest, "th") {
				item.ordinal, rest = rest[:2], rest[2:]
			}
		default:
			item.text, rest = cutLiteral(rest)
		}
		items, format = append(items, item), rest
	}
	return items
}

// styled writes a word in the case of a keyword.
func styled(word, keyword string) string {
	switch keyword {
	case strings.ToUpper(keyword):
		return strings.ToUpper(word)
	case strings.ToLower(keyword):
		return strings.ToLower(word)
	}
	return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
}

func ordinalSuffix(n int64, style string) string {
	suffix := "th"
	if n = max(n, -n); n%100/10 != 1 && n%10 >= 1 && n%10 <= 3 {
		suffix = [...]string{"st", "nd", "rd"}[n%10-1]
	}
	return styled(suffix, style)
}

// moment is a timestamp or an interval, taken apart.
type moment struct {
	civil            time.Time
	year, month, day int64
	clock, offset    int64
	zone             string
	isInterval       bool
}

// Append writes a finite timestamp of type t in a zone, or an interval.
func (items Time) Append(b []byte, t *value.Type, d value.Datum, zone *time.Location) []byte {
	m := moment{isInterval: true, year: int64(d.Months / 12), month: int64(d.Months % 12), day: int64(d.Days), clock: d.Int}
	if t != value.Interval {
		local := value.ToLocal(d.Int, zone)
		civil := value.Civil(local)
		m = moment{civil: civil, year: calendar.YearOf(civil.Year()), month: int64(civil.Month()), day: int64(civil.Day()), clock: value.TimeOfDay(local), offset: local - d.Int}
		if m.year = max(m.year, -m.year); t == value.TimestampTZ {
			m.zone, _ = time.UnixMicro(d.Int).In(zone).Zone()
		}
	}
	for _, item := range items {
		n, width, isNumber := m.number(item.keyword)
		switch {
		case item.keyword == "":
			b = append(b, item.text...)
		case !isNumber:
			b = m.appendWord(b, item)
		case item.trim && !strings.Contains("MS US FF1 FF2 FF3 FF4 FF5 FF6", item.keyword):
			b = strconv.AppendInt(b, n, 10)
		case item.keyword == "DD": // its sign takes a digit's place
			b = fmt.Appendf(b, "%02d", n)
		default:
			b = fmt.Appendf(b, "%0*d", width+int(value.Truth(n < 0).Int), n)
		}
		if isNumber && item.ordinal != "" {
			b = append(b, ordinalSuffix(n, item.ordinal)...)
		}
	}
	return b
}

func (m *moment) calendar(unit string) int64 {
	if m.isInterval {
		value.Raise(sqlerr.InvalidDatetimeFormat, "invalid format specification for an interval value")
	}
	x, _ := calendar.DateField(unit, m.civil)
	return x
}

func (m *moment) number(keyword string) (n int64, width int, ok bool) {
	lastDigits := func(n int64, width int) (int64, int, bool) { return n % int64(math.Pow10(width)), width, true }
	switch keyword {
	case "HH24":
		return m.clock / value.Hour, 2, true
	case "HH", "HH12":
		return (m.clock/value.Hour+11)%12 + 1, 2, true
	case "MI":
		return m.clock / value.Minute % 60, 2, true
	case "SS":
		return m.clock / value.Second % 60, 2, true
	case "SSSS", "SSSSS":
		return m.clock / value.Second, 1, true
	case "MS":
		return m.number("FF3")
	case "US":
		return m.number("FF6")
	case "FF1", "FF2", "FF3", "FF4", "FF5", "FF6":
		width = int(keyword[2] - '0')
		return m.clock % value.Second / int64(math.Pow10(6-width)), width, true
	case "YYYY":
		return m.year, 4, true
	case "YYY", "YY", "Y":
		return lastDigits(m.year, len(keyword))
	case "IYYY":
		return m.calendar("isoyear"), 4, true
	case "IYY", "IY", "I":
		return lastDigits(m.calendar("isoyear"), len(keyword))
	case "MM":
		return m.month, 2, true
	case "DD":
		return m.day, 2, true
	case "DDD":
		return m.calendar("doy"), 3, true
	case "IDDD":
		return 7*(m.calendar("week")-1) + m.calendar("isodow"), 3, true
	case "D":
		return m.calendar("dow") + 1, 1, true
	case "ID":
		return m.calendar("isodow"), 1, true
	case "W":
		return (m.day-1)/7 + 1, 1, true
	case "WW":
		return (m.calendar("doy")-1)/7 + 1, 2, true
	case "IW":
		return m.calendar("week"), 2, true
	case "CC":
		return m.calendar("century"), 2, true
	case "J":
		return m.calendar("julian"), 1, true
	case "Q":
		return m.calendar("quarter"), 1, true
	case "TZM":
		return max(m.offset, -m.offset) / value.Minute % 60, 2, true
	}
	return 0, 0, false
}

func (m *moment) appendWord(b []byte, item timeItem) []byte {
	word, width := "", 0
	pick := func(second bool, words ...string) {
		if word = words[value.Truth(second).Int]; !strings.Contains(item.keyword, ".") {
			word = strings.ReplaceAll(word, ".", "")
		}
	}
	switch item.keyword {
	case "AM", "PM", "A.M.", "P.M.":
		pick(m.clock%value.Day >= value.Day/2, "A.M.", "P.M.")
	case "AD", "BC", "A.D.", "B.C.":
		pick(m.calendar("year") < 0, "A.D.", "B.C.")
	case "MONTH":
		word, width = time.Month(m.calendar("month")).String(), 9
	case "MON":
		word = time.Month(m.calendar("month")).String()[:3]
	case "DAY":
		word, width = time.Weekday(m.calendar("dow")).String(), 9
	case "DY":
		word = time.Weekday(m.calendar("dow")).String()[:3]
	case "RM":
		word, width = strings.Fields("I II III IV V VI VII VIII IX X XI XII")[m.calendar("month")-1], 4
	case "Y,YYY":
		word = fmt.Sprintf("%d,%03d", m.year/1000, m.year%1000)
	case "TZ":
		word = m.zone
	case "TZH", "OF":
		word = fmt.Sprintf("%c%02d", "+-"[value.Truth(m.offset < 0).Int], max(m.offset, -m.offset)/value.Hour)
		if minutes, _, _ := m.number("TZM"); minutes != 0 && item.keyword == "OF" {
			word += fmt.Sprintf(":%02d", minutes)
		}
	}
	if item.trim {
		width = 0
	}
	return fmt.Appendf(b, "%-*s", width, styled(word, item.text))
}

var scanWidths = map[string]int{"YYYY": 4, "YY": 2, "MM": 2, "DD": 2, "DDD": 3, "HH24": 2, "HH12": 2, "HH": 2, "MI": 2, "SS": 2, "MS": 3, "US": 6, "TZH": 2, "TZM": 2}

// Scan reads a time by a format, in a zone or, if that is nil, as it is written.
func (items Time) Scan(text string, zone *time.Location) int64 {
	got, west := map[string]int64{}, false
	for i, item := range items {
		if text == "" {
			break
		}
		if item.keyword == "" {
			// A separator in the format skips one in the text, and a letter skips anything.
			if isSign := strings.Contains("+-", text[:1]) && i+1 < len(items) && items[i+1].keyword == "TZH"; !isSign && (isAlphanumeric(item.text) || !isAlphanumeric(text[:1])) {
				text = text[min(len(item.text), len(text)):]
			}
			continue
		}
		if text = strings.TrimLeft(text, " "); item.keyword == "TZH" {
			west, text = strings.HasPrefix(text, "-"), strings.TrimLeft(text, "+-")
		}
		width := scanWidths[item.keyword]
		if width == 0 {
			text = scanWord(item, text, got)
			continue
		}
		digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
		if i+1 < len(items) && scanWidths[items[i+1].keyword] != 0 {
			digits = digits[:min(len(digits), width)]
		}
		n, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			value.Raise(sqlerr.InvalidDatetimeFormat, `invalid value "%.*s" for "%s"`, width, text, item.text)
		}
		if item.keyword == "MS" || item.keyword == "US" {
			n *= int64(math.Pow10(max(width-len(digits), 0)))
		}
		got[item.keyword], text = n, text[len(digits):]
	}
	local := assembleTime(got)
	if _, zoned := got["TZH"]; zoned && zone != nil {
		return local - (1-2*value.Truth(west).Int)*(got["TZH"]*value.Hour+got["TZM"]*value.Minute)
	} else if zone != nil {
		return value.FromLocal(local, zone)
	}
	return local
}

func isAlphanumeric(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z' || r > 127 })
}

func scanWord(item timeItem, text string, got map[string]int64) (rest string) {
	field, words := "", []string{"AM", "PM"}
	switch item.keyword {
	case "AM", "PM":
		field = "half"
	case "MONTH", "MON":
		field, words = "MM", strings.Fields("January February March April May June July August September October November December")
	case "DAY", "DY":
		words = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	default:
		panic(value.Unsupported("reading a time with the pattern %q", item.text))
	}
	for i, word := range words {
		if item.keyword == "MON" || item.keyword == "DY" {
			word = word[:3]
		}
		if len(text) >= len(word) && strings.EqualFold(text[:len(word)], word) {
			got[field] = int64(i + 1)
			return text[len(word):]
		}
	}
	panic(sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid value "%.9s" for "%s"`, text, item.text))
}

func assembleTime(got map[string]int64) int64 {
	year, hour := got["YYYY"], got["HH24"]+got["HH12"]+got["HH"]
	if short, ok := got["YY"]; ok {
		year = short + 100*value.Truth(short < 70).Int + 1900*value.Truth(short < 100).Int
	}
	_, hh := got["HH"]
	if _, hh12 := got["HH12"]; hh || hh12 || got["half"] != 0 {
		if hour < 1 || hour > 12 {
			value.Raise(sqlerr.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour)
		}
		hour = hour%12 + 12*(got["half"]/2)
	}
	if year == 0 {
		year = -1
	}
	if hour > 23 || got["SS"] > 59 || got["DDD"] > 366 {
		value.Raise(sqlerr.DatetimeFieldOverflow, "date/time field value out of range")
	}
	day := calendar.MakeDate([]value.Datum{{Int: year}, {Int: max(got["MM"], 1)}, {Int: max(got["DD"], 1)}}) + max(got["DDD"]-1, 0)*value.Day
	return day + calendar.MakeTime([]value.Datum{{Int: hour}, {Int: got["MI"]}, {Float: float64(got["SS"])}}) + 1000*got["MS"] + got["US"]
}
