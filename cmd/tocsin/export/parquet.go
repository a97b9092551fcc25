package export

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"tocsin/cmd/tocsin/client"
	"tocsin/sqlfront/query/duck"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
)

// duckTypes has the type that each kind's text is cast to. The others stay text.
var duckTypes = map[column.Kind]string{
	column.Bool: "BOOLEAN", column.Int2: "SMALLINT", column.Int4: "INTEGER", column.Int8: "BIGINT",
	column.Float4: "FLOAT", column.Float8: "DOUBLE", column.Date: "DATE", column.Time: "TIME",
	column.Timestamp: "TIMESTAMP", column.TimestampTZ: "TIMESTAMPTZ", column.UUID: "UUID", column.JSON: "JSON", column.JSONB: "JSON",
}

// writeParquet goes by way of a CSV file in the same directory.
func (r *result) writeParquet(ctx context.Context, path string) error {
	if err := r.saveCSV(ctx, path+".csv", false); err != nil {
		return err
	}
	// DuckDB would take the path for a pattern, so it is given the open file.
	staged, err := os.Open(path + ".csv")
	if err != nil {
		return err
	}
	defer staged.Close()
	d, err := duck.OpenForFiles(ctx, filepath.Join(filepath.Dir(path), "spill"))
	if err != nil {
		return err
	}
	defer d.Close()

	texts, selected := make([]string, len(r.columns)), make([]string, len(r.columns))
	for i := range texts {
		texts[i] = fmt.Sprintf("c%d: 'VARCHAR'", i)
	}
	line := max(2*r.longest, 1<<20)
	from := fmt.Sprintf(`FROM read_csv('/dev/fd/%d', auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', new_line = '\n',
		allow_quoted_nulls = false, parallel = false, max_line_size = %d, buffer_size = %d, columns = {%s})`,
		staged.Fd(), line, 2*line, strings.Join(texts, ", "))
	for i, c := range r.columns {
		text, t := fmt.Sprint("c", i), c.Type()
		if t.Kind == column.Numeric && t.Precision == column.Unspecified {
			if t, err = fitNumeric(ctx, d, text, from); err != nil {
				return err
			}
		}
		selected[i] = cast(text, t) + ` AS "` + strings.ReplaceAll(c.Name, `"`, `""`) + `"`
	}
	metadata, err := json.Marshal(r.columns)
	if err != nil {
		return err
	}
	return d.Exec(ctx, fmt.Sprintf("COPY (SELECT %s %s) TO %s (FORMAT parquet, COMPRESSION zstd, KV_METADATA {%s: %s})",
		strings.Join(selected, ", "), from, column.QuoteLiteral(path), column.QuoteLiteral(client.ParquetKey), column.QuoteLiteral(string(metadata))))
}

// cast returns DuckDB's expression for a value, given that for PostgreSQL's text of it.
func cast(text string, t column.Type) string {
	switch {
	case t.Kind == column.Bytea:
		return "unhex(substr(" + text + ", 3))"
	case t.Kind == column.Numeric && t.Precision <= column.MaxNumericDigits && t.Scale <= t.Precision:
		return fmt.Sprintf("%s::DECIMAL(%d, %d)", text, t.Precision, t.Scale)
	case t.Kind == column.Date || t.Kind.IsTimestamp():
		return fmt.Sprintf(`(CASE WHEN ends_with(%s, ' BC') THEN regexp_replace(%[1]s, '^(\S+)(.*) BC$', '\1 (BC)\2') ELSE %[1]s END)::%s`, text, duckTypes[t.Kind])
	case duckTypes[t.Kind] != "":
		return text + "::" + duckTypes[t.Kind]
	}
	return text
}

// fitNumeric returns a type for numbers of no declared scale, such as averages:
// one with the most decimals that they have, or text if that would lose a digit.
func fitNumeric(ctx context.Context, d *duck.Database, text, from string) (t column.Type, err error) {
	query := fmt.Sprintf(`SELECT coalesce(max(CASE WHEN regexp_matches(%s, '[A-Z]') THEN 99 ELSE length(ltrim(split_part(%[1]s, '.', 1), '-0')) END), 0)::VARCHAR,
		coalesce(max(length(split_part(%[1]s, '.', 2))), 0)::VARCHAR %s`, text, from)
	err = d.Each(ctx, query, 2, func(row []value.Datum) error {
		whole, _ := strconv.Atoi(string(row[0].Bytes)) // both are counts
		scale, _ := strconv.Atoi(string(row[1].Bytes))
		if t = column.Of(column.Text); whole+scale <= column.MaxNumericDigits {
			t = column.Type{Kind: column.Numeric, Precision: column.MaxNumericDigits, Scale: scale}
		}
		return nil
	})
	return t, err
}
