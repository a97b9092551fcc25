package engines

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"tocsin/tests/model"
)

// A script is the life of one engine. Its first step creates the engine, or
// writes rows for the engine to catch up on.
type script struct {
	def            *model.Definition
	start          int64 // the server's time
	checkpointRows int64
	steps          []step
}

type action string

const (
	write    action = "write"    // rows, as one transaction of several pieces
	create   action = "create"   // def
	wait     action = "wait"     // duration, then run the timers
	upkeep   action = "upkeep"   // checkpoint and merge, as a wait of no time does
	reset    action = "reset"    // key, or all if nil
	replace  action = "replace"  // with def
	restate  action = "restate"  // replace the engine with itself
	list     action = "list"     // key, as expected
	retire   action = "retire"   // key
	restart  action = "restart"  // cleanly, after duration
	crash    action = "crash"    // and come back after duration
	truncate action = "truncate" // the input
	drop     action = "drop"
)

type step struct {
	action   action
	rows     []model.Row
	piece    int
	duration int64
	key      []model.Value
	def      *model.Definition
}

// GoString is what rapid prints of a failing case.
func (s script) GoString() string {
	lines := []string{"", s.def.TableSQL(), fmt.Sprintf("at %s, with a checkpoint every %d rows", model.Zoned.Format(s.start), s.checkpointRows)}
	for i, step := range s.steps {
		line := fmt.Sprintf("%d: %s", i, step.action)
		switch step.action {
		case write:
			line += fmt.Sprintf(" by %d: %s", step.piece, s.def.InsertSQL(step.rows))
		case create, replace:
			line += " " + step.def.SQL()
		case wait, restart, crash:
			line += fmt.Sprintf(" %vs", float64(step.duration)/1e6)
		case reset, list, retire:
			line += fmt.Sprintf(" %#v", step.key)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func (s script) has(actions ...action) bool {
	return slices.ContainsFunc(s.steps, func(s step) bool { return slices.Contains(actions, s.action) })
}

// An author draws a script, and keeps what the next step depends on.
type author struct {
	def     *model.Definition
	pace    int64 // the step of the first window; all durations are multiples of it
	cursor  int64 // the time of the rows
	wall    int64
	labels  int
	actions []action
	crowd   bool // many keys and long writes, which an engine takes in several runs
	// gone is set once the input may no longer hold every row. The model cannot
	// tell what a new call would then see, so replacements bring none.
	gone bool
}

func scripts(kind model.Kind, crowd bool) *rapid.Generator[script] {
	return rapid.Custom(func(t *rapid.T) script {
		a := &author{crowd: crowd, wall: model.At("2031-05-06 07:08:09.5")}
		a.drawDefinition(t, kind)
		s := script{def: a.def, start: a.wall, checkpointRows: pick[int64](t, 1000, 1, 7, 30)}
		if oneIn(t, 6) && a.def.ExpectedKeys == "" && !a.def.Like {
			s.steps, a.def.Extra = []step{a.drawWrite(t), a.drawWrite(t)}, []string{"offset = 0"}
		}
		s.steps = append(s.steps, step{action: create, def: a.def})
		// Lists of lists make long scripts that still shrink well.
		lists := rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(a.drawStep), 1, 8), 1, 12)
		if crowd {
			lists = rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(a.drawStep), 10, 10), 1, 1)
		}
		for _, steps := range lists.Draw(t, "") {
			s.steps = append(s.steps, steps...)
		}
		s.steps = append(s.steps, step{action: drop})
		return s
	})
}

