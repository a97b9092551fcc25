package generate_test

import (
	"testing"

	"tocsin/tests/dialect/generate"
)

func TestASeedGivesOneQuery(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(2000) {
		q := generate.New(seed)
		if again := generate.New(seed); again != q {
			t.Fatalf("seed %d gave\n%v and then\n%v", seed, q, again)
		}
		seen[q.SQL] = true
	}
	if len(seen) < 1900 {
		t.Errorf("2,000 seeds gave only %d queries", len(seen))
	}
}
