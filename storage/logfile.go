package storage

import (
	"io"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// logFS shows Pebble's newest log only as far as it is written. A log may reuse
// an old one's file, so a backup that the writer overtakes would otherwise copy old
// records, then new ones, and look damaged.
type logFS struct {
	vfs.FS
	newest atomic.Pointer[logFile]
}

// logFile is a log that is being written, by one goroutine.
type logFile struct {
	vfs.File
	name string
	// written is where the records end.
	written atomic.Int64
}

func (fs *logFS) Unwrap() vfs.FS { return fs.FS }

func (fs *logFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return fs.follow(file, name), nil
}

func (fs *logFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	return fs.follow(file, name), nil
}

func (fs *logFS) follow(file vfs.File, name string) vfs.File {
	if !strings.HasSuffix(name, ".log") {
		return file
	}
	log := &logFile{File: file, name: name}
	fs.newest.Store(log)
	return log
}

func (fs *logFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, options...)
	if log := fs.newest.Load(); err == nil && log != nil && log.name == name {
		return &logPrefix{file, io.LimitReader(file, log.written.Load())}, nil
	}
	return file, err
}

type logPrefix struct {
	vfs.File
	records io.Reader
}

func (p *logPrefix) Read(b []byte) (int, error) { return p.records.Read(b) }

func (f *logFile) Write(b []byte) (int, error) {
	n, err := f.File.Write(b)
	f.written.Add(int64(n))
	return n, err
}
