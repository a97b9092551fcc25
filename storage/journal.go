package storage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	iofs "io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage/sqlerr"
)

// The journal makes a small commit durable sooner than Pebble's log can: it is
// written while Pebble takes the batch, and with no hand-off to another thread.
// Its records are needed only until Pebble's log is next synced, and after that
// it starts again at the first page.
//
// A record starts a page, so that writing it cannot tear another. It is a
// checksum of the rest, the batch's length, a stamp and the batch.
const (
	journalName = "journal.log"
	pageSize    = 4 << 10
	// The journal is this many times smaller than a memtable may be.
	journalShare = 16
	maxRecord    = 16 * pageSize
	stampSize    = 16
	recordHeader = 4 + 4 + stampSize
)

// stampKey holds the stamp of the last commit.
var stampKey = ownerKey(journalPrefix, 0)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// stamp names a commit. Its salt is drawn anew at each start and shown to
// nobody, so neither an old record nor a row that looks like one can pass for one.
type stamp struct{ salt, number uint64 }

func (s stamp) append(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, s.salt), s.number)
}

func readStamp(b []byte) stamp {
	return stamp{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}
}

// journal has one record under way at a time: start, then wait.
type journal struct {
	fs   vfs.FS
	path string
	last stamp
	// file is nil until it is first needed, and direct wherever the system has no such writes.
	file   vfs.File
	direct *directFile
	// next is where the next record goes. size is 0 if the file could not be made.
	next, size int64
	record     []byte
}

func (j *journal) init(fs vfs.FS, dir string, size int64) {
	size -= size % pageSize
	// It counts as full until Pebble's log has the salt.
	*j = journal{fs: fs, path: fs.PathJoin(dir, journalName), last: stamp{salt: rand.Uint64()}, next: size, size: size}
}

// stamp has the store record that it holds this commit.
func (j *journal) stamp(w *Write) {
	j.last.number++
	w.value = j.last.append(w.value[:0])
	w.set(stampKey, w.value)
}

func recordSize(batch int) int { return (recordHeader + batch + pageSize - 1) / pageSize * pageSize }

func (j *journal) fits(w *Write) bool {
	size := recordSize(w.Size())
	return size <= maxRecord && j.next+int64(size) <= j.size
}

// rewind gives up the records so far. No more may come until Pebble's log is synced.
func (j *journal) rewind() { j.next = 0 }

// openJournal reports whether there is a journal. Commits are only slower without one.
func (s *Store) openJournal() bool {
	j := &s.journal
	if j.file != nil || s.space.full() {
		return j.file != nil
	}
	s.space.spend(int(j.size))
	if err := j.create(s.log); err != nil {
		s.log.Warn("cannot make the journal; small commits will be slower", "error", errors.Join(err, j.remove()))
		j.size = 0
		return false
	}
	return true
}

func (j *journal) create(log *slog.Logger) error {
	file, err := j.fs.Create(j.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	pages := make([]byte, maxRecord+pageSize)
	j.file, j.record = file, pages[-uintptr(unsafe.Pointer(&pages[0]))%pageSize:][:maxRecord]
	if file.Fd() != vfs.InvalidFd { // it is on a real disk
		if err := j.fill(); err != nil {
			return err
		}
		if j.direct, err = openDirect(j.path, j.record[:pageSize]); err != nil {
			log.Debug("the journal is written through the cache", "cause", err)
		}
	}
	return syncDirectory(j.fs, j.fs.PathDir(j.path))
}

// fill gives the file its full size, since a write that makes it grow takes longer to sync.
func (j *journal) fill() error {
	for at := int64(0); at < j.size; at += maxRecord {
		if _, err := j.file.WriteAt(j.record[:min(maxRecord, j.size-at)], at); err != nil {
			return err
		}
	}
	return j.file.Sync()
}

// start begins to write the commit that was stamped last.
func (j *journal) start(w *Write) error {
	b := binary.LittleEndian.AppendUint32(j.record[:4], uint32(w.Size()))
	b = append(j.last.append(b), w.Bytes()...)
	binary.LittleEndian.PutUint32(b, crc32.Checksum(b[4:], castagnoli))
	b, at := b[:recordSize(w.Size())], j.next
	if j.next += int64(len(b)); j.direct != nil {
		return j.direct.start(b, at)
	}
	_, err := j.file.WriteAt(b, at)
	return err
}

// wait returns once the record is durable.
func (j *journal) wait() error {
	if j.direct != nil {
		return j.direct.wait()
	}
	return j.file.SyncData()
}

// remove deletes the journal, whose commits must be durable in Pebble.
func (j *journal) remove() (err error) {
	if j.direct != nil {
		err = j.direct.close()
	}
	if j.file != nil {
		err = errors.Join(err, j.file.Close())
	}
	j.file, j.direct = nil, nil
	if gone := j.fs.Remove(j.path); !errors.Is(gone, iofs.ErrNotExist) {
		return errors.Join(err, gone)
	}
	return err
}

type record struct {
	stamp
	batch []byte
}

// recordsAfter returns the whole records that follow a commit, in order.
func recordsAfter(last stamp, pages []byte) (records []record, err error) {
	for ; len(pages) >= recordHeader; pages = pages[min(pageSize, len(pages)):] {
		r, end := record{stamp: readStamp(pages[8:])}, recordHeader+int64(binary.LittleEndian.Uint32(pages[4:]))
		if r.salt == last.salt && r.number > last.number && end <= int64(len(pages)) &&
			crc32.Checksum(pages[4:end], castagnoli) == binary.LittleEndian.Uint32(pages) {
			r.batch = pages[recordHeader:end:end]
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.number, b.number) })
	// A crash can tear only the last.
	if n := len(records); n > 0 && records[n-1].number != last.number+uint64(n) {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the file %s is damaged, and lacks a commit that was acknowledged", journalName).
			WithHint("Restore the data from a backup. Or delete that file, to start without the last commits.")
	}
	return records, nil
}

// replayJournal gives Pebble the commits that a crash took from it.
func (s *Store) replayJournal() error {
	file, err := s.fs.Open(s.journal.path)
	if errors.Is(err, iofs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	pages, err := io.ReadAll(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	snapshot := s.Snapshot()
	last, _, err := snapshot.get(nil, stampKey)
	if snapshot.Release(); err != nil || len(last) != stampSize {
		return err
	}
	records, err := recordsAfter(readStamp(last), pages)
	if err != nil {
		return err
	}
	w := s.NewWrite()
	for _, r := range records {
		if err := w.addBytes(r.batch); err != nil {
			return err
		}
	}
	if err := errors.Join(s.db.Apply(w.batch, pebble.Sync), w.batch.Close()); err != nil {
		return err
	}
	return s.journal.remove()
}
