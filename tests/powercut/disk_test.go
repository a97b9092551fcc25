// Package powercut cuts the power, and breaks the disk, under a database that
// is at work, and checks what the next start finds against the model.
package powercut

import (
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

type fault int

const (
	powerCut    fault = iota // the disk keeps what was synced, and some of the rest
	oneError                 // one operation fails
	writeErrors              // every write fails from then on
	readErrors               // every third read fails from then on
)

// disk is a file system in memory on which a fault strikes at a chosen operation.
type disk struct {
	mem   *vfs.MemFS
	fault fault
	// forgetful makes syncs of the log do nothing.
	forgetful bool
	// strike is called just before the fault.
	strike func()

	mu        sync.Mutex
	random    *rand.Rand
	countdown int
	// sparesStart holds the countdown until the database has opened.
	sparesStart bool
	survivor    *vfs.MemFS
}

func (d *disk) fs() vfs.FS {
	// A small disk gets small memtables, so that flushes and compactions are cut too.
	d.mem.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 64 << 20, AvailBytes: 64 << 20})
	var fs vfs.FS = d.mem
	if d.forgetful {
		fs = forgetfulFS{fs}
	}
	return errorfs.Wrap(fs, errorfs.InjectorFunc(d.operate))
}

func (d *disk) operate(op errorfs.Op) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	reads := op.Kind.ReadOrWrite() == errorfs.OpIsRead
	if d.sparesStart || op.Kind == errorfs.OpGetDiskUsage || reads && (d.fault == powerCut || d.fault == writeErrors) || !reads && d.fault == readErrors {
		return nil
	}
	if d.countdown--; d.countdown == 0 {
		d.strike()
		if d.fault == powerCut {
			d.cut()
		}
	}
	if d.fault == oneError && d.countdown == 0 || d.fault == writeErrors && d.countdown <= 0 ||
		d.fault == readErrors && d.countdown <= 0 && d.countdown%3 == 0 {
		return errorfs.ErrInjected
	}
	return nil
}

func (d *disk) cut() {
	kept := []int{0, 0, 50, 100}[d.random.IntN(4)]
	d.survivor = d.mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: d.random})
}

func (d *disk) started() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sparesStart = false
}

func (d *disk) struck() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.countdown <= 0
}

// remains returns what the next start finds, cutting the power now if it is still on.
func (d *disk) remains() *vfs.MemFS {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.survivor == nil {
		d.cut()
	}
	return d.survivor
}

type forgetfulFS struct{ vfs.FS }

func (f forgetfulFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, category)
	if err == nil && strings.HasSuffix(name, ".log") {
		file = forgetfulFile{file}
	}
	return file, err
}

type forgetfulFile struct{ vfs.File }

func (forgetfulFile) Sync() error     { return nil }
func (forgetfulFile) SyncData() error { return nil }
