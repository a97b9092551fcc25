package engines

import (
	"cmp"
	"fmt"
	"maps"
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
	left    []model.Output // written to the output that it replaced
	active  []model.Output
	held    []model.Row // by a cross-section
	counts  model.Counts
	keys    int

	cancelled int  // commits of the step
	undone    bool // none of them went through
}

// A prediction is what a script made the model do, up to the step that made it unsure.
type prediction struct {
	seen    []observation
	effects map[model.Effect]int
	engine  *model.Engine
}

// predict plays a script on the model, which learns from the performance only which commits were undone.
func predict(s script, performed performance, fault model.Fault) prediction {
	e := model.New(s.def)
	e.Wall, e.Fault = s.start, fault
	p := prediction{engine: e}
	created, reported := false, 0
	for i, step := range s.steps {
		switch step.action {
		case write:
			if !performed.seen[i].undone {
				e.Commit(step.rows, step.edits...)
			}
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
		p.seen, p.effects = append(p.seen, o), maps.Clone(e.Effects)
	}
	return p
}

// difference describes the first step at which the product left the model, if any.
func difference(s script, got, want []observation) string {
	for i, w := range want {
		g, step := got[i], s.steps[i]
		if slices.ContainsFunc(g.left, func(out model.Output) bool { return out.State != model.Resolved }) {
			return fmt.Sprintf("after step %d the old output has\n%s", i, show(s.def, g.left))
		}
		g.outputs = slices.Concat(g.left, g.outputs)
		switch {
		case len(step.edits) > 0 || step.action == replace || (s.def.ExpectedKeys != "" || s.def.Backlog > 0) && step.action != write && step.action != create:
			g.outputs, w.outputs = byKey(g.outputs), byKey(w.outputs)
		case step.action != write && step.action != create:
			g.outputs, w.outputs = byMetric(g.outputs), byMetric(w.outputs)
		}
		if s.def.ExpectedKeys != "" { // whether a key that is only listed counts as seen is open
			g.keys = w.keys
		}
		if s.def.Kind == model.Pivot { // and so is whether a row of another tag came in
			g.counts.In = w.counts.In
		}
		what := cmp.Or(differ("the output", s.def, g.outputs, w.outputs), differ("the list of active alerts", s.def, byKey(g.active), byKey(w.active)))
		switch {
		case what != "":
		case g.counts != w.counts || g.keys != w.keys:
			what = fmt.Sprintf("there are %d keys and %+v, but the model has %d and %+v", g.keys, g.counts, w.keys, w.counts)
		case fmt.Sprint(g.held) != fmt.Sprint(w.held):
			what = fmt.Sprintf("it holds %v, but the model holds %v", g.held, w.held)
		default:
			continue
		}
		return fmt.Sprintf("after step %d (%s) %s", i, step.action, what)
	}
	return ""
}

// differ shows two lists of rows from where they part, if they do.
func differ(what string, def *model.Definition, got, want []model.Output) string {
	same := 0
	for same < min(len(got), len(want)) && alike(got[same], want[same]) {
		same++
	}
	if same == max(len(got), len(want)) {
		return ""
	}
	part := func(rows []model.Output) string { return show(def, rows[same:min(same+4, len(rows))]) }
	return fmt.Sprintf("%s has, after %d rows that agree,\n%sbut the model has\n%s", what, same, part(got), part(want))
}

// byMetric orders each key's run of rows by metric: the contract does not say in
// what order one key's timers act.
func byMetric(outputs []model.Output) []model.Output {
	outputs = slices.Clone(outputs)
	for from, to := 0, 0; from < len(outputs); from = to {
		for to < len(outputs) && slices.Equal(outputs[to].Key, outputs[from].Key) {
			to++
		}
		slices.SortStableFunc(outputs[from:to], func(a, b model.Output) int { return cmp.Compare(place(a), place(b)) })
	}
	return outputs
}

// place puts a backlog's alerts after the live ones of their metric.
func place(out model.Output) string { return fmt.Sprint(out.Metric, out.Backlog) }

func byKey(outputs []model.Output) []model.Output {
	return slices.SortedStableFunc(slices.Values(outputs), func(a, b model.Output) int {
		return cmp.Or(strings.Compare(fmt.Sprintf("%#v", a.Key), fmt.Sprintf("%#v", b.Key)), cmp.Compare(place(a), place(b)))
	})
}

func alike(got, want model.Output) bool {
	for read, v := range want.Evidence {
		if shown, ok := got.Evidence[read]; !ok || !model.Alike(shown, v) {
			return false
		}
	}
	return got.Time == want.Time && slices.Equal(got.Key, want.Key) && slices.EqualFunc(got.Values, want.Values, model.Alike) &&
		got.Type == want.Type && got.Metric == want.Metric && got.State == want.State && got.Since == want.Since && got.Backlog == want.Backlog &&
		(got.Evidence == nil) == (want.Evidence == nil)
}

func show(def *model.Definition, outputs []model.Output) string {
	var text strings.Builder
	for i, line := range def.Lines(outputs) {
		fmt.Fprintln(&text, " ", line, outputs[i].Evidence, map[bool]string{true: "backlog"}[outputs[i].Backlog])
	}
	return text.String()
}

// alternation returns the first row that does not undo the one before it, of the
// same key and metric, or an alert that outlived its engine. It needs no model.
func alternation(seen []observation) string {
	firing := map[string]*model.Output{}
	for _, o := range seen {
		for _, out := range slices.Concat(o.left, o.outputs) {
			id := fmt.Sprintf("%#v %s", out.Key, place(out))
			switch open := firing[id]; {
			case out.State == model.Firing && open == nil:
				firing[id] = &out
			case out.State == model.Resolved && open != nil && out.Since == open.Since && out.Time >= open.Time:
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

// What a tally counts, besides the effects of the model.
const (
	rolledBack      model.Effect = "a commit was cancelled, and its rows never came"
	editRolledBack  model.Effect = "a commit with edits was cancelled"
	everyCancel     model.Effect = "a commit was cancelled at each point from some on, and then went through"
	besideFlow      model.Effect = "a step ran beside another flow"
	backtestWasLive model.Effect = "a backtest's row was the live one"
	backtestRow     model.Effect = "a backtest's row was the model's"
	traceRow        model.Effect = "a trace's row was the model's"
)

// A tally counts what scripts have compared, lest they pass by comparing nothing.
type tally struct {
	scripts, steps, compared, rows int
	effects                        map[model.Effect]int
	doubts                         map[string]int
}

func newTally() *tally { return &tally{effects: map[model.Effect]int{}, doubts: map[string]int{}} }

func (done *tally) count(effect model.Effect, n int) { done.effects[effect] += n }

func (done *tally) add(counts map[model.Effect]int, effects ...model.Effect) {
	for _, effect := range effects {
		done.count(effect, counts[effect])
	}
}

// compare describes the first thing in a performance that is wrong, if any.
func (done *tally) compare(s script, got performance, fault model.Fault) string {
	want := predict(s, got, fault)
	d := difference(s, got.seen, want.seen)
	if got.hindsight != nil {
		d = cmp.Or(d, done.liveDifference(s, got))
	}
	if got.hindsight != nil && !want.engine.Unsure {
		d = cmp.Or(d, done.hindsightDifference(s, got.hindsight, want.engine))
	}
	if s.def.Changes {
		d = cmp.Or(d, alternation(got.seen))
	}
	done.scripts, done.steps, done.compared = done.scripts+1, done.steps+len(got.seen), done.compared+len(want.seen)
	done.add(want.effects, model.Effects...)
	if want.engine.Unsure {
		done.doubts[want.engine.Doubt]++
	}
	for i, o := range want.seen {
		done.rows += len(o.outputs)
		if got.seen[i].undone {
			done.count(rolledBack, 1)
		} else if got.seen[i].cancelled > 0 {
			done.count(everyCancel, 1)
		}
		if len(s.steps[i].edits) > 0 {
			done.count(editRolledBack, got.seen[i].cancelled)
		}
		if s.beside {
			done.count(besideFlow, 1)
		}
	}
	return d
}

func (done *tally) check(t rapid.TB, s script) {
	if d := done.compare(s, perform(t, s), ""); d != "" {
		t.Fatalf("%.5000s", d)
	}
}

func (done *tally) report(t *testing.T) {
	t.Logf("compared %d of %d steps in %d scripts, with %d rows of output", done.compared, done.steps, done.scripts, done.rows)
	for _, doubt := range slices.Sorted(maps.Keys(done.doubts)) {
		t.Logf("%7d stopped because %s", done.doubts[doubt], doubt)
	}
	if done.compared < done.steps*3/4 || done.rows < done.compared/2 {
		t.Error("the scripts have come to test too little")
	}
}

// kinds has the anomaly engine most often, because it has the most rules.
var kinds = []model.Kind{model.Anomaly, model.Anomaly, model.Anomaly, model.Anomaly, model.Anomaly, model.TimeSeries, model.CrossSection, model.Pivot}

func TestEnginesEqualTheModel(t *testing.T) {
	done := newTally()
	rapid.Check(t, func(t *rapid.T) { done.check(t, scripts(pick(t, kinds...), false).Draw(t, "script")) })
	if t.Failed() {
		return
	}
	done.report(t)
	for _, effect := range append(slices.Clone(model.Effects), rolledBack, editRolledBack, everyCancel, besideFlow, backtestWasLive, backtestRow, traceRow) {
		if t.Logf("%7d times %s", done.effects[effect], effect); done.effects[effect] == 0 {
			t.Errorf("it never happened that %s", effect)
		}
	}
}

func TestCrowdedEnginesEqualTheModel(t *testing.T) {
	seeds := 16
	if need.Long() {
		seeds = 200
	}
	done := newTally()
	for seed := range seeds {
		done.check(t, scripts(kinds[seed%len(kinds)], true).Example(seed))
	}
	done.report(t)
}

// A fault in the model stands for the opposite one in the product.
func TestTheComparisonHasTeeth(t *testing.T) {
	for kind, unnoticed := range map[model.Kind][]model.Fault{
		model.Anomaly: {
			model.WindowBound, model.DroppedPane, model.PopulationStd,
			model.PresentLimits, model.EndlessHold, model.UnbrokenClear, model.EndlessBacklog,
		},
		model.TimeSeries: {model.WindowBound, model.DroppedPane, model.PopulationStd, model.PresentLimits},
		model.Pivot:      {model.AgelessTags},
	} {
		for seed := 0; seed < 1000 && len(unnoticed) > 0; seed++ {
			s := scripts(kind, false).Example(seed)
			// Only a script on which a fault changes the model's answer is worth performing.
			uncancelled := performance{seen: make([]observation, len(s.steps))}
			right := predict(s, uncancelled, "").seen
			if !slices.ContainsFunc(unnoticed, func(fault model.Fault) bool {
				wrong := predict(s, uncancelled, fault).seen
				return difference(s, right, wrong[:min(len(right), len(wrong))]) != ""
			}) {
				continue
			}
			got := perform(t, s)
			if d := difference(s, got.seen, predict(s, got, "").seen); d != "" {
				t.Fatalf("%#v\nwith no fault, %s", s, d)
			}
			unnoticed = slices.DeleteFunc(unnoticed, func(fault model.Fault) bool {
				d := difference(s, got.seen, predict(s, got, fault).seen)
				if d != "" {
					t.Logf("%s: script %d notices that %s", kind, seed, fault)
				}
				return d != ""
			})
		}
		if len(unnoticed) > 0 {
			t.Errorf("%s: 1,000 scripts did not notice that %q", kind, unnoticed)
		}
	}
}

func TestAValueLastsThroughAtMost100000WindowsOfAGap(t *testing.T) {
	def := onSensors(model.Seconds, model.Second, 0)
	def.Metrics, def.Changes = metrics("twa(temperature) > 50"), true
	def.Metrics[0].For = 100_000 * model.Second
	// The first window has the row, so the alert needs all that follow it. A second more would be too long.
	def.Metrics = append(def.Metrics, model.Metric{Expr: def.Metrics[0].Expr, For: 100_001 * model.Second, Label: "too long"})
	rows := []model.Row{{int64(1), morning, 60.0}, {int64(1), morning + 2*model.Day, 0.0}}
	s := script{def: def, start: morning + 3*model.Day, steps: []step{{action: create, def: def}, {action: write, rows: rows, piece: 2}}}
	got := perform(t, s)
	if d := difference(s, got.seen, predict(s, got, "").seen); d != "" || len(got.seen[1].outputs) != 1 {
		t.Errorf("there are %d alerts, want 1; %s", len(got.seen[1].outputs), d)
	}
}

func TestFastClockIsForgivenAfterFiveMinutes(t *testing.T) {
	def, rows := fastClock(morning)
	s := script{def: def, start: morning, steps: []step{{action: create, def: def}, {action: write, rows: rows[:1], piece: 1}}}
	for i := 1; i < len(rows); i++ {
		s.steps = append(s.steps, step{action: write, rows: rows[i : i+1], piece: 1}, step{action: wait, duration: 61 * model.Second}, step{action: crash})
	}
	seen := perform(t, s).seen
	got := def.Lines(slices.Concat(mapped(seen, func(o observation) []model.Output { return o.outputs })...))
	// The row of 08:05 is the first again, so that of 08:06 has one before it.
	if want := "2024-03-04 08:06:00|1|0|deltas(temperature) == 1|firing|2024-03-04 08:06:00"; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// These scripts each found a fault, in the product or in the model, that the usual ones pass by.
func TestRareScriptsEqualTheModel(t *testing.T) {
	done := newTally()
	for _, seed := range []int{10129, 20291, 20991, 22934, 30352, 30531, 30994, 31810, 32260, 40379, 42212, 43016, 44792, 45648, 49154, 49320, 50151, 51612} {
		done.check(t, scripts(kinds[seed%len(kinds)], false).Example(seed))
	}
}
