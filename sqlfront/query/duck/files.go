package duck

import (
	"context"
	"errors"
	"strings"

	"tocsin/sqlfront/query/value"
)

// OpenForFiles starts a DuckDB that may read and write any file. It is for the
// commands that a user runs, and never for the server. It empties tempDir.
func OpenForFiles(ctx context.Context, tempDir string) (*Database, error) {
	const memory = 1 << 30
	d, err := open(tempDir, memory, true)
	if err != nil {
		return nil, err
	}
	for _, setting := range []string{"threads = 2", "enable_external_file_cache = false", "TimeZone = 'UTC'"} {
		if err := d.Exec(ctx, "SET GLOBAL "+setting); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// Exec runs a statement to its end.
func (d *Database) Exec(ctx context.Context, sql string) error {
	return d.Each(ctx, sql, 0, func([]value.Datum) error { return nil })
}

// Each streams the rows of a query that has width columns, all of them VARCHAR.
// A row is valid only during the call.
func (d *Database) Each(ctx context.Context, sql string, width int, visit func(row []value.Datum) error) error {
	j := d.NewJob()
	defer j.Close()
	if err := j.Start(ctx, sql); err != nil {
		return err
	}
	readers, row := make([]Reader, width), make([]value.Datum, width)
	for c := range readers {
		readers[c].Type = value.Text
	}
	for {
		rows, err := j.Fetch(ctx, readers)
		if rows == 0 || err != nil {
			return err
		}
		for i := range rows {
			for c := range readers {
				readers[c].Read(i, &row[c])
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	}
}

// fileError keeps the facts of a message, and drops its advice on DuckDB's options.
func fileError(message string) error {
	for _, advice := range []string{"\nPossible ", "\n\n", " Try auto-detecting", "\n Try increasing"} {
		message, _, _ = strings.Cut(message, advice)
	}
	return errors.New(strings.ToValidUTF8(strings.TrimSpace(strings.TrimPrefix(message, "Invalid Input Error: ")), "\uFFFD"))
}
