package alarm

import (
	"math"
	"strconv"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// OwnEngine is the engine of tocsin's own alarms.
const OwnEngine = "tocsin"

// NoTime is the Since of an alarm whose engine's TIME column is not a time.
const NoTime = math.MinInt64

// Identity is what an alarm is about. At most one open alarm has it at a time.
type Identity struct {
	// Key is a jsonb object.
	Engine, Metric, Key string
	Backlog             bool
}

// Alarm is a row of tocsin.alarms. Its times are microseconds since 1970, and but for Since 0 is NULL.
type Alarm struct {
	ID int64
	Identity
	Severity spec.Severity
	Firing   bool
	// Fields is a jsonb object, and Evidence one or empty.
	Message, Fields, Evidence   string
	Since, RaisedAt, ResolvedAt int64
	Count                       int64
	AcknowledgedBy              string
	AcknowledgedAt              int64
	MutedBy                     string
}

// Columns are those of tocsin.alarms.
var Columns = column.SchemaOf("id", column.Int8, "engine metric", column.Text, "key", column.JSONB, "severity state message", column.Text,
	"fields evidence", column.JSONB, "since raised_at resolved_at", column.TimestampTZ, "count", column.Int8,
	"acknowledged_by", column.Text, "acknowledged_at", column.TimestampTZ, "muted_by", column.Text)

// State is "firing" or "resolved".
func (a *Alarm) State() string {
	if a.Firing {
		return string(Firing)
	}
	return string(Resolved)
}

// AppendTo adds the alarm to rows, which have Columns.
func (a *Alarm) AppendTo(rows *column.Batch) {
	unless := func(null, t int64) any {
		if t == null {
			return nil
		}
		return t
	}
	rows.AppendValues(a.ID, a.Engine, a.Metric, a.Key, a.Severity.String(), a.State(), a.Message, a.Fields, a.Evidence,
		unless(NoTime, a.Since), a.RaisedAt, unless(0, a.ResolvedAt), a.Count, a.AcknowledgedBy, unless(0, a.AcknowledgedAt), a.MutedBy)
}

// MarshalJSON spells the alarm as to_jsonb does its row, in UTC.
func (a Alarm) MarshalJSON() ([]byte, error) {
	row := column.NewBatch(Columns)
	a.AppendTo(row)
	b := []byte{'{'}
	for place, v := range row.Columns {
		b = append(strconv.AppendQuote(b, Columns[place].Name), ':')
		b = append(v.FormatJSON(b, 0, time.UTC), ',')
	}
	b[len(b)-1] = '}'
	return b, nil
}

// Pack appends the stored form.
func (a *Alarm) Pack(b []byte) []byte {
	for _, n := range [...]int64{a.ID, int64(a.Severity), a.Since, a.RaisedAt, a.ResolvedAt, a.Count, a.AcknowledgedAt} {
		b = pack.Int(b, n)
	}
	for _, s := range [...]string{a.Engine, a.Metric, a.Key, a.Message, a.Fields, a.Evidence, a.AcknowledgedBy, a.MutedBy} {
		b = pack.Bytes(b, s)
	}
	return pack.Bool(pack.Bool(b, a.Backlog), a.Firing)
}

// Unpack reads what Pack wrote. The record of an open alarm starts with that.
func (a *Alarm) Unpack(r *pack.Reader) {
	a.ID, a.Severity = r.Int(), min(spec.Severity(r.Int()), spec.Critical)
	for _, n := range [...]*int64{&a.Since, &a.RaisedAt, &a.ResolvedAt, &a.Count, &a.AcknowledgedAt} {
		*n = r.Int()
	}
	for _, s := range [...]*string{&a.Engine, &a.Metric, &a.Key, &a.Message, &a.Fields, &a.Evidence, &a.AcknowledgedBy, &a.MutedBy} {
		*s = string(r.Bytes())
	}
	a.Backlog, a.Firing = r.Bool(), r.Bool()
}

// Event is what has happened to an alarm.
type Event string

// The events. Sinks are told of Firing, Acknowledged and Resolved, and the log has all but Firing.
const (
	Firing       Event = "firing"
	Raised       Event = "raised"
	Acknowledged Event = "acknowledged"
	Resolved     Event = "resolved"
	Closed       Event = "closed"
	Muted        Event = "muted"
	Unmuted      Event = "unmuted"
	Notified     Event = "notified"
	Undelivered  Event = "undelivered"
)
