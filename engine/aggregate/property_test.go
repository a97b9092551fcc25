package aggregate_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

const keys = 3

// series is a kind of column to draw values from.
type series struct {
	name string
	kind column.Kind
	draw func(*rand.Rand) any
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

var (
	finiteSeries = []series{
		{"small integers", column.Int4, func(r *rand.Rand) any { return r.Int64N(9) - 3 }},
		{"booleans", column.Bool, func(r *rand.Rand) any { return r.Int64N(2) }},
		{"readings", column.Float8, func(r *rand.Rand) any { return float64(r.IntN(6000)-1000) / 100 }},
		{"a large offset", column.Float8, func(r *rand.Rand) any { return 1e9 + r.Float64() }},
		{"a stuck reading", column.Float8, func(r *rand.Rand) any { return oneOf(r, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.3) }},
	}
	spikes = series{"spikes", column.Float8, func(r *rand.Rand) any {
		return oneOf(r, 0.1, 0.2, 0.7, -1.3, 2.5, 40.1, 3, 0, 7, 1e18, 1e18, oneOf(r, math.Inf(1), math.Inf(-1), 5))
	}}
	largeIntegers = series{"large integers", column.Int8, func(r *rand.Rand) any {
		return oneOf[int64](r, math.MaxInt64, math.MinInt64, -1, 0, 1, 2, r.Int64(), -r.Int64(), 1<<53+1, 1<<31)
	}}
	words = series{"words", column.Text, func(r *rand.Rand) any { return oneOf(r, "", "a", "ab", "b", "B", "é", "zzz") }}

	takesAnyType = strings.Fields(`min max count size first last firstNot lastNot mode nunique atImax atImin prev move lag
		ffill cummax cummin cumcount mmax mmin mfirst mlast mcount tmmax tmmin tmcount tmfirst tmlast tmove`)
	exactOnIntegers = strings.Fields("sum prod avg mean cumsum cumprod cumavg msum mavg tmsum tmavg deltas cumPositiveStreak")
)

// trial is a call with drawn arguments.
type trial struct {
	*rapid.T
	name    string
	call    *aggregate.Call
	options options
	timed   bool
	columns []series
	random  *rand.Rand
	nulls   float64
}

func drawTrial(t *rapid.T, f *aggregate.Function) *trial {
	tr := &trial{T: t, name: f.Name, options: options{}}
	tr.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
	tr.nulls = rapid.SampledFrom([]float64{0, 0.1, 0.6}).Draw(t, "share of NULLs")
	choices := slices.Clone(finiteSeries)
	if !strings.HasPrefix(f.Name, "e") {
		choices = append(choices, spikes)
	}
	if slices.Contains(takesAnyType, f.Name) {
		choices = append(choices, words, largeIntegers)
	} else if slices.Contains(exactOnIntegers, f.Name) {
		choices = append(choices, largeIntegers)
	}
	var args []any
	required := len(parameterNames(f)) - strings.Count(f.Signature, "[")
	rate := rapid.SampledFrom([]string{"com", "span", "halfLife", "alpha"}).Draw(t, "rate")
	for _, name := range parameterNames(f) {
		switch {
		case name == "t":
			tr.timed, args = true, append(args, bigint)
		case name == "x", name == "y", name == "v", name == "w" && !f.IsSequence, name == "k" && len(args) == 0:
			s := choices[rapid.IntRange(0, len(choices)-1).Draw(t, name)]
			t.Logf("%s is %s", name, s.name)
			tr.columns, args = append(tr.columns, s), append(args, column.Of(s.kind))
		default:
			var x any
			if optional := len(args) >= required; !optional || name == rate || rapid.Bool().Draw(t, name+" is set") {
				x = tr.drawOption(name, rate)
			}
			if args = append(args, x); x != nil {
				tr.options[name] = x
			}
		}
	}
	tr.call = bind(t, f.Name, args...)
	if len(tr.columns) == 2 {
		tr.options["pair"] = true
	}
	if tr.options["zero"] = 0.0; tr.call.Result == bigint {
		tr.options["zero"] = int64(0)
	}
	return tr
}

func (t *trial) drawOption(name, rate string) any {
	switch name {
	case "k":
		return t.columns[0].draw(t.random)
	case "p":
		return float64(rapid.IntRange(0, 100).Draw(t.T, name))
	case "q":
		return float64(rapid.IntRange(0, 16).Draw(t.T, name)) / 16
	case "how":
		return rapid.SampledFrom([]string{"linear", "lower", "higher", "midpoint", "nearest"}).Draw(t.T, name)
	case "w":
		return rapid.SampledFrom([]int64{2, 3, 5, 9, 20, 50}).Draw(t.T, name)
	case "n":
		return rapid.Int64Range(0, 12).Draw(t.T, name)
	case "limit", "minPeriods":
		return rapid.Int64Range(1, option(t.options, "w", int64(3))).Draw(t.T, name)
	case rate:
		if name == "alpha" {
			return rapid.SampledFrom([]float64{0.05, 0.5, 1}).Draw(t.T, name)
		}
		return rapid.SampledFrom([]float64{1, 2.5, 10}).Draw(t.T, name)
	case "com", "span", "halfLife", "alpha":
		return nil
	}
	return rapid.Bool().Draw(t.T, name)
}

func (t *trial) drawRow() row {
	values := make([]any, 2)
	for i, s := range t.columns {
		if t.random.Float64() >= t.nulls {
			values[i] = s.draw(t.random)
		}
	}
	return row{x: values[0], y: values[1]}
}

// event is a row, or else a step, or else a key forgotten.
type event struct {
	slot   int32
	row    *row
	filter any
	step   *aggregate.Step
}

// input makes an Input of the events' rows, and lists their steps.
func (t *trial) input(events []event, filtered bool) (in aggregate.Input, steps []aggregate.Step) {
	var times, xs, ys, filter []any
	for _, e := range events {
		if e.step != nil {
			step := *e.step
			step.Slot, step.Before = e.slot, int32(len(in.Slots))
			steps = append(steps, step)
			continue
		}
		in.Slots = append(in.Slots, e.slot)
		times, xs, ys, filter = append(times, e.row.t), append(xs, e.row.x), append(ys, e.row.y), append(filter, e.filter)
	}
	if t.timed {
		in.Args = append(in.Args, vectorOf(bigint, times...))
	}
	for i, s := range t.columns {
		in.Args = append(in.Args, vectorOf(column.Of(s.kind), [][]any{xs, ys}[i]...))
	}
	if filtered {
		in.Filter = vectorOf(column.Of(column.Bool), filter...)
	}
	return in, steps
}

// play runs the events in as few calls as it can or, if rough, in random
// pieces, between which the state may be saved and loaded into a new one.
func (t *trial) play(events []event, filtered, rough bool, fresh func() aggregate.State) []any {
	out, state := column.NewVector(t.call.Result), fresh()
	for len(events) > 0 {
		if e := events[0]; e.row == nil && e.step == nil {
			state.Grow(keys)
			state.Clear(e.slot)
			events = events[1:]
			continue
		}
		n := 0
		for n < len(events) && (events[n].row != nil || events[n].step != nil) {
			state.Grow(int(events[n].slot) + 1)
			if n++; rough && t.random.IntN(6) == 0 {
				break
			}
		}
		in, steps := t.input(events[:n], filtered)
		if p, ok := state.(aggregate.Panes); ok {
			p.Run(in, steps, out)
		} else {
			state.(aggregate.Sequence).Run(in, out)
		}
		if events = events[n:]; rough && t.random.IntN(3) == 0 {
			state = t.reload(state, fresh())
		}
	}
	return valuesIn(out)
}

func save(state aggregate.State) (b []byte) {
	state.Grow(keys)
	for slot := range int32(keys) {
		b = state.Save(b, slot)
	}
	return b
}

func load(state aggregate.State, b []byte) *pack.Reader {
	state.Grow(keys)
	r := pack.NewReader(b)
	for slot := range int32(keys) {
		state.Load(r, slot)
	}
	return r
}

func (t *trial) reload(from, to aggregate.State) aggregate.State {
	if r := load(to, save(from)); r.Err() != nil || r.Remaining() > 0 {
		t.Fatalf("loading left %d bytes, and the error %v", r.Remaining(), r.Err())
	}
	return to
}

// verify plays the events smoothly and roughly, then on a damaged copy of the
// state they lead to, which may give anything but must not panic.
func (t *trial) verify(events []event, filtered bool, fresh func() aggregate.State, want []any, windows [][]row) {
	var last aggregate.State
	got := t.play(events, filtered, false, func() aggregate.State { last = fresh(); return last })
	if len(got) != len(want) {
		t.Fatalf("%d results, want %d", len(got), len(want))
	}
	for i := range want {
		t.expect(got[i], want[i], windows[i])
	}
	if again := t.play(events, filtered, true, fresh); !identical(got, again) {
		t.Fatalf("in pieces the results are\n%v, and at once\n%v", again, got)
	}
	damaged := save(last)
	for range 3 {
		damaged[t.random.IntN(len(damaged))] = oneOf(t.random, 0, 1, 0xff, byte(t.random.Uint32()))
	}
	t.play(events, filtered, false, func() aggregate.State {
		state := fresh()
		load(state, damaged)
		return state
	})
}

// expect allows for rounding in proportion to the result and to the rows that
// are in its window, and never to those that have left.
func (t *trial) expect(got, want any, window []row) {
	var tolerance float64
	if w, ok := want.(float64); ok {
		var largest, spread [2]float64
		for i := range t.columns {
			var xs []float64
			for _, r := range window {
				if x := []any{r.x, r.y}[i]; x != nil && t.columns[i].kind != column.Text && !math.IsInf(asFloat(x), 0) {
					xs = append(xs, asFloat(x))
				}
			}
			if len(xs) > 0 {
				largest[i], spread[i] = max(slices.Max(xs), -slices.Min(xs)), slices.Max(xs)-slices.Min(xs)
			}
		}
		tolerance = 1e-11*math.Abs(w) + 1e-300
		switch name := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(t.name, "t"), "cum"), "m"); name {
		case "sum", "avg", "ean":
			if tolerance = 1e-29 * largest[0]; t.columns[0].kind == column.Float8 {
				tolerance += 0x1p-52 * math.Abs(w)
			}
		case "skew", "kurtosis", "corr":
			tolerance += 1e-11
		case "covar":
			tolerance += 1e-13 * spread[0] * spread[1]
		case "beta":
			tolerance += 1e-12 * spread[0] / spread[1]
		case "wsum", "wavg":
			tolerance += 1e-28 * largest[0] * largest[1]
		case "percentile", "quantile", "ed", "med", "edian", "ema", "ewmMean":
			tolerance += 1e-14 * largest[0]
		case "ewmStd":
			tolerance += 1e-13 * largest[0]
		case "ewmVar":
			tolerance += 1e-13 * largest[0] * spread[0]
		}
	}
	if !near(got, want, tolerance) {
		t.Fatalf("%s%v = %v, want %v, over %v", t.name, t.options, got, want, window)
	}
}

