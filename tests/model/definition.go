package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Kind of engine is named as in CREATE.
type Kind string

// The kinds of engine.
const (
	Anomaly      Kind = "ANOMALY"
	TimeSeries   Kind = "TIMESERIES"
	CrossSection Kind = "CROSSSECTION"
	Pivot        Kind = "PIVOT"
)

// A Column belongs to the input. Its name must need no quotes.
type Column struct {
	Name string
	Type Type
}

// A Metric is an expression, or else silent(Silent).
type Metric struct {
	Expr, Until                       *Expr
	Silent, For, ClearAfter, Cooldown int64
	// These name a looked-up column that stands for the duration.
	SilentBy, ForBy, ClearAfterBy, CooldownBy string
	Label                                     string
}

// IsSilent reports whether the metric is silent(d).
func (m Metric) IsSilent() bool { return m.Silent > 0 || m.SilentBy != "" }

// Forever is hold = 'forever'.
const Forever int64 = 1 << 61

// A Definition is an engine with its input. A field left at zero is a clause or
// an option left out. Durations are in the time column's values.
type Definition struct {
	Kind                 Kind
	Name, Source, Output string
	Like                 bool // rows are written to the engine, not to Source
	Columns              []Column
	Time                 string
	Keys                 []string
	Where                *Expr
	Lookups              []Lookup
	Carry                []*Expr // named carried_0, carried_1 and so on
	Window, Step         int64
	Months               bool // Window and Step count months
	Metrics              []Metric

	Origin                                *int64
	NoRoundTime, NoPartialWindows         bool
	FirstEmptyWindow, Changes, DolphinDB  bool
	Lateness, CloseIdle, MaxAhead, KeyTTL int64
	MaxKeys, GarbageSize                  int64
	ExpectedKeys                          string
	Hold, Backlog, MaxBehind              int64
	Calendar                              bool
	Zone                                  string // a name, or an offset as "+02:00"

	ClosedRight, LabelStart bool
	Fill                    Value // "null", "previous" or a number

	Trigger Value // "row", or an int64 of running time

	Value, By                 string   // a pivot's columns
	Tags                      []string // named tag_0, tag_1 and so on
	Settle, Tolerance, MaxAge int64

	Extra []string // options that change no result, as "offset = 0"
}

// TableSQL returns the statement that creates the input.
func (d *Definition) TableSQL() string {
	var columns []string
	for _, c := range d.Columns {
		columns = append(columns, c.Name+" "+string(c.Type))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", d.Source, strings.Join(columns, ", "))
}

// SQL returns the statement that creates the engine.
func (d *Definition) SQL() string {
	feed := "ON"
	if d.Like {
		feed = "LIKE"
	}
	sql := fmt.Sprintf("CREATE %s ENGINE %s %s %s INTO %s TIME %s", d.Kind, d.Name, feed, d.Source, d.Output, d.Time)
	if len(d.Keys) > 0 {
		sql += " KEY (" + strings.Join(d.Keys, ", ") + ")"
	}
	if d.Where != nil {
		sql += " WHERE " + d.Where.String()
	}
	for _, l := range d.Lookups {
		sql += l.clause()
	}
	if len(d.Carry) > 0 {
		sql += " CARRY (" + named(d.Carry, (*Expr).String, "carried") + ")"
	}
	if d.Months {
		sql += fmt.Sprintf(" WINDOW '%d months' STEP '%d months'", d.Window, d.step())
	} else {
		sql += d.clause(" WINDOW ", d.Window) + d.clause(" STEP ", d.Step)
	}
	if d.Kind == Pivot {
		sql += fmt.Sprintf(" PIVOT %s BY %s IN (%s)", d.Value, d.By, named(d.Tags, func(tag string) string { return literalSQL(tag) }, "tag"))
	} else {
		sql += " METRICS (" + d.metricsSQL() + ")"
	}
	if options := d.options(); len(options) > 0 {
		sql += " WITH (" + strings.Join(options, ", ") + ")"
	}
	return sql
}

// named lists items, each with the prefix and its place as its name.
func named[T any](items []T, text func(T) string, prefix string) string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = fmt.Sprintf("%s AS %s_%d", text(item), prefix, i)
	}
	return strings.Join(list, ", ")
}

