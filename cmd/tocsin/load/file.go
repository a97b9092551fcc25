package load

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tocsin/storage/column"
)

// shape says how much a file's format tells about a value.
type shape uint8

const (
	// loose is a field of a CSV file, which may be anything.
	loose shape = iota
	absent
	// literal is a number or a boolean, in the usual spelling.
	literal
	// quoted is a string.
	quoted
	// nested is the JSON text of an array or an object.
	nested
)

type cell struct {
	text  string
	shape shape
}

// visitor takes a file's rows, numbered from 1. Cell i belongs to field i, and
// a row may be shorter than the list of fields. It is valid only during the call.
type visitor func(number int64, row []cell) error

// file is one of the command's files.
type file struct {
	name string
	// path is a link or a copy, whose name DuckDB cannot take for a pattern or a URL.
	path    string
	gzipped bool
	// delimiter is set for CSV.
	delimiter string
	// fields may grow during the first scan.
	fields []*field
	scan   func(context.Context, visitor) error
	rows   int64
}

// source is the file's path and compression, as arguments of a DuckDB reader.
func (f *file) source() string {
	if f.gzipped {
		return column.QuoteLiteral(f.path) + ", compression = 'gzip'"
	}
	return column.QuoteLiteral(f.path)
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)

// open links or copies a file into the scratch directory, and picks its reader by its content.
func (l *loader) open(name string) (*file, func(context.Context, *file) error, error) {
	dir, err := os.MkdirTemp(l.scratch, "")
	if err != nil {
		return nil, nil, err
	}
	f := &file{name: name, path: filepath.Join(dir, "data")}
	if err := f.link(); err != nil {
		return nil, nil, err
	}
	head, err := f.head()
	if err != nil {
		return nil, nil, err
	}
	if bytes.HasPrefix(head, []byte("PAR1")) {
		if f.gzipped {
			err = f.rewrite(transform.Nop)
		}
		return f, l.readParquet, err
	}
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		return nil, nil, errors.New("this is a zip file or a spreadsheet; unpack it, or save it as CSV")
	}
	decoder := transform.Transformer(transform.Nop)
	if l.Encoding != "" {
		encoding, err := htmlindex.Get(l.Encoding)
		if err != nil {
			return nil, nil, fmt.Errorf("--encoding %s is not known", l.Encoding)
		}
		decoder = encoding.NewDecoder()
	}
	if l.Encoding != "" || len(head) > 0 && head[0] >= 0xef {
		if err := f.rewrite(unicode.BOMOverride(decoder)); err != nil {
			return nil, nil, err
		}
		head, err = f.head()
	}
	switch {
	case err == nil && len(bytes.TrimSpace(head)) == 0 && len(head) < headSize:
		err = errEmpty
	case jsonStart.Match(head):
		return f, l.readJSON, err
	}
	return f, l.readCSV, err
}

var errEmpty = errors.New("the file is empty")

// link copies what cannot be read twice, such as a pipe.
func (f *file) link() error {
	if f.name == "-" {
		return save(f.path, os.Stdin)
	}
	in, err := os.Open(f.name)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer in.Close()
	info, err := in.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("this is a directory; name the files in it")
	case !info.Mode().IsRegular():
		return save(f.path, in)
	}
	absolute, err := filepath.Abs(f.name)
	if err != nil {
		return err
	}
	return os.Symlink(absolute, f.path)
}

func save(path string, r io.Reader) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, r)
	return errors.Join(err, out.Close())
}

// content passes the file's bytes, unzipped, to use.
func (f *file) content(use func(io.Reader) error) error {
	in, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer in.Close()
	r := bufio.NewReader(in)
	magic, _ := r.Peek(2) // a shorter file is not gzipped
	if f.gzipped = string(magic) == "\x1f\x8b"; !f.gzipped {
		return use(r)
	}
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	return use(unzipped)
}

const headSize = 4096

func (f *file) head() (head []byte, err error) {
	err = f.content(func(r io.Reader) error {
		head, err = io.ReadAll(io.LimitReader(r, headSize))
		return err
	})
	return head, err
}

// rewrite goes on with a changed copy of the file.
func (f *file) rewrite(change transform.Transformer) error {
	err := f.content(func(r io.Reader) error { return save(f.path+"+", transform.NewReader(r, change)) })
	f.path, f.gzipped = f.path+"+", false
	return err
}

// unixLines turns CRLF and CR into LF.
type unixLines struct{ afterCR bool }

func (u *unixLines) Reset() { u.afterCR = false }

func (u *unixLines) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c := src[read]
		if c != '\n' || !u.afterCR {
			if dst[written] = c; c == '\r' {
				dst[written] = '\n'
			}
			written++
		}
		u.afterCR = c == '\r'
	}
	return written, read, nil
}
