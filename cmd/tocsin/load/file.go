package load

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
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

// scanner reads a file from its start.
type scanner func(context.Context, visitor) error

// file is one of the command's files.
type file struct {
	name string
	// path is a link or a copy, whose name DuckDB cannot take for a pattern or a URL.
	path     string
	encoding encoding.Encoding
	// head is the start of its text.
	head string
	// delimiter is set for CSV, and exact by --exact.
	delimiter string
	exact     bool
	// fields may grow during the first scan.
	fields []*field
	scan   scanner
	rows   int64
	noted  []string
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)

// open links or copies a file into the scratch directory, and picks its reader by its content.
func (l *loader) open(name string) (*file, func(context.Context, *file) error, error) {
	dir, err := os.MkdirTemp(l.scratch, "")
	if err != nil {
		return nil, nil, err
	}
	f := &file{name: name, path: filepath.Join(dir, "data"), encoding: encoding.Nop, exact: l.Exact}
	if l.Encoding != "" {
		if f.encoding, err = htmlindex.Get(l.Encoding); err != nil {
			return nil, nil, fmt.Errorf("--encoding %s is not known", l.Encoding)
		}
	}
	if err := f.link(); err != nil {
		return nil, nil, err
	}
	err = f.text(func(r io.Reader) error {
		head, err := io.ReadAll(io.LimitReader(r, headSize))
		f.head = string(head)
		return err
	})
	switch {
	case err != nil:
		return nil, nil, err
	case strings.HasPrefix(f.head, "PAR1"):
		return f, l.readParquet, f.unzip()
	case strings.HasPrefix(f.head, "PK\x03\x04"):
		return nil, nil, errors.New("this is a zip file or a spreadsheet; unpack it, or save it as CSV")
	case f.exact:
		return f, l.readExact, nil
	case jsonStart.MatchString(f.head):
		return f, l.readJSON, nil
	}
	return f, l.readCSV, nil
}

const headSize = 256 << 10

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
	r := bufio.NewReaderSize(in, 64<<10)
	if magic, _ := r.Peek(2); string(magic) != "\x1f\x8b" { // a shorter file is not gzipped
		return use(r)
	}
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	return use(unzipped)
}

// unzip goes on with a plain copy of the file, if it is gzipped.
func (f *file) unzip() error {
	return f.content(func(r io.Reader) error {
		if _, zipped := r.(*gzip.Reader); !zipped {
			return nil
		}
		f.path += "+"
		return save(f.path, r)
	})
}
