package where_test

import (
	"slices"
	"testing"

	"tocsin/engine/clauses"
	"tocsin/engine/keystate"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/tests/story"
)

type stateless struct{ keystate.Owner }

func (stateless) Parts() (header keystate.Part, keys []keystate.Part) { return header, nil }

func TestKnownAndNewKeysMeetTheirOwnLimits(t *testing.T) {
	def, input := story.Define(t, spec.Anomaly, "LOOKUP limits 1 k int, top int\nWHERE x < top")
	options, err := clauses.NewOptions(def, input)
	if err != nil {
		t.Fatal(err)
	}
	compiler, err := options.Compiler(input, options.Language())
	if err != nil {
		t.Fatal(err)
	}
	options.Lookups.Stores()
	options.Lookups.Edit([]spec.TableEdit{{Rows: story.Parse(t, def.Lookups[0].Columns, "1|10\n2|20")}})
	keys := lookup.NewKeys(options.Lookups, options.Keys)
	rows := story.Parse(t, input, "1|NULL|0\n1|NULL|15\n2|NULL|15\n1|NULL|5\n3|NULL|5\n2|NULL|25\n1|NULL|NULL")
	keys.Attach(keystate.NewStore(options.Keys, stateless{}).Add(options.Keys.Pick(rows), 0))

	slots := make([]int32, rows.Len()-1)
	options.Keys.FindAll(options.Keys.Pick(rows), 1, slots)
	where.NewFilter(options.Where, compiler.Program(), keys).Exclude(rows, options.Keys.Pick(rows), 1, slots)
	if want := []int32{where.Excluded, keystate.NoSlot, 0, where.Excluded, where.Excluded, where.Excluded}; !slices.Equal(slots, want) {
		t.Errorf("got %v, want %v", slots, want)
	}
}
