package lookup_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tocsin/engine/keystate"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/tests/story"
)

// stateless owns keys that have nothing but their looked-up values.
type stateless struct{ keystate.Owner }

func (stateless) Parts() (header keystate.Part, keys []keystate.Part) { return header, nil }

// A chain of two lookups is checked against two maps. An edit must name every key whose
// values it changes, and none that does not use the row.
func TestAnEditFindsJustTheKeysThatItConcerns(t *testing.T) {
	const keyCount, sites = 200, 10
	def, input := story.Define(t, spec.Anomaly, "LOOKUP devices 1 k bigint, site int\nLOOKUP limits 1 site int, top int")
	table, _ := keystate.NewTable(def, input)
	tables, err := lookup.Bind(def, table.Columns)
	if err != nil {
		t.Fatal(err)
	}
	top, _, _ := tables.Find("", spec.Text{Value: "top"})
	tables.Stores()
	keys, store := lookup.NewKeys(tables, table), keystate.NewStore(table, stateless{})
	for k := range keyCount {
		slot := store.Add(story.Parse(t, table.Columns, fmt.Sprint(k)), 0)
		keys.Attach(slot)
		keys.SetSent(slot, true)
	}
	random, rows := rand.New(rand.NewPCG(1, 2)), [2]map[int64]int64{{}, {}}
	for turn := range int64(1000) {
		edit := spec.TableEdit{Lookup: random.IntN(2), Kind: spec.EditKind(random.IntN(5) / 4)}
		key, value := random.Int64N(keyCount), 1+random.Int64N(sites)
		if edit.Lookup == 1 {
			key, value = value, 1+turn
		}
		edit.Rows = column.NewBatch(def.Lookups[edit.Lookup].Columns)
		edit.Rows.AppendValues(key, value)
		rows[edit.Lookup][key] = value
		if edit.Kind == spec.RowsDeleted {
			delete(rows[edit.Lookup], key)
		}
		for _, slot := range keys.Edit([]spec.TableEdit{edit}) {
			if uses := []int64{int64(slot), rows[0][int64(slot)]}; uses[edit.Lookup] != key {
				t.Fatalf("turn %d: key %d does not use row %d of lookup %d", turn, slot, key, edit.Lookup)
			}
			keys.Refresh(slot)
		}
		var got, want []int64
		for slot := range int32(keyCount) {
			got, want = append(got, keys.Length(top, slot)), append(want, rows[1][rows[0][int64(slot)]])
		}
		matched := len(slices.DeleteFunc(slices.Clone(want), func(top int64) bool { return top == 0 }))
		if !slices.Equal(got, want) || keys.Unmatched() != int64(keyCount-matched) {
			t.Fatalf("turn %d: got %v with %d unmatched, want %v", turn, got, keys.Unmatched(), want)
		}
	}
}
