package storage

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage/sqlerr"
)

// A full disk is fatal to Pebble, so writes are refused while there is still
// room for two logs, a flush and a compaction. Half of that reserve is held as
// ballast, out of other programs' reach, until it is needed.
const (
	minMemTable      = 1 << 20
	maxMemTable      = 64 << 20
	reserveMemTables = 6
	ballastMemTables = 3
	ballastLoan      = 2 * time.Second
	ballastName      = "BALLAST"
	// The last byte may be taken only for a moment, as by a compaction that is
	// about to fail or to free its input. The store waits this long before it gives up.
	roomPatience = 10 * time.Second
)

// space follows the room on the disk.
type space struct {
	fs       vfs.FS
	dir      string
	memTable int64
	// room is what may be written before the disk is measured again, and free
	// what was free then, the ballast included.
	room, free atomic.Int64
	// total is the size of the disk, or 0 if that is not known.
	total int64

	mu sync.Mutex
	// ballast is open but has no name, so that however the process ends, the
	// next one has room to start. size is in memtables, and held the bytes that
	// the file system has really set aside.
	ballast    vfs.File
	size, held int64
	lent       time.Time
	closed     bool
}

func (s *space) init(fs vfs.FS, dir string) {
	s.fs, s.dir, s.memTable, s.lent = fs, dir, maxMemTable, time.Now()
	if usage, err := fs.GetDiskUsage(dir); err == nil {
		s.total = int64(usage.TotalBytes)
		s.memTable = int64(min(max(usage.TotalBytes/64, minMemTable), maxMemTable))
	}
	s.measure()
}

func (s *space) measure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := int64(1 << 62)
	if usage, err := s.fs.GetDiskUsage(s.dir); err == nil {
		free = int64(usage.AvailBytes) + s.held
		if size := min(ballastMemTables, free/s.memTable-1); size > s.size && !s.closed &&
			(free > reserveMemTables*s.memTable || time.Since(s.lent) > ballastLoan) {
			s.growBallast(size)
		}
	}
	s.free.Store(free)
	s.room.Store(min(s.memTable/4, free-reserveMemTables*s.memTable))
}

// growBallast does without if it cannot.
func (s *space) growBallast(size int64) {
	if s.size = size; s.ballast == nil {
		path := s.fs.PathJoin(s.dir, ballastName)
		file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return
		}
		s.ballast, _ = file, s.fs.Remove(path)
	}
	_ = s.ballast.Preallocate(0, size*s.memTable)
	if info, err := s.ballast.Stat(); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			s.held = stat.Blocks * 512
		}
	}
}

// lend frees the ballast for a while.
func (s *space) lend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ballast != nil {
		_ = s.ballast.Close()
	}
	s.ballast, s.size, s.held, s.lent = nil, 0, 0, time.Now()
}

// withRoom makes a call, and if that finds the disk full, gives up the ballast and
// repeats it: at least once, and for as long as patience lasts.
func (s *space) withRoom(patience time.Duration, call func() error) error {
	err := call()
	if !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	for started := time.Now(); ; time.Sleep(time.Millisecond) {
		s.lend()
		if err = call(); !errors.Is(err, syscall.ENOSPC) || time.Since(started) >= patience {
			return err
		}
	}
}

// roomyFile is written withRoom. It is not synced so, since a sync that has failed may have lost data.
type roomyFile struct {
	vfs.File
	space    *space
	patience time.Duration
}

func (f roomyFile) Write(b []byte) (written int, err error) {
	err = f.space.withRoom(f.patience, func() error {
		n, err := f.File.Write(b[written:])
		written += n
		return err
	})
	return written, err
}

func (s *space) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.lend()
}

func (s *space) full() bool {
	if s.room.Load() <= 0 {
		s.measure()
	}
	return s.room.Load() <= 0
}

// spend accounts for a write, which gets the ballast if little else is left.
func (s *space) spend(size int) {
	if s.room.Add(-int64(size)); s.full() && s.free.Load() < (ballastMemTables+1)*s.memTable {
		s.lend()
	}
}

// Measure looks at the disk again, since other programs fill and free it too.
func (s *Store) Measure() { s.space.measure() }

// Room refuses a write while the disk is nearly full.
func (s *Store) Room() error {
	if !s.space.full() {
		return nil
	}
	return sqlerr.New(sqlerr.DiskFull, "the disk is nearly full: less than %d MiB are free", reserveMemTables*s.space.memTable>>20).
		WithHint("Free some space, TRUNCATE or DROP a table, or shorten a retention. Writes resume by themselves.")
}

// Space returns the bytes that are free above the reserve, and the size of the disk.
func (s *Store) Space() (free, total int64) {
	return max(0, s.space.free.Load()-reserveMemTables*s.space.memTable), s.space.total
}

// Fits reports whether a write that may use the reserve would leave room for a flush.
func (s *Store) Fits(size int64) bool { return size <= s.space.free.Load()-s.space.memTable }
