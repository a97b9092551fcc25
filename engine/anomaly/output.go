package anomaly

import (
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// The columns that follow the time and the keys. backlog is there only with its option.
const (
	typeColumn = iota
	metricColumn
	stateColumn
	sinceColumn
	evidenceColumn
	backlogColumn
)

// outputColumns completes an output that starts with the time and the keys, but for what is carried.
func outputColumns(first column.Schema, backlog bool) column.Schema {
	output, rest := first, column.Schema{
		typeColumn:     {Name: "type", Type: column.Of(column.Int4)},
		metricColumn:   {Name: "metric", Type: column.Of(column.Text)},
		stateColumn:    {Name: "state", Type: column.Of(column.Text)},
		sinceColumn:    {Name: "since", Type: first[0].Type},
		evidenceColumn: {Name: "evidence", Type: column.Of(column.JSONB)},
		backlogColumn:  {Name: spec.OptionBacklog, Type: column.Of(column.Bool)},
	}
	if !backlog {
		rest = rest[:backlogColumn]
	}
	for _, c := range rest {
		for output.Index(c.Name) >= 0 {
			c.Name = "alert_" + c.Name
		}
		output = append(output, c)
	}
	return output
}

// occasion is when, and on what, an alert is moved on.
type occasion struct {
	slot  int32
	stamp int64
	// frame has the metric's values at a place, unless nothing was evaluated. onRow says
	// that it also has what CARRY and MESSAGE read.
	frame *expr.Frame
	at    int
	onRow bool
	// held is set instead of frame if a result that hold keeps in force has come due.
	held *account
	// edited is set if an edit has the metric judged again.
	edited bool
}

// appendEvidence appends what a condition read on an occasion, or nothing if none was evaluated.
func (o *occasion) appendEvidence(b []byte, read *condition) []byte {
	switch {
	case o.held != nil:
		return append(b, o.held.evidence...)
	case o.frame == nil || read == nil:
		return b
	}
	frame := o.frame
	return read.evidence.Append(b, o.at, func(i int) *column.Vector { return frame.Evidence(read.Evidence[i]) })
}

// start begins a call that may write.
func (e *engine) start(out *spec.Output) { e.out, e.written, e.full = out, 0, out.Full() }

// finish ends it, and returns the number of rows written.
func (e *engine) finish() int64 {
	e.out = nil
	return e.written
}

// write adds a row to the output. Its evidence is what the condition read, if there is one.
func (e *engine) write(m *metric, state string, since int64, read *condition, o *occasion) {
	if e.tracing != nil {
		return
	}
	e.written++
	if e.out.Rows == nil {
		return
	}
	columns, keys := e.out.Rows.Columns, len(e.Table.Columns)
	columns[0].AppendInt(o.stamp)
	e.Table.Append(columns[1:1+keys], o.slot)
	rest := columns[1+keys:]
	rest[typeColumn].AppendInt(int64(m.index))
	rest[metricColumn].AppendString(m.name)
	rest[stateColumn].AppendString(state)
	rest[sinceColumn].AppendInt(since)
	e.writeEvidence(rest[evidenceColumn], read, o)
	if e.backlog {
		rest[backlogColumn].AppendBool(e.Table.IsSecond(o.slot))
	}
	if len(e.carried) > 0 {
		frame, at := e.rowOf(o)
		for i, v := range columns[len(columns)-len(e.carried):] {
			v.AppendValue(frame.Value(e.carried[i].Expression), at)
		}
	}
	e.full = e.out.Full()
}

func (e *engine) writeEvidence(v *column.Vector, read *condition, o *occasion) {
	before := len(v.Data)
	if e.out.Evidence {
		v.Data = o.appendEvidence(v.Data, read)
	}
	if len(v.Data) == before {
		v.AppendNull()
	} else {
		v.EndValue()
	}
}
