package keystate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// The table is checked against a list, while keys come and go.
func TestKeysKeepTheirSlotsAndOrder(t *testing.T) {
	for _, kinds := range [][]column.Kind{{column.Int8}, {column.Text}, {column.Float8}, {column.Text, column.Int4}} {
		var def spec.Definition
		var schema column.Schema
		for i, kind := range kinds {
			name := fmt.Sprint("c", i)
			def.Keys, schema = append(def.Keys, spec.Text{Value: name}), append(schema, column.Column{Name: name, Type: column.Of(kind)})
		}
		keys, err := NewTable(&def, schema)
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
				want[row], added[row] = keys.add(keys.Pack(rows, row), keys.lastRank+1), turn
			} else {
				keys.remove(want[row])
				keys.release(want[row])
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

func TestTimersAreDueAtTheEarliestTimeSet(t *testing.T) {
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
		if got := slices.Sorted(slices.Values(timers.TakeDue(nil, now))); !slices.Equal(got, want) {
			t.Fatalf("at %d: got %v, want %v", now, got, want)
		}
	}
}