func (a *author) drawDefinition(t *rapid.T, kind model.Kind) {
	timeType := pick(t, model.Seconds, model.Milliseconds, model.Zoned, model.Seconds, model.Bigint, model.Date)
	def := &model.Definition{Kind: kind, Name: "e", Source: "input", Output: "output", Time: "ts", DolphinDB: oneIn(t, 6)}
	def.Columns = []model.Column{
		{Name: "ts", Type: timeType}, {Name: "k", Type: pick(t, model.Int, model.Text, model.Bigint)}, {Name: "site", Type: pick(t, model.Text, model.Bool)},
		{Name: "i", Type: pick(t, model.Int, model.Bigint)}, {Name: "f", Type: pick(t, model.Float, model.Real)}, {Name: "g", Type: model.Float},
		{Name: "b", Type: model.Bool}, {Name: "s", Type: model.Text},
	}
	if oneIn(t, 3) {
		slices.Reverse(def.Columns)
	}
	def.Keys = pick(t, []string{"k"}, []string{"k"}, []string{"site", "k"}, nil)
	a.def, a.pace = def, timeType.Unit()*pick[int64](t, 10, 1, 3, 7, 45)
	a.cursor = timeType.Unit() * pick[int64](t, 0, 1, 13, 59, 4321)
	switch timeType {
	case model.Bigint:
		a.cursor -= sometimes[int64](t, 3, 100)
	case model.Date:
		a.cursor -= 100_000 * model.Day // room for many windows before today
	default:
		a.pace *= pick[int64](t, 1, 1, 20, 100)
		a.cursor += pick(t, morning, morning, morning, -model.Minute)
	}
	def.MaxKeys = sometimes[int64](t, 8, 1, 2)
	kinds := []string{"row", "window", "mixed", "window", "mixed", "silent"}
	if timeType.Calendar() {
		def.KeyTTL = a.pace * sometimes[int64](t, 6, 7)
		def.MaxAhead = sometimes(t, 6, 3*model.Day)
	}
	for range pick(t, 1, 2, 3, 5) {
		def.Metrics = withMetric(def, a.drawMetric(t, kinds...))
	}
	if kind == model.CrossSection {
		if def.Trigger = pick[model.Value](t, nil, "row"); a.crowd {
			def.Trigger = nil // the model would take rows times keys squared
		} else if timeType.Calendar() && timeType != model.Date && oneIn(t, 4) {
			def.Trigger = timeType.Unit()
		}
		if def.Keys == nil {
			def.Keys = []string{"k"}
		}
	} else {
		a.drawWindowOptions(t)
	}
	// Most scripts leave out some actions, so the rest run deep.
	a.actions = []action{write, write, write, write, upkeep, restart, crash, restate}
	for _, more := range [][]action{{wait, wait, wait}, {reset}, {replace}} {
		if oneIn(t, 2) && (more[0] != reset || def.ExpectedKeys == "") {
			a.actions = append(a.actions, more...)
		}
	}
	if def.Like = oneIn(t, 8); !def.Like && oneIn(t, 6) {
		a.actions = append(a.actions, truncate)
	}
	a.gone = def.Like
	if def.ExpectedKeys != "" {
		a.actions = append(a.actions, list, list, retire, wait)
	}
}

func (a *author) drawWindowOptions(t *rapid.T) {
	def, timed := a.def, a.def.TimeType().Calendar()
	if def.Window = a.pace * pick[int64](t, 1, 2, 3, 6); def.Window > a.pace || oneIn(t, 2) {
		def.Step = a.pace
	}
	def.NoRoundTime, def.NoPartialWindows, def.FirstEmptyWindow = oneIn(t, 4), oneIn(t, 4), oneIn(t, 4)
	def.GarbageSize = sometimes[int64](t, 6, 1)
	if oneIn(t, 5) {
		def.Origin = new(a.cursor + def.TimeType().Unit()*pick[int64](t, -1, 0, 1000))
	}
	if def.Lateness = a.pace * sometimes[int64](t, 5, 1, 3); timed {
		def.CloseIdle = a.pace * sometimes[int64](t, 5, 1, 3)
	}
	if def.Kind == model.Anomaly {
		def.Changes = oneIn(t, 2)
		silent := slices.ContainsFunc(def.Metrics, func(m model.Metric) bool { return m.Silent > 0 })
		if silent && timed && def.Keys != nil && def.MaxKeys == 0 && def.KeyTTL == 0 && oneIn(t, 3) {
			def.ExpectedKeys = "expected"
		}
		return
	}
	def.ClosedRight, def.LabelStart = oneIn(t, 3), oneIn(t, 3)
	if !def.NoPartialWindows && !def.FirstEmptyWindow {
		def.Fill = sometimes[model.Value](t, 2, "null", "previous", int64(7))
	}
}

