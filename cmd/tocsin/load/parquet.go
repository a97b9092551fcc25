package load

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tocsin/cmd/tocsin/client"
	"tocsin/storage/column"
)

var parquetKinds = map[string]column.Kind{
	"BOOLEAN": column.Bool, "TINYINT": column.Int2, "UTINYINT": column.Int2, "SMALLINT": column.Int2,
	"USMALLINT": column.Int4, "INTEGER": column.Int4, "UINTEGER": column.Int8, "BIGINT": column.Int8,
	"FLOAT": column.Float4, "DOUBLE": column.Float8, "DATE": column.Date, "TIME": column.Time, "TIME_NS": column.Time,
	"TIMESTAMP": column.Timestamp, "TIMESTAMP_S": column.Timestamp, "TIMESTAMP_MS": column.Timestamp, "TIMESTAMP_NS": column.Timestamp,
	"TIMESTAMP WITH TIME ZONE": column.TimestampTZ, "TIMESTAMPTZ_NS": column.TimestampTZ,
	"UUID": column.UUID, "BLOB": column.Bytea, "JSON": column.JSONB,
}

// parquetType returns our type for one of DuckDB's.
func parquetType(name string) column.Type {
	t := column.Type{Kind: column.Numeric, Precision: 20}
	if kind, ok := parquetKinds[name]; ok {
		return column.Of(kind)
	}
	if strings.HasSuffix(name, "]") || strings.HasPrefix(name, "STRUCT") || strings.HasPrefix(name, "MAP") {
		return column.Of(column.JSONB)
	}
	if _, err := fmt.Sscanf(name, "DECIMAL(%d,%d)", &t.Precision, &t.Scale); err == nil || name == "UBIGINT" {
		return t
	}
	return column.Of(column.Text)
}

func (l *loader) readParquet(ctx context.Context, f *file) error {
	from := "FROM read_parquet(" + column.QuoteLiteral(f.path) + ", hive_partitioning = false)"
	var selected []string
	var shapes []shape
	err := l.read(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+from+")", 2, func(row []cell) error {
		d := &field{name: strings.Clone(row[0].text), declared: parquetType(row[1].text)}
		f.fields = append(f.fields, d)
		expression, s := fmt.Sprintf("#%d", len(f.fields)), quoted
		switch kind := d.declared.Kind; {
		case kind == column.Bytea:
			expression = `('\x' || hex(` + expression + "))"
		case row[1].text == "JSON":
			s = nested
		case kind == column.JSONB:
			expression, s = "to_json("+expression+")", nested
		case kind == column.Bool || isNumber(kind):
			s = literal
		}
		selected, shapes = append(selected, expression+"::VARCHAR"), append(shapes, s)
		return nil
	})
	if err != nil {
		return err
	}
	f.scan = func(ctx context.Context, visit visitor) error {
		var number int64
		return l.read(ctx, "SELECT "+strings.Join(selected, ", ")+" "+from, len(selected), func(row []cell) error {
			for i := range row {
				if row[i].shape != absent {
					row[i].shape = shapes[i]
				}
			}
			number++
			return visit(number, row)
		})
	}
	return l.exportedColumns(ctx, f)
}

// exportedColumns gives the fields the names and types that "tocsin export" has recorded, if it wrote the file.
func (l *loader) exportedColumns(ctx context.Context, f *file) error {
	query := fmt.Sprintf("SELECT decode(value) FROM parquet_kv_metadata(%s) WHERE key = '%s'", column.QuoteLiteral(f.path), client.ParquetKey)
	return l.read(ctx, query, 1, func(row []cell) error {
		var columns []client.Column
		// Other programs may keep the metadata of a file that they change.
		if json.Unmarshal([]byte(row[0].text), &columns) != nil || len(columns) != len(f.fields) {
			return nil
		}
		for i, d := range f.fields {
			t := columns[i].Type()
			if t.Kind == d.declared.Kind && t.Kind != column.Numeric || t.Kind == column.Varchar && d.declared.Kind == column.Text ||
				t.Kind == column.JSON && d.declared.Kind == column.JSONB {
				d.declared = t
			}
			d.exported = columns[i].Name == d.name
		}
		return nil
	})
}
