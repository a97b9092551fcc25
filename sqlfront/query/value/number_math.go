package value

import (
	"math"
	"math/big"

	"tocsin/storage/sqlerr"
)

// SQLSTATEs that only functions raise.
const (
	InvalidLogarithm sqlerr.Code = "2201E"
	InvalidPower     sqlerr.Code = "2201F"
)

// guard is the number of digits computed beyond those shown.
const guard = 30

// CheckLogarithm refuses an argument of that sign.
func CheckLogarithm(sign float64) {
	if sign == 0 {
		Raise(InvalidLogarithm, "cannot take logarithm of zero")
	}
	if sign < 0 {
		Raise(InvalidLogarithm, "cannot take logarithm of a negative number")
	}
}

// CheckPower refuses a power that has no real value.
func CheckPower(base, exponent float64) {
	if base == 0 && exponent < 0 {
		Raise(InvalidPower, "zero raised to a negative power is undefined")
	}
	if base < 0 && exponent != math.Floor(exponent) && !math.IsNaN(exponent) {
		Raise(InvalidPower, "a negative number raised to a non-integer power yields a complex result")
	}
}

// Sqrt returns the square root, with PostgreSQL's choice of scale.
func (x Number) Sqrt() Number {
	if x.Sign() < 0 {
		Raise(InvalidPower, "cannot take square root of a negative number")
	}
	if x.N == nil {
		return x
	}
	weight, _ := x.leading()
	return x.SqrtAt(resultScale((weight+1)*2-1, x.Scale))
}

// SqrtAt returns the square root of a finite number, with the given scale.
func (x Number) SqrtAt(scale int) Number {
	root := new(big.Int).Sqrt(x.Rescale(2*(scale+1), Truncate).N)
	return Number{N: root, Scale: scale + 1}.Rescale(scale, Round)
}

// bitsFor is the precision of a float that has that many decimal digits, and the guard.
func bitsFor(digits int) uint { return uint(digits+guard) * 10 / 3 }

func (x Number) bigFloat(bits uint) *big.Float {
	f := new(big.Float).SetPrec(bits).SetInt(x.N)
	return f.Quo(f, new(big.Float).SetInt(pow10(x.Scale)))
}

// numberOfBig returns f, cut off at that scale.
func numberOfBig(f *big.Float, scale int) Number {
	n, _ := f.Mul(f, new(big.Float).SetInt(pow10(scale))).Int(nil)
	return Number{N: n, Scale: scale}
}

// ln returns the logarithm of a positive number, to about that scale.
func (x Number) ln(scale int) Number {
	bits := bitsFor(scale + guard)
	f, one, term := x.bigFloat(bits), big.NewFloat(1), new(big.Float).SetPrec(bits)
	// Square roots bring f near 1, where the series for atanh is quick.
	roots := 0
	for ; term.Sub(f, one).Sign() != 0 && term.MantExp(nil) > -6; roots++ {
		f.Sqrt(f)
	}
	term.Quo(term, f.Add(f, one))
	sum, square := new(big.Float).Set(term), new(big.Float).Mul(term, term)
	for n := 3.0; term.Sign() != 0 && term.MantExp(nil) > -int(bits); n += 2 {
		term.Mul(term, square)
		sum.Add(sum, f.Quo(term, big.NewFloat(n)))
	}
	return numberOfBig(sum.SetMantExp(sum, roots+1), scale+guard)
}

