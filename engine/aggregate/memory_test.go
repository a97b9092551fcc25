package aggregate_test

import (
	"fmt"
	"runtime"
	"testing"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryOfManyKeys(t *testing.T) {
	const keys, most = 100_000, 6
	var states []aggregate.Panes
	before := liveBytes()
	for _, c := range [][]any{{"sum", column.Of(column.Bool)}, {"sum", column.Of(column.Bool)}, {"avg", float8}} {
		call := bind(t, c[0].(string), c[1])
		p, in := call.NewPanes(most), readings(call, c[1:], keys, 1)
		for n := range keys / 1000 {
			p.Grow(1000 * (n + 1))
		}
		for pane := range 2 * most {
			p.Run(in, slides(keys, pane >= most), column.NewVector(call.Result))
		}
		states = append(states, p)
	}
	measured, estimated := liveBytes()-before, int64(0)
	for _, p := range states {
		estimated += p.Memory()
	}
	t.Logf("%d bytes a key, estimated as %d", measured/keys, estimated/keys)
	if measured > 520*keys || max(measured-estimated, estimated-measured) > measured/10 {
		t.Error("want at most 520, and an estimate within a tenth")
	}
}

func TestMemoryFollowsWhatIsHeld(t *testing.T) {
	const keys, small = 100, 600
	for _, c := range [][]any{{"std", float8}, {"med", float8}, {"mode", text}, {"mstd", float8, 102400}, {"mmed", float8, 102400}, {"move", text, 102400}} {
		call := bind(t, c[0].(string), c[1:]...)
		in, out := readings(call, c[1:], keys, 1), column.NewVector(call.Result)
		var state aggregate.State
		var run func()
		if call.NewPanes != nil {
			p := call.NewPanes(100_000)
			state, run = p, func() { p.Run(in, slides(keys, false), out) }
		} else {
			s := call.NewSequence()
			state, run = s, func() { s.Run(in, out) }
		}
		state.Grow(keys)
		run()
		first := state.Memory()
		for range 500 {
			run()
		}
		full := state.Memory()
		for slot := range int32(keys) {
			state.Clear(slot)
		}
		if cleared := state.Memory(); first > small*keys || full < 500*8*keys || cleared > first {
			t.Errorf("%v: a key takes %d bytes for one row, %d for 501 and %d when cleared", c, first/keys, full/keys, cleared/keys)
		}
	}
}

func TestMemoryCountsText(t *testing.T) {
	const keys, size = 100, 1000
	x, times := column.NewVector(text), column.NewVector(bigint)
	var slots []int32
	for slot := range int32(keys) {
		x.AppendString(fmt.Sprintf("%*d", size, slot))
		times.AppendInt(1)
		slots = append(slots, slot)
	}
	in := aggregate.Input{Slots: slots, Args: []*column.Vector{x}}
	estimates := map[string]int64{}
	for _, name := range []string{"max", "mode"} {
		across := bind(t, name, text).NewAcross()
		for i := range slots {
			across.Set(in, i)
		}
		estimates[name] = across.Memory()
	}
	prev, tmove := bind(t, "prev", text).NewSequence(), bind(t, "tmove", bigint, text, 5).NewSequence()
	prev.Grow(keys)
	prev.Run(in, column.NewVector(text))
	tmove.Grow(keys)
	tmove.Run(aggregate.Input{Slots: slots, Args: []*column.Vector{times, x}}, column.NewVector(text))
	estimates["prev"], estimates["tmove"] = prev.Memory(), tmove.Memory()
	for name, estimate := range estimates {
		if estimate < keys*size || estimate > 2*keys*size {
			t.Errorf("%s estimates %d bytes for %d of text", name, estimate, keys*size)
		}
	}
}
