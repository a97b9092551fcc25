package sysview

import (
	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/storage/column"
)

var tokenColumns = column.SchemaOf("name owner", column.Text, "created_at", column.TimestampTZ)

func describeTokens(v *Views, _ *txn.Reader, rows *column.Batch) error {
	for _, u := range catalog.ByName(v.Host.Latest.Catalog().Users) {
		for _, t := range u.Tokens {
			rows.AppendValues(t.Name, u.Name, t.Created.UnixMicro())
		}
	}
	return nil
}
