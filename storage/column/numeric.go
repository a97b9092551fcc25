package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"tocsin/storage/sqlerr"
)

// MaxNumericDigits is the largest precision of a numeric.
const MaxNumericDigits = 38

// decimal is a number as written: whole.fraction times 10^exponent.
type decimal struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func scanDecimal(text []byte) (d decimal, ok bool) {
	text, d.negative = cutSign(text)
	d.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		d.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		unsigned, negative := cutSign(text[1:])
		var digits []byte
		if digits, text = cutDigits(unsigned); len(digits) == 0 {
			return d, false
		}
		for _, c := range digits {
			d.exponent = min(d.exponent*10+int(c-'0'), 1<<27)
		}
		if negative {
			d.exponent = -d.exponent
		}
	}
	return d, len(text) == 0 && len(d.whole)+len(d.fraction) > 0
}

// digit returns the i-th digit as written; there are zeros on either side.
func (d *decimal) digit(i int) byte {
	switch {
	case i < 0 || i >= len(d.whole)+len(d.fraction):
		return 0
	case i < len(d.whole):
		return d.whole[i] - '0'
	}
	return d.fraction[i-len(d.whole)] - '0'
}

// first returns the place of the first digit that is not 0, if there is one.
func (d *decimal) first() (int, bool) {
	for i := range len(d.whole) + len(d.fraction) {
		if d.digit(i) != 0 {
			return i, true
		}
	}
	return 0, false
}

// scaled returns |d| times 10^scale, rounded half up, if it has at most precision digits.
func (d *decimal) scaled(precision, scale int) (m magnitude, ok bool) {
	first, nonzero := d.first()
	end := len(d.whole) + d.exponent + scale
	if !nonzero || end-first > precision {
		return m, !nonzero
	}
	nines := 0
	for i := first; i < end; i++ {
		digit := d.digit(i)
		if m = m.timesPlus(10, uint64(digit)); digit == 9 {
			nines++
		}
	}
	if d.digit(end) >= 5 {
		return m.timesPlus(1, 1), nines < precision
	}
	return m, true
}

// appendPlain prints d as PostgreSQL prints a numeric of no declared precision.
func (d *decimal) appendPlain(b []byte) ([]byte, error) {
	const maxWhole, maxDecimals = 131072, 16383
	first, nonzero := d.first()
	point, end := len(d.whole)+d.exponent, len(d.whole)+len(d.fraction)
	if nonzero && point-first > maxWhole || end-point > maxDecimals {
		return b, sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
	}
	if nonzero && d.negative {
		b = append(b, '-')
	}
	if !nonzero || first >= point {
		first = point - 1
	}
	for i := first; i < max(point, end); i++ {
		if i == point {
			b = append(b, '.')
		}
		b = append(b, '0'+d.digit(i))
	}
	return b, nil
}

// magnitude is an unsigned integer of 128 bits.
type magnitude struct{ high, low uint64 }

func (m magnitude) timesPlus(factor, term uint64) magnitude {
	high, low := bits.Mul64(m.low, factor)
	low, carry := bits.Add64(low, term, 0)
	return magnitude{m.high*factor + high + carry, low}
}

func (m magnitude) negated() magnitude { return magnitude{^m.high, ^m.low}.timesPlus(1, 1) }

func (v *Vector) magnitude(i int) (m magnitude, negative bool) {
	data := v.Bytes(i)
	m = magnitude{binary.LittleEndian.Uint64(data[8:]), binary.LittleEndian.Uint64(data)}
	if int64(m.high) < 0 {
		return m.negated(), true
	}
	return m, false
}

