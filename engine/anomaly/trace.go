package anomaly

import (
	"tocsin/engine/keystate"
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

// tracing is what a trace knows of whether the rows before since could matter.
type tracing struct {
	since int64
	// first is the stamp of the first judgment from since on, or Never.
	first int64
	// settled has the metrics that have been false on windows that lie wholly after it.
	settled map[int16]bool
}

// Settled implements spec.Alerter. A false result leaves no trace of the past, unless a clause says otherwise.
func (e *engine) Settled() (settled, possible bool) {
	newest, accepted := e.Newest(0)
	settled, possible = accepted && newest >= e.tracing.since, e.Forgets()
	for i := range e.metrics {
		m := &e.metrics[i]
		possible = possible && m.until == nil && !m.clear.Given() && !m.cooldown.Given()
		settled = settled && (m.kind == silentKind || e.tracing.settled[m.index])
	}
	return settled && possible, possible
}

// Trace implements spec.Alerter.
func (e *engine) Trace(key *string, since int64) error {
	e.tracing = &tracing{since: since, first: keystate.Never, settled: map[int16]bool{}}
	e.onRows.always, e.onWindows.always, e.onStrays.metrics = true, true, nil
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
	t := e.tracing
	if t == nil {
		return
	}
	// A mixed metric reads a window that had rows, so only a row can tell that there is one.
	if o.stamp >= t.since && (o.onRow || len(e.onRows.metrics) == 0) {
		t.first = min(t.first, o.stamp)
	}
	if result == isFalse && t.first != keystate.Never && e.Start(e.Start(o.stamp)) >= t.first {
		t.settled[m.index] = true
	}
	if e.out.Rows == nil {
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
