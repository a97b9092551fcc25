package storage

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage/sqlerr"
)

// A full disk is fatal to Pebble, so writes are refused while there is still
// room for two logs, a flush and a compaction.
const (
	minMemTable      = 1 << 20
	maxMemTable      = 64 << 20
	reserveMemTables = 6
)

// space follows the room on the disk.
type space struct {
	fs       vfs.FS
	dir      string
	memTable uint64
	// room is what may be written before the disk is measured again.
	room atomic.Int64
}

func (s *space) init(fs vfs.FS, dir string) {
	s.fs, s.dir, s.memTable = fs, dir, maxMemTable
	if usage, err := fs.GetDiskUsage(dir); err == nil {
		s.memTable = min(max(usage.TotalBytes/64, minMemTable), maxMemTable)
	}
	s.measure()
}

func (s *space) measure() {
	room := int64(s.memTable / 4)
	if usage, err := s.fs.GetDiskUsage(s.dir); err == nil {
		room = min(room, int64(usage.AvailBytes)-int64(reserveMemTables*s.memTable))
	}
	s.room.Store(room)
}

// Measure looks at the disk again, since other programs fill and free it too.
func (s *Store) Measure() { s.space.measure() }

// Room refuses a write while the disk is nearly full.
func (s *Store) Room() error {
	if s.space.room.Load() <= 0 {
		s.space.measure()
	}
	if s.space.room.Load() > 0 {
		return nil
	}
	return sqlerr.New(sqlerr.DiskFull, "the disk is nearly full: less than %d MiB are free", reserveMemTables*s.space.memTable>>20).
		WithHint("Free some space, TRUNCATE or DROP a table, or shorten a retention. Writes resume by themselves.")
}
