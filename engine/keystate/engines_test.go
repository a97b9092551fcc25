package keystate_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/anomaly"
	"tocsin/engine/crosssection"
	"tocsin/engine/spec"
	"tocsin/engine/timeseries"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/story"
)

const second = 1_000_000

var builders = map[spec.Kind]spec.Builder{spec.Anomaly: anomaly.New, spec.TimeSeries: timeseries.New, spec.CrossSection: crosssection.New}

func load(t *testing.T, def *spec.Definition, input column.Schema, pieces ...[]byte) spec.Engine {
	t.Helper()
	e, _, err := builders[def.Kind](def, input)
	for _, piece := range pieces {
		if err == nil {
			err = e.Load(piece)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// create takes a definition as a story has it.
func create(t *testing.T, kind spec.Kind, text string, pieces ...[]byte) spec.Engine {
	t.Helper()
	def, input := story.Define(t, kind, text)
	def.Output.Value = "out"
	return load(t, def, input, pieces...)
}

// readings has a row for each of keys [from, to) at each of some seconds.
func readings(from, to int64, seconds ...int64) *column.Batch {
	rows := column.NewBatch(column.Schema{{Type: column.Of(column.Int4)}, {Type: column.Type{Kind: column.Timestamp}}, {Type: column.Of(column.Int4)}})
	for _, at := range seconds {
		for k := from; k < to; k++ {
			for i, value := range []int64{k, at * second, (k + at) % 100} {
				rows.Columns[i].AppendInt(value)
			}
		}
	}
	return rows
}

func span(from, to int64) (seconds []int64) {
	for at := from; at < to; at++ {
		seconds = append(seconds, at)
	}
	return seconds
}

var farOn = spec.Clock{Wall: 1 << 60}

// The file has checkpoints that the first release wrote, with every function that it had
// on every type of argument, and the rows that it went on to write.
func TestCheckpointsOfTheFirstReleaseGoOnAlike(t *testing.T) {
	compressed, err := os.ReadFile("testdata/format-1.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	file, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name       string
		Definition *spec.Definition
		Pieces     [][]byte
		Turns      []struct {
			Clock         int64
			Rows, Written []string
		}
	}
	if err := json.NewDecoder(file).Decode(&cases); err != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	_, input := story.Define(t, spec.Anomaly, "ON k text, ts timestamp(0), f float8, i int, s text, b bool")
	for _, c := range cases {
		e, chain := load(t, c.Definition, input, c.Pieces...), c.Pieces
		out := story.NewCollector(e, column.BatchRows)
		for n, turn := range c.Turns {
			now := spec.Clock{Wall: turn.Clock, Running: turn.Clock}
			out.Commit(e, story.Parse(t, input, strings.Join(turn.Rows, "\n")), now)
			out.Call(func(out *spec.Output) { e.Tick(now, out) })
			if got := out.Take(); !slices.Equal(got, turn.Written) {
				t.Fatalf("%s, turn %d:\ngot  %q\nwant %q", c.Name, n, got, turn.Written)
			}
			if n == 1 {
				chain = append(chain, story.Pieces(e.Save(spec.ChangesOnly))...)
				e = load(t, c.Definition, input, chain...)
			}
		}
	}
}

func TestCallsAreFoundByIdentity(t *testing.T) {
	e := create(t, spec.TimeSeries, "WINDOW 10\nMETRIC sum(x)\nMETRIC med(x)")
	story.Muted().Commit(e, readings(0, 1, 1, 2, 9), farOn)
	e = create(t, spec.TimeSeries, "WINDOW 10\nMETRIC median(x)\nMETRIC sum(x)", story.Pieces(e.Save(spec.WholeState))...)
	out := story.NewCollector(e, 1)
	out.Commit(e, readings(0, 1, 10), farOn)
	if got := fmt.Sprint(out.Take()); got != "[1970-01-01 00:00:10|0|2|12]" {
		t.Errorf("got %s", got)
	}
}

func TestNewerStateIsRefusedByName(t *testing.T) {
	const definition = "WINDOW 10\nMETRIC sum(x) > prev(x)"
	piece, _ := create(t, spec.Anomaly, definition).Save(spec.WholeState).Next(nil, 1000)
	for name, place := range map[string]int{
		"format 99": 0,
		`"sum"`:     bytes.Index(piece, []byte("sum:")) + len("sum:") + 32,
		`"key"`:     bytes.Index(piece, []byte("key")) + len("key"),
		`"alerts"`:  bytes.Index(piece, []byte("alerts")) + len("alerts"),
	} {
		newer := slices.Clone(piece[:len(piece)-crc32.Size])
		newer[place] = 99
		err := create(t, spec.Anomaly, definition).Load(binary.LittleEndian.AppendUint32(newer, crc32.Checksum(newer, crc32.MakeTable(crc32.Castagnoli))))
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("a newer %s gave %v", name, err)
		}
	}
	if err := create(t, spec.Anomaly, "WINDOW 10\nMETRIC max(x) > prev(x)").Load(piece); !sqlerr.Is(err, sqlerr.DataCorrupted) {
		t.Errorf("another definition's state gave %v", err)
	}
}

var everyKind = map[spec.Kind]string{
	spec.Anomaly:      "WINDOW 100\nSTEP 10\nMETRIC avg(x) + std(x) + max(x) > mavg(x, 50)\nWITH key_ttl 60",
	spec.TimeSeries:   "WINDOW 100\nMETRIC mode(x)\nMETRIC sum(prev(x))\nWITH key_ttl 60\nWITH lateness 1",
	spec.CrossSection: "METRIC avg(mavg(x, 50))\nMETRIC med(x)\nWITH key_ttl 60",
}

func TestChangesCostWhatTheyTouch(t *testing.T) {
	const keys = 40_000
	for kind, definition := range everyKind {
		e := create(t, kind, definition)
		story.Muted().Commit(e, readings(0, keys, 0), farOn)
		size := func(extent spec.SaveExtent) int { return len(slices.Concat(story.Pieces(e.Save(extent))...)) }
		whole := size(spec.WholeState)
		story.Muted().Commit(e, readings(0, keys/100, 1), farOn)
		e.Reset(readings(keys-1, keys, 0).Pick([]int{0}), farOn, &spec.Output{})
		if changes := size(spec.ChangesOnly); changes > whole/30 {
			t.Errorf("%s: a hundredth of the keys take %d bytes, and all %d", kind, changes, whole)
		}
		for _, touched := range []int64{keys / 20, keys / 2} {
			e.Begin()
			story.Muted().Commit(e, readings(0, touched, 2), farOn)
			if got := e.Rollback(); got != (touched < keys/16) {
				t.Errorf("%s: Rollback after %d of %d keys returned %t", kind, touched, keys, got)
			}
		}
	}
}

func heapSize() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestForgottenKeysGiveTheirRoomBack(t *testing.T) {
	const keys = 40_000
	for kind, definition := range everyKind {
		e, start := create(t, kind, definition), heapSize()
		story.Muted().Commit(e, readings(0, keys, 0, 1), spec.Clock{Wall: farOn.Wall})
		full, heap := e.Stats().Memory, heapSize()-start
		if full < heap/2 || full > 2*heap {
			t.Errorf("%s: %d bytes are estimated as %d", kind, heap, full)
		}
		story.Muted().Commit(e, readings(0, keys/2, 2), spec.Clock{Wall: farOn.Wall, Running: 30 * second})
		story.Muted().Commit(e, readings(0, keys/100, 2), spec.Clock{Wall: farOn.Wall, Running: 50 * second})
		_, place := e.Keys(0, keys/200, farOn)
		e.Tick(spec.Clock{Running: 70 * second}, &spec.Output{})
		if half := e.Stats().Memory; half > full*7/10 {
			t.Errorf("%s: all keys took %d bytes, and half take %d", kind, full, half)
		}
		e.Tick(spec.Clock{Running: 100 * second}, &spec.Output{})
		if few, left := e.Stats().Memory, heapSize()-start; few > full/30 || left > heap/8 {
			t.Errorf("%s: all keys took %d bytes, and a hundredth take %d, estimated as %d", kind, heap, left, few)
		}
		if rest, _ := e.Keys(place, keys, farOn); len(rest) != keys/200 {
			t.Errorf("%s: a listing that was half done went on with %d keys", kind, len(rest))
		}
		e.Reset(nil, farOn, &spec.Output{})
		if s := e.Stats(); s.Memory != 0 || testing.AllocsPerRun(5, func() { e.Stats() }) != 0 {
			t.Errorf("%s: after a reset: %+v, or Stats allocates", kind, s)
		}
	}
}

func TestNoGrowthBoundsEveryKindOfState(t *testing.T) {
	limited := spec.Clock{Wall: farOn.Wall, Limit: spec.NoGrowth}
	for definition, grows := range map[string]bool{
		"WINDOW 100000\nMETRIC percentile(x, 99) < 0":        true,
		"WINDOW 100000\nSTEP 1\nMETRIC avg(x) < 0":           true,
		"WINDOW 100000\nSTEP 1\nMETRIC nunique(ts) < 0":      true,
		"METRIC mmed(x, 100000) < 0":                         true,
		"METRIC tmavg(ts, x, '1 day') < 0":                   true,
		"METRIC move(x, 100000) < tmove(ts, x, '1 day') - 1": true,
		"METRIC x < 0\nWITH lateness 100000":                 true,
		"WINDOW 20\nSTEP 2\nMETRIC avg(x) + med(x) + mavg(x, 50) + tmsum(ts, x, '16s') + cumsum(x) < 0\nWITH lateness 9": false,
	} {
		e := create(t, spec.Anomaly, "METRIC x = 99\n"+definition)
		story.Muted().Commit(e, readings(0, 10, span(0, 100)...), farOn)
		before, out := e.Stats(), story.NewCollector(e, column.BatchRows)
		out.Commit(e, readings(0, 11, span(100, 3100)...), limited)
		after := e.Stats()
		if after.Keys != 10 || after.Memory > 2*before.Memory || grows != (after.Skipped > 3000) || grows && after.Skipped < 30_000 {
			t.Errorf("%q went from %+v to %+v", definition, before, after)
		}
		if !strings.Contains(definition, "lateness") && out.Rows.Len() != 300 {
			t.Errorf("%q: a plain limit beside it raised %d alerts, not 300", definition, out.Rows.Len())
		}
	}
}

func TestACallOvershootsAFullOutputByLittle(t *testing.T) {
	const room = 500
	for _, c := range []struct {
		kind       spec.Kind
		definition string
		rows       *column.Batch
		want, over int
	}{
		{spec.TimeSeries, "WINDOW 1\nMETRIC sum(x)\nWITH fill 0", readings(0, 2, 0, 100_000), 200_000, 0},
		{spec.TimeSeries, "WINDOW 1\nMETRIC sum(x)\nWITH fill 0\nWITH lateness 50000", readings(0, 1, 0, 20_000, 40_000, 100_000), 100_000, 0},
		{spec.Anomaly, strings.Repeat("METRIC x >= 0\n", 100), readings(0, 1000, 0), 100_000, 100},
		{spec.Anomaly, "METRIC silent(5)\nWITH emit 'changes'\nWITH key_ttl 9", readings(0, 50_000, 0), 100_000, 2},
		{spec.CrossSection, "METRIC x - avg(x)", readings(0, 50_000, 0), 50_000, 4096},
	} {
		e := create(t, c.kind, c.definition)
		out := story.NewCollector(e, room)
		out.Commit(e, c.rows, farOn)
		out.Call(func(out *spec.Output) { e.Tick(spec.Clock{Running: 60_000 * second}, out) })
		if out.Rows.Len() != c.want || out.Largest > room+c.over {
			t.Errorf("%.40q wrote %d rows, and %d in one call", c.definition, out.Rows.Len(), out.Largest)
		}
	}
}
