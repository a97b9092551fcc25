package expr

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

func TestWhatAnExpressionReads(t *testing.T) {
	schema, _ := plant(t)
	for text, want := range map[string]string{
		"I  <\n4":                      `I < 4|[] true false ["i"]`,
		"lt(i, PREV( i ))":             `lt(i, PREV( i ))|[] true true ["i" "PREV( i )"]`,
		"max(deltas(i)) > 1":           `max(deltas(i)) > 1|[0] false true ["max(deltas(i))"]`,
		`avg(r) > "Temp °C" + avg(r)`:  `avg(r) > "Temp °C" + avg(r)|[0] true false ["avg(r)" "Temp °C"]`,
		"count(*)  FILTER (WHERE a)>1": `count(*) FILTER (WHERE a)>1|[0] false false ["count(*) FILTER (WHERE a)"]`,
		"true":                         `true|[] false false []`,
	} {
		_, expressions := compile(t, schema, Options{}, text)
		e, keys := expressions[0], []string{}
		for _, item := range e.Evidence {
			keys = append(keys, item.Key)
		}
		if got := fmt.Sprintf("%s|%v %v %v %q", e.Text, e.Aggregates, e.ReadsRow, e.HasSequence, keys); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTypes(t *testing.T) {
	schema, _ := plant(t)
	for text, want := range map[string]column.Kind{
		"abs(small)": column.Int2, "abs(r)": column.Float4, "i + i": column.Int8, "r * 2": column.Float8, "i / j": column.Float8,
		"price": column.Float8, "nullFill(small, 0)": column.Int2, "nullFill(r, 0)": column.Float4, "nullFill(i, 0.5)": column.Float8,
		"round(r)": column.Int8, "round(i, 1)": column.Float8, "signum(d)": column.Int4, "coalesce(code, s)": column.Text,
		"coalesce(day, ts)": column.Timestamp, "ts - ts": column.Interval, "strlen(s)": column.Int4,
	} {
		if _, expressions := compile(t, schema, Options{}, text); expressions[0].Type.Kind != want {
			t.Errorf("%s is of type %s, want %s", text, expressions[0].Type, column.Of(want))
		}
	}
}

func TestSilent(t *testing.T) {
	schema, _ := plant(t)
	for text, want := range map[string]spec.Text{
		"silent('5 minutes')":      {Value: "5 minutes", Quoted: true, Position: 8},
		"(SILENT( 300 ))":          {Value: "300", Position: 10},
		"silent(interval '1 day')": {Value: "1 day", Quoted: true, Position: 17},
	} {
		if _, expressions := compile(t, schema, Options{}, text); !expressions[0].IsSilent() || expressions[0].Silent != want {
			t.Errorf("%s: got %+v", text, expressions[0].Silent)
		}
	}
}

func TestIdentityOfCalls(t *testing.T) {
	schema, _ := plant(t)
	groups := [][]string{
		{"avg(i)", "MEAN( (\"i\") )"},
		{"avg(j)"},
		{"avg(i) FILTER (WHERE a)"},
		{"avg(i) FILTER (WHERE b)"},
		{"std(i)", "stddev(i)", "stddev_samp(i)"},
		{"stdp(i)"},
		{"sum(r > 40)", "sum(gt(r, 40.0))", "sum(40 < r)"},
		{"sum(r >= 40)"},
		{"sum(r > 41)"},
		{"percentile(i, 90)", "percentile(i, 090)"},
		{"percentile(i, 95)"},
		{"prev(i)", "lag(i)"},
		{"move(i, 2)", "lag(i, 2)"},
	}
	owners := map[string]int{}
	for g, group := range groups {
		if p, _ := compile(t, schema, Options{}, group...); len(p.Aggregates)+len(p.Sequences) != 1 {
			t.Errorf("%q are not one call", group)
		}
		for n, text := range group {
			// What else a program has, and where the columns are, must not matter.
			shifted := slices.Concat(schema[n:], schema[:n])
			p, _ := compile(t, shifted, Options{}, fmt.Sprint("key > ", n), text)
			identity := slices.Concat(p.Aggregates, p.Sequences)[0].Identity
			if owner, known := owners[identity]; known != (n > 0) || known && owner != g {
				t.Errorf("%s has the wrong identity", text)
			}
			owners[identity] = g
		}
	}
}

func TestSequencesAdvanceOncePerRow(t *testing.T) {
	schema, rows := plant(t)
	p, e := compile(t, schema, Options{}, "cumsum(key)", "prev(cumsum(key))", "key")
	accepted, late, states, slots := p.NewFrame(nil), p.NewFrame(nil), newSequences(p), []int32{0, 0}
	accepted.StartRange(rows, 0, 2, slots, states) // and nothing is read
	late.Start(rows, nil, nil)
	accepted.StartRange(rows, 2, 4, slots, states)
	got := fmt.Sprint(show(accepted.Value(e[1])), "|", show(accepted.Value(e[0])), "|", show(accepted.Evidence(e[0].Evidence[0])),
		"|", show(late.Value(e[0])), "|", show(late.Value(e[2])))
	if want := "3 6|6 10|6 10|- - - -|1 2 3 4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func fleet(n int) (column.Schema, *column.Batch) {
	schema := column.Schema{{Name: "t", Type: column.Of(column.Float4)}, {Name: "n", Type: column.Of(column.Int4)}}
	rows, random := column.NewBatch(schema), rand.New(rand.NewPCG(1, 2))
	for range n {
		rows.Columns[0].AppendFloat(float64(float32(25 + 5.5*random.NormFloat64())))
		rows.Columns[1].AppendInt(random.Int64N(100))
	}
	return schema, rows
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	schema, rows := plant(t)
	p, expressions := compile(t, schema, Options{}, "r > avg(r) + 20 OR i * 2 % 3 IN (1, 2)", "upper(s) LIKE 'P%' AND code IN ('A')",
		"coalesce(d / i, price) > prev(d)", "CASE WHEN hour(ts) > 8 THEN s ELSE 'x' END")
	f, states, slots := p.NewFrame(nil), newSequences(p), make([]int32, rows.Len())
	run := func() {
		f.StartRange(rows, 1, rows.Len(), slots[1:], states)
		f.Input(0)
		for _, e := range expressions {
			f.Value(e)
		}
		f.Release()
	}
	if n := testing.AllocsPerRun(100, run); n != 0 {
		t.Errorf("a run allocates %v times", n)
	}
}

// BenchmarkThresholds reports the time for one row and one of 100 metrics.
func BenchmarkThresholds(b *testing.B) {
	for _, pattern := range []string{"t > %d", "n <= %d", "t > n + %d", "t * %d.5 > 1 AND n > 3"} {
		b.Run(pattern, func(b *testing.B) {
			schema, rows := fleet(column.BatchRows)
			texts := make([]string, 100)
			for i := range texts {
				texts[i] = fmt.Sprintf(pattern, i)
			}
			p, expressions := compile(b, schema, Options{}, texts...)
			f := p.NewFrame(nil)
			for b.Loop() {
				for from := 0; from < rows.Len(); from += p.RunRows() {
					f.StartRange(rows, from, min(from+p.RunRows(), rows.Len()), nil, nil)
					for _, e := range expressions {
						f.Value(e)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Len()*len(texts)), "ns/row/metric")
		})
	}
}
