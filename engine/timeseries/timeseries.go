// Package timeseries is the time-series engine: one row of values for each
// window that a key closes. Which rows are accepted, and which windows they
// close, it leaves to package window.
package timeseries

import (
	"strings"

	"tocsin/engine/clauses"
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/engine/window"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

type engine struct {
	*window.Pipeline
	output  column.Schema
	metrics []*expr.Expression
	// byStart is label = 'start'.
	byStart bool
	// filler has the one row of values for an empty window, unless they are repeated.
	filler *column.Batch
}

// New implements spec.Builder.
func New(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
	options, err := clauses.NewOptions(def, input)
	if err != nil {
		return nil, nil, err
	}
	language := options.Language()
	compiler, err := options.Compiler(input, language)
	if err != nil {
		return nil, nil, err
	}
	e := &engine{byStart: options.Choice("label", "end", "start") == "start"}
	if e.metrics, e.output, err = clauses.ValueColumns(def, compiler, append(column.Schema{options.Axis.Column}, options.Keys.Columns...)); err != nil {
		return nil, nil, err
	}
	for i, m := range e.metrics {
		if m.ReadsRow {
			return nil, nil, sqlerr.New(sqlerr.GroupingError, "a time-series metric can read columns only inside aggregates").
				At(def.Metrics[i].Expression.Position).WithHint("Put the column or sequence call in an aggregate, such as last or avg.")
		}
	}
	plan := window.Plan{
		Program: compiler.Program(), Language: language, Take: e.take, Hold: options.Hold(),
		ClosedRight: options.Choice("closed", "left", "right") == "right", Fill: e.readFill(options),
	}
	if len(plan.Program.Aggregates) == 0 {
		return nil, nil, spec.Refuse(def.Name, "a time-series engine needs a metric with an aggregate").
			WithHint("Add a clause such as METRICS (avg(temperature) AS mean).")
	}
	if e.Pipeline, err = window.NewPipeline(options, input, plan); err != nil {
		return nil, nil, err
	}
	return e, options.Notices, nil
}

func (e *engine) readFill(options *clauses.Options) window.Fill {
	fill := strings.ToLower(options.Text("fill").Value)
	switch {
	case fill == "none", !options.Text("fill").Given():
		return window.FillNone
	case fill == "previous":
		return window.FillPrevious
	}
	values := e.output[len(e.output)-len(e.metrics):]
	e.filler = column.NewBatch(values)
	number := column.NewVector(column.Of(column.Float8))
	if fill != "null" && number.ParseText([]byte(fill), nil) != nil {
		options.Invalid("fill", "Use 'none', 'null', 'previous' or a number.")
	}
	for i, v := range e.filler.Columns {
		kind := v.Type.Kind
		if kind.IsInteger() && strings.Contains(fill, ".") {
			fill = strings.TrimSuffix(strings.TrimRight(fill, "0"), ".")
		}
		numeric := kind.IsInteger() || kind.Class() == column.FloatClass || kind == column.Bool
		if fill == "null" {
			v.AppendNull()
		} else if !numeric || v.ParseText([]byte(fill), nil) != nil {
			options.Invalid("fill", "Metric %q is of type %s, which cannot hold it. Cast the metric, or use 'null' or 'previous'.",
				values[i].Name, v.Type)
		}
	}
	return window.FillValue
}

// take writes a chunk's windows, which are its only events.
func (e *engine) take(c *window.Chunk, out *spec.Output) int64 {
	first, keys := c.NextEvent, len(e.Table.Columns)
	c.NextRow = len(c.Slots)
	if out.Rows == nil {
		c.NextEvent = len(c.Events)
	}
	for ; c.NextEvent < len(c.Events) && !out.Full(); c.NextEvent++ {
		event := &c.Events[c.NextEvent]
		columns, stamp := out.Rows.Columns, event.Time
		if e.byStart {
			stamp = e.Start(stamp)
		}
		columns[0].AppendInt(stamp)
		e.Table.Append(columns[1:1+keys], event.Slot)
		for i, v := range columns[1+keys:] {
			if event.Kind == window.Filled && e.filler != nil {
				v.AppendValue(e.filler.Columns[i], 0)
			} else {
				v.AppendValue(c.Windows.Value(e.metrics[i]), int(event.Index))
			}
		}
	}
	return int64(c.NextEvent - first)
}

func (e *engine) Output() column.Schema { return e.output }

func (e *engine) Succeed(old spec.Engine) spec.History {
	return e.Pipeline.Succeed(old.(*engine).Pipeline, nil, nil)
}

func (e *engine) Adopt(old spec.Engine, whole bool, now spec.Clock, out *spec.Output) (resolved int) {
	e.Pipeline.Adopt(old.(*engine).Pipeline, whole, now, out)
	return 0
}
