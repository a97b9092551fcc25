package crosssection

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/story"
)

const second = int64(1e6)

var probes = column.Schema{
	{Name: "probe", Type: column.Of(column.Text)},
	{Name: "ts", Type: column.Type{Kind: column.Timestamp}},
	{Name: "x", Type: column.Of(column.Float8)},
}

// define takes metrics joined by "; ", and options such as "trigger=row".
func define(metrics string, options ...string) *spec.Definition {
	def := &spec.Definition{
		Kind: spec.CrossSection, Name: spec.Text{Value: "e"}, Source: spec.Text{Value: "probes"},
		Time: spec.Text{Value: "ts"}, Keys: []spec.Text{{Value: "probe"}},
	}
	if metrics != "" {
		def.Output.Value = "out"
		for text := range strings.SplitSeq(metrics, "; ") {
			text, label, _ := strings.Cut(text, " AS ")
			def.Metrics = append(def.Metrics, spec.Metric{Expression: spec.Text{Value: text}, Label: spec.Text{Value: label}})
		}
	}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		def.Options = append(def.Options, spec.Option{Name: spec.Text{Value: name}, Value: spec.Text{Value: value, Quoted: true}})
	}
	return def
}

// rig runs an engine on a clock that starts in 1970.
type rig struct {
	testing.TB
	spec.Engine
	def   *spec.Definition
	input column.Schema
	now   spec.Clock
	out   spec.Output
}

func start(t testing.TB, def *spec.Definition, input column.Schema) *rig {
	t.Helper()
	e, _, err := New(def, input)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{TB: t, Engine: e, def: def, input: input, out: spec.Output{Rows: column.NewBatch(e.Output())}}
}

// parse reads rows such as "a 5 20.5, b 6 -": a probe, seconds, a reading.
func parse(text string) *column.Batch {
	rows := column.NewBatch(probes)
	for row := range strings.SplitSeq(text, ", ") {
		for i, field := range strings.Fields(row) {
			var x float64
			switch _, err := fmt.Sscan(field, &x); {
			case i == 0:
				rows.Columns[i].AppendString(field)
			case err != nil:
				rows.Columns[i].AppendNull()
			case i == 1:
				rows.Columns[i].AppendInt(int64(x) * second)
			default:
				rows.Columns[i].AppendFloat(x)
			}
		}
	}
	return rows
}

// show is the reverse of parse, for any columns.
func show(batches ...*column.Batch) string {
	var lines []string
	for _, rows := range batches {
		for i := range rows.Len() {
			var fields []string
			for _, v := range rows.Columns {
				switch {
				case v.IsNull(i):
					fields = append(fields, "-")
				case v.Type.Kind == column.Timestamp:
					fields = append(fields, fmt.Sprint(v.Ints[i]/second))
				default:
					fields = append(fields, string(v.FormatText(nil, i, time.UTC)))
				}
			}
			lines = append(lines, strings.Join(fields, " "))
		}
	}
	return strings.Join(lines, ", ")
}

func (r *rig) commit(rows string) spec.Misfits {
	before := r.Stats()
	r.apply(parse(rows))
	r.EndTransaction(r.now, &r.out)
	after := r.Stats()
	return spec.Misfits{Late: after.Late - before.Late, Ahead: after.Ahead - before.Ahead, Skipped: after.Skipped - before.Skipped}
}

// apply takes rows whose output fits in one batch.
func (r *rig) apply(rows *column.Batch) { r.Apply(rows, 0, rows.Len(), r.now, &r.out) }

func (r *rig) wait(seconds int64) bool {
	r.now.Running += seconds * second
	return r.Tick(r.now, &r.out)
}

func (r *rig) reset(probe string) { r.Reset(parse(probe+" 0 0").Pick([]int{0}), r.now, &r.out) }

func (r *rig) drain() string {
	defer r.out.Rows.Reset()
	return show(r.out.Rows)
}

