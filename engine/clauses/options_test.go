package clauses_test

import (
	"testing"

	"tocsin/engine/clauses"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/tests/story"
)

func TestHoldCountsInTheTimeColumnsUnit(t *testing.T) {
	const refused = 0
	for _, c := range []struct {
		times, hold string
		want        int64
	}{
		{"timestamp(0)", "5", 5_000_000}, {"timestamptz", "5", 5000}, {"timestamptz", "'5'", 5_000_000}, {"date", "2", 172_800_000_000},
		{"int", "5", 5}, {"int", "'Forever'", keystate.Never}, {"timestamp", "'90 minutes'", 5_400_000_000},
		{"int", "'5s'", refused}, {"timestamp", "0", refused}, {"timestamp", "'1 month'", refused}, {"date", "9999999999999", refused},
	} {
		options, err := clauses.NewOptions(story.Define(t, spec.Anomaly, "ON k int, ts "+c.times+"\nWITH hold "+c.hold))
		if err != nil {
			t.Fatal(err)
		}
		if got := options.Hold(); got != c.want || (options.Err() != nil) != (c.want == refused) {
			t.Errorf("%+v gave %d and %v", c, got, options.Err())
		}
	}
}
