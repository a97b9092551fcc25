package anomaly_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"tocsin/engine/anomaly"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/story"
)

var readings = column.Schema{
	{Name: "k", Type: column.Of(column.Int4)},
	{Name: "ts", Type: column.Type{Kind: column.Timestamp}},
	{Name: "x", Type: column.Of(column.Int4)},
}

// newBusy returns an engine with every kind of state. options alternates names and values.
func newBusy(t *testing.T, options ...string) spec.Engine {
	def := &spec.Definition{
		Time: spec.Text{Value: "ts"}, Keys: []spec.Text{{Value: "k"}}, Window: spec.Text{Value: "12"}, Step: spec.Text{Value: "3"},
	}
	for _, m := range []string{"med(x) > 70", "x > avg(x) + 40", "deltas(x) > 80", "silent(9)", "x > 97"} {
		def.Metrics = append(def.Metrics, spec.Metric{Expression: spec.Text{Value: m}})
	}
	def.Metrics[0].Cooldown.Value = "7"
	for pair := range slices.Chunk(options, 2) {
		def.Options = append(def.Options, spec.Option{Name: spec.Text{Value: pair[0]}, Value: spec.Text{Value: pair[1]}})
	}
	e, _, err := anomaly.New(def, readings)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// turn is one second of a random history: some rows, split at random, and a tick.
func turn(e spec.Engine, n int, split *rand.Rand, out *story.Collector) {
	random := rand.New(rand.NewPCG(uint64(n), 5))
	now := spec.Clock{Wall: int64(n) * second, Running: int64(n) * second}
	rows := column.NewBatch(readings)
	for range []int{0, 3, 40, 40, 100, 6000}[random.IntN(6)] {
		rows.Columns[0].AppendInt(random.Int64N(1 + random.Int64N(3000)))
		rows.Columns[1].AppendInt((int64(n) + random.Int64N(5)) * second)
		rows.Columns[2].AppendInt(random.Int64N(100))
	}
	for from := 0; from < rows.Len(); {
		to := rows.Len()
		if split != nil {
			to = min(to, from+1+split.IntN(300))
		}
		out.Apply(e, rows, from, to, now)
		from = to
	}
	out.Call(func(out *spec.Output) { e.Tick(now, out) })
}

func TestCheckpointIsOfTheMomentItStarted(t *testing.T) {
	for _, options := range [][]string{
		{"key_ttl", "10", "close_idle", "4", "max_keys", "2000"},
		{"key_ttl", "10", "lateness", "3", "emit", "changes", "empty_windows", "first", "partial_windows", "false"},
	} {
		e, restored := newBusy(t, options...), newBusy(t, options...)
		for n := range 40 {
			turn(e, n, nil, story.Muted())
		}
		saver, last := e.Save(spec.WholeState), false
		want := story.NewCollector(e, column.BatchRows)
		n := 40
		for ; !last; n++ {
			turn(e, n, nil, want)
			var piece []byte
			piece, last = saver.Next(nil, 4000)
			if err := restored.Load(piece); err != nil {
				t.Fatal(err)
			}
		}
		got := story.NewCollector(e, 100)
		split := rand.New(rand.NewPCG(6, 7))
		for i := 40; i < n; i++ {
			turn(restored, i, split, got)
		}
		if n < 60 || want.Rows.Len() < 1000 {
			t.Fatalf("the history is too short to show anything: %d turns, %d alerts", n, want.Rows.Len())
		}
		a, b := restored.Stats(), e.Stats()
		if a.Memory, b.Memory = 0, 0; a != b || !reflect.DeepEqual(got.Rows, want.Rows) {
			t.Errorf("%v: the restored engine went another way: %+v, not %+v", options, a, b)
		}
	}
}

func oneRow(ts int64) *column.Batch {
	rows := column.NewBatch(readings)
	for i, value := range []int64{1, ts, 99} {
		rows.Columns[i].AppendInt(value)
	}
	return rows
}

func TestDamagedCheckpointIsRefused(t *testing.T) {
	e := newBusy(t)
	e.Apply(oneRow(0), 0, 1, spec.Clock{}, &spec.Output{})
	piece, _ := e.Save(spec.WholeState).Next(nil, 1<<20)
	for i := range piece {
		flipped := slices.Clone(piece)
		flipped[i] ^= 1 << (i % 8)
		for _, bad := range [][]byte{flipped, piece[:i]} {
			if err := newBusy(t).Load(bad); !sqlerr.Is(err, sqlerr.DataCorrupted) {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
}

func TestRebaseKeepsTheTimeAlreadyIdle(t *testing.T) {
	e, moved := newBusy(t), newBusy(t)
	e.Apply(oneRow(0), 0, 1, spec.Clock{Running: 1000 * second}, &spec.Output{})
	piece, _ := e.Save(spec.WholeState).Next(nil, 1<<20)
	if err := moved.Load(piece); err != nil {
		t.Fatal(err)
	}
	moved.Rebase(spec.Clock{Running: 1004 * second}, spec.Clock{Running: 1 * second})
	out := &spec.Output{Rows: column.NewBatch(e.Output())}
	if moved.Tick(spec.Clock{Running: 6 * second}, out) {
		t.Error("nine seconds of silence were reported")
	}
	if !moved.Tick(spec.Clock{Running: 6*second + 1}, out) || out.Rows.Len() != 1 {
		t.Error("more than nine seconds of silence were not reported")
	}
}

func TestSteadyRowsAllocateNothing(t *testing.T) {
	e, rows := newBusy(t), oneRow(0)
	out := &spec.Output{Rows: column.NewBatch(e.Output())}
	apply := func() {
		out.Rows.Reset()
		rows.Columns[1].Ints[0] += second
		e.Apply(rows, 0, 1, spec.Clock{}, out)
		e.Stats()
	}
	for range 100 {
		apply()
	}
	if n := testing.AllocsPerRun(300, apply); n > 0 {
		t.Errorf("%v allocations for each row", n)
	}
}