func (d *Definition) metricsSQL() string {
	var metrics []string
	for _, m := range d.Metrics {
		text := d.text(m) + d.delay(" FOR ", m.For, m.ForBy)
		if m.Until != nil {
			text += " UNTIL " + m.Until.String()
		}
		text += d.delay(" CLEAR AFTER ", m.ClearAfter, m.ClearAfterBy) + d.delay(" COOLDOWN ", m.Cooldown, m.CooldownBy)
		if m.Label != "" {
			text += " AS " + literalSQL(m.Label)
		}
		metrics = append(metrics, text)
	}
	return strings.Join(metrics, ", ")
}

func (d *Definition) options() []string {
	var options []string
	add := func(given bool, option string) {
		if given {
			options = append(options, option)
		}
	}
	if d.Origin != nil {
		add(true, "origin = "+literalSQL(d.TimeType().Format(*d.Origin)))
	}
	add(d.NoRoundTime, "round_time = false")
	add(d.NoPartialWindows, "partial_windows = false")
	add(d.FirstEmptyWindow, "empty_windows = 'first'")
	add(d.Changes, "emit = 'changes'")
	add(d.DolphinDB, "semantics = 'dolphindb'")
	add(d.Lateness > 0, d.clause("lateness = ", d.Lateness))
	add(d.CloseIdle > 0, d.clause("close_idle = ", d.CloseIdle))
	add(d.MaxAhead > 0, d.clause("max_ahead = ", d.MaxAhead))
	add(d.KeyTTL > 0, d.clause("key_ttl = ", d.KeyTTL))
	add(d.MaxKeys > 0, fmt.Sprint("max_keys = ", d.MaxKeys))
	add(d.GarbageSize > 0, fmt.Sprint("garbage_size = ", d.GarbageSize))
	add(d.ExpectedKeys != "", "expected_keys = "+d.ExpectedKeys)
	add(d.Hold == Forever, "hold = 'forever'")
	add(d.Hold > 0 && d.Hold < Forever, d.clause("hold = ", d.Hold))
	add(d.Backlog > 0, d.clause("backlog = ", d.Backlog))
	add(d.MaxBehind > 0, d.clause("max_behind = ", d.MaxBehind))
	add(d.Calendar, "calendar = true")
	add(d.Zone != "", "time_zone = "+literalSQL(d.Zone))
	add(d.Settle > 0, d.clause("settle = ", d.Settle))
	add(d.Tolerance > 0, d.clause("tolerance = ", d.Tolerance))
	add(d.MaxAge > 0, d.clause("max_age = ", d.MaxAge))
	add(d.ClosedRight, "closed = 'right'")
	add(d.LabelStart, "label = 'start'")
	add(d.Fill != nil, "fill = "+literalSQL(d.Fill))
	add(d.Trigger == "row", "trigger = 'row'")
	add(d.interval() > 0, d.clause("trigger = ", d.interval()))
	return append(options, d.Extra...)
}

// clause returns the words and a duration, or nothing if that is zero.
func (d *Definition) clause(words string, duration int64) string {
	switch {
	case duration == 0:
		return ""
	case !d.TimeType().Calendar():
		return fmt.Sprint(words, duration)
	case duration%Day == 0:
		return fmt.Sprintf("%s'%d days'", words, duration/Day)
	case duration%Second == 0:
		return fmt.Sprintf("%s'%d seconds'", words, duration/Second)
	}
	return fmt.Sprintf("%s'%d milliseconds'", words, duration/Millisecond)
}

// delay is clause for a duration that may be looked up.
func (d *Definition) delay(words string, duration int64, column string) string {
	if column != "" {
		return words + column
	}
	return d.clause(words, duration)
}

func (d *Definition) text(m Metric) string {
	if m.IsSilent() {
		return d.delay("silent(", m.Silent, m.SilentBy) + ")"
	}
	return m.Expr.String()
}

