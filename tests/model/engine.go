package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// An Output is a row that an engine writes.
type Output struct {
	Time int64
	Key  []Value // nil where a cross-section writes one row for all keys

	Values []Value // of a time-series or cross-section engine

	// The rest describe an alert.
	Type   int
	Metric string
	State  State
	Since  int64
	// Evidence holds the outermost columns and calls that were read, by their
	// text. It is nil where nothing was evaluated.
	Evidence map[string]Value
}

// Clock is the server's time, in microseconds.
type Clock struct {
	Wall    int64 // since 1970
	Running int64 // spent taking writes
	Down    int64 // spent stopped
}

// Counts are the counters of tocsin.engines.
type Counts struct{ In, Late, Ahead, Skipped int64 }

// A Fault is a mistake put in on purpose, to show that a comparison would find it.
type Fault string

// The faults.
const (
	WindowBound   Fault = "a window starts one unit late"
	DroppedPane   Fault = "a window of several panes loses its oldest"
	PopulationStd Fault = "std divides by n"
)

// An Engine is the model of one engine. Its caller moves the Clock.
type Engine struct {
	Clock
	Counts
	Fault   Fault
	Outputs []Output
	// Unsure is set for good once a result has hung on rounding, or on a point
	// that the contract leaves open. Later outputs are then only one possibility.
	Unsure bool

	def    *Definition
	origin *int64
	keys   []*key // in the order first seen
	byID   map[string]*key
	listed map[string]bool // the expected keys

	fresh     bool  // a cross-section has had rows since its last trigger
	triggered int64 // the running time of that trigger
}

// An entry is a row and when it arrived.
type entry struct {
	values  Row
	time    int64
	arrived Clock
}

type key struct {
	id     string
	values []Value
	rows   []entry // all that were accepted
	held   []entry // by lateness, in time order

	heard     int64  // the running time of its last row in place, or else of its making
	lateSince *int64 // the running time of the first of an unbroken run of late rows

	closed int64 // every window that ends at or before this has been dealt with
	alerts map[string]*alert
}

// New returns an engine that has seen no rows, at the present time.
func New(def *Definition) *Engine {
	return &Engine{
		Clock: Clock{Wall: time.Now().UnixMicro()},
		def:   def, origin: def.Origin, byID: map[string]*key{}, listed: map[string]bool{},
	}
}

// Run returns what an engine writes for rows that come now, with no timer running out.
// ok is false if the engine became Unsure.
func Run(def *Definition, rows []Row) (outputs []Output, ok bool) {
	e := New(def)
	e.Commit(rows)
	return e.Outputs, !e.Unsure
}

// Commit takes the rows of one transaction.
func (e *Engine) Commit(rows []Row) {
	for _, row := range rows {
		e.arrive(row)
	}
	if e.def.Trigger == nil {
		e.trigger()
	}
}

