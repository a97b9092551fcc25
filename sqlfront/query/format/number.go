// Package format writes and reads values by the templates of to_char, to_date
// and to_timestamp. It knows nothing of SQL's functions or of DuckDB, and raises
// its errors as package value does.
package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

var numberKeywords = strings.Fields(", . 0 9 B C D EEEE FM G L MI PL PR RN SG SP S TH V")

// Number is a template for numbers.
type Number struct {
	// items have a keyword in upper case, or else literal text.
	items []item
	has   map[string]bool
	// whole and decimals count the digits, and shift those after V.
	whole, decimals, shift int
	// The digits from firstZero, and before lastZero, are padded with zeros.
	firstZero, lastZero int
	// signFirst says that S comes before the digits.
	signFirst bool
}

type item struct{ keyword, text string }

// ParseNumber reads a template.
func ParseNumber(template string) *Number {
	if len(template) > 1000 {
		panic(value.Unsupported("a number format of more than 1,000 bytes"))
	}
	f, beforeSign := &Number{has: map[string]bool{}, firstZero: -1}, -1
	for rest := template; rest != ""; {
		var it item
		for _, keyword := range numberKeywords {
			if strings.HasPrefix(rest, keyword) || strings.HasPrefix(rest, strings.ToLower(keyword)) {
				it, rest = item{keyword, rest[:len(keyword)]}, rest[len(keyword):]
				break
			}
		}
		if it.keyword == "" {
			it.text, rest = cutLiteral(rest)
		} else if it.keyword == "D" {
			it.keyword = "."
		} else if it.keyword == "S" && !f.has["."] {
			beforeSign = f.whole
		}
		f.add(it)
	}
	if f.has["RN"] || f.has["EEEE"] {
		panic(value.Unsupported("RN or EEEE in a number format"))
	}
	f.signFirst = beforeSign >= 0 && beforeSign != f.whole
	return f
}

// cutLiteral splits off one byte, or text in double quotes.
func cutLiteral(template string) (text, rest string) {
	if strings.HasPrefix(template, `\"`) {
		return `"`, template[2:]
	}
	if template[0] != '"' {
		return template[:1], template[1:]
	}
	var quoted []byte
	for rest = template[1:]; rest != "" && rest[0] != '"'; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		quoted = append(quoted, rest[0])
	}
	return string(quoted), strings.TrimPrefix(rest, `"`)
}

// excluded lists the keywords that each must not follow.
var excluded = map[string]string{
	"9": "PR", "0": "PR", ".": ". V", "V": ".", "S": "S MI PL SG PR", "MI": "S", "PL": "S", "SG": "S", "PR": "S MI PL SG",
}

func (f *Number) add(it item) {
	for other := range strings.FieldsSeq(excluded[it.keyword]) {
		if f.has[other] {
			value.Raise(sqlerr.SyntaxError, `"%s" cannot follow "%s" in a number format`, it.text, other)
		}
	}
	if it.keyword == "0" && f.firstZero < 0 && !f.has["."] {
		f.firstZero = f.whole
	}
	switch {
	case it.keyword == "9" && f.has["V"]:
		f.shift++
	case it.keyword != "9" && it.keyword != "0":
	case f.has["."]:
		f.decimals++
	default:
		f.whole++
	}
	if it.keyword == "0" {
		f.lastZero = f.whole + f.decimals
	}
	f.items, f.has[it.keyword] = append(f.items, it), true
}

// Number writes an integer or a numeric.
func (f *Number) Number(x value.Number) string {
	x = x.Mul(value.ParseNumber(fmt.Append(nil, "1e", f.shift)))
	return f.write(x.Rescale(f.decimals, value.Round).Datum().Text(), f.decimals)
}

// Float writes a float, with no more than that many digits that count.
func (f *Number) Float(x float64, precision int) string {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		panic(value.Unsupported("to_char of %v", x))
	}
	if x *= math.Pow10(f.shift); precision < 15 {
		x = float64(float32(x))
	}
	decimals := max(0, min(f.decimals, precision-len(strconv.FormatFloat(math.Abs(x), 'f', 0, 64))))
	return f.write(strconv.FormatFloat(x, 'f', decimals, 64), decimals)
}

// writer lays the characters of one number over the places of a template.
type writer struct {
	*Number
	out      []byte
	digits   string
	negative bool
	// padding is how many places come before the first digit, and last is where a trailing sign goes.
	padding, last int
	// needed, unless negative, is the last of the digits that FM keeps.
	needed int
	// place and used count the places and the digits so far.
	place, used int
	// signed says that no sign is due before the digits, and begun that the last place showed a digit.
	signed, begun bool
}

