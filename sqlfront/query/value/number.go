package value

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"

	"tocsin/storage/sqlerr"
)

// PostgreSQL's limits on a numeric, and the digits that an inexact result keeps.
const (
	maxWhole       = 131072
	maxScale       = 16383
	maxResultScale = 1000
	significant    = 16
)

// Number is a numeric to compute with: N over 10^Scale. It never changes.
type Number struct {
	N     *big.Int
	Scale int
	// Special is NaN or an infinity when N is nil.
	Special float64
}

// NumberOf returns an integer.
func NumberOf(x int64) Number { return Number{N: big.NewInt(x)} }

// NumberOfFloat rounds x to that many significant digits.
func NumberOfFloat(x float64, digits int) Number {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Number{Special: x}
	}
	return ParseNumber(strconv.AppendFloat(nil, x, 'g', digits, 64))
}

// ParseNumber reads a numeric as a user may write it.
func ParseNumber(text []byte) Number {
	rest := bytes.Trim(text, spaces)
	if len(rest) > 0 && rest[len(rest)-1] > '9' {
		x, err := strconv.ParseFloat(string(rest), 64)
		if err != nil || !math.IsNaN(x) && !math.IsInf(x, 0) {
			invalidText(Numeric, string(text))
		}
		return Number{Special: x}
	}
	exponent := 0
	if at := bytes.IndexAny(rest, "eE"); at >= 0 {
		x, err := strconv.ParseInt(string(rest[at+1:]), 10, 32)
		if err != nil {
			invalidText(Numeric, string(text))
		}
		exponent, rest = int(x), rest[:at]
	}
	whole, fraction, _ := bytes.Cut(rest, []byte{'.'})
	scale := len(fraction) - exponent
	if scale > maxScale || len(whole)+exponent > maxWhole+1 || len(rest) > maxWhole+maxScale+2 {
		overflow()
	}
	var buffer [32]byte
	digits := append(append(buffer[:0], whole...), fraction...)
	n, ok := new(big.Int), len(fraction) == 0 || fraction[0] >= '0'
	if small, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
		n.SetInt64(small)
	} else if _, parsed := n.SetString(string(digits), 10); !parsed {
		ok = false
	}
	if !ok {
		invalidText(Numeric, string(text))
	}
	return Number{N: n, Scale: scale}.Rescale(max(scale, 0), Truncate)
}

func overflow() { Raise(sqlerr.NumericValueOutOfRange, "value overflows numeric format") }

// DivisionByZero raises that error.
func DivisionByZero() { Raise(sqlerr.DivisionByZero, "division by zero") }

// Datum returns the numeric.
func (x Number) Datum() Datum {
	switch {
	case x.N != nil:
	case math.IsNaN(x.Special):
		return String("NaN")
	case x.Special > 0:
		return String("Infinity")
	default:
		return String("-Infinity")
	}
	if x.N.IsInt64() {
		n := x.N.Int64()
		return Bytes(AppendDecimal(make([]byte, 0, 24), uint64(n), n>>63, x.Scale))
	}
	digits, negative := strings.CutPrefix(x.N.String(), "-")
	if len(digits)-x.Scale > maxWhole {
		overflow()
	}
	digits = strings.Repeat("0", max(0, x.Scale+1-len(digits))) + digits
	if x.Scale > 0 {
		digits = digits[:len(digits)-x.Scale] + "." + digits[len(digits)-x.Scale:]
	}
	if negative {
		digits = "-" + digits
	}
	return String(digits)
}

// Float returns the nearest float.
func (x Number) Float() float64 {
	f, _ := strconv.ParseFloat(x.Datum().Text(), 64)
	return f
}

// Sign is -1, 0 or 1, and 0 for NaN.
func (x Number) Sign() int {
	switch {
	case x.N != nil:
		return x.N.Sign()
	case x.Special > 0:
		return 1
	case x.Special < 0:
		return -1
	}
	return 0
}

// Int rounds to an integer of type t.
func (x Number) Int(t *Type) int64 {
	if x.N == nil {
		Raise(sqlerr.FeatureNotSupported, "cannot convert %s to %s", x.Datum().Bytes, t.Title)
	}
	n := x.Rescale(0, Round).N
	if !n.IsInt64() {
		OutOfRange(t)
	}
	return CheckInt(t, n.Int64()).Int
}