func forEach(t *testing.T, sequences bool, property func(*trial)) {
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || strings.HasPrefix(f.Name, "rapid.") })
	if !given {
		for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, f := range aggregate.Functions() {
		if f.IsSequence == sequences {
			t.Run(f.Name, rapid.MakeCheck(func(t *rapid.T) { property(drawTrial(t, f)) }))
		}
	}
}

func TestPanesAgreeWithRecomputation(t *testing.T) {
	forEach(t, false, func(t *trial) {
		most := rapid.SampledFrom([]int{1, 2, 6, 11, 50}).Draw(t.T, "panes")
		filtered := rapid.Bool().Draw(t.T, "filtered")
		var (
			events  []event
			want    []any
			windows [][]row
			open    [keys][]row
			sealed  [keys][][]row
		)
		for range rapid.IntRange(1, 250).Draw(t.T, "events") {
			slot := oneOf[int32](t.random, 0, 0, 0, 1, 2)
			e := event{slot: slot}
			switch dice := t.random.IntN(100); {
			case dice == 0:
				open[slot], sealed[slot] = nil, nil
			case dice < 70:
				e.row, e.filter = new(t.drawRow()), oneOf[any](t.random, true, true, true, false, nil)
				if !filtered || e.filter == true {
					open[slot] = append(open[slot], *e.row)
				}
			default:
				e.step = &aggregate.Step{Seal: dice < 95, Emit: t.random.IntN(4) > 0}
				if e.step.Seal {
					open[slot], sealed[slot] = nil, append(sealed[slot], open[slot])
				}
				drop := max(len(sealed[slot])-most, 0)
				if t.random.IntN(8) == 0 {
					drop += t.random.IntN(len(sealed[slot]) - drop + 1)
				}
				e.step.Drop, sealed[slot] = int32(drop), sealed[slot][drop:]
				if window := slices.Concat(sealed[slot]...); e.step.Emit {
					want, windows = append(want, naiveAggregate(t.name, t.options, window)), append(windows, window)
				}
			}
			events = append(events, e)
		}
		t.verify(events, filtered, func() aggregate.State { return t.call.NewPanes(most) }, want, windows)
	})
}

