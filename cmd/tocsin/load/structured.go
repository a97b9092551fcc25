package load

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tocsin/storage/column"
)

// readJSON sets up the scan of a file of objects. DuckDB only splits it, since
// it would round long numbers.
func (l *loader) readJSON(_ context.Context, f *file) error {
	places := map[string]int{}
	f.scan = func(ctx context.Context, visit visitor) error {
		var number int64
		var row []cell
		members := map[string]json.RawMessage{}
		return l.duck.each(ctx, "SELECT json::VARCHAR FROM read_json_objects("+f.source()+", format = 'auto')", func(object []cell) error {
			number++
			clear(members)
			if text := object[0].text; !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &members) != nil {
				return fmt.Errorf("row %d is not a JSON object: %s", number, column.Excerpt([]byte(text)))
			}
			if err := f.addKeys(places, members, object[0].text); err != nil {
				return err
			}
			row = row[:0]
			for range f.fields {
				row = append(row, cell{shape: absent})
			}
			for key, raw := range members {
				if row[places[key]].shape != absent {
					return fmt.Errorf("row %d has two keys for the column %s", number, fold(key))
				}
				row[places[key]] = jsonCell(raw)
			}
			return visit(number, row)
		})
	}
	return nil
}

// addKeys gives fields to the keys that are new, in the order of the object's text.
func (f *file) addKeys(places map[string]int, members map[string]json.RawMessage, text string) error {
	const mostKeys = 10000
	known := true
	for key := range members {
		_, ok := places[key]
		known = known && ok
	}
	if known {
		return nil
	}
	if len(places)+len(members) > mostKeys {
		return fmt.Errorf("the objects have more than %d different keys", mostKeys)
	}
	for _, key := range slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(strings.Index(text, `"`+a+`"`)-strings.Index(text, `"`+b+`"`), cmp.Compare(a, b))
	}) {
		if _, ok := places[key]; ok {
			continue
		}
		if places[key] = slices.IndexFunc(f.fields, func(d *field) bool { return strings.EqualFold(d.name, key) }); places[key] < 0 {
			places[key], f.fields = len(f.fields), append(f.fields, &field{name: key})
		}
	}
	return nil
}

func jsonCell(raw json.RawMessage) cell {
	switch raw[0] {
	case 'n':
		return cell{shape: absent}
	case '{', '[':
		return cell{string(raw), nested}
	case '"':
		c := cell{shape: quoted}
		_ = json.Unmarshal(raw, &c.text) // the whole object has been checked
		return c
	}
	return cell{string(raw), literal}
}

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
	from := "FROM read_parquet(" + f.source() + ", hive_partitioning = false)"
	var selected []string
	var shapes []shape
	err := l.duck.each(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+from+")", func(row []cell) error {
		d := &field{name: strings.Clone(row[0].text), declared: parquetType(row[1].text)}
		f.fields = append(f.fields, d)
		expression, s := fmt.Sprintf("#%d", len(f.fields)), quoted
		switch kind := d.declared.Kind; {
		case kind == column.Bytea:
			expression = `('\x' || hex(` + expression + "))"
		case kind == column.JSONB:
			expression, s = "to_json("+expression+")", nested
		case kind == column.Bool || isNumber(kind):
			s = literal
		}
		selected, shapes = append(selected, expression+"::VARCHAR"), append(shapes, s)
		return nil
	})
	f.scan = func(ctx context.Context, visit visitor) error {
		var number int64
		return l.duck.each(ctx, "SELECT "+strings.Join(selected, ", ")+" "+from, func(row []cell) error {
			for i := range row {
				if row[i].shape != absent {
					row[i].shape = shapes[i]
				}
			}
			number++
			return visit(number, row)
		})
	}
	return err
}
