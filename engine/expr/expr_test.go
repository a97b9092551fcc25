package expr

import (
	"strings"
	"testing"
	"time"

	"tocsin/engine/aggregate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// table makes a batch from lines such as "x int4: 1, NULL, 3".
func table(t testing.TB, lines ...string) (column.Schema, *column.Batch) {
	t.Helper()
	var schema column.Schema
	rows := &column.Batch{}
	for _, line := range lines {
		head, list, _ := strings.Cut(line, ": ")
		space := strings.LastIndex(head, " ")
		typ := column.Type{Kind: column.Numeric, Precision: 10, Scale: 2}
		if name := head[space+1:]; name != "numeric" {
			var err error
			if typ, err = column.TypeNamed(name, nil); err != nil {
				t.Fatal(err)
			}
		}
		v := column.NewVector(typ)
		for value := range strings.SplitSeq(list, ", ") {
			if value == "NULL" {
				v.AppendNull()
			} else if err := v.ParseText([]byte(value), time.UTC); err != nil {
				t.Fatal(err)
			}
		}
		schema, rows.Columns = append(schema, column.Column{Name: head[:space], Type: typ}), append(rows.Columns, v)
	}
	return schema, rows
}

// plant has a column of every type, with the values that are hard to get right.
func plant(t testing.TB) (column.Schema, *column.Batch) {
	return table(t,
		"i int4: 7, -7, 0, NULL",
		"j int4: 2, 2, NULL, NULL",
		"small int2: 1, -32768, 3, 32767",
		"big int8: 9223372036854775807, -9223372036854775808, 1, -1",
		"r float4: 40.1, -40.1, 0.7, NULL",
		"d float8: 1.5, NaN, Infinity, 1e308",
		"price numeric: 0.10, 19.99, NULL, -3",
		"a bool: t, f, NULL, NULL",
		"b bool: NULL, NULL, t, f",
		"s text: Pump_1, été, 12, NULL",
		"code varchar: A, B, A%, NULL",
		"ts timestamp: 2024-03-04 08:30:15.5, 1969-12-31 23:59:59, infinity, NULL",
		"tz timestamptz: 2024-07-06 23:30:00+00, 2024-01-06 23:30:00+00, -infinity, NULL",
		"day date: 2024-03-04, 2024-03-10, infinity, NULL",
		"clock time: 08:00:00, 23:30:00, 00:00:00, NULL",
		"id uuid: a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11, 00000000-0000-0000-0000-000000000000, NULL, NULL",
		`raw bytea: \x01, \xff00, \x, NULL`,
		`doc jsonb: {"a":1}, [], 2, NULL`,
		`plain json: {"a":1}, [], 2, NULL`,
		"end int4: 1, 2, 3, 4",
		"key int4: 1, 2, 3, 4",
		"Temp °C int4: 60, 71, 60, 60",
	)
}

func compile(t testing.TB, schema column.Schema, options Options, texts ...string) (*Program, []*Expression) {
	t.Helper()
	c := NewCompiler(schema, options)
	expressions := make([]*Expression, len(texts))
	for i, text := range texts {
		var err error
		if expressions[i], err = c.Add(spec.Text{Value: text, Position: 1}); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return c.Program(), expressions
}

func newSequences(p *Program) []aggregate.Sequence {
	states := make([]aggregate.Sequence, len(p.Sequences))
	for i, call := range p.Sequences {
		states[i] = call.NewSequence()
		states[i].Grow(1)
	}
	return states
}

// evaluate takes all rows as one key's, and as one window. The result has a
// value for each row, unless e reads aggregates alone.
func evaluate(p *Program, e *Expression, rows *column.Batch) *column.Vector {
	f := p.NewFrame(nil)
	f.Start(rows, make([]int32, rows.Len()), newSequences(p))
	results := make([]*column.Vector, len(p.Aggregates))
	for i, call := range p.Aggregates {
		results[i] = column.NewVector(call.Result)
		if call.OverTime != nil {
			f.Input(i)
			results[i].AppendNull() // these rows have no times
			continue
		}
		panes := call.NewPanes(1)
		panes.Grow(1)
		panes.Run(f.Input(i), []aggregate.Step{{Before: int32(rows.Len()), Seal: true, Emit: true}}, results[i])
	}
	if len(e.Aggregates) > 0 && !e.ReadsRow {
		f.StartWindows(1)
	}
	for i, result := range results {
		repeated := column.NewVector(result.Type)
		repeated.AppendRows(result, make([]int32, f.Len()))
		f.SetAggregate(i, repeated)
	}
	return f.Value(e)
}

// show spells a vector's values, with - for NULL.
func show(v *column.Vector) string {
	var b []byte
	for i := range v.Len() {
		if i > 0 {
			b = append(b, ' ')
		}
		if v.IsNull(i) {
			b = append(b, '-')
		} else {
			b = v.FormatText(b, i, time.UTC)
		}
	}
	return string(b)
}

// expect checks lines of the form "expression => values" against the plant.
func expect(t *testing.T, options Options, script string) {
	t.Helper()
	schema, rows := plant(t)
	for line := range strings.Lines(strings.TrimSpace(script)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		c := NewCompiler(schema, options)
		e, err := c.Add(spec.Text{Value: text})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := show(evaluate(c.Program(), e, rows)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
