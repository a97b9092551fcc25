package load

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tocsin/sqlfront/query/value"
)

// text passes the file's content to use, as UTF-8 with Unix line ends.
func (f *file) text(use func(io.Reader) error) error {
	return f.content(func(r io.Reader) error {
		decoded := transform.NewReader(r, unicode.BOMOverride(f.encoding.NewDecoder()))
		return use(transform.NewReader(decoded, &unixLines{delimiter: f.delimiter}))
	})
}

// readText streams the rows of a DuckDB query of the file's text. The query is
// made from the path of a pipe, so that no copy of the file is needed.
func (l *loader) readText(ctx context.Context, f *file, query func(path string) string, width int, visit func([]cell) error) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	fed := make(chan error, 1)
	go func() {
		defer w.Close()
		fed <- f.text(func(text io.Reader) error {
			out := bufio.NewWriterSize(struct{ io.Writer }{w}, 64<<10)
			_, err := out.ReadFrom(text)
			return errors.Join(err, out.Flush())
		})
	}()
	path := fmt.Sprintf("/dev/fd/%d", r.Fd())
	err = l.read(ctx, query("'"+path+"'"), width, visit)
	w.Close()
	// DuckDB has taken a failure to read the file for its end.
	if cause := <-fed; cause != nil && !errors.Is(cause, os.ErrClosed) && !errors.Is(cause, syscall.EPIPE) {
		return cause
	}
	if err != nil && strings.Contains(err.Error(), path) {
		return errors.New(strings.ReplaceAll(err.Error(), path, f.name))
	}
	return err
}

// read streams the rows of a query whose columns are all VARCHAR. A row and its
// texts are valid only during the call.
func (l *loader) read(ctx context.Context, sql string, width int, visit func([]cell) error) error {
	row, visited := make([]cell, width), error(nil)
	err := l.duck.Each(ctx, sql, width, func(values []value.Datum) error {
		for i := range values {
			if v := &values[i]; v.Null {
				row[i] = cell{shape: absent}
			} else {
				row[i] = cell{text: unsafe.String(unsafe.SliceData(v.Bytes), len(v.Bytes))}
			}
		}
		visited = visit(row)
		return visited
	})
	if err == nil || visited != nil {
		return err
	}
	for _, h := range readerHints {
		if strings.Contains(err.Error(), h.words) {
			return fmt.Errorf("%w\n%s", err, h.hint)
		}
	}
	return err
}

// readerHints says what to do about DuckDB's errors.
var readerHints = []struct{ words, hint string }{
	{"Invalid unicode", "Name its encoding, such as --encoding windows-1252"},
	{"UTF-8", "Name its encoding, such as --encoding windows-1252"},
	{"unterminated quote", "A quote is misplaced, or the last row is cut short"},
	{"unexpected end of data", "The row is cut short"},
	{"maximum_object_size", "Make JSON Lines of it, as with jq -c '.data[]'"},
}

// unixLines turns CRLF and CR into LF, except within a field in quotes. The
// reader's own way with mixed line ends would also let it drop text. It fails
// if the text ends within quotes, where the reader would drop the last row.
type unixLines struct {
	delimiter string

	afterCR, quoted bool
	// inField is set once a field has begun, where a quote is just a character.
	inField bool
	// lines counts those that have ended, and opened is that of the last opening quote.
	lines, opened int
}

func (u *unixLines) Reset() { *u = unixLines{delimiter: u.delimiter} }

func (u *unixLines) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	separator := byte('\n')
	if u.delimiter != "" {
		separator = u.delimiter[len(u.delimiter)-1]
	}
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c, afterCR := src[read], u.afterCR
		u.afterCR = false
		switch {
		case u.quoted:
			u.quoted = c != '"'
		case c == '\n' && afterCR:
			continue
		case c == '\r':
			c, u.afterCR, u.inField = '\n', true, false
		case c == '\n' || c == separator:
			u.inField = false
		case c == '"' && !u.inField:
			u.quoted, u.opened = u.delimiter != "", u.lines+1
		case c != ' ':
			u.inField = true
		}
		if c == '\n' {
			u.lines++
		}
		dst[written] = c
		written++
	}
	if atEOF && u.quoted {
		return written, read, fmt.Errorf("a quote in line %d is never closed: it is misplaced, or the last row is cut short", u.opened)
	}
	return written, read, nil
}
