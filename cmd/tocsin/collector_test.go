package main

import "testing"

func TestHeadroom(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		percent       int
	}{{0, 0, 400}, {32 * mib, 32 * mib, 50}, {1600 * mib, 0, 6}, {900 * mib, 900 * mib, 33}} {
		if got := gcPercent(c.live, c.scanned); got != c.percent {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
