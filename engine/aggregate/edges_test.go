package aggregate_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func ints(values ...any) *column.Vector   { return vectorOf(bigint, values...) }
func floats(values ...any) *column.Vector { return vectorOf(float8, values...) }

// evaluate takes vectors for the arguments that vary.
func evaluate(t *testing.T, name string, args ...any) []any {
	t.Helper()
	args = slices.Clone(args)
	var vectors []*column.Vector
	for i, arg := range args {
		if v, ok := arg.(*column.Vector); ok {
			args[i], vectors = v.Type, append(vectors, v)
		}
	}
	return overOneKey(bind(t, name, args...), vectors...)
}

func TestEdges(t *testing.T) {
	const most, least, largest = math.MaxInt64, math.MinInt64, math.MaxFloat64
	inf := math.Inf(1)
	seconds, millis := column.Type{Kind: column.Timestamp}, column.Of(column.TimestampTZ)
	for _, c := range []struct {
		name string
		args []any
		want *column.Vector
	}{
		{"sum", []any{ints(most, most, -most)}, ints(most)},
		{"sum", []any{ints(most, 1)}, ints(nil)},
		{"sum", []any{floats(largest, largest)}, floats(nil)},
		{"sum", []any{floats(largest, largest, -largest)}, floats(largest)},
		{"sum", []any{floats(-largest, -largest, inf)}, floats(inf)},
		{"sum", []any{floats(inf, -inf)}, floats(nil)},
		{"sum", []any{floats(1e18, 0.5, -1e18)}, floats(0.5)},
		{"msum", []any{floats(inf, 1e300, 0.25, 0.5), 2}, floats(nil, inf, 1e300, 0.75)},
		{"sum2", []any{floats(1e200)}, floats(nil)},
		{"avg", []any{ints(3, 4, 5)}, floats(4.0)},
		{"avg", []any{ints(least, least)}, floats(-0x1p63)},
		{"avg", []any{vectorOf(column.Of(column.Interval), -1, -2)}, ints(-2)},
		{"prod", []any{ints(most, most, 0)}, ints(0)},
		{"prod", []any{ints(1<<62, -2)}, ints(least)},
		{"prod", []any{ints(1<<62, 2)}, ints(nil)},
		{"prod", []any{floats(0x1p1000, 0x1p1000, 0x1p-1000)}, floats(0x1p1000)},
		{"std", []any{ints(1, 2, 3)}, floats(1.0)},
		{"varp", []any{floats(inf)}, floats(nil)},
		{"max", []any{floats(-inf)}, floats(-inf)},
		{"med", []any{floats(-largest, largest)}, floats(0.0)},
		{"med", []any{floats(1.0, inf)}, floats(inf)},
		{"mad", []any{floats(-largest, largest)}, floats(largest)},
		{"quantile", []any{ints(slices.Concat(slices.Repeat([]any{0}, 29), slices.Repeat([]any{1}, 72))...), 0.29, "lower"}, floats(1.0)},
		{"nunique", []any{floats(0.0, math.Copysign(0, -1))}, ints(1)},
		{"mode", []any{ints(9, 9, 2, 2, 1)}, ints(2)},
		{"firstNot", []any{vectorOf(column.Of(column.Float4), float64(float32(40.1)), 2.0), 40.1}, floats(2.0)},
		{"firstNot", []any{ints(0, 1), 0.5}, ints(0)},
		{"lastNot", []any{vectorOf(column.Of(column.Date), 5, 1), "1970-01-02"}, ints(5)},
		{"deltas", []any{vectorOf(column.Of(column.Int2), -30000, 30000)}, ints(nil, 60000)},
		{"deltas", []any{vectorOf(seconds, 5, 7, column.InfiniteTimestamp)}, ints(nil, 2, nil)},
		{"ema", []any{floats(1.0, inf, 1.0), 2}, floats(nil, inf, inf)},
		{"tmcount", []any{vectorOf(seconds, 0, 1_000_000, 2_000_000), ints(1, 1, 1), 2}, ints(1, 2, 2)},
		{"tmcount", []any{vectorOf(millis, 0, 1000, 2000), ints(1, 1, 1), 2}, ints(1, 2, 2)},
		{"tmsum", []any{ints(least, most), ints(1, 2), most}, ints(1, 2)},
		// No time, a small step back, and a wild time followed by sane ones.
		{"tmsum", []any{ints(10, nil, 9, 12, 13), ints(1, 2, 4, 8, 16), 3}, ints(1, nil, 5, 13, 24)},
		{"tmsum", []any{ints(1, 9999, 2, 3, 5), ints(1, 2, 4, 8, 16), 3}, ints(1, 2, 4, 12, 24)},
		{"tmove", []any{ints(10, nil, 9, 13, 1, 4), ints(1, 2, 3, 4, 5, 6), 3}, ints(nil, nil, nil, 3, nil, 5)},
	} {
		if got, want := evaluate(t, c.name, c.args...), valuesIn(c.want); !identical(got, want) {
			t.Errorf("%s%v = %v, want %v", c.name, c.args, got, want)
		}
	}
}

func TestConstantSeries(t *testing.T) {
	for _, x := range []float64{0.1, float64(float32(40.1)), -1e18 / 3, math.MaxFloat64, math.SmallestNonzeroFloat64, 1e-300} {
		v := floats(slices.Repeat([]any{x}, 1003)...)
		for name, c := range map[string]struct {
			options []any
			want    float64
		}{
			"avg": {nil, x}, "cumavg": {nil, x}, "mavg": {[]any{49}, x}, "med": {nil, x}, "ema": {[]any{7}, x}, "ewmMean": {[]any{0.3}, x},
			"std": {nil, 0}, "cumstd": {nil, 0}, "mstd": {[]any{49}, 0}, "mad": {nil, 0}, "ewmStd": {[]any{0.3}, 0},
		} {
			got := evaluate(t, name, append([]any{v}, c.options...)...)
			for i := min(len(got)-1, 50); i < len(got); i++ {
				if got[i] != c.want {
					t.Fatalf("%s of %v is %v at result %d, want %v", name, x, got[i], i, c.want)
				}
			}
		}
	}
}