func (v *Vector) parseNumeric(text []byte) error {
	precision, scale := v.Type.Precision, v.Type.Scale
	d, ok := scanDecimal(trim(text))
	if !ok {
		x, special := specialNumeric(text)
		switch {
		case !special:
			return invalidSyntax(Numeric, text)
		case math.IsNaN(x), precision == Unspecified:
			return sqlerr.New(sqlerr.FeatureNotSupported, "a numeric column cannot hold %s", appendFloat(nil, x, 64)).
				WithHint("Write NULL, or use the type double precision.")
		}
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
			WithDetail("A field with precision %d, scale %d cannot hold an infinite value.", precision, scale)
	}
	if precision == Unspecified {
		data, err := d.appendPlain(v.Data)
		if err == nil {
			v.Data = data
			v.EndValue()
		}
		return err
	}
	m, ok := d.scaled(precision, scale)
	if !ok {
		limit := "1"
		if precision > scale {
			limit = "10^" + strconv.Itoa(precision-scale)
		}
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
			WithDetail("A field with precision %d, scale %d must round to an absolute value less than %s.", precision, scale, limit)
	}
	if d.negative {
		m = m.negated()
	}
	v.Data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(v.Data, m.low), m.high)
	v.EndValue()
	return nil
}

// specialNumeric reads NaN and the infinities.
func specialNumeric(text []byte) (float64, bool) {
	x, err := strconv.ParseFloat(borrow(trim(text)), 64)
	return x, err == nil && (math.IsNaN(x) || math.IsInf(x, 0))
}

// ParseNumber reads text as a numeric of unlimited precision, which is what a
// constant such as 1.5 is in SQL, and appends its assignment cast to v's type.
func (v *Vector) ParseNumber(text []byte) error {
	kind := v.Type.Kind
	if kind == Numeric {
		return v.parseNumeric(text)
	}
	if !Assignable(Numeric, kind) {
		return cannotCast(Numeric, kind)
	}
	// A numeric has no negative zero, so "-0..." takes the long way.
	if !bytes.HasPrefix(text, []byte("-0")) && v.scanAll(text, nil) {
		return nil
	}
	d, ok := scanDecimal(trim(text))
	if !ok {
		x, special := specialNumeric(text)
		switch {
		case !special:
			return invalidSyntax(Numeric, text)
		case kind.IsInteger():
			return sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert %s to %s", appendFloat(nil, x, 64), v.Type)
		}
		return v.ParseText(appendFloat(nil, x, 64), nil)
	}
	switch {
	case kind.IsInteger():
		m, ok := d.scaled(19, 0)
		x := int64(m.low)
		if d.negative {
			x = -x
		}
		if !ok || x != 0 && x < 0 != d.negative {
			return outOfRange(kind)
		}
		return v.appendIntCast(x)
	case kind.IsText():
		plain, err := d.appendPlain(make([]byte, 0, 64))
		if err != nil {
			return err
		}
		return v.parseString(plain)
	}
	err := v.parseFloat(text)
	if last := len(v.Floats) - 1; err == nil && v.Floats[last] == 0 {
		v.Floats[last] = 0 // numeric has no negative zero
	}
	return err
}

func (v *Vector) appendNumeric(b []byte, i int) []byte {
	if v.Type.IsBareNumeric() {
		return append(b, v.Bytes(i)...)
	}
	m, negative := v.magnitude(i)
	if negative {
		b = append(b, '-')
	}
	digits := make([]byte, 0, MaxNumericDigits+2)
	if m.high == 0 {
		digits = strconv.AppendUint(digits, m.low, 10)
	} else {
		upper, lower := bits.Div64(m.high, m.low, 1e19)
		digits = appendPadded(strconv.AppendUint(digits, upper, 10), lower, 19)
	}
	d := decimal{whole: digits, exponent: -v.Type.Scale}
	b, _ = d.appendPlain(b) // 38 digits are far from its limits
	return b
}

// NumericFloat returns value i of a numeric vector as the nearest float8.
func (v *Vector) NumericFloat(i int) float64 {
	if v.Type.IsBareNumeric() {
		x, _ := strconv.ParseFloat(borrow(v.Bytes(i)), 64)
		return x
	}
	m, negative := v.magnitude(i)
	if m.high != 0 || m.low >= 1<<53 || v.Type.Scale >= len(powersOfTen) {
		x, _ := strconv.ParseFloat(borrow(v.appendNumeric(make([]byte, 0, 48), i)), 64)
		return x
	}
	x := float64(m.low) / powersOfTen[v.Type.Scale]
	if negative {
		return -x
	}
	return x
}

