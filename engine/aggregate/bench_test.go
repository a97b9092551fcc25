package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
)

// readings gives each of that many keys some rows, in turns.
func readings(call *aggregate.Call, args []any, keys, rowsEach int) aggregate.Input {
	var in aggregate.Input
	for i := range keys * rowsEach {
		in.Slots = append(in.Slots, int32(i%keys))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, arg := range call.Varying {
		v := column.NewVector(args[arg].(column.Type))
		for range in.Slots {
			switch x := 25 + 5.5*random.NormFloat64(); v.Type.Kind {
			case column.Bool:
				v.AppendBool(x > 30)
			case column.Float8:
				v.AppendFloat(x)
			case column.Text:
				v.AppendString(fmt.Sprint("state ", int(x)))
			default:
				v.AppendInt(int64(x))
			}
		}
		in.Args = append(in.Args, v)
	}
	return in
}

// slides moves every key's window on by one pane, just before the key's first row.
func slides(keys int, full bool) []aggregate.Step {
	steps := make([]aggregate.Step, keys)
	for i := range steps {
		steps[i] = aggregate.Step{Before: int32(i), Slot: int32(i), Seal: true, Emit: true}
		if full {
			steps[i].Drop = 1
		}
	}
	return steps
}

func perRow(b *testing.B, rows int, run func()) {
	for b.Loop() {
		run()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}

func BenchmarkPanes(b *testing.B) {
	const keys = 1000
	for _, c := range []struct {
		name string
		x    column.Type
		most int
	}{
		{"sum", column.Of(column.Bool), 6}, {"sum", column.Of(column.Bool), 1000}, {"sum", bigint, 6},
		{"avg", float8, 6}, {"avg", float8, 1000}, {"max", float8, 6}, {"last", float8, 6}, {"std", float8, 6},
		{"skew", float8, 6}, {"med", float8, 6}, {"med", float8, 49}, {"med", float8, 48}, {"med", float8, 1000}, {"nunique", text, 6},
	} {
		b.Run(fmt.Sprintf("%s/%s/%d", c.name, c.x, c.most), func(b *testing.B) {
			call := bind(b, c.name, c.x)
			in, out, p := readings(call, []any{c.x}, keys, 30), column.NewVector(call.Result), call.NewPanes(c.most)
			p.Grow(keys)
			for range c.most {
				rand.Shuffle(len(in.Slots), func(i, j int) { in.Slots[i], in.Slots[j] = in.Slots[j], in.Slots[i] })
				p.Run(in, slides(keys, false), out)
			}
			steps := slides(keys, true)
			perRow(b, len(in.Slots), func() {
				out.Reset()
				p.Run(in, steps, out)
			})
		})
	}
}

func BenchmarkSequences(b *testing.B) {
	const keys = 1000
	for _, c := range [][]any{
		{"prev", float8}, {"deltas", float8}, {"cumsum", float8}, {"ema", float8, 10},
		{"mavg", float8, 10}, {"mavg", float8, 1000}, {"mmed", float8, 8}, {"mmed", float8, 48}, {"mmed", float8, 49}, {"mmed", float8, 1000},
	} {
		b.Run(fmt.Sprint(c[0], c[2:]), func(b *testing.B) {
			call := bind(b, c[0].(string), c[1:]...)
			in, out, s := readings(call, c[1:], keys, 37), column.NewVector(call.Result), call.NewSequence()
			s.Grow(keys)
			for range 30 {
				s.Run(in, out)
			}
			perRow(b, len(in.Slots), func() {
				out.Reset()
				s.Run(in, out)
			})
		})
	}
}

func BenchmarkAcross(b *testing.B) {
	for _, name := range []string{"sum", "std", "max", "med"} {
		for _, keys := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(name, "/", keys), func(b *testing.B) {
				call := bind(b, name, float8)
				in, out, a := readings(call, []any{float8}, keys, 200_000/keys), column.NewVector(call.Result), call.NewAcross()
				perRow(b, len(in.Slots), func() {
					for i := range in.Slots {
						out.Reset()
						a.Set(in, i)
						a.Emit(out)
					}
				})
			})
		}
	}
}
