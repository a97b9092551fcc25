package client

import (
	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/storage/column"
)

// ParquetKey is where, in a Parquet file's metadata, "tocsin export" leaves the
// JSON list of its Columns for "tocsin load". Parquet's own types lack such
// things as the length of a varchar.
const ParquetKey = "tocsin.columns"

// Column is one of a result.
type Column struct {
	Name string `json:"name"`
	// OID and Modifier give its type as PostgreSQL's protocol does.
	OID      uint32 `json:"oid"`
	Modifier int32  `json:"modifier"`
}

// Columns lists those of a statement.
func Columns(statement *pgconn.StatementDescription) (columns []Column) {
	for _, f := range statement.Fields {
		columns = append(columns, Column{f.Name, f.DataTypeOID, f.TypeModifier})
	}
	return columns
}

// Type is the column's type in a table, which is text if tables have no such type.
func (c Column) Type() column.Type {
	if t, ok := column.TypeOf(c.OID, c.Modifier); ok || t.Kind == column.Numeric {
		return t
	}
	return column.Of(column.Text)
}
