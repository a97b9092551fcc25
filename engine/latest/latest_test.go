package latest_test

import (
	"testing"
	"time"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/latest"
	"tocsin/engine/spec"
	"tocsin/tests/story"
)

type stateless struct{ keystate.Owner }

func (stateless) Parts() (header keystate.Part, keys []keystate.Part) { return header, nil }

func TestRecallGivesEachKeysLastRowAndKeepsNoKeyColumn(t *testing.T) {
	def, input := story.Define(t, spec.Anomaly, "ON k int, ts int, x int, s text")
	compiler := expr.NewCompiler(input, expr.Options{})
	e, err := compiler.Add(spec.Text{Value: "k + coalesce(x, 100) + length(s)"})
	if err != nil {
		t.Fatal(err)
	}
	table, _ := keystate.NewTable(def, input)
	rows, store := story.Parse(t, input, "1000|0|1|a\n2000|0|2|bbbb\n1000|0|NULL|cc\n3000|0|3|d"), keystate.NewStore(table, stateless{})
	slots := []int32{store.Add(table.Pick(rows), 0), store.Add(table.Pick(rows), 1), 0, store.Add(table.Pick(rows), 3)}
	set, frame := latest.New(e.Evidence, compiler.Program().NewFrame(nil), input, table.Columns), compiler.Program().NewFrame(nil)
	set.Grow(table.Slots())
	frame.Start(rows, slots, nil)
	set.Note(frame, 0, slots[:1])
	set.Note(frame, 1, slots[1:3])
	for slot, want := range []string{"1102", "2006", ""} {
		v, got := set.Recall(table, int32(slot)).Value(e), ""
		if !v.IsNull(0) {
			got = string(v.FormatText(nil, 0, time.UTC))
		}
		if got != want {
			t.Errorf("slot %d gives %q, want %q", slot, got, want)
		}
	}
	if parts := set.Parts("row"); len(parts) != 2 {
		t.Errorf("%d columns are kept, not x and s", len(parts))
	}
}