func (r *rig) wrote(want string) {
	r.Helper()
	if got := r.drain(); got != want {
		r.Errorf("wrote %q, want %q", got, want)
	}
}

func (r *rig) holds(want string) {
	r.Helper()
	if got := show(r.Engine.(spec.Holder).Held()...); got != want {
		r.Errorf("holds %q, want %q", got, want)
	}
}

// load returns an engine with the state that a saver hands out.
func (r *rig) load(saver spec.Saver) *rig {
	loaded := start(r.TB, r.def, r.input)
	loaded.now = r.now
	for last := false; !last; {
		var piece []byte
		piece, last = saver.Next(nil, 64)
		if err := loaded.Load(piece); err != nil {
			r.Fatal(err)
		}
	}
	return loaded
}

// replace returns the rig's successor. stored is the rows of the stream.
func (r *rig) replace(def *spec.Definition, input column.Schema, stored string) *rig {
	next := start(r.TB, def, input)
	next.now = r.now
	if next.Succeed(r.Engine).Needed {
		story.Muted().Commit(next.Engine, parse(stored), r.now)
	}
	next.Adopt(r.Engine, true, r.now, &next.out)
	return next
}

func TestTotalsAreStampedWithTheNewestTimeHeld(t *testing.T) {
	r := start(t, define("avg(x) AS mean; count(*); first(x); sum(x) FILTER (WHERE x > 15)"), probes)
	if got := fmt.Sprint(r.Engine.Output().Names()); got != "[ts mean metric_1 metric_2 metric_3]" {
		t.Errorf("the output has %s", got)
	}
	r.commit("b 9 10, a 5 20, c 5 -")
	r.commit("a 6 30")
	r.wrote("9 15 3 10 20, 9 20 3 10 30")
	r.holds("b 9 10, a 6 30, c 5 -")
	r.reset("b")
	r.commit("b 2 1")
	r.wrote("6 15.5 3 30 30")
	r.Reset(nil, r.now, &r.out)
	r.EndTransaction(r.now, &r.out)
	r.wrote("")
	r.holds("")
}

func TestAColumnOutsideAggregatesWritesEachKey(t *testing.T) {
	r := start(t, define("x - avg(x); max(x)", "trigger=row"), probes)
	r.commit("a 1 10, b 2 20, a 3 40")
	r.wrote("1 a 0 10, 2 a -5 20, 2 b 5 20, 3 a 10 40, 3 b -10 40")
}

func TestIntervalWritesOnlyAfterRows(t *testing.T) {
	r := start(t, define("sum(x)", "trigger=10s"), probes)
	r.commit("a 1 1")
	if r.wait(9) {
		t.Error("a tick before the interval changed something")
	}
	r.commit("b 2 2")
	r.wrote("")
	if !r.wait(1) || r.wait(60) {
		t.Error("only the first tick after rows must change something")
	}
	r.wrote("2 3")
	r.commit("a 3 5")
	r.Finish(&r.out)
	r.wrote("3 7")
}

func TestRowsOutOfPlaceReplaceNothing(t *testing.T) {
	r := start(t, define("sum(x); sum(deltas(x))", "max_keys=3"), probes)
	if got := r.commit("a 50 1, a 49 100, b 90000 100, c - 100, d 7 2, e 7 100, a 50 4"); got != (spec.Misfits{Late: 1, Ahead: 1, Skipped: 2}) {
		t.Errorf("misfits: %+v", got)
	}
	r.commit("a 10 100")
	r.wait(299)
	r.commit("a 11 100")
	r.wrote("50 6 3")
	r.holds("a 50 4, d 7 2")
	keys, next := r.Keys(0, 2, r.now)
	if got := fmt.Sprint(keys, next); got != `[{{"probe": "a"} 50000000 true 299000000 3 0 [] } {{"probe": "b"} 0 false 299000000 0 1 [] }] 2` {
		t.Errorf("keys: %s", got)
	}

	// After five minutes of late rows, the clock has been set back.
	r.wait(1)
	r.commit("a 12 8")
	r.wrote("12 10 -")
	r.now.Limit = spec.NoNewKeys
	r.reset("b")
	if got := r.commit("f 1 1"); got.Skipped != 1 {
		t.Errorf("without memory: %+v", got)
	}
}

