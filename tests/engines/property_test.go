package engines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tocsin/tests/model"
	"tocsin/tests/need"
)

// An observation is what can be seen of an engine after a step.
type observation struct {
	outputs []model.Output // written by the step
	active  []model.Output
	held    []model.Row // by a cross-section
	counts  model.Counts
	keys    int
}

// predict plays a script on the model. It stops before the step that makes the model unsure.
func predict(s script, fault model.Fault) []observation {
	e := model.New(s.def)
	e.Wall, e.Fault = s.start, fault
	var seen []observation
	created, reported := false, 0
	for _, step := range s.steps {
		switch step.action {
		case write:
			e.Commit(step.rows)
		case create:
			created = true
		case wait, upkeep:
			e.Wall, e.Running = e.Wall+step.duration, e.Running+step.duration
			e.Tick()
		case restart, crash:
			e.Wall, e.Down = e.Wall+step.duration, e.Down+step.duration
		case reset:
			e.Reset(step.key)
		case replace:
			e.Replace(step.def)
		case list, retire:
			e.Expect(step.key, step.action == list)
		case drop:
			e.Drop()
			created = false
		case restate, truncate: // change nothing
		}
		if e.Unsure {
			break
		}
		var o observation
		if created {
			o = observation{active: e.Active(), counts: e.Counts, keys: e.Keys()}
			if s.def.Kind == model.CrossSection {
				o.held = e.Held()
			}
		}
		if created || step.action == drop {
			o.outputs, reported = e.Outputs[reported:], len(e.Outputs)
		}
		seen = append(seen, o)
	}
	return seen
}

// difference describes the first step at which the product left the model, if any.
func difference(s script, got, want []observation) string {
	for i, w := range want {
		g := got[i]
		if s.steps[i].action != write && s.steps[i].action != create {
			g.outputs, w.outputs = byMetric(g.outputs), byMetric(w.outputs)
		}
		if s.def.ExpectedKeys != "" { // whether a key that is only listed counts as seen is open
			g.keys = w.keys
			if s.steps[i].action != write {
				g.outputs, w.outputs = byKey(g.outputs), byKey(w.outputs)
			}
		}
		what := ""
		switch {
		case !slices.EqualFunc(g.outputs, w.outputs, alike):
			what = "the output is\n" + show(s.def, g.outputs) + "but the model's is\n" + show(s.def, w.outputs)
		case g.counts != w.counts || g.keys != w.keys:
			what = fmt.Sprintf("there are %d keys and %+v, but the model has %d and %+v", g.keys, g.counts, w.keys, w.counts)
		case !slices.EqualFunc(byKey(g.active), byKey(w.active), alike):
			what = "the active alerts are\n" + show(s.def, g.active) + "but the model's are\n" + show(s.def, w.active)
		case fmt.Sprint(g.held) != fmt.Sprint(w.held):
			what = fmt.Sprintf("it holds %v, but the model holds %v", g.held, w.held)
		default:
			continue
		}
		return fmt.Sprintf("after step %d (%s) %s", i, s.steps[i].action, what)
	}
	return ""
}

// byMetric orders each key's run of rows by metric: the contract does not say in
// what order one key's timers act.
func byMetric(outputs []model.Output) []model.Output {
	outputs = slices.Clone(outputs)
	for from, to := 0, 0; from < len(outputs); from = to {
		for to < len(outputs) && slices.Equal(outputs[to].Key, outputs[from].Key) {
			to++
		}
		slices.SortStableFunc(outputs[from:to], func(a, b model.Output) int { return cmp.Compare(a.Type, b.Type) })
	}
	return outputs
}

func byKey(outputs []model.Output) []model.Output {
	return slices.SortedStableFunc(slices.Values(outputs), func(a, b model.Output) int {
		return cmp.Or(strings.Compare(fmt.Sprintf("%#v", a.Key), fmt.Sprintf("%#v", b.Key)), cmp.Compare(a.Type, b.Type))
	})
}

func alike(got, want model.Output) bool {
	for read, v := range want.Evidence {
		if shown, ok := got.Evidence[read]; !ok || !model.Alike(shown, v) {
			return false
		}
	}
	return got.Time == want.Time && slices.Equal(got.Key, want.Key) && slices.EqualFunc(got.Values, want.Values, model.Alike) &&
		got.Type == want.Type && got.Metric == want.Metric && got.State == want.State && got.Since == want.Since &&
		(got.Evidence == nil) == (want.Evidence == nil)
}

func show(def *model.Definition, outputs []model.Output) string {
	var text strings.Builder
	for i, line := range def.Lines(outputs) {
		fmt.Fprintln(&text, " ", line, outputs[i].Evidence)
	}
	return text.String()
}