func (f *Number) write(text string, decimals int) string {
	w, whole := &writer{Number: f, needed: -1}, f.whole+f.shift
	w.digits, w.negative = strings.CutPrefix(text, "-")
	before, _, _ := strings.Cut(w.digits, ".")
	if w.padding = max(0, whole-len(before)); len(before) > whole {
		w.digits = strings.Repeat("#", whole) + "." + strings.Repeat("#", decimals)
	}
	w.signed = f.has["MI"] || f.has["SG"] || !f.has["PL"] && !w.negative && f.has["FM"] && !f.has["S"]
	if f.has["FM"] && strings.Contains(w.digits, ".") && f.has["."] {
		w.needed = max(len(strings.TrimRight(w.digits, "0"))-1, min(len(w.digits)-1, f.lastZero-w.padding))
	}
	w.last = whole + decimals - 2 + count(!w.signed || w.padding > 0) + count(f.has["."])
	for _, it := range f.items {
		if !w.item(it, decimals) {
			break
		}
	}
	return string(w.out)
}

func count(holds bool) int { return int(value.Truth(holds).Int) }

// sign writes one of two signs. With FM, a blank is left out.
func (w *writer) sign(plus, minus byte) {
	if w.negative {
		plus = minus
	}
	if plus != ' ' || !w.has["FM"] {
		w.out = append(w.out, plus)
	}
}

// item writes one item, and reports whether to go on.
func (w *writer) item(it item, decimals int) bool {
	switch it.keyword {
	case "":
		w.out = append(w.out, it.text...)
	case "9", "0", ".":
		return w.digit(it.keyword == "0", decimals)
	case ",", "G":
		if w.begun {
			w.out = append(w.out, ',')
		} else {
			w.sign(' ', ' ')
		}
	case "L":
		w.out = append(w.out, ' ')
	case "MI":
		w.sign(' ', '-')
	case "PL":
		w.sign('+', ' ')
	case "SG":
		w.sign('+', '-')
	case "TH":
		if w.digits[0] != '#' && !w.negative && !w.has["."] {
			n, err := strconv.ParseInt(w.digits[max(0, len(w.digits)-2):], 10, 64)
			if err != nil {
				value.Raise(sqlerr.InvalidTextRepresentation, `"%s" is not a number`, w.digits)
			}
			w.out = append(w.out, ordinalSuffix(n, it.text)...)
		}
	}
	return true
}

// digit fills one place, with the sign before or after it if that is due.
func (w *writer) digit(zero bool, decimals int) bool {
	// The 0 of 0.5 is blank, unless it would leave only the point.
	blank := w.firstZero < 0 && w.used == 0 && w.digits[0] == '0' && decimals > 0
	alone := w.needed >= 0 && w.digits[w.needed] == '.'
	if !w.signed && (w.place >= w.padding || w.place == w.firstZero) && (!blank || alone) && (w.signFirst || !w.has["S"]) {
		w.signed = true
		w.sign(" +"[count(w.has["S"])], "-<"[count(w.has["PR"])])
	}
	w.begun = false
	switch {
	case w.place < w.padding && (w.firstZero < 0 || w.place < w.firstZero):
		w.sign(' ', ' ')
	case w.place < w.padding:
		w.out, w.begun = append(w.out, '0'), true
	case w.used == len(w.digits) && (w.needed < 0 || zero):
		return false // the places outlast the digits
	default:
		w.nextDigit(zero, blank, alone)
	}
	if w.place++; w.place-1 != w.last || w.needed >= 0 && w.needed == w.used {
		return true
	}
	if w.signed && w.has["PR"] {
		w.sign(' ', '>')
	} else if w.has["S"] && !w.signFirst {
		w.sign('+', '-')
	}
	return true
}

func (w *writer) nextDigit(zero, blank, alone bool) {
	switch {
	case w.used < len(w.digits) && w.digits[w.used] == '.':
		w.out = append(w.out, '.')
	case w.needed >= 0 && w.used > w.needed && !zero:
	case blank && alone:
		w.out = append(w.out, '0')
	case blank:
		w.sign(' ', ' ')
	default:
		w.out, w.begun = append(w.out, w.digits[w.used]), true
	}
	w.used = min(w.used+1, len(w.digits))
}