func TestStaleKeysAreDroppedAlsoOnAnotherServer(t *testing.T) {
	r := start(t, define("count(*); max(x)", "key_ttl=1 minute"), probes)
	r.commit("a 9 50, b 1 1")
	r.wait(40)
	r.commit("b 2 2")
	moved := r.load(r.Save(spec.WholeState))
	moved.now.Running = second
	moved.Rebase(r.now, moved.now)
	r.drain()
	for _, r := range []*rig{r, moved} {
		if r.wait(19) || !r.wait(1) {
			t.Error("the key must go after exactly a minute")
		}
		r.commit("b 3 3")
		r.wrote("3 1 3")
	}
}

func TestWithoutMetricsItOnlyHoldsRows(t *testing.T) {
	r := start(t, define("", "trigger=row"), probes)
	r.commit("a 1 1, b 1 2, a 2 3")
	r.holds("a 2 3, b 1 2")
	if s := r.Stats(); len(r.Engine.Output()) != 0 || s.RowsIn != 3 || s.RowsOut != 0 || s.Keys != 2 {
		t.Errorf("output %v, stats %+v", r.Engine.Output(), s)
	}
}

func TestReplacementKeepsRowsAndFillsSequences(t *testing.T) {
	const stored = "a 1 1, a 2 3, b 2 10, b 3 15"
	r := start(t, define("sum(cumsum(x))"), probes)
	r.commit(stored)
	r = r.replace(define("deltas(x); cummax(x); cumsum(x); avg(x)"), probes, stored)
	r.commit("a 4 2")
	r.wrote("4 a -1 2 6 8.5, 4 b 5 - 25 8.5")

	wider := append(probes[:3:3], column.Column{Name: "n", Type: column.Of(column.Int4), Default: &column.Default{Literal: "7"}})
	r.replace(define(""), wider, "").holds("a 4 2 7, b 3 15 7")
}

func TestRefillLeavesOutRowsThatWereForgotten(t *testing.T) {
	r := start(t, define("count(*)"), probes)
	r.commit("a 9 100")
	r.reset("a")
	r.commit("a 1 1")
	r = r.replace(define("msum(x, 5, 1)"), probes, "a 9 100, a 1 1")
	r.commit("a 2 2")
	r.wrote("2 a 3")
}

// Sums of these readings round differently in any other order.
func TestRecoveryAndSplittingChangeNoBit(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		metrics := []string{"std(x); prod(x); last(x); med(deltas(x))", "x - skew(x); mavg(x, 3)"}[seed%2]
		steady := start(t, define(metrics, "key_ttl=5s", []string{"trigger=row", "trigger=batch", "trigger=2s"}[seed%3]), probes)
		shaken := start(t, steady.def, probes)
		var saver spec.Saver
		var journal []func(*rig)
		for step := range 200 {
			var rows []string
			for range 1 + random.IntN(8) {
				rows = append(rows, fmt.Sprint("p", random.IntN(30), " ", step-random.IntN(3), " ", random.NormFloat64()))
			}
			probe, seconds := fmt.Sprint("p", random.IntN(30)), int64(random.IntN(2)*random.IntN(5))
			act := func(r *rig) {
				for _, row := range rows {
					r.apply(parse(row))
				}
				r.EndTransaction(r.now, &r.out)
				r.reset(probe)
				r.wait(seconds)
			}
			steady.commit(strings.Join(rows, ", "))
			steady.reset(probe)
			steady.wait(seconds)
			act(shaken)
			journal = append(journal, act)
			if got, want := shaken.drain(), steady.drain(); got != want {
				t.Fatalf("seed %d, step %d: wrote %s, want %s", seed, step, got, want)
			}
			switch event := random.IntN(10); {
			case event == 0:
				now := shaken.now
				saver, journal = shaken.Save(spec.WholeState), []func(*rig){func(r *rig) { r.now = now }}
			case event == 1 && saver != nil:
				shaken, saver = shaken.load(saver), nil
				rows := shaken.out.Rows
				shaken.out.Rows = nil
				for _, act := range journal {
					act(shaken)
				}
				shaken.out.Rows = rows
			case event == 2 && saver == nil:
				shaken = shaken.replace(shaken.def, probes, "")
			}
		}
		got, want := shaken.Stats(), steady.Stats()
		if got.Memory, want.Memory = 0, 0; got != want || want.RowsOut == 0 {
			t.Fatalf("seed %d: stats %+v, want %+v", seed, got, want)
		}
	}
}