func TestDeviationAfterAnOutlierInALongPane(t *testing.T) {
	const n, x = 1_000_000, 1234.1
	v := &column.Vector{Type: float8, Floats: slices.Repeat([]float64{x}, n)}
	v.Floats[0] = 0
	want := x / math.Sqrt(n)
	for _, name := range []string{"std", "cumstd"} {
		if got := evaluate(t, name, v); !near(got[len(got)-1], want, want*1e-9) {
			t.Errorf("%s = %v, want %v", name, got[len(got)-1], want)
		}
	}
}

func TestRefusals(t *testing.T) {
	date := column.Of(column.Date)
	for _, c := range []struct {
		name string
		args []any
		code sqlerr.Code
		// place counts the argument at fault from 1.
		place int
	}{
		{"sum", nil, "42883", 0},
		{"sum", []any{float8, 1}, "42883", 2},
		{"msum", []any{float8}, "42883", 1},
		{"avg", []any{text}, "42804", 1},
		{"corr", []any{float8, date}, "42804", 2},
		{"percentile", []any{float8, 101}, "42P17", 2},
		{"percentile", []any{float8, float8}, "42P17", 2},
		{"percentile", []any{float8, nil}, "42P17", 2},
		{"percentile", []any{float8, "5"}, "42804", 2},
		{"quantile", []any{float8, 0.5, "best"}, "42P17", 3},
		{"firstNot", []any{float8, "many"}, "42804", 2},
		{"skew", []any{float8, 2}, "42804", 2},
		{"move", []any{float8, -1}, "0A000", 2},
		{"deltas", []any{float8, -1}, "0A000", 2},
		{"percentChange", []any{float8, -1}, "0A000", 2},
		{"lag", []any{float8, 102401}, "42P17", 2},
		{"mavg", []any{float8, 1}, "42P17", 2},
		{"mavg", []any{float8, 102401}, "42P17", 2},
		{"mavg", []any{float8, 2.5}, "42804", 2},
		{"mavg", []any{float8, 3, 4}, "42P17", 3},
		{"tmavg", []any{float8, float8, 3}, "42804", 1},
		{"tmavg", []any{bigint, float8, "3s"}, "42804", 3},
		{"tmavg", []any{bigint, float8, 0}, "42P17", 3},
		{"tmavg", []any{date, float8, "36 hours"}, "42P17", 3},
		{"tmavg", []any{date, float8, "1 month"}, "42P17", 3},
		{"tmavg", []any{column.Of(column.Timestamp), float8, math.MaxInt64}, "42P17", 3},
		{"ewmMean", []any{float8}, "42P17", 1},
		{"ewmMean", []any{float8, 1, 2}, "42P17", 3},
		{"ewmMean", []any{float8, nil, nil, nil, 0}, "42P17", 5},
	} {
		_, err := check(c.name, c.args...)
		if err == nil {
			t.Errorf("%s%v is accepted", c.name, c.args)
			continue
		}
		if e := sqlerr.From(err); e.Code != c.code || e.Position != 10*c.place || !strings.Contains(e.Hint, aggregate.Lookup(c.name).Signature) {
			t.Errorf("%s%v: %#v, want %s at argument %d", c.name, c.args, e, c.code, c.place)
		}
	}
}

// Whatever Check accepts must run.
func TestAnyArgumentsAreRefusedOrRun(t *testing.T) {
	choices := []any{float8, bigint, text, column.Of(column.Date), column.Of(column.Interval), nil, 3, 0.5, "1 day", true}
	var try func(name string, args []any)
	try = func(name string, args []any) {
		if call, err := check(name, args...); err == nil && len(call.Varying) > 0 {
			var vectors []*column.Vector
			for _, i := range call.Varying {
				kind, varies := args[i].(column.Type)
				if !varies {
					return
				}
				x := [...]any{column.IntClass: 1, column.FloatClass: 1.0, column.BytesClass: "a"}[kind.Kind.Class()]
				vectors = append(vectors, vectorOf(kind, x, nil, x, x))
			}
			if got := overOneKey(call, vectors...); len(got) != 1 && len(got) != 4 {
				t.Errorf("%s%v = %v", name, args, got)
			}
		}
		if len(args) < 3 {
			for _, arg := range choices {
				try(name, append(slices.Clip(args), arg))
			}
		}
	}
	for _, f := range aggregate.Functions() {
		try(strings.ToUpper(f.Name), nil)
	}
	if f := aggregate.Lookup("next"); f != nil {
		t.Errorf("next is %s", f.Signature)
	}
}

func TestCountOfRows(t *testing.T) {
	call := bind(t, "count")
	p, out := call.NewPanes(1), column.NewVector(call.Result)
	p.Grow(1)
	in := aggregate.Input{Slots: make([]int32, 4), Filter: vectorOf(column.Of(column.Bool), true, nil, false, true)}
	p.Run(in, nil, out)
	p.Run(aggregate.Input{}, []aggregate.Step{{Seal: true, Emit: true}, {Drop: 1, Emit: true}}, out)
	if got := valuesIn(out); !identical(got, valuesIn(ints(2, 0))) {
		t.Errorf("got %v, want 2 and 0", got)
	}
}
