package engines

import (
	"fmt"
	"regexp"
	"strings"

	"pgregory.net/rapid"

	"tocsin/tests/model"
)

// grammar makes expressions: each <name> is replaced by one of that name's
// entries. The input has an integer i, floats f and g, a boolean b and a text s.
// The entries that come first are the simplest, and failures shrink towards them.
var grammar = map[string][]string{
	"column": {"i", "f", "g"},
	"w":      {"2", "3", "5"},
	"p":      {"50", "0", "25", "75", "100", "12.5"},
	"how":    {`"linear"`, `"lower"`, `"higher"`, `"midpoint"`},
	"span":   {"1", "3", "10", "100", "5000"},

	"plain": {
		"<column>", "<column>", "<column>", "i + f", "f - g", "i * i", "abs(<column>)", "i % 3", "mod(i, 3)", "i / 2", "f / i",
		"nullFill(i, 0)", "coalesce(f, 1)", "iif(b, i, 2)", "choose(<flag>, i, 0)", "floor(f)", "strlen(s)", "b + 1",
	},
	"flag": {"b", "i > 1", "f <= g", "isNull(<column>)", "isValid(f)", `s == "a"`, `startsWith(s, "a")`, "!b", "lt(i, f)"},
	"sequence": {
		"prev(<column>)", "deltas(<column>)", "move(<plain>, <w>)", "deltas(i, <w>)", "ratios(<column>)", "percentChange(<column>)",
		"ffill(<column>, <w>)", "prev(deltas(i))", "mmax(prev(<column>), <w>)",
		"m<moving>(<column>, <w>)", "m<moving>(<column>, 4, 2)", "msum(<flag>, <w>)", "mpercentile(<column>, <p>, <w>)",
		"m<pair>(f, i, <w>)", "tm<timed>(ts, <column>, <span>)", "tmpercentile(ts, <column>, <p>, <span>)", "tmove(ts, <column>, <span>)",
		"cum<running>(<column>)", "cumPositiveStreak(i)", "ffill(<column>)", "ema(<column>, <w>)",
	},
	"moving":  {"sum", "avg", "max", "min", "std", "stdp", "var", "varp", "med", "first", "last", "count"},
	"timed":   {"sum", "avg", "max", "min", "count", "std", "var", "med", "first", "last"},
	"running": {"sum", "avg", "max", "min", "count", "std", "var"},
	"pair":    {"covar", "corr", "beta", "wsum", "wavg"},

	"single": {"sum", "avg", "std", "min", "max", "count", "med", "var", "varp", "stdp", "sum2", "rms", "mad", "size"},
	// What has a meaning across keys, which come in no order.
	"unordered": {
		"count()", "<single>(<column>)", "std(<column>)", "<single>(<plain>)", "sum(<flag>)", "filter(<single>(<column>), <flag>)",
		"percentile(<column>, <p>, <how>)", "<pair>(f, i)", "skew(<column>)", "kurtosis(<column>)", "nunique(<column>)", "nunique(s)",
		"max(<column>) - min(<column>)", "sum(i) / count()",
	},
	"aggregate": {
		"<unordered>", "<unordered>", "<unordered>", "<ordered>(<column>)", "<single>(<sequence>)", "atImax(i, nullFill(f, 0))", "atImin(g, nullFill(i, 0))",
	},
	"ordered": {"first", "last", "firstNot", "lastNot"},

	// Few results are near an odd limit, so few comparisons hang on rounding.
	"than":  {"> 1.137", "< 1.137", "> 0.137", "< 2.637", "> 3.137", "< -0.363", ">= 1", "<= 2", "== 0", "!= 1", ">= 0.1"},
	"side":  {">", "<"},
	"logic": {"&&", "||"},

	"row":    {"<plain> <than>", "<sequence> <than>", "<flag>", "<row> <logic> <flag>", "!(<sequence> <than>)"},
	"window": {"<aggregate> <than>", "<aggregate> <than>", "<aggregate> <side> <aggregate> + 0.137", "<window> <logic> count() > 2", `max(s) > "a"`},
	"mixed":  {"<column> <side> <aggregate> + 0.137", "<sequence> <side> <aggregate> + 0.137", "<flag> <logic> <aggregate> <than>"},

	"across": {"<unordered>", "<unordered>", "<unordered>", "<column> - (<unordered>)"},

	// These read the tables limits and models. Like those that follow, they stand in for a name above.
	"limit":            {"hi", "m.top", "hi", "lo + 0.137", "top"},
	"limitedrow":       {"<column> <side> <limit>", "<column> <side> <limit>", "<sequence> <side> <limit>", "prev(i - lo) <than>", "<limit> <than>", "<flag> <logic> serving"},
	"limitedwindow":    {"<aggregate> <side> <limit>", "<aggregate> <side> <limit>", "<limitedaggregate> <than>"},
	"limitedmixed":     {"<column> <side> <aggregate> + <limit>", "<column> <side> <limitedaggregate> + 0.137"},
	"limitedaggregate": {"sum(i > lo)", "max(g - hi)", "last(m.top)", "filter(count(), serving)"},
	"limitedacross":    {"<column> - <limit>", "sum(i > lo)"},

	"lasting": {"twa(<column>)", "integral(<column>)", "twa(<plain>)", "filter(integral(<column>), <flag>)"},
	"counter": {"increase(abs(<column>))", "increase(abs(i), 8)", "rate(abs(<column>))", "rate(abs(i), 8)", "filter(increase(abs(i)), <flag>)"},
	// @ is a little more than half of the script's pace.
	"timedwindow":    {"<lasting> <than>", "<counter> <than>", "time_in(<flag>) <side> @", "<lasting> <than> <logic> count() < 1"},
	"timedmixed":     {"<column> <side> <lasting> + 0.137", "<column> <side> <counter> + 0.137"},
	"timedaggregate": {"<lasting>", "<lasting>", "<counter>", "time_in(<flag>)", "increase(abs(i) + 9007199254740993)"},
}

