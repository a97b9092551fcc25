package storage

import (
	"io"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Syncing a file that has grown also writes the file system's own records of it.
// So while commits are small, the log is filled with zeros ahead of its writer,
// and most syncs only overwrite. To Pebble, zeros after the last record are an
// end, as a recycled log's old records are.
const (
	smallCommit = 16 << 10
	fillAhead   = 256 << 10
	// So many small commits in a row show that more will come.
	fillAfter = 16
)

var zeros [4 << 10]byte

// logFS is the file system that Pebble is given. It differs only for logs.
type logFS struct {
	vfs.FS
	newest atomic.Pointer[logFile]
}

// logFile is a log that is being written, by one goroutine.
type logFile struct {
	vfs.File
	name string
	// written is where the records end, synced where they did at the last sync,
	// and size where the file does, if that is further.
	written      atomic.Int64
	synced, size int64
	smallCommits int
}

func (fs *logFS) Unwrap() vfs.FS { return fs.FS }

func (fs *logFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return fs.follow(file, name, 0), nil
}

func (fs *logFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return fs.follow(file, name, info.Size()), nil
}

func (fs *logFS) follow(file vfs.File, name string, size int64) vfs.File {
	if !strings.HasSuffix(name, ".log") {
		return file
	}
	log := &logFile{File: file, name: name, size: size}
	fs.newest.Store(log)
	return log
}

// Open shows the newest log only as far as it is written now. Otherwise a backup
// that the writer overtakes would copy a gap, then records, and look damaged.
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

// SyncData is how Pebble syncs a log.
func (f *logFile) SyncData() error {
	written := f.written.Load()
	if f.smallCommits++; written-f.synced > smallCommit {
		f.smallCommits = 0
	}
	if written > f.size && f.smallCommits >= fillAfter {
		// Page by page, since a larger write is cached, and later synced, as a unit.
		for f.size = written; f.size < written+fillAhead; {
			n, err := f.WriteAt(zeros[f.size%int64(len(zeros)):], f.size)
			if err != nil {
				return err
			}
			f.size += int64(n)
		}
	}
	f.synced = written
	return f.File.SyncData()
}
