// Package spec holds engines' definitions and the interface that every kind of
// engine implements. Like the engines it is pure: no I/O, no goroutines, and
// the time is an argument.
package spec

// Kind names a kind of engine as tocsin.engines shows it.
type Kind string

// The kinds of engine.
const (
	Anomaly      Kind = "anomaly"
	TimeSeries   Kind = "timeseries"
	CrossSection Kind = "crosssection"
	Pivot        Kind = "pivot"
)

// Text is a piece of a statement: a name after case folding, an expression as
// typed, or a literal's value without its quotes.
type Text struct {
	Value string `json:"value"`
	// Quoted is set on a string literal, which tells '30' from 30.
	Quoted bool `json:"quoted,omitempty"`
	// Column is set on a duration that names a looked-up column. Value is then as typed.
	Column bool `json:"column,omitempty"`
	// Position is where it starts, as sqlerr counts; 0 once it has been stored.
	Position int `json:"-"`
}

// Given reports whether the statement has this piece.
func (t Text) Given() bool { return t.Value != "" || t.Quoted }

// Mapped is one entry of a source's COLUMNS.
type Mapped struct {
	Column Text `json:"column"`
	// Path is not Given for NAME.
	Path Text `json:"path,omitzero"`
}

// IsName reports whether the column takes the name of its row's element.
func (m Mapped) IsName() bool { return !m.Path.Given() }

// Metric is one entry of METRICS.
type Metric struct {
	Expression Text `json:"expression"`
	For        Text `json:"for,omitzero"`
	Until      Text `json:"until,omitzero"`
	ClearAfter Text `json:"clear_after,omitzero"`
	Cooldown   Text `json:"cooldown,omitzero"`
	Severity   Text `json:"severity,omitzero"`
	Message    Text `json:"message,omitzero"`
	Label      Text `json:"label,omitzero"`
}

// Carried is one entry of CARRY.
type Carried struct {
	Expression Text `json:"expression"`
	Name       Text `json:"name,omitzero"`
}

// PivotClause is PIVOT Value BY By IN (Tags).
type PivotClause struct {
	Value Text  `json:"value"`
	By    Text  `json:"by"`
	Tags  []Tag `json:"tags"`
}

// Tag is one entry of a PivotClause.
type Tag struct {
	Value Text `json:"value"`
	Name  Text `json:"name,omitzero"`
}

// Option is one entry of WITH.
type Option struct {
	Name  Text `json:"name"`
	Value Text `json:"value"`
}

// Definition is a CREATE ENGINE statement, parsed but not checked. The catalog
// stores it as JSON.
type Definition struct {
	Kind   Kind `json:"kind"`
	Name   Text `json:"name"`
	Source Text `json:"source"`
	// Like is set when Source only lends its columns.
	Like    bool         `json:"like,omitempty"`
	Output  Text         `json:"output,omitzero"`
	Time    Text         `json:"time"`
	Keys    []Text       `json:"keys,omitempty"`
	Where   Text         `json:"where,omitzero"`
	Lookups []Lookup     `json:"lookups,omitempty"`
	Carry   []Carried    `json:"carry,omitempty"`
	Window  Text         `json:"window,omitzero"`
	Step    Text         `json:"step,omitzero"`
	Metrics []Metric     `json:"metrics,omitempty"`
	Pivot   *PivotClause `json:"pivot,omitempty"`
	Options []Option     `json:"options,omitempty"`
}

// Option returns the value of the named option, which may not be Given.
func (d *Definition) Option(name string) Text {
	for _, o := range d.Options {
		if o.Name.Value == name {
			return o.Value
		}
	}
	return Text{}
}

// The options that the database checks and acts on. An engine accepts them,
// and leaves them alone.
const (
	OptionOffset           = "offset"
	OptionSnapshotDir      = "snapshot_dir"
	OptionSnapshotInterval = "snapshot_interval"
	OptionRaftGroup        = "raft_group"
	// OptionExpectedKeys names a table whose keys the database passes to Expect.
	OptionExpectedKeys = "expected_keys"
)

// OptionBacklog gives an anomaly engine's output a column of that name, before the carried ones.
const OptionBacklog = "backlog"

// HostOptions lists the options above that every kind of engine takes.
var HostOptions = []string{OptionOffset, OptionSnapshotDir, OptionSnapshotInterval, OptionRaftGroup}
