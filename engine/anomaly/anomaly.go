// Package anomaly is the anomaly engine: it turns metrics' results and keys'
// silences into alert states and rows. Which rows are accepted, and which
// windows they close, it leaves to package window.
package anomaly

import (
	"slices"
	"time"

	"tocsin/engine/clauses"
	"tocsin/engine/spec"
	"tocsin/engine/window"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

type engine struct {
	*window.Pipeline
	// fields lists the key and carried columns.
	output, fields column.Schema
	metrics        []metric
	carried        []carried
	zone           *time.Location
	// changes is emit = 'changes', and backlog is set if that option is.
	changes, backlog bool
	// hold is as Options.Hold gives it.
	hold int64
	// waits is set if mixed metrics are skipped until their key has closed a window.
	waits bool
	// reorders is set if a timer or an edit may date a row later than a result that follows it.
	// Results on rows allow for that in any case, since the engine that this one replaced may have had hold.
	reorders bool
	// tracing is nil outside a trace.
	tracing *tracing

	// The metrics that are evaluated on rows, on windows and on rows out of place.
	onRows, onWindows, onStrays hits
	silences                    []*metric

	// alerts has each slot's alerts, by metric. One that is ok and has never written a
	// row is left out; the others stay, since a replacement may add a COOLDOWN.
	alerts [][]alert
	active []tally
	// notes is never ranged over.
	notes map[alertKey]*note
	// stored counts the elements of alerts, and noteBytes the memory of notes.
	stored, noteBytes int64

	// out is that of the call in progress, and written the rows it has been given.
	out     *spec.Output
	written int64
	// full is set once out is, and unfinished if that was so at the end of the last take.
	full, unfinished bool
	// before has a key's results ahead of an edit, by metric.
	before   map[int16]verdict
	adoption *adoption
	// withdrawn is set once the alerts have been resolved in the output, for a successor to fire in another.
	withdrawn bool
}

// New implements spec.Builder.
func New(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
	options, err := clauses.NewOptions(def, input)
	if err != nil {
		return nil, nil, err
	}
	language, b := options.Language(), &builder{options: options}
	if b.Compiler, err = options.Compiler(input, language); err != nil {
		return nil, nil, err
	}
	plan := window.Plan{Language: language, Hold: options.Hold(), Backlog: options.Duration(spec.OptionBacklog, options.Text(spec.OptionBacklog))}
	e := &engine{
		zone: language.Zone, changes: options.Choice("emit", "every", "changes") == "changes", backlog: plan.Backlog > 0,
		hold: plan.Hold, waits: language.DolphinDB, reorders: plan.Hold > 0 || options.Lookups != nil, before: map[int16]verdict{},
	}
	keys := options.Keys.Columns
	if e.output, err = b.carry(def, outputColumns(append(column.Schema{options.Axis.Column}, keys...), e.backlog)); err != nil {
		return nil, nil, err
	}
	e.carried, e.fields = b.carried, slices.Concat(keys, e.output[len(e.output)-len(b.carried):])
	if e.metrics, err = b.metrics(def); err != nil {
		return nil, nil, err
	}
	plan.Program, plan.Take, plan.Alerts = b.Program(), e.take, (*states)(e)
	e.arrange(&plan)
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
	return e, options.Notices, nil
}

// arrange sorts the metrics by where they are evaluated, and asks the pipeline for what they need.
func (e *engine) arrange(plan *window.Plan) {
	for _, c := range e.carried {
		plan.RecallRows = append(plan.RecallRows, c.Evidence...)
	}
	for i := range e.metrics {
		m := &e.metrics[i]
		if m.editable || !m.onRows() {
			plan.RecallRows = append(plan.RecallRows, m.message.reads()...)
		}
		switch m.kind {
		case silentKind:
			e.silences = append(e.silences, m)
			plan.Silences = append(plan.Silences, m.silence)
		case windowKind:
			e.onWindows.metrics = append(e.onWindows.metrics, m)
			if m.editable {
				plan.RecallWindows = append(plan.RecallWindows, m.evidence...)
			}
		default:
			e.onRows.metrics = append(e.onRows.metrics, m)
			plan.Mixed = append(plan.Mixed, m.aggregates...)
			if m.editable {
				plan.RecallRows = append(plan.RecallRows, m.evidence...)
			}
			if m.stateless() && !e.changes {
				e.onStrays.metrics = append(e.onStrays.metrics, m)
			}
		}
	}
	e.onRows.number()
	e.onWindows.number()
	plan.Ready = e.waits && len(plan.Mixed) > 0
	plan.Ahead = len(e.onStrays.metrics) > 0
	plan.Late = plan.Ahead && (!e.waits || len(plan.Program.Aggregates) == 0)
}

func (e *engine) Output() column.Schema { return e.output }