var smallPowers = func() (powers [64]*big.Int) {
	for i := range powers {
		powers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

// pow10 returns a power of ten, which must not be changed.
func pow10(n int) *big.Int {
	if n < len(smallPowers) {
		return smallPowers[n]
	}
	return new(big.Int).Exp(smallPowers[1], big.NewInt(int64(n)), nil)
}

// Rounding says where the digits that are dropped take a value.
type Rounding uint8

// The ways to round. Round takes halves away from zero.
const (
	Truncate Rounding = iota
	Round
	Floor
	Ceiling
)

func quotient(a, b *big.Int, how Rounding) *big.Int {
	q, r := new(big.Int).QuoRem(a, b, new(big.Int))
	sign := r.Sign() * b.Sign()
	if how == Round && r.Lsh(r, 1).CmpAbs(b) >= 0 || how == Floor && sign < 0 || how == Ceiling && sign > 0 {
		q.Add(q, big.NewInt(int64(sign)))
	}
	return q
}

// Rescale returns x with that scale. A negative one rounds left of the point.
func (x Number) Rescale(scale int, how Rounding) Number {
	switch {
	case x.N == nil || scale == x.Scale && scale >= 0:
		return x
	case scale > x.Scale:
		x.N = new(big.Int).Mul(x.N, pow10(scale-x.Scale))
	default:
		x.N = quotient(x.N, pow10(x.Scale-scale), how)
	}
	if x.Scale = scale; scale < 0 {
		return x.Rescale(0, how)
	}
	return x
}

// special computes with floats when an operand is not finite.
func special(x, y Number, op func(a, b float64) float64) Number {
	standIn := func(n Number) float64 {
		if n.N == nil {
			return n.Special
		}
		return float64(n.Sign())
	}
	return NumberOfFloat(op(standIn(x), standIn(y))+0, 1)
}

func align(x, y Number) (a, b *big.Int, scale int) {
	scale = max(x.Scale, y.Scale)
	return x.Rescale(scale, Truncate).N, y.Rescale(scale, Truncate).N, scale
}

// Neg returns -x.
func (x Number) Neg() Number {
	if x.N == nil {
		return Number{Special: -x.Special}
	}
	return Number{N: new(big.Int).Neg(x.N), Scale: x.Scale}
}

// Add returns x+y.
func (x Number) Add(y Number) Number {
	if x.N == nil || y.N == nil {
		return special(x, y, func(a, b float64) float64 { return a + b })
	}
	a, b, scale := align(x, y)
	return Number{N: new(big.Int).Add(a, b), Scale: scale}
}

// Sub returns x-y.
func (x Number) Sub(y Number) Number { return x.Add(y.Neg()) }

// Mul returns x*y.
func (x Number) Mul(y Number) Number {
	if x.N == nil || y.N == nil {
		return special(x, y, func(a, b float64) float64 { return a * b })
	}
	product := Number{N: new(big.Int).Mul(x.N, y.N), Scale: x.Scale + y.Scale}
	return product.Rescale(min(product.Scale, maxScale), Round)
}

// leading returns the place and value of the first digit in base 10,000, on
// which PostgreSQL bases the scale of an inexact result.
func (x Number) leading() (weight, digit int) {
	if x.N.Sign() == 0 {
		return 0, 0
	}
	var buffer [40]byte
	digits := bytes.TrimPrefix(x.N.Append(buffer[:0], 10), []byte{'-'})
	exponent := len(digits) - x.Scale - 1
	weight = int(FloorDiv(int64(exponent), 4))
	for i := range exponent - 4*weight + 1 {
		if digit *= 10; i < len(digits) {
			digit += int(digits[i] - '0')
		}
	}
	return weight, digit
}

// resultScale is the scale of an inexact result with that many whole digits.
func resultScale(whole int, scales ...int) int {
	scale := max(significant-whole, 0)
	for _, s := range scales {
		scale = max(scale, s)
	}
	return min(scale, maxResultScale)
}

// Div returns x/y, with PostgreSQL's choice of scale.
func (x Number) Div(y Number) Number {
	if x.N == nil || y.N == nil {
		return x.DivAt(y, 0, Round)
	}
	xWeight, xDigit := x.leading()
	yWeight, yDigit := y.leading()
	weight := xWeight - yWeight
	if xDigit <= yDigit {
		weight--
	}
	return x.DivAt(y, resultScale(4*weight, x.Scale, y.Scale), Round)
}

// DivAt returns x/y with the given scale.
func (x Number) DivAt(y Number, scale int, how Rounding) Number {
	if y.N != nil && y.N.Sign() == 0 && !math.IsNaN(x.Special) {
		DivisionByZero()
	}
	if x.N == nil || y.N == nil {
		return special(x, y, func(a, b float64) float64 { return a / b })
	}
	a, b, _ := align(x, y)
	return Number{N: quotient(new(big.Int).Mul(a, pow10(scale)), b, how), Scale: scale}
}

// Mod returns the remainder, which has x's sign.
func (x Number) Mod(y Number) Number {
	if x.N != nil && math.IsInf(y.Special, 0) {
		return x
	}
	return x.Sub(x.DivAt(y, 0, Truncate).Mul(y))
}
