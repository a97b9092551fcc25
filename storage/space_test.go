package storage

import (
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage/sqlerr"
)

// crowdedFS has room for only half of a write whenever full says so.
type crowdedFS struct {
	vfs.FS
	full func() bool
}

func (fs crowdedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	return crowdedFile{file, fs.full}, err
}

type crowdedFile struct {
	vfs.File
	full func() bool
}

func (f crowdedFile) Write(b []byte) (int, error) {
	if !f.full() {
		return f.File.Write(b)
	}
	n, _ := f.File.Write(b[:len(b)/2])
	return n, syscall.ENOSPC
}

func TestAWriteThatRanOutOfRoomGoesOnWhereItStopped(t *testing.T) {
	disk, want := smallDisk(vfs.NewCrashableMem()), ledger{}
	var opened atomic.Bool
	var writes atomic.Int64
	s := openStore(t, crowdedFS{disk, func() bool { return opened.Load() && writes.Add(1)%3 == 0 }}, "data")
	opened.Store(true)
	want.play(t, s, rand.New(rand.NewPCG(2, 2)), 300, func() {})
	want.check(t, smallDisk(disk.CrashClone(vfs.CrashCloneCfg{})), "data")
	must(t, s.Close())
	want.check(t, disk, "data")
}

func TestTheStoreFailsIfRoomNeverComes(t *testing.T) {
	t.Parallel()
	disk, want := smallDisk(vfs.NewCrashableMem()), ledger{}
	var full atomic.Bool
	s := openStore(t, crowdedFS{disk, full.Load}, "data")
	await(t, s.Commit(want.write(s, 1, 1, 2*maxRecord)))
	full.Store(true)
	if _, err := s.Commit(ledger{}.write(s, 1, 2, 2*maxRecord))(); !sqlerr.Is(err, sqlerr.IOError) {
		t.Fatalf("the commit gave %v", err)
	}
	want.check(t, smallDisk(disk.CrashClone(vfs.CrashCloneCfg{})), "data")
}