// alternation returns the first row that does not undo the one before it, of the
// same key and metric, or an alert that outlived its engine. It needs no model.
func alternation(seen []observation) string {
	firing := map[string]*model.Output{}
	for _, o := range seen {
		for _, out := range o.outputs {
			id := fmt.Sprintf("%#v %s", out.Key, out.Metric)
			switch open := firing[id]; {
			case out.State == model.Firing && open == nil:
				firing[id] = &out
			case out.State == model.Resolved && open != nil && out.Since == open.Since:
				delete(firing, id)
			default:
				return fmt.Sprintf("%+v follows %+v", out, open)
			}
		}
	}
	for _, open := range firing {
		return fmt.Sprintf("%+v was never resolved", *open)
	}
	return ""
}

// backtestDifference compares a backtest with the live output and with the
// model, where only rows have reached the engine.
func backtestDifference(s script, live []observation, backtest []model.Output) string {
	if _, interval := s.def.Trigger.(int64); interval || s.has(wait, reset, replace, truncate) || s.def.Like || s.def.ExpectedKeys != "" {
		return ""
	}
	e := model.New(s.def)
	e.Wall = s.start
	var outputs []model.Output
	for i, step := range s.steps[:len(s.steps)-1] { // without the DROP
		e.Wall += step.duration
		e.Commit(step.rows)
		outputs = append(outputs, live[i].outputs...)
	}
	timers := s.def.Lateness > 0 || slices.ContainsFunc(s.def.Metrics, func(m model.Metric) bool { return m.Silent > 0 })
	if !timers && show(s.def, backtest) != show(s.def, outputs) {
		return fmt.Sprintf("the backtest gives\n%sbut the live engine wrote\n%s", show(s.def, backtest), show(s.def, outputs))
	}
	e.Finish()
	if !e.Unsure && !slices.EqualFunc(byKey(backtest), byKey(e.Outputs), alike) {
		return fmt.Sprintf("the backtest gives\n%sbut the model's gives\n%s", show(s.def, backtest), show(s.def, e.Outputs))
	}
	return ""
}

// A tally counts what scripts have compared, lest they pass by comparing nothing.
type tally struct{ steps, compared, rows int }

func (done *tally) check(t rapid.TB, s script) {
	got, backtest := perform(t, s)
	want := predict(s, "")
	d := cmp.Or(difference(s, got, want), backtestDifference(s, got, backtest))
	if s.def.Changes {
		d = cmp.Or(d, alternation(got))
	}
	if d != "" {
		t.Fatalf("%s\n%.5000s", s.def.SQL(), d)
	}
	done.steps, done.compared = done.steps+len(got), done.compared+len(want)
	for _, o := range want {
		done.rows += len(o.outputs)
	}
}

func (done *tally) report(t *testing.T) {
	t.Logf("compared %d of %d steps, with %d rows of output", done.compared, done.steps, done.rows)
	if done.compared < done.steps*3/4 || done.rows < done.compared/2 {
		t.Error("the scripts have come to test too little")
	}
}

var kinds = []model.Kind{model.Anomaly, model.TimeSeries, model.CrossSection}

func TestEnginesEqualTheModel(t *testing.T) {
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			var done tally
			rapid.Check(t, func(t *rapid.T) { done.check(t, scripts(kind, false).Draw(t, "script")) })
			done.report(t)
		})
	}
}

func TestCrowdedEnginesEqualTheModel(t *testing.T) {
	seeds := 12
	if need.Long() {
		seeds = 60
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			var done tally
			for seed := range seeds {
				done.check(t, scripts(kind, true).Example(seed))
			}
			done.report(t)
		})
	}
}

// A fault in the model stands for the opposite one in the product.
func TestTheComparisonHasTeeth(t *testing.T) {
	for _, kind := range []model.Kind{model.Anomaly, model.TimeSeries} {
		unnoticed := []model.Fault{model.WindowBound, model.DroppedPane, model.PopulationStd}
		for seed := 0; seed < 200 && len(unnoticed) > 0; seed++ {
			s := scripts(kind, false).Example(seed)
			got, _ := perform(t, s)
			if d := difference(s, got, predict(s, "")); d != "" {
				t.Fatalf("%#v\nwith no fault, %s", s, d)
			}
			unnoticed = slices.DeleteFunc(unnoticed, func(fault model.Fault) bool { return difference(s, got, predict(s, fault)) != "" })
		}
		if len(unnoticed) > 0 {
			t.Errorf("%s: 200 scripts did not notice that %q", kind, unnoticed)
		}
	}
}

func TestFastClockIsForgivenAfterFiveMinutes(t *testing.T) {
	def, rows := fastClock(morning)
	s := script{def: def, start: morning, steps: []step{{action: create, def: def}, {action: write, rows: rows[:1], piece: 1}}}
	for i := 1; i < len(rows); i++ {
		s.steps = append(s.steps, step{action: write, rows: rows[i : i+1], piece: 1}, step{action: wait, duration: 61 * model.Second}, step{action: crash})
	}
	seen, _ := perform(t, s)
	got := def.Lines(slices.Concat(mapped(seen, func(o observation) []model.Output { return o.outputs })...))
	// The row of 08:05 is the first again, so that of 08:06 has one before it.
	if want := "2024-03-04 08:06:00|1|0|deltas(temperature) == 1|firing|2024-03-04 08:06:00"; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}
