// Package anomaly is the anomaly engine: it turns metrics' results and keys'
// silences into alert states and rows. Which rows are accepted, and which
// windows they close, it leaves to package window.
package anomaly

import (
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/engine/window"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

type engine struct {
	*window.Pipeline
	output  column.Schema
	metrics []metric
	// changes is emit = 'changes'.
	changes bool
	// waits is set if mixed metrics are skipped until their key has closed a window.
	waits bool

	// The metrics that are evaluated on rows, on windows and on rows out of place.
	onRows, onWindows, onStrays hits
	silences                    []*metric

	// alerts has each slot's alerts, by metric. One that is ok and has never written a
	// row is left out; the others stay, since a replacement may add a COOLDOWN.
	alerts [][]alert
	active []tally
	// stored counts the elements of alerts.
	stored int64

	// out is that of the call in progress, and written the rows it has been given.
	out     *spec.Output
	written int64
	// full is set once out is, and unfinished if that was so at the end of the last take.
	full, unfinished bool
	// unadopted has the slots of a predecessor whose alerts Adopt has still to move.
	unadopted []int32
	adopting  bool
}

// New implements spec.Builder.
func New(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
	options, err := window.NewOptions(def, input)
	if err != nil {
		return nil, nil, err
	}
	language := options.Language()
	compiler := expr.NewCompiler(input, language)
	e := &engine{changes: options.Choice("emit", "every", "changes") == "changes", waits: language.DolphinDB}
	if e.metrics, err = compile(def, compiler, options); err != nil {
		return nil, nil, err
	}
	plan := window.Plan{Program: compiler.Program(), Language: language, Take: e.take, Alerts: (*states)(e), Hold: options.Hold()}
	for i := range e.metrics {
		switch m := &e.metrics[i]; m.kind {
		case silentKind:
			e.silences = append(e.silences, m)
			plan.Silences = append(plan.Silences, m.silence)
		case windowKind:
			e.onWindows.metrics = append(e.onWindows.metrics, m)
		default:
			e.onRows.metrics = append(e.onRows.metrics, m)
			plan.Mixed = append(plan.Mixed, m.aggregates...)
			if m.stateless() && !e.changes {
				e.onStrays.metrics = append(e.onStrays.metrics, m)
			}
		}
	}
	e.onRows.number()
	e.onWindows.number()
	plan.Ready = e.waits && len(plan.Mixed) > 0
	plan.Ahead = len(e.onStrays.metrics) > 0
	plan.Late = plan.Ahead && (!language.DolphinDB || len(plan.Program.Aggregates) == 0)
	if table := options.Text(spec.OptionExpectedKeys); table.Given() {
		plan.Expected = true
		if len(def.Keys) == 0 {
			options.Fail(spec.Refuse(table, "expected_keys needs a KEY").WithHint("Add a KEY that matches the table's primary key."))
		} else if len(e.silences) == 0 {
			options.Notices = append(options.Notices, sqlerr.Noticef("expected_keys has no effect without a silent metric"))
		}
	}
	if e.Pipeline, err = window.NewPipeline(options, input, plan); err != nil {
		return nil, nil, err
	}
	e.output = outputColumns(e.Columns())
	return e, options.Notices, nil
}

func (e *engine) Output() column.Schema { return e.output }

func (e *engine) Succeed(old spec.Engine) spec.History {
	return e.Pipeline.Succeed(old.(*engine).Pipeline)
}

func (e *engine) Adopt(previous spec.Engine, whole bool, now spec.Clock, out *spec.Output) (resolved int) {
	old := previous.(*engine)
	successors := successors(old.metrics, e.metrics)
	if !e.adopting {
		e.alerts, e.active, e.stored = make([][]alert, len(old.alerts)), make([]tally, len(old.alerts)), 0
		e.adopting, e.unadopted, old.written = true, old.Table.Ordered(), 0
	}
	old.out = out
	for ; len(e.unadopted) > 0 && !out.Full(); e.unadopted = e.unadopted[1:] {
		slot := e.unadopted[0]
		for _, a := range old.alerts[slot] {
			if successor := successors[a.metric]; successor != nil {
				a.metric = successor.index
				e.put(slot, a)
			} else if a.state == firing {
				resolved++
				old.writeResolved(slot, &old.metrics[a.metric], old.Stamp(slot, now), a.since, nil, nil, 0)
			}
		}
	}
	if len(e.unadopted) == 0 {
		e.unadopted = nil
		e.Pipeline.Adopt(old.Pipeline, whole, old.written, now, out)
	}
	return resolved
}

// successors returns, for each old metric, the new one of the same name, or nil.
// Metrics that share a text pair off in order. A silence cannot take over from
// an expression, whose alerts its timers know nothing of.
func successors(olds, news []metric) []*metric {
	named := map[string][]*metric{}
	for i := range news {
		named[news[i].name] = append(named[news[i].name], &news[i])
	}
	successors := make([]*metric, len(olds))
	for i := range olds {
		old := &olds[i]
		if same := named[old.name]; len(same) > 0 && (same[0].kind != silentKind || old.kind == silentKind) {
			successors[i], named[old.name] = same[0], same[1:]
		}
	}
	return successors
}