// MetricName returns what the column "metric" holds for m, which also tells it
// from the other metrics when the engine is replaced.
func (d *Definition) MetricName(m Metric) string { return cmp.Or(m.Label, d.text(m)) }

// Input returns the name that rows are written to.
func (d *Definition) Input() string {
	if d.Like {
		return d.Name
	}
	return d.Source
}

// InsertSQL returns a statement that writes rows to the input.
func (d *Definition) InsertSQL(rows []Row) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		fields := make([]string, len(row))
		for j, v := range row {
			if fields[j] = "NULL"; v != nil {
				fields[j] = literalSQL(d.Columns[j].Type.Format(v))
			}
		}
		tuples[i] = "(" + strings.Join(fields, ", ") + ")"
	}
	return "INSERT INTO " + d.Input() + " VALUES " + strings.Join(tuples, ", ")
}

// AlertsSQL returns the query whose rows, joined by "|", Lines predicts for an
// anomaly engine that created its output table.
func (d *Definition) AlertsSQL() string {
	return "SELECT " + strings.Join(slices.Concat([]string{d.Time}, d.Keys), ", ") + ", type, metric, state, since FROM " + d.Output
}

// Lines returns one line for each output row: the time and the keys, and then an
// alert's type, metric, state, since and what it carries, or else the values.
func (d *Definition) Lines(outputs []Output) []string {
	lines := make([]string, len(outputs))
	for i, out := range outputs {
		fields := []string{d.TimeType().Format(out.Time)}
		for j, v := range out.Key {
			fields = append(fields, d.TypeOf(d.Keys[j]).Format(v))
		}
		if d.Kind == Anomaly {
			fields = append(fields, fmt.Sprint(out.Type), out.Metric, string(out.State), d.TimeType().Format(out.Since))
		}
		for _, v := range out.Values {
			fields = append(fields, Float.Format(v))
		}
		lines[i] = strings.Join(fields, "|")
	}
	return lines
}

// TypeOf returns the type of a column of the input, or of a looked-up one.
func (d *Definition) TypeOf(column string) Type {
	columns := d.Columns
	for _, l := range d.Lookups {
		columns = slices.Concat(columns, l.Columns)
	}
	return columns[slices.IndexFunc(columns, func(c Column) bool { return c.Name == bare(column) })].Type
}

// TimeType returns the type of the time column.
func (d *Definition) TimeType() Type { return d.TypeOf(d.Time) }

// Aggregates reports whether any metric has an aggregate.
func (d *Definition) Aggregates() bool {
	return slices.ContainsFunc(d.Metrics, func(m Metric) bool { return d.kind(m) == windowMetric || d.kind(m) == mixedMetric })
}

// Calls lists the aggregates and sequence calls of all metrics, nested ones too.
func (d *Definition) Calls() []*Expr {
	var calls []*Expr
	for _, m := range d.Metrics {
		calls = slices.Concat(calls, m.Expr.calls(), m.Until.calls())
	}
	return calls
}

func (d *Definition) place(column string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == column })
}

func (d *Definition) step() int64 { return cmp.Or(d.Step, d.Window) }

func (d *Definition) interval() int64 {
	interval, _ := d.Trigger.(int64)
	return interval
}

type metricKind int

const (
	rowMetric metricKind = iota
	windowMetric
	mixedMetric
	silentMetric
)

// kind takes a looked-up column for a constant.
func (d *Definition) kind(m Metric) metricKind {
	reads := slices.Concat(m.Expr.reads(), m.Until.reads())
	reads = slices.DeleteFunc(reads, func(e *Expr) bool { return e.column != "" && d.place(e.column) < 0 })
	switch {
	case m.IsSilent():
		return silentMetric
	case !slices.ContainsFunc(reads, (*Expr).aggregate):
		return rowMetric
	case slices.ContainsFunc(reads, func(e *Expr) bool { return !e.aggregate() }):
		return mixedMetric
	}
	return windowMetric
}