// exp returns e to the x, with that scale.
func (x Number) exp(scale int) Number {
	f := x.Float()
	if f >= 6000 {
		overflow()
	}
	if f <= -6000 {
		return NumberOf(0).Rescale(scale, Round)
	}
	const halvings = 24
	bits := bitsFor(scale + guard + int(max(f*math.Log10E, 0)))
	small := x.bigFloat(bits)
	small.SetMantExp(small, -halvings)
	sum, term := big.NewFloat(1).SetPrec(bits), big.NewFloat(1).SetPrec(bits)
	for n := 1.0; term.Sign() != 0 && term.MantExp(nil) > -int(bits); n++ {
		term.Quo(term.Mul(term, small), big.NewFloat(n))
		sum.Add(sum, term)
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	// Rounding twice takes a result that is a hair short of a half up.
	return numberOfBig(sum, scale+guard).Rescale(scale+guard/2, Round).Rescale(scale, Round)
}

// lnWeight estimates the decimal exponent of x's logarithm.
func (x Number) lnWeight() int {
	f := x.Float()
	if f < 0.9 || f > 1.1 {
		return int(math.Log10(math.Abs(x.ln(0).Float())))
	}
	weight, digit := x.Sub(NumberOf(1)).leading()
	return 4*weight + int(math.Log10(float64(max(digit, 1))))
}

// Exp returns e to the x.
func (x Number) Exp() Number {
	if x.N == nil {
		return NumberOfFloat(math.Exp(x.Special), 1)
	}
	return x.exp(resultScale(int(max(-2000, min(x.Float()*math.Log10E, 2000))), x.Scale))
}

// Ln returns the natural logarithm.
func (x Number) Ln() Number {
	if x.N == nil && x.Sign() >= 0 {
		return x
	}
	CheckLogarithm(float64(x.Sign()))
	scale := resultScale(x.lnWeight(), x.Scale)
	return x.ln(scale).Rescale(scale, Round)
}

// Log returns the logarithm of y to the base x.
func (x Number) Log(y Number) Number {
	if x.N == nil || y.N == nil {
		return y.Ln().Div(x.Ln())
	}
	CheckLogarithm(float64(min(x.Sign(), y.Sign())))
	scale := resultScale(y.lnWeight()-x.lnWeight(), x.Scale, y.Scale)
	working := scale + 2*x.Scale
	return y.ln(working).DivAt(x.ln(working), scale, Round)
}

// Power returns x to the y.
func (x Number) Power(y Number) Number {
	if x.N == nil || y.N == nil {
		CheckPower(x.Float(), y.Float())
		return NumberOfFloat(math.Pow(x.Float(), y.Float()), 1)
	}
	CheckPower(float64(x.Sign()), y.Float())
	whole := y.Rescale(0, Truncate)
	if whole.Sub(y).Sign() == 0 && whole.N.BitLen() < 32 {
		return x.wholePower(whole.N.Int64())
	}
	if x.Sign() == 0 {
		return x.Rescale(significant, Round)
	}
	digits := x.powerDigits(y)
	return x.nearPower(y, digits, resultScale(digits, x.Scale, y.Scale))
}

// powerDigits estimates the decimal exponent of x to the y.
func (x Number) powerDigits(y Number) int {
	return int(max(-3000, min(x.abs().ln(min(x.Scale, maxResultScale)).Mul(y).Float()*math.Log10E, 3000)))
}

func (x Number) abs() Number { return Number{N: new(big.Int).Abs(x.N), Scale: x.Scale} }

func (x Number) wholePower(n int64) Number {
	// An exact power with more bits than this takes longer than one by logarithms.
	const quick = 1 << 13
	count, scale := max(n, -n), resultScale(0, x.Scale)
	if bits := count * int64(max(x.N.BitLen(), 4*x.Scale)); bits > quick && x.Sign() != 0 {
		if digits := x.powerDigits(NumberOf(n)); digits < 2500 {
			return x.nearPower(NumberOf(n), digits, scale)
		}
		if bits > 4*maxWhole {
			overflow()
		}
	}
	if x.Sign() == 0 && n > 0 {
		return x.Rescale(scale, Round)
	}
	power := Number{N: new(big.Int).Exp(x.N, big.NewInt(count), nil), Scale: x.Scale * int(count)}
	if n < 0 {
		return NumberOf(1).DivAt(power, scale, Round)
	}
	return power.Rescale(scale, Round)
}

// nearPower computes x to the y, which has about that many digits, by logarithms.
func (x Number) nearPower(y Number, digits, scale int) Number {
	wholeDigits := max(0, min(y.N.BitLen()/3-y.Scale, maxResultScale))
	power := x.abs().ln(scale + max(digits, 0) + wholeDigits).Mul(y).exp(scale)
	if x.Sign() < 0 && y.Rescale(0, Truncate).N.Bit(0) == 1 {
		return power.Neg()
	}
	return power
}

// Spread computes the variance or its root from a count, a sum and a sum of squares,
// with n less fewer as the divisor.
func Spread(fewer int64, root bool) func(n, sum, squares Number) Datum {
	return func(n, sum, squares Number) Datum {
		divisor, dividend := n.Mul(n.Sub(NumberOf(fewer))), n.Mul(squares).Sub(sum.Mul(sum))
		switch {
		case divisor.Sign() == 0:
			return Null
		case dividend.N == nil:
			return String("NaN")
		case dividend.Sign() <= 0:
			return String("0")
		}
		variance := dividend.Div(divisor)
		if root {
			return variance.SqrtAt(variance.Scale).Datum()
		}
		return variance.Datum()
	}
}
