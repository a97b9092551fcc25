// Package export is the command "tocsin export". It takes rows from a server by
// COPY, and has DuckDB make Parquet of them. It is an ordinary client, and knows
// nothing of the server's insides.
package export

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/cmd/tocsin/client"
	"tocsin/storage/column"
)

// Command holds the flags and arguments.
type Command struct {
	client.Server
	Source string `arg:"" name:"table-or-query" help:"A table or a view, or a query such as 'SELECT * FROM sensor WHERE deviceid = 7'."`
	File   string `arg:"" help:"The file to write, ending in .parquet, .csv or .csv.gz; - is CSV on standard output."`

	Format    string `placeholder:"parquet|csv" enum:",parquet,csv" default:"" help:"The format (default: from the file's name)."`
	Overwrite bool   `help:"Replace the file if it exists."`
}

// Run writes all the rows, as of one moment. The file appears only once it is whole.
func (c *Command) Run(ctx context.Context) error {
	format, err := c.format()
	if err != nil {
		return err
	}
	if err := c.checkFile(); err != nil {
		return err
	}
	conn, err := c.Connect(ctx, time.UTC)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	r, err := describe(ctx, conn, c.Source)
	if err != nil {
		return err
	}
	if c.File == "-" {
		return r.writeCSV(ctx, os.Stdout)
	}
	if err := c.writeFile(ctx, r, format); err != nil {
		return fmt.Errorf("%w\n%s was not written", err, c.File)
	}
	fmt.Printf("%s: %s exported\n", c.File, client.Rows(r.rows))
	return nil
}

func (c *Command) format() (string, error) {
	name := strings.ToLower(c.File)
	switch {
	case c.Format == "parquet" && name == "-":
		return "", errors.New("only CSV can go to standard output\nName a file for Parquet")
	case c.Format != "":
		return c.Format, nil
	case strings.HasSuffix(name, ".parquet"):
		return "parquet", nil
	case name == "-" || strings.HasSuffix(name, ".csv") || strings.HasSuffix(name, ".csv.gz"):
		return "csv", nil
	}
	return "", fmt.Errorf("the name %s does not show a format\nEnd it in .parquet, .csv or .csv.gz, or give --format", c.File)
}

func (c *Command) checkFile() error {
	info, err := os.Lstat(c.File)
	switch {
	case c.File == "-" || errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not an ordinary file\nName one, or - for standard output", c.File)
	case !c.Overwrite:
		return fmt.Errorf("%s exists\nReplace it with --overwrite", c.File)
	}
	return nil
}

// writeFile works in a directory next to the file, so that it can be renamed into place.
func (c *Command) writeFile(ctx context.Context, r *result, format string) error {
	parent, err := filepath.Abs(filepath.Dir(c.File))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, ".tocsin-export-")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", parent, errors.Unwrap(err))
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "data")
	if format == "parquet" {
		err = r.writeParquet(ctx, path)
	} else {
		err = r.saveCSV(ctx, path, strings.HasSuffix(strings.ToLower(c.File), ".gz"))
	}
	if err != nil {
		return err
	}
	written, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := errors.Join(written.Sync(), written.Close()); err != nil {
		return err
	}
	return os.Rename(path, c.File)
}

// result is a query's.
type result struct {
	conn    *pgconn.PgConn
	query   string
	columns []client.Column
	// rows and longest, the bytes of the longest line, are set once it has been read.
	rows    int64
	longest int
}

// queryOf takes an argument for a query if it is more than one word, and not a name in quotes.
func queryOf(source string) string {
	source = strings.TrimRight(strings.TrimSpace(source), "; \t\r\n")
	if strings.ContainsAny(source, " \t\r\n(") && !strings.HasPrefix(strings.TrimPrefix(source, "public."), `"`) {
		return source
	}
	if name, found := strings.CutPrefix(strings.ToLower(source), "tocsin."); found {
		return "SELECT * FROM tocsin." + column.QuoteName(name)
	}
	return "SELECT * FROM " + column.QuoteName(client.TableName(source))
}

func describe(ctx context.Context, conn *pgconn.PgConn, source string) (*result, error) {
	r := &result{conn: conn, query: queryOf(source)}
	statement, err := conn.Prepare(ctx, "", r.query, nil)
	if err != nil {
		return nil, client.Explain(err)
	}
	if r.columns = client.Columns(statement); len(r.columns) == 0 {
		return nil, errors.New("the statement gives no rows to export\nGive a table or a SELECT")
	}
	return r, client.Explain(conn.Exec(ctx, "BEGIN READ ONLY").Close())
}

func (r *result) saveCSV(ctx context.Context, path string, zipped bool) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if !zipped {
		return errors.Join(r.writeCSV(ctx, file), file.Close())
	}
	zipper := gzip.NewWriter(file)
	return errors.Join(r.writeCSV(ctx, zipper), zipper.Close(), file.Close())
}

func (r *result) writeCSV(ctx context.Context, to io.Writer) error {
	out := &lines{Writer: bufio.NewWriterSize(to, 64<<10), bar: client.NewProgress("exporting", -1)}
	defer out.bar.Close()
	// The query may end in a comment.
	tag, err := r.conn.CopyTo(ctx, out, "COPY ("+r.query+"\n) TO STDOUT (FORMAT csv, HEADER)")
	if err != nil {
		return client.Explain(err)
	}
	r.rows, r.longest = tag.RowsAffected(), out.longest
	return out.Flush()
}

// lines takes the rows of a COPY, which come one to a message.
type lines struct {
	*bufio.Writer
	bar     *client.Progress
	longest int
}

func (l *lines) Write(row []byte) (int, error) {
	l.bar.Step()
	l.longest = max(l.longest, len(row))
	return l.Writer.Write(row)
}
