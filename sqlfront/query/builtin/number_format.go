package builtin

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"tocsin/sqlfront/query/value"
)

func init() {
	register([]entry{
		{sig: "to_char(T,text) text for int4 int8 float4 float8 numeric", run: formatNumber},
		{sig: "pg_size_pretty(T) text for int8 numeric", run: func(c *call, a []datum) datum {
			size := value.ParseNumber(c.convert(c.types[0], value.Numeric, a[0]).Bytes)
			if x := size.Float(); max(x, -x) < 10<<10 || size.N == nil {
				return value.String(size.Datum().Text() + " bytes")
			}
			// One bit more than is shown is kept, to round by.
			halves, units := size.DivAt(value.NumberOf(512), 0, value.Truncate), []string{"kB", "MB", "GB", "TB", "PB"}
			for len(units) > 1 && max(halves.Float(), -halves.Float()) >= 20<<10-1 {
				halves, units = halves.DivAt(value.NumberOf(1024), 0, value.Truncate), units[1:]
			}
			return value.String(fmt.Sprintf("%s %s", halves.DivAt(value.NumberOf(2), 0, value.Round).Datum().Bytes, units[0]))
		}},
	})
}

// numberFormat is the part of to_char's patterns that is supported: digits with
// separators, between plain text, and an optional sign in front.
var numberFormat = regexp.MustCompile(`(?i)^(FM)?([$ (]*)(S?)([90][90,G]*)?(?:([.D])([90]*))?([% )]*)$`)

func formatNumber(c *call, a []datum) datum {
	m := cache(c, a[1].Bytes, func(format string) []string {
		m := numberFormat.FindStringSubmatch(format)
		if m == nil || m[4]+m[6] == "" || len(format) > 200 {
			panic(value.Unsupported("the number format %.50q", format))
		}
		return m
	})
	trim, signed, wholePattern, decimals := m[1] != "", m[3] != "", strings.NewReplacer("G", ",", "g", ",").Replace(m[4]), m[6]
	var text string
	if t := c.types[0]; t.Rep == value.RepFloat32 || t.Rep == value.RepFloat64 {
		// A float shows no more digits than it has.
		precision, digits := map[value.Rep]int{value.RepFloat32: 6, value.RepFloat64: 15}[t.Rep], len(strconv.FormatFloat(max(a[0].Float, -a[0].Float), 'f', 0, 64))
		decimals = decimals[:max(0, min(len(decimals), precision-digits))]
		text = strconv.FormatFloat(a[0].Float, 'f', len(decimals), 64)
	} else {
		text = value.ParseNumber(c.convert(t, value.Numeric, a[0]).Bytes).Rescale(len(decimals), value.Round).Datum().Text()
	}
	if text[len(text)-1] > '9' {
		panic(value.Unsupported("to_char of %s", text))
	}
	text, negative := strings.CutPrefix(text, "-")
	digits, fraction, _ := strings.Cut(text, ".")
	if digits == "0" && decimals != "" {
		digits = ""
	}
	number, overflow := placeDigits(wholePattern, digits)
	if overflow {
		fraction = strings.Repeat("#", len(fraction))
	}
	if needed := strings.LastIndexByte(decimals, '0') + 1; trim {
		if fraction = fraction[:needed] + strings.TrimRight(fraction[needed:], "0"); fraction+strings.TrimSpace(number) == "" && wholePattern != "" {
			number = "0"
		}
	}
	if m[5] != "" && (decimals != "" || m[6] == "" && trim) {
		number += "." + fraction
	}
	shown, sign := strings.TrimLeft(number, " "), " "
	if negative {
		sign = "-"
	} else if signed {
		sign = "+"
	}
	if number = number[:len(number)-len(shown)] + sign + shown; trim {
		number = strings.TrimLeft(number, " ")
	}
	return value.String(m[2] + number + m[7])
}

// placeDigits writes the digits left of the point over their pattern.
func placeDigits(pattern, digits string) (text string, overflow bool) {
	places := len(pattern) - strings.Count(pattern, ",")
	if len(digits) > places {
		return strings.NewReplacer("9", "#", "0", "#").Replace(pattern), true
	}
	out, started := []byte(pattern), false
	for i, ch := range out {
		if ch != ',' {
			started = started || ch == '0' || places <= len(digits)
			if out[i] = '0'; places <= len(digits) {
				out[i] = digits[len(digits)-places]
			}
			places--
		}
		if !started {
			out[i] = ' '
		}
	}
	return string(out), false
}
