package column

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"

	"tocsin/storage/sqlerr"
)

// fits reports whether x is in the range of the integer kind k.
func fits(k Kind, x int64) bool {
	return k == Int8 || k == Int4 && x == int64(int32(x)) || x == int64(int16(x))
}

func (v *Vector) parseInt(text []byte) error {
	x, err := strconv.ParseInt(borrow(trim(text)), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return invalidSyntax(v.Type.Kind, text)
	case err != nil || !fits(v.Type.Kind, x):
		return sqlerr.New(sqlerr.NumericValueOutOfRange, `value "%s" is out of range for type %s`, Excerpt(text), v.Type)
	}
	v.AppendInt(x)
	return nil
}

func (v *Vector) parseFloat(text []byte) error {
	s, size := trim(text), 64
	if v.Type.Kind == Float4 {
		size = 32
	}
	unsigned, _ := cutSign(s)
	exponentMarks := "eE"
	switch {
	case bytes.EqualFold(unsigned, []byte("nan")):
		s = unsigned
	case len(unsigned) > 2 && unsigned[0] == '0' && unsigned[1]|0x20 == 'x':
		if exponentMarks = "pP"; !bytes.ContainsAny(s, exponentMarks) {
			s = append(bytes.Clone(s), "p0"...)
		}
	}
	x, err := strconv.ParseFloat(borrow(s), size)
	if errors.Is(err, strconv.ErrSyntax) || bytes.IndexByte(s, '_') >= 0 {
		return invalidSyntax(v.Type.Kind, text)
	}
	if x == 0 {
		if mark := bytes.IndexAny(s, exponentMarks); mark >= 0 {
			s = s[:mark]
		}
	}
	if err != nil || x == 0 && len(bytes.Trim(s, "+-0.xX")) > 0 {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, `"%s" is out of range for type %s`, Excerpt(text), v.Type)
	}
	v.AppendFloat(x)
	return nil
}

// appendFloat prints the shortest digits that read back as x, a float of size bits.
func appendFloat(b []byte, x float64, size int) []byte {
	smallest, fixedBelow, exactBelow := 1e-4, 1e15, float64(1<<53)
	if size == 32 {
		smallest, fixedBelow, exactBelow = float64(float32(1e-4)), 1e6, 1<<24
	}
	switch magnitude := math.Abs(x); {
	case x != x:
		return append(b, "NaN"...)
	case math.IsInf(x, 1):
		return append(b, "Infinity"...)
	case math.IsInf(x, -1):
		return append(b, "-Infinity"...)
	case x == 0 || magnitude >= smallest && magnitude < fixedBelow:
		return strconv.AppendFloat(b, x, 'f', -1, size)
	case magnitude < exactBelow || magnitude > 1e40:
		return strconv.AppendFloat(b, x, 'e', -1, size)
	}
	// Go may print a decimal that lies just half way to the next float, and
	// PostgreSQL never does. Only large integers have such a decimal.
	out := strconv.AppendFloat(b, x, 'e', -1, size)
	for decimals := 0; !strictlyNearest(out[len(b):], x, size); decimals++ {
		out = strconv.AppendFloat(b, x, 'e', decimals, size)
	}
	return out
}

// strictlyNearest reports whether the decimal is nearer to x than to any other float.
func strictlyNearest(decimal []byte, x float64, size int) bool {
	exact, _ := new(big.Rat).SetString(string(decimal))
	for _, nudge := range []*big.Rat{big.NewRat(1, 4), big.NewRat(-1, 4)} {
		nearest, _ := nudge.Add(nudge, exact).Float64()
		if size == 32 {
			single, _ := nudge.Float32()
			nearest = float64(single)
		}
		if nearest != x {
			return false
		}
	}
	return true
}
