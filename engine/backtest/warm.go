package backtest

import (
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// warming is an engine whose rows before a time change its state, but write nothing.
type warming struct {
	spec.Engine
	// until is that time, and place that of its column.
	until int64
	place int
	// misfits counts those among such rows, of which nobody is warned.
	misfits spec.Misfits
	// writes is set once the transaction has had a row that is not such a one. cutAt, if
	// cut is set, is the end of the run of them whose call must be repeated.
	writes, cut bool
	cutAt       int
}

func (w *warming) Apply(rows *column.Batch, from, to int, now spec.Clock, out *spec.Output) (next int) {
	if w.cut {
		from = w.applyInRange(rows, from, w.cutAt, now, out)
		w.cut = out.Full()
	}
	for times := rows.Columns[w.place].Ints; from < to && !w.cut; {
		early, end := times[from] < w.until, from+1
		for end < to && times[end] < w.until == early {
			end++
		}
		if early {
			before := w.Stats().Misfits
			from = w.Engine.Apply(rows, from, end, now, &spec.Output{})
			w.misfits.Add(w.Stats().Misfits, before)
		} else {
			from = w.applyInRange(rows, from, end, now, out)
			w.cut, w.cutAt = out.Full(), end
		}
	}
	return from
}

// applyInRange takes rows that may write. Those that WHERE leaves out do not make their transaction do so.
func (w *warming) applyInRange(rows *column.Batch, from, to int, now spec.Clock, out *spec.Output) (next int) {
	before := w.Stats().RowsIn
	next = w.Engine.Apply(rows, from, to, now, out)
	w.writes = w.writes || w.Stats().RowsIn > before
	return next
}

func (w *warming) EndTransaction(now spec.Clock, out *spec.Output) {
	if !w.writes {
		out = &spec.Output{}
	}
	w.Engine.EndTransaction(now, out)
	w.writes = out.Full()
}
