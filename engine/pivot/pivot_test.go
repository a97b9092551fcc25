package pivot_test

import (
	"testing"

	"tocsin/engine/pivot"
	"tocsin/engine/spec"
	"tocsin/tests/story"
)

func TestStories(t *testing.T) { story.Run(t, spec.Pivot, pivot.New) }

func TestRandomHistories(t *testing.T) {
	const common = "PIVOT ts x\nWITH max_ahead 600\nTAG 1\nTAG 2\nTAG 3\nTAG 4\nTAG 5\nTAG 6\nTAG 7\nTAG 8\n"
	story.Random(t, spec.Pivot, pivot.New,
		common+"TAG 9\nTAG 10\nWITH tolerance 3\nWITH key_ttl 40",
		common+"TAG 11\nWITH settle 4\nWITH max_age 30\nWITH max_keys 10",
		common+"WHERE x + k <> 5")
}
