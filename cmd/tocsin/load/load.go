// Package load is the command "tocsin load". It reads files with DuckDB and
// sends their rows by COPY. It is an ordinary client, and knows nothing of the
// server's insides.
//
// Every file is read twice: first to learn how it spells numbers and dates,
// then to send it. So an ambiguous file is refused before anything is written.
package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/storage/column"
)

// Command holds the flags and arguments.
type Command struct {
	URL   string   `default:"postgres://tocsin@127.0.0.1:5544/tocsin" help:"The server. The password may come from PGPASSWORD or TOCSIN_PASSWORD."`
	Table string   `arg:"" help:"The table, which is created if it is missing."`
	Files []string `arg:"" name:"file" help:"CSV, TSV, JSON Lines or Parquet files, gzipped or not; - is standard input."`

	Delimiter string            `placeholder:"CHAR" help:"The separator of fields, or 'tab' (default: found from the file)."`
	Encoding  string            `placeholder:"NAME" help:"The text's encoding, such as windows-1252 (default: UTF-8, or UTF-16 with a byte-order mark)."`
	Skip      *int              `placeholder:"N" help:"The number of lines above the header (default: found from the file)."`
	NoHeader  bool              `help:"The file has no header, and its columns are in the table's order."`
	Decimal   string            `placeholder:"point|comma" enum:",point,comma" default:"" help:"The decimal mark (default: found from the file)."`
	DateOrder string            `placeholder:"dmy|mdy|ymd" enum:",dmy,mdy,ymd" default:"" help:"How to read 03/04/2024 (default: found from the file)."`
	Epoch     string            `placeholder:"s|ms|us|ns|excel" enum:",s,ms,us,ns,excel" default:"" help:"The unit of times that are written as numbers."`
	Timezone  string            `default:"UTC" help:"The zone of times that name none."`
	Null      []string          `placeholder:"TEXT" sep:"none" help:"A text that stands for a missing value. Repeatable."`
	Rename    map[string]string `placeholder:"FROM=TO" mapsep:"none" help:"Load a column of the file into one of another name. Repeatable."`
	Ignore    []string          `placeholder:"COLUMN" sep:"none" help:"Leave out a column of the file. Repeatable."`
	Text      []string          `placeholder:"COLUMN" sep:"none" help:"Create this column as text, whatever it holds. Repeatable."`
}

// loader is one run of the command.
type loader struct {
	*Command
	zone  *time.Location
	conn  *pgconn.PgConn
	duck  *duck
	table table
	// scratch is a temporary directory.
	scratch   string
	committed int64
}

// Run loads the files in order, and stops at the first bad row.
func (c *Command) Run(ctx context.Context) (err error) {
	l := &loader{Command: c}
	if l.zone, err = column.LoadZone(c.Timezone); err != nil {
		return err
	}
	if c.Skip != nil && *c.Skip < 0 {
		return errors.New("--skip must not be negative")
	}
	if err := l.connect(ctx); err != nil {
		return err
	}
	defer l.conn.Close(ctx)
	if l.scratch, err = os.MkdirTemp("", "tocsin-load-"); err != nil {
		return err
	}
	defer os.RemoveAll(l.scratch)
	if l.duck, err = openDuck(l.scratch); err != nil {
		return err
	}
	defer l.duck.close()
	if err := l.load(ctx); err != nil {
		// The hint is part of the text, so the error is not wrapped.
		return fmt.Errorf("%s\n%s committed", err.Error(), countRows(l.committed, "was", "were"))
	}
	return nil
}

func (l *loader) connect(ctx context.Context) error {
	config, err := pgconn.ParseConfig(l.URL)
	if err != nil {
		return err
	}
	if config.Password == "" {
		config.Password = os.Getenv("TOCSIN_PASSWORD")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	config.RuntimeParams["timezone"] = l.Timezone
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { fmt.Fprintf(os.Stderr, "%s: %s\n", n.Severity, n.Message) }
	if l.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return fmt.Errorf("%w\nStart the server with tocsin serve, or say where it is with --url", err)
	}
	return nil
}

func (l *loader) load(ctx context.Context) (err error) {
	if l.table, err = describe(ctx, l.conn, l.Table); err != nil {
		return err
	}
	files := make([]*file, len(l.Files))
	for i, name := range l.Files {
		if files[i], err = l.survey(ctx, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	creation := ""
	if l.table.columns == nil {
		if creation, err = l.design(files); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := l.plan(f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	if creation != "" {
		if err := l.conn.Exec(ctx, creation).Close(); err != nil {
			return serverError(err)
		}
		fmt.Println(creation + ";")
	}
	for _, f := range files {
		before := l.committed
		if err := l.send(ctx, f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		fmt.Printf("%s: %s into %s\n", f.name, countRows(l.committed-before, "loaded", "loaded"), l.table.name)
	}
	return nil
}

func countRows(n int64, one, many string) string {
	if n == 1 {
		return "1 row " + one
	}
	return fmt.Sprintf("%d rows %s", n, many)
}

// note tells of a decision that the user may want to check.
func (f *file) note(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", f.name, fmt.Sprintf(format, args...))
}

// spot is a value and its row, kept for a message.
type spot struct {
	row  int64
	text string
}

// keep remembers the first value that it is given.
func (s *spot) keep(row int64, text string) {
	if s.row == 0 {
		*s = spot{row, strings.Clone(text)}
	}
}

func (s spot) refuse(columnName, format string, args ...any) error {
	return fmt.Errorf(`row %d, column %s: "%s" %s`, s.row, columnName, column.Excerpt([]byte(s.text)), fmt.Sprintf(format, args...))
}
