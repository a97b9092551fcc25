package pgtree

import (
	"slices"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"
)

func TestWalkReachesEveryConstant(t *testing.T) {
	parsed, err := pg.Parse("SELECT 1, f('a', (SELECT 2.5)) FROM t WHERE true OR NULL")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	Walk(parsed, func(c *pg.A_Const) {
		if text, ok := ConstantText(&pg.Node{Node: &pg.Node_AConst{AConst: c}}); ok {
			got = append(got, text)
		}
	})
	if slices.Sort(got); !slices.Equal(got, []string{"1", "2.5", "a", "true"}) {
		t.Errorf("got %q", got)
	}
}
