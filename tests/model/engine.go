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

	Values []Value // the metrics or tags, or what an alert carries

	// The rest describe an alert.
	Type    int
	Metric  string
	State   State
	Since   int64
	Backlog bool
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

// An Engine is the model of one engine. Its caller moves the Clock.
type Engine struct {
	Clock
	Counts
	Fault   Fault
	Outputs []Output
	Effects map[Effect]int
	// Unsure is set for good once a result has hung on rounding, or on a point
	// that the contract leaves open, which Doubt names. Later outputs are then only one possibility.
	Unsure bool
	Doubt  string

	def    *Definition
	origin *int64
	zone   *time.Location
	tables tables
	kinds  map[Metric]metricKind
	stored []entry // every row of the input
	keys   []*key  // in the order first seen
	byID   map[string]*key
	listed map[string]bool // the expected keys

	fresh     bool  // a cross-section has had rows since its last trigger
	triggered int64 // the running time of that trigger

	test    *backtest // nil in a live engine
	warming bool      // the row in hand is one of a backtest's warm-up
}

// An entry is a row and when it arrived.
type entry struct {
	values   Row
	looked   map[string]Value // as the row met them
	time     int64
	offset   int
	opens    bool // it is the first of its commit
	admitted bool // WHERE was true of it, and a pivot lists its tag
	arrived  Clock
}

// A key is the live state of one key, or the state of its backlog.
type key struct {
	id     string
	values []Value
	rows   []entry // all that were accepted
	held   []entry // by lateness, in time order
	first  int     // the offset at which filling starts

	heard     int64  // the running time of its last row in place, or else of its making
	lateSince *int64 // the running time of the first of an unbroken run of late rows
	jumped    *entry // the row at which its clock last jumped
	suspect   *entry // its last row, if that was late only for a clock that had jumped

	closed int64  // every window that ends at or before this has been dealt with
	judged *int64 // the end of the last window that was evaluated
	alerts map[string]*alert

	backlog   *key
	isBacklog bool
	scan      *scan
}

// New returns an engine that has seen no rows, at the present time.
func New(def *Definition) *Engine {
	return &Engine{
		Clock: Clock{Wall: time.Now().UnixMicro()}, Effects: map[Effect]int{},
		def: def, origin: def.Origin, zone: def.zone(), tables: tables{},
		kinds: map[Metric]metricKind{}, byID: map[string]*key{}, listed: map[string]bool{},
	}
}

// Run returns what an engine writes for rows that come now, with no timer running out.
// ok is false if the engine became Unsure.
func Run(def *Definition, rows []Row) (outputs []Output, ok bool) {
	e := New(def)
	e.Commit(rows)
	return e.Outputs, !e.Unsure
}

// Commit takes the rows of one transaction, and its edits, which count first.
func (e *Engine) Commit(rows []Row, edits ...Edit) {
	e.edit(edits)
	for i, values := range rows {
		row := entry{values: values, offset: len(e.stored), opens: i == 0, arrived: e.Clock}
		e.stored = append(e.stored, e.meet(row))
		e.arrive(e.stored[row.offset])
	}
	if e.def.Trigger == nil {
		e.trigger()
	}
}

// meet returns the row as the definition and the tables now make it.
func (e *Engine) meet(row entry) entry {
	row.time, _ = e.column(row, e.def.Time).(int64)
	row.looked = e.look(row.values)
	row.admitted = e.where(row) && (e.def.Kind != Pivot || e.tagOf(row) >= 0)
	return row
}

func (e *Engine) where(row entry) bool {
	return e.def.Where == nil || scope{Engine: e, rows: []entry{row}}.eval(e.def.Where) == true
}

func (e *Engine) keyOf(row entry) []Value {
	var values []Value
	for _, name := range e.def.Keys {
		values = append(values, e.column(row, name))
	}
	return values
}

