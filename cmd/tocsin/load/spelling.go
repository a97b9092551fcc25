package load

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/text/unicode/norm"

	"tocsin/storage/column"
)

func isDigit(c byte) bool { return c-'0' <= 9 }

func isNumber(k column.Kind) bool {
	return k.IsInteger() || k == column.Numeric || k.Class() == column.FloatClass
}

func isMoment(k column.Kind) bool { return k == column.Date || k.IsTimestamp() }

// isMissing knows the usual words for no value, in a column that is not text.
func isMissing(text string) bool {
	switch text {
	case "", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "Null", "None", "NaT", `\N`:
		return true
	}
	return false
}

func isSpecialFloat(text string) bool {
	word := strings.TrimLeft(text, "+-")
	return strings.EqualFold(word, "nan") || strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity")
}

func countDigits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// isPlain reports whether text is a number as programs write it, like -1.5e3.
func isPlain(text string) bool {
	text = strings.TrimPrefix(text, "-")
	n := countDigits(text)
	if text = text[n:]; text != "" && text[0] == '.' {
		decimals := countDigits(text[1:])
		n, text = n+decimals, text[1+decimals:]
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		if text = text[1:]; len(text) > 1 && (text[0] == '+' || text[0] == '-') {
			text = text[1:]
		}
		text = text[countDigits(text):]
	}
	return n > 0 && text == ""
}

var (
	grouped    = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?: \d{3})+|(?:'\d{3})+)$|^[1-9]\d?(?:,\d\d)+,\d{3}$`)
	typography = strings.NewReplacer("−", "-", "’", "'")
	ungroup    = strings.NewReplacer(",", "", ".", "", " ", "", "'", "")
)

// readNumber returns the plain form of a number as people write it, if it is
// one when mark is the decimal mark.
func readNumber(text string, mark byte) (string, bool) {
	if isPlain(text) && (mark == '.' || strings.IndexByte(text, '.') < 0) {
		return text, true
	}
	if len(text) == 0 || len(text) > 128 || strings.ContainsAny(text, "²³¹:/") {
		return "", false
	}
	sign := ""
	switch text = typography.Replace(norm.NFKC.String(text)); {
	case text[0] == '-':
		sign, text = "-", text[1:]
	case text[0] == '+':
		text = text[1:]
	case text[0] == '(' && strings.HasSuffix(text, ")"):
		sign, text = "-", text[1:len(text)-1]
	case strings.HasSuffix(text, "-"):
		sign, text = "-", text[:len(text)-1]
	}
	whole, fraction, pointed := strings.Cut(text, string(rune(mark)))
	if strings.ContainsAny(whole, ",. '") {
		if !grouped.MatchString(whole) {
			return "", false
		}
		whole = ungroup.Replace(whole)
	}
	if text = sign + whole; pointed {
		text += "." + fraction
	}
	return text, isPlain(text)
}

// wholeNumber spells 12.0 and 1.2e1 as 12, and leaves other numbers alone.
func wholeNumber(plain string) string {
	whole, fraction, _ := strings.Cut(plain, ".")
	if !strings.ContainsAny(plain, "eE") {
		if strings.Trim(fraction, "0") == "" && whole != "" && whole != "-" {
			return whole
		}
	} else if x, err := strconv.ParseFloat(plain, 64); err == nil && max(x, -x) < 1<<53 && x == float64(int64(x)) {
		return strconv.FormatInt(int64(x), 10)
	}
	return plain
}

var shortDate = regexp.MustCompile(`(?:^|[^\d:./+-])((\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d))(?:$|[^\d./-])`)

// numericDate is a date such as 03/04/2024, and the text around it.
type numericDate struct {
	before, after string
	parts         [3]int
	dotted        bool
	shortYear     bool
}

func findNumericDate(text string) (d numericDate, ok bool) {
	if countDigits(text) >= 4 || len(text) > 128 {
		return d, false
	}
	m := shortDate.FindStringSubmatchIndex(text)
	if m == nil {
		return d, false
	}
	d = numericDate{before: text[:m[2]], after: text[m[3]:], dotted: text[m[6]] == '.', shortYear: m[11]-m[10] == 2}
	for i, at := range [...]int{4, 8, 10} {
		d.parts[i], _ = strconv.Atoi(text[m[at]:m[at+1]]) // they are digits
	}
	return d, true
}

// iso puts the date first, with its parts in the order year, month, day.
func (d numericDate) iso(order string) string {
	year, month, day := d.parts[strings.IndexByte(order, 'y')], d.parts[strings.IndexByte(order, 'm')], d.parts[strings.IndexByte(order, 'd')]
	if d.shortYear && year < 70 {
		year += 2000
	} else if d.shortYear {
		year += 1900
	}
	two := func(n int) string { return strconv.Itoa(100 + n)[1:] }
	if day > 99 {
		return "" // a long year in the day's place
	}
	return strings.TrimSpace(strconv.Itoa(10000 + year)[1:] + "-" + two(month) + "-" + two(day) + d.after + " " + d.before)
}

// epochPowers holds the power of ten that turns each unit into microseconds.
var epochPowers = map[string]int{"s": 6, "ms": 3, "us": 0, "ns": -3}

// epochTime spells a time that is given as a plain number.
func epochTime(plain, unit string, scratch *column.Vector) (string, bool) {
	if unit == "excel" {
		// Days since 1899-12-30, on no particular clock, good to a millisecond.
		const daysTo1970, firstTrueDay, lastDay = 25569, 61, 2958466
		days, err := strconv.ParseFloat(plain, 64)
		t := time.UnixMicro(int64((days - daysTo1970) * 86400e6)).Round(time.Millisecond)
		return t.UTC().Format("2006-01-02 15:04:05.999"), err == nil && days >= firstTrueDay && days < lastDay
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(plain), "e")
	power, _ := strconv.Atoi(exponent) // 0 if there is none
	retype(scratch, column.Int8)
	if scratch.ParseNumber([]byte(mantissa+"e"+strconv.Itoa(power+epochPowers[unit]))) != nil {
		return "", false
	}
	t := time.UnixMicro(scratch.Ints[0]).UTC()
	return t.Format("2006-01-02 15:04:05.999999Z"), t.Year() >= 1 && t.Year() <= 9999
}

func retype(v *column.Vector, k column.Kind) *column.Vector {
	v.Reset()
	v.Type = column.Of(k)
	return v
}

// probeZone is no real zone, so a time read in it tells whether it names its own.
var probeZone = time.FixedZone("", 1)

// momentKind says whether text is a date, a timestamp or one with a zone, or 0.
func momentKind(text string, scratch *column.Vector) column.Kind {
	if retype(scratch, column.Timestamp).ParseText(view(text), nil) != nil {
		return 0
	}
	local := scratch.Ints[0]
	switch {
	case local == column.InfiniteTimestamp || local == -column.InfiniteTimestamp:
		return column.Date
	case retype(scratch, column.TimestampTZ).ParseText(view(text), probeZone) == nil && scratch.Ints[0] != local-1e6:
		return column.TimestampTZ
	case local%86400e6 == 0 && strings.IndexByte(text, ':') < 0:
		return column.Date
	}
	return column.Timestamp
}

// view returns the bytes of s, which must not be changed.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
