package expr

import (
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
)

// In each expression, ‸ marks where the error must point.
func TestRefusals(t *testing.T) {
	schema, _ := plant(t)
	for _, c := range []struct{ code, text, hint string }{
		{"42703", "avg(‸prise) > 60", `"price"`},
		{"42703", `‸"I" > 1`, ""},
		{"42703", `s = ‸"pump"`, "single quotes"},
		{"42883", "1 < ‸avrg(i)", `"avg"`},
		{"42883", "‸startWith(s, 'a')", `"startsWith"`},
		{"42883", "‸abs(i, j) > 1", "abs(x)"},
		{"42883", "‸coalesce() > 1", "coalesce(x, ...)"},
		{"42883", "‸sum(*) > 1", "count(*)"},
		{"42883", "‸count() > 1", "count(*)"},
		{"42804", "‸i + 1", "Compare it"},
		{"42804", "i > ‸s", "Cast"},
		{"42804", "i > ‸'hot'", ""},
		{"42804", "a AND ‸i", "comparison"},
		{"42804", "‸s || 'x' = 'y'", "join text"},
		{"42804", "‸s + 1 > 0", "Cast"},
		{"42804", "avg(‸s) > 0", "avg(x)"},
		{"42804", "(i > 40) > ‸2", "sum(condition)"},
		{"42804", "ts > ‸5", "Cast"},
		{"42804", "‸ts + ts > ts", "interval"},
		{"42804", "hour(‸i) = 1", ""},
		{"42804", "bitAnd(‸r, 1) = 1", "round"},
		{"42804", "round(r, ‸i) = 1", "value"},
		{"42804", "‸ts::int > 0", "extract"},
		{"42804", "‸plain = plain", "jsonb"},
		{"42804", "iif(a, i, ‸s) = 1", ""},
		{"42804", "sum(i) FILTER (WHERE ‸j) > 1", ""},
		{"42803", "max(‸avg(i)) > 1", "time-series engine"},
		{"42803", "prev(1 + ‸sum(i)) > 1", "time-series engine"},
		{"42803", "sum(i) FILTER (WHERE i > ‸avg(i)) > 1", "time-series engine"},
		{"42809", "‸prev(i) FILTER (WHERE a) > 1", "aggregate"},
		{"42809", "i ‸FILTER (WHERE a) > 1", "aggregate"},
		{"0A000", "‸next(i) > i", "prev"},
		{"0A000", "‸talibNull(i) > 1", ""},
		{"0A000", "‸linearTimeTrend(i, 3) > 1", "mbeta"},
		{"0A000", "‸iterate(1, 2, i) > 1", ""},
		{"0A000", "move(i, ‸-1) > 1", ""},
		{"0A000", "i ‸^ 2 > 1", "pow"},
		{"0A000", "count(‸DISTINCT i) > 1", "nunique"},
		{"0A000", "avg(i) ‸OVER () > 1", "WINDOW"},
		{"0A000", "i > ‸(SELECT 1)", "handler"},
		{"0A000", "extract(‸fortnight FROM ts) = 1", "isodow"},
		{"42P17", "a OR ‸silent('1s')", "on its own"},
		{"42P17", "‸silent(i)", "silent('5 minutes')"},
		{"42P17", "‸silent()", "silent('5 minutes')"},
		{"42704", "i::‸widget > 1", ""},
		{"22007", "ts > ‸'soon'", ""},
		{"22003", "d > ‸1e999", "Infinity"},
		{"22023", "round(d, ‸11) > 1", "0 to 10"},
		{"2201B", "regexFind(s, ‸'(') > 0", "RE2"},
		{"42601", "‸", ""},
		{"42601", "i >‸", ""},
		{"42601", "i > 1 ‸j", "operator"},
		{"42601", "(i > 1‸", ")"},
		{"42601", "i > 1‸)", "pairs"},
		{"42601", "i > 1‸; DROP TABLE t", ""},
		{"42601", "a‸, b", "one expression"},
		{"42601", "(a‸, b)", "one expression"},
		{"42601", "1 < i ‸> 5", "one way"},
		{"42601", "i = j ‸= 1", "AND"},
		{"42601", "i BETWEEN 1 ‸OR 2", "BETWEEN"},
		{"42601", "CASE WHEN a ‸ELSE b END", "CASE"},
		{"42601", "s = ‸'open", "Close"},
		{"42601", "tmavg(ts, i, ‸5m) > 1", "'5 minutes'"},
	} {
		const start = 50
		text := spec.Text{Value: strings.Replace(c.text, "‸", "", 1), Position: start}
		e, err := NewCompiler(schema, Options{}).Add(text)
		if err == nil {
			err = e.CheckBoolean()
		}
		if err == nil {
			t.Errorf("%s was accepted", c.text)
			continue
		}
		got := sqlerr.From(err)
		if string(got.Code) != c.code || got.Position != start+strings.Index(c.text, "‸") || got.Hint == "" || !strings.Contains(got.Hint, c.hint) {
			t.Errorf("%s: got %s at %d, %q, hint %q; want %s, hint with %q", c.text, got.Code, got.Position-start, got.Message, got.Hint, c.code, c.hint)
		}
	}
}

func TestLimits(t *testing.T) {
	schema, rows := plant(t)
	shapes := map[string]func(n int) string{
		"sum":         func(n int) string { return "i" + strings.Repeat("+i", n) },
		"casts":       func(n int) string { return "i" + strings.Repeat("::int", n) },
		"parentheses": func(n int) string { return strings.Repeat("(", n) + "i" + strings.Repeat(")", n) },
		"calls":       func(n int) string { return strings.Repeat("prev(", n) + "i" + strings.Repeat(")", n) },
		"signs":       func(n int) string { return strings.Repeat("- ", n) + "i" },
		"negations":   func(n int) string { return strings.Repeat("!", n) + "a" },
		"range":       func(n int) string { return "i" + strings.Repeat("<i", n) },
		"cases": func(n int) string {
			return strings.Repeat("CASE WHEN ", n/2) + "a" + strings.Repeat(" THEN a END", n/2)
		},
		// Each level uses its operand twice, so a tree of it would have 2^n leaves.
		"doubling": func(n int) string { return strings.Repeat("between(", n) + "a" + strings.Repeat(", a, b)", n) },
	}
	for name, shape := range shapes {
		p, expressions := compile(t, schema, Options{}, shape(maxDepth-1))
		if n := evaluate(p, expressions[0], rows).Len(); n != rows.Len() {
			t.Errorf("%s at the limit gave %d values", name, n)
		}
		for _, n := range []int{maxDepth + 2, 3000, 100_000} {
			if _, err := NewCompiler(schema, Options{}).Add(spec.Text{Value: shape(n)}); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
				t.Errorf("%s of %d: got %v", name, n, err)
			}
		}
	}
	long := spec.Text{Value: "s = '" + strings.Repeat("x", maxString+1) + "'"}
	if _, err := NewCompiler(schema, Options{}).Add(long); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
		t.Errorf("a long string: got %v", err)
	}
}
