package model

import "slices"

// values evaluates every metric.
func (s scope) values() []Value {
	values := make([]Value, len(s.def.Metrics))
	for i, m := range s.def.Metrics {
		values[i] = s.eval(m.Expr)
	}
	return values
}

func (e *Engine) writeWindow(k *key, end int64, values []Value) {
	if e.def.LabelStart {
		end = e.shift(end, -e.def.panes())
	}
	e.write(Output{Time: end, Key: k.values, Values: values})
}

// fill writes an empty window; last is the end of the last one that had rows.
func (e *Engine) fill(k *key, end, last int64) {
	values := slices.Repeat([]Value{e.def.Fill}, len(e.def.Metrics))
	switch e.def.Fill {
	case "null":
		clear(values)
	case "previous":
		values = scope{Engine: e, rows: k.rows, window: new(e.windowAt(k, last))}.values()
	}
	e.writeWindow(k, end, values)
}

// Held returns the rows that a cross-section holds.
func (e *Engine) Held() []Row {
	var rows []Row
	for _, k := range e.holders() {
		rows = append(rows, k.newest().values)
	}
	return rows
}

func (e *Engine) holders() []*key {
	return slices.DeleteFunc(slices.Clone(e.keys), func(k *key) bool { return len(k.rows) == 0 })
}

// trigger evaluates a cross-section, if rows have come since the last time.
func (e *Engine) trigger() {
	if !e.fresh {
		return
	}
	e.fresh, e.triggered = false, e.Running
	keys := e.holders()
	if len(keys) == 0 {
		return
	}
	s, newest := scope{Engine: e, window: &window{span: span{0, len(keys)}}}, keys[0].newest().time
	for _, k := range keys {
		s.rows, newest = append(s.rows, k.newest()), max(newest, k.newest().time)
	}
	if !slices.ContainsFunc(e.def.Metrics, func(m Metric) bool { return e.kind(m) != windowMetric }) {
		e.write(Output{Time: newest, Values: s.values()})
		return
	}
	for i, k := range keys {
		e.write(Output{Time: newest, Key: k.values, Values: s.on(i).values()})
	}
}