var (
	placeholder = regexp.MustCompile(`<([a-z]+)>`)
	// unbounded matches the calls that reach back without limit.
	unbounded = regexp.MustCompile(`\b(cum\w+\(|ema\(|ffill\(\w\))`)
)

func expand(t *rapid.T, template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(name string) string {
		return expand(t, pick(t, grammar[strings.Trim(name, "<>")]...))
	})
}

func (a *author) drawExpr(t *rapid.T, name string) *model.Expr {
	template := "<" + name + ">"
	switch {
	case a.overTime && grammar["timed"+name] != nil && oneIn(t, 2):
		template = "<timed" + name + ">"
	case a.limited() && oneIn(t, 2):
		template = "<limited" + name + ">"
	}
	text := expand(t, template)
	// In an aggregate, a long reach would take the model the cube of a crowd's rows.
	for a.crowd && name != "row" && (unbounded.MatchString(text) || strings.Contains(text, "(ts, ")) {
		text = expand(t, template)
	}
	half := fmt.Sprint(a.pace/2 + 1)
	if a.def.TimeType().Calendar() {
		half = fmt.Sprintf(`"%d milliseconds"`, a.pace/2/model.Millisecond+1)
	}
	return model.Parse("%s", strings.ReplaceAll(text, "@", half))
}

// pick draws evenly, where rapid's own choice would favour the first few.
func pick[V any](t *rapid.T, choices ...V) V {
	n := 0
	for span := 1; span < 4*len(choices); span *= 2 {
		if rapid.Bool().Draw(t, "") {
			n += span
		}
	}
	return choices[n%len(choices)]
}

// oneIn is true about once in n draws.
func oneIn(t *rapid.T, n int) bool {
	choices := make([]bool, n)
	choices[n-1] = true
	return pick(t, choices...)
}

// sometimes returns one of the choices once in n draws, and else zero.
func sometimes[V any](t *rapid.T, n int, choices ...V) (v V) {
	if oneIn(t, n) {
		return pick(t, choices...)
	}
	return v
}

// drawMetric draws the next metric for def. kinds are those it may have.
func (a *author) drawMetric(t *rapid.T, kinds ...string) model.Metric {
	a.labels++
	switch a.def.Kind {
	case model.TimeSeries:
		return model.Metric{Expr: a.drawExpr(t, "aggregate")}
	case model.CrossSection:
		return model.Metric{Expr: a.drawExpr(t, "across")}
	}
	m := model.Metric{Label: sometimes(t, 2, fmt.Sprint("rule ", a.labels))}
	kind := pick(t, kinds...)
	if kind == "silent" {
		if m.SilentBy = a.lookedUp(t, "m.period"); m.SilentBy == "" {
			m.Silent = a.pace * pick[int64](t, 4, 6)
		}
		return m
	}
	m.Expr = a.drawExpr(t, kind)
	m.For, m.ForBy = a.drawDelay(t, 3)
	m.ClearAfter, m.ClearAfterBy = a.drawDelay(t, 3)
	m.Cooldown, m.CooldownBy = a.drawDelay(t, 4)
	if oneIn(t, 4) {
		m.Until = a.drawExpr(t, pick(t, kind, kind, "row"))
	}
	return m
}

// drawDelay returns, once in n draws, a duration or a column that holds one.
func (a *author) drawDelay(t *rapid.T, n int) (int64, string) {
	if !oneIn(t, n) {
		return 0, ""
	}
	if column := a.lookedUp(t, "patience", "patience", "m.period"); column != "" {
		return 0, column
	}
	return a.pace * pick[int64](t, 1, 2, 3), ""
}

// lookedUp may return one of the columns, if the engine has them.
func (a *author) lookedUp(t *rapid.T, columns ...string) string {
	if !a.limited() {
		return ""
	}
	return sometimes(t, 2, columns...)
}
