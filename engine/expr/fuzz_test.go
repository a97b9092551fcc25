package expr

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// checkAnyText holds for all text: it is refused clearly, or it evaluates to a
// well-formed vector, whole or row by row. It reports which.
func checkAnyText(t *testing.T, schema column.Schema, rows *column.Batch, text string, dolphinDB bool) (accepted bool) {
	c := NewCompiler(schema, Options{DolphinDB: dolphinDB})
	e, err := c.Add(spec.Text{Value: text, Position: 1})
	if err != nil {
		if fault := sqlerr.From(err); fault.Code == sqlerr.InternalError || fault.Hint == "" || fault.Position < 1 || fault.Position > len(text)+1 {
			t.Fatalf("%q: unclear refusal %+v", text, *fault)
		}
		return false
	}
	if e.IsSilent() {
		return true
	}
	p := c.Program()
	v := evaluate(p, e, rows)
	if v.Type != e.Type || v.Len() != rows.Len() && (v.Len() != 1 || e.ReadsRow) || len(v.Nulls) > v.Len() {
		t.Fatalf("%q: bad vector %+v for type %s", text, v, e.Type)
	}
	for i := range v.Len() {
		zero, good := true, true
		switch k := v.Type.Kind; k.Class() {
		case column.IntClass:
			zero, good = v.Ints[i] == 0, (k != column.Bool || uint64(v.Ints[i]) <= 1) && (!k.IsInteger() || fits(v.Ints[i], k))
		case column.FloatClass:
			zero, good = v.Floats[i] == 0, !math.IsNaN(v.Floats[i]) && (k != column.Float4 || float64(float32(v.Floats[i])) == v.Floats[i])
		case column.BytesClass:
			zero = len(v.Bytes(i)) == 0
		}
		if !good || v.IsNull(i) && !zero {
			t.Fatalf("%q: bad value %d of %+v", text, i, v)
		}
	}
	if len(p.Aggregates) == 0 {
		f, states, singly := p.NewFrame(nil), newSequences(p), column.NewVector(v.Type)
		for i := range rows.Len() {
			f.StartRange(rows, i, i+1, []int32{0}, states)
			singly.AppendValue(f.Value(e), 0)
		}
		if show(singly) != show(v) {
			t.Fatalf("%q: %s row by row, but %s at once", text, show(singly), show(v))
		}
	}
	return true
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`('{"a": [1]}'::jsonb -> 'a' ->> 0)::int > i`,
		"sum(r > 40) > 2 && sum(r > 30) > 3", "1 < i <= 5 || !a", `"Temp °C" \ 2 == -big % 3`, "silent('5 minutes')",
		"CASE i WHEN 1 THEN s ELSE 'x' END NOT LIKE '%a_'", "count(*) FILTER (WHERE d IS NOT NULL)::numeric(4,1) IN (1, 2.5e1)",
		"CAST(ts AS timestamp(3) with time zone) AT TIME ZONE 'UTC' - interval '1h' BETWEEN day AND '2024-01-01'",
		"extract(dow FROM tz) IS DISTINCT FROM mavg(price, 3, 1) /* c */ -- d", "regexFind(lower(code), '[a-z]', j) > tmove(ts, i, '1s')",
		"greatest(nullif(r, 0.7), iif(b, small, NULL), round(d, 2))",
	} {
		f.Add(seed, false)
	}
	schema, rows := plant(f)
	f.Fuzz(func(t *testing.T, text string, dolphinDB bool) { checkAnyText(t, schema, rows, text, dolphinDB) })
}

// Mutated bytes seldom pass the type check, so this tries every function and
// operator on drawn operands of every type, and then on the results.
func TestDrawnExpressions(t *testing.T) {
	schema, rows := plant(t)
	pool := []string{"NULL", "true", "0", "2", "-1", "0.5", "1e308", "'2'", "'1 hour'", "'2024-01-01'", "'epoch'", "interval '1s'", "(ts - tz)"}
	for _, c := range schema {
		pool = append(pool, `"`+c.Name+`"`)
	}
	forms := strings.Split(`?+?;?-?;?*?;?/?;?\?;?%?;-?;+?;?<?;?>=?;?=?;? AND ?;? OR ?;!?;? IS NULL;? IS TRUE;? IN (?,?);? LIKE ?;? ILIKE ?;`+
		`? IS DISTINCT FROM ?;? AT TIME ZONE 'Asia/Tokyo';CASE ? WHEN ? THEN ? END;CASE WHEN ? THEN ? ELSE ? END;sum(?) FILTER (WHERE ?)`, ";")
	for typ := range strings.FieldsSeq("bool int2 int8 real float8 numeric(3,1) text varchar(1) date time timestamp(0) timestamptz uuid bytea jsonb interval") {
		forms = append(forms, "?::"+typ)
	}
	for _, name := range functionNames()[1:] {
		forms = append(forms, name+"(?)", name+"(?,?)", name+"(?,?,?)")
	}
	random, leaves := rand.New(rand.NewPCG(3, 4)), len(pool)
	const draws = 40_000
	for range draws {
		text := forms[random.IntN(len(forms))]
		for strings.Contains(text, "?") {
			text = strings.Replace(text, "?", pool[random.IntN([]int{leaves, leaves, len(pool)}[random.IntN(3)])], 1)
		}
		if checkAnyText(t, schema, rows, text, random.IntN(4) == 0) {
			pool = append(pool, "("+text+")")
		}
	}
	if len(pool) < draws/20 {
		t.Errorf("only %d of %d expressions were accepted", len(pool), draws)
	}
}
