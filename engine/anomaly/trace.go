package anomaly

import (
	"tocsin/engine/window"
	"tocsin/storage/column"
)

// The columns of a trace.
const (
	traceTime = iota
	traceMetric
	traceResult
	traceState
	traceEvidence
)

// Trace implements spec.Alerter.
func (e *engine) Trace(key *string) error {
	e.tracing, e.onRows.always, e.onWindows.always, e.onStrays.metrics = true, true, true, nil
	e.output = column.Schema{
		traceTime:     {Name: "ts", Type: e.Axis.Type},
		traceMetric:   {Name: "metric", Type: column.Of(column.Text)},
		traceResult:   {Name: "result", Type: column.Of(column.Bool)},
		traceState:    {Name: "state", Type: column.Of(column.Text)},
		traceEvidence: {Name: "evidence", Type: column.Of(column.JSONB)},
	}
	if key == nil {
		return nil
	}
	return e.Follow(*key)
}

// trace writes a judgment, if this is a trace.
func (e *engine) trace(m *metric, result truth, after state, read *condition, o *occasion) {
	if !e.tracing || e.out.Rows == nil {
		return
	}
	columns := e.out.Rows.Columns
	columns[traceTime].AppendInt(o.stamp)
	columns[traceMetric].AppendString(m.name)
	if result == isNull {
		columns[traceResult].AppendNull()
	} else {
		columns[traceResult].AppendBool(result == isTrue)
	}
	columns[traceState].AppendString(after.String())
	e.writeEvidence(columns[traceEvidence], read, o)
	e.full = e.out.Full()
}

// traceStray writes a row that is out of place.
func (e *engine) traceStray(event *window.Event) {
	if e.out.Rows == nil {
		return
	}
	for place, v := range e.out.Rows.Columns {
		switch {
		case place == traceTime && event.Kind != window.Skipped:
			v.AppendInt(event.Time)
		case place == traceState:
			v.AppendString([...]string{"late", "ahead", "skipped"}[event.Kind-window.Late])
		default:
			v.AppendNull()
		}
	}
	e.full = e.out.Full()
}
