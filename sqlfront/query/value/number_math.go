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

// ln returns the logarithm of a positive number, to about that scale.
func (x Number) ln(scale int) Number {
	if x.Scale > maxResultScale || x.N.BitLen() > 8*maxResultScale {
		overflow()
	}
	scale += guard
	one := NumberOf(1)
	// Square roots bring x near 1, where the series for atanh is quick.
	factor := int64(2)
	for ; math.Abs(x.Float()-1) > 0.1; factor *= 2 {
		x = x.SqrtAt(scale + x.Scale/2)
	}
	term := x.Sub(one).DivAt(x.Add(one), scale, Round)
	sum, square := term, term.Mul(term).Rescale(scale, Round)
	for n := int64(3); term.Sign() != 0; n += 2 {
		term = term.Mul(square).Rescale(scale, Truncate)
		sum = sum.Add(term.DivAt(NumberOf(n), scale, Round))
	}
	return sum.Mul(NumberOf(factor))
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
	const halvings = 16
	working := scale + guard + int(max(f*math.Log10E, 0))
	x = x.DivAt(NumberOf(1<<halvings), working, Round)
	sum, term := NumberOf(1), NumberOf(1)
	for n := int64(1); term.Sign() != 0; n++ {
		term = term.Mul(x).DivAt(NumberOf(n), working, Truncate)
		sum = sum.Add(term)
	}
	for range halvings {
		sum = sum.Mul(sum).Rescale(working, Round)
	}
	return sum.Rescale(scale, Round)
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
	if whole := y.Rescale(0, Truncate); whole.Sub(y).Sign() == 0 && whole.N.BitLen() < 32 {
		n, scale := whole.N.Int64(), resultScale(0, x.Scale)
		if count := max(n, -n); count*int64(max(x.N.BitLen(), 4*x.Scale)) <= 4*maxWhole {
			power := Number{N: new(big.Int).Exp(x.N, big.NewInt(count), nil), Scale: x.Scale * int(count)}
			if n < 0 {
				return NumberOf(1).DivAt(power, scale, Round)
			}
			return power.Rescale(scale, Round)
		}
		overflow()
	}
	if x.Sign() == 0 {
		return x.Rescale(significant, Round)
	}
	if x.Sign() < 0 {
		overflow()
	}
	digits := int(max(-3000, min(x.ln(x.Scale).Mul(y).Float()*math.Log10E, 3000)))
	scale := resultScale(digits, x.Scale, y.Scale)
	return x.ln(scale + max(digits, 0) + x.Scale).Mul(y).exp(scale)
}
