package grid

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tocsin/engine/clauses"
	"tocsin/engine/spec"
	"tocsin/tests/story"
)

func TestEveryTimeLiesInThePaneThatLocateGives(t *testing.T) {
	def, input := story.Define(t, spec.TimeSeries, "ON k int, ts int\nWINDOW 21\nSTEP 7\nWITH origin 3")
	options, err := clauses.NewOptions(def, input)
	if err != nil {
		t.Fatal(err)
	}
	g := Read(options, nil, true)
	for g.Right = 0; g.Right <= 1; g.Right++ {
		for at := int64(-30); at < 30; at++ {
			pane, into := g.Locate(at)
			first := g.End(pane) + g.Right
			if (g.End(pane)-3)%7 != 0 || first+into != at || into < 0 || into >= 7 || g.Last(pane, at, into) != first+6 || g.Start(first) != first-21 {
				t.Errorf("%d is %d into pane %d, which starts at %d", at, into, pane, first)
			}
		}
	}
}

func TestRunsEqualAList(t *testing.T) {
	var runs Runs
	var want []int64
	var size, next int64
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		if len(want) > 0 && random.IntN(9) < 4 {
			size, want = size+runs.DropPane(), want[1:]
		} else {
			next += 1 + random.Int64N(3)/2
			size, want = size+runs.Add(Run{next, 1}), append(want, next)
		}
		var got []int64
		for _, r := range runs.AppendAll(nil) {
			for i := range r.Count {
				got = append(got, r.First+i)
			}
		}
		if !slices.Equal(got, want) || runs.Panes() != int64(len(want)) || runs.Size() != size {
			t.Fatalf("got %v of size %d, want %v of size %d", got, runs.Size(), want, size)
		}
	}
}
