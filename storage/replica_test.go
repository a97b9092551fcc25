package storage

import (
	"bytes"
	"log/slog"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// contents has the first byte and the length of each progress record.
func contents(t *testing.T, s *Snapshot) map[ID][2]int {
	defer s.Release()
	found := map[ID][2]int{}
	if err := s.each(prefixSpan(progressPrefix), func(key, value []byte) error {
		found[ownerOf(key)] = [2]int{int(value[0]), len(value)}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestInstallIsWholeOrNothing(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(fs vfs.FS, dir string) *Store {
		s, err := Open(fs, dir, slog.New(slog.DiscardHandler))
		check(err)
		return s
	}
	fill := func(s *Store, step ID, mark byte) map[ID][2]int {
		w := s.NewWrite()
		for id := step; id < 40; id += step {
			w.PutProgress(id, bytes.Repeat([]byte{mark}, 1000+int(id)))
		}
		check(s.Replica().Apply(w.Bytes(), []byte{mark}))
		check(s.Replica().Sync())
		return contents(t, s.Snapshot())
	}

	disk, cuts := vfs.NewCrashableMem(), make(chan *vfs.MemFS, 10000)
	source := open(disk, "source")
	theirs := fill(source, 3, 'n')
	check(source.Replica().Checkpoint("checkpoint"))
	check(source.Close())
	toggle := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cuts <- disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(1, uint64(len(cuts))))})
		}
		return nil
	})}
	s := open(errorfs.Wrap(disk, toggle), "data")
	s.space.memTable = 16 << 10 // so that there are several tables
	ours, before := fill(s, 2, 'o'), s.Snapshot()
	toggle.On()
	check(s.Replica().Install("checkpoint"))
	toggle.Off()
	done := disk.CrashClone(vfs.CrashCloneCfg{})
	if !maps.Equal(contents(t, before), ours) || !maps.Equal(contents(t, s.Snapshot()), theirs) {
		t.Error("an old snapshot must show the old contents, and a new one the new")
	}
	check(s.Close())

	recovered := func(fs vfs.FS) string {
		s := open(fs, "data")
		defer s.Close()
		position, err := s.Replica().Position()
		check(err)
		if got := contents(t, s.Snapshot()); !maps.Equal(got, map[string]map[ID][2]int{"o": ours, "n": theirs}[string(position)]) {
			t.Errorf("at position %q, got %v", position, got)
		}
		return string(position)
	}
	if first, last := recovered(<-cuts), recovered(done); first != "o" || last != "n" {
		t.Errorf("got position %q before the install, and %q after it", first, last)
	}
	for len(cuts) > 0 {
		recovered(<-cuts)
	}
}
