package window

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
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
			got := []int64{plus(a, b), minus(a, b)}
			want := []int64{clamp(new(big.Int).Add(x, y)), clamp(new(big.Int).Sub(x, y))}
			if b > 0 {
				got = append(got, product(a, b), floorDiv(a, b), floorMod(a, b))
				want = append(want, clamp(new(big.Int).Mul(x, y)), clamp(new(big.Int).Div(x, y)), clamp(new(big.Int).Mod(x, y)))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%d and %d: got %v, want %v", a, b, got, want)
			}
		}
	}
}

// The table is checked against a list, while keys come and go.
func TestKeysKeepTheirSlotsAndOrder(t *testing.T) {
	for _, kinds := range [][]column.Kind{{column.Int8}, {column.Text}, {column.Float8}, {column.Text, column.Int4}} {
		var def spec.Definition
		var schema column.Schema
		for i, kind := range kinds {
			name := fmt.Sprint("c", i)
			def.Keys, schema = append(def.Keys, spec.Text{Value: name}), append(schema, column.Column{Name: name, Type: column.Of(kind)})
		}
		keys, err := NewKeys(&def, schema)
		if err != nil {
			t.Fatal(err)
		}
		// Row 0 is NULL, and row 1 is 0 or empty.
		const distinct = 40_000
		rows := column.NewBatch(schema)
		for _, v := range rows.Columns {
			v.AppendNull()
			for n := range distinct - 1 {
				text := fmt.Sprint(n)
				if v.Type.Kind == column.Text {
					text = strings.Repeat(text, min(n, 1+n%50))
					text += strings.Repeat("-", min(n, n%50))
				}
				if err := v.ParseText([]byte(text), nil); err != nil {
					t.Fatal(err)
				}
			}
		}
		random := rand.New(rand.NewPCG(1, 2))
		want, added := slices.Repeat([]int32{NoSlot}, distinct), make([]int, distinct)
		for turn := range 3 * distinct {
			if row := random.IntN(min(turn+1, distinct)); want[row] == NoSlot {
				want[row], added[row] = keys.Add(rows, row), turn
			} else {
				keys.Remove(want[row])
				want[row] = NoSlot
			}
		}
		got := make([]int32, distinct)
		if keys.FindAll(rows, 0, got); !slices.Equal(got, want) {
			t.Fatalf("%v: keys have lost their slots", kinds)
		}
		turns := map[int32]int{}
		for row, slot := range want {
			if slot != NoSlot {
				turns[slot] = added[row]
			}
		}
		ordered := keys.Ordered()
		if len(ordered) != len(turns) || !slices.IsSortedFunc(ordered, func(a, b int32) int { return turns[a] - turns[b] }) {
			t.Errorf("%v: keys are not in the order first seen", kinds)
		}
		if keys.Slots() > distinct {
			t.Errorf("%v: %d slots for %d keys", kinds, keys.Slots(), distinct)
		}
	}
}

func TestTimersRingAtTheEarliestTimeSet(t *testing.T) {
	var timers Timers
	random := rand.New(rand.NewPCG(3, 4))
	due := slices.Repeat([]int64{Never}, 200)
	for now := range int64(2000) {
		for range 5 {
			slot, at := random.Int32N(200), now+random.Int64N(100)
			timers.Set(slot, at)
			due[slot] = min(due[slot], at)
		}
		var want []int32
		for slot, at := range due {
			if at <= now {
				want, due[slot] = append(want, int32(slot)), Never
			}
		}
		if got := slices.Sorted(slices.Values(timers.Ring(nil, now))); !slices.Equal(got, want) {
			t.Fatalf("at %d: got %v, want %v", now, got, want)
		}
	}
}
