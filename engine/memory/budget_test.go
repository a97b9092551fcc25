package memory

import (
	"testing"

	"tocsin/engine/spec"
)

func TestThoseAboveTheirShareGiveWay(t *testing.T) {
	b := NewBudget(1600)
	large, small := b.Account(), b.Account()
	for _, step := range []struct {
		large, small       int64
		forLarge, forSmall spec.Limit
	}{
		{1500, 100, spec.Unlimited, spec.Unlimited},
		{1550, 100, spec.NoNewKeys, spec.Unlimited},
		{1550, 240, spec.NoGrowth, spec.Unlimited},
		{1550, 260, spec.NoGrowth, spec.NoGrowth},
		{1900, 10, spec.NoGrowth, spec.Unlimited},
		{0, 1600, spec.Unlimited, spec.Unlimited},
	} {
		large.Hold(step.large)
		small.Hold(step.small)
		if large.Limit() != step.forLarge || small.Limit() != step.forSmall {
			t.Errorf("%+v: the limits are %d and %d", step, large.Limit(), small.Limit())
		}
	}
}

func TestTrialsShareWhatLiveEnginesLeave(t *testing.T) {
	b := NewBudget(1600)
	live, large, small := b.Account(), b.Trial(0), b.Trial(0)
	live.Hold(800)
	large.Hold(700)
	small.Hold(150)
	if large.Fits() || !small.Fits() || live.Limit() != spec.Unlimited {
		t.Error("it is not the larger trial alone that gives way")
	}
	large.Close()
	live.Hold(1600)
	if small.Fits() || small.Room() != 100 || b.Trial(500).Room() != 500 {
		t.Errorf("beside full engines there is room for %d", small.Room())
	}
}

func TestASmallMachineLeavesEnginesLess(t *testing.T) {
	for machine, want := range map[int64]int64{1024: 256, 2048: 512, 2560: 1024, 3072: 1536, 16384: 8192} {
		if got := DefaultLimit(machine<<20) >> 20; got != want {
			t.Errorf("of %d MiB, engines get %d", machine, got)
		}
	}
}