func (e *Engine) arrive(row entry) {
	if !row.admitted {
		e.noteIf(!e.where(row), filtered)
		return
	}
	e.In++
	if e.def.Kind == CrossSection && e.def.Trigger == nil && e.fresh && e.warming != e.warms(row) {
		e.doubt("one trigger took rows of the warm-up and of the range")
	}
	e.warming = e.warms(row)
	values := e.keyOf(row)
	if e.column(row, e.def.Time) == nil || e.byID[identify(values)] == nil && int64(len(e.keys)) >= cmp.Or(e.def.MaxKeys, 10_000_000) {
		e.Skipped++
		e.traceMisfit(values, row, "skipped")
		return
	}
	k := e.key(values)
	if !e.inPlace(k, row) {
		return
	}
	k.heard, k.lateSince = e.Running, nil
	k.held = append(k.held, row)
	slices.SortStableFunc(k.held, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
	newest := k.held[len(k.held)-1].time
	e.release(k, func(row entry) bool { return newest-row.time >= e.def.Lateness })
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
	defer func(outer bool) { e.warming = outer }(e.warming)
	row.looked, e.warming = e.look(row.values), e.warms(row)
	if e.test != nil {
		e.test.highest = max(e.test.highest, row.time)
	}
	if len(k.rows) == 0 {
		k.first = row.offset
	}
	switch e.def.Kind {
	case CrossSection:
		k.rows, e.fresh = append(k.rows, row), true
		if e.def.Trigger == "row" {
			e.trigger()
		}
	case Pivot:
		e.takeTag(k, row)
	case Anomaly, TimeSeries:
		e.runOn(k, row.time, heldByRow)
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
}

func (e *Engine) kind(m Metric) metricKind {
	kind, known := e.kinds[m]
	if !known {
		kind = e.def.kind(m)
		e.kinds[m] = kind
	}
	return kind
}

func (e *Engine) write(out Output) {
	if e.warming {
		e.note(WarmedUp)
		return
	}
	e.noteIf(out.Backlog, backlogAlert)
	e.Outputs = append(e.Outputs, out)
}

// Tick runs the timers, of which an integer time column has only settle and a backlog's minute.
func (e *Engine) Tick() {
	if !e.def.TimeType().Calendar() && e.def.Kind != Pivot {
		for _, k := range e.keys {
			e.timeBacklog(k)
		}
		return
	}
	for _, k := range slices.Clone(e.keys) {
		e.release(k, func(row entry) bool { return e.Running-row.arrived.Running >= e.def.Lateness })
		idle := e.Running - k.heard
		// A key with rows still held is not done with, or they would turn late.
		spent := func(limit int64) bool { return limit > 0 && idle >= limit && len(k.held) == 0 }
		if len(k.rows) > 0 && len(k.held) == 0 {
			e.runOn(k, e.def.TimeType().floor(k.newest().time+idle), heldByTimer)
		}
		if spent(e.def.CloseIdle) && len(k.rows) > 0 && e.def.Aggregates() {
			e.closeWindows(k, k.newest().time+idle, false)
		}
		e.reportSilence(k, idle)
		e.timeBacklog(k)
		if k.scan != nil && e.Running-k.scan.began >= cmp.Or(e.def.Settle, Second) {
			e.endScan(k, scanSettled)
		}
		if spent(e.def.KeyTTL) && (k.scan == nil || k.scan.written) {
			e.endBacklog(k)
			e.forget(k)
		}
	}
	if interval := e.def.interval(); interval > 0 && e.Running-e.triggered >= interval {
		e.trigger()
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
	for _, state := range k.states() {
		e.resolveAll(state)
	}
	e.keys = slices.DeleteFunc(e.keys, func(other *key) bool { return other == k })
	delete(e.byID, k.id)
}

func blank(values []Value) key {
	return key{id: identify(values), values: values, closed: math.MinInt64, alerts: map[string]*alert{}}
}

func identify(values []Value) string { return fmt.Sprintf("%#v", append([]Value{}, values...)) }

func (k *key) newest() entry { return k.rows[len(k.rows)-1] }

// states returns the live state, and that of the backlog if there is one.
func (k *key) states() []*key {
	if k.backlog == nil {
		return []*key{k}
	}
	return []*key{k, k.backlog}
}

// latest returns the key's newest row, or else one that has only the key.
func (e *Engine) latest(k *key) entry {
	if len(k.rows) > 0 {
		return k.newest()
	}
	if k.jumped != nil {
		return *k.jumped
	}
	values := make(Row, len(e.def.Columns))
	for i, name := range e.def.Keys {
		if place := e.def.place(name); place >= 0 {
			values[place] = k.values[i]
		}
	}
	return entry{values: values}
}
