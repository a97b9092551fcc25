package aggregate_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
)

// The property tests' windows are short. These are long enough for deep trees
// and heaps, in the orders that are worst for them.
func TestOrderStatisticsOfLongWindows(t *testing.T) {
	const rowsPerPane, panes = 60, 130
	random := rand.New(rand.NewPCG(3, 4))
	orders := map[string]func(i int) int64{
		"rising":     func(i int) int64 { return int64(i) },
		"falling":    func(i int) int64 { return int64(-i) },
		"sawtooth":   func(i int) int64 { return int64(min(i%500, 500-i%500)) },
		"two values": func(int) int64 { return random.Int64N(2) },
		"random":     func(int) int64 { return random.Int64N(3000) },
	}
	for order, next := range orders {
		var rows []row
		in := aggregate.Input{Slots: make([]int32, rowsPerPane*panes), Args: []*column.Vector{column.NewVector(bigint)}}
		for i := range in.Slots {
			in.Args[0].AppendInt(next(i))
			rows = append(rows, row{x: in.Args[0].Ints[i]})
		}
		for _, c := range []struct {
			name    string
			args    []any
			options options
		}{
			{"percentile", []any{90.0}, options{"p": 90.0}}, {"med", nil, nil}, {"mode", nil, nil}, {"nunique", nil, nil},
			{"mad", nil, nil}, {"mad", []any{true}, options{"useMedian": true}},
		} {
			for _, most := range []int{10, 50} {
				call := bind(t, c.name, slices.Concat([]any{bigint}, c.args)...)
				var steps []aggregate.Step
				for pane := range panes {
					steps = append(steps, aggregate.Step{Before: int32(rowsPerPane * (pane + 1)), Seal: true, Drop: int32(min(pane/most, 1)), Emit: true})
				}
				p, out := call.NewPanes(most), column.NewVector(call.Result)
				p.Grow(1)
				p.Run(in, steps, out)
				for _, pane := range []int{most - 1, 83, panes - 1} {
					got, want := valuesIn(out)[pane], naiveAggregate(c.name, c.options, rows[rowsPerPane*(pane+1-most):rowsPerPane*(pane+1)])
					if !near(got, want, 1e-9) {
						t.Errorf("%s%v of %d %s panes = %v, want %v", c.name, c.args, most, order, got, want)
					}
				}
			}
		}
	}
}
