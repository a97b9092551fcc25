// Package load is the command "tocsin load". It reads files with DuckDB and
// sends their rows by COPY. It is an ordinary client, and knows nothing of the
// server's insides.
//
// Every file is read twice: first to learn how it spells numbers and dates,
// then to send it; and once more in between if a change of the clocks may
// matter. So an ambiguous file is refused before anything is written.
package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/cmd/tocsin/client"
	"tocsin/sqlfront/query/duck"
	"tocsin/storage/column"
)

// Command holds the flags and arguments.
type Command struct {
	client.Server
	Table string   `arg:"" help:"The table, which is created if it is missing."`
	Files []string `arg:"" name:"file" help:"CSV, TSV, JSON Lines or Parquet files, gzipped or not; - is standard input."`

	Delimiter    string            `placeholder:"CHAR" help:"The separator of fields, 'tab' or 'space' (default: found from the file)."`
	Encoding     string            `placeholder:"NAME" help:"The text's encoding, such as windows-1252 (default: UTF-8, or UTF-16 with a byte-order mark)."`
	Skip         *int              `placeholder:"N" help:"The number of lines above the header (default: found from the file)."`
	Footer       *int              `placeholder:"N" help:"The number of rows at the end to leave out (default: found from the file)."`
	Rows         string            `placeholder:"NAME" help:"The list that has the rows, in a JSON file that is one object; $ if the object is itself the row."`
	Exact        bool              `help:"The file is CSV as tocsin export or COPY writes it, with a header. Nothing is trimmed, guessed or left out."`
	NoHeader     bool              `help:"The file has no header, and its columns are in the table's order."`
	Decimal      string            `placeholder:"point|comma" enum:",point,comma" default:"" help:"The decimal mark (default: found from the file)."`
	DateOrder    string            `placeholder:"dmy|mdy|ymd" enum:",dmy,mdy,ymd" default:"" help:"How to read 03/04/2024 (default: found from the file)."`
	Epoch        string            `placeholder:"s|ms|us|ns|excel" enum:",s,ms,us,ns,excel" default:"" help:"The unit of times that are written as numbers."`
	Timezone     string            `default:"UTC" help:"The zone of times that name none: a name, or an offset east of Greenwich, as in --timezone=-04:00."`
	RepeatedHour string            `placeholder:"earlier|later" enum:",earlier,later" default:"" help:"Which instant a time is when the clocks go back, if the order of the rows does not show it."`
	Null         []string          `placeholder:"TEXT" sep:"none" help:"A text that stands for a missing value. Repeatable."`
	Rename       map[string]string `placeholder:"FROM=TO" mapsep:"none" help:"Load a column of the file into one of another name. Repeatable."`
	Ignore       []string          `placeholder:"COLUMN" sep:"none" help:"Leave out a column of the file. Repeatable."`
	Text         []string          `placeholder:"COLUMN" sep:"none" help:"Create this column as text, whatever it holds. Repeatable."`
}

// loader is one run of the command.
type loader struct {
	*Command
	zone  *time.Location
	conn  *pgconn.PgConn
	duck  *duck.Database
	table table
	// creating is set if the table was missing.
	creating bool
	// scratch is a temporary directory.
	scratch   string
	committed int64
}

// Run loads the files in order, and stops at the first bad row.
func (c *Command) Run(ctx context.Context) (err error) {
	l := &loader{Command: c}
	if l.zone, err = column.OptionZone(c.Timezone); err != nil {
		return err
	}
	if l.skip() < 0 || c.Footer != nil && *c.Footer < 0 {
		return errors.New("--skip and --footer must not be negative")
	}
	if l.conn, err = c.Connect(ctx, l.zone); err != nil {
		return err
	}
	defer l.conn.Close(ctx)
	if l.scratch, err = os.MkdirTemp("", "tocsin-load-"); err != nil {
		return err
	}
	defer os.RemoveAll(l.scratch)
	if l.duck, err = duck.OpenForFiles(ctx, filepath.Join(l.scratch, "spill")); err != nil {
		return err
	}
	defer l.duck.Close()
	if err := l.load(ctx); err != nil {
		verb := "were"
		if l.committed == 1 {
			verb = "was"
		}
		// The hint is part of the text, so the error is not wrapped.
		return fmt.Errorf("%s\n%s %s committed", err.Error(), client.Rows(l.committed), verb)
	}
	return nil
}

func (l *loader) load(ctx context.Context) (err error) {
	if l.table, err = describe(ctx, l.conn, l.Table); err != nil {
		return err
	}
	l.creating = l.table.columns == nil
	files := make([]*file, len(l.Files))
	for i, name := range l.Files {
		if files[i], err = l.survey(ctx, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	creation := ""
	if l.creating {
		if creation, err = l.design(files); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := l.plan(ctx, f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	if l.creating {
		if err := l.conn.Exec(ctx, creation).Close(); err != nil {
			return client.Explain(err)
		}
		fmt.Println(creation + ";")
	}
	for _, f := range files {
		before := l.committed
		if err := l.send(ctx, f); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", f.name, err), l.dropUnused(ctx))
		}
		fmt.Printf("%s: %s loaded into %s\n", f.name, client.Rows(l.committed-before), l.table.name)
	}
	return nil
}

// dropUnused takes back the table that a failed load has made, unless it has rows.
// Its types came from a bad file, and the mended one should not be held to them.
func (l *loader) dropUnused(ctx context.Context) error {
	if !l.creating || l.committed > 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	rows := l.conn.ExecParams(ctx, "SELECT 1 FROM "+l.table.name+" LIMIT 1", nil, nil, nil, nil).Read()
	if rows.Err != nil || len(rows.Rows) > 0 || l.conn.Exec(ctx, "DROP TABLE "+l.table.name).Close() != nil {
		return fmt.Errorf("the new table %s is still there", l.table.name)
	}
	fmt.Println("DROP TABLE " + l.table.name + ";")
	return nil
}

// note tells of a decision that the user may want to check.
func (f *file) note(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", f.name, fmt.Sprintf(format, args...))
}

// noteOnce is for what may be found in many rows, and by every scan.
func (f *file) noteOnce(format string, args ...any) {
	if !slices.Contains(f.noted, format) {
		f.noted = append(f.noted, format)
		f.note(format, args...)
	}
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
