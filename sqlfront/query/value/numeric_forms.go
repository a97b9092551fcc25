package value

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"

	"tocsin/storage/sqlerr"
)

// The functions here take a numeric's text form as this package prints it.

func isFiniteNumeric(text []byte) bool { return text[len(text)-1] <= '9' }

// splitNumeric returns the parts of a finite numeric, the whole part without leading zeros.
func splitNumeric(text []byte) (negative bool, whole, fraction []byte) {
	if negative = text[0] == '-'; negative {
		text = text[1:]
	}
	whole, fraction, _ = bytes.Cut(text, []byte{'.'})
	return negative, bytes.TrimLeft(whole, "0"), fraction
}

// AppendNumericKey appends ASCII, without spaces, that sorts as the numeric does
// and is the same for equal numerics of any scale.
func AppendNumericKey(b, text []byte) []byte {
	switch string(text) {
	case "-Infinity":
		return append(b, 'A')
	case "Infinity":
		return append(b, 'E')
	case "NaN":
		return append(b, 'F')
	}
	negative, whole, fraction := splitNumeric(text)
	exponent := len(whole)
	if fraction = bytes.TrimRight(fraction, "0"); len(whole) == 0 {
		digits := bytes.TrimLeft(fraction, "0")
		if exponent, fraction = len(digits)-len(fraction), digits; len(digits) == 0 {
			return append(b, 'C')
		}
	} else if len(fraction) == 0 {
		whole = bytes.TrimRight(whole, "0")
	}
	start := len(b)
	b = strconv.AppendInt(append(b, 'D'), int64(exponent+500000), 10)
	b = append(append(b, whole...), fraction...)
	if !negative {
		return b
	}
	b[start] = 'B'
	for i := start + 1; i < len(b); i++ {
		b[i] = '0' + '9' - b[i]
	}
	return append(b, '~')
}

// AppendDecimal appends the text form of a 128-bit integer over 10^scale.
func AppendDecimal(b []byte, low uint64, high int64, scale int) []byte {
	upper := uint64(high)
	if high < 0 {
		b = append(b, '-')
		low, upper = negate128(low, upper)
	}
	start := len(b)
	for n := 0; n <= scale || low|upper != 0; n++ {
		if n == scale && n > 0 {
			b = append(b, '.')
		}
		var digit uint64
		if upper == 0 {
			low, digit = low/10, low%10
		} else {
			low, digit = bits.Div64(upper%10, low, 10)
			upper /= 10
		}
		b = append(b, byte('0'+digit))
	}
	slices.Reverse(b[start:])
	return b
}

func negate128(low, high uint64) (uint64, uint64) {
	low, borrow := bits.Sub64(0, low, 0)
	high, _ = bits.Sub64(0, high, borrow)
	return low, high
}

// AppendUnscaled appends the numeric times 10^scale as a column.Vector holds
// it. The numeric has no more than that scale.
func AppendUnscaled(b, text []byte, scale int) []byte {
	if !isFiniteNumeric(text) {
		Raise(sqlerr.NumericValueOutOfRange, "a numeric with a precision cannot hold %s", text)
	}
	negative, whole, fraction := splitNumeric(text)
	if len(whole)+scale > MaxDecimalDigits {
		Raise(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
	}
	var low, high uint64
	for i := range len(whole) + scale {
		var digit uint64
		if i < len(whole) {
			digit = uint64(whole[i] - '0')
		} else if i-len(whole) < len(fraction) {
			digit = uint64(fraction[i-len(whole)] - '0')
		}
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, digit, 0)
		low, high = sum, high*10+over+carry
	}
	if negative {
		low, high = negate128(low, high)
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, low), high)
}

// NumericSize returns the digits before and after the point. It fails for NaN
// and the infinities.
func NumericSize(text []byte) (whole, scale int, ok bool) {
	_, w, f := splitNumeric(text)
	return len(w), len(f), isFiniteNumeric(text)
}
