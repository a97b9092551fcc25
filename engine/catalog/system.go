package catalog

import (
	"tocsin/storage"
	"tocsin/storage/column"
)

// KeptRejections is the number of messages that Rejected keeps.
const KeptRejections = 10_000

// Rejected is the stream behind tocsin.rejected.
var Rejected = systemStream(1, "rejected", column.SchemaOf("time", column.TimestampTZ, "source payload reason", column.Text))

// systemTables are in every catalog, and have no stored definition.
var systemTables = []*Table{Rejected}

func systemStream(id storage.ID, name string, columns column.Schema) *Table {
	t := &Table{ID: id, Name: "tocsin." + name, Kind: Stream, Columns: columns}
	_ = t.Prepare() // it has no text to parse
	return t
}
