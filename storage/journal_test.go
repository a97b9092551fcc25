package storage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tocsin/storage/sqlerr"
)

const journalPath = "data/" + storeName + "/" + journalName

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, fs vfs.FS, dir string) *Store {
	t.Helper()
	s, err := Open(fs, dir, slog.New(slog.DiscardHandler))
	must(t, err)
	return s
}

// smallDisk gets a journal of 16 pages.
func smallDisk(fs *vfs.MemFS) *vfs.MemFS {
	fs.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 64 << 20, AvailBytes: 64 << 20})
	return fs
}

// ledger is what contents should give.
type ledger map[ID][2]int

func (l ledger) write(s *Store, id ID, mark byte, size int) *Write {
	w := s.NewWrite()
	w.PutProgress(id, bytes.Repeat([]byte{mark}, size))
	l[id] = [2]int{int(mark), size}
	return w
}

func await(t *testing.T, commits ...Pending) {
	t.Helper()
	for _, pending := range commits {
		snapshot, err := pending()
		must(t, err)
		snapshot.Release()
	}
}

func (l ledger) check(t *testing.T, fs vfs.FS, dir string) {
	t.Helper()
	s := openStore(t, fs, dir)
	if got := contents(t, s.Snapshot()); !maps.Equal(got, l) {
		t.Fatalf("the store has\n%v, want\n%v", got, l)
	}
	must(t, s.Close())
}

// play mixes all that decides between the journal and Pebble's log, and calls acknowledged after each step.
func (l ledger) play(t *testing.T, s *Store, random *rand.Rand, steps int, acknowledged func()) {
	for step := range steps {
		write := func() *Write {
			return l.write(s, random.Uint32N(40), byte(step), 1+random.IntN([]int{100, 100, 100, 3 * pageSize, 2 * maxRecord}[random.IntN(5)]))
		}
		switch random.IntN(20) {
		case 0:
			must(t, s.Stage(write()))
			await(t, s.Commit(write()))
		case 1:
			await(t, s.Commit(write()), s.Commit(write()), s.Commit(write()))
		default:
			await(t, s.Commit(write()))
		}
		acknowledged()
	}
}

func TestEveryAcknowledgedCommitSurvivesAPowerCut(t *testing.T) {
	random, disk, want := rand.New(rand.NewPCG(1, 1)), smallDisk(vfs.NewCrashableMem()), ledger{}
	for range 10 {
		s := openStore(t, disk, "data")
		cut := func() *vfs.MemFS {
			return smallDisk(disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
		}
		want.play(t, s, random, 40, func() { want.check(t, cut(), "data") })
		disk = cut()
		must(t, s.Close())
	}
}

func TestRecordsAreKeptUntilPebbleHasSynced(t *testing.T) {
	disk, want := smallDisk(vfs.NewCrashableMem()), ledger{}
	var syncing sync.Mutex
	s := openStore(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") {
			syncing.Lock()
			defer syncing.Unlock()
		}
		return nil
	})), "data")
	for id := range ID(3) {
		await(t, s.Commit(want.write(s, id, 'x', 10)))
	}
	syncing.Lock()
	large, small := s.Commit(ledger{}.write(s, 3, 'x', maxRecord)), s.Commit(ledger{}.write(s, 4, 'x', 10))
	cut := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
	syncing.Unlock()
	await(t, large, small)
	must(t, s.Close())
	want.check(t, cut, "data")
}

// A copy of a running store's files lacks what Pebble has not yet written, as after a kill.
func TestDirectWritesAreReplayed(t *testing.T) {
	dir, want := t.TempDir(), ledger{}
	s := openStore(t, vfs.Default, dir)
	s.journal.init(vfs.Default, filepath.Join(dir, storeName), 16*pageSize)
	for step := range 40 {
		await(t, s.Commit(want.write(s, ID(step%7), byte(step), 1+step*150)))
		killed := t.TempDir()
		must(t, os.CopyFS(killed, os.DirFS(dir)))
		want.check(t, vfs.Default, killed)
	}
	t.Log("the writes were direct:", s.journal.direct != nil)
	must(t, s.Close())
	if _, err := os.Stat(s.journal.path); err == nil {
		t.Error("a clean stop left the journal")
	}
}

// crashed returns a disk on which only the journal has the commits 1 to 3, one to a page.
func crashed(t *testing.T) (disk *vfs.MemFS, pages []byte) {
	disk = smallDisk(vfs.NewCrashableMem())
	s := openStore(t, disk, "data")
	for id := range ID(4) {
		await(t, s.Commit(ledger{}.write(s, id, 'x', 10)))
	}
	disk = disk.CrashClone(vfs.CrashCloneCfg{})
	must(t, s.Close())
	file, err := disk.Open(journalPath)
	must(t, err)
	pages, err = io.ReadAll(file)
	must(t, err)
	must(t, file.Close())
	return disk, pages
}

func rewrite(t *testing.T, disk vfs.FS, pages []byte) {
	must(t, WriteFile(disk, journalPath, func(w io.Writer) error { _, err := w.Write(pages); return err }))
}

func TestOnlyTheLastRecordMayBeTorn(t *testing.T) {
	x := [2]int{'x', 10}
	disk, pages := crashed(t)
	pages[2*pageSize+recordHeader] ^= 1
	rewrite(t, disk, pages)
	ledger{0: x, 1: x, 2: x}.check(t, disk, "data")

	for page := range 2 {
		disk, pages = crashed(t)
		pages[page*pageSize+recordHeader] ^= 1
		rewrite(t, disk, pages)
		if _, err := Open(disk, "data", slog.New(slog.DiscardHandler)); !sqlerr.Is(err, sqlerr.DataCorrupted) {
			t.Errorf("with page %d damaged, opening gave %v", page, err)
		}
		must(t, disk.Remove(journalPath))
		ledger{0: x}.check(t, disk, "data")
	}
}

func TestARowCannotPassForARecord(t *testing.T) {
	x := [2]int{'x', 10}
	disk, pages := crashed(t)
	// The last record is right in all but its salt.
	forged := pages[2*pageSize:]
	forged[8]++
	end := recordHeader + binary.LittleEndian.Uint32(forged[4:])
	binary.LittleEndian.PutUint32(forged, crc32.Checksum(forged[4:end], castagnoli))
	rewrite(t, disk, pages)
	ledger{0: x, 1: x, 2: x}.check(t, disk, "data")
}
