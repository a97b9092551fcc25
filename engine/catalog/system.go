package catalog

import (
	"time"

	"tocsin/storage"
	"tocsin/storage/column"
)

// KeptRejections is the number of messages that Rejected keeps.
const KeptRejections = 10_000

// Rejected is the stream behind tocsin.rejected.
var Rejected = systemStream(1, "rejected", column.SchemaOf("time", column.TimestampTZ, "source payload reason", column.Text))

// AlarmLog is tocsin.alarm_log as it is until its retention is altered. Its flow guards all alarms.
var AlarmLog = func() *Table {
	t := systemStream(2, "alarm_log", column.SchemaOf("time", column.TimestampTZ, "alarm", column.Int8, "event engine metric", column.Text,
		"key", column.JSONB, "severity message", column.Text, "fields", column.JSONB, "actor note", column.Text))
	t.Retention.Age = 400 * 24 * time.Hour
	return t
}()

// AlarmsID owns the records of the open alarms.
const AlarmsID storage.ID = 3

// systemTables are in every catalog, with no need of a stored definition.
var systemTables = []*Table{Rejected, AlarmLog}

func systemStream(id storage.ID, name string, columns column.Schema) *Table {
	t := &Table{ID: id, Name: "tocsin." + name, Kind: Stream, Columns: columns}
	_ = t.Prepare() // it has no text to parse
	return t
}
