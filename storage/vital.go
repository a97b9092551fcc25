package storage

import (
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble retries a failed flush or compaction at once, and would keep a core busy.
const retryPause = 20 * time.Millisecond

// vitalFS keeps errors in writing the log, manifest and options from reaching Pebble,
// which answers some of them with a panic that cannot be recovered. The store
// fails instead, and the goroutine that met the error goes no further.
type vitalFS struct {
	vfs.FS
	dir    string
	health *health
	space  *space
}

// vital is true of the store's directory and all in it but tables, whose
// writing Pebble retries. It is not true of a backup.
func (fs vitalFS) vital(name string) bool {
	return name == fs.dir || fs.inside(name) && !strings.HasSuffix(name, ".sst")
}

func (fs vitalFS) inside(name string) bool { return name == fs.PathJoin(fs.dir, fs.PathBase(name)) }

func (fs vitalFS) Rename(old, name string) error {
	if !fs.vital(name) {
		return fs.FS.Rename(old, name)
	}
	return fs.health.halt(fs.space.withRoom(roomPatience, func() error { return fs.FS.Rename(old, name) }))
}

func (fs vitalFS) List(dir string) ([]string, error) {
	names, err := fs.FS.List(dir)
	if dir == fs.dir {
		return names, fs.health.halt(err)
	}
	return names, err
}

func (fs vitalFS) open(name string, open func() (vfs.File, error)) (file vfs.File, err error) {
	if fs.vital(name) {
		err = fs.space.withRoom(roomPatience, func() error { file, err = open(); return err })
		return vitalFile{roomyFile{file, fs.space, roomPatience}, fs.health}, fs.health.halt(err)
	}
	// A table does not wait: failing, it gives back the room that the others need.
	if file, err = open(); err == nil && fs.inside(name) {
		file = roomyFile{file, fs.space, 0}
	}
	return file, err
}

func (fs vitalFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, ".sst") && fs.health.faultSince(time.Now().Add(-time.Second)) {
		time.Sleep(retryPause)
	}
	// A marker names the current manifest. Pebble syncs the directory only after
	// creating both, and a power cut before that could keep the marker alone.
	if fs.vital(name) && strings.HasPrefix(fs.PathBase(name), "marker.") {
		_ = fs.health.halt(syncDirectory(fs.FS, fs.dir))
	}
	return fs.open(name, func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs vitalFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(name, func() (vfs.File, error) { return fs.FS.ReuseForWrite(old, name, category) })
}

func (fs vitalFS) OpenDir(name string) (vfs.File, error) {
	return fs.open(name, func() (vfs.File, error) { return fs.FS.OpenDir(name) })
}

func (fs vitalFS) Unwrap() vfs.FS { return fs.FS }

type vitalFile struct {
	vfs.File
	health *health
}

func (f vitalFile) Write(b []byte) (int, error) {
	n, err := f.File.Write(b)
	return n, f.health.halt(err)
}

func (f vitalFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.health.halt(err)
}

func (f vitalFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	return info, f.health.halt(err)
}

func (f vitalFile) Sync() error     { return f.health.halt(f.File.Sync()) }
func (f vitalFile) SyncData() error { return f.health.halt(f.File.SyncData()) }
func (f vitalFile) Close() error    { return f.health.halt(f.File.Close()) }
