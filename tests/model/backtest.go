package model

import (
	"math"
	"slices"
)

// A Range is the times from From up to, but not including, To. The rows of WarmUp before it write nothing.
type Range struct{ From, To, WarmUp int64 }

// A backtest is what an engine has when it runs over stored rows.
type backtest struct {
	*Range // nil for all rows

	traced     *string // the key of a trace
	judgements []Output
	highest    int64 // of the times that were accepted
}

func (e *Engine) warms(row entry) bool {
	return e.test != nil && e.test.Range != nil && row.time < e.test.From
}

// Backtest returns a new engine that has run over the stored rows, or those in a range,
// with the definition and the tables as they are.
func (e *Engine) Backtest(r *Range) *Engine { return e.replay(&backtest{Range: r}) }

// Trace returns a row for each judgement of a key's metric, with the result as its one value,
// and one with no Metric for each of its rows out of place.
func (e *Engine) Trace(key []Value) (judgements []Output, ok bool) {
	t := e.replay(&backtest{traced: new(identify(key))})
	return t.test.judgements, !t.Unsure
}

func (e *Engine) replay(b *backtest) *Engine {
	t := New(e.def)
	b.highest = math.MinInt64
	t.Fault, t.tables, t.listed, t.test = e.Fault, e.tables, e.listed, b
	for _, row := range e.stored {
		if row.opens {
			t.nextCommit(row.arrived)
		}
		row.arrived = t.Clock
		row = t.meet(row)
		if b.Range == nil || t.column(row, t.def.Time) != nil && row.time >= b.From-b.WarmUp && row.time < b.To {
			t.arrive(row)
		}
	}
	t.finish()
	return t
}

// nextCommit ends one stored commit, and starts one of this time. A backtest knows of no outage.
func (e *Engine) nextCommit(at Clock) {
	if e.def.Trigger == nil {
		e.trigger()
	}
	e.Wall, e.Running, e.warming = at.Wall, at.Running, false
}

func (e *Engine) finish() {
	e.nextCommit(e.Clock)
	newest := int64(math.MinInt64)
	for _, k := range e.keys {
		if e.release(k, func(entry) bool { return true }); len(k.rows) > 0 {
			newest = max(newest, k.newest().time)
		}
	}
	if e.test.traced != nil && e.test.highest > newest {
		e.doubt("a trace, which reads one key, cannot know that another's newest row was taken back")
	}
	for _, k := range e.keys {
		if len(k.rows) > 0 {
			e.runOn(k, newest, HeldAtEnd)
			e.reportSilence(k, newest-k.newest().time)
		}
		e.endBacklog(k)
		e.endScan(k, scanOvertaken)
	}
}

func (e *Engine) tracing(key []Value) bool {
	return e.test != nil && e.test.traced != nil && *e.test.traced == identify(key)
}

func (e *Engine) trace(k *key, metric int, at int64, result Value, evidence func() map[string]Value) {
	if e.tracing(k.values) {
		name, state := e.def.MetricName(e.def.Metrics[metric]), e.alert(k, metric).state
		e.test.judgements = append(e.test.judgements, Output{Time: at, Metric: name, Values: []Value{result}, State: state, Evidence: evidence()})
	}
}

func (e *Engine) traceMisfit(key []Value, row entry, word State) {
	if e.tracing(key) {
		e.test.judgements = append(e.test.judgements, Output{Time: row.time, Values: []Value{nil}, State: word})
	}
}

// EndsInWork reports whether a backtest of the definition may write rows at its end, which the live engine leaves to timers.
func (d *Definition) EndsInWork() bool {
	return d.Lateness > 0 || d.Hold > 0 && d.Kind == Anomaly || d.Backlog > 0 || d.Kind == Pivot || slices.ContainsFunc(d.Metrics, Metric.IsSilent)
}
