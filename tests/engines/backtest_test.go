package engines

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"tocsin/engine/backtest"
	"tocsin/engine/txn"
	"tocsin/storage/column"
	"tocsin/tests/model"
)

// hindsight is what backtests and a trace give before the engine's DROP.
type hindsight struct {
	def                  *model.Definition
	whole, ranged, trace []model.Output
	// rangedTrace has the same range as ranged, and no warm-up.
	rangedTrace []model.Output
}

// replayable reports whether the stored rows are all that the engine was sent, and are all that a backtest depends on.
func (s script) replayable() bool {
	_, interval := s.def.Trigger.(int64)
	return !interval && !s.has(truncate) && !s.def.Like && s.def.ExpectedKeys == ""
}

// traceable leaves out max_keys, which a trace cannot know to be used up, since it reads one key.
func (s script) traceable() bool {
	return s.def.Kind == model.Anomaly && s.def.MaxKeys == 0
}

func (st *stage) lookBack(s script) *hindsight {
	def, h := st.def, &hindsight{def: st.def}
	from, to := def.TimeType().Format(s.tested.From), def.TimeType().Format(s.tested.To)
	run := func(from, to *string, open func(backtest.Request, *string) (column.Source, error), argument *string) []record {
		return st.scan(func(r *txn.Reader) (column.Source, error) {
			return open(backtest.Request{Host: st.db.Host, Reader: r, Definition: st.parsed(def), From: from, To: to, Zone: time.UTC}, argument)
		})
	}
	var warmUp *string
	if s.tested.WarmUp > 0 {
		warmUp = new(durationType(def).Format(s.tested.WarmUp))
	}
	if h.whole = st.outputs(def, run(nil, nil, backtest.New, nil)); !s.probed {
		return h
	}
	h.ranged = st.outputs(def, run(&from, &to, backtest.New, warmUp))
	if s.traceable() {
		object := map[string]model.Value{}
		for i, name := range def.Keys {
			object[name] = s.traced[i]
		}
		key, err := json.Marshal(object)
		st.check(err)
		h.trace = st.judgements(run(nil, nil, backtest.Trace, new(string(key))))
		h.rangedTrace = st.judgements(run(&from, &to, backtest.Trace, new(string(key))))
	}
	return h
}

// judgements leaves out the rows of a trace in which a metric has neither a result nor evidence.
// They tell of changes that no judgement made, which the contract does not ask for.
func (st *stage) judgements(records []record) []model.Output {
	return slices.DeleteFunc(mapped(records, st.judgement), func(out model.Output) bool {
		return out.Metric != "" && out.Values[0] == nil && out.Evidence == nil
	})
}

func (st *stage) judgement(r record) model.Output {
	out := model.Output{Values: []model.Value{r.get("result")}, State: model.State(r.get("state").(string)), Evidence: st.object(r.get("evidence"))}
	out.Time, _ = r.get("ts").(int64)
	if out.Metric, _ = r.get("metric").(string); out.State == "ok" {
		out.State = model.Resolved
	}
	return out
}

// liveDifference compares the backtest with the live output, where only rows have reached the engine. It needs no model.
func (done *tally) liveDifference(s script, p performance) string {
	def, written := s.def, false
	var live []model.Output
	for i, step := range s.steps[:len(s.steps)-1] { // without the DROP
		// A backtest has the tables as they are, and counts the time that the server was down.
		down := step.duration > 0 && slices.ContainsFunc(def.Metrics, model.Metric.IsSilent)
		if written && len(step.edits) > 0 || down || step.action == wait || step.action == reset || step.action == replace {
			return ""
		}
		written, live = written || len(step.rows) > 0, append(live, p.seen[i].outputs...)
	}
	tested := p.hindsight.whole
	if def.EndsInWork() {
		tested = tested[:min(len(live), len(tested))]
	}
	if show(def, tested) != show(def, live) {
		return fmt.Sprintf("the backtest gives\n%sbut the live engine wrote\n%s", show(def, p.hindsight.whole), show(def, live))
	}
	done.count(backtestWasLive, len(live))
	return ""
}

// hindsightDifference compares the backtests and traces with the model's.
func (done *tally) hindsightDifference(s script, h *hindsight, e *model.Engine) (d string) {
	compare := func(what string, got []model.Output, want *model.Engine) {
		if !want.Unsure {
			d = cmp.Or(d, differ(what, h.def, byKey(got), byKey(want.Outputs)))
			done.count(backtestRow, len(got))
			done.add(want.Effects, model.HeldAtEnd, model.WarmedUp)
		}
	}
	compare("the backtest", h.whole, e.Backtest(nil))
	if !s.probed {
		return d
	}
	format := h.def.TimeType().Format
	bounds := fmt.Sprintf(" from %s to %s", format(s.tested.From), format(s.tested.To))
	compare(fmt.Sprint("a backtest", bounds, " with a warm-up of ", s.tested.WarmUp), h.ranged, e.Backtest(&s.tested))
	if !s.traceable() {
		return d
	}
	if want, sure := e.Trace(s.traced); sure {
		what := fmt.Sprintf("the trace of %#v", s.traced)
		done.count(traceRow, len(want))
		d = cmp.Or(d, h.traceDiffers(what, h.trace, want))
		want = slices.DeleteFunc(want, func(out model.Output) bool {
			return out.State == "skipped" || out.Time < s.tested.From || out.Time >= s.tested.To
		})
		d = cmp.Or(d, h.traceDiffers("a range of "+what+bounds, h.rangedTrace, want))
	}
	return d
}

// traceDiffers does not mind where among the live judgements those of a backlog's end stand.
func (h *hindsight) traceDiffers(what string, got, want []model.Output) string {
	if h.def.Backlog == 0 {
		return differ(what, h.def, got, want)
	}
	var unmatched []model.Output
	got = slices.Clone(got)
	for _, w := range want {
		if at := slices.IndexFunc(got, func(g model.Output) bool { return alike(g, w) }); at >= 0 {
			got = slices.Delete(got, at, at+1)
		} else {
			unmatched = append(unmatched, w)
		}
	}
	return differ(what+", in any order,", h.def, got, unmatched)
}

func durationType(def *model.Definition) model.Type {
	if def.TimeType().Calendar() {
		return model.Interval
	}
	return model.Bigint
}