func TestSequencesAgreeWithRecomputation(t *testing.T) {
	forEach(t, true, func(t *trial) {
		var (
			events  []event
			want    []any
			windows [][]row
			history [keys][]row
			clocks  [keys]int64
		)
		for range rapid.IntRange(1, 120).Draw(t.T, "events") {
			slot := oneOf[int32](t.random, 0, 0, 0, 0, 1, 2)
			if t.random.IntN(100) == 0 {
				events, history[slot] = append(events, event{slot: slot}), nil
				continue
			}
			r := t.drawRow()
			clocks[slot] += oneOf(t.random, 0, 0, 1, 1, 1, 1, 2, oneOf[int64](t.random, 0, 3, 30))
			r.t = clocks[slot]
			events, history[slot] = append(events, event{slot: slot, row: &r}), append(history[slot], r)
			value, window := naiveSequence(t.name, t.options, history[slot])
			want, windows = append(want, value), append(windows, window)
		}
		t.verify(events, false, func() aggregate.State { return t.call.NewSequence() }, want, windows)
	})
}

func TestAcrossAgreesWithRecomputation(t *testing.T) {
	forEach(t, false, func(t *trial) {
		held := make([]*event, rapid.IntRange(1, 40).Draw(t.T, "keys"))
		across := t.call.NewAcross()
		emit := func(a aggregate.Across) []any {
			out := column.NewVector(t.call.Result)
			a.Emit(out)
			return valuesIn(out)
		}
		for range rapid.IntRange(1, 15).Draw(t.T, "batches") {
			events := make([]event, t.random.IntN(10))
			for i := range events {
				slot := t.random.Int32N(int32(len(held)))
				events[i] = event{slot: slot, row: new(t.drawRow()), filter: oneOf[any](t.random, true, true, true, false, nil)}
			}
			in, _ := t.input(events, true)
			for i := range events {
				across.Set(in, i)
				held[events[i].slot] = &events[i]
			}
			gone := t.random.IntN(len(held))
			across.Remove(int32(gone))
			held[gone] = nil

			var rows []row
			rebuilt := t.call.NewAcross()
			for _, e := range slices.Backward(held) {
				if e != nil && e.filter == true {
					rows = slices.Insert(rows, 0, *e.row)
					one, _ := t.input([]event{*e}, false)
					rebuilt.Set(one, 0)
				}
			}
			got := emit(across)
			t.expect(got[0], naiveAggregate(t.name, t.options, rows), rows)
			if again := emit(rebuilt); !identical(got, again) {
				t.Fatalf("the same rows give %v and, set in another order, %v", got, again)
			}
		}
	})
}
