package spec

import (
	"slices"
	"strings"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Severity says how urgent a metric's alarms are. Its values are stored.
type Severity uint8

// The severities, in order. A metric with NoSeverity raises no alarms.
const (
	NoSeverity Severity = iota
	Info
	Minor
	Major
	Critical
)

var severities = []string{"", "info", "minor", "major", "critical"}

func (s Severity) String() string { return severities[s] }

// SeverityNamed reads a severity in any letter case, and gives NoSeverity for another word.
func SeverityNamed(name string) Severity {
	return Severity(max(slices.Index(severities, strings.ToLower(name)), 0))
}

// ChangeKind says what has happened to an alert.
type ChangeKind uint8

// The kinds of change.
const (
	// Fired is also what a replacement reports when it gives a firing alert a severity.
	Fired ChangeKind = iota
	// Resolved says that the condition has ended.
	Resolved
	// Unwatched ends an alert although its condition may still hold.
	Unwatched
	// Regraded says that a replacement has given a firing alert another severity.
	Regraded
)

// Cause says why an alert is no longer watched, in words for its alarm's note.
type Cause string

// The causes.
const (
	KeyReset        Cause = "the key was reset"
	KeyExpired      Cause = "the key was idle for key_ttl"
	KeyRetired      Cause = "the key is no longer expected"
	KeyExcluded     Cause = "the key no longer meets WHERE"
	ClockSetBack    Cause = "the key's clock was set back"
	EngineDropped   Cause = "the engine was dropped or started afresh"
	MetricRemoved   Cause = "the metric was removed"
	SeverityRemoved Cause = "the metric's severity was removed"
	BacklogRemoved  Cause = "the option backlog was removed"
	LookupMissing   Cause = "a looked-up value is missing"
)

// Change is a change of state of an alert whose metric has a SEVERITY. Metric,
// Key and Backlog together tell it from the engine's other alerts.
type Change struct {
	Kind ChangeKind
	// Cause is set on Unwatched.
	Cause    Cause
	Metric   string
	Severity Severity
	// Key is as in KeyStatus.
	Key     string
	Backlog bool
	// Time dates the change and Since the alert. Both have TimeType, that of the TIME column.
	Time, Since int64
	TimeType    column.Type

	// The rest is set on Fired and Regraded only. Evidence is a jsonb object, or
	// empty if nothing was evaluated.
	Message, Evidence string
	// Fields lists the key and carried columns, and Values has their values, packed.
	Fields column.Schema
	Values []byte
}

// Row returns the values of Fields as one row.
func (c *Change) Row() *column.Batch {
	row, r := column.NewBatch(c.Fields), pack.NewReader(c.Values)
	for _, v := range row.Columns {
		v.Unpack(r)
	}
	row.Count = 1
	return row
}

// Alerter is an anomaly engine.
type Alerter interface {
	// Firing returns, as Fired, the alerts with a severity that are firing now. It
	// takes and returns places as Keys does.
	Firing(from, limit int) (alerts []Change, next int)
	// Withdraw comes before Adopt, on the old engine, if the new one has another
	// INTO. It writes the end of each firing alert, but changes none and reports no
	// Change: Adopt then fires them in the new output. It is cut short like any call.
	Withdraw(now Clock, out *Output)
	// Trace makes an engine with no state take only the rows of one key, given as in
	// KeyStatus, and write a row for each judgment instead of its alerts. With a nil
	// key, it can only tell its Output. Rows older than since may be left out.
	Trace(key *string, since int64) error
	// Settled reports whether the rows that a trace has had so far make those that were left
	// out irrelevant. possible is false if no rows ever could, as with a sequence function.
	Settled() (settled, possible bool)
}

// RaisesAlarms reports whether any metric has a severity.
func (d *Definition) RaisesAlarms() bool {
	return slices.ContainsFunc(d.Metrics, func(m Metric) bool { return m.Severity.Given() })
}