func TestRandomHistories(t *testing.T) {
	build := func(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
		def.Output.Value = "out"
		return New(def, input)
	}
	story.Random(t, spec.CrossSection, build,
		"METRIC std(x / 7.0)\nMETRIC last(x)\nMETRIC med(deltas(x))\nWITH trigger 'row'\nWITH key_ttl 5",
		"METRIC x - avg(x / 3.0)\nMETRIC mavg(x, 20, 1)\nWITH key_ttl 20",
		"METRIC x - first(x)\nWITH trigger 'row'\nWITH max_keys 4",
		"METRIC x - mode(x)\nWITH trigger '2s'\nWITH key_ttl 3",
		story.Sites+story.Limits+"WHERE open > x % 3\nMETRIC sum(x * top) + patience\nMETRIC deltas(x + site)\nWITH max_behind 10")
}

func TestRefusals(t *testing.T) {
	edit := func(change func(*spec.Definition)) *spec.Definition {
		def := define("avg(x)")
		change(def)
		return def
	}
	for code, defs := range map[sqlerr.Code][]*spec.Definition{
		sqlerr.InvalidObjectDefinition: {
			define("avg(x)", "trigger=often"), define("avg(x)", "trigger=0s"), define("avg(x)", "emit=changes"), define("silent('1s')"),
			edit(func(d *spec.Definition) { d.Window.Value = "5" }),
			edit(func(d *spec.Definition) { d.Output.Value = "" }),
			edit(func(d *spec.Definition) { d.Metrics = nil }),
			edit(func(d *spec.Definition) { d.Metrics[0].For.Value = "5" }),
		},
		sqlerr.UndefinedColumn:  {define("avg(y)")},
		sqlerr.DatatypeMismatch: {define("max(probe) - min(ts)")},
	} {
		for _, def := range defs {
			if _, _, err := New(def, probes); !sqlerr.Is(err, code) || sqlerr.From(err).Hint == "" {
				t.Errorf("%s: got %v, want %s with a hint", def.SQL(), err, code)
			}
		}
	}
}

// BenchmarkEveryRow reports the cost of a row, whose keys come in random order.
func BenchmarkEveryRow(b *testing.B) {
	input := append(column.Schema{{Name: "probe", Type: column.Of(column.Int4)}}, probes[1:]...)
	for _, keys := range []int{1000, 100_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			r := start(b, define("sum(x); avg(x); std(x); min(x); max(x)", "trigger=row"), input)
			rows, random := column.NewBatch(input), rand.New(rand.NewPCG(1, 2))
			for rows.Len() < 200_000 {
				for _, key := range random.Perm(keys) {
					rows.Columns[0].AppendInt(int64(key))
					rows.Columns[1].AppendInt(0)
					rows.Columns[2].AppendFloat(25 + 5.5*random.NormFloat64())
				}
			}
			discard := func() {
				for next := 0; next < rows.Len(); r.out.Rows.Reset() {
					next = r.Apply(rows, next, rows.Len(), r.now, &r.out)
				}
			}
			discard()
			b.ReportAllocs()
			for b.Loop() {
				discard()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Len()), "ns/row")
		})
	}
}