// withMetric returns def's metrics and m, unless it has that one already.
func withMetric(def *model.Definition, m model.Metric) []model.Metric {
	if slices.ContainsFunc(def.Metrics, func(old model.Metric) bool { return def.MetricName(old) == def.MetricName(m) }) {
		return def.Metrics
	}
	return append(slices.Clone(def.Metrics), m)
}

func (a *author) drawStep(t *rapid.T) step {
	s, pause := step{action: pick(t, a.actions...)}, max(a.pace, model.Millisecond)
	switch s.action {
	case write:
		return a.drawWrite(t)
	case wait:
		// Timers are met on their very bounds, and just past them.
		s.duration = pick(t, pause, pause, 2*pause, 5*pause, 150*model.Second) + sometimes(t, 3, model.Millisecond)
	case restart, crash:
		s.duration = pause * sometimes[int64](t, 2, 1, 10)
	case reset:
		if a.def.Keys != nil && !oneIn(t, 4) {
			s.key = a.drawKey(t)
		}
	case truncate:
		a.gone = true
	case list, retire:
		if s.key = a.drawKey(t); slices.Contains(s.key, nil) {
			return step{action: restate}
		}
	case replace:
		if s.def = a.drawReplacement(t); s.def == nil {
			return step{action: restate}
		}
		a.def = s.def
	}
	a.wall += s.duration
	a.cursor += a.pace * min(s.duration/a.pace, pick[int64](t, 0, 12)) // the devices may keep time
	return s
}

// drawReplacement edits the definition, or returns nil if the contract would not
// fix the result.
func (a *author) drawReplacement(t *rapid.T) *model.Definition {
	def := new(*a.def)
	def.Metrics, def.Extra = slices.Clone(def.Metrics), nil
	at := pick(t, 0, 1, 2, 3, 4) % len(def.Metrics)
	switch m := &def.Metrics[at]; pick(t, "remove", "reverse", "tune", "add", "add", "window") {
	case "remove":
		def.Metrics = slices.Delete(def.Metrics, at, at+1)
	case "reverse":
		slices.Reverse(def.Metrics)
	case "tune":
		if m.Silent > 0 && m.Label != "" {
			m.Silent = 10*a.pace - m.Silent
		} else if m.Silent == 0 && def.Kind == model.Anomaly {
			m.For = a.pace * pick[int64](t, 0, 1, 2)
			if m.Label != "" {
				m.Expr = m.Expr.Negated()
			}
		}
	case "add":
		kinds := []string{"row", "window", "mixed"}
		if def.ExpectedKeys == "" {
			kinds = append(kinds, "silent")
		}
		def.Metrics = withMetric(def, a.drawMetric(t, kinds...))
	case "window":
		if def.Kind != model.CrossSection {
			def.Step = a.pace * pick[int64](t, 1, 2)
			def.Window = def.Step * pick[int64](t, 1, 2, 4)
		}
	}
	if def.Kind != model.Anomaly { // whose output has a column for each metric
		a.labels++
		def.Output = fmt.Sprint("output_", a.labels)
	}
	known := calls(a.def)
	if def.Window != a.def.Window || def.Step != a.def.Step {
		known = nil
	}
	unsettled := slices.ContainsFunc(calls(def), func(call string) bool {
		return !slices.Contains(known, call) && def.Kind != model.CrossSection && (a.gone || unbounded.MatchString(call))
	})
	silent := slices.ContainsFunc(def.Metrics, func(m model.Metric) bool { return m.Silent > 0 })
	// Nor does it say what origin an engine without aggregates has.
	if unsettled || len(def.Metrics) == 0 || def.Aggregates() != a.def.Aggregates() || def.ExpectedKeys != "" && !silent {
		return nil
	}
	return def
}

func calls(def *model.Definition) []string {
	var calls []string
	for _, m := range def.Metrics {
		calls = slices.Concat(calls, m.Expr.Calls(), m.Until.Calls())
	}
	return calls
}
