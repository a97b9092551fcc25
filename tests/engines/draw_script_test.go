package engines

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"tocsin/tests/model"
)

// A script is the life of one engine. Its first step creates the engine, or
// writes rows for the engine to catch up on, or fills the tables that it looks up.
type script struct {
	def                      *model.Definition
	start                    int64 // the server's time
	checkpointRows, undoRows int64
	beside                   bool // another flow is written during each step
	steps                    []step

	// Before its DROP, the engine is backtested. If probed, it is also over this range, and this key is traced.
	probed bool
	tested model.Range
	traced []model.Value
}

type action string

const (
	write    action = "write"    // rows and edits, as one transaction of several pieces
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

	// These are drawn, and become a write.
	edit   action = "edit"   // with no rows
	cancel action = "cancel" // with a patience
)

type step struct {
	action action
	rows   []model.Row
	edits  []model.Edit
	piece  int
	// patience, if set, cancels the commit once it has looked at its context so many times. With
	// insist, it is then tried again with one more, until it goes through.
	patience int64
	insist   bool
	duration int64
	key      []model.Value
	def      *model.Definition
}

// GoString is what rapid prints of a failing case.
func (s script) GoString() string {
	lines := []string{"", s.def.TableSQL(), fmt.Sprintf("at %s, with a checkpoint every %d rows, UndoRows %d, another flow: %v",
		model.Zoned.Format(s.start), s.checkpointRows, s.undoRows, s.beside)}
	for i, step := range s.steps {
		line := fmt.Sprintf("%d: %s", i, step.action)
		switch step.action {
		case write:
			if step.patience > 0 {
				line += fmt.Sprintf(" with patience %d, insisting: %v,", step.patience, step.insist)
			}
			for _, edit := range step.edits {
				line += fmt.Sprintf(" %s %s %v;", map[bool]string{false: "put in", true: "delete from"}[edit.Delete], edit.Table, edit.Row)
			}
			if len(step.rows) > 0 {
				line += fmt.Sprintf(" by %d: %s", step.piece, s.def.InsertSQL(step.rows))
			}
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
	def      *model.Definition
	pace     int64   // the step of the first window; all durations are multiples of it
	cursor   int64   // the time of the rows
	queued   []int64 // the times of a backlog that is being sent
	wall     int64
	labels   int
	actions  []action
	edits    []model.Edit // the newest first
	crowd    bool         // many keys and long writes, which an engine takes in several runs
	live     bool         // the devices start at about the server's time
	overTime bool         // metrics may have twa and its like, so every window of a gap is work
	// gone is set once the input may no longer hold every row. The model cannot
	// tell what a new call would then see, so replacements bring none.
	gone bool
}

func scripts(kind model.Kind, crowd bool) *rapid.Generator[script] {
	return rapid.Custom(func(t *rapid.T) script {
		a := &author{crowd: crowd, wall: model.At("2031-05-06 07:08:09.5")}
		a.drawDefinition(t, kind)
		a.drawActions(t)
		s := script{def: a.def, start: a.wall, checkpointRows: pick[int64](t, 1000, 1, 7, 30), undoRows: pick[int64](t, 0, 1, 1), beside: oneIn(t, 6)}
		s.tested.From = a.cursor + a.pace*pick[int64](t, 2, 5, 20)
		s.tested.To, s.tested.WarmUp = s.tested.From+a.pace*pick[int64](t, 100, 10), a.pace*pick[int64](t, 0, 1, 4, 30)
		s.probed, s.traced = oneIn(t, 3), a.drawKey(t)
		if len(a.def.Lookups) > 0 {
			s.steps = []step{{action: write, edits: a.drawEdits(t, pick(t, 1, 8, 8))}}
		}
		if oneIn(t, 6) && a.def.ExpectedKeys == "" && !a.def.Like {
			s.steps, a.def.Extra = append(s.steps, a.drawWrite(t), a.drawWrite(t)), []string{"offset = 0"}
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

// drawActions leaves some actions out of most scripts, so that the rest run deep.
func (a *author) drawActions(t *rapid.T) {
	def := a.def
	a.actions, a.gone = []action{write, write, write, write, write, cancel, pick(t, upkeep, restate)}, def.Like
	for _, more := range [][]action{{wait, wait, wait}, {pick(t, crash, crash, restart)}, {reset}, {replace, replace}} {
		watched := more[0] == wait && slices.ContainsFunc(def.Metrics, func(m model.Metric) bool { return m.SilentBy != "" })
		if (watched || oneIn(t, 2)) && (more[0] != reset || def.ExpectedKeys == "") {
			a.actions = append(a.actions, more...)
		}
	}
	if len(def.Lookups) > 0 && !oneIn(t, 4) {
		a.actions = append(a.actions, edit, edit, edit)
	}
	if !def.Like && oneIn(t, 6) {
		a.actions = append(a.actions, truncate)
	}
	if def.ExpectedKeys != "" {
		a.actions = append(a.actions, list, list, retire, wait)
	}
}

func (a *author) drawStep(t *rapid.T) step {
	s, pause := step{action: pick(t, a.actions...)}, max(a.pace, model.Millisecond)
	switch s.action {
	case write, cancel:
		cancelled := s.action == cancel
		if s = a.drawWrite(t); slices.Contains(a.actions, edit) && oneIn(t, 4) {
			s.edits = a.drawEdits(t, pick(t, 1, 3))
		}
		if cancelled {
			s.patience, s.insist = pick[int64](t, 1, 2, 3, 4, 5), oneIn(t, 2)
		}
	case edit:
		s = step{action: write, edits: a.drawEdits(t, pick(t, 1, 2, 4))}
	case wait:
		// Timers are met on their very bounds, and just past them.
		s.duration = pick(t, pause, pause, 2*pause, 5*pause, 150*model.Second, model.Minute, 5*model.Minute) + sometimes(t, 3, model.Millisecond)
		if a.overTime && a.def.CloseIdle > 0 {
			s.duration = min(s.duration, 20*pause)
		}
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