// NumericResidual returns what NumericFloat lacks of value i, if that is beyond 2^53. For a
// whole number up to 2^106 the two add up to it exactly. Otherwise, and for NULL, it is 0.
func (v *Vector) NumericResidual(i int) float64 {
	if v.IsNull(i) || math.Abs(v.NumericFloat(i)) < 1<<53 {
		return 0
	}
	exact, _ := new(big.Rat).SetString(string(v.appendNumeric(nil, i)))
	residual, _ := exact.Sub(exact, new(big.Rat).SetFloat64(v.NumericFloat(i))).Float64()
	return residual
}

// The sign field of a numeric's binary form.
const (
	numericPositive         = 0x0000
	numericNegative         = 0x4000
	numericNaN              = 0xc000
	numericInfinity         = 0xd000
	numericNegativeInfinity = 0xf000
)

// NumericText appends the text form of a numeric of any size, given its binary form.
func NumericText(b, data []byte) ([]byte, error) {
	if len(data) < 8 || len(data) != 8+2*int(binary.BigEndian.Uint16(data)) {
		return b, badBinary(Numeric)
	}
	weight, scale := int(int16(binary.BigEndian.Uint16(data[2:]))), int(binary.BigEndian.Uint16(data[6:]))
	sign := binary.BigEndian.Uint16(data[4:])
	switch {
	case sign == numericNaN:
		return append(b, "NaN"...), nil
	case sign == numericInfinity:
		return append(b, "Infinity"...), nil
	case sign == numericNegativeInfinity:
		return append(b, "-Infinity"...), nil
	case sign != numericPositive && sign != numericNegative || scale > 0x3fff:
		return b, badBinary(Numeric)
	}
	digits := make([]byte, 0, 64)
	for groups := data[8:]; len(groups) > 0; groups = groups[2:] {
		group := binary.BigEndian.Uint16(groups)
		if group > 9999 {
			return b, badBinary(Numeric)
		}
		digits = appendPadded(digits, uint64(group), 4)
	}
	end := max(4*(weight+1)+scale, 0)
	for len(digits) < end {
		digits = append(digits, '0')
	}
	d := decimal{negative: sign == numericNegative, whole: digits[:end], exponent: -scale}
	return d.appendPlain(b)
}

// NumericBinary appends the binary form of a numeric of any size, given the
// text form that FormatText or NumericText made.
func NumericBinary(b, text []byte) []byte {
	d, finite := scanDecimal(text)
	start := len(b)
	b = append(b, make([]byte, 8)...)
	weight, sign := 0, uint16(numericPositive)
	first, nonzero := d.first()
	switch {
	case !finite && bytes.Equal(text, []byte("Infinity")):
		sign = numericInfinity
	case !finite && bytes.Equal(text, []byte("-Infinity")):
		sign = numericNegativeInfinity
	case !finite:
		sign = numericNaN
	case nonzero:
		if d.negative {
			sign = numericNegative
		}
		point := len(d.whole) + d.exponent
		weight = (point - first - 1) >> 2
		for i := point - 4*(weight+1); i < len(d.whole)+len(d.fraction); i += 4 {
			var group uint16
			for j := range 4 {
				group = group*10 + uint16(d.digit(i+j))
			}
			b = binary.BigEndian.AppendUint16(b, group)
		}
		for bytes.HasSuffix(b, []byte{0, 0}) {
			b = b[:len(b)-2]
		}
	}
	for i, field := range [...]int{(len(b) - start - 8) / 2, weight, int(sign), max(len(d.fraction)-d.exponent, 0)} {
		binary.BigEndian.PutUint16(b[start+2*i:], uint16(field))
	}
	return b
}
