package anomaly

import (
	"tocsin/engine/expr"
	"tocsin/storage/column"
)

// The columns that follow the time and the keys.
const (
	typeColumn = iota
	metricColumn
	stateColumn
	sinceColumn
	evidenceColumn
)

// outputColumns completes an output that starts with the time and the keys.
func outputColumns(first column.Schema) column.Schema {
	output := first
	for _, c := range (column.Schema{
		typeColumn:     {Name: "type", Type: column.Of(column.Int4)},
		metricColumn:   {Name: "metric", Type: column.Of(column.Text)},
		stateColumn:    {Name: "state", Type: column.Of(column.Text)},
		sinceColumn:    {Name: "since", Type: first[0].Type},
		evidenceColumn: {Name: "evidence", Type: column.Of(column.JSONB)},
	}) {
		for output.Index(c.Name) >= 0 {
			c.Name = "alert_" + c.Name
		}
		output = append(output, c)
	}
	return output
}

// write adds a row to the output. Its evidence is what the condition read at a
// place of the frame, or NULL if there is no condition.
func (e *engine) write(slot int32, m *metric, state string, stamp, since int64, read *condition, frame *expr.Frame, at int) {
	e.written++
	if e.out.Rows == nil {
		return
	}
	columns, keys := e.out.Rows.Columns, len(e.Table.Columns)
	columns[0].AppendInt(stamp)
	e.Table.Append(columns[1:1+keys], slot)
	rest := columns[1+keys:]
	rest[typeColumn].AppendInt(int64(m.index))
	rest[metricColumn].AppendString(m.name)
	rest[stateColumn].AppendString(state)
	rest[sinceColumn].AppendInt(since)
	if v := rest[evidenceColumn]; read == nil || !e.out.Evidence {
		v.AppendNull()
	} else {
		v.Data = read.evidence.Append(v.Data, at, func(i int) *column.Vector { return frame.Evidence(read.Evidence[i]) })
		v.EndValue()
	}
	e.full = e.out.Full()
}

// writeResolved writes the end of an alert, which only emit = 'changes' shows.
func (e *engine) writeResolved(slot int32, m *metric, stamp, since int64, read *condition, frame *expr.Frame, at int) {
	if e.changes {
		e.write(slot, m, "resolved", stamp, since, read, frame, at)
	}
}
