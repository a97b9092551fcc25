package crosssection

import (
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// trigger writes the metrics, if rows have come since it last did.
func (e *engine) trigger(running int64, out *spec.Output) {
	if e.newRows {
		e.newRows, e.triggered = false, running
		e.write(out)
	}
}

// write computes the metrics over the rows held.
func (e *engine) write(out *spec.Output) {
	switch {
	case len(e.metrics) == 0 || e.holders == 0:
	case out.Rows == nil && e.perKey:
		e.stats.RowsOut += int64(e.holders)
	case out.Rows == nil:
		e.stats.RowsOut++
	case e.perKey:
		e.restore()
		e.emit()
		e.writing, e.nextPlace = true, 0
		e.writeKeys(out)
	default:
		e.restore()
		e.emit()
		e.writeTotals(out)
	}
}

// emit appends each aggregate, as it is now, to results.
func (e *engine) emit() {
	for a, across := range e.across {
		across.Emit(e.results[a])
	}
}

// writeTotals writes a row for each emit.
func (e *engine) writeTotals(out *spec.Output) {
	if len(e.results) == 0 || e.results[0].Len() == 0 {
		return
	}
	e.standing.StartWindows(e.results[0].Len())
	e.writeFrame(e.results, out)
	reset(e.results)
}

// writeKeys goes on with the row for each key that a trigger has to write, if
// any, until the output is full. They all have the aggregates of one emit.
func (e *engine) writeKeys(out *spec.Output) {
	if !e.writing {
		return
	}
	for slots := range e.runs(e.standing, e.order, &e.nextPlace) {
		reset(e.repeated)
		for a, v := range e.repeated {
			v.AppendRows(e.results[a], e.zeros[:len(slots)])
		}
		for _, slot := range slots {
			e.keys.Append(out.Rows.Columns[1:1+len(e.keys.Columns)], slot)
		}
		e.writeFrame(e.repeated, out)
		if out.Full() {
			return
		}
	}
	e.writing = false
	reset(e.results)
}

// writeFrame writes the time and the metrics of the standing frame's rows.
// aggregates is laid out as across is.
func (e *engine) writeFrame(aggregates []*column.Vector, out *spec.Output) {
	n, columns := e.standing.Len(), out.Rows.Columns
	for a := range e.program.Aggregates {
		e.standing.SetAggregate(a, aggregates[a])
	}
	columns[0].AppendRange(aggregates[len(aggregates)-1], 0, n)
	for i, v := range columns[len(columns)-len(e.metrics):] {
		v.AppendRange(e.standing.Value(e.metrics[i]), 0, n)
	}
	e.stats.RowsOut += int64(n)
}

func reset(vectors []*column.Vector) {
	for _, v := range vectors {
		v.Reset()
	}
}
