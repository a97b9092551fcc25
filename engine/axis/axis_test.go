package axis

import (
	"math"
	"math/big"
	"slices"
	"testing"
)

var extremes = []int64{math.MinInt64, math.MinInt64 + 1, -1 << 32, -7, -1, 0, 1, 7, 1 << 32, math.MaxInt64 - 1, math.MaxInt64}

func TestArithmeticStopsAtTheEnds(t *testing.T) {
	clamp := func(n *big.Int) int64 {
		if n.IsInt64() {
			return n.Int64()
		}
		return extremes[(n.Sign()+1)/2*(len(extremes)-1)]
	}
	for _, a := range extremes {
		for _, b := range extremes {
			x, y := big.NewInt(a), big.NewInt(b)
			got := []int64{Plus(a, b), Minus(a, b)}
			want := []int64{clamp(new(big.Int).Add(x, y)), clamp(new(big.Int).Sub(x, y))}
			if b > 0 {
				got = append(got, Product(a, b), floorDiv(a, b), FloorMod(a, b))
				want = append(want, clamp(new(big.Int).Mul(x, y)), clamp(new(big.Int).Div(x, y)), clamp(new(big.Int).Mod(x, y)))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%d and %d: got %v, want %v", a, b, got, want)
			}
		}
	}
}