func (e *Engine) arrive(values Row) {
	e.In++
	var keyValues []Value
	for _, name := range e.def.Keys {
		keyValues = append(keyValues, values[e.def.place(name)])
	}
	at, timed := values[e.def.place(e.def.Time)].(int64)
	if !timed || e.byID[identify(keyValues)] == nil && int64(len(e.keys)) >= cmp.Or(e.def.MaxKeys, 10_000_000) {
		e.Skipped++
		return
	}
	k, row := e.key(keyValues), entry{values, at, e.Clock}
	switch {
	case e.def.TimeType().Calendar() && at > e.Wall+cmp.Or(e.def.MaxAhead, Day):
		e.Ahead++
		e.checkMisfit(k, row)
		return
	case e.late(k, at):
		if k.lateSince == nil {
			k.lateSince = new(e.Running)
		}
		if e.Running-*k.lateSince < 5*Minute {
			e.Late++
			if !e.def.DolphinDB || !e.def.Aggregates() {
				e.checkMisfit(k, row)
			}
			return
		}
		e.resolveAll(k)
		*k = blank(k.values)
	}
	k.heard, k.lateSince = e.Running, nil
	k.held = append(k.held, row)
	slices.SortStableFunc(k.held, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
	newest := k.held[len(k.held)-1].time
	e.release(k, func(row entry) bool { return newest-row.time >= e.def.Lateness })
}

func (e *Engine) late(k *key, at int64) bool {
	return len(k.rows) > 0 && (at < k.newest().time || k.closed != math.MinInt64 && e.beyond(at) <= k.closed)
}

// release accepts the held rows up to the last one that is due.
func (e *Engine) release(k *key, due func(entry) bool) {
	for slices.ContainsFunc(k.held, due) {
		row := k.held[0]
		k.held = k.held[1:]
		e.accept(k, row)
	}
}

func (e *Engine) accept(k *key, row entry) {
	if e.def.Kind == CrossSection {
		k.rows, e.fresh = append(k.rows, row), true
		if e.def.Trigger == "row" {
			e.trigger()
		}
		return
	}
	e.endSilence(k, row)
	if e.def.Aggregates() {
		e.fixOrigin(row.time)
		e.closeWindows(k, e.beyond(row.time)-1, true)
	}
	k.rows = append(k.rows, row)
	if e.def.Kind == Anomaly {
		e.checkRow(k)
	}
}

// Tick runs the timers, of which an integer time column has none.
func (e *Engine) Tick() {
	if !e.def.TimeType().Calendar() {
		return
	}
	for _, k := range slices.Clone(e.keys) {
		e.release(k, func(row entry) bool { return e.Running-row.arrived.Running >= e.def.Lateness })
		idle := e.Running - k.heard
		// A key with rows still held is not done with, or they would turn late.
		spent := func(limit int64) bool { return limit > 0 && idle >= limit && len(k.held) == 0 }
		if spent(e.def.CloseIdle) && len(k.rows) > 0 && e.def.Aggregates() {
			e.closeWindows(k, k.newest().time+idle, false)
		}
		e.reportSilence(k, idle)
		if spent(e.def.KeyTTL) {
			e.forget(k)
		}
	}
	if interval := e.def.interval(); interval > 0 && e.Running-e.triggered >= interval {
		e.trigger()
	}
}

// Finish ends a backtest.
func (e *Engine) Finish() {
	newest := int64(math.MinInt64)
	for _, k := range e.keys {
		if e.release(k, func(entry) bool { return true }); len(k.rows) > 0 {
			newest = max(newest, k.newest().time)
		}
	}
	for _, k := range e.keys {
		if len(k.rows) > 0 {
			e.reportSilence(k, newest-k.newest().time)
		}
	}
}

// Reset forgets one key, or all of them if values is nil.
func (e *Engine) Reset(values []Value) {
	for _, k := range slices.Clone(e.keys) {
		if values == nil || k.id == identify(values) {
			e.forget(k)
		}
	}
}

// Drop resolves what is firing, as DROP ENGINE does.
func (e *Engine) Drop() { e.Reset(nil) }

// Replace swaps the definition for one with the same input, time and keys. Its
// calls see all the accepted rows, which is the contract for those that remain,
// and for new ones whose reach is bounded.
func (e *Engine) Replace(def *Definition) {
	for _, k := range e.keys {
		for i, m := range e.def.Metrics {
			name := e.def.MetricName(m)
			if !slices.ContainsFunc(def.Metrics, func(m Metric) bool { return def.MetricName(m) == name }) {
				e.resolve(k, i, e.newestOrNow(k), nil)
				delete(k.alerts, name)
			}
		}
	}
	regrid := def.Window != e.def.Window || def.step() != e.def.step()
	e.def = def
	for _, k := range e.keys {
		if regrid && len(k.rows) > 0 && def.Aggregates() {
			k.closed = e.beyond(k.newest().time) - def.step()
		}
	}
}

// Keys returns the number of keys that the engine remembers.
func (e *Engine) Keys() int { return len(e.keys) }

func (e *Engine) key(values []Value) *key {
	if k := e.byID[identify(values)]; k != nil {
		return k
	}
	k := new(blank(values))
	k.heard = e.Running
	e.keys, e.byID[k.id] = append(e.keys, k), k
	return k
}

func (e *Engine) forget(k *key) {
	e.resolveAll(k)
	e.keys = slices.DeleteFunc(e.keys, func(other *key) bool { return other == k })
	delete(e.byID, k.id)
}

func blank(values []Value) key {
	return key{id: identify(values), values: values, closed: math.MinInt64, alerts: map[string]*alert{}}
}

func identify(values []Value) string { return fmt.Sprintf("%#v", values) }

func (k *key) newest() entry { return k.rows[len(k.rows)-1] }
